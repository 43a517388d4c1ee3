/* The edges of the graph come from these parameters: a const pointer is only read. */
template <int EXPONENT> __global__ void power(int n, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    float product = 1;
    for (int k = 0; k < EXPONENT; k++)
        product *= x[i];
    y[i] = product;
}

__global__ void add(int n, const float *a, const float *b, float *sum)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        sum[i] = a[i] + b[i];
}
