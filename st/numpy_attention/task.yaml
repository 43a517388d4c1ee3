# Causal attention against a NumPy golden, which also makes inputs that `init` cannot describe.
kernels: [attention.cu]
cases:
  small: {heads: 2, tokens: 37, width: 16}
  large: {heads: 8, tokens: 1024, width: 64}
tensors:
  q: {dtype: f32, shape: [heads, tokens, width]}
  k: {dtype: f32, shape: [heads, tokens, width]}
  v: {dtype: f32, shape: [heads, tokens, width]}
  lengths: {dtype: i32, shape: [heads]}
  out: {dtype: f32, shape: [heads, tokens, width], role: out, atol: 1e-4}
launch:
  - kernel: attention
    grid: [tokens, heads]
    block: width
    args: [tokens, width, q, k, v, lengths, out]
golden: golden.py
