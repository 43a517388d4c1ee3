"""Runs that are cancelled, killed or short of disk still report, and can be resumed."""

import json
import os
import random
import resource
import signal
import time

import pytest
from harness import REPOSITORY, kernel, wait_for


def half_done(project, *arguments):
    """Two tasks have passed, one has failed, one is running and one waits."""
    for name in ("a", "b", "e"):
        project.shell_task(name, "echo >> runs")
    project.shell_task("c", "echo >> runs; false", retries=0)
    project.shell_task("d", "[ -e began ] || { trap '' TERM; touch began; sleep 300; }")
    process = project.start("run", "-p", "cudasim", "-d", "0", "--out", "out", *arguments)
    wait_for((project.root / "d/began").exists)
    return process


HALF = {"a": "pass", "b": "pass", "c": "fail", "d": "not_run", "e": "not_run"}


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
def test_a_signal_gives_a_full_and_honest_report(project, number):
    report = project.scratch / "report.json"
    process = half_done(project, "--json", report)
    process.send_signal(number)
    run = project.finish(process, report)
    assert run.code == run.report["exit_code"] == 128 + number
    assert (run.verdicts, run.outcomes("d"), run.outcomes("e")) == (HALF, ["interrupted"], [])
    assert "2 tasks not run: the run was cancelled" in run.out
    assert not project.processes()
    assert project.reporting("report", "out").report == run.report


def test_the_deadline_is_exit_3_and_blames_nobody(project):
    project.shell_task("slow", "sleep 300")
    project.shell_task("slow_build", "true", build=["sleep", "300"])
    run = project.run("--deadline", "0.5")
    assert (run.code, set(run.verdicts.values()), run.quarantined) == (3, {"not_run"}, [])
    assert "deadline" in run.task("slow")["message"]


def test_after_sigkill_the_journal_reports_and_resume_runs_only_what_is_left(project):
    process = half_done(project)
    assert "another run is using" in project.cordon("run", "--resume", "out").err
    process.kill()
    project.finish(process)
    with (project.root / "out/journal.jsonl").open("a") as journal:
        journal.write('{"event":"verdict","task":3,"verd')
    partial = project.reporting("report", "out")
    assert (partial.code, partial.verdicts, partial.outcomes("d")) == (1, HALF, ["interrupted"])
    assert "--resume" in partial.out

    resumed = project.reporting("run", "--resume", project.root / "out", cwd=project.scratch)
    assert resumed.verdicts == HALF | {"d": "pass", "e": "pass"}
    assert resumed.outcomes("d") == ["interrupted", "pass"]
    assert [(project.root / name / "runs").read_text() for name in "abce"] == ["\n"] * 4
    assert project.reporting("report", "out").report == resumed.report


def test_a_resume_does_not_keep_the_pass_of_a_task_that_has_been_edited_since(project):
    project.kernel_task("edited", kernel("if (i < n) y[i] = TWO * x[i];", '#include "two.h"'))
    project.write("edited/two.h", "#define TWO 2")
    project.shell_task("kept", "true")
    assert project.run("--out", "out").code == 0
    # Files get their times from a coarse clock, which must first pass the end of the run.
    ended, clock = time.time_ns(), project.scratch / "clock"
    wait_for(lambda: clock.touch() or clock.stat().st_ctime_ns > ended)
    project.write("edited/two.h", "#define TWO 3")
    assert project.cordon("run", "--resume", "out", "--out", "elsewhere").code == 2
    resumed = project.reporting("run", "--resume", "out")
    assert (resumed.verdicts["edited"], resumed.outcomes("kept")) == ("fail", ["pass"]), resumed


def test_every_beginning_of_a_journal_reports_and_only_the_whole_is_green(project):
    for name in "abc":
        project.shell_task(name, "true")
    project.run("-d", "0", "--out", "out")
    path = project.root / "out/journal.jsonl"
    whole = path.read_bytes()
    last_verdict = whole.index(b"\n", whole.rindex(b'"verdict"')) + 1
    for length in range(whole.index(b"\n") + 1, len(whole), 29):
        path.write_bytes(whole[:length])
        assert project.cordon("report", "out").code == (0 if length >= last_verdict else 3)


@pytest.mark.parametrize(
    ("edit", "words"),
    [
        (lambda text: text.replace('"format":2', '"format":99'), ":1: format 99 is from a later"),
        (lambda text: text.replace('"event":"start"', '"event":start'), "is damaged"),
        (lambda text: text.replace('"task":0', '"task":7'), "is damaged"),
        (lambda text: "", "no run is recorded"),
    ],
)
def test_a_journal_that_cannot_be_trusted_is_refused_and_left_alone(project, edit, words):
    project.shell_task("t", "true")
    project.run("--out", "out")
    path = project.root / "out/journal.jsonl"
    path.write_text(text := edit(path.read_text()))
    for command in (["report"], ["run", "--resume"]):
        run = project.cordon(*command, "out")
        assert (run.code, path.read_text()) == (2, text)
        assert words in run.err


def test_a_journal_of_format_1_opens_whole(project):
    run = project.reporting("report", REPOSITORY / "tests/stored/journal-1")
    assert run.verdicts == {"flaky": "flaky", "good": "pass", "skipped": "skip", "wrong": "fail"}
    assert (run.code, run.quarantined, run.outcomes("flaky")) == (1, ["2"], ["crash", "pass"])


def test_a_journal_of_format_2_opens_whole(project):
    run = project.reporting("report", REPOSITORY / "tests/stored/journal-2")
    assert run.verdicts == {"a": "pass", "b": "pass", "edited": "pass", "partly": "fail"}
    cases = {case["name"]: case["verdict"] for case in run.task("partly")["cases"]}
    assert (run.code, cases) == (1, {"small": "pass", "large": "fail"})
    assert run.task("b")["hazard"] == "collides"
    stale = "files changed before the run was resumed"
    assert [attempt["excuse"] for attempt in run.task("edited")["attempts"]] == [stale, stale, None]


