"""What the simulator finds, and what it must let pass."""

import re

import pytest
import sim_bugs
from harness import MANIFEST, kernel


def named_lines(message):
    return {int(line) for line in re.findall(r"kernel\.cu:(\d+)", message)}


def check_planted(project, names, *options, **keys):
    for name in names:
        for twin, is_wrong in ("wrong", True), ("right", False):
            text = sim_bugs.source(name, is_wrong)
            project.kernel_task(f"{name}/{twin}", text, sim_bugs.MANIFEST)
    run = project.run("--retries", 0, *options, **keys)
    for name in names:
        assert run.outcomes(f"{name}/right") == ["pass"], run.task(f"{name}/right")
        message = run.task(f"{name}/wrong")["message"]
        assert run.outcomes(f"{name}/wrong") == ["fault"], (name, message)
        assert message.startswith(f"{name}/wrong/kernel.cu:")
        assert sim_bugs.ALL[name][0] in message
        assert re.search(r"; kernel planted, block \(\d, 0, 0\), thread \(\d+, 0, 0\)", message)
        assert named_lines(message) == sim_bugs.marked_lines(sim_bugs.source(name, True)), message


@pytest.mark.parametrize("kind", sim_bugs.BUGS)
def test_each_planted_bug_is_found_at_its_line_and_its_twin_is_clean(project, kind):
    check_planted(project, sim_bugs.BUGS[kind])


@pytest.mark.unsanitized
def test_findings_do_not_depend_on_the_order_of_threads(project):
    for seed in 2, 3, 4:
        check_planted(project, sim_bugs.ALL, "--seed", seed)


INNOCENT = {
    "leaves_before_a_barrier": """
        __shared__ float s[256];
        if (i >= n) return;
        s[threadIdx.x] = x[i]; __syncthreads(); y[i] = 2 * s[threadIdx.x];""",
    "all_write_one_value_and_read_it": """
        __shared__ volatile float unused; __shared__ float s[2];
        s[n % 2] = 2; __syncwarp();
        if (i < n) y[i] = s[n % 2] * x[i];""",
    "maximum_by_compare_and_swap": """
        __shared__ int most;
        if (threadIdx.x == 0) most = 0;
        __syncthreads();
        for (int old = most, seen = -1; old != seen;)
            seen = old, old = atomicCAS(&most, seen, max(seen, (int)threadIdx.x));
        __syncthreads();
        if (i < n) y[i] = (most - 253) * x[i];""",
    "lock": """
        __shared__ int lock, count;
        if (threadIdx.x == 0) lock = count = 0;
        __syncthreads();
        while (atomicCAS(&lock, 0, 1)) {}
        count++; __threadfence_block(); atomicExch(&lock, 0);
        __syncthreads();
        if (i < n) y[i] = count / 128 * x[i];""",
    "flag_between_warps": """
        __shared__ volatile int is_ready; __shared__ float factor;
        if (threadIdx.x == 0) is_ready = 0;
        __syncthreads();
        if (threadIdx.x == 77) { factor = 2; __threadfence_block(); is_ready = 1; }
        while (!is_ready) {}
        if (i < n) y[i] = factor * x[i];""",
    "volatile_value_behind_a_flag": """
        __shared__ volatile int is_ready, factor;
        if (threadIdx.x == 0) is_ready = 0;
        __syncthreads();
        if (threadIdx.x == 77) factor = 2, is_ready = 1;
        __syncwarp();
        while (!is_ready) {}
        if (i < n) y[i] = factor * x[i];""",
    "waits_for_the_block_before": """
        static __device__ int turn; __shared__ float s[256];
        s[threadIdx.x] = i < n ? x[i] : 0;
        if (threadIdx.x == 0) while (atomicAdd(&turn, 0) != blockIdx.x) {}
        __syncthreads();
        if (i < n) y[i] = 2 * s[threadIdx.x];
        if (threadIdx.x == 0) atomicAdd(&turn, 1);""",
    "counts_the_active_lanes": """
        int active = 0;
        if (i % 16 == 0) active = __popcll(__activemask());
        active = __shfl_sync(-1, active, 0) * 32 / warpSize;
        if (i < n) y[i] = active * x[i];""",
    "shared_in_a_lambda": """
        __shared__ __align__(16) struct { char tag; float value; } s[256], spare[2][2];
        auto put = [=](float value) { s[threadIdx.x].value = value; };
        put(i < n ? x[i] : 0); __syncthreads();
        if (i < n) y[i] = 2 * s[threadIdx.x].value;""",
    "new_and_virtual_functions": """
        struct Base { __device__ virtual int get() { return 1; } __device__ virtual ~Base() {} };
        struct Two : Base { int v = 2; __device__ int get() { return v; } };
        Base *volatile object = new Two;
        if (i < n) y[i] = object->get() * x[i];
        delete object;""",
    "allocates": """
        float *own = (float *)malloc(8), local[4];
        own[i % 2] = 2; local[i % 4] = own[i % 2]; free(own);
        if (i < n) y[i] = local[i % 4] * x[i];""",
}


