/* Reads and writes NumPy's .npy files, for `init` files, goldens that are files, and the tensors
 * that are saved after a mismatch. It reads versions 1 to 3, either byte order, and C or Fortran
 * order. */
#pragma once

#include "base/outcome.h"
#include "golden/case.h"

/* Fills `data` from the bytes of a file, which must have the tensor's shape and dtype. For bf16 and
 * fp8 that is float32, which is rounded, or the raw elements that ml_dtypes writes. The caller puts
 * the file's name before the error, which has the form "is truncated...". */
bool npy_decode(const void *bytes, size_t size, const Tensor *tensor, int threads, void *data,
                GError **error);
bool npy_load(const char *path, const Tensor *tensor, int threads, void *data, GError **error);

/* bf16 and fp8 are saved as float32. */
size_t npy_saved_bytes(const Tensor *tensor);
bool npy_save(const char *path, const Tensor *tensor, const void *data, GError **error);
