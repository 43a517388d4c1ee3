# The scores have many ties, so many outputs are right. The golden's `check` accepts any of them.
kernels: [top_k.cu]
cases:
  small: {rows: 5, cols: 100, count: 8}
  all: {rows: 3, cols: 16, count: 16}
tensors:
  scores: {dtype: i32, shape: [rows, cols], strides: [cols + 4, 1], init: {uniform: [0, 9]}}
  indices: {dtype: i32, shape: [rows, count], role: out}
launch:
  - {kernel: top_k, grid: 1, block: rows, args: [cols, cols + 4, count, scores, indices]}
golden: golden.c