@pytest.mark.parametrize("checks", ["on", "off"])
def test_correct_but_unusual_kernels_pass_on_both_simulators(project, checks):
    for name, body in INNOCENT.items():
        project.kernel_task(name, kernel(body), MANIFEST + "platforms: [cuda, hip]\n")
    for seed in 1, 2, 3:
        run = project.run("--sim-checks", checks, "--seed", seed, "-t", 60, platform=None)
        assert [task["verdict"] for task in run.report["tasks"]] == ["pass"] * 2 * len(INNOCENT), (
            run
        )


def test_a_read_that_overtakes_the_first_write_is_a_race_with_both_lines(project):
    body = "__shared__ float s[256]; s[threadIdx.x] = 0;\nif (i < n) y[i] = s[255 - threadIdx.x];"
    project.kernel_task("t", kernel(body))
    for seed in 1, 2, 3:
        message = project.run("--retries", 0, "--seed", seed).task("t")["message"]
        assert "shared-memory race on s[" in message
        assert named_lines(message) == {5, 6}


def test_without_checks_a_race_passes_but_a_wild_write_is_still_a_fault(project):
    for name in "different_values", "far_write":
        project.kernel_task(name, sim_bugs.source(name, True), sim_bugs.MANIFEST)
    run = project.run("--sim-checks", "off", "--retries", 0)
    assert run.verdicts == {"different_values": "pass", "far_write": "fail"}
    assert run.task("far_write")["message"].startswith(
        "far_write/kernel.cu:8: out-of-bounds write of 4 bytes at w[5000003]"
    )


def test_the_lanes_of_a_wave_run_in_step_and_there_are_64(project):
    manifest = MANIFEST + "platforms: [hip]\n"
    body = """
        __shared__ volatile float s[256]; int t = threadIdx.x;
        s[t] = 1;
        for (int d = 1; d < 64; d *= 2) if (t % 64 >= d) s[t] += s[t - d];
        float4 factor = make_float4(s[t | 63], __popcll(__ballot(1)), __shfl(t % 64, 63), 0) / 32;
        if (i < n && factor.y == 2 && factor.z == 63 / 32.0f) y[i] = factor.x * x[i];"""
    project.kernel_task("wave", kernel(body, "#include <hip/hip_runtime.h>"), manifest)
    project.kernel_task("narrow", kernel("y[0] = __shfl_sync(0xffffffff, 1, 0);"), manifest)
    run = project.run("--retries", 0, platform="hipsim")
    assert run.verdicts == {"wave": "pass", "narrow": "fail"}, run
    assert "a wave has 64 lanes" in run.task("narrow")["message"]


def test_a_device_refuses_these_launches(project):
    shapes = {
        "threads": ("block: [33, 32]", "", "1056 threads"),
        "depth": ("block: [1, 1, 65]", "", "65 threads along z"),
        "dynamic": ("block: 256, shared: 228 * 1024", "", "233472 bytes of shared memory"),
        "static": ("block: 256", "__shared__ float s[12289]; s[i] = 0;", "49156 bytes"),
    }
    for name, (shape, body, _) in shapes.items():
        project.kernel_task(name, kernel(body), MANIFEST.replace("block: 256", shape))
    project.kernel_task("bounds", kernel().replace("void", "void __launch_bounds__(128, 2)"))
    project.kernel_task("stack", kernel("volatile char big[1 << 20]; big[i] = 1;"))
    run = project.run("--retries", 0)
    expected = {name: shape[2] for name, shape in shapes.items()}
    for name, text in (expected | {"bounds": "allows 128", "stack": "its stack"}).items():
        assert run.outcomes(name) == ["fault"]
        assert text in run.task(name)["message"]
