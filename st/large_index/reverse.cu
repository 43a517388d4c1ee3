__global__ void reverse(size_t n, const unsigned char *x, unsigned char *y)
{
    size_t stride = (size_t)gridDim.x * blockDim.x;
    for (size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x; i < n; i += stride)
        y[i] = x[n - 1 - i];
}
