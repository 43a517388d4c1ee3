"""Default tolerances, and the refusal of checks that an idle kernel would pass."""

import json
import sys

import pytest
from goldens import blames_task, detail, passes
from harness import REPOSITORY

sys.path.append(str(REPOSITORY / "tests/tolerance"))
import study

KERNELS = """\
__global__ void affine(int n, float gain, float offset, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = gain * x[i] + offset;
}
__global__ void add(int rows, int n, float gain, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    for (int row = 0; i < n && row < rows; row++)
        y[row * n + i] += gain * x[row * n + i];
}
__global__ void relu(int n, float *y)
{
    for (int i = 0; i < n; i++)
        y[i] = fmaxf(y[i], 0);
}
__global__ void total(int n, const float *x, float *y)
{
    *y = 0;
    for (int i = 0; i < n; i++)
        *y += x[i];
}
"""


def task(project, name, kernel, args, golden, *, x=None, y=None, grid=4, **keys):
    """`golden` is the wanted `y` as a NumPy expression, or None for the same kernel."""
    project.write("common/kernels.cu", KERNELS)
    project.write("common/reference.cu", KERNELS)
    tensor = {"dtype": "f32", "shape": [1000]}
    manifest = {
        "kernels": ["../common/kernels.cu"],
        "tensors": {"x": tensor | (x or {}), "y": tensor | {"role": "out"} | (y or {})},
        "launch": {"kernel": kernel, "grid": grid, "block": 1 if grid == 1 else 256, "args": args},
        "golden": "golden.py" if golden else "../common/reference.cu",
    }
    project.write(f"{name}/task.yaml", json.dumps(manifest | keys))
    head = "def compute_golden(t, p):\n    x, y = t['x'].astype('f8'), t['y'].astype('f8')\n"
    project.write(f"{name}/golden.py", f"{head}    t['y'][:] = {golden}\n")


def affine(project, name, gain, offset, golden, **options):
    task(project, name, "affine", [1000, gain, offset, "x", "y"], golden, **options)


def add(project, name, gain, golden, rows=1, y=None, **options):
    shape = {"shape": [rows, 1000]}
    y = shape | {"role": "inout"} | (y or {})
    task(project, name, "add", [rows, 1000, gain, "x", "y"], golden, x=shape, y=y, **options)


@pytest.mark.unsanitized
def test_in_the_study_right_kernels_pass_and_wrong_ones_fail(project, platform):
    if platform.startswith("hip"):
        pytest.skip("the study's kernels are CUDA")
    study.write_tasks(project.root)
    run = project.run("--retries", 0, "--sim-checks", "off", "--seed", 15, platform=platform)
    assert len(run.verdicts) == 504, run
    assert not [(t["name"], t.get("message")) for t in study.misjudged(run.report)]


@pytest.mark.parametrize("isolation", ["process", "worker"])
def test_a_failure_says_which_bound_applied(project, isolation):
    affine(project, "small", 1.1e-9, 0, "1e-9 * x")
    affine(project, "tf32", 1.0005, 0, "x")
    affine(project, "tf32_stated", 1.0005, 0, "x", precision="tf32")
    affine(project, "tf32_wrong", 1.1, 0, "x", y={"precision": "tf32"})
    add(project, "idle", 0, "y + 1e-6 * x")
    add(project, "step", 1e-6, "y + 1e-6 * x")
    run = project.run("--retries", 0, "--isolation", isolation)
    assert {name for name in run.verdicts if run.verdicts[name] == "pass"} == {
        "tf32_stated",
        "step",
    }
    assert "the default for f32: 5e-05 * |wanted| + 0.0001 * " in detail(run, "small")
    assert "precision" not in detail(run, "small")
    assert "f16 or tf32; if the kernel is meant to use that" in detail(run, "tf32")
    assert "the default for f16" in detail(run, "tf32_wrong")
    assert "the default for a change in f32" in detail(run, "idle")


def test_stated_tolerances_are_taken_as_they_are(project):
    affine(project, "within", 1, 0.009, "x", atol=0.01, rtol=0)
    affine(project, "beyond", 1, 0.011, "x", atol=0.01, rtol=0)
    affine(project, "atol_alone", 1.00002, 0, "x", atol=0)
    affine(project, "rtol_alone", 1, 5e-6, "x", rtol=0)
    affine(project, "rtol_beyond", 1, 2e-5, "x", rtol=0)
    affine(project, "rtol_small", 1.1e-9, 0, "1e-9 * x", rtol=1e-3)
    add(project, "of_the_value", 1.001e-3, "y + 1e-3 * x", rtol=1e-5, atol=1e-5)
    affine(project, "unused", 1, 0, "x", y={"atol": 1e-3, "precision": "f16"})
    run = project.run("--retries", 0)
    passed = {name for name in run.verdicts if run.verdicts[name] == "pass"}
    assert passed == {"within", "rtol_alone", "of_the_value"}, run
    assert "tolerance: atol 0 + rtol 1e-05 * |wanted|" in detail(run, "atol_alone")
    assert run.outcomes("rtol_small") == run.outcomes("rtol_beyond") == ["mismatch"]
    assert "`precision` chooses among the default tolerances" in run.task("unused")["message"]


