"""Command tasks, and cordon exec."""

import json
import os
import pty
import subprocess

import pytest
from harness import journal_has, until

FIRST_TIME = "[ -e ran ] || { touch ran; %s; }"


def test_exit_codes_and_patterns_decide_the_outcome(project):
    rows = {
        "passes": ("true", {}, "pass"),
        "exits": ("exit 3", {}, "crash"),
        "signalled": ("kill -ABRT $$", {"skip_code": 134}, "crash"),
        "skip_code": ("exit 2", {"skip_code": 2}, "skip"),
        "skip_regex": ("echo no GPU", {"skip_regex": "no GPU"}, "skip"),
        "status_beats_skip": ("echo 1 failed, 1 skipped; exit 1", {"skip_regex": "skip"}, "crash"),
        "fail_beats_skip_code": ("echo A; exit 2", {"fail_regex": "A", "skip_code": 2}, "mismatch"),
        "pass_regex": ("echo a; echo PASSED >&2", {"pass_regex": "^PASSED$"}, "pass"),
        "pass_regex_absent": ("echo hello", {"pass_regex": ["PASSED", "OK"]}, "mismatch"),
        "pass_regex_and_exit": ("echo PASSED; exit 1", {"pass_regex": "PASSED"}, "crash"),
        "fail_regex": (r"printf '\377\0 FAILED'", {"fail_regex": "FAIL"}, "mismatch"),
        "fail_beats_skip": ("echo A B", {"fail_regex": "A", "skip_regex": "B"}, "mismatch"),
        "times_out": ("sleep 300", {"timeout": "200ms"}, "timeout"),
        "own_timeout_wins": ("sleep 1.2", {"timeout": "1m"}, "pass"),
    }
    for name, (script, keys, _) in rows.items():
        project.shell_task(name, script, **({"timeout": 60} | keys))
    project.write("not_found/task.yaml", "command: ./missing")
    run = project.run("--retries", "0", "-t", "1")
    wanted = {name: [row[2]] for name, row in rows.items()} | {"not_found": ["task_error"]}
    assert {name: run.outcomes(name) for name in run.verdicts} == wanted


def test_a_command_runs_in_its_directory_with_its_environment_and_words_unchanged(project):
    words = ["a b", "$HOME", "; touch x", "*", "é"]
    show = 'printf "%s\\n" "$PWD" "$GREETING" "$CORDON_DEVICE" "[$CUDA_VISIBLE_DEVICES]" "$@" > out'
    manifest = {"command": ["sh", "-c", show, "sh", *words], "env": {"GREETING": "hi there"}}
    project.write("t/task.yaml", json.dumps(manifest))
    assert project.run("-d", "5").code == 0
    lines = (project.root / "t/out").read_text().splitlines()
    assert lines == [str(project.root / "t"), "hi there", "5", "[]", *words]


def test_a_build_runs_once_without_a_device_and_its_failure_is_not_retried(project):
    build = ["sh", "-c", 'echo "built$CORDON_DEVICE" >> builds']
    project.shell_task("good", "test -e builds", build=build)
    project.shell_task(
        "bad", "true", build=["sh", "-c", "echo >> builds; echo no such rule; exit 2"]
    )
    run = project.run("--each-device", "-d", "0-1", platform="cudasim,hipsim")
    assert run.task("good", "hipsim")["verdict"] == run.task("good", "cudasim")["verdict"] == "pass"
    assert (project.root / "good/builds").read_text() == "built\n"
    assert (project.root / "bad/builds").read_text() == "\n"
    attempts = run.task("bad", "cudasim")["attempts"]
    assert [(a["device"], a["outcome"]) for a in attempts] == [(None, "build_error")]
    assert "no such rule" in run.out


@pytest.mark.parametrize("trouble", ["exit 1", "sleep 300"])
def test_a_retry_that_passes_is_flaky_and_keeps_every_log(project, trouble):
    project.shell_task("t", "echo attempt $$; " + FIRST_TIME % trouble, timeout=2)
    run = project.run()
    assert (run.code, run.verdicts) == (1, {"t": "flaky"})
    logs = {(project.root / a["log"]).read_text() for a in run.task("t")["attempts"]}
    assert len(logs) == 2
    assert "1 flaky" in run.out


@pytest.mark.parametrize(
    ("keys", "options", "code"),
    [
        ({}, ["--retries", 1], 0),
        ({"retries": 1}, [], 0),
        ({"retries": 1}, ["--strict"], 1),
        ({}, ["--retries", 2, "--strict"], 1),
    ],
)
def test_flaky_is_green_only_if_retries_were_asked_for(project, keys, options, code):
    project.shell_task("t", FIRST_TIME % "exit 1", **keys)
    run = project.run(*options, "--out", "out")
    assert (run.code, run.verdicts) == (code, {"t": "flaky"})
    assert project.cordon("report", "out").code == code


