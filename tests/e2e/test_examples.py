"""The tasks that the repository ships."""

import importlib.util
import shutil

import pytest
from harness import REPOSITORY


def shipped(directory):
    return {
        str(p.parent.relative_to(REPOSITORY)) for p in REPOSITORY.glob(f"{directory}/**/task.yaml")
    }


def expected_of_stack():
    """A check skips with its package absent, and fails an onnxruntime that is for the CPU alone."""
    packages = {"pytorch": "torch", "attention": "torch"}
    verdicts = {}
    for task in shipped("st/stack"):
        name = task.removeprefix("st/stack/")
        is_there = importlib.util.find_spec(packages.get(name, name))
        is_there = shutil.which("llama-bench") if name == "llama_cpp" else is_there
        verdicts[task] = "pass" if is_there else "skip"
        if name == "onnxruntime" and is_there:
            providers = importlib.import_module(name).get_available_providers()
            verdicts[task] = "pass" if "CUDAExecutionProvider" in providers else "fail"
    return verdicts


def test_every_case_of_every_example_passes_on_the_simulators(project):
    run = project.run("--all", "--out", project.scratch / "out", platform=None, cwd=REPOSITORY)
    assert run.code == 0, run
    assert len(shipped("examples")) >= 8
    assert run.verdicts == dict.fromkeys(shipped("examples"), "pass") | dict.fromkeys(
        shipped("st"), "skip"
    )
    assert "No GPU was used" in run.out


def test_the_examples_pass_under_stress(project):
    run = project.run("--stress", "examples", "--out", project.scratch / "out", cwd=REPOSITORY)
    assert run.verdicts == dict.fromkeys(shipped("examples"), "pass"), run


@pytest.mark.gpu
@pytest.mark.parametrize("options", [[], ["--stress"]])
def test_every_case_of_every_example_and_system_test_passes_on_a_gpu(project, options):
    run = project.run(
        "--all", *options, "--out", project.scratch / "out", platform="cuda", cwd=REPOSITORY
    )
    expected = dict.fromkeys(shipped("examples") | shipped("st"), "pass") | expected_of_stack()
    assert run.verdicts == expected, run
    assert "No GPU was used" not in run.out


def test_init_writes_a_task_that_passes_and_overwrites_nothing(project):
    assert project.cordon("init", "my task").code == 0
    assert project.run("--all").verdicts == {"my task": "pass"}
    project.write("my task/kernel.cu", "mine")
    again = project.cordon("init", "my task")
    assert again.code == 2
    assert "exists" in again.err
    assert (project.root / "my task/kernel.cu").read_text() == "mine"
