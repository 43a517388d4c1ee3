kernels: a.cu
ranks: 2
compiler: nvcc
flags: -O3 -I include -DFAST
defines: [TILE=n, SLOW]
rtol: 1e-3
cases: {small: &small {n: 0x10}, large: {<<: [*small], m: n * 2}}
tensors:
  x: {dtype: int32, shape: [n, 2], init: {file: "x_{case}_{rank}.npy"}}
  s: {dtype: bf16, shape: n, role: scratch, init: {constant: 1}}
  y: {dtype: f16, shape: [], role: out, atol: 0.5, init: zeros}
launch: {kernel: "ops::f<2>", grid: [1, 2], block: 32, shared: 4 * n, args: [x, y, nullptr, true]}
golden: {y: y.npy}
