constexpr int BLOCK = 256;

/* Scans within each block, by doubling the distance. `totals` may be null. */
__global__ void scan_blocks(int n, const int *x, int *sums, int *totals)
{
    __shared__ int running[BLOCK];
    int t = threadIdx.x, i = blockIdx.x * BLOCK + t;
    running[t] = i < n ? x[i] : 0;
    __syncthreads();
    for (int distance = 1; distance < BLOCK; distance *= 2) {
        int earlier = t >= distance ? running[t - distance] : 0;
        __syncthreads();
        running[t] += earlier;
        __syncthreads();
    }
    if (i < n)
        sums[i] = running[t];
    if (totals && t == BLOCK - 1)
        totals[blockIdx.x] = running[t];
}

__global__ void add_offsets(int n, const int *scanned_totals, int *sums)
{
    int i = blockIdx.x * BLOCK + threadIdx.x;
    if (blockIdx.x > 0 && i < n)
        sums[i] += scanned_totals[blockIdx.x - 1];
}
