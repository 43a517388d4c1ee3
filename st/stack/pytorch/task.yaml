# PyTorch's GEMM, convolution and autograd, against the CPU.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py pytorch']
skip_code: 77
tags: [stack]
metrics:
  on_gpu: {min: 1}
  gemm.error: {max: 1e-4}
  gemm.gradient_error: {max: 1e-4}
  half_gemm.error: {max: 5e-3}
  half_gemm.gradient_error: {max: 5e-3}
  convolution.error: {max: 1e-3}
  convolution.gradient_error: {max: 1e-3}
