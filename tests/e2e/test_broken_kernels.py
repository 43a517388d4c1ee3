"""Kernels that are wrong in one way each, on the simulator and on a GPU."""

import re
import shlex

import pytest
from harness import MANIFEST, kernel

RIGHT = "if (i < n) y[i] = 2 * x[i];"

# On a GPU the loop gives up after half a minute, should the kill not reach it.
HANG = """
#if defined(__NVCC__) || defined(__CUDACC_RTC__)
    for (long long start = clock64(); clock64() - start < 50000000000LL;) {}
#else
    for (volatile int forever = 1; forever;) {}
#endif
"""

BROKEN = {
    "one_wrong": (RIGHT + " if (i == 617) y[i] += 0.001f;", "mismatch", r"1 of 1000.*y\[617\]"),
    "nan": (RIGHT + ' if (i == 3) y[i] = nanf("");', "mismatch", r"y\[3\]: got NaN"),
    "infinite": (RIGHT + " if (i == 3) y[i] = 1 / (x[i] - x[i]);", "mismatch", "got inf"),
    "unwritten": ("if (i < n - 1) y[i] = 2 * x[i];", "mismatch", r"y\[999\].*never written"),
    "no_work": ("", "mismatch", "1000 of 1000"),
    "past_the_end": (RIGHT + " if (i == n) y[i] = 1;", "fault", "'y'"),
    "before_the_start": (RIGHT + " if (i == 0) y[-1] = 1;", "fault", "'y'"),
    "no_bounds_test": ("y[i] = 2 * x[i];", "fault", "'[xy]'"),
    "changes_input": (RIGHT + " if (i == 5) x[i] = 0;", "mismatch", r"input 'x'.*x\[5\]"),
    "illegal_access": (RIGHT + " if (i == 0) y[n * (1LL << 36)] = 1;", "fault", ""),
    "asserts": (RIGHT + " assert(i != 9);", "fault", "assert"),
    "hangs": (HANG + RIGHT, "timeout", "timed out after 2 s"),
    "does_not_compile": ("y[i] = twise;", "build_error", r"does_not_compile/kernel.cu:5\b.*twise"),
}


def test_each_broken_kernel_fails_alone_with_the_right_outcome(project, platform):
    project.good_tasks(3)
    for name, (body, _, _) in BROKEN.items():
        timeout = "timeout: 2\n" if name == "hangs" else ""
        project.kernel_task(name, kernel(body, "#include <assert.h>"), MANIFEST + timeout)
    project.kernel_task("too_many_threads", manifest=MANIFEST.replace("block: 256", "block: 2048"))
    run = project.run(platform=platform)
    print(run)

    assert (run.code, run.quarantined) == (1, [])
    for name, (_, outcome, message) in BROKEN.items():
        assert run.verdicts[name] == "fail"
        assert run.outcomes(name) == [outcome] * (1 if outcome == "build_error" else 2), name
        assert re.search(message, run.task(name)["message"]), run.task(name)
    assert run.outcomes("too_many_threads") == ["fault", "fault"]
    assert run.task("does_not_compile")["attempts"][0]["device"] is None
    assert [run.outcomes(f"good{i}") for i in range(3)] == [["pass"]] * 3
    if platform == "cuda":
        assert "Xid 31" in run.task("illegal_access")["message"]
        assert "Xid 43" in run.task("asserts")["message"]


def test_a_mismatch_shows_count_first_worst_and_a_command_that_reproduces_it(project):
    manifest = MANIFEST.replace("shape: [n]", "shape: [n / 7, 7]").replace("n: 1000", "n: 7")
    body = RIGHT + " if (n == 77 && i == 16) y[i] += 1; if (n == 77 && i == 71) y[i] += 50;"
    project.kernel_task("my task", kernel(body), manifest)
    assert project.run().code == 0
    run = project.run("--all", "--seed", "9")
    message = run.task("my task")["message"]
    found = re.search(
        r"my task/task.yaml:7: 2 of 77 .* first y\[2, 2\]: got (\S+), wanted (\S+); "
        r"worst y\[10, 1\]: got (\S+), wanted (\S+) \(case other\)",
        message,
    )
    got, wanted, worst_got, worst_wanted = map(float, found.groups())
    assert (got - wanted, worst_got - worst_wanted) == pytest.approx((1, 50), rel=1e-5)
    assert run.out.index(message) < run.out.index("TASK ")

    command = re.search("reproduce: cordon (.*)", run.out)[1]
    assert project.reporting(*shlex.split(command)).task("my task")["message"] == message
    assert project.run("--all", "--seed", "10").task("my task")["message"] != message


