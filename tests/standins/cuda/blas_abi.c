/* The build fails if the cuda module's idea of cuBLASLt's binary interface is not the header's. */
#include "platforms/cuda/blas_abi.h"

#include "platforms/gpu/blas.h"

#if __has_include(<cublasLt.h>)
#include <cublasLt.h>

#define SAME(ours, theirs) _Static_assert((size_t)(ours) == (size_t)(theirs), #ours)

SAME(CUDA_BLAS_TRANSPOSE_KEY, CUBLASLT_MATMUL_DESC_TRANSA);
SAME(CUDA_BLAS_TRANSPOSED, CUBLAS_OP_T);
SAME(CUDA_BLAS_COMPUTE_FP32, CUBLAS_COMPUTE_32F);
SAME(CUDA_BLAS_COMPUTE_TF32, CUBLAS_COMPUTE_32F_FAST_TF32);
SAME(CUDA_BLAS_REDUCTION_KEY, CUBLASLT_MATMUL_PREF_REDUCTION_SCHEME_MASK);
SAME(CUDA_BLAS_REDUCE_IN_FP32, CUBLASLT_REDUCTION_SCHEME_COMPUTE_TYPE);
SAME(CUDA_BLAS_ANSWER_BYTES, sizeof(cublasLtMatmulHeuristicResult_t));
SAME(0, offsetof(cublasLtMatmulHeuristicResult_t, algo));
SAME(CUDA_BLAS_OUT_OF_MEMORY, CUBLAS_STATUS_ALLOC_FAILED);
SAME(BLAS_WORKSPACE_KEY, CUBLASLT_MATMUL_PREF_MAX_WORKSPACE_BYTES);
SAME(BLAS_FP32, CUDA_R_32F);
SAME(BLAS_FP16, CUDA_R_16F);
SAME(BLAS_BF16, CUDA_R_16BF);
SAME(BLAS_E4M3, CUDA_R_8F_E4M3);
#endif