def test_a_full_disk_costs_the_journal_its_end_but_not_the_report(project):
    for i in range(30):
        project.shell_task(f"t{i}", "echo >> runs")

    def limit_files():
        resource.setrlimit(resource.RLIMIT_FSIZE, (5000, 5000))

    run = project.cordon("run", "-p", "cudasim", "--out", "out", preexec_fn=limit_files)
    assert run.code == 0
    assert "30 passed" in run.out
    assert "is incomplete" in run.out
    partial = project.reporting("report", "out")
    assert (partial.code, set(partial.verdicts.values())) == (3, {"pass", "not_run"})
    assert project.cordon("run", "--resume", "out").code == 0


def test_a_report_that_cannot_be_written_is_not_a_success(project):
    project.shell_task("t", "true")
    run = project.cordon("run", "-p", "cudasim", "--json", "/dev/full")
    assert run.code == 2
    assert "No space left" in run.err


def test_old_runs_are_removed_and_the_newest_kept(project):
    project.shell_task("t", "true")
    directories = [project.run().report["directory"] for _ in range(23)]
    assert sorted(map(str, (project.root / ".cordon/runs").iterdir())) == directories[-20:]


@pytest.mark.unsanitized
def test_200_runs_killed_at_random_moments_lose_no_result_and_leave_no_process(project):
    project.good_tasks(3)
    for i in range(6):
        project.shell_task(f"command{i}", "(setsid sleep 300 &); echo >> $RUN/ran.${PWD##*/}")
    project.shell_task("broken", "false")
    arguments = ("run", "-p", "cudasim", "-d", "0-2", "--sim-fault", "2:lost")
    start = time.monotonic()
    for _ in range(3):
        project.cordon(*arguments, env={"RUN": str(project.scratch)})
        length, start = time.monotonic() - start, time.monotonic()
    wanted = {"broken": "fail"} | {
        p.parent.name: "pass" for p in project.root.glob("[cg]*/task.yaml")
    }

    chance = random.Random(1)
    partial_runs = 0
    for number in range(200):
        out = project.scratch / f"run{number}"
        out.mkdir()
        env = {"RUN": str(out)}
        process = project.start(*arguments, "--out", out, env=env)
        time.sleep(chance.uniform(0, length))
        process.kill()
        killed = project.finish(process)
        wait_for(lambda: not project.processes())

        journal = out / "journal.jsonl"
        if not journal.exists() or not journal.read_text():
            assert not list(out.glob("ran.*"))
            continue
        report = project.reporting("report", out)
        decided = {n: v for n, v in report.verdicts.items() if v != "not_run"}
        assert decided.items() <= wanted.items()
        assert report.code != 0
        # Whatever was shown as passed, or was seen to begin, is in the journal.
        for line in killed.err.splitlines():
            assert line.split()[:1] != ["pass"] or report.verdicts[line.split()[1]] == "pass", line
        assert all(report.outcomes(path.suffix[1:]) for path in out.glob("ran.*"))
        partial_runs += 0 < len(decided) < len(wanted)

        resumed = project.reporting("run", "--resume", out, env=env)
        assert resumed.verdicts == wanted
        assert all(resumed.outcomes(name) == report.outcomes(name) for name in decided)
        assert all(json.loads(line) for line in journal.read_text().splitlines())
    assert partial_runs > 0


def test_a_reused_directory_loses_the_old_logs_and_nothing_else(project):
    project.kernel_task("t", kernel('if (i == 0) printf("hello");'))
    mine = project.write("out/logs/notes.log", "mine")
    assert project.run("--out", "out").code == 1
    assert len(list(mine.parent.iterdir())) == 2 + 2 * 2, "each attempt's log and tensors; a count"
    project.kernel_task("t")
    assert project.run("--out", "out").code == 0
    assert list(mine.parent.iterdir()) == [mine]


@pytest.mark.parametrize(("trouble", "verdict"), [("echo WRONG", "fail"), ("false", "flaky")])
def test_a_failure_from_before_the_kill_still_counts_after_a_resume(project, trouble, verdict):
    script = f"if mkdir first; then {trouble}; elif mkdir second; then sleep 300; fi"
    project.shell_task("t", script, fail_regex="WRONG")
    process = project.start("run", "-p", "cudasim", "-d", "0", "--out", "out")
    wait_for((project.root / "t/second").exists)
    process.kill()
    project.finish(process)
    assert project.reporting("run", "--resume", "out").verdicts == {"t": verdict}


def test_a_signal_to_the_whole_job_fails_no_task_though_cordon_gets_it_last(project):
    waits = "echo $$ > pid.new; mv pid.new pid; exec sleep 300"
    project.shell_task("runs", waits)
    project.shell_task("builds", "true", build=["sh", "-c", waits])
    report = project.scratch / "report.json"
    process = project.start("run", "-p", "cudasim", "--json", report)
    files = [project.root / name / "pid" for name in ("runs", "builds")]
    wait_for(lambda: all(file.exists() for file in files))
    pids = [int(file.read_text()) for file in files]
    for pid in pids:
        os.kill(pid, signal.SIGTERM)
    wait_for(lambda: not any(os.path.exists(f"/proc/{pid}") for pid in pids))
    process.terminate()
    assert set(project.finish(process, report).verdicts.values()) == {"not_run"}


def test_a_run_that_cannot_start_leaves_no_old_report(project):
    old = project.write("old.json", "{}")
    assert project.cordon("run", "nowhere", "--json", old).code == 2
    assert not old.exists()
