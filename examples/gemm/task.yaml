# A define that comes from the case: each tile size is compiled separately.
kernels: [gemm.cu]
platforms: [cuda, hip]
defines: {TILE: tile}
cases:
  ragged: {m: 67, n: 45, k: 83, tile: 16}
  outer_product: {m: 33, n: 17, k: 1, tile: 16}
  one_element: {m: 1, n: 1, k: 300, tile: 8}
  large: {m: 255, n: 257, k: 129, tile: 32}
tensors:
  a: {dtype: f32, shape: [m, k]}
  b: {dtype: f32, shape: [k, n]}
  # Rounding errors grow with the length of the sums.
  c: {dtype: f32, shape: [m, n], role: out, atol: 1e-6 * k}
launch:
  - kernel: gemm
    grid: [(n + tile - 1) / tile, (m + tile - 1) / tile]
    block: [tile, tile]
    args: [m, n, k, a, b, c]
golden: golden.c
