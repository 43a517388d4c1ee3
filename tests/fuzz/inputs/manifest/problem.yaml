files:
  - {name: submission.cu, source: "@SUBMISSION@"}
  - {name: eval.cu, source: ../eval.cu}
lang: cu
description: |
  Twice “x”.
config: {sources: [eval.cu, submission.cu], include_dirs: [include], defines: {TILE: 32}, compile_flags: [-O3]}
libraries: [cublas]
multi_gpu: true
ranking_by: geom
test_timeout: 60
seed: 1
tests:
  - {size: 128, shape: [1, [2]], bias: true, mask: null, world_size: 2}
benchmarks:
  - {size: 4096, world_size: 1}
