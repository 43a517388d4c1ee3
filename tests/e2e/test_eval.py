"""`cordon eval`: candidates, verdicts and blame."""

import json
import shlex

import pytest
import upstreams
from candidates import BROKEN, CALL, FAULTING, RIGHT, WRONG, evaluate, evaluate_one, host, outcome
from harness import GOLDEN, MANIFEST, kernel


@pytest.mark.parametrize("isolation", ["process", "worker"])
def test_each_candidate_gets_its_own_verdict_and_reward(project, platform, isolation):
    project.kernel_task("task")
    sources = {
        "right.cu": RIGHT,
        "wrong.cu": WRONG,
        "faulting.cu": FAULTING,
        "./again.cu": RIGHT,
        "broken.cu": BROKEN,
        "signature.cu": RIGHT.replace("float *y", "float *y, int more"),
        "misnamed.cu": RIGHT.replace("twice", "double_it"),
    }
    for name, source in sources.items():
        project.write(name, source)
    run = evaluate(project, *sources, "--reward", 2, "--isolation", isolation, platform=platform)
    assert run.code == 1, run
    assert [(t["name"], t["verdict"], outcome(t), t["reward"]) for t in run.report["tasks"]] == [
        ("right.cu", "pass", "pass", 2),
        ("wrong.cu", "fail", "mismatch", 0),
        ("faulting.cu", "fail", "fault", 0),
        ("./again.cu", "pass", "pass", 2),
        ("broken.cu", "fail", "build_error", 0),
        ("signature.cu", "fail", "build_error", 0),
        ("misnamed.cu", "fail", "build_error", 0),
    ]
    assert "broken.cu:5" in run.task("broken.cu")["message"]
    assert not run.quarantined


def test_the_printed_command_reproduces_a_failure_and_saves_its_tensors(project):
    project.kernel_task("task")
    rare = kernel("if (i < n) y[i] = x[i] > 2 ? 0 : 2 * x[i];")
    first, second = evaluate_one(project, rare), evaluate_one(project, rare)
    assert first["message"] != second["message"]
    assert not list(project.root.rglob("*.npy"))
    again = project.reporting(*shlex.split(first["reproduce"])[1:]).task("new.cu")
    assert again["message"] == first["message"]
    assert list(project.root.rglob("y.want.npy"))


PYTHON_GOLDEN = """\
import numpy as np
def generate_inputs(params):
    return {"x": np.random.rand(params["n"]) + 1}
def compute_golden(tensors, params):
    open("seen", "a").write(f"{params['n']} {tensors['x'][0]}\\n")
    tensors["y"][:] = 2 * tensors["x"]
"""


@pytest.mark.parametrize(("arguments", "sets"), [((), 5), (("--trials", 2), 2)])
def test_candidates_share_the_goldens_of_fresh_trials(project, arguments, sets):
    project.kernel_task("task", manifest=MANIFEST.replace("golden.c", "golden.py"))
    project.write("task/golden.py", PYTHON_GOLDEN)
    project.write("a.cu", RIGHT)
    project.write("b.cu", RIGHT)
    assert evaluate(project, "a.cu", "b.cu", *arguments).code == 0
    seen = (project.root / "task/seen").read_text().splitlines()
    assert len(seen) == len(set(seen)) == 2 * sets


def test_a_directory_may_change_the_launch_or_bring_a_host_function(project, platform):
    project.kernel_task("task")
    project.write("task/factor.h", "#define FACTOR 2\n")
    renamed = kernel("if (i < n) y[i] = FACTOR * x[i];", '#include "factor.h"')
    project.write("renamed/a.cu", renamed.replace("twice", "other"))
    project.write(
        "renamed/task.yaml", "launch: {kernel: other, grid: n, block: 1, args: [n, x, y]}"
    )
    project.write("grid/task.yaml", "launch: {kernel: twice, grid: 1, block: 256, args: [n, x, y]}")
    project.write("call/src/a.cu", host())
    project.write("call/task.yaml", "kernels: src/a.cu\n" + CALL)
    project.kernel_task("copy", RIGHT, MANIFEST.replace("256", "128").replace("255", "127"))
    project.write("bare/a.cu", WRONG)
    run = evaluate(project, "renamed", "grid", "call", "copy", "bare", platform=platform)
    assert run.verdicts == {
        "renamed": "pass",
        "grid": "fail",
        "call": "pass",
        "copy": "pass",
        "bare": "fail",
    }, run


