/* Copies large tensors on several threads, in their own dtype or converted to another. It is used
 * wherever tensors pass to or from a golden or a .npy file. */
#pragma once

#include "golden/dtype.h"

/* The dtype in which NumPy gets a tensor: f32 for bf16 and fp8, which it lacks, or else the
 * same. */
DType convert_numpy_dtype(DType dtype);

/* memcpy, on several threads. */
void convert_copy(void *to, const void *from, size_t bytes, int threads);

/* Rounds as dtype_from_doubles does. Within one dtype it keeps every bit. */
void convert_elements(DType from_dtype, const void *from, DType to_dtype, void *to, int64_t count,
                      int threads);
