namespace ops
{

/* Reads and writes are both coalesced, because each tile is turned in shared memory. */
template <int TILE, int ROWS_PER_PASS>
__global__ void transpose(int rows, int cols, const float *__restrict__ input,
                          float *__restrict__ output)
{
    __shared__ float tile[TILE][TILE + 1]; /* the padding avoids bank conflicts */
    int first_row = blockIdx.y * TILE, first_col = blockIdx.x * TILE, x = threadIdx.x;

    for (int y = threadIdx.y; y < TILE; y += ROWS_PER_PASS)
        if (first_row + y < rows && first_col + x < cols)
            tile[y][x] = input[(size_t)(first_row + y) * cols + first_col + x];
    __syncthreads();
    for (int y = threadIdx.y; y < TILE; y += ROWS_PER_PASS)
        if (first_col + y < cols && first_row + x < rows)
            output[(size_t)(first_col + y) * rows + first_row + x] = tile[x][y];
}

} // namespace ops
