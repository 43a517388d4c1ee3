#include <cuda_fp16.h>
#include <mma.h>

namespace wmma = nvcuda::wmma;

/* One warp for each 16 x 16 tile of c. Every dimension is a multiple of 16. */
__global__ void wmma_gemm(int n, int k, const __half *a, const __half *b, float *c)
{
    wmma::fragment<wmma::matrix_a, 16, 16, 16, __half, wmma::row_major> a_tile;
    wmma::fragment<wmma::matrix_b, 16, 16, 16, __half, wmma::row_major> b_tile;
    wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums;
    size_t row = blockIdx.y * 16, col = blockIdx.x * 16;

    wmma::fill_fragment(sums, 0.0F);
    for (size_t i = 0; i < (size_t)k; i += 16) {
        wmma::load_matrix_sync(a_tile, a + row * k + i, k);
        wmma::load_matrix_sync(b_tile, b + i * n + col, n);
        wmma::mma_sync(sums, a_tile, b_tile, sums);
    }
    wmma::store_matrix_sync(c + row * n + col, sums, n, wmma::mem_row_major);
}
