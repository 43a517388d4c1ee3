"""Tensors that pass to and from a device in several parts."""

import pytest
from harness import GOLDEN, MANIFEST, kernel
from standins import Host

pytestmark = pytest.mark.unsanitized

PART = 16 << 20
COUNT = PART + 1000
LARGE = MANIFEST.replace("n: 1000", f"n: {COUNT}")
QUICK_GOLDEN = GOLDEN.replace("double", "float").replace("cordon_f64", "cordon_data")


def large_task(project, name, more=""):
    project.kernel_task(name, kernel(f"if (i < n) y[i] = 2 * x[i]; {more}"), LARGE, QUICK_GOLDEN)


def test_every_part_is_compared_and_a_failure_is_told_of_the_whole(project, platform):
    large_task(project, "right")
    large_task(project, "last", "if (i == n - 1) y[i] = 100;")
    large_task(project, "both", f"if (i == 5 || i == {PART}) y[i] = 100 + i;")
    large_task(project, "input", f"if (i == {PART + 1}) x[i] = 100;")
    run = project.run("-d", "0", "--retries", "0", "--sim-checks", "off", platform=platform)
    assert run.verdicts == {"right": "pass", "last": "fail", "both": "fail", "input": "fail"}, run
    for name, words in {
        "last": (f" 1 of {COUNT} ", f"y[{COUNT - 1}]: got 100,"),
        "both": (f" 2 of {COUNT} ", "first y[5]: got 105,", f"worst y[{PART}]"),
        "input": (f" 1 of {COUNT} ", f"x[{PART + 1}]: got 100,"),
    }.items():
        assert all(word in run.task(name)["message"] for word in words), run


def test_a_reference_kernel_gives_every_part(project, platform):
    manifest = LARGE.replace("golden.c", "reference.cu")
    project.kernel_task("t", kernel("if (i < n) y[i] = i < n - 1 ? 2 * x[i] : 100;"), manifest)
    project.write("t/reference.cu", kernel())
    run = project.run("-d", "0", "--retries", "0", "--sim-checks", "off", platform=platform)
    assert f" 1 of {COUNT} " in run.task("t")["message"], run


@pytest.mark.toolkit
def test_they_pass_through_a_drivers_pinned_memory(project):
    Host(project, "libcuda.so.1").install({})
    large_task(project, "t")
    assert project.run(platform="cuda").verdicts == {"t": "pass"}
