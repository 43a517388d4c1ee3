# The flash-attn package, with its compiled or its Triton back end, against plain attention.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py flash_attn']
skip_code: 77
requires: {arch: [sm_80, gfx90a]}
tags: [stack]
metrics:
  on_gpu: {min: 1}
  error: {max: 5e-3}
  gradient_error: {max: 5e-3}
