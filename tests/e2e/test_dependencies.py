"""Reruns at a pin: who is blamed for a failure of a task that uses a dependency."""

import signal

import pytest
from harness import wait_for
from upstreams import (
    HEADER,
    RENAMED,
    RIGHT,
    WRONG,
    Upstream,
    culprit,
    current,
    declare,
    is_right,
    kernel_user,
    new_tiles,
    shell_user,
    trials,
)


@pytest.fixture
def tiles(project):
    return new_tiles(project)


@pytest.fixture
def broken(tiles):
    """The id of a commit after the pin that gives wrong answers."""
    return tiles.commit("Scale by three", {HEADER: WRONG})


def test_a_wrong_answer_upstream_is_pinned_and_stays_visible(project, tiles, broken):
    kernel_user(project)
    out = project.scratch / "out"
    run = project.run("--out", out)
    assert (run.code, run.verdicts) == (0, {"user": "pinned"}), run
    assert set(run.outcomes("user")) == {"mismatch"}
    assert culprit(run) == {"name": "tiles", "current": broken, "pin": tiles.pin}
    since = run.task("user")["pinned"]["since"]
    assert f"PINNED (mismatch) tiles {tiles.pin[:12]}..{broken[:12]}, since {since[:10]}" in run.out
    assert {(t["purpose"], t["outcome"]) for t in trials(run)} == {
        ("pin", "pass"),
        ("confirm", "mismatch"),
    }
    again = project.reporting("report", out)
    assert (again.report, again.out) == (run.report, run.out)
    assert project.run("--strict").code == 1


def test_since_is_remembered_until_the_task_passes_again(project, tiles, broken):
    shell_user(project)
    project.run()
    (memory,) = (project.scratch / "state/cordon/pinned").iterdir()
    memory.write_text("2020-02-03T04:05:06Z")
    tiles.commit("Still wrong")
    assert "since 2020-02-03" in project.run().task("user")["message"]
    tiles.commit("Mend", {HEADER: RIGHT})
    assert project.run().verdicts == {"user": "pass"}
    tiles.commit("Break again", {HEADER: WRONG})
    assert not project.run().task("user")["pinned"]["since"].startswith("2020")


def test_a_renamed_macro_is_pinned(project, tiles):
    tiles.commit("Rename", {HEADER: RENAMED})
    kernel_user(project)
    run = project.run()
    assert run.verdicts == {"user": "pinned"}, run
    assert run.outcomes("user") == ["build_error"]
    assert "user/kernel.cu:5" in run.task("user")["message"]
    assert [t["outcome"] for t in trials(run)] == ["pass"]


def test_a_crash_and_a_hang_are_pinned(project, broken):
    shell_user(project, "crash", f"{is_right()} || kill -SEGV $$")
    shell_user(project, "hang", f"{is_right()} || exec sleep 60", timeout="1.5s", retries=0)
    run = project.run()
    assert run.verdicts == {"crash": "pinned", "hang": "pinned"}, run
    assert run.outcomes("hang") == ["timeout"]


def test_a_failure_of_our_own_fails_and_other_tasks_are_not_rerun(project, tiles):
    tiles.commit("Comment", {HEADER: RIGHT + "/* more */\n"})
    shell_user(project, "ours", "false")
    shell_user(project, "good")
    project.shell_task("unrelated", "false")
    run = project.run()
    assert (run.code, run.verdicts) == (1, {"ours": "fail", "good": "pass", "unrelated": "fail"})
    assert f"also fails with tiles at its pin {tiles.pin[:12]}" in run.task("ours")["message"]
    assert run.task("ours")["pinned"] is None
    assert not trials(run, "unrelated")
    assert not trials(run, "good")


@pytest.mark.parametrize("pin", [None, "main"])
def test_nothing_is_rerun_without_a_pin_that_differs(project, tiles, broken, pin):
    declare(project, tiles=tiles.entry(pin=pin))
    shell_user(project)
    run = project.run()
    assert run.verdicts == {"user": "fail"}
    assert not trials(run)


@pytest.mark.parametrize("failing", ["1|2", "1|2|4|7|8", "1|2|5|6|9|10"])
def test_an_intermittent_failure_is_not_pinned(project, tiles, failing):
    tiles.commit("Harmless", {"README": "words"})
    shell_user(project, script=f"echo >>runs; case $(wc -l <runs) in {failing}) exit 1;; esac")
    run = project.run("-d", "0")
    assert run.verdicts == {"user": "fail"}, run
    assert "both passed and failed" in run.task("user")["message"]


def test_a_bad_device_is_not_blamed_on_a_commit(project, tiles):
    tiles.commit("Harmless", {"README": "words"})
    kernel_user(project)
    for fault in ("0:ecc", "0:silent"):
        run = project.run("-d", "0-1", "--sim-fault", fault)
        assert (run.verdicts, run.quarantined) == ({"user": "pass"}, ["0"]), run
        assert not trials(run)


