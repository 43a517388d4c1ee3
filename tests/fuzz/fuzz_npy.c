#include "golden/npy.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* The format's minor version, which no reader looks at, here chooses the tensor's dtype. */
enum { DTYPE_AT = 7, MOST_ELEMENTS = 1 << 16 };

/* The shape that the file claims, or else few files would get past the header. */
static void guess_shape(const uint8_t *data, size_t size, Tensor *tensor)
{
    const uint8_t *open = memchr(data, '(', size);
    g_autofree char *text = open ? fuzz_text(open, size - (size_t)(open - data)) : g_strdup("");
    *strchrnul(text, ')') = '\0';
    guint64 count = 1;
    for (char *at = text; tensor->rank < TENSOR_MAX_RANK && (at = strpbrk(at, G_CSET_DIGITS));) {
        guint64 extent = g_ascii_strtoull(at, &at, 10) % (MOST_ELEMENTS / count + 1);
        tensor->shape[tensor->rank++] = (int64_t)extent;
        count *= MAX(extent, 1);
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    Tensor tensor = {.name = "x"};
    if (size > DTYPE_AT) {
        tensor.dtype = (DType)(data[DTYPE_AT] % DTYPE_COUNT);
        guess_shape(data, size, &tensor);
    }
    g_autofree void *elements = g_malloc(MAX(tensor_bytes(&tensor), 1));
    g_autoptr(GError) error = NULL;
    bool is_read = npy_decode(data, size, &tensor, 1, elements, &error);
    g_assert(is_read ? tensor_bytes(&tensor) < size : strstr(error->message, "; ") != NULL);
    return 0;
}
