# llama.cpp generates tokens with a tiny model, all of it on the GPU.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py llama_cpp']
skip_code: 77
tags: [stack]
metrics:
  on_gpu: {min: 1}
  tokens_per_s: {min: 1}