@pytest.mark.parametrize("after", range(1, 5))
def test_a_device_that_dies_during_the_reruns_changes_no_blame(project, tiles, after):
    broken = tiles.commit("Scale by three", {HEADER: WRONG})
    tiles.commit("Later", {"README": "words"})
    shell_user(project, build=["cp", "task.yaml", "built"])
    run = project.run("--bisect", "-d", "0-1", "--sim-fault", f"0:ecc,after={after}")
    assert (run.verdicts, run.quarantined) == ({"user": "pinned"}, ["0"]), run
    assert culprit(run)["first_bad"]["id"] == broken


def test_each_device_reruns_on_one_device_that_failed(project, broken):
    shell_user(project)
    run = project.run("-d", "0-2", "--each-device")
    assert run.verdicts == {"user": "pinned"}, run
    assert len({t["device"] for t in trials(run)}) == 1


def test_the_right_one_of_two_dependencies_is_blamed(project, tiles, broken):
    other = Upstream(project.scratch / "other")
    other.commit("Harmless", {"README": "words"})
    third = Upstream(project.scratch / "third")
    third.commit("Break", {HEADER: WRONG})
    declare(project, tiles=tiles.entry(), other=other.entry(), third=third.entry())
    one = f"{is_right()} && {is_right('OTHER')}"
    shell_user(project, "first", one, uses=["tiles", "other"])
    shell_user(project, "last", one, uses=["other", "tiles"])
    shell_user(project, "two", f"{one} && {is_right('THIRD')}", uses=["third", "other", "tiles"])
    run = project.run("--bisect")
    assert set(run.verdicts.values()) == {"pinned"}, run
    assert culprit(run, "first")["name"] == culprit(run, "last")["name"] == "tiles"
    assert "other" not in run.task("first")["message"]
    blamed = run.task("two")["pinned"]["dependencies"]
    assert [(d["name"], d["first_bad"]["subject"]) for d in blamed] == [
        ("third", "Break"),
        ("tiles", "Scale by three"),
    ]


def test_a_tag_and_a_short_id_are_pins_and_the_option_wins(project, tiles):
    tiles.git("tag", "-a", "-m", "Release", "v1.0")
    broken = tiles.commit("Break", {HEADER: WRONG})
    tiles.commit("Later")
    shell_user(project)
    for pin in ("v1.0", tiles.pin[:7], "HEAD~2"):
        declare(project, tiles=tiles.entry(pin=pin, ref=None))
        assert culprit(project.run())["pin"] == tiles.pin
    assert project.run("-c", broken[:8]).verdicts == {"user": "fail"}
    assert project.run("-c", broken, "--pin-commit", "tiles=v1.0").verdicts == {"user": "pinned"}


def test_pin_first_runs_at_the_pin_alone(project, tiles, broken):
    shell_user(project)
    run = project.run("--pin-first")
    assert (run.verdicts, current(run)) == ({"user": "pass"}, tiles.pin)
    run = project.run("--pin-first", "-c", broken)
    assert run.verdicts == {"user": "fail"}
    assert run.task("user")["reproduce"].endswith(f"-c {broken} --pin-first")


def test_a_working_copy_is_the_current_version_and_is_left_alone(project, tiles):
    shell_user(project)
    (tiles.path / HEADER).write_text(WRONG)
    before = {p: p.stat().st_ctime_ns for p in tiles.path.rglob("*")}
    run = project.run("--bisect", env={"CORDON_DEP_TILES": str(tiles.path)})
    assert run.verdicts == {"user": "pinned"}, run
    assert (culprit(run)["current"], culprit(run)["pin"]) == (None, tiles.pin)
    assert "working copy" in culprit(run)["problem"]
    assert {p: p.stat().st_ctime_ns for p in tiles.path.rglob("*")} == before
    assert project.run().verdicts == {"user": "pass"}


# Like make with -MMD: it rebuilds only if the header that it read last time is newer.
LAZY_BUILD = f"""
mkdir busy || echo overlap >>overlaps
if [ ! -f built ] || [ "$(cat header)" -nt built ]; then
    echo "$CORDON_DEP_TILES/{HEADER}" >header; cat "$(cat header)" >built
fi
# Files get their times from a coarse clock, and the next version's must be later than this build.
until touch now && [ now -nt built ]; do sleep 0.01; done
sleep 0.02; rmdir busy
"""
CHECK_BUILT = f"""
cmp -s built "$CORDON_DEP_TILES/{HEADER}" && [ ! -d busy ] || echo stale >>overlaps
grep -q "SCALE 2" built
"""


