"""The checks in st/stack, with packages that are absent, broken or blind to the GPU."""

import sys

import pytest
from harness import REPOSITORY
from standins import Host

CHECKS = [path.parent.name for path in REPOSITORY.glob("st/stack/*/task.yaml")]

CPU_ONLY = {
    "torch.py": "class cuda:\n    is_available = lambda: False",
    "flash_attn.py": "",
    "megatron/core.py": "",
    "onnxruntime.py": "get_available_providers = lambda: ['CPUExecutionProvider']",
    "numpy.py": "",
    "deepspeed.py": "class get_accelerator:\n    device_name = lambda self: 'cpu'",
    "vllm/__init__.py": "",
    "vllm/platforms.py": "class current_platform:\n    is_cuda_alike = lambda: False",
}


@pytest.fixture
def check(project):
    """Runs them all where the only packages and programs are those in the project's `.site`."""
    Host(project, "libcuda.so.1").install({})
    project.copy("st/stack", "st/stack")
    project.write(".site/python3", f'#!/bin/sh\nexec "{sys.executable}" -S "$@"').chmod(0o755)
    site = project.root / ".site"
    (site / "sh").symlink_to("/bin/sh")
    env = {"CORDON_PYTHON": "", "PATH": str(site), "PYTHONPATH": str(site)}
    return lambda *arguments: project.run("--retries", 0, *arguments, platform="cuda", env=env)


def test_each_skips_when_its_package_is_absent(check):
    assert check().verdicts == {f"st/stack/{name}": "skip" for name in CHECKS}


def test_each_fails_when_its_package_would_use_the_cpu(project, check):
    for name, source in CPU_ONLY.items():
        project.write(f".site/{name}", f"__version__ = '1'\n{source}")
    project.write(".site/llama-bench", "#!/bin/sh\necho '  Vulkan0: llvmpipe'").chmod(0o755)
    run = check()
    assert len(CHECKS) >= 8
    for name in CHECKS:
        assert run.task(f"st/stack/{name}")["verdict"] == "fail"
        assert "'on_gpu' is 0" in run.task(f"st/stack/{name}")["message"], run


def test_a_package_that_will_not_load_is_not_taken_for_absent(project, check):
    project.write(".site/torch.py", "import its_lost_library")
    assert check("-k", "pytorch").outcomes("st/stack/pytorch") == ["crash"]


def test_the_interpreter_may_be_named_from_the_working_directory(project, check):
    run = project.run("-k", "pytorch", platform="cuda", env={"CORDON_PYTHON": ".site/python3"})
    assert run.verdicts == {"st/stack/pytorch": "skip"}, run
