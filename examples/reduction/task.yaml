# Two launches in order, with a scratch tensor between them.
kernels: [sum.cu]
cases:
  prime: {n: 10007, blocks: 8}
  one: {n: 1, blocks: 1}
  idle_blocks: {n: 300, blocks: 64}
  large: {n: 1000003, blocks: 132}
tensors:
  x: {dtype: f32, shape: [n], init: {uniform: [0, 1]}}
  partial: {dtype: f32, shape: [blocks], role: scratch}
  total: {dtype: f32, shape: [1], role: out}
launch:
  - {kernel: block_sums, grid: blocks, block: 256, args: [n, x, partial]}
  - {kernel: block_sums, grid: 1, block: 256, args: [blocks, partial, total]}
golden: golden.c
