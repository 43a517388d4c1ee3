# ONNX Runtime runs a model with its fallback to the CPU turned off.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py onnxruntime']
skip_code: 77
tags: [stack]
metrics:
  on_gpu: {min: 1}
  error: {max: 1e-5}
