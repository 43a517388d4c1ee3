"""What a run prints, on a terminal and in a log."""

import contextlib
import json
import os
import pty
import re

import pytest
from harness import until


@pytest.fixture(autouse=True)
def tasks(project):
    project.shell_task("good", until("[ ! -e held ]"))
    project.shell_task("bad", "echo the last words; exit 1")
    project.shell_task("skipped", "exit 2", skip_code=2)


def on_terminal(project, env):
    """The task `good` runs until a status line has shown it."""
    held = project.write("good/held", "")
    ours, theirs = pty.openpty()
    process = project.start(
        "-p", "cudasim", "-t", "30", stdout=theirs, stderr=theirs, env={"TERM": "xterm"} | env
    )
    os.close(theirs)
    shown = b""
    with contextlib.suppress(OSError):
        while chunk := os.read(ours, 4096):
            shown += chunk
            if re.search(rb"\[\d/3\].*good", shown):
                held.unlink(missing_ok=True)
    os.close(ours)
    assert process.wait() == 1
    return shown.decode()


def test_a_log_gets_plain_lines_then_details_then_the_table_and_totals(project):
    run = project.run("-d", "0")
    assert "\x1b" not in run.out + run.err
    assert "\r" not in run.out + run.err
    assert re.search(r"^pass +good on cudasim device 0, ", run.err, re.M)
    assert re.search(
        r"FAIL bad on cudasim\n.*exited with status 1\n  \| the last words\n(?s:.*)"
        r"TASK +PLATFORM +DEVICE +ATTEMPT +TIME +RESULT\n"
        r"bad +cudasim +0 +2 +[\d.]+ s +FAIL \(crash\)\n"
        r"good +cudasim +0 +1 +[\d.]+ s +PASS\n"
        r"skipped .* SKIP (?s:.*)\n1 passed, 1 failed, 1 skipped in [\d.]+ s\n$",
        run.out,
    ), run


def test_a_terminal_gets_live_progress_and_colour_unless_no_color_is_set(project):
    colour = r"\x1b\[[\d;]+m"
    shown = on_terminal(project, {})
    assert re.search(r"\[\d/3\].*good", shown)
    assert re.search(colour, shown)
    shown = on_terminal(project, {"NO_COLOR": "1"})
    assert re.search(r"\[\d/3\]", shown)
    assert not re.search(colour, shown)


def test_users_text_stays_text(project):
    name = "::error::a\x1b[2J\n::b"
    noise = r"printf '::add-mask::x\n\r::stop\n\033]0;title\007 ##[error]y \377\0'; exit 1"
    project.shell_task(name, noise)
    run = project.run()
    assert run.verdicts[name] == "fail"
    printed = run.out + run.err
    assert not re.search(r"^\s*::|##\[|[\x00-\x08\x0b-\x1f]", printed, re.M), printed


def test_json_can_go_to_standard_output_and_holds_no_secret(project):
    run = project.cordon("-p", "cudasim", "--json", "-", "--out", "out", env={"TOKEN": "hunter2"})
    report = json.loads(run.out)
    assert (report["schema"], report["exit_code"], run.code) == (1, 1, 1)
    assert {"platform", "id", "uuid", "state", "reason"} <= set(report["devices"][0])
    assert "1 failed" in run.err
    assert "hunter2" not in run.out + run.err + (project.root / "out/journal.jsonl").read_text()


@pytest.mark.parametrize(
    "command", ["run", "list", "build", "init", "report", "quarantine", "exec"]
)
def test_each_command_has_help_with_an_example(project, command):
    assert command in project.cordon("--help").out
    run = project.cordon(command, "--help")
    assert run.code == 0
    assert f"Examples:\n  cordon {command}" in run.out
