#pragma once

struct Sum {
    __device__ float operator()(float a, float b) const
    {
        return a + b;
    }
};

struct Max {
    __device__ float operator()(float a, float b) const
    {
        return fmaxf(a, b);
    }
};

/* Every thread of the block gets the result. The block's size is a power of two, and `slots` has
 * room for a float for each thread. */
template <class Combine> __device__ float block_reduce(float value, float *slots, Combine combine)
{
    slots[threadIdx.x] = value;
    __syncthreads();
    for (unsigned half = blockDim.x / 2; half > 0; half /= 2) {
        if (threadIdx.x < half)
            slots[threadIdx.x] = combine(slots[threadIdx.x], slots[threadIdx.x + half]);
        __syncthreads();
    }
    value = slots[0];
    __syncthreads();
    return value;
}
