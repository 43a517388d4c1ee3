# A tiny GPT of Megatron Core learns one batch by heart.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py megatron']
skip_code: 77
tags: [stack]
metrics:
  on_gpu: {min: 1}
  loss_left: {max: 0.25}
