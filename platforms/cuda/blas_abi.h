/* The constants and sizes in which cuBLASLt differs from hipBLASLt. They are the same in versions
 * 11, 12 and 13. tests/standins/cuda/blas_abi.c compares them with the header. */
#pragma once

enum {
    CUDA_BLAS_TRANSPOSE_KEY = 3,
    CUDA_BLAS_TRANSPOSED = 1,
    CUDA_BLAS_COMPUTE_FP32 = 68,
    CUDA_BLAS_COMPUTE_TF32 = 77,
    CUDA_BLAS_REDUCTION_KEY = 3,
    CUDA_BLAS_REDUCE_IN_FP32 = 2,
    CUDA_BLAS_ANSWER_BYTES = 96,
    CUDA_BLAS_OUT_OF_MEMORY = 3,
};
