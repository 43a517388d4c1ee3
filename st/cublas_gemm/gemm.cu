#include <cublas_v2.h>
#include <cuda_bf16.h>

/* cuBLAS is column-major, so the row-major a * b is its b * a. */
cudaError_t gemm(int m, int n, int k, const __nv_bfloat16 *a, const __nv_bfloat16 *b, float *c)
{
    const float one = 1, zero = 0;
    cublasHandle_t handle = nullptr;
    cublasStatus_t status = cublasCreate(&handle);
    if (status == CUBLAS_STATUS_SUCCESS)
        status = cublasGemmEx(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, m, k, &one, b, CUDA_R_16BF, n, a,
                              CUDA_R_16BF, k, &zero, c, CUDA_R_32F, n, CUBLAS_COMPUTE_32F,
                              CUBLAS_GEMM_DEFAULT);
    cublasDestroy(handle);
    return status == CUBLAS_STATUS_SUCCESS ? cudaSuccess : cudaErrorLaunchFailure;
}
