"""Host functions, several sources, graphs, ranks and reused runners."""

import pytest
from harness import GOLDEN, MANIFEST, kernel

LAUNCH = "launch:\n  - {kernel: twice, grid: (n + 255) / 256, block: 256, args: [n, x, y]}\n"
CALL = MANIFEST.replace(LAUNCH, "call: {function: solve, args: [n, x, y]}\n")
GRID = "(n + 255) / 256, 256"


def host_function(body, returns="void", kernel_body="if (i < n) y[i] = 2 * x[i];"):
    return f"{kernel(kernel_body)}{returns} solve(int n, float *x, float *y) {{ {body} }}\n"


def test_a_host_function_launches_and_what_it_leaves_behind_is_caught(project, platform):
    stream = "cudaStream_t s; cudaStreamCreateWithFlags(&s, cudaStreamNonBlocking);"
    on_stream = f"{stream} twice<<<{GRID}, 0, s>>>(n, x, y);"
    launch = f"twice<<<{GRID}>>>(n, x, y);"
    sources = {
        "plain": host_function(launch),
        "unfinished_stream": host_function(on_stream),
        "returns_a_count": host_function(launch + "return n;", "int"),
        "failed_launch": host_function(launch + "twice<<<1, 4096>>>(n, x, y);"),
        "returns_an_error": host_function(launch + "return cudaErrorInvalidValue;", "cudaError_t"),
        "fault_on_stream": host_function(on_stream, kernel_body="y[n * (1LL << 36)] = 1;"),
        "crashes": host_function("__builtin_trap();"),
        "exits_early": "#include <stdlib.h>\n" + host_function("exit(0);"),
        "undefined": "void missing();\n" + host_function("missing();"),
    }
    for name, source in sources.items():
        project.kernel_task(name, source, CALL)
    project.kernel_task("wrong_type", sources["plain"], CALL.replace("f32", "i32", 1))
    run = project.run("--retries", "0", platform=platform)
    outcomes = {name: run.outcomes(name)[0] for name in run.verdicts}
    assert outcomes.pop("crashes") in ("crash", "fault")
    assert outcomes == {
        "plain": "pass",
        "unfinished_stream": "pass",
        "returns_a_count": "pass",
        "failed_launch": "fault",
        "returns_an_error": "fault",
        "fault_on_stream": "fault",
        "exits_early": "crash",
        "undefined": "build_error",
        "wrong_type": "task_error",
    }, run


def test_each_case_starts_with_fresh_variables(project, platform):
    body = "if (i < n) y[i] = factor * x[i];"
    source = (
        kernel(body, "__device__ float factor = 2;")
        + f"""
        __global__ void spoil() {{ factor++; }}
        template <class T> T count_calls() {{ static T calls; return calls++; }}
        void solve(int n, float *x, float *y)
        {{
            if (!count_calls<int>())
                twice<<<{GRID}>>>(n, x, y);
            spoil<<<1, 1>>>();
        }}"""
    )
    launches = MANIFEST.replace(LAUNCH, LAUNCH + "  - {kernel: spoil, grid: 1, block: 1}\n")
    project.kernel_task("call", source, CALL)
    project.kernel_task("launch", source, launches)
    run = project.run("--all", platform=platform)
    assert run.verdicts == {"call": "pass", "launch": "pass"}, run


def test_sources_do_not_see_each_others_macros_and_static_names(project, platform):
    private = (
        "#ifndef PART\n#define PART {}\n#endif\nstatic __device__ float part() {{ return PART; }}\n"
    )
    other = private.format("0.5f") + "__device__ float rest() { return part(); }\n"
    head = private.format("1.5f") + "__device__ float rest();"
    body = "if (i < n) y[i] = (part() + rest()) * x[i];"
    solve = f"void solve(int n, float *x, float *y) {{ twice<<<{GRID}>>>(n, x, y); }}"
    for name, manifest, extra in (("launch", MANIFEST, ""), ("call", CALL, solve)):
        listed = manifest.replace("[kernel.cu]", "[other.cu, kernel.cu]")
        project.kernel_task(name, kernel(body, head) + extra, listed)
        project.write(f"{name}/other.cu", other)
    run = project.run(platform=platform)
    assert run.verdicts == {"launch": "pass", "call": "pass"}, run


def test_a_kernel_can_have_more_than_48_kb_of_dynamic_shared_memory(project, platform):
    body = """extern __shared__ float far[]; int at = 16000 - threadIdx.x;
              if (i < n) { far[at] = x[i]; y[i] = 2 * far[at]; }"""
    manifest = MANIFEST.replace("block: 256", "block: 256, shared: 64 * 1024")
    project.kernel_task("stream", kernel(body), manifest)
    project.kernel_task("graph", kernel(body), manifest + "runtime: graph\n")
    assert project.run(platform=platform).verdicts == {"stream": "pass", "graph": "pass"}


RANKS = CALL.replace("[n, x, y]", "[rank, world_size, n, x, y]") + "ranks: 4\n"
RANK_GOLDEN = GOLDEN.replace("2 * x[i]", '(10 + cordon_int(c, "rank")) * x[i]')


