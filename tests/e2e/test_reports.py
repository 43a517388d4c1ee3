"""JUnit XML, GitHub's annotations and summary, the trace, and the pipeline templates."""

import itertools
import json
import random
import re
import shlex
import xml.etree.ElementTree as ElementTree
from html.parser import HTMLParser
from urllib.parse import unquote

import numpy
import pytest
from harness import MANIFEST, REPOSITORY, kernel
from standins import Host, install_sanitizer
from upstreams import HEADER, WRONG, new_tiles, shell_user

FORMATS = ("--junit", "--html", "--trace")
FLAKY = "[ -e tried ] || { touch tried; echo first try; exit 1; }"


def cases(path):
    """Expat refuses whatever is not well-formed. Each suite's counts must be those of its cases."""
    root = ElementTree.parse(path).getroot()
    for suite in root:
        assert int(suite.get("tests")) == len(suite)
        for count, tag in (("failures", "failure"), ("errors", "error"), ("skipped", "skipped")):
            assert int(suite.get(count)) == len(suite.findall(f"testcase/{tag}"))
    return {case.get("name"): case for case in root.iter("testcase")}


def elements(found):
    return {name: [e.tag for e in case if e.tag != "system-out"] for name, case in found.items()}


def junit(project, *arguments):
    project.cordon(*arguments, "--junit", "junit.xml")
    return cases(project.root / "junit.xml")


def test_junit_gives_each_verdict_its_elements_and_strict_fails_the_doubtful(project):
    tiles = new_tiles(project)
    broken = tiles.commit("Scale by three", {HEADER: WRONG})
    shell_user(project, "pinned", retries=1)
    project.shell_task("pass", "true")
    project.shell_task("flaky", FLAKY, retries=2)
    project.shell_task("fail", "echo last words; exit 1", retries=1)
    project.shell_task("skip", "exit 2", skip_code=2)
    found = junit(project, "run", "-p", "cudasim", "--out", "out")
    wanted = {
        "pass": [],
        "flaky": ["flakyFailure"],
        "fail": ["failure", "rerunFailure"],
        "skip": ["skipped"],
        "pinned": ["skipped"],
    }
    assert elements(found) == wanted
    assert found["flaky"].findtext("flakyFailure/system-out") == "first try\n"
    assert "last words\nreproduce: cordon run fail" in found["fail"].findtext("failure")
    assert f"{tiles.pin[:12]}..{broken[:12]}" in found["pinned"].find("skipped").get("message")
    assert f"pin: tiles {tiles.pin[:12]} on device" in found["pinned"].findtext("system-out")
    assert elements(junit(project, "report", "out", "--strict")) == wanted | {
        "flaky": ["failure"],
        "pinned": ["failure", "rerunFailure"],
    }


def test_junit_charges_no_task_with_a_bad_device(project):
    project.good_tasks(4)
    found = junit(project, "run", "-p", "cudasim", "-d", "0-1", "--sim-fault", "0:lost")
    assert not any(elements(found).values())
    assert any("device_error" in case.findtext("system-out", "") for case in found.values())
    found = junit(project, "run", "-p", "cudasim", "-d", "0", "--sim-fault", "0:ecc")
    assert list(elements(found).values()) == [["error"]] * 4


def test_junit_of_a_run_that_was_cut_short_is_never_all_green(project):
    project.shell_task("a", "true")
    project.run("--out", "out")
    path = project.root / "out/journal.jsonl"
    whole = path.read_text()
    for old, new in (('"tasks":1', '"tasks":2'), ('"signal":0', '"signal":15')):
        path.write_text(whole.replace(old, new))
        assert elements(junit(project, "report", "out")) == {"a": [], "the whole run": ["error"]}
    path.write_text(whole[: whole.index('{"event":"end"')])
    assert elements(junit(project, "report", "out")) == {"a": ["error"]}


def test_junit_is_valid_with_binary_names_and_200_mb_of_output(project):
    awkward = (
        b"]]></system-out>&#0;<![CDATA[ \x1b[31mred\x1b[0m \xef\xbf\xbe\xef\xbf\xbf\xed\xa0\x80"
    )
    project.write("noise", random.Random(1).randbytes(1_000_000) + bytes(range(256)) + awkward)
    flood = "echo HEAD; for i in $(seq 200); do cat ../noise; done; echo TAIL; exit 1"
    project.shell_task("flood", flood, retries=0)
    project.shell_task("a<b>&\"'\x01\uffff", "tail -c 2000 ../noise; exit 1", retries=1)
    found = junit(project, "run", "-p", "cudasim")
    assert set(found) == {"flood", "a<b>&\"'\\x01\ufffd"}
    kept = found["flood"].findtext("system-out")
    assert re.search(
        r"\nHEAD\n.*left out.*\]\]></system-out>&#0;<!\[CDATA\[ red .*TAIL", kept, re.S
    )
    assert (project.root / "junit.xml").stat().st_size < 500_000


