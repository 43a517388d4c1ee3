kernels: k.cu
cases: {a: {n: 8, mode: Mode::Fast}}
tensors:
  x: {dtype: f16, shape: [n, 64]}
  y: {dtype: u4, shape: n, role: out}
launch:
  - for: {i: [0, n, 4]}
    launch:
      - {kernel: "k<i>", grid: 4, block: 32, cluster: 2, cooperative: true, for: {j: i},
         args: [{a: [x + i, nullptr], ...: 0}, mode, -FLT_MAX, "j ? x : y + 2", stream,
                {tensor_map: x, box: [8, 64], swizzle: 128, fill: nan}]}
golden: g.c
