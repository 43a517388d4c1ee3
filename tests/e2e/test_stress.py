"""`--stress` and `deterministic` show bugs that ordinary inputs hide, and spare right kernels."""

import shlex

import pytest
from harness import MANIFEST, kernel
from standins import Host

# One source for most tasks, so that they share a compile or two.
KERNELS = """\
#include <cuda_fp16.h>
#define ROW int r = threadIdx.x; x += r * n
template <class Sum> __global__ void mean(int n, const __half *x, __half *y)
{
    ROW;
    Sum sum = 0.f;
    for (int i = 0; i < n; i++) sum += (Sum)x[i];
    y[r] = (float)sum / n;
}
template <class Square> __global__ void unit(int n, const float *x, float *y)
{
    ROW;
    float sum = 0;
    for (int i = 0; i < n; i++) sum += (float)(Square)(x[i] * x[i]);
    y[r] = sum == 0 && x[0] == 0 ? 0 : x[0] * rsqrtf(sum);
}
template <bool guarded> __global__ void spread(int n, const float *x, float *y)
{
    ROW;
    float low = x[0], high = x[0];
    for (int i = 0; i < n; i++) low = fminf(low, x[i]), high = fmaxf(high, x[i]);
    y[r] = guarded && high == low ? 0 : (x[0] - low) / (high - low);
}
__global__ void wave(int n, const float *x, float *y) { ROW; y[r] = sinf(x[0] * x[1]); }
template <bool strict> __global__ void last_top(int n, const float *x, int *y)
{
    ROW;
    int best = strict ? -1 : 0;
    for (int i = 0; i < n; i++) best = x[i] >= (best < 0 ? 0 : x[best]) ? i : best;
    y[r] = best;
}
"""

PRELUDE = "import numpy as np\ndef compute_golden(t, p):\n    x = t['x'].astype(float)\n"
MEAN = "x.mean(1)"
UNIT = "x[:, 0] / np.maximum(np.sqrt((x * x).sum(1)), 1e-300)"
SPREAD = "(x[:, 0] - x.min(1)) / np.maximum(np.ptp(x, axis=1), 1e-300)"


def rows_task(project, name, launched, formula, dtypes=("f32", "f32"), x="", keys="", more=""):
    project.write("kernels.cu", KERNELS)
    project.write(f"{name}/golden.py", f"{PRELUDE}    t['y'][:] = {formula}\n{more}")
    project.write(
        f"{name}/task.yaml",
        f"""kernels: [../kernels.cu]
tensors:
  x: {{dtype: {dtypes[0]}, shape: [64, 32], {x}}}
  y: {{dtype: {dtypes[1]}, shape: [64], role: out, {keys}}}
launch: [{{kernel: "{launched}", grid: 1, block: 64, args: [32, x, y]}}]
golden: golden.py
""",
    )


def failures(run):
    assert set(run.verdicts.values()) <= {"pass", "fail"}, run
    return {name: run.task(name)["message"] for name, v in run.verdicts.items() if v == "fail"}


def test_awkward_values_show_each_bug_and_spare_its_twin(project, platform):
    half = ("f16", "f16")
    rows_task(project, "large", "mean<__half>", MEAN, half, keys="atol: 0.01")
    rows_task(project, "large_twin", "mean<float>", MEAN, half)
    rows_task(
        project, "large_in_range", "mean<__half>", MEAN, half, "range: [-99, 99]", "atol: 0.01"
    )
    rows_task(project, "tiny", "unit<__half>", UNIT, x="range: [-9, 9]", keys="precision: f16")
    rows_task(project, "tiny_twin", "unit<float>", UNIT)
    rows_task(project, "equal", "spread<false>", SPREAD)
    rows_task(project, "equal_twin", "spread<true>", SPREAD)
    # A right kernel may differ widely from its golden where rounding or a tie decides.
    rows_task(project, "ill_conditioned", "wave", "np.sin(x[:, 0] * x[:, 1])")
    rows_task(project, "ties", "last_top<false>", "x.argmax(1)", ("f32", "i32"))
    assert (run := project.run(platform=platform)).code == 0, run
    run = project.run("--stress", platform=platform)
    found = failures(run)
    assert set(found) == {"large", "tiny", "equal"}, run
    for name, message in found.items():
        assert message.endswith(f"(under --stress, with {name} values)"), message
    assert "as in `range: [" in run.out
    again = project.reporting(*shlex.split(run.task("large")["reproduce"])[1:])
    assert failures(again) == {"large": found["large"]}


def test_a_check_of_integers_judges_ties(project):
    check = (
        "def check(got, want, t, p):\n    return bool(((0 <= got['y']) & (got['y'] < 32)).all())\n"
    )
    for name, strict in {"wrong": "true", "right": "false"}.items():
        rows_task(project, name, f"last_top<{strict}>", "x.argmax(1)", ("f32", "i32"), more=check)
    assert project.run().code == 0
    found = failures(project.run("--stress"))
    assert set(found) == {"wrong"} and "with equal values" in found["wrong"], found