@pytest.mark.parametrize(
    ("manifest", "message"),
    [
        ("kernels: a.cu\natol: 100\n", "new/task.yaml:2: `atol` is not as the task has it"),
        (MANIFEST.replace("1000", "1"), "new/task.yaml:2: `cases` is not as the task has it"),
        ("kernels: gone.cu\n", "new/task.yaml:1: there is no file 'gone.cu'"),
        ("launch: {kernel: twice, grid: m, block: 1}\n", "new/task.yaml:1: 'm' in case"),
        ("kernels: [\n", "new/task.yaml:2"),
    ],
)
def test_a_candidate_cannot_change_the_test(project, manifest, message):
    project.kernel_task("task")
    project.write("new/a.cu", WRONG)
    project.write("new/task.yaml", manifest)
    task = evaluate(project, "new", "--reward", 1).task("new")
    assert (task["verdict"], outcome(task), task["reward"]) == ("fail", "build_error", 0)
    assert message in task["message"]


def test_a_directorys_own_files_are_what_runs(project):
    scaled = kernel("if (i < n) y[i] = SCALE * x[i];", "#include <scale.h>")
    manifest = MANIFEST.replace("kernel.cu", "src/kernel.cu") + "include: [include]\n"
    for name, scale in {"task": 2, "copy": 2, "header": 3}.items():
        project.write(f"{name}/src/kernel.cu", scaled)
        project.write(f"{name}/include/scale.h", f"#define SCALE {scale}\n")
    project.write("task/task.yaml", manifest)
    project.write("task/golden.c", "#include <scale.h>\n" + GOLDEN.replace("2 *", "SCALE *"))
    project.write("unlisted/new.cpp", WRONG)
    project.write("unlisted/task.yaml", "defines: [FAST]\n")
    run = evaluate(project, "copy", "header", "unlisted", "--mode", "leaderboard", "--runs", 1)
    assert [outcome(task) for task in run.report["tasks"]] == ["pass", "mismatch", "build_error"]
    assert "list its `kernels`" in run.task("unlisted")["message"]


def test_variables_start_afresh_in_each_case_and_a_baseline_that_needs_more_is_named(project):
    once = kernel("if (i < n && !seen[i]++) y[i] = 2 * x[i];", "__device__ int seen[1000];")
    project.kernel_task("task", once)
    assert evaluate_one(project, once, "--trials", 1)["verdict"] == "pass"
    assert outcome(evaluate_one(project, once)) == "task_error"
    assert outcome(evaluate_one(project, RIGHT, "--mode", "benchmark")) == "task_error"


@pytest.mark.parametrize(("golden", "wanted"), [("2 *", "mismatch"), ("5 *", "task_error")])
def test_ranks_try_the_baseline_together(project, golden, wanted):
    project.kernel_task("task", None, MANIFEST + "ranks: 2\n", GOLDEN.replace("2 *", golden))
    assert outcome(evaluate_one(project, WRONG, "-d", "0-1")) == wanted


def test_a_leaderboard_refuses_inputs_that_never_change(project):
    fixed = MANIFEST.replace("shape: [n]}", "shape: [n], init: {constant: 3}}")
    project.kernel_task("task", manifest=fixed)
    task = evaluate_one(project, RIGHT, "--mode", "leaderboard")
    assert (outcome(task), "the same for every seed" in task["message"]) == ("task_error", True)


