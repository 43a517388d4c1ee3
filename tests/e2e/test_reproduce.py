"""Every `reproduce` command fails again in the same way, and runs no other task."""

import shlex
import subprocess

import pytest
from harness import GOLDEN, MANIFEST, kernel


def assert_reproduces(project, run, name="t"):
    first = run.task(name)
    assert first["verdict"] == "fail", run
    again = project.reporting(*shlex.split(first["reproduce"])[1:])
    assert (again.code, again.verdicts) == (1, {name: "fail"}), first["reproduce"]
    assert again.outcomes(name)[-1] == run.outcomes(name)[-1], first["reproduce"]


@pytest.mark.parametrize(
    ("script", "keys", "options"),
    [
        ('[ "$CORDON_DEVICE" != 70 ]', {}, ["--each-device", "-d", "70"]),
        ("false", {"devices": 70}, ["-d", "0-69"]),
    ],
)
def test_the_options_of_commands_are_kept(project, script, keys, options):
    project.shell_task("t", script, **keys)
    assert_reproduces(project, project.run("--retries", "0", *options))


def test_options_that_change_how_a_task_is_run_are_kept_for_the_tasks_that_they_bear_on(project):
    project.shell_task("command", "false")
    project.kernel_task("kernel", kernel("if (i < n) y[i] = 3 * x[i];"))
    run = project.run("--single-stream", "--isolation", "worker", "--per-device", "2", "-j", "1")
    assert run.task("command")["reproduce"].endswith("-p cudasim --single-stream --per-device 2")
    assert run.task("kernel")["reproduce"].endswith("--seed 1 --isolation worker --per-device 2")


def test_a_simulator_without_its_checks_is_kept(project):
    project.kernel_task("t", kernel("if (i < n) y[i] += 3 * x[i];"))
    run = project.run("--sim-checks", "off")
    assert run.outcomes("t")[-1] == "mismatch"
    assert_reproduces(project, run)


def test_the_timeout_of_a_golden_is_kept(project):
    project.kernel_task("t", golden="#include <unistd.h>\n" + GOLDEN.replace("{", "{ pause();", 1))
    assert_reproduces(project, project.run("-t", "0.3"))


def test_a_slowdown_keeps_its_baseline(project):
    manifest = MANIFEST + "timing: true\n"
    project.kernel_task("t", manifest=manifest)
    assert project.run("--out", "before").code == 0
    slow = "for (volatile int k = 0; k < 3000; k++); if (i < n) y[i] = 2 * x[i];"
    project.kernel_task("t", kernel(slow), manifest)
    assert_reproduces(project, project.run("--baseline", "before"))


def test_a_task_is_selected_without_the_tasks_below_it(project):
    for name in (".", "t", "t/inner", "t/t"):
        project.shell_task(name, "false")
    run = project.run()
    for name in run.verdicts:
        assert_reproduces(project, run, name)


def test_a_ctest_test_is_selected_without_those_that_its_name_would_match(project):
    names = ("gemm", "half/gemm", "n[12]", "n1", "n*")
    tests = "".join(f'add_test(NAME "{name}" COMMAND false)\n' for name in names)
    head = "cmake_minimum_required(VERSION 3.22)\nproject(p NONE)\nenable_testing()\n"
    project.write("CMakeLists.txt", head + tests)
    subprocess.run(["cmake", "-G", "Ninja", "-B", "build"], cwd=project.root, check=True)
    run = project.run("--ctest", "build")
    for name in names:
        assert_reproduces(project, run, name)
