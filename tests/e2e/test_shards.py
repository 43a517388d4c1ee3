"""--shard, and `cordon report` of several runs."""

import json
import random
import shutil
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

import pytest
from harness import kernel, wait_for


def share(project, shard, *arguments, **options):
    listed = project.reporting("list", "--shard", shard, *arguments, **options)
    assert listed.code == 0, listed
    return [(task["name"], task["platform"]) for task in listed.report["tasks"]]


def names(project, count, *arguments):
    shares = (share(project, f"{i + 1}/{count}", *arguments) for i in range(count))
    return [{name for name, _ in rows} for rows in shares]


def run_shard(project, shard, out, *arguments, host="h", **options):
    env = {"SLURMD_NODENAME": host}
    return project.run("--shard", shard, "--out", out, *arguments, env=env, **options)


def write_durations(project, seconds):
    tasks = [
        {"name": name, "platform": "cuda", "attempts": [{"outcome": "pass", "seconds": time}]}
        for name, time in seconds.items()
    ]
    return project.write("times.json", json.dumps({"tasks": tasks}))


@pytest.fixture
def six(project):
    for i in range(6):
        project.shell_task(f"t{i}", f"echo I am t{i}; test ! -e broken")
    return project


def test_shards_are_even_and_hold_every_task_once_with_all_its_platforms(project):
    for i in range(11):
        project.shell_task(f"t{i}", "true")
    shares = [share(project, f"{i}/4") for i in (1, 2, 3, 4)]
    whole = share(project, "1/1")
    assert len(whole) == 22 and sorted(row for rows in shares for row in rows) == sorted(whole)
    assert sorted(len({name for name, _ in rows}) for rows in shares) == [2, 3, 3, 3]


def test_the_split_is_the_same_whatever_the_host_has_or_remembers(six):
    six.shell_task("t0", "true", requires={"env": ["ONLY_HERE"]})
    six.shell_task("t3", "sleep 0.2; false", retries=0)
    before = [share(six, f"{i}/3") for i in (1, 2, 3)]
    assert six.run().verdicts["t0"] == "skip"
    elsewhere = shutil.copytree(six.root, six.scratch / "elsewhere")
    for place in (six.root, elsewhere):
        after = [share(six, f"{i}/3", cwd=place, env={"ONLY_HERE": "1"}) for i in (1, 2, 3)]
        assert after == before


def test_durations_balance_the_shards(project):
    chance = random.Random(7)
    seconds = {f"t{i}": chance.expovariate(1 / 10) for i in range(60)}
    for name in seconds:
        project.shell_task(name, "true")
    times = write_durations(project, seconds)

    def longest(*arguments):
        shards = names(project, 4, *arguments)
        assert sorted(name for shard in shards for name in shard) == sorted(seconds)
        return max(sum(seconds[name] for name in shard) for shard in shards)

    assert longest("--durations", times) < 1.01 * sum(seconds.values()) / 4 < longest()


def test_a_report_gives_the_durations_and_a_new_task_costs_the_mean(six):
    report = six.run().report
    for task in report["tasks"]:
        task["attempts"][0]["seconds"] = 60 if task["name"] == "t3" else 0
    times = six.write("times.json", json.dumps(report))
    for i in range(7):
        six.shell_task(f"new{i}", "true")
    long, rest = names(six, 2, "-p", "cudasim", "--durations", times)
    assert "t3" in long and len({name for name in rest if name.startswith("new")}) in (6, 7)


@pytest.mark.parametrize(
    ("text", "message"),
    [(None, "unable to open"), ("{\n!", "times.json:2:"), ("{}", "there is no list of `tasks`")],
)
def test_durations_that_cannot_be_read_are_refused(six, text, message):
    if text:
        six.write("times.json", text)
    run = six.run("--shard", "1/2", "--durations", "times.json")
    assert run.code == 2 and message in run.err and "--json of an earlier run" in run.err


def test_ctest_tests_that_need_each_other_share_a_shard(project):
    tests = "".join(f"add_test({name} true)\n" for name in ("a", "b", "c", "setup", "x", "y"))
    project.write(
        "tree/CTestTestfile.cmake",
        tests + "set_tests_properties(setup PROPERTIES FIXTURES_SETUP f)\n"
        "set_tests_properties(a b PROPERTIES FIXTURES_REQUIRED f)\n",
    )
    assert names(project, 2, "--ctest", "tree") == [{"setup", "a", "b"}, {"c", "x", "y"}]


def test_a_shard_with_no_work_passes_unless_none_has_any(project):
    project.shell_task("works", "true")
    project.shell_task("skipped", "true", platforms=["hip"])
    runs = [run_shard(project, f"{i}/3", f"out{i}") for i in (1, 2, 3)]
    assert [run.verdicts for run in runs] == [{"works": "pass"}, {"skipped": "skip"}, {}]
    assert [run.code for run in runs] == [0, 0, 0]
    assert project.reporting("report", "out1", "out2", "out3").code == 0
    assert project.reporting("report", "out1", "out2").code == 3
    assert project.run("--shard", "1/3", "-k", "skipped").code == 4
    assert project.run("--shard", "1/3", "-k", "nothing").code == 4


