"""Each case of a kernel task has a verdict of its own, whatever becomes of the others."""

import json
import xml.etree.ElementTree as ET

import pytest
from harness import MANIFEST, kernel

RIGHT = "if (i < n) y[i] = 2 * x[i];"
BUGS = RIGHT + " if (n == 2 && !i) y[0] = 9; if (n == 4) y[n * (1LL << 36)] = 0;"


def manifest(*sizes, more=""):
    cases = "".join(f"  n{n}: {{n: {n}}}\n" for n in sizes)
    return MANIFEST.replace("  small: {n: 1000}\n  other: {n: 77}\n", cases) + more


def verdicts(run, name="t"):
    return {case["name"]: case["verdict"] for case in run.task(name)["cases"]}


def test_a_wrong_answer_or_a_fault_hides_no_later_case(project, platform):
    project.kernel_task("t", kernel(BUGS), manifest(1, 2, 3, 4, 5))
    run = project.run("--all", "--junit", "junit.xml", "--out", "out", platform=platform)
    wanted = {"n1": "pass", "n2": "fail", "n3": "pass", "n4": "fail", "n5": "pass"}
    assert (run.code, run.verdicts, verdicts(run)) == (1, {"t": "fail"}, wanted), run
    assert len(run.outcomes("t")) == 2
    assert "Cases of kernel tasks: 3 passed, 2 failed." in run.out
    rows = [line.split() for line in run.out.splitlines() if line.startswith("  [")]
    assert rows == [["[n2]", "FAIL", "(mismatch)"], ["[n4]", "FAIL", "(fault)"]]
    junit = {
        case.get("name"): case.find("failure") is not None
        for case in ET.parse(project.root / "junit.xml").iter("testcase")
    }
    assert junit == {f"t[{name}]": verdict == "fail" for name, verdict in wanted.items()}
    assert verdicts(project.reporting("report", "out")) == wanted
    for case in run.task("t")["cases"]:
        if case["verdict"] == "fail":
            again = project.reporting(*case["reproduce"].split()[1:])
            assert verdicts(again) == {case["name"]: "fail"}


def test_each_case_has_the_timeout_to_itself(project):
    hangs = RIGHT + " while (n == 2 && *(volatile float *)x == *(volatile float *)x);"
    project.kernel_task("t", kernel(hangs), manifest(1, 2, 3, more="timeout: 2\nretries: 0\n"))
    run = project.run("--all", "--sim-checks", "off")
    assert verdicts(run) == {"n1": "pass", "n2": "fail", "n3": "pass"}, run


def test_a_case_that_does_not_build_hides_no_other(project):
    source = kernel(BUGS, head="static_assert(N != 1);")
    project.kernel_task("t", source, manifest(1, 2, 3, more="defines: {N: n}\n"))
    run = project.run("--all")
    assert verdicts(run) == {"n1": "fail", "n2": "fail", "n3": "pass"}, run
    assert "[n1]" in run.out and "FAIL (build_error)" in run.out
    built = project.reporting("build", "-p", "cudasim", "--all")
    assert (built.code, verdicts(built)) == (1, {"n1": "fail", "n2": "pass", "n3": "pass"}), built


UNSIMULATED = '\n#if N == 1\nasm volatile("tcgen05.fence::before_thread_sync;");\n#endif\n'


def test_a_case_that_the_simulator_skips_hides_no_other_and_is_counted(project):
    project.kernel_task("t", kernel(UNSIMULATED + BUGS), manifest(1, 2, more="defines: {N: n}\n"))
    run = project.run("--all")
    assert (run.code, verdicts(run)) == (1, {"n1": "skip", "n2": "fail"}), run

    project.kernel_task("t", kernel(UNSIMULATED + BUGS), manifest(1, 3, more="defines: {N: n}\n"))
    run = project.run("--all", "--out", "out")
    assert (run.code, verdicts(run)) == (0, {"n1": "skip", "n3": "pass"}), run
    assert "1 case could not be run by a simulator." in run.out
    assert project.run("--all", "--strict").code == 1
    assert project.cordon("report", "out", "--strict", "--junit", "junit.xml").code == 1
    failed = ET.parse(project.root / "junit.xml").findall(".//testcase[failure]")
    assert [case.get("name") for case in failed] == ["t[n1]"]


def test_a_skip_that_the_task_asks_for_does_not_fail_a_strict_run(project):
    project.kernel_task("gpu_only", manifest=MANIFEST + "simulate: false\n")
    project.kernel_task("t")
    assert project.run("--strict").code == 0


def test_the_summary_counts_the_cases_that_were_not_selected(project):
    project.kernel_task("t", manifest=manifest(1, 3, 5))
    assert "2 cases were not selected; --all runs every case." in project.run().out
    assert "not selected" not in project.run("--all").out


