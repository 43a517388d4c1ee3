# The graph example with branches long enough to overlap: a missing edge would show.
kernels: [../../examples/forked_graph/polynomial.cu]
platforms: [cuda, hip]
runtime: graph
cases:
  large: {n: 20000003, blocks: (n + 127) / 128}
tensors:
  x: {dtype: f32, shape: [n], init: {uniform: [-2, 2]}}
  squares: {dtype: f32, shape: [n], role: scratch}
  cubes: {dtype: f32, shape: [n], role: scratch}
  y: {dtype: f32, shape: [n], role: out}
launch:
  - {kernel: power<2>, grid: blocks, block: 128, args: [n, x, squares]}
  - {kernel: power<3>, grid: blocks, block: 128, args: [n, x, cubes]}
  - {kernel: add, grid: blocks, block: 128, args: [n, squares, cubes, y]}
golden: ../../examples/forked_graph/golden.c
