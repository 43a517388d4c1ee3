# Tensor cores: half-precision inputs, accumulated in float.
kernels: [wmma_gemm.cu]
requires: {arch: sm_70}
tags: [tensor-cores]
cases:
  oblong: {m: 208, n: 112, k: 304}
  one_tile: {m: 16, n: 16, k: 16}
  large: {m: 1024, n: 1024, k: 1024}
align: 32 # as wmma demands of a matrix
tensors:
  a: {dtype: f16, shape: [m, k]}
  b: {dtype: f16, shape: [k, n]}
  c: {dtype: f32, shape: [m, n], role: out, atol: 2e-6 * k}
launch:
  - {kernel: wmma_gemm, grid: [n / 16, m / 16], block: 32, args: [n, k, a, b, c]}
golden: ../../examples/gemm/golden.c
