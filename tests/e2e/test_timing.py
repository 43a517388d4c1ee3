"""Times, scores, and `cordon run --baseline`. Where a test compares times, one kernel does at least
twenty times the work of the other, and the simulator counts CPU time."""

import json
import math
import statistics

import pytest
from candidates import CALL_MANIFEST, LAUNCH, RIGHT, evaluate, evaluate_one, host, slow
from harness import MANIFEST, kernel

SLOW = {"cudasim": slow(2000), "cuda": slow(200000)}
TIMED = MANIFEST + "timing: {margin: 300%}\n"


def test_a_candidate_is_timed_in_turn_with_the_baseline(project, platform):
    project.kernel_task("task", SLOW[platform])
    project.write("new.cu", RIGHT)
    run = evaluate(project, "new.cu", "--mode", "benchmark", "--runs", 7, platform=platform)
    task = run.task("new.cu")
    assert (task["comparison"], task["gpu_times"]) == ("faster", platform == "cuda"), run
    assert task["speedup_low"] <= task["speedup"] <= task["speedup_high"]
    assert [(case["name"], case["runs"], case["baseline"]["runs"]) for case in task["cases"]] == [
        ("small", 7, 7),
        ("other", 7, 7),
    ]
    assert all(0 < case["best_us"] <= case["median_us"] for case in task["cases"])
    assert ("not GPU times" in run.out) == (platform == "cudasim")
    project.kernel_task("task")
    slower = evaluate_one(
        project, SLOW[platform], "--mode", "leaderboard", "--budget", "50ms", platform=platform
    )
    assert slower["comparison"] == "slower"


@pytest.mark.parametrize(
    ("kind", "combine"),
    [("geomean", statistics.geometric_mean), ("mean", statistics.mean), ("last", lambda x: x[-1])],
)
def test_the_score_and_the_reward_follow_from_the_medians(project, kind, combine):
    project.kernel_task("task")
    task = evaluate_one(
        project, RIGHT, "--mode", "benchmark", "--runs", 3, "--score", kind, "--reward", 50
    )
    assert math.isclose(
        task["score_us"], combine([c["median_us"] for c in task["cases"]]), rel_tol=1e-6
    )
    assert math.isclose(task["reward"], 50 / task["score_us"], rel_tol=1e-6)
    # Three runs give no interval, so nothing is called faster or slower.
    assert (task["speedup_low"], task["comparison"]) == (None, None)


ACCUMULATING = """\
kernels: [kernel.cu]
runtime: RUNTIME
tensors:
  x: {dtype: i32, shape: [64]}
  sum: {dtype: i32, shape: [1], role: scratch, init: zeros}
  y: {dtype: i32, shape: [1], role: inout}
  z: {dtype: i32, shape: [1], role: out}
launch:
  - {kernel: add, grid: 1, block: 64, args: [x, sum]}
  - {kernel: finish, grid: 1, block: 1, args: [sum, y, z]}
golden: golden.py
"""


@pytest.mark.parametrize("runtime", ["stream", "graph"])
def test_every_timed_run_starts_from_the_same_values(project, platform, runtime):
    source = """
    __global__ void add(const int *x, int *sum) { atomicAdd(sum, x[threadIdx.x]); }
    __global__ void finish(const int *sum, int *y, int *z) { *z = *y += *sum; }
    """
    project.kernel_task("task", source, ACCUMULATING.replace("RUNTIME", runtime))
    project.write(
        "task/golden.py",
        "def compute_golden(t, params):\n    t['y'] += t['x'].sum()\n    t['z'][:] = t['y']\n",
    )
    task = evaluate_one(project, source, "--mode", "leaderboard", "--runs", 6, platform=platform)
    assert task["verdict"] == "pass", task


