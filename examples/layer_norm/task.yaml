# Several outputs, and a tolerance for the whole task.
kernels: [layer_norm.cu]
platforms: [cuda, hip]
include: [../common]
cases:
  ragged: {rows: 9, width: 771, epsilon: 1e-5}
  narrow: {rows: 33, width: 5, epsilon: 1e-5}
  wide: {rows: 64, width: 4097, epsilon: 1e-6}
tensors:
  x: {dtype: f32, shape: [rows, width]}
  gain: {dtype: f32, shape: [width], init: {uniform: [0.5, 1.5]}}
  bias: {dtype: f32, shape: [width]}
  y: {dtype: f32, shape: [rows, width], role: out}
  mean: {dtype: f32, shape: [rows], role: out}
rtol: 2e-5
launch:
  - {kernel: layer_norm, grid: rows, block: 128, args: [width, epsilon, x, gain, bias, y, mean]}
golden: golden.c