def test_a_wrong_answer_fails_even_if_a_retry_passes(project):
    project.shell_task("t", FIRST_TIME % "echo WRONG", fail_regex="WRONG")
    run = project.run("-d", "0-1")
    assert (run.code, run.outcomes("t"), run.quarantined) == (1, ["mismatch", "pass"], [])
    assert "race" in run.task("t")["message"]


def test_what_the_host_lacks_skips_the_task(project):
    project.shell_task("program", "false", requires={"programs": ["sh", "no-such-program"]})
    project.shell_task("variable", "false", requires={"env": "NO_SUCH_VARIABLE"})
    run = project.run()
    assert (run.code, set(run.verdicts.values())) == (4, {"skip"})
    assert "no-such-program" in run.task("program")["message"]


def test_tasks_that_need_several_devices_get_them_together_and_alone(project):
    claim = """for d in $(echo $CORDON_DEVICE | tr , ' '); do mkdir ../held$d || exit 1; done
               sleep 0.03
               for d in $(echo $CORDON_DEVICE | tr , ' '); do rmdir ../held$d; done"""
    widths = [1, 4, 1, 2, 3, 1, 2, 4, 1, 1, 3, 2]
    for i, width in enumerate(widths):
        project.shell_task(f"t{i}", claim, devices=width)
    run = project.run("-d", "0-3", "--retries", "0")
    assert run.code == 0, run
    used = [run.task(f"t{i}")["attempts"][0]["device"].split(",") for i in range(len(widths))]
    assert [len(set(devices)) for devices in used] == widths


def test_each_device_runs_every_task_and_the_worst_verdict_counts(project):
    project.shell_task("everywhere", "true")
    project.shell_task("once_on_2", '[ "$CORDON_DEVICE" != 2 ] || ' + FIRST_TIME % "exit 1")
    run = project.run("-d", "0-3", "--each-device")
    assert sorted(a["device"] for a in run.task("everywhere")["attempts"]) == list("0123")
    assert sorted(a["device"] for a in run.task("once_on_2")["attempts"]) == list("01223")
    assert run.verdicts == {"everywhere": "pass", "once_on_2": "flaky"}
    with_bad = project.run("everywhere", "-d", "0-3", "--each-device", "--sim-fault", "1:ecc")
    assert (with_bad.code, with_bad.outcomes("everywhere")) == (3, ["pass"] * 3)


def test_output_of_any_size_keeps_its_head_and_tail_and_is_searched_whole(project):
    flood = "yes | head -c 30000000"
    project.shell_task(
        "t", f"echo first; {flood}; echo NEEDLE; {flood}; echo last", fail_regex="NEEDLE"
    )
    run = project.run("--retries", "0")
    assert run.outcomes("t") == ["mismatch"]
    log = (project.root / run.task("t")["attempts"][0]["log"]).read_text()
    assert (log[:6], log[-5:]) == ("first\n", "last\n")
    assert "bytes left out" in log
    assert len(log) < 600_000
    assert len(run.out) < 10_000


def test_cwd_is_where_the_build_and_the_command_run(project):
    project.write("src/here", "")
    project.shell_task("t", "test -e built", build=["cp", "here", "built"], cwd="../src")
    assert project.run().verdicts == {"t": "pass"}


def test_locks_and_alone_keep_tasks_apart(project):
    for i in range(4):
        project.shell_task(f"l{i}", "mkdir ../held && sleep 0.05 && rmdir ../held", locks=["a"])
    project.shell_task("l1_alone", "mkdir ../held && sleep 0.05 && rmdir ../held", alone=True)
    run = project.run("-d", "0-3", "--retries", "0")
    assert [run.outcomes(name) for name in run.verdicts] == [["pass"]] * 5, run


@pytest.mark.parametrize(
    ("line", "words"),
    [("cwd: absent", "no directory 'absent'"), ("locks: a, b", "[port, "), ("alone: 2", "true")],
)
def test_a_wrong_cwd_lock_or_alone_is_named_with_its_line(project, line, words):
    project.write("t/task.yaml", f"command: [ls]\n{line}\n")
    message = project.run().task("t")["message"]
    assert "t/task.yaml:2" in message and words in message