def test_values_that_the_golden_cannot_take_are_left_out_and_named(project):
    rows_task(project, "t", "spread<false>", "(x[:, 0] - x.min(1)) / np.ptp(x, axis=1)")
    rows_task(
        project,
        "raises",
        "unit<__half>",
        UNIT,
        keys="precision: f16",
        more="    assert 0.9 < x.std() < 1.1\n",
    )
    run = project.run("--stress")
    assert run.code == 0, run
    assert "--stress left out equal values in case 'default' of t," in run.out
    assert "--stress left out large values in case 'default' of raises," in run.out


def test_inputs_that_the_golden_derives_follow_the_varied_ones(project):
    source = "__global__ void k(float *x, float *twice, float *y) { *y = *twice - *x; }"
    manifest = """kernels: [kernel.cu]
tensors:
  x: {dtype: f32, shape: 1}
  twice: {dtype: f32, shape: 1}
  y: {dtype: f32, shape: 1, role: out}
launch: [{kernel: k, grid: 1, block: 1, args: [x, twice, y]}]
golden: golden.c
"""
    golden = """#include <cordon/golden.h>
void generate_inputs(cordon_case *c) { *cordon_f64(c, "twice") = 2 * *cordon_f64(c, "x"); }
void compute_golden(cordon_case *c) { *cordon_f64(c, "y") = *cordon_f64(c, "x"); }
"""
    project.kernel_task("t", source, manifest, golden)
    run = project.run("--stress")
    assert run.code == 0 and "left out" not in run.out, run


def test_a_reference_kernel_gives_the_outputs_for_awkward_values(project, platform):
    manifest = MANIFEST.replace("golden.c", "../reference.cu")
    project.write("reference.cu", kernel())
    project.kernel_task("wrong", kernel("if (i < n) y[i] = 2 * fminf(x[i], 100);"), manifest)
    project.kernel_task("right", kernel("if (i < n) y[i] = x[i] + x[i];"), manifest)
    run = project.run("--stress", "--all", platform=platform)
    assert set(failures(run)) == {"wrong"} and "with large values" in failures(run)["wrong"], run
    assert run.outcomes("wrong")[-1] == "mismatch"


def test_a_crash_or_a_timeout_names_its_variation_and_the_other_cases_go_on(project):
    spin = "while (n == 1000 && *(volatile float *)(x + i % n) > 100); if (i < n) y[i] = 2 * x[i];"
    project.kernel_task("spins", kernel(spin), MANIFEST + "timeout: 2s\n")
    project.kernel_task("golden")
    golden = (project.root / "golden/golden.c").read_text()
    project.write(
        "golden/golden.c", golden.replace("y[i] =", "if (x[i] > 100) __builtin_trap(); else y[i] =")
    )
    run = project.run("--stress", "--all", "--retries", "0")
    assert "(under --stress, with large values)" in run.task("spins")["message"], run
    assert [case["verdict"] for case in run.task("spins")["cases"]] == ["fail", "pass"]
    assert run.outcomes("golden") == ["task_error"]
    assert "with large values; a tensor's `range`" in run.task("golden")["message"]


VECTORS = """\
#include <stdint.h>
__device__ void twice(int i, const float *x, float *y, bool is_wide)
{
    if (is_wide) {
        float4 v = ((const float4 *)x)[i];
        ((float4 *)y)[i] = make_float4(2 * v.x, 2 * v.y, 2 * v.z, 2 * v.w);
    }
    for (int k = 4 * i; !is_wide && k < 4 * i + 4; k++) y[k] = 2 * x[k];
}
#define WIDE(p) ((uintptr_t)(p) % 16 == 0)
#define KERNEL(name, T, is_wide) __global__ void name(const T *x, T *y) \\
    { twice(threadIdx.x, (const float *)x, (float *)y, is_wide); }
struct Opaque;
KERNEL(always, float, true)
KERNEL(tests_x, float, WIDE(x))
KERNEL(tests_both, float, WIDE(x) && WIDE(y))
KERNEL(pairs, float2, true)
KERNEL(quads, float4, true)
KERNEL(untyped, void, true)
KERNEL(opaque, Opaque, true)
"""


def test_tensors_lie_at_the_least_alignment_that_their_type_allows(project, platform):
    names = "always, tests_x, tests_both, pairs, quads, untyped, opaque"
    manifest = f"""kernels: [kernel.cu]
matrix: {{k: [{names}]}}
tensors: {{x: {{dtype: f32, shape: 128}}, y: {{dtype: f32, shape: 128, role: out}}}}
launch: [{{kernel: k, grid: 1, block: 32, args: [x, y]}}]
golden: golden.c
"""
    project.kernel_task("t", VECTORS, manifest)
    project.kernel_task("stated", VECTORS, manifest + "align: 16\n")
    assert project.run("--all", platform=platform).code == 0
    run = project.run("--all", "--stress", platform=platform)
    assert run.verdicts == {"t": "fail", "stated": "pass"}, run
    found = {c["name"]: c["message"] for c in run.task("t")["cases"] if c["verdict"] != "pass"}
    expected = {"k=always": ("x", 4), "k=tests_x": ("y", 4), "k=pairs": ("x", 8)}
    assert set(found) == set(expected)
    for name, (tensor, size) in expected.items():
        assert f"(under --stress, with '{tensor}' aligned to only {size} bytes)" in found[name]