def test_cordon_report_gives_the_same_files_as_the_run(project):
    project.kernel_task("wrong", kernel("if (i < n) y[i] = x[i];"))
    project.shell_task("flaky", FLAKY)

    def into(directory):
        return [word for option in FORMATS for word in (option, f"{directory}/{option[2:]}")]

    project.run("-d", "0-2", "--sim-fault", "1:ecc", "--out", "out", *into("live"))
    assert project.cordon("report", "out", *into("later")).code == 1
    for option in FORMATS:
        live, later = (project.root / when / option[2:] for when in ("live", "later"))
        assert b"wrong" in live.read_bytes()
        assert live.read_bytes() == later.read_bytes()
    assert project.cordon("report", REPOSITORY / "tests/stored/journal-1", *into("old")).code == 1
    assert elements(cases(project.root / "old/junit"))["flaky"] == ["flakyFailure"]


def test_one_report_that_cannot_be_written_costs_no_other(project):
    project.shell_task("t", "true")
    run = project.cordon("run", "-p", "cudasim", "--junit", "/dev/full", "--trace", "-")
    assert run.code == 2
    assert json.loads(run.out)["traceEvents"]
    assert "No space left" in run.err


def test_the_trace_has_builds_attempts_and_probes_that_never_overlap(project):
    project.good_tasks(3)
    project.shell_task("built", "true", build=["sleep", "0.2"])
    project.shell_task("pair", "sleep 0.1", devices=2)
    project.run("-d", "0-2", "--sim-fault", "2:ecc", "--trace", "trace.json")
    events = json.loads((project.root / "trace.json").read_text())["traceEvents"]
    names = {e["tid"]: e["args"]["name"] for e in events if e["name"] == "thread_name"}
    slices = sorted((e for e in events if e["ph"] == "X"), key=lambda e: (e["tid"], e["ts"]))
    seen = {(names[e["tid"]], e["cat"], e["name"], e["args"]["outcome"]): e for e in slices}
    assert {key[2] for key in seen if key[0] == "builds"} == {"good0", "good1", "good2", "built"}
    assert seen["builds", "build", "built", "pass"]["dur"] >= 200_000
    for device in ("cudasim device 0", "cudasim device 1"):
        probe, pair = (
            seen[device, "probe", "probe", "pass"],
            seen[device, "attempt", "pair", "pass"],
        )
        assert probe["dur"] > 0
        assert pair["dur"] >= 98_000
    assert "ECC" in seen["cudasim device 2", "probe", "probe", "device_error"]["args"]["message"]
    assert ("cudasim device 2", "device", "quarantined", "quarantined") in seen
    for a, b in itertools.pairwise(slices):
        assert a["tid"] != b["tid"] or a["ts"] + a["dur"] <= b["ts"]


@pytest.mark.parametrize("shape", [[77], [1000, 1], [3, 50, 131], [1500, 1500]])
def test_the_map_of_a_mismatch_agrees_with_the_saved_tensors(project, shape):
    count = int(numpy.prod(shape))
    manifest = MANIFEST.replace("n: 1000", f"n: {count}").replace("[n]", str(shape))
    wrong = "i == 5 || (i > n / 2 && i % 7 < 2) || i > n / 8 * 7"
    source = kernel(f"if (i < n) y[i] = 2 * x[i] + ({wrong});")
    project.kernel_task("t", source, manifest + "retries: 0\n")
    project.run("--out", "out", "-d", "0", "--sim-checks", "off")
    events = map(json.loads, (project.root / "out/journal.jsonl").read_text().splitlines())
    found = next(event["map"] for event in events if "map" in event)
    saved = next(project.root.glob("out/logs/*.tensors"))
    differs = abs(numpy.load(saved / "y.got.npy") - numpy.load(saved / "y.want.npy")) > 0.5
    matrix = numpy.atleast_2d(differs.squeeze())
    matrix = matrix.reshape(-1, matrix.shape[-1])
    assert (found["tensor"], found["shape"], found["matrix"]) == ("y", shape, list(matrix.shape))

    def level(cell):
        return "9" if cell.all() else str(int(numpy.ceil(8 * cell.mean())))

    tall, wide = found["cell"]
    assert found["rows"] == [
        "".join(level(matrix[r : r + tall, c : c + wide]) for c in range(0, matrix.shape[1], wide))
        for r in range(0, matrix.shape[0], tall)
    ]
    assert 64 < len("".join(found["rows"])) <= 1024


def on_github(project, *arguments, **options):
    """The run, the workflow commands that GitHub would find in its output, and the summary."""
    summary = project.scratch / "summary.md"
    summary.write_text("earlier\n")
    env = {
        "GITHUB_ACTIONS": "true",
        "GITHUB_WORKSPACE": str(project.scratch),
        "GITHUB_STEP_SUMMARY": str(summary),
    }
    run = project.cordon(*arguments, env=env, **options)
    assert "##[" not in run.out + run.err
    commands = []
    for line in (run.out + run.err).split("\n"):
        if match := re.match(r"\s*::(\S*?)(?: (.*?))?::(.*)", line):
            pairs = (pair.split("=", 1) for pair in (match[2] or "").split(",") if pair)
            properties = {key: unquote(value) for key, value in pairs}
            commands.append(properties | {"level": match[1], "message": unquote(match[3])})
    return run, commands, summary.read_text()


