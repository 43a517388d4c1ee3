"""The pipeline templates reach their GPU job unless the simulators have found a failure."""

import os
import subprocess

import pytest
from harness import CORDON, REPOSITORY

YAML = pytest.importorskip("ruamel.yaml").YAML(typ="safe")


def jobs(template):
    document = YAML.load((REPOSITORY / "ci/templates" / template).read_text())
    return document.get("jobs", document)


@pytest.mark.parametrize(
    ("script", "keys", "goes_on"),
    [("true", {}, True), ("true", {"simulate": False}, True), ("false", {}, False)],
)
def test_the_gpu_job_starts_after_passes_or_skips_but_not_failures(project, script, keys, goes_on):
    project.shell_task("t", script, **keys)
    env = project.env | {"PATH": f"{CORDON.parent}:{os.environ['PATH']}"}

    def status(text):
        shell = ["bash", "-eo", "pipefail", "-c", text]
        return subprocess.run(shell, cwd=project.root, env=env, check=False).returncode

    steps = jobs("github.yml")["simulators"]["steps"]
    (step,) = (step["run"] for step in steps if "cordon run" in step.get("run", ""))
    assert (status(step) == 0) == goes_on
    job = jobs("gitlab.yml")["simulators"]
    assert (status(*job["script"]) in (0, job["allow_failure"]["exit_codes"])) == goes_on