@pytest.mark.toolkit
def test_the_variations_run_through_the_cuda_driver(project):
    Host(project, "libcuda.so.1").install({})
    project.kernel_task("t", manifest=MANIFEST + "deterministic: true\n")
    assert (run := project.run("--stress", platform="cuda")).code == 0, run


ADDS = """\
__global__ void add(int atomic, const float *x, float *y)
{
    float sum = 0;
    for (int b = 0; !atomic && b < gridDim.x; b++) sum += x[b * 256 + threadIdx.x];
    if (atomic) atomicAdd(y + threadIdx.x, x[blockIdx.x * 256 + threadIdx.x]);
    else if (!blockIdx.x) y[threadIdx.x] = sum;
}
"""


def adding_task(project, name, atomic, keys):
    manifest = f"""kernels: [kernel.cu]
tensors:
  x: {{dtype: f32, shape: [200, 256]}}
  y: {{dtype: f32, shape: [256], role: out, init: zeros}}
launch: [{{kernel: add, grid: 200, block: 256, args: [{atomic}, x, y]}}]
golden: golden.py
{keys}
"""
    project.kernel_task(name, ADDS, manifest)
    project.write(f"{name}/golden.py", f"{PRELUDE}    t['y'][:] = x.sum(0)\n")


def test_deterministic_outputs_must_have_the_same_bits_in_every_run(project, platform):
    adding_task(project, "atomic", 1, "deterministic: true")
    adding_task(project, "ordered", 0, "deterministic: true")
    adding_task(project, "unpromised", 1, "")
    found = failures(project.run(platform=platform))
    assert set(found) == {"atomic"}
    assert found["atomic"].startswith("atomic/task.yaml:4: 'y' is not deterministic: ")
    assert project.run("--stress", "unpromised", platform=platform).code == 0


def test_a_candidate_must_be_deterministic_if_its_task_is(project):
    adding_task(project, "t", 0, "deterministic: true")
    project.write("right.cu", ADDS)
    project.write("atomic.cu", ADDS.replace("float sum", "atomic = 1; float sum"))
    run = project.reporting("eval", "-p", "cudasim", "t", "right.cu", "atomic.cu")
    assert set(failures(run)) == {"atomic.cu"} and "not deterministic" in run.out, run


def test_repeat_and_stress_vary_the_schedule(project):
    # It is wrong only if block 1 runs before block 0.
    head = "__device__ int began;"
    body = "if (!i) atomicAdd(&began, 1);"
    body += "if (i < n) y[i] = 2 * x[i] * (i != 256 || atomicAdd(&began, 0));"
    project.kernel_task("t", kernel(body, head))
    lucky = [seed for seed in range(1, 7) if project.run("--seed", seed, "--retries", 0).code == 0]
    run = project.run("--seed", lucky[0], "--repeat", 12)
    assert "of 12 repeats did not pass: suspect a race" in run.task("t")["message"], run
    again = project.reporting(*shlex.split(run.task("t")["reproduce"])[1:])
    assert again.task("t")["message"] == run.task("t")["message"]
    stressed = [project.run("--seed", seed, "--stress").task("t") for seed in lucky]
    assert any("(under --stress, with another schedule" in t["message"] for t in stressed)


def test_a_pass_without_stress_is_not_reused_with_it(project):
    project.kernel_task("t", kernel("if (i < n) y[i] = 2 * fminf(x[i], 100);"))
    assert project.run("--changed", "--out", "out").code == 0
    assert project.run("--changed", "--stress").verdicts == {"t": "fail"}
    assert project.reporting("run", "--resume", "out", "--stress").verdicts == {"t": "fail"}


def test_mistakes_in_the_keys_get_their_line_and_a_remedy(project):
    mistakes = {
        "odd": ("align: 24", "`align` is not a power of two"),
        "huge": ("align: 512", "align is 512"),
        "one": ("range: 5", "`range` takes two bounds"),
        "empty": ("range: [2, 1]", "the range is empty"),
        "wide": ("range: [0, 1e39]", "f32 cannot hold 1e+39"),
        "input": ("deterministic: true", "'x' is not compared"),
    }
    for name, (key, _) in mistakes.items():
        project.kernel_task(name, manifest=MANIFEST.replace("[n]}", f"[n], {key}}}"))
    run = project.run()
    for name, (_, expected) in mistakes.items():
        assert run.task(name)["message"].startswith(f"{name}/task.yaml:6: {expected}"), run


def test_a_range_also_bounds_the_ordinary_values(project):
    source = kernel("if (i < n) y[i] = x[i] < 0.5f || x[i] > 3 ? NAN : 2 * x[i];")
    project.kernel_task("t", source, MANIFEST.replace("[n]}", "[n], range: [0.5, 3]}"))
    assert (run := project.run("--stress")).code == 0, run
