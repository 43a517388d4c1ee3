# DeepSpeed trains with ZeRO stage 2, against plain PyTorch on the CPU.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py deepspeed']
skip_code: 77
tags: [stack]
metrics:
  on_gpu: {min: 1}
  error: {max: 1e-3}