@pytest.mark.parametrize("working_copy", [False, True])
def test_a_command_is_rebuilt_for_each_version_and_left_at_the_current(
    project, tiles, broken, working_copy
):
    shell_user(project, script=CHECK_BUILT, build=["sh", "-c", LAZY_BUILD])
    env = {"CORDON_DEP_TILES": str(tiles.path)} if working_copy else {}
    assert project.run("--pin-first").verdicts == {"user": "pass"}
    run = project.run("--bisect", platform=None, env=env)
    assert [task["verdict"] for task in run.report["tasks"]] == ["pinned", "pinned"], run
    assert (project.root / "user/built").read_text() == WRONG
    assert not (project.root / "user/overlaps").exists()


def test_a_command_that_runs_make_itself_is_rebuilt_when_the_upstream_moves(project, tiles):
    shell_user(project, script=LAZY_BUILD + CHECK_BUILT)
    project.write("user/Makefile", "")
    assert project.run().verdicts == {"user": "pass"}
    tiles.commit("Break", {HEADER: WRONG})
    assert project.run().verdicts == {"user": "pinned"}
    assert not (project.root / "user/overlaps").exists()


def test_four_runs_at_once_share_an_empty_cache_and_a_directory(project, tiles, broken):
    tiles.commit("Later", {HEADER: WRONG + "\n"})
    shell_user(project, script=CHECK_BUILT, build=["sh", "-c", LAZY_BUILD])
    shell_user(project, "plain")
    reports = [project.scratch / f"{i}.json" for i in range(4)]
    started = [project.start("-p", "cudasim", "--bisect", "--json", r) for r in reports]
    for process, report in zip(started, reports, strict=True):
        run = project.finish(process, report)
        assert run.verdicts == {"user": "pinned", "plain": "pinned"}, run
        assert culprit(run)["first_bad"]["id"] == broken
    assert (project.root / "user/built").read_text() == WRONG + "\n"
    assert not (project.root / "user/overlaps").exists()
    assert len(list(project.scratch.glob("cache/dependencies/*/git/objects/pack/*.pack"))) == 1


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_stopped_at_the_pin_fails_until_it_is_resumed(project, tiles, broken, stop):
    shell_user(
        project, script=f"{is_right()} && {{ [ -f waiting ] || {{ :>waiting; sleep 60; }}; }}"
    )
    out = project.scratch / "out"
    process = project.start("-p", "cudasim", "--out", out)
    wait_for((project.root / "user/waiting").exists)
    process.send_signal(stop)
    project.finish(process)
    stopped = project.reporting("report", out)
    assert stopped.verdicts == {"user": "fail"}
    assert "is not known" in stopped.task("user")["message"]
    tiles.commit("Mend", {HEADER: RIGHT})
    resumed = project.reporting("run", "--resume", out)
    assert (resumed.verdicts, current(resumed)) == ({"user": "pinned"}, broken), resumed
    assert project.reporting("run", "--resume", out).report["tasks"] == resumed.report["tasks"]


def test_an_unknown_dependency_fails_its_task_alone(project, tiles):
    project.write("typo/task.yaml", "command: ['true']\nuses: [tile]\n")
    shell_user(project)
    run = project.run()
    assert run.verdicts == {"typo": "fail", "user": "pass"}
    message = "typo/task.yaml:2: unknown dependency 'tile'; did you mean 'tiles'?"
    assert run.task("typo")["message"] == message


@pytest.mark.parametrize(
    ("keys", "arguments", "message"),
    [
        ({"pin": "0123abc"}, [], "cordon.yaml:2: the pin of tiles: '0123abc' names no commit"),
        ({}, ["-c", "v9"], "--pin-commit: the pin of tiles: 'v9' names no commit"),
        ({}, ["-c", "tile=main"], "did you mean 'tiles'?"),
        ({}, ["-c", "tiles="], "give a commit id or a tag"),
        ({"ref": "mian"}, [], "cordon.yaml:2: tiles: 'mian' names no commit"),
        ({"url": "nowhere"}, [], "there is no git repository here"),
        ({"url": None}, [], "cordon.yaml:2: 'tiles' has no `url`"),
        ({"url": "https://me:hunter2@127.0.0.1:0/x"}, [], "set CORDON_GIT_TOKEN"),
        ({"include": ["../up"]}, [], "lies outside the dependency"),
        ({"pins": "main"}, [], "did you mean 'pin'?"),
        ({"pin": None}, ["--pin-first"], "needs a pin for tiles"),
        ({}, ["--pin-first", "--bisect"], "exclude each other"),
        ({}, ["--clone-protocol", "ftp"], "ssh, https"),
    ],
)
def test_a_bad_configuration_stops_the_run_before_anything_runs(
    project, tiles, keys, arguments, message
):
    declare(project, tiles=tiles.entry(**keys))
    shell_user(project)
    project.shell_task("unrelated", ":>ran")
    run = project.run(*arguments)
    assert run.code == 2, run
    assert message in run.err
    assert "hunter2" not in run.err
    assert not (project.root / "unrelated/ran").exists()
