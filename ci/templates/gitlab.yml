# Copy to .gitlab-ci.yml, set the CI/CD variable CORDON_BUNDLE to the address of a tarball that
# cordon's ci/bundle made, and add a nightly schedule. For AMD GPUs, change `-p cuda` to `-p hip`,
# and delete `--poison` and the job `sanitizer`.
# Each deadline comes before the job's timeout, after which GitLab would keep no report.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "schedule"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

.cordon: &cordon
  before_script:
    - mkdir -p .cordon/bundle
    - curl -fsSL "$CORDON_BUNDLE" | tar -xz -C .cordon/bundle --strip-components 1
    - export PATH="$PWD/.cordon/bundle/bin:$PATH"
  rules:
    - if: $CI_PIPELINE_SOURCE != "schedule"
  artifacts:
    when: always
    paths: [results]
    reports:
      junit: results/junit.xml

# The cache and the quarantine list are in the runner's home directory. If it runs jobs in
# containers, set CORDON_CACHE and CORDON_STATE to a volume that outlasts them.
.on_gpu: &on_gpu
  <<: *cordon
  tags: [gpu]
  # No task failed, but some had no healthy device or no time: a runner may do better.
  retry:
    max: 1
    exit_codes: 3

simulators:
  <<: *cordon
  image: gcc:14
  timeout: 30m
  interruptible: true
  cache:
    key: cordon
    paths: [.cordon/cache]
  # The simulators skipped every task, which leaves them all to the GPU job.
  allow_failure:
    exit_codes: 4
  script:
    - cordon run --cache .cordon/cache --deadline 25m
      --out results --junit results/junit.xml --html results/report.html

gpu:
  <<: *on_gpu
  needs:
    - job: simulators
      artifacts: false
  timeout: 1h
  interruptible: true
  script:
    - cordon run -p cuda --deadline 55m
      --out results --junit results/junit.xml --html results/report.html

nightly: &nightly
  <<: *on_gpu
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  timeout: 4h
  script:
    - cordon run -p cuda --all --stress --poison --strict --bisect --deadline 230m
      --out results --junit results/junit.xml --html results/report.html
      --trace results/trace.json

# It needs the CUDA Toolkit. The other tools are racecheck, initcheck and synccheck.
sanitizer:
  <<: *nightly
  script:
    - cordon run -p cuda --sanitize memcheck --timeout 1h --deadline 230m
      --out results --junit results/junit.xml --html results/report.html
