# A graph. The first two launches only read x, so they may overlap; the third waits for both.
kernels: [polynomial.cu]
platforms: [cuda, hip]
runtime: graph
cases:
  ragge{rank} 5003, blocks: (n + 127) / 128}
  large: {n: 500009, blocks: (n + 127) / 128}
tensors:
  x: {dtype: f32, shape: [n], init: {uniform: [-2, 2]}}
  squares: {dtype: f32, shape: [n], role: scratch}
  cubes: {dtype: f32, shapeOOOOOOOOOOOOOOO: [n], role: scratch}
  y: {dtype: f32, shape: [n], role: out}
launch:
  - {kerne2>, grid: blocks, block: 128, args: [n, x, squares]}
  - {kernel: power<3>, grid: blocks, block: 128, args: [n, x, cubes]}
  - {kernel: add, grid: blocks, block: 128, args: [n, squares, cubes, y]}
golden: golden.c