class TestExec:
    def test_it_leases_several_devices_or_runs_nothing(self, project):
        show = ("--", "printenv", "CORDON_DEVICE")
        run = project.cordon("exec", "-p", "cudasim", "-d", "2-3", "--devices", "2", *show)
        assert (run.code, run.out) == (0, "2,3\n")
        run = project.cordon("exec", "-p", "cudasim", "-d", "2-3", "--devices", "3", *show)
        assert (run.code, run.out) == (3, "")
        assert "needs 3 devices" in run.err

    def test_it_keeps_the_streams_the_arguments_and_the_exit_code(self, project):
        script = 'cat; echo "$CORDON_DEVICE $1" >&2; exit 7'
        process = project.start(
            "exec", "-p", "cudasim", "-d", "3", "--", "sh", "-c", script, "sh", "--help",
            stdin=subprocess.PIPE,
        )  # fmt: skip
        assert process.communicate("typed") == ("typed", "3 --help\n")
        assert process.returncode == 7

    def test_it_passes_over_a_bad_device(self, project):
        drill = ("-p", "cudasim", "-d", "0-1", "--sim-fault", "0:ecc")
        run = project.cordon("exec", *drill, "--", "printenv", "CORDON_DEVICE")
        assert (run.code, run.out) == (0, "1\n")

    def test_it_never_runs_the_command_twice(self, project):
        drill = ("-p", "cudasim", "-d", "0", "--sim-fault", "0:ecc,after=1")
        run = project.cordon("exec", *drill, "--", "sh", "-c", "echo ran; exit 1")
        assert (run.code, run.out) == (3, "ran\n")
        assert "quarantined" in run.err

    @pytest.mark.parametrize(
        ("arguments", "code"),
        [
            (["-t", "0.1", "--", "sleep", "300"], 124),
            (["--", "no-such-program"], 127),
            (["-d", "0", "--sim-fault", "0:ecc", "--", "true"], 3),
            ([], 2),
        ],
    )
    def test_its_own_failures_have_their_codes(self, project, arguments, code):
        run = project.cordon("exec", "-p", "cudasim", *arguments)
        assert run.code == code
        assert "cordon: " in run.err


def test_patterns_match_long_spans_and_any_letters_and_keep_to_themselves(project):
    rows = {
        "long_span": ("echo start; seq 20000; echo FAILED", r"start(.|\n)*FAILED", "mismatch"),
        "own_groups": ("echo aa", [r"(x)\1", r"(a)\1"], "mismatch"),
        "own_flags": ("echo error", ["(?i)fatal", "ERROR"], "pass"),
        "case_of_accents": ("echo ÉCHEC", "(?i)échec", "mismatch"),
        "set_of_symbols": ("echo ok ✓", "[✗✘]", "pass"),
        "hopeless": ("printf %060d 0; echo 1 2", "^(0+)+$", "task_error"),
    }
    for name, (script, pattern, _) in rows.items():
        text = json.dumps(
            {"command": ["sh", "-c", script], "fail_regex": pattern}, ensure_ascii=False
        )
        project.write(f"{name}/task.yaml", text)
    run = project.run("--retries", "0")
    assert {name: run.outcomes(name) for name in rows} == {n: [row[2]] for n, row in rows.items()}


def test_a_command_that_cannot_run_twice_is_not_failed_by_a_cross_check(project):
    for name in "abc":
        project.shell_task(name, "mkdir out || { echo ERROR; exit 1; }", fail_regex="ERROR")
    project.shell_task("z", until(journal_has(3, '"verdict":"pass"')) + "; false")
    run = project.run("-d", "0-1", "--out", "out")
    assert (run.verdicts, run.quarantined) == (dict.fromkeys("abc", "pass") | {"z": "fail"}, [])
    assert 0 < sum(len(task["cross_checks"]) for task in run.report["tasks"]) < 20


def test_a_command_never_runs_beside_itself(project):
    project.shell_task("t", "mkdir scratch && sleep 0.05 && rmdir scratch")
    run = project.run("-d", "0-2", "--each-device", "--retries", "0", platform=None)
    assert [len(task["attempts"]) for task in run.report["tasks"]] == [3, 3]
    assert run.code == 0


def test_each_device_covers_tasks_on_several_and_passes_over_the_quarantined(project):
    project.env["CORDON_STATE"] = str(project.scratch / "named")
    project.cordon("quarantine", "add", "-p", "cudasim", "1")
    project.shell_task("t", "true", devices=2)
    run = project.run("-d", "0-4", "--each-device")
    used = {id for attempt in run.task("t")["attempts"] for id in attempt["device"].split(",")}
    assert (run.code, used, run.quarantined) == (0, set("0234"), ["1"])


def test_exec_keeps_the_terminal(project):
    ours, theirs = pty.openpty()
    arguments = ("exec", "-p", "cudasim", "--", "sh", "-c", "echo seen > /dev/tty")
    process = project.start(*arguments, stdin=theirs, prefix=["setsid", "--ctty", "--wait"])
    assert project.finish(process).code == 0
    assert os.read(ours, 100) == b"seen\r\n"
    os.close(ours)
    os.close(theirs)