def ranked(trouble=""):
    """Ranks 0 to 3 bring 1 to 4, and each scales by the sum plus its own rank."""
    return f"""#include <cordon/rendezvous.h>
    __global__ void scale(int n, float by, const float *x, float *y)
    {{ int i = blockIdx.x * blockDim.x + threadIdx.x; if (i < n) y[i] = by * x[i]; }}
    void solve(int rank, int ranks, int n, const float *x, float *y)
    {{
        float mine = rank + 1, all[64], by = rank;
        {trouble}
        cordon_all_gather(&mine, sizeof mine, all);
        for (int r = 0; r < ranks; r++) by += all[r];
        scale<<<{GRID}>>>(n, by, x, y);
    }}"""


def test_four_ranks_meet_and_each_is_compared(project):
    project.kernel_task("right", ranked(), RANKS, RANK_GOLDEN)
    project.kernel_task("wrong", ranked("if (rank == 2) by += 1;"), RANKS, RANK_GOLDEN)
    project.kernel_task("dies", ranked("if (rank == 1) __builtin_trap();"), RANKS, RANK_GOLDEN)
    run = project.run("-d", "0-3", "--all")
    assert run.verdicts == {"right": "pass", "wrong": "fail", "dies": "fail"}, run
    assert sorted(run.task("right")["attempts"][0]["device"].split(",")) == list("0123")
    assert "(rank 2)" in run.task("wrong")["message"]
    assert "(rank 1)" in run.task("dies")["message"]
    assert not run.quarantined
    assert project.run("right", "-d", "0-2").verdicts == {"right": "skip"}


def test_a_rank_that_ends_without_meeting_the_others_does_not_hang_them(project):
    ends = "if (rank == 3) { scale<<<" + GRID + ">>>(n, 13, x, y); return; }"
    project.kernel_task("task", ranked(ends), RANKS, RANK_GOLDEN)
    run = project.run("-d", "0-3")
    assert run.outcomes("task") == ["task_error"]
    assert "3 of 4 ranks wait" in run.task("task")["message"]


def test_only_the_failing_ranks_device_is_suspected(project):
    project.kernel_task("task", manifest=MANIFEST + "ranks: 4\n")
    run = project.run("-d", "0-4", "--sim-fault", "2:lost")
    assert (run.outcomes("task"), run.quarantined) == (["device_error", "pass"], ["2"]), run


def test_verdicts_are_the_same_with_reused_runners(project, platform):
    project.good_tasks(4)
    right = "if (i < n) y[i] = 2 * x[i];"
    project.kernel_task("good1_wrong", kernel(right + "if (i == 1) y[i] = 0;"))
    project.kernel_task("good2_faults", kernel(right + "y[n * (1LL << 36)] = 0;"))
    # It passes only if no earlier task has run in its copy of the kernels.
    once = kernel("if (i < n) y[i] = (2 + runs[i]++) * x[i];", "__device__ int runs[1000];")
    project.write("common/once.cu", once)
    for name in ("once_a", "once_b"):
        project.kernel_task(name, manifest=MANIFEST.replace("kernel.cu", "../common/once.cu"))
    fresh = project.run("-d", "0", platform=platform)
    reused = project.run("-d", "0", "--isolation", "worker", platform=platform)
    assert reused.verdicts == fresh.verdicts
    assert {n: reused.outcomes(n) for n in fresh.verdicts} == {
        n: fresh.outcomes(n) for n in fresh.verdicts
    }
    assert [name for name, verdict in fresh.verdicts.items() if verdict != "pass"] == [
        "good1_wrong",
        "good2_faults",
    ]


@pytest.mark.gpu
def test_two_runs_share_a_real_gpu_and_masks_are_obeyed(project):
    project.good_tasks(8)
    runs = [project.start("run", "-p", "cuda", "-d", "0") for _ in range(2)]
    assert [project.finish(run).code for run in runs] == [0, 0]
    uuid = project.run("good0", platform="cuda").report["devices"][0]["uuid"]
    for mask, code in ((uuid, 0), (uuid[:12], 0), ("0,99", 0), ("", 3), ("99,0", 3)):
        assert (
            project.run("good0", platform="cuda", env={"CUDA_VISIBLE_DEVICES": mask}).code == code
        )
    seen = project.cordon("exec", "-p", "cuda", "-d", "0", "--", "printenv", "CUDA_VISIBLE_DEVICES")
    assert (seen.code, seen.out.strip().isdigit()) == (0, True)


def test_a_reference_kernel_is_the_golden_and_its_own_failures_are_the_tasks(project, platform):
    right = "if (i < n) y[i] = x[i] + x[i];"
    references = {
        "agrees": (right, "pass"),
        "differs": (right + "if (i == 8) y[i] = 9;", "mismatch"),
        "leaves_a_gap": ("if (i < n - 1) y[i] = 2 * x[i];", "task_error"),
        "faults": ("y[n * (1LL << 36)] = 1;", "task_error"),
        "does_not_compile": ("nonsense", "task_error"),
    }
    for name, (body, _) in references.items():
        project.kernel_task(name, manifest=MANIFEST.replace("golden.c", "reference.cu"))
        project.write(f"{name}/reference.cu", kernel(body))
    project.kernel_task("idle", kernel(""), MANIFEST.replace("golden.c", "../agrees/reference.cu"))
    project.kernel_task("itself", manifest=MANIFEST.replace("golden.c", "kernel.cu"))
    run = project.run("--all", platform=platform)
    wanted = {name: {outcome} for name, (_, outcome) in references.items()}
    assert {name: set(run.outcomes(name)) for name in run.verdicts} == wanted | {
        "idle": {"mismatch"},
        "itself": {"task_error"},
    }
    assert "reference.cu" in run.task("faults")["message"]
    assert not run.quarantined
