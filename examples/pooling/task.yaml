# A struct by its fields, with a nested struct, a vector and an enum. `scale` keeps its default.
kernels: [pooling.cu]
matrix:
  kind: [Pooling::Max, Pooling::Average]
cases:
  square: {height: 32, width: 32, tall: 2, wide: 2}
  ragged: {height: 23, width: 50, tall: 2, wide: 3}
tensors:
  image: {dtype: f32, shape: [height, width], strides: [width + 6, 1]}
  out: {dtype: f32, shape: [height / tall, width / wide], role: out}
launch:
  - kernel: pool
    grid: cdiv(height / tall * (width / wide), 128)
    block: 128
    args:
      - in: {pixels: image, height: height, width: width, pitch: width + 6}
        window: [wide, tall]
        kind: kind
      - out
golden: golden.c