def test_annotations_name_file_and_line_from_the_workspace(project):
    project.write("cordon.yaml", "roots: [tasks]\n")
    project.kernel_task("tasks/a b,c", kernel("y[i] = undeclared;"))
    project.shell_task("tasks/flaky", FLAKY, retries=2)
    project.shell_task("tasks/good", "true")
    project.shell_task("tasks/slow", "sleep 60", timeout=0.05, retries=0)
    arguments = ("run", "-p", "cudasim", "--out", project.scratch / "out")
    _, commands, summary = on_github(project, *arguments, cwd=project.root / "tasks")
    assert [(c["level"], c["file"], c["line"], c["title"]) for c in commands] == [
        ("error", "project/tasks/a b,c/kernel.cu", "5", "tasks/a b,c on cudasim: fail"),
        ("error", "project/tasks/slow/task.yaml", "1", "tasks/slow on cudasim: fail"),
        ("warning", "project/tasks/flaky/task.yaml", "1", "tasks/flaky on cudasim: flaky"),
    ]
    assert "\nfirst try\nreproduce: " in commands[2]["message"]
    assert summary.startswith("earlier\n\n### cordon: 1 passed, 2 failed, 1 flaky in ")
    assert "undeclared" in summary
    _, commands, _ = on_github(project, "report", project.scratch / "out", "--strict")
    assert [command["level"] for command in commands] == ["error"] * 3
    assert "::" not in project.cordon("report", project.scratch / "out").out


def test_a_bad_device_is_annotated_at_no_file(project):
    project.shell_task("t", "true")
    for devices, level in (("0", "error"), ("0-1", "warning")):
        _, (command,), summary = on_github(
            project, "-p", "cudasim", "-d", devices, "--sim-fault=0:ecc"
        )
        assert (command["level"], "file" in command) == (level, False)
        assert "QUARANTINED cudasim device 0" in command["message"]
        assert "QUARANTINED cudasim device 0" in summary


def test_many_failures_stay_within_githubs_limits(project):
    for i in range(60):
        project.shell_task(f"t{i}", "head -c 9000 /dev/zero | tr '\\0' '<'; exit 1", retries=0)
    _, commands, summary = on_github(project, "run", "-p", "cudasim")
    assert [command["level"] for command in commands] == ["error"] * 10 + ["notice"]
    assert commands[-1]["message"].startswith("50 more")
    assert len(summary) < 256 * 1024
    assert f"{60 - summary.count('<details')} more did not pass" in summary


@pytest.mark.parametrize("to_output", [(), ("--junit", "-"), ("--html", "-"), ("--trace", "-")])
def test_a_task_cannot_issue_workflow_commands_or_write_markup(project, to_output):
    noise = "::notice::a\n\r::notice::b\n\t::notice::c ##[error]d %0A\n\n</pre><h1>e</h1>\n# f\n"
    project.write("noise", noise)
    for name in ("\t::notice::g", "\u2003::notice::h<img>"):
        project.shell_task(name, "cat ../noise; exit 1", retries=0)
    _, commands, summary = on_github(project, "run", "-p", "cudasim", *to_output)
    assert [command["level"] for command in commands] == ["error"] * 2
    assert " %0A\n" in commands[0]["message"]
    tags = set()
    parser = HTMLParser()
    parser.handle_starttag = lambda tag, attributes: tags.add(tag)
    parser.feed(summary)
    assert tags == {"details", "summary", "b", "code", "pre"}
    assert all(line.startswith("<") for line in summary.splitlines()[3:] if line)


@pytest.mark.parametrize("template", ["github.yml", "gitlab.yml"])
def test_the_templates_commands_run_and_leave_the_files_that_they_name(project, template):
    project.shell_task("t", "true")
    Host(project, "libcuda.so.1").install({})
    install_sanitizer(project)
    text = (REPOSITORY / "ci/templates" / template).read_text()
    commands = re.findall(r"cordon (run .*(?:\n +--.*)*)", text)
    assert len(commands) == 4
    for command in commands:
        words = shlex.split(command)
        run = project.cordon(*words)
        assert run.code == 0, run
        for option, path in itertools.pairwise(words):
            if option in FORMATS:
                (project.root / path).unlink()


def test_merged_shards_keep_their_logs_and_devices_and_a_missing_one_is_an_error(project):
    for name in "ab":
        project.shell_task(name, f"echo words of {name} $((6 * 7)); exit 1", retries=0)
    for shard in (1, 2):
        env = {"SLURMD_NODENAME": f"node{shard}"}
        project.run("-d", "0", "--shard", f"{shard}/2", "--out", f"out{shard}", env=env)
    found = junit(project, "report", "out1", "out2", "--trace", "trace.json")
    assert all(f"words of {name} 42" in found[name].findtext("system-out") for name in "ab")
    events = json.loads((project.root / "trace.json").read_text())["traceEvents"]
    assert {e["args"]["name"] for e in events if e["ph"] == "M"} == {
        "cudasim device node1:0",
        "cudasim device node2:0",
    }
    assert sorted(elements(junit(project, "report", "out1")).values()) == [["error"], ["failure"]]
