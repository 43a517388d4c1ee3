#include "block_reduce.cuh"

#include <math.h>

/* One block for each row. */
__global__ void softmax(int cols, const float *logits, float *probabilities)
{
    extern __shared__ float slots[];
    const float *in = logits + (size_t)blockIdx.x * cols;
    float *out = probabilities + (size_t)blockIdx.x * cols;

    float largest = -INFINITY;
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        largest = fmaxf(largest, in[i]);
    largest = block_reduce(largest, slots, Max());

    float sum = 0;
    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        sum += expf(in[i] - largest);
    sum = block_reduce(sum, slots, Sum());

    for (int i = threadIdx.x; i < cols; i += blockDim.x)
        out[i] = expf(in[i] - largest) / sum;
}
