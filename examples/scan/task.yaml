# An inclusive prefix sum in three launches. A parameter may use those before it.
kernels: [scan.cu]
platforms: [cuda, hip]
cases:
  ragged: {n: 3001, blocks: (n + 255) / 256}
  one: {n: 1, blocks: 1}
  exact: {n: 512, blocks: n / 256}
  largest: {n: 256 * 256 - 1, blocks: 256}
tensors:
  x: {dtype: i32, shape: [n]}
  totals: {dtype: i32, shape: [blocks], role: scratch}
  sums: {dtype: i32, shape: [n], role: out}
launch:
  - {kernel: scan_blocks, grid: blocks, block: 256, args: [n, x, sums, totals]}
  - {kernel: scan_blocks, grid: 1, block: 256, args: [blocks, totals, totals, nullptr]}
  - {kernel: add_offsets, grid: blocks, block: 256, args: [n, totals, sums]}
golden: golden.c