def test_an_integer_output_that_is_not_written_fails_whatever_is_wanted(project, platform):
    """One task for each byte that could be the poison."""
    for value in (0xA5, 0x5A, 0xFF, 0):
        project.kernel_task(
            f"wants{value}",
            "__global__ void idle(unsigned char *y) {}",
            "kernels: kernel.cu\ntensors: {y: {dtype: u8, shape: 9, role: out}}\n"
            "launch: {kernel: idle, grid: 1, block: 1, args: y}\ngolden: golden.c\n",
            "#include <cordon/golden.h>\n#include <string.h>\n"
            f'void compute_golden(cordon_case *c) {{ memset(cordon_data(c, "y"), {value}, 9); }}',
        )
    run = project.run(platform=platform)
    assert all("9 of 9" in task["message"] for task in run.report["tasks"]), run


ARGUMENTS = {
    "too_few": ("[n, x]", "takes 3 arguments, but `args` has 2"),
    "number_for_pointer": ("[n, 0, y]", "argument 2 .* takes a pointer"),
    "tensor_for_number": ("[x, x, y]", "argument 1 .* takes i32"),
    "fraction": ("[2.5, x, y]", "i32, which cannot hold 2.5"),
    "too_large": ("[1 << 31, x, y]", "i32, which cannot hold 2147483648"),
}


def test_arguments_are_checked_against_the_kernels_real_parameters(project, platform):
    for name, (arguments, _) in ARGUMENTS.items():
        project.kernel_task(name, manifest=MANIFEST.replace("[n, x, y]", arguments))
    project.kernel_task("wrong_dtype", manifest=MANIFEST.replace("f32", "f64", 1))
    project.kernel_task("unknown_kernel", manifest=MANIFEST.replace("twice", "thrice"))
    run = project.run(platform=platform)
    for name, (_, message) in (ARGUMENTS | {"wrong_dtype": ("", "'x' holds f64.* f32")}).items():
        assert run.outcomes(name) == ["task_error"]
        assert re.search(f"{name}/task.yaml:9: .*{message}", run.task(name)["message"])
    assert run.outcomes("unknown_kernel") == ["build_error"]
    assert re.search("task.yaml:9.*thrice", run.task("unknown_kernel")["message"])


def test_scalars_are_converted_to_every_kind_of_parameter(project, platform):
    source = """
    enum class Mode : short { A, B, C };
    namespace { template <class T> __global__ void twice(
        size_t n, signed char a, unsigned short b, long long c, T d, float e, bool f, Mode g,
        const void *x, float4 *y, int *none)
    {
        bool ok = a == -3 && b == 65535 && c == -(1LL << 40) && d == 0.1 && e == 7 && f &&
                  g == Mode::C && !none;
        size_t i = blockIdx.x * blockDim.x + threadIdx.x;
        if (i < n && ok) ((float *)y)[i] = 2 * ((const float *)x)[i];
    } }"""
    arguments = "[n, -3, 0xffff, -(1 << 40), 0.1, 7, true, 2.0, x, y, nullptr]"
    manifest = MANIFEST.replace("[n, x, y]", arguments).replace("twice", "twice<double>")
    project.kernel_task("rtc", source, manifest)
    project.kernel_task("nvcc", source, manifest + "compiler: nvcc\n")
    run = project.run(platform=platform)
    assert run.verdicts == {"rtc": "pass", "nvcc": "pass"}, run