def test_patterns_apply_to_code_and_its_headers_but_not_to_comments(project):
    rules = "require_regex: [__restrict__]\nforbid_regex: ['\\bfmaf\\b', cublas]\n"
    project.kernel_task("task", manifest=MANIFEST + rules)
    good = RIGHT.replace("*x", "*__restrict__ x")
    project.write("hidden.h", '\nconst char *s = "//"; auto f = "fmaf";\n')
    sources = {
        "good.cu": "/* no\n fmaf */ // or cublas\n" + good,
        "comment.cu": "// __restrict__\n" + RIGHT,
        "header.cu": '#include "hidden.h"\n' + good,
        "raw.cu": 'auto a = R"-(")/*)-", b = "cublas"; // */\n' + good,
        "macro.cu": '#define H "hidden.h"\n#include H\n' + good,
    }
    for name, source in sources.items():
        project.write(name, source)
    project.write("defined/a.cu", good)
    project.write("defined/task.yaml", "defines: {F: fmaf}\n")
    run = evaluate(project, *sources, "defined")
    assert [name for name, verdict in run.verdicts.items() if verdict == "pass"] == ["good.cu"]
    assert "comment.cu: the task requires /__restrict__/" in run.task("comment.cu")["message"]
    assert "hidden.h:2: the task forbids /\\bfmaf\\b/" in run.task("header.cu")["message"]
    assert "a macro names an #include" in run.task("macro.cu")["message"]
    assert project.run("task").code == 0


@pytest.mark.parametrize("kind", ["ecc", "corrupt", "silent", "lost,after=1"])
def test_a_bad_device_fails_no_candidate(project, kind):
    project.kernel_task("task")
    names = [project.write(f"{i}.cu", RIGHT).name for i in range(6)]
    project.write("wrong.cu", WRONG)
    run = evaluate(project, *names, "wrong.cu", "-d", "0-2", "--sim-fault", f"0:{kind}")
    assert run.verdicts == dict.fromkeys(names, "pass") | {"wrong.cu": "fail"}, run
    assert run.quarantined == ["0"]


@pytest.mark.parametrize(("kind", "code"), [("ecc", 3), ("silent", 1)])
def test_the_only_device_being_bad_gives_no_reward_at_all(project, kind, code):
    project.kernel_task("task")
    project.write("new.cu", RIGHT)
    run = evaluate(project, "new.cu", "-d", 0, "--sim-fault", f"0:{kind}", "--reward", 1)
    assert (run.code, run.task("new.cu")["reward"]) == (code, None), run


def test_a_broken_golden_is_not_the_candidates_fault(project):
    project.kernel_task("task", golden="nonsense")
    task = evaluate_one(project, RIGHT, "--reward", 1)
    assert (outcome(task), task["reward"]) == ("task_error", None)


def test_a_wrong_baseline_is_named_and_one_that_does_not_build_is_done_without(project):
    project.kernel_task("task", WRONG)
    assert evaluate_one(project, RIGHT)["verdict"] == "pass"
    task = evaluate_one(project, RIGHT, "--mode", "benchmark", "--reward", 1)
    assert (outcome(task), task["reward"]) == ("task_error", None)
    assert "the task's own kernels fail here" in task["message"]
    project.kernel_task("task", BROKEN)
    run = evaluate(project, "new.cu", "--mode", "benchmark", "--runs", 6)
    assert (run.code, run.task("new.cu")["speedup"]) == (0, None)
    assert "There is no baseline" in run.out


def test_a_reference_kernel_keeps_the_tasks_launch(project, platform):
    project.kernel_task("task", manifest=MANIFEST.replace("golden.c", "reference.cu"))
    project.write("task/reference.cu", kernel())
    project.write("call/a.cu", host())
    project.write("call/task.yaml", CALL)
    project.write("wrong.cu", WRONG)
    run = evaluate(
        project, "call", "wrong.cu", "--mode", "leaderboard", "--runs", 6, platform=platform
    )
    assert run.verdicts == {"call": "pass", "wrong.cu": "fail"}, run


def test_a_dependency_that_breaks_a_candidate_is_blamed_for_it(project):
    tiles = upstreams.new_tiles(project)
    upstreams.kernel_user(project, "task", scale="2")
    tiles.commit("Scale by three", {upstreams.HEADER: upstreams.WRONG})
    project.write("user.cu", kernel("if (i < n) y[i] = SCALE * x[i];", "#include <tiles.h>"))
    project.write("wrong.cu", WRONG)
    lines = project.write("lines", '{"path": "user.cu"}\n{"path": "wrong.cu"}\n')
    with lines.open() as stdin:
        run = project.cordon("eval", "task", "--reward", 1, stdin=stdin)
    answers = {
        (a["name"], a["verdict"], a["reward"]) for a in map(json.loads, run.out.splitlines())
    }
    assert answers == {("user.cu", "pinned", None), ("wrong.cu", "fail", 0)}, run


