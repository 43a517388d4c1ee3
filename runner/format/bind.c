#include "runner/format/bind.h"

#include "base/text.h"

#include <string.h>

enum { CODE_LENGTH = 3 };

/* The kind and size that <cordon/signature.h> writes for each dtype. */
static const char *const ELEMENT_CODES[DTYPE_COUNT + 1] = {
    [DTYPE_F64] = "f8",    [DTYPE_F32] = "f4",    [DTYPE_F16] = "h2",  [DTYPE_BF16] = "B2",
    [DTYPE_F8E4M3] = "41", [DTYPE_F8E5M2] = "51", [DTYPE_I8] = "i1",   [DTYPE_I16] = "i2",
    [DTYPE_I32] = "i4",    [DTYPE_I64] = "i8",    [DTYPE_U8] = "u1",   [DTYPE_U16] = "u2",
    [DTYPE_U32] = "u4",    [DTYPE_U64] = "u8",    [DTYPE_BOOL] = "b1",
};

/* A kernel may take a dtype that C lacks as an unsigned integer of the same size. */
static bool is_storage_for(DType element, DType dtype)
{
    size_t size = dtype_info(dtype)->size;
    bool is_foreign = dtype == DTYPE_BOOL || (dtype_info(dtype)->is_float && size <= 2);
    return is_foreign && element == (size == 1 ? DTYPE_U8 : DTYPE_U16);
}

/* Returns a message if the argument does not fit the parameter, and otherwise NULL. */
static char *bind_argument(const Argument *argument, const char *code, const Case *c,
                           uint64_t *value)
{
    int element = text_index(ELEMENT_CODES, (char[]){code[1], code[2], '\0'});
    const char *type = element < 0 ? "a class" : dtype_info((DType)element)->name;
    bool is_pointer = code[0] != 'v';
    *value = 0;
    if (!is_pointer && element < 0)
        return g_strdup("the kernel takes a class by value; launch a kernel that takes its fields");
    if (argument->kind == ARGUMENT_NUMBER) {
        if (is_pointer)
            return g_strdup("it is a number, but the kernel takes a pointer; pass a tensor");
        if (number_store(argument->number, (DType)element, value))
            return NULL;
        return g_strdup_printf("the kernel takes %s, which cannot hold %.17g; change one of them",
                               type, number_real(argument->number));
    }
    if (!is_pointer)
        return g_strdup_printf("it is a pointer, but the kernel takes %s; pass a number", type);
    if (argument->kind == ARGUMENT_NULL || element < 0)
        return NULL;
    const Tensor *tensor = case_tensor(c, argument->tensor);
    /* Kernels read packed data in words of any size. */
    if (tensor->is_packed
            ? !dtype_info((DType)element)->is_float
            : (DType)element == tensor->dtype || is_storage_for((DType)element, tensor->dtype))
        return NULL;
    return g_strdup_printf(
        "'%s' holds %s, but the kernel takes a pointer to %s; change its dtype", tensor->name,
        tensor->is_packed ? "4-bit integers" : dtype_info(tensor->dtype)->name, type);
}

static int kernel_index(const Launch *launch, const Image *image)
{
    int index = text_index((const char *const *)image->kernels, launch->kernel);
    g_assert(index >= 0);
    return index;
}

bool bind_launch(const Launch *launch, const Case *c, const Image *image, uint64_t *values,
                 Result *result)
{
    const char *signature = image->signatures[kernel_index(launch, image)];
    size_t count = strlen(signature) / CODE_LENGTH;
    if (count != launch->arguments->len)
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: %s takes %zu arguments, but `args` has %u; list one for each",
                          launch->where, launch->kernel, count, launch->arguments->len);
    for (size_t i = 0; i < count; i++) {
        g_autofree char *problem =
            bind_argument(&g_array_index(launch->arguments, Argument, i),
                          signature + i * CODE_LENGTH, c, values ? &values[i] : &(uint64_t){0});
        if (problem)
            return result_set(result, OUTCOME_TASK_ERROR, "%s: argument %zu of %s: %s",
                              launch->where, i + 1, launch->kernel, problem);
    }
    return true;
}

const char *bind_symbol(const Launch *launch, const Image *image)
{
    return image->symbols[kernel_index(launch, image)];
}

static bool may_write(const Launch *launch, const Image *image, guint argument)
{
    return image->signatures[kernel_index(launch, image)][argument * CODE_LENGTH] == 'p';
}

bool bind_conflicts(const Launch *a, const Launch *b, const Image *image)
{
    for (guint i = 0; i < a->arguments->len; i++) {
        for (guint k = 0; k < b->arguments->len; k++) {
            const Argument *x = &g_array_index(a->arguments, Argument, i);
            const Argument *y = &g_array_index(b->arguments, Argument, k);
            if (x->kind == ARGUMENT_TENSOR && y->kind == ARGUMENT_TENSOR &&
                x->tensor == y->tensor && (may_write(a, image, i) || may_write(b, image, k)))
                return true;
        }
    }
    return false;
}
