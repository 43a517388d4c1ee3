template <int RADIUS> __global__ void moving_sum(int n, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i >= n)
        return;
    double sum = 0;
    for (int k = max(i - RADIUS, 0); k <= min(i + RADIUS, n - 1); k++)
        sum += x[k];
    y[i] = (float)sum;
}