def test_a_candidate_that_hangs_or_crashes_fails_alone(project):
    project.kernel_task("task")
    project.write("hang.cu", kernel("for (volatile int k = 1; k;);"))
    project.write("crash/a.cu", host("raise(SIGKILL);", "#include <signal.h>"))
    project.write("crash/task.yaml", CALL)
    run = evaluate(project, "hang.cu", "crash", "-t", 2, "--retries", 0, "--reward", 1)
    assert [(outcome(task), task["reward"]) for task in run.report["tasks"]] == [
        ("timeout", 0),
        ("crash", 0),
    ]
    assert "signal 9" in run.task("crash")["message"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((), "name a task and its candidates"),
        (("task", "gone.cu"), "gone.cu: No such file"),
        ((".", "new.cu"), ". has no task.yaml"),
        (("command", "new.cu"), "command is a command"),
        (("broken", "new.cu"), "broken/task.yaml:1"),
        (("task", "new.cu", "--case", "huge"), "task has no case 'huge'"),
        (("task", "new.cu", "--mode", "profile"), "cudasim has no profiler"),
        (("task", "new.cu", "--mode", "benchmrk"), "did you mean 'benchmark'?"),
        (("task", "new.cu", "--reward", "-1"), "not a number above 0"),
        (("task", "new.cu", "--runs", "5"), "add --mode benchmark"),
        (("task", "-", "--json", "-"), "standard output has the result lines"),
    ],
)
def test_misuse_is_refused_before_anything_runs(project, arguments, message):
    project.kernel_task("task")
    project.shell_task("command", "true")
    project.write("broken/task.yaml", "kernel: a.cu\n")
    project.write("new.cu", RIGHT)
    run = project.cordon("eval", *arguments)
    assert run.code == 2
    assert message in run.err


def test_its_journal_gives_the_same_report_and_is_not_resumed(project):
    project.kernel_task("task")
    project.write("new.cu", RIGHT)
    run = evaluate(project, "new.cu", "--mode", "benchmark", "--runs", 6, "--out", "out")
    assert project.reporting("report", "out").report["tasks"] == run.report["tasks"]
    assert "cannot be resumed" in project.cordon("run", "--resume", "out").err


@pytest.mark.gpu
def test_a_profile_is_kept(project):
    project.kernel_task("task")
    task = evaluate_one(project, RIGHT, "--mode", "profile", platform="cuda")
    assert task["verdict"] == "pass", task
    assert (project.root / task["profile"] / "report.ncu-rep").stat().st_size > 1000
    assert evaluate_one(project, WRONG, "--mode", "profile", platform="cuda")["verdict"] == "fail"


def test_options_set_the_tolerances_and_add_rules_for_the_source(project):
    project.kernel_task("task")
    project.write("near.cu", kernel("if (i < n) y[i] = 2.01f * x[i];"))
    expected = {
        (): "mismatch",
        ("--rtol", 0.01): "pass",
        ("--atol", 1, "--rtol", 0): "pass",
        ("--atol", 1e-4, "--rtol", 1e-4): "mismatch",
        ("--rtol", 0.01, "--require", "blockIdx", "--require", "wgmma|mma"): "build_error",
        ("--rtol", 0.01, "--forbid", r"2\.01"): "build_error",
    }
    for arguments, wanted in expected.items():
        task = evaluate(project, "near.cu", "--retries", 0, *arguments).task("near.cu")
        assert outcome(task) == wanted, (arguments, task)
        if wanted == "build_error":
            again = project.reporting(*shlex.split(task["reproduce"])[1:])
            assert again.task("near.cu")["message"] == task["message"]
    for bad in (("--atol", -1), ("--rtol", "nan"), ("--forbid", "(")):
        run = evaluate(project, "near.cu", *bad)
        assert (run.code, bad[0] in run.err) == (2, True), run
