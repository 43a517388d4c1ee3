"""The tasks that the repository ships."""

import pytest
from harness import REPOSITORY


def shipped(directory):
    return {
        str(p.parent.relative_to(REPOSITORY)) for p in REPOSITORY.glob(f"{directory}/*/task.yaml")
    }


def test_every_case_of_every_example_passes_on_the_simulators(project):
    run = project.run("--all", "--out", project.scratch / "out", platform=None, cwd=REPOSITORY)
    assert run.code == 0, run
    assert len(shipped("examples")) >= 8
    assert run.verdicts == dict.fromkeys(shipped("examples"), "pass") | dict.fromkeys(
        shipped("st"), "skip"
    )
    assert "No GPU was used" in run.out


@pytest.mark.gpu
def test_every_case_of_every_example_and_system_test_passes_on_a_gpu(project):
    run = project.run("--all", "--out", project.scratch / "out", platform="cuda", cwd=REPOSITORY)
    assert run.verdicts == dict.fromkeys(shipped("examples") | shipped("st"), "pass"), run
    assert "No GPU was used" not in run.out


def test_init_writes_a_task_that_passes_and_overwrites_nothing(project):
    assert project.cordon("init", "my task").code == 0
    assert project.run("--all").verdicts == {"my task": "pass"}
    project.write("my task/kernel.cu", "mine")
    again = project.cordon("init", "my task")
    assert again.code == 2
    assert "exists" in again.err
    assert (project.root / "my task/kernel.cu").read_text() == "mine"
