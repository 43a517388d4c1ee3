# The device's conversions to every narrow float must agree with cordon's own, bit for bit.
kernels: [narrow.cu]
requires: {arch: sm_80}
cases:
  ordinary: {n: 100003, range: 4}
  subnormal: {n: 100003, range: 1e-2}
  saturating: {n: 100003, range: 1e5}
tensors:
  x: {dtype: f32, shape: [n], init: {uniform: [-range, range]}}
  f16: {dtype: f16, shape: [n], role: out}
  bf16: {dtype: bf16, shape: [n], role: out}
  e4m3: {dtype: f8e4m3, shape: [n], role: out}
  e5m2: {dtype: f8e5m2, shape: [n], role: out}
rtol: 0
atol: 0
launch:
  - {kernel: narrow, grid: (n + 255) / 256, block: 256, args: [n, x, f16, bf16, e4m3, e5m2]}
golden: golden.c
