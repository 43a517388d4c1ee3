// One block normalises one row. The sum is kept in float, whatever T is.
template <class T, int BLOCK>
__global__ void rms_norm(int cols, float eps, const T *x, const T *weight, T *y)
{
    __shared__ float sums[BLOCK];
    const int thread = static_cast<int>(threadIdx.x);
    x += static_cast<long>(blockIdx.x) * cols;
    y += static_cast<long>(blockIdx.x) * cols;
    float sum = 0;
    for (int i = thread; i < cols; i += BLOCK)
        sum += static_cast<float>(x[i]) * static_cast<float>(x[i]);
    sums[thread] = sum;
    __syncthreads();
    for (int half = BLOCK / 2; half > 0; half /= 2) {
        if (thread < half)
            sums[thread] += sums[thread + half];
        __syncthreads();
    }
    for (int i = thread; i < cols; i += BLOCK)
        y[i] = T(static_cast<float>(x[i]) * static_cast<float>(weight[i]) *
                 rsqrtf(sums[0] / static_cast<float>(cols) + eps));
}
