# The smallest useful task: one kernel, one launch, a golden in C.
kernels: [axpy.cu]
platforms: [cuda, hip]
cases: # the first is the default; --all runs every one
  small: {n: 1000, alpha: 2.5}
  one: {n: 1, alpha: -1}
  past_a_block: {n: 257, alpha: 0.125}
  large: {n: 1048583, alpha: 0.5}
tensors:
  x: {dtype: f32, shape: [n]}
  y: {dtype: f32, shape: [n], role: inout, init: {uniform: [-1, 1]}}
launch:
  - {kernel: axpy, grid: (n + 255) / 256, block: 256, args: [n, alpha, x, y]}
golden: golden.c
