# The transpose example at a size that fills the device.
kernels: [../../examples/transpose/transpose.cu]
platforms: [cuda, hip]
tags: [large]
cases:
  ragged: {rows: 8191, cols: 4099}
tensors:
  input: {dtype: f32, shape: [rows, cols]}
  output: {dtype: f32, shape: [cols, rows], role: out, rtol: 0, atol: 0}
launch:
  - kernel: ops::transpose<64, 16>
    grid: [(cols + 63) / 64, (rows + 63) / 64]
    block: [64, 16]
    args: [rows, cols, input, output]
golden: ../../examples/transpose/golden.c
