"""`cordon eval` as a long-lived process: JSON lines in and out."""

import json
import signal
import subprocess

import pytest
from candidates import RIGHT, WRONG, host
from harness import kernel


def serve(project, *arguments):
    project.kernel_task("task")
    return project.start("eval", "task", "-", "--reward", 1, *arguments, stdin=subprocess.PIPE)


def send(process, request):
    process.stdin.write(json.dumps(request) + "\n")
    process.stdin.flush()


def ask(process, request):
    send(process, request)
    return json.loads(process.stdout.readline())


def test_each_line_is_answered_before_the_next_is_sent(project, platform):
    project.write("on disk.cu", RIGHT)
    process = serve(project, "-p", platform)
    call = {"function": "solve", "args": ["n", "x", "y"]}
    answers = [
        ask(process, request)
        for request in (
            {"id": {"step": 1}, "source": WRONG},
            {"id": "right", "source": RIGHT + "// é\n"},
            {"path": "on disk.cu"},
            {"id": 4, "source": host(), "call": call},
            {"id": 5, "source": WRONG},
        )
    ]
    assert [(a["id"], a["line"], a["name"], a["verdict"], a["reward"]) for a in answers] == [
        ({"step": 1}, 1, "stdin:1", "fail", 0),
        ("right", 2, "right", "pass", 1),
        (None, 3, "on disk.cu", "pass", 1),
        (4, 4, "stdin:4", "pass", 1),
        (5, 5, "stdin:5", "fail", 0),
    ]
    assert "--seed" not in json.dumps(answers)
    run = project.finish(process)
    assert (run.code, run.out) == (1, "")
    assert "3 passed, 2 failed" in run.err


def test_a_candidate_inherits_nothing_from_an_earlier_run_in_its_directory(project):
    for source, verdict in ((RIGHT, "pass"), ("", "fail")):
        process = serve(project, "--out", "out")
        assert ask(process, {"source": source})["verdict"] == verdict
        project.finish(process)


def test_a_bad_line_gets_an_answer_and_the_rest_go_on(project):
    process = serve(project)
    lines = [
        "\ufeff" + json.dumps({"source": RIGHT}) + "\r",
        "",
        "{nonsense",
        '{"id": 7, "sorce": ""}',
        '{"path": "gone.cu"}',
        "[1]",
        json.dumps({"source": " " * (17 << 20)}),
        json.dumps({"source": RIGHT}),
    ]
    out, _ = process.communicate("\n".join(lines))
    answers = {a["line"]: a for a in map(json.loads, out.splitlines())}
    assert {line: a["reward"] for line, a in answers.items()} == dict.fromkeys(range(3, 8)) | {
        1: 1,
        8: 1,
    }
    assert answers[4]["id"] == 7
    for line, words in {
        3: "write one JSON object to a line",
        4: "did you mean 'source'?",
        5: "gone.cu: No such file",
        6: 'write {"path"',
        7: "longer than 16 MiB",
    }.items():
        assert answers[line]["message"].startswith(f"stdin:{line}: ")
        assert words in answers[line]["message"]


def test_all_lines_may_be_written_before_any_is_read(project):
    with (project.scratch / "summary").open("w") as summary:
        project.kernel_task("task")
        process = project.start("eval", "task", stdin=subprocess.PIPE, stderr=summary)
        for i in range(400):
            send(process, {"id": "x" * 2000, "path": f"gone{i}.cu"})
        assert len(process.communicate()[0].splitlines()) == 400


def test_no_line_blames_a_candidate_while_its_device_is_in_doubt(project):
    process = serve(project, "-d", "0-1", "--sim-fault", "0:silent")
    answers = [ask(process, {"id": i, "source": RIGHT}) for i in range(4)]
    assert [(a["id"], a["verdict"]) for a in answers] == [(i, "pass") for i in range(4)]
    assert "QUARANTINED cudasim device 0" in project.finish(process).err


@pytest.mark.parametrize("devices", ["0", "0-1"])
def test_a_file_may_be_written_over_once_it_is_answered(project, devices):
    process = serve(project, "-d", devices)
    answers = []
    for source in (RIGHT, WRONG, "nonsense", WRONG, RIGHT):
        project.write("current.cu", source)
        answers.append(ask(process, {"id": 1767312000.1234567, "path": "current.cu"}))
    assert [(a["line"], a["reward"]) for a in answers] == [(1, 1), (2, 0), (3, 0), (4, 0), (5, 1)]
    assert answers[0]["id"] == 1767312000.1234567
    run = project.finish(process)
    assert (run.out, "QUARANTINED" in run.err) == ("", False)
    assert "2 passed, 3 failed" in run.err


def test_a_candidate_that_turns_wrong_later_does_not_condemn_the_only_device(project):
    process = serve(project, "-d", "0")
    body = 'if (access("turned", F_OK)) twice<<<4, 256>>>(n, x, y);'
    call = {"function": "solve", "args": ["n", "x", "y"]}
    assert ask(process, {"source": host(body, "#include <unistd.h>"), "call": call})["reward"] == 1
    project.write("turned", "")
    assert [ask(process, {"source": s})["reward"] for s in (WRONG, RIGHT)] == [0, 1]
    assert "QUARANTINED" not in project.finish(process).err


def test_a_signal_answers_what_is_left(project):
    process = serve(project, "-d", "0")
    assert ask(process, {"source": RIGHT})["verdict"] == "pass"
    send(process, {"id": "endless", "source": kernel("for (volatile int k = 1; k;);")})
    assert ask(process, {"path": "gone.cu"})["line"] == 3
    process.send_signal(signal.SIGTERM)
    answer = json.loads(process.stdout.readline())
    assert (answer["id"], answer["verdict"], answer["reward"]) == ("endless", "not_run", None)
    assert project.finish(process).code == 128 + signal.SIGTERM


def test_it_stops_when_nobody_reads(project):
    process = serve(project)
    process.stdout.close()
    send(process, {"source": RIGHT})
    assert "1 passed" in process.stderr.read()
    process.wait()
