"""--resume keeps a result only while nothing that it rests on has changed."""

import json
import os
import shutil

import pytest
from harness import MANIFEST, kernel, wait_for

PYTHON_GOLDEN = "from helper import K\ndef compute_golden(t, p):\n    t['y'][:] = K * t['x']\n"


def first_run(project, *arguments):
    """Ends when the coarse clock of file times has passed the end of the run."""
    run = project.run("--out", "out", "--retries", "0", *arguments)
    ended = (project.root / "out/journal.jsonl").stat().st_ctime_ns
    clock = project.scratch / "clock"
    wait_for(lambda: clock.write_text("x") and clock.stat().st_ctime_ns > ended + 15_000_000)
    return run


def resume(project, *arguments, **options):
    return project.reporting("run", "--resume", "out", *arguments, **options)


def test_more_cases_rerun_only_the_tasks_that_have_them(project):
    project.kernel_task("t", kernel("if (i < n) y[i] = (n == 77 ? 3 : 2) * x[i];"))
    project.write("built/test.c", "int main(void) { return 0; }")
    project.write("built/task.yaml", "build: [cc, -o, test, test.c]\ncommand: [./test]\n")
    assert first_run(project).code == 0
    for _ in range(2):
        run = resume(project, "--all")
        assert (run.outcomes("t"), run.outcomes("built")) == (["pass", "mismatch"], ["pass"]), run
        assert run.code == 1


@pytest.mark.parametrize(
    "option",
    [("--seed", "2"), ("-t", "77"), ("--each-device",), ("--single-stream",), ("--repeat", "2")],
)
def test_an_option_that_bears_on_a_result_reruns_it(project, option):
    project.shell_task("t", "true")
    first_run(project, "-d", "0")
    assert resume(project, "-j", "1", "--deadline", "100", "-d", "1").outcomes("t") == ["pass"]
    assert len(resume(project, *option).outcomes("t")) > 1


def test_another_compiler_in_the_environment_reruns(project):
    project.shell_task("t", '[ "$CXX" != other ]')
    assert first_run(project).code == 0
    assert resume(project, env={"CXX": "other"}).verdicts == {"t": "fail"}


EDITS = {
    "python/helper.py": ("K = 3  # edited\n", "python"),
    "built/test.c": ("int main(void) { return 1; }", "built"),
    "data/input": ("wrong", "data"),
    "lib/check.sh": ("exit 1", "shared"),
    "shared/limit": (None, "shared"),
}


@pytest.mark.parametrize("edited", EDITS)
def test_an_edit_to_what_a_task_reads_reruns_it_whatever_its_modification_time(project, edited):
    project.kernel_task("python", manifest=MANIFEST.replace("golden.c", "golden.py"))
    project.write("python/golden.py", PYTHON_GOLDEN)
    project.write("python/helper.py", "K = 2\n")
    project.write("built/test.c", "int main(void) { return 0; }")
    project.write("built/task.yaml", "build: [cc, -o, test, test.c]\ncommand: [./test]\n")
    project.shell_task("data", "grep right input > output")
    project.write("data/input", "right")
    project.shell_task("shared", "test -e limit && sh ../lib/$(echo check).sh")
    project.write("shared/limit", "")
    project.write("lib/check.sh", "exit 0")
    assert first_run(project).code == 0
    text, task = EDITS[edited]
    if text:
        os.utime(project.write(edited, text), (1e9, 1e9))
    else:
        (project.root / edited).unlink()
    run = resume(project)
    assert [name for name, verdict in run.verdicts.items() if verdict != "pass"] == [task], run
    if edited.startswith(task):
        assert all(run.outcomes(name) == ["pass"] for name in run.verdicts if name != task)


def test_a_failure_that_an_edit_has_mended_is_gone_even_if_the_task_changed_its_kind(project):
    for name in ("mended", "converted"):
        project.kernel_task(name, kernel("if (i < n) y[i] = 3 * x[i];"))
    assert set(first_run(project).verdicts.values()) == {"fail"}
    project.kernel_task("mended")
    project.shell_task("converted", "true")
    run = resume(project)
    assert (run.code, set(run.verdicts.values())) == (0, {"pass"}), run
    assert "changed before the run was resumed" in run.task("mended")["attempts"][0]["excuse"]
    assert project.reporting("report", "out").report == run.report
    history = project.reporting("history").report["tasks"]
    assert [task["runs"] for task in history] == [["fail", "pass"]] * 2


def test_the_pass_of_a_task_that_is_no_longer_selected_stands_only_if_it_is_unchanged(project):
    for name in ("edited", "gone", "kept", "selected"):
        project.shell_task(name, "true")
    first_run(project)
    project.shell_task("edited", "false")
    shutil.rmtree(project.root / "gone")
    run = resume(project, "selected")
    wanted = {"edited": "not_run", "gone": "not_run", "kept": "pass", "selected": "pass"}
    assert (run.code, run.verdicts) == (3, wanted)


def test_a_journal_of_format_1_is_resumed_by_running_everything_again(project):
    project.shell_task("t", "false")
    start = {"format": 1, "arguments": ["-p", "cudasim", "--retries", "0"], "tasks": 1}
    events = [
        {"event": "run", **start, "working_directory": str(project.root)},
        {"event": "task", "name": "t", "platform": "cudasim"},
        {"event": "start", "task": 0},
        {"event": "end", "attempt": 0, "outcome": "pass"},
        {"event": "verdict", "task": 0, "verdict": "pass"},
    ]
    project.write("out/journal.jsonl", "".join(json.dumps(event) + "\n" for event in events))
    assert project.reporting("report", "out").verdicts == {"t": "pass"}
    assert resume(project).verdicts == {"t": "fail"}
