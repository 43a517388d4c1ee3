/* y[i] is the sum of the elements within RADIUS of x[i]. Blocks have 256 threads. */
template <int RADIUS> __global__ void moving_sum(int n, const float *x, float *y)
{
    __shared__ float window[256 + 2 * RADIUS];
    int first = blockIdx.x * 256, t = threadIdx.x;
    for (int slot = t; slot < 256 + 2 * RADIUS; slot += 256) {
        int source = first + slot - RADIUS;
        window[slot] = source >= 0 && source < n ? x[source] : 0;
    }
    __syncthreads();
    float sum = 0;
    for (int k = 0; k <= 2 * RADIUS; k++)
        sum += window[t + k];
    if (first + t < n)
        y[first + t] = sum;
}
