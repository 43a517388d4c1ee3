#include "golden/layout.h"

#include "golden/generate.h"
#include "golden/pages.h"

#include <string.h>

enum { PACKED_PADDING = 5 };

/* The number of elements on the device, with the padding. Strides do not overlap, so one axis spans
 * the others, unless they interleave. */
static int64_t span_of(const Tensor *tensor)
{
    int64_t span = tensor_count(tensor), last = 0;
    for (int axis = 0; span && tensor->has_strides && axis < tensor->rank; axis++) {
        last += (tensor->shape[axis] - 1) * tensor->strides[axis];
        span = MAX(span, MAX(last + 1, tensor->shape[axis] * tensor->strides[axis]));
    }
    return span + (tensor->is_packed ? span % 2 : 0);
}

size_t layout_bytes(const Tensor *tensor)
{
    return (size_t)span_of(tensor) * dtype_info(tensor->dtype)->size / (tensor->is_packed ? 2 : 1);
}

/* Returns a whole span of padding. Packed elements still have a byte each. */
static char *new_padding(const Tensor *tensor, guint index)
{
    size_t bytes = (size_t)span_of(tensor) * dtype_info(tensor->dtype)->size;
    char *padding = pages_new_unset(bytes);
    if (tensor->is_packed)
        memset(padding, PACKED_PADDING, bytes);
    else
        generate_guard(tensor, index, padding, bytes);
    return padding;
}

/* The elements are visited in runs that are contiguous on the device too. */
static int64_t run_length(const Tensor *tensor)
{
    int64_t length = 1;
    for (int axis = tensor->rank - 1;
         axis >= 0 && (!tensor->has_strides || tensor->strides[axis] == length); axis--)
        length *= tensor->shape[axis];
    return length;
}

static size_t device_offset(const Tensor *tensor, int64_t element)
{
    int64_t offset = 0;
    for (int axis = tensor->rank - 1; element; element /= tensor->shape[axis--])
        offset += element % tensor->shape[axis] * tensor->strides[axis];
    return (size_t)offset * dtype_info(tensor->dtype)->size;
}

char *layout_to_device(const Tensor *tensor, guint index, const char *elements)
{
    size_t size = dtype_info(tensor->dtype)->size;
    char *bytes = new_padding(tensor, index);
    for (int64_t at = 0, run = run_length(tensor); at < tensor_count(tensor); at += run) {
        if (elements)
            memcpy(bytes + device_offset(tensor, at), elements + at * size, (size_t)run * size);
        else
            memset(bytes + device_offset(tensor, at), POISON_FLOAT_BYTE, (size_t)run * size);
    }
    for (size_t i = 0, count = tensor->is_packed ? layout_bytes(tensor) : 0; i < count; i++)
        bytes[i] = (char)((bytes[2 * i] & 15) | (bytes[2 * i + 1] & 15) << 4);
    return bytes;
}

static char *unpack(const Tensor *tensor, const char *bytes)
{
    int64_t span = span_of(tensor);
    int sign = tensor->dtype == DTYPE_I8 ? 8 : 0;
    char *elements = pages_new_unset((size_t)span);
    for (int64_t i = 0; i < span; i++)
        elements[i] = (char)((((guchar)bytes[i / 2] >> i % 2 * 4 & 15) ^ sign) - sign);
    return elements;
}

char *layout_from_device(const Tensor *tensor, guint index, char *bytes, Difference *padding)
{
    size_t size = dtype_info(tensor->dtype)->size;
    g_autofree char *unpacked = tensor->is_packed ? unpack(tensor, bytes) : NULL;
    g_autofree char *untouched = new_padding(tensor, index);
    char *span = unpacked ? unpacked : bytes, *elements = pages_new_unset(tensor_bytes(tensor));
    for (int64_t at = 0, run = run_length(tensor); at < tensor_count(tensor); at += run) {
        size_t offset = device_offset(tensor, at);
        memcpy(elements + at * size, span + offset, (size_t)run * size);
        memcpy(span + offset, untouched + offset, (size_t)run * size);
    }
    Tensor flat = {.dtype = tensor->dtype, .rank = 1, .shape = {span_of(tensor)}};
    *padding = compare_bits(&flat, span, untouched, 1);
    return elements;
}
