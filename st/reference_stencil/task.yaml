# The golden is a plain kernel of the same name, which suits sizes that a CPU would take long over.
kernels: [tiled.cu]
platforms: [cuda, hip]
cases:
  ragged: {n: 30000001}
  short: {n: 5}
tensors:
  x: {dtype: f32, shape: [n]}
  y: {dtype: f32, shape: [n], role: out}
launch:
  - {kernel: moving_sum<8>, grid: (n + 255) / 256, block: 256, args: [n, x, y]}
golden: reference.cu
