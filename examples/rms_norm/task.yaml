# A sweep: `cordon run examples/rms_norm --all` runs every combination, from one compile.
kernels: [rms_norm.cu]
matrix:
  T: [f32, f16, bf16]
  block: [32, 128]
  cols: [1000, 33, 1, 0]
  exclude:
    - block > 32 && cols < 128
cases:
  rows4: {rows: 4, eps: 1e-5}
tensors:
  x: {dtype: T, shape: [rows, cols]}
  weight: {dtype: T, shape: [cols], init: {uniform: [0.5, 1.5]}}
  y: {dtype: T, shape: [rows, cols], role: out}
launch:
  - kernel: rms_norm<T, block>
    grid: rows
    block: block
    args: [cols, eps, x, weight, y]
golden: golden.c
