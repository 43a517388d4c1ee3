"""Real CUDA compilers, with no GPU."""

import shutil

import pytest
from harness import MANIFEST, REPOSITORY, kernel
from test_host_code import CALL, GRID, host_function

pytestmark = pytest.mark.toolkit


def build(project, *arguments, **options):
    return project.reporting("build", "--arch", "sm_90", *arguments, **options)


def spy_on_nvcc(project):
    """Returns a function that counts nvcc's compiles so far."""
    real = shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    toolkit = project.scratch / "toolkit"
    (toolkit / "bin").mkdir(parents=True)
    for name in ("include", "lib", "lib64", "targets"):
        (toolkit / name).symlink_to(f"{real}/../../{name}".replace("nvcc/../", ""))
    calls = project.scratch / "nvcc-calls"
    calls.touch()
    spy = toolkit / "bin/nvcc"
    spy.write_text(f'#!/bin/sh\necho "$@" >> {calls}\nexec {real} "$@"\n')
    spy.chmod(0o755)
    project.env["CUDA_HOME"] = str(toolkit)
    return lambda: calls.read_text().count("-MD")


@pytest.mark.unsanitized
def test_every_example_and_system_test_compiles(project):
    run = build(project, "--all", cwd=REPOSITORY)
    lacks_library = {n for n in run.verdicts if "cannot find -l" in run.task(n)["message"]}
    assert {v for n, v in run.verdicts.items() if n not in lacks_library} == {"pass"}, run


def test_auto_uses_nvrtc_where_it_can_and_nvcc_for_the_rest(project):
    compiles = spy_on_nvcc(project)
    project.kernel_task("plain", kernel(head="#include <stdint.h>\n#include <cuda_fp16.h>"))
    assert build(project).code == 0
    assert compiles() == 0
    project.kernel_task("host", kernel(head="#include <vector>") + "int main() { return 0; }")
    assert build(project).code == 0
    assert compiles() == 1
    assert build(project).code == 0
    assert compiles() == 1

    project.write("host/task.yaml", MANIFEST + "compiler: rtc\n")
    assert build(project).outcomes("host") == ["build_error"]


@pytest.mark.parametrize("compiler", ["rtc", "nvcc"])
def test_an_edited_header_is_compiled_again(project, compiler):
    project.kernel_task("t", kernel(head='#include "a.h"'), MANIFEST + f"compiler: {compiler}\n")
    project.write("t/a.h", '#include "deep/b.h"\n')
    project.write("t/deep/b.h", "// fine\n")
    assert build(project).code == 0
    project.write("t/deep/b.h", "#error\n")
    assert "t/deep/b.h:1" in build(project).task("t")["message"]


def test_a_header_that_a_macro_names_is_tracked_too(project):
    project.kernel_task("t", kernel(head='#define NAME "a.h"\n#include NAME'))
    project.write("t/a.h", "// fine\n")
    assert build(project).code == 0
    project.write("t/a.h", "#error\n")
    assert build(project).code == 1


def test_hopper_gets_its_own_instructions(project):
    fence = 'asm volatile("wgmma.fence.sync.aligned;"); if (i < n) y[i] = 2 * x[i];'
    project.kernel_task("rtc", kernel(fence), MANIFEST + "compiler: rtc\n")
    launch = f"twice<<<{GRID}>>>(n, x, y);"
    project.kernel_task("call", host_function(launch, kernel_body=fence), CALL)
    assert build(project).verdicts == {"rtc": "pass", "call": "pass"}
    assert project.reporting("build", "--arch", "sm_80", "rtc").code == 1


def test_a_name_that_is_no_kernel_and_a_missing_library_are_told_apart(project):
    project.kernel_task(
        "device", kernel().replace("__global__", "__device__").replace("blockIdx.x", "0")
    )
    project.kernel_task("library", host_function(""), CALL + "link: [no_such_library]\n")
    run = build(project)
    assert run.verdicts == {"device": "fail", "library": "not_run"}
    assert "is not a kernel" in run.task("device")["message"]
    assert "no_such_library" in run.task("library")["message"]


def test_shell_characters_in_paths_and_defines_stay_text(project):
    name = "a $(touch pwned) `touch pwned`, 'b'"
    manifest = MANIFEST + "compiler: nvcc\ninclude: [.]\ndefines: {S: '\"$(touch pwned)\"'}\n"
    project.kernel_task(name, kernel(head="#include <two.h>"), manifest)
    project.write(f"{name}/two.h", "__device__ const char text[] = S;\n")
    run = build(project)
    assert not list(project.scratch.rglob("pwned"))
    assert run.code == 0, run


def test_a_cache_that_nvcc_cannot_work_in_is_not_the_tasks_fault(project):
    project.kernel_task("t", manifest=MANIFEST + "compiler: nvcc\n")
    run = build(project, "--cache", project.scratch / "a=1,b=2")
    assert run.verdicts == {"t": "not_run"}
    assert "--cache" in run.task("t")["message"]


@pytest.mark.parametrize("head", ["", "#include <math.h>", "#include <cuda/std/limits>"])
def test_nvrtc_has_the_constants_that_nvcc_gives_every_source(project, head):
    source = kernel("y[i] = i ? -INFINITY : NAN * M_PI;", head)
    project.kernel_task("t", source, MANIFEST + "compiler: rtc\n")
    assert (run := build(project)).code == 0, run


def test_a_gpu_that_nvrtc_does_not_know_is_the_hosts_fault(project):
    project.kernel_task("t", manifest=MANIFEST + "compiler: rtc\n")
    result = project.reporting("build", "--arch", "sm_999")
    assert (result.code, result.outcomes("t")) == (3, ["environment_error"]), result
