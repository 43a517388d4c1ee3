# PyTorch's flash attention, against plain attention on the CPU.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py attention']
skip_code: 77
requires: {arch: [sm_80, gfx90a]}
tags: [stack]
metrics:
  on_gpu: {min: 1}
  error: {max: 5e-3}
  gradient_error: {max: 5e-3}
