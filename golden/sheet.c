#include "golden/sheet.h"

enum { ALIGNMENT = 64 * 1024 };

static size_t slot_bytes(const Tensor *tensor)
{
    return (tensor_bytes(tensor) / ALIGNMENT + 1) * ALIGNMENT;
}

bool sheet_has_initial(const Tensor *tensor)
{
    return tensor->init.kind != INIT_POISON ||
           (tensor_is_compared(tensor) && !dtype_info(tensor->dtype)->is_float);
}

static size_t bytes_before(const Case *c, guint tensor_index)
{
    size_t bytes = 0;
    for (guint i = 0; i < tensor_index; i++) {
        const Tensor *tensor = case_tensor(c, i);
        bytes += slot_bytes(tensor) * (sheet_has_initial(tensor) + tensor_is_compared(tensor));
    }
    return bytes;
}

size_t sheet_bytes(const Case *c)
{
    return bytes_before(c, c->tensors->len);
}

SheetEntry sheet_entry(const Case *c, void *sheet, guint tensor_index)
{
    const Tensor *tensor = case_tensor(c, tensor_index);
    char *first = (char *)sheet + bytes_before(c, tensor_index);
    char *second = sheet_has_initial(tensor) ? first + slot_bytes(tensor) : first;
    return (SheetEntry){sheet_has_initial(tensor) ? first : NULL,
                        tensor_is_compared(tensor) ? second : NULL};
}