def test_the_baselines_time_does_not_count_against_the_timeout(project):
    project.kernel_task(
        "task", host("usleep(250000);" + LAUNCH, "#include <unistd.h>"), CALL_MANIFEST
    )
    task = evaluate_one(
        project, host(), "--mode", "benchmark", "--runs", 8, "--case", "other", "-t", 2
    )
    assert (task["verdict"], task["attempts"][0]["seconds"] > 2) == ("pass", True)


def test_the_slowest_rank_counts(project):
    manifest = MANIFEST.replace("[n, x, y]", "[n, x, y, rank]") + "ranks: 2\n"

    def with_rank(source):
        return source.replace("float *y", "float *y, int rank")

    project.kernel_task("task", with_rank(kernel()), manifest)
    lopsided = with_rank(slow("2000 * rank"))
    task = evaluate_one(project, lopsided, "--mode", "leaderboard", "--budget", "50ms", "-d", "0-1")
    assert (task["comparison"], task["attempts"][0]["device"]) == ("slower", "0,1"), task


def test_a_task_that_has_become_slower_fails_until_it_is_fixed(project, platform):
    project.kernel_task("task", manifest=TIMED)
    project.kernel_task("untimed")
    first = project.run("--out", "first", platform=platform)
    assert first.task("task")["attempts"][0]["metrics"]["cases"][0]["median_us"] > 0
    assert "metrics" not in first.task("untimed")["attempts"][0]
    project.write("task/kernel.cu", SLOW[platform])
    project.write("untimed/kernel.cu", SLOW[platform])
    second = project.run("--baseline", "first", "--out", "second", platform=platform)
    assert second.verdicts == {"task": "fail", "untimed": "pass"}
    assert "task/task.yaml:11: case small has become" in second.task("task")["message"]
    assert not second.quarantined
    # The failing run passes the earlier time on, even to a run that replaces it.
    assert project.run("--baseline", "second", "--out", "second", platform=platform).code == 1
    project.write("task/kernel.cu", "nonsense")
    assert project.run("--baseline", "second", "--out", "second", platform=platform).code == 1
    project.write("task/kernel.cu", SLOW[platform])
    assert project.run("--baseline", "second", platform=platform).code == 1
    project.write("task/kernel.cu", RIGHT)
    assert project.run("--baseline", "second", platform=platform).code == 0


def test_a_slow_device_does_not_fail_a_timed_task(project):
    for i in range(3):
        project.kernel_task(f"task{i}", slow(300), TIMED)
    project.run("--out", "first")
    run = project.run("--baseline", "first", "-d", "0-1", "--sim-fault", "0:slow", "--repeat", 2)
    assert run.code == 0, run
    attempts = [attempt for task in run.report["tasks"] for attempt in task["attempts"]]
    assert {(a["device"], a["outcome"]) for a in attempts} == {("0", "slowdown"), ("1", "pass")}


def test_times_of_another_model_or_case_are_not_compared(project):
    project.kernel_task("task", manifest=TIMED)
    project.run("--out", "first")
    project.write("task/kernel.cu", SLOW["cudasim"])
    assert "is not compared" in project.run("--baseline", "first", "--case", "other").out
    journal = project.root / "first/journal.jsonl"
    events = [json.loads(line) for line in journal.read_text().splitlines()]
    other = [event | {"model": "Other"} if "model" in event else event for event in events]
    journal.write_text("".join(json.dumps(event) + "\n" for event in other))
    run = project.run("--baseline", "first")
    assert (run.code, "is not compared" in run.out) == (0, True)


def test_a_baseline_without_times_is_refused(project):
    project.kernel_task("task")
    project.run("--out", "first")
    for directory, message in {"first": "timed no task", "gone": "--baseline: "}.items():
        run = project.run("--baseline", directory)
        assert (run.code, message in run.err) == (2, True)


@pytest.mark.parametrize("margin", ["5", "-5%", "fast", "0"])
def test_a_margin_must_be_plain(project, margin):
    project.kernel_task("task", manifest=MANIFEST + f"timing: {{margin: {margin}}}\n")
    assert "task.yaml:11: " in project.run().task("task")["message"]