def test_merged_shards_say_what_one_run_would_even_when_moved(six):
    six.write("t4/broken", "")
    for i in (1, 2, 3):
        run_shard(six, f"{i}/3", f"out/{i}", "-d", 0, host="ab"[i % 2])
    moved = (six.root / "out").rename(six.scratch / "artifacts")
    merged = six.reporting("report", moved / "3", moved / "1", moved / "2", moved / "1")
    assert merged.code == merged.report["exit_code"] == 1
    assert list(merged.verdicts.items()) == sorted(six.run().verdicts.items())
    assert merged.report["directory"] == str(moved)
    assert [device["id"] for device in merged.report["devices"]] == ["b:0", "a:0", "b:0#2"]
    for task, device in zip(merged.report["tasks"], ["b:0", "a:0", "b:0#2"] * 2, strict=True):
        for attempt in task["attempts"]:
            assert attempt["device"] == device
            assert Path(attempt["log"]).read_text() == f"I am {task['name']}\n"
    assert set(merged.outcomes("t4")) == {"crash"}


def test_a_missing_shard_is_exit_3_and_named_with_its_tasks(six):
    for i in (1, 3):
        assert run_shard(six, f"{i}/3", f"out{i}").code == 0
    for given in (["out1", "out3"], ["out1", "out2", "out3"]):
        merged = six.reporting("report", *given)
        assert merged.code == 3 and "shard 2/3 is missing" in merged.out
        assert [name for name, v in merged.verdicts.items() if v == "not_run"] == ["t1", "t4"]
    assert "shard 2/3, 3/3" in six.cordon("report", "out1").out
    run_shard(six, "2/3", "out2")
    assert six.cordon("report", "out1", "out2", "out3").code == 0
    mistake = six.cordon("report", "out1", "out2", "out3", "out4")
    assert mistake.code == 2 and "out4" in mistake.err


@pytest.mark.parametrize(
    "difference",
    [
        ["--seed", 2],
        ["--all"],
        ["-k", "good[01]"],
        ["--shard", "2/3"],
        ["--durations", "times.json"],
    ],
    ids=str,
)
def test_shards_of_different_runs_are_refused(project, difference):
    project.good_tasks(3)
    write_durations(project, {"good0": 1, "good1": 1, "good2": 9})
    run_shard(project, "1/2", "one")
    assert run_shard(project, "2/2", "other", *difference).code == 0
    merged = project.reporting("report", "one", "other")
    assert merged.code == 2 and "are not shards of one run" in merged.err and not merged.report


@pytest.mark.parametrize("edited", ["common/factor.h", "common/golden.c", "t/go.sh", "t/task.yaml"])
def test_shards_of_different_sources_are_refused_wherever_the_project_lies(project, edited):
    project.good_tasks(1)
    project.write("common/kernel.cu", kernel(head='#include "factor.h"'))
    project.write("common/factor.h", "")
    project.write("t/task.yaml", "command: [sh, go.sh]\n")
    project.write("t/go.sh", "date +%N > output\n")
    run_shard(project, "2/2", project.scratch / "one")
    project.root = project.root.rename(project.scratch / "elsewhere")
    run_shard(project, "1/2", "same")
    assert project.cordon("report", "../one", "same").code == 0
    project.write(edited, (project.root / edited).read_text() + "\n")
    run_shard(project, "1/2", "other")
    for arguments in (["report", "../one", "other"], ["run", "--resume", "same"]):
        refused = project.cordon(*arguments)
        assert refused.code == 2 and "sources differ" in refused.err, refused


