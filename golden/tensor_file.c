#include "golden/tensor_file.h"

#include <unistd.h>

/* There is always room for OutputNotes at the end. */
static size_t slot_bytes(const Tensor *tensor)
{
    size_t page = (size_t)getpagesize();
    return (tensor_bytes(tensor) + sizeof(OutputNotes) + page - 1) / page * page;
}

bool tensor_file_has_initial(const Tensor *tensor)
{
    return tensor->init.kind != INIT_POISON ||
           (tensor_is_compared(tensor) && !dtype_info(tensor->dtype)->is_float);
}

size_t tensor_file_offset(const Case *c, guint tensor_index)
{
    size_t bytes = 0;
    for (guint i = 0; i < tensor_index; i++) {
        const Tensor *tensor = case_tensor(c, i);
        bytes +=
            slot_bytes(tensor) * (tensor_file_has_initial(tensor) + tensor_is_compared(tensor));
    }
    return bytes;
}

size_t tensor_file_bytes(const Case *c)
{
    return MAX(tensor_file_offset(c, c->tensors->len), (size_t)getpagesize());
}

TensorFileEntry tensor_file_entry(const Case *c, void *tensor_file, guint tensor_index)
{
    const Tensor *tensor = case_tensor(c, tensor_index);
    char *first = (char *)tensor_file + tensor_file_offset(c, tensor_index);
    char *second = tensor_file_has_initial(tensor) ? first + slot_bytes(tensor) : first;
    char *initial = tensor_file_has_initial(tensor) ? first : NULL;
    if (!tensor_is_compared(tensor))
        return (TensorFileEntry){initial};
    OutputNotes *notes = (OutputNotes *)(second + slot_bytes(tensor)) - 1;
    return (TensorFileEntry){initial, second, notes, &notes->check};
}

bool tensor_file_has_check(const Case *c, void *tensor_file)
{
    for (guint i = 0; i < c->tensors->len; i++) {
        const char *check = tensor_file_entry(c, tensor_file, i).check;
        if (check)
            return *check != CHECK_NONE;
    }
    return false;
}