def test_a_sum_that_cancels_is_held_to_the_size_of_its_terms(project):
    centred = "import numpy as np\ndef generate_inputs(p):\n    x = np.random.normal(size=1000)\n"
    centred += "    return {'x': 1e4 * (x - x.mean())}\n"
    for name, count, y in (
        ("right", 1000, {}),
        ("short", 999, {}),
        ("idle", 1000, {"init": "zeros"}),
    ):
        task(project, name, "total", [count, "x", "y"], "x.sum()", y={"shape": [1]} | y, grid=1)
        golden = project.root / name / "golden.py"
        golden.write_text(centred + golden.read_text())
    run = project.run("--retries", 0)
    assert run.verdicts == {"right": "pass", "short": "fail", "idle": "fail"}, run
    blames_task(run, "idle", "cannot fail")
    assert "the norm of its terms" in detail(run, "short")


def test_a_check_that_an_idle_kernel_would_pass_is_refused(project):
    add(project, "rounding", 2e-7, "y + 2e-7", y={"init": {"uniform": [1, 2]}})
    add(project, "loose", 1e-3, "y + 1e-3 * x", atol=0.1)
    add(project, "nothing", 0, "y", cases={"still": {}, "too": {}})
    affine(project, "zeros", 0, 0, "0", y={"init": "zeros"})
    affine(project, "overflow", 1, 0, "float('inf')")
    add(project, "meant", 0, "y", y={"allow_unchanged": True})
    add(project, "meant_wrong", 1, "y", y={"allow_unchanged": True})
    add(project, "no_rank", 0, "y", ranks=2)
    add(project, "one_rank", "rank", "y + p['rank'] * x", ranks=2)
    run = project.run("--retries", 0, "--all")
    for name in ("rounding", "loose"):
        blames_task(run, name, "cannot fail", "choose inputs that change it more")
    for name in ("nothing", "zeros", "no_rank"):
        blames_task(run, name, "cannot fail", "allow_unchanged: true")
    assert "still" in run.task("nothing")["message"]
    blames_task(run, "overflow", "every wanted value of 'y' is infinite")
    assert run.verdicts["meant"] == run.verdicts["one_rank"] == "pass", run
    assert run.outcomes("meant_wrong") == ["mismatch"]


def test_what_a_reference_kernel_leaves_untouched_is_reported(project):
    add(project, "vector", 1, None, grid=3)
    add(project, "columns", 1, None, rows=5, grid=3)
    add(project, "zeroed", 1, None, grid=3, y={"role": "out", "init": "zeros"})
    add(project, "idle", 0, None)
    task(project, "last", "add", [1, 999, 1, "x", "y"], None, y={"role": "inout"})
    run = project.run("--retries", 0)
    for name, words in {
        "vector": "232 of 1000 elements of 'y' untouched, from index 768 of axis 1 on",
        "columns": "1160 of 5000 elements",
        "zeroed": "232 of 1000 elements",
        "last": " 1 of 1000 elements",
        "idle": "cannot fail",
    }.items():
        assert run.outcomes(name) == ["task_error"], run
        assert words in run.task(name)["message"], run


def test_a_reference_kernel_may_rewrite_old_values_or_be_meant_to_leave_some(project):
    add(project, "whole", 1, None)
    add(project, "meant", 1, None, grid=3, y={"allow_unchanged": True})
    task(project, "relu", "relu", [1000, "y"], None, y={"role": "inout"}, grid=1)
    for seed in range(4):
        passes(project.run("--seed", seed))


def test_candidates_get_the_same_rule_and_cannot_loosen_it(project):
    add(project, "step", 1e-6, "y + 1e-6 * x")
    project.write("right.cu", KERNELS)
    project.write("idle.cu", KERNELS.replace("row < rows", "row < 0"))
    project.write("loose/kernels.cu", KERNELS)
    project.write("loose/task.yaml", "precision: bf16\n")
    run = project.cordon("eval", "step", "right.cu", "idle.cu", "loose")
    assert run.code == 1
    assert "1 passed, 2 failed" in run.out, run
    assert "the default for a change in f32" in run.out
    assert "`precision` is not as the task has it" in run.out
