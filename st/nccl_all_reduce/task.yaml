# NCCL started through cordon's rendezvous. Raise `ranks` on a node with more GPUs: every rank gets
# the same inputs, so each takes its own row and the golden can sum them all.
kernels: [all_reduce.cu]
link: [nccl]
ranks: 1
tags: [nccl]
cases:
  ragged: {n: 100003}
tensors:
  rows: {dtype: f32, shape: [world_size, n]}
  sum: {dtype: f32, shape: [n], role: out}
call: {function: all_reduce, args: [rank, world_size, n, rows, sum]}
golden: golden.c
