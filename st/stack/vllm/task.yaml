# vLLM generates tokens with a tiny model of random weights.
command: [sh, -c, 'exec "${CORDON_PYTHON:-python3}" ../common/check.py vllm']
skip_code: 77
tags: [stack]
metrics:
  on_gpu: {min: 1}
  tokens: {min: 16, max: 16}
