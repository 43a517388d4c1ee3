#include "block_reduce.cuh"

/* One block of 128 threads for each row. */
__global__ void layer_norm(int width, float epsilon, const float *x, const float *gain,
                           const float *bias, float *y, float *means)
{
    __shared__ float slots[128];
    x += (size_t)blockIdx.x * width;
    y += (size_t)blockIdx.x * width;

    float sum = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        sum += x[i];
    float mean = block_reduce(sum, slots, Sum()) / width;

    float squares = 0;
    for (int i = threadIdx.x; i < width; i += blockDim.x)
        squares += (x[i] - mean) * (x[i] - mean);
    float scale = rsqrtf(block_reduce(squares, slots, Sum()) / width + epsilon);

    for (int i = threadIdx.x; i < width; i += blockDim.x)
        y[i] = (x[i] - mean) * scale * gain[i] + bias[i];
    if (threadIdx.x == 0)
        means[blockIdx.x] = mean;
}