def test_failed_reruns_every_case_that_failed_until_each_has_passed(project):
    project.kernel_task("t", kernel(BUGS), manifest(1, 2, 3, 4))
    project.run("--all")
    assert verdicts(project.run("--failed")) == {"n1": "pass", "n2": "fail", "n4": "fail"}
    project.write("t/kernel.cu", kernel())
    assert project.run("--case", "n2").code == 0
    assert verdicts(project.run("--failed")) == {"n1": "pass", "n4": "pass"}
    assert project.run("--failed").code == 4


def test_history_follows_each_case_from_its_first_failure(project):
    project.kernel_task("t", kernel(), manifest(1, 2, 3, 4))
    assert project.run("--all").code == 0
    project.write("t/kernel.cu", kernel(BUGS))
    assert project.run("--all").code == 1
    project.write("t/kernel.cu", kernel())
    assert project.run("--case", "n2").code == 0

    history = project.reporting("history")
    (task,) = history.report["tasks"]
    cases = {case["name"]: (case["runs"], case["failing"]) for case in task["cases"]}
    assert cases == {"n2": (["fail", "pass"], False), "n4": (["fail"], True)}
    assert (task["runs"], task["failing"]) == (["pass", "fail", "pass"], True)
    rows = [line.split()[0] for line in history.out.splitlines()[1:4]]
    assert rows == ["t", "[n2]", "[n4]"]


def test_merged_shards_keep_each_cases_verdict(project):
    project.kernel_task("t", kernel(BUGS), manifest(1, 2))
    project.kernel_task("u", kernel(BUGS), manifest(4, 5))
    for shard in (1, 2):
        project.run("--all", "--shard", f"{shard}/2", "--out", f"out{shard}")
    merged = project.reporting("report", "out1", "out2")
    assert verdicts(merged) | verdicts(merged, "u") == {
        "n1": "pass",
        "n2": "fail",
        "n4": "fail",
        "n5": "pass",
    }


def test_a_bad_device_costs_no_case_its_pass(project):
    project.kernel_task("t", manifest=manifest(1, 3, 5))
    run = project.run("--all", "-d", "0-1", "--sim-fault", "0:silent")
    assert (run.code, set(verdicts(run).values())) == (0, {"pass"}), run


ONCE = """
#include <fcntl.h>
#include <unistd.h>
__global__ void twice(int n, float *x, float *y, bool is_wrong)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i] + is_wrong;
}
void run(int n, float *x, float *y)
{
    bool is_first = n == 3 && open(MARK, O_CREAT | O_EXCL | O_WRONLY, 0666) >= 0;
    if (is_first && CRASHES) _exit(7);
    twice<<<1, 32>>>(n, x, y, is_first);
}
"""


@pytest.mark.parametrize(("crashes", "verdict"), [(1, "flaky"), (0, "fail")])
def test_only_the_case_that_failed_once_is_flaky_or_a_race(project, crashes, verdict):
    defines = json.dumps({"MARK": f'"{project.scratch}/mark"', "CRASHES": crashes})
    head, _ = manifest(1, 3, 5).split("launch:")
    calling = f"{head}call: {{function: run, args: [n, x, y]}}\ngolden: golden.c\n"
    project.kernel_task("t", ONCE, f"{calling}defines: {defines}\n")
    run = project.run("--all", "-d", "0")
    assert (run.code, verdicts(run)) == (1, {"n1": "pass", "n3": verdict, "n5": "pass"}), run
    assert run.verdicts == {"t": verdict}


@pytest.mark.parametrize("options", [["--per-device", 2], ["--isolation", "worker"]])
def test_a_wrong_answer_with_nothing_beside_it_is_not_excused(project, options):
    project.kernel_task("t")
    drill = ("--sim-fault", "0:silent,rate=0.5")
    runs = (project.run("-d", "0", *drill, *options, "--seed", seed) for seed in range(1, 30))
    run = next(run for run in runs if run.outcomes("t")[:2] == ["mismatch", "pass"])
    assert (run.code, run.verdicts) == (1, {"t": "fail"}), run


def test_a_wrong_answer_in_a_used_process_that_does_not_come_back_is_flaky(project):
    project.good_tasks(2)
    options = ("-d", "0", "--isolation", "worker", "--sim-fault", "0:silent,after=1,rate=0.3")
    runs = (project.run(*options, "--seed", seed) for seed in range(1, 60))
    run = next(run for run in runs if "flaky" in run.verdicts.values())
    (flaky,) = (task for task in run.report["tasks"] if task["verdict"] == "flaky")
    assert [attempt["outcome"] for attempt in flaky["attempts"]] == ["mismatch", "pass"]
    assert run.code == 1
