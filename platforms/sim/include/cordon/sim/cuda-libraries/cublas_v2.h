/* The part of cuBLAS that the simulator has: its real-valued GEMMs. */
#pragma once

#include <cuda_bf16.h>

/* clang-format off */
typedef struct cublasContext *cublasHandle_t;
typedef enum {
    CUBLAS_STATUS_SUCCESS = 0, CUBLAS_STATUS_NOT_INITIALIZED = 1, CUBLAS_STATUS_ALLOC_FAILED = 3, CUBLAS_STATUS_INVALID_VALUE = 7,
    CUBLAS_STATUS_ARCH_MISMATCH = 8, CUBLAS_STATUS_MAPPING_ERROR = 11, CUBLAS_STATUS_EXECUTION_FAILED = 13,
    CUBLAS_STATUS_INTERNAL_ERROR = 14, CUBLAS_STATUS_NOT_SUPPORTED = 15,
} cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C } cublasOperation_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum { CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_TF32_TENSOR_OP_MATH } cublasMath_t;
typedef enum { CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99 } cublasGemmAlgo_t;
typedef enum {
    CUBLAS_COMPUTE_16F = 64, CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_64F = 70, CUBLAS_COMPUTE_32I = 72,
    CUBLAS_COMPUTE_32F_FAST_16F = 74, CUBLAS_COMPUTE_32F_FAST_16BF = 75, CUBLAS_COMPUTE_32F_FAST_TF32 = 77,
} cublasComputeType_t;

#define cublasCreate cublasCreate_v2
#define cublasDestroy cublasDestroy_v2
#define cublasSetStream cublasSetStream_v2
#define cublasSetWorkspace cublasSetWorkspace_v2
#define cublasSetPointerMode cublasSetPointerMode_v2
#define cublasSgemm cublasSgemm_v2
#define cublasDgemm cublasDgemm_v2

extern "C" {
cublasStatus_t cublasCreate(cublasHandle_t *);
cublasStatus_t cublasDestroy(cublasHandle_t);
cublasStatus_t cublasSetStream(cublasHandle_t, cudaStream_t);
cublasStatus_t cublasSetWorkspace(cublasHandle_t, void *, size_t);
cublasStatus_t cublasSetPointerMode(cublasHandle_t, cublasPointerMode_t);
cublasStatus_t cublasSetMathMode(cublasHandle_t, cublasMath_t);
const char *cublasGetStatusName(cublasStatus_t);
const char *cublasGetStatusString(cublasStatus_t);

#define CORDON_GEMM(name, ...) cublasStatus_t name(cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int, __VA_ARGS__);
#define CORDON_GEMMS(plain, letter, T)                                                             \
    CORDON_GEMM(plain, const T *, const T *, int, const T *, int, const T *, T *, int)             \
    CORDON_GEMM(cublas##letter##gemmBatched, const T *, const T *const *, int, const T *const *, int, const T *, T *const *, int, int) \
    CORDON_GEMM(cublas##letter##gemmStridedBatched, const T *, const T *, int, long long, const T *, int, long long, const T *, T *, int, long long, int)
CORDON_GEMMS(cublasSgemm, S, float) CORDON_GEMMS(cublasDgemm, D, double) CORDON_GEMMS(cublasHgemm, H, __half)
CORDON_GEMM(cublasGemmEx, const void *, const void *, cudaDataType, int, const void *, cudaDataType, int, const void *, void *,
            cudaDataType, int, int compute_type, cublasGemmAlgo_t)
CORDON_GEMM(cublasGemmBatchedEx, const void *, const void *const *, cudaDataType, int, const void *const *, cudaDataType, int,
            const void *, void *const *, cudaDataType, int, int, int compute_type, cublasGemmAlgo_t)
CORDON_GEMM(cublasGemmStridedBatchedEx, const void *, const void *, cudaDataType, int, long long, const void *, cudaDataType, int,
            long long, const void *, void *, cudaDataType, int, long long, int, int compute_type, cublasGemmAlgo_t)
}
/* clang-format on */
