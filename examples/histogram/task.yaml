# Integers, which must match exactly; atomics; and an output that starts at zero.
kernels: [histogram.cu]
platforms: [cuda, hip]
cases:
  spread: {n: 10007, top: 255}
  one_bin: {n: 5000, top: 0}
  large: {n: 2000003, top: 255}
tensors:
  bytes: {dtype: u8, shape: [n], init: {uniform: [0, top]}}
  counts: {dtype: u32, shape: [256], role: out, init: zeros}
launch:
  - {kernel: histogram, grid: 12, block: 192, args: [n, bytes, counts]}
golden: golden.c
