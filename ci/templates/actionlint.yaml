# Copy to .github/actionlint.yaml if you use actionlint, which must be told your runners' labels.
self-hosted-runner:
  labels: [gpu]
