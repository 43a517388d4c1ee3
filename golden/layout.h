/* How a tensor with strides or with 4-bit elements lies in device memory. Inputs, goldens and
 * comparisons see every tensor as row-major with whole bytes for each element. The kernel test
 * converts on the way to the device and back, and checks that the padding has not been written. */
#pragma once

#include "golden/compare.h"

/* Whether the device holds the same bytes as the host. */
static inline bool layout_is_plain(const Tensor *tensor)
{
    return !tensor->has_strides && !tensor->is_packed;
}

/* The size on the device. The last row has its padding too. */
size_t layout_bytes(const Tensor *tensor);

/* Returns the device's bytes for these elements; NULL elements stand for a float's poison. The
 * padding gets the values of the tensor's guard zones, which depend on its index in the case. */
char *layout_to_device(const Tensor *tensor, guint index, const char *elements);

/* Returns the elements in the device's bytes, which it overwrites. `padding` tells which elements
 * of the padding have changed, by their offsets from the start of the tensor. */
char *layout_from_device(const Tensor *tensor, guint index, char *bytes, Difference *padding);
