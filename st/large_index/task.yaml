# More elements than a 32-bit index can reach.
kernels: [reverse.cu]
requires: {memory: 12GB}
tags: [large]
cases:
  past_int_max: {n: (1 << 31) + 4099}
tensors:
  x: {dtype: u8, shape: [n], init: {uniform: [0, 255]}}
  y: {dtype: u8, shape: [n], role: out}
launch:
  - {kernel: reverse, grid: 4096, block: 512, args: [n, x, y]}
golden: golden.c
