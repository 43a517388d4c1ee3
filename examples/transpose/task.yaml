# A template in a namespace, named as C++ names it. A copy must be exact, so the tolerance is zero.
kernels: [transpose.cu]
platforms: [cuda, hip]
cases:
  ragged: {rows: 100, cols: 77}
  one_tile: {rows: 32, cols: 32}
  one_row: {rows: 1, cols: 513}
  large: {rows: 1025, cols: 767}
tensors:
  input: {dtype: f32, shape: [rows, cols]}
  output: {dtype: f32, shape: [cols, rows], role: out, rtol: 0, atol: 0}
launch:
  - kernel: ops::transpose<32, 8>
    grid: [(cols + 31) / 32, (rows + 31) / 32]
    block: [32, 8]
    args: [rows, cols, input, output]
golden: golden.c
