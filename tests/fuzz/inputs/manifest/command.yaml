build: [make, test_gemm]
command: [./test_gemm, --quick]
skip_code: 2
pass_regex: [ok, '^done$']
fail_regex: WRONG
skip_regex: skipped
platforms: [cuda, hip]
simulate: no
timeout: 10m
retries: 1
devices: 2
tags: [a, b]
uses: tiles
env: {A: b}
requires: {arch: [sm_80, gfx90a], memory: 40GB, programs: [python3], env: [DATA]}
