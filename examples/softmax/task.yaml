# Dynamic shared memory, a shared header, and a case whose inputs overflow a naive exp().
kernels: [softmax.cu]
platforms: [cuda, hip]
include: [../common]
cases:
  ragged: {rows: 13, cols: 1000, spread: 4}
  narrow: {rows: 70, cols: 3, spread: 4}
  huge_logits: {rows: 8, cols: 257, spread: 500}
  vocabulary: {rows: 16, cols: 50257, spread: 8}
tensors:
  logits: {dtype: f32, shape: [rows, cols], init: {uniform: [-spread, spread]}}
  # Stated tolerances replace the default, here to hold even tiny probabilities to five digits.
  probabilities: {dtype: f32, shape: [rows, cols], role: out, rtol: 2e-5, atol: 1e-12}
launch:
  - {kernel: softmax, grid: rows, block: 128, shared: 128 * 4, args: [cols, logits, probabilities]}
golden: golden.c
