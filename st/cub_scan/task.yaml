# A host function that uses CUB and Thrust, on a stream of its own.
kernels: [scan.cu]
cases:
  ragged: {n: 1000003}
  one: {n: 1}
tensors:
  x: {dtype: i32, shape: [n]}
  sums: {dtype: i32, shape: [n], role: out}
call: {function: inclusive_sum, args: [n, x, sums]}
golden: ../../examples/scan/golden.c