def test_shards_of_different_commits_are_refused(six):
    git = ["git", "-C", six.root, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    run_shard(six, "1/3", "exported")
    subprocess.run([*git, "init", "-q"], check=True)
    for i in (2, 3):
        subprocess.run([*git, "commit", "-q", "--allow-empty", "-m", str(i)], check=True)
        run_shard(six, f"{i}/3", f"out{i}")
    refused = six.cordon("report", "exported", "out2", "out3")
    assert refused.code == 2 and "the commits are" in refused.err, refused
    run_shard(six, "2/3", "out2")
    assert six.cordon("report", "exported", "out2", "out3").code == 0


def test_runs_of_different_tasks_merge_but_cannot_fill_each_others_gaps(six):
    for platform in ("cudasim", "hipsim"):
        six.run("--out", platform, "-d", 0, platform=platform)
        for i in (1, 2):
            run_shard(six, f"{i}/2", f"{platform}{i}", platform=platform)
    whole = six.reporting("report", "cudasim", "hipsim")
    assert (whole.code, len(whole.report["tasks"])) == (0, 12)
    assert whole.task("t0", "hipsim")["attempts"][0]["device"] == "hipsim:0"
    assert six.cordon("report", "cudasim1", "cudasim2", "hipsim1", "hipsim2").code == 0
    assert six.cordon("report", "cudasim1", "hipsim2").code == 3
    assert six.cordon("report", "cudasim", "cudasim1").code == 2


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_later_try_fills_the_gaps_of_an_earlier_and_hides_no_failure(project, number):
    project.shell_task("a", "test -e ../b/begun", retries=0)
    project.shell_task("b", "test -e begun || { touch begun; sleep 99; }")
    first = project.start(
        *("-p", "cudasim", "-d", 0, "--shard", "1/1", "--out", "first"), stdout=subprocess.DEVNULL
    )
    wait_for((project.root / "b/begun").exists)
    wait_for(lambda: project.reporting("report", "first").verdicts["a"] == "fail")
    first.send_signal(number)
    project.finish(first)
    assert run_shard(project, "1/1", "second").code == 0
    for order in (["first", "second"], ["second", "first"]):
        merged = project.reporting("report", *order)
        assert (merged.code, merged.verdicts) == (1, {"a": "fail", "b": "pass"})
        assert merged.outcomes("b") == ["interrupted", "pass"]


def test_a_shard_that_is_cut_anywhere_is_never_complete_and_can_be_resumed(six):
    for i in (1, 2):
        run_shard(six, f"{i}/2", f"out{i}", "-d", 0)
    journal = six.root / "out2/journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    last_verdict = max(i for i, line in enumerate(lines) if '"event":"verdict"' in line)
    for kept in range(last_verdict + 1):
        journal.write_text("".join(lines[:kept]))
        merged = six.reporting("report", "out1", "out2")
        assert (merged.code, len(merged.verdicts)) == (3, 6), kept
        if kept < 2:
            assert "start it again" in six.cordon("run", "--resume", "out2").err
    assert six.reporting("run", "--resume", "out2").code == 0
    assert six.reporting("report", "out1", "out2").code == 0


def test_every_format_shows_the_logs_and_the_gaps_of_a_merge(six):
    six.write("t1/broken", "")
    for i in (1, 2):
        run_shard(six, f"{i}/3", f"out{i}", "-d", 0, host=f"host{i}")
    six.cordon("report", "out1", "out2", "--junit=j.xml", "--html=p.html", "--trace=t.json")
    cases = ElementTree.parse(six.root / "j.xml").findall(".//testcase")
    errors = [case.find("error").get("message") for case in cases if case.findall("error")]
    assert len(cases) == 6 and errors == ["shard 3/3 is missing"] * 2
    assert "I am t1" in (six.root / "p.html").read_text()
    assert all(f"host{i}:0" in (six.root / "t.json").read_text() for i in (1, 2))


def test_failed_narrows_each_shard_and_leaves_no_gap_in_the_merge(six):
    broken = six.write("t3/broken", "")
    assert six.run().code == 1
    broken.unlink()
    runs = [run_shard(six, f"{i}/2", f"out{i}", "--failed") for i in (1, 2)]
    assert [(run.code, run.verdicts) for run in runs] == [(0, {}), (0, {"t3": "pass"})]
    merged = six.reporting("report", "out1", "out2", "--trace=t.json")
    assert (merged.code, merged.verdicts) == (0, {"t3": "pass"})


def test_shards_in_which_nothing_changed_merge_as_one_run_would_end(project):
    project.good_tasks(2)
    assert project.run("--changed").code == 0
    whole = project.run("--changed")
    for i in (1, 2):
        assert run_shard(project, f"{i}/2", f"out{i}", "--changed").code == 0
    merged = project.reporting("report", "out1", "out2")
    assert (merged.code, merged.verdicts) == (whole.code, whole.verdicts)
    assert not merged.outcomes("good0")


def test_a_damaged_list_of_shards_is_refused(six):
    run_shard(six, "1/2", "out")
    journal = six.root / "out/journal.jsonl"
    journal.write_text(journal.read_text().replace('"count":2', '"count":1'))
    merged = six.cordon("report", "out")
    assert merged.code == 2 and "is damaged" in merged.err


def test_a_quoted_number_in_durations_is_refused(six):
    task = {"name": "t", "platform": "cudasim", "attempts": [{"seconds": "12.5"}]}
    six.write("times.json", json.dumps({"tasks": [task]}))
    refused = six.cordon("list", "--shard", "1/2", "--durations", "times.json")
    assert refused.code == 2 and "times.json: an attempt of 't' has no number" in refused.err


def test_shards_with_different_uncommitted_sources_are_refused(six):
    git = ["git", "-C", six.root, "-c", "user.name=t", "-c", "user.email=t@example.org"]
    six.write("src/library.py", "")
    six.write("timings.csv", "")
    for words in (["init", "-q"], ["add", "."], ["commit", "-q", "-m", "Begin"]):
        subprocess.run([*git, *words], check=True)
    run_shard(six, "1/2", "one")
    six.write("timings.csv", "a test wrote this")
    run_shard(six, "2/2", "same")
    assert six.cordon("report", "one", "same").code == 0
    six.write("src/library.py", "edited = True")
    run_shard(six, "2/2", "other")
    refused = six.cordon("report", "one", "other")
    assert refused.code == 2 and "sources differ" in refused.err
