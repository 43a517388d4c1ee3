# A library call, against NumPy. The inputs are bfloat16, which Python gets as float32.
kernels: [gemm.cu]
link: [cublas]
requires: {arch: sm_80}
tags: [tensor-cores]
cases:
  ragged: {m: 509, n: 383, k: 257}
  large: {m: 2048, n: 2048, k: 2048}
tensors:
  a: {dtype: bf16, shape: [m, k]}
  b: {dtype: bf16, shape: [k, n]}
  c: {dtype: f32, shape: [m, n], role: out, atol: 2e-6 * k}
call: {function: gemm, args: [m, n, k, a, b, c]}
golden: golden.py
