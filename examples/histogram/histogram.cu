#include <stdint.h>

/* Each block counts in shared memory, and adds to the global counts once. */
__global__ void histogram(int n, const uint8_t *bytes, uint32_t *counts)
{
    __shared__ uint32_t local[256];
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x)
        local[bin] = 0;
    __syncthreads();
    for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
        atomicAdd(&local[bytes[i]], 1U);
    __syncthreads();
    for (unsigned bin = threadIdx.x; bin < 256; bin += blockDim.x)
        if (local[bin])
            atomicAdd(&counts[bin], local[bin]);
}
