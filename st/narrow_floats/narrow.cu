#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <cuda_fp8.h>

__global__ void narrow(int n, const float *x, __half *f16, __nv_bfloat16 *bf16, __nv_fp8_e4m3 *e4m3,
                       __nv_fp8_e5m2 *e5m2)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    f16[i] = __float2half(x[i]);
    bf16[i] = __float2bfloat16(x[i]);
    e4m3[i] = __nv_fp8_e4m3(x[i]);
    e5m2[i] = __nv_fp8_e5m2(x[i]);
}
