/* Copies of tensors, in their own dtype or in another. */
#pragma once

#include "golden/dtype.h"

/* f32 for bf16 and fp8, which NumPy lacks; any other dtype itself. */
DType convert_numpy_dtype(DType dtype);

/* memcpy, on several threads. */
void convert_copy(void *to, const void *from, size_t bytes, int threads);

/* Rounds as dtype_from_doubles does. Within one dtype it keeps every bit. */
void convert_elements(DType from_dtype, const void *from, DType to_dtype, void *to, int64_t count,
                      int threads);
