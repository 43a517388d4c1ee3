"""--bisect."""

import pytest
from upstreams import (
    HEADER,
    RENAMED,
    RIGHT,
    WRONG,
    count_kernel_builds,
    culprit,
    declare,
    is_right,
    kernel_user,
    new_tiles,
    shell_user,
    trials,
)

QUICK = ("--bisect", "--sim-checks", "off")


@pytest.fixture
def tiles(project):
    return new_tiles(project)


def edits(*texts):
    """Each text as a change to the header, made unlike any other."""
    return [(HEADER, f"{text}/* {i} */\n") for i, text in enumerate(texts)]


def tried(run):
    return {t["commits"]["tiles"] for t in trials(run, purpose="bisect")}


@pytest.mark.unsanitized
def test_a_break_among_1000_commits_takes_12_builds_and_then_none(project, tiles):
    commits = tiles.commit_many(edits(*[RIGHT] * 617, *[WRONG] * 383))
    kernel_user(project)
    builds = count_kernel_builds(project)
    run = project.run(*QUICK)
    assert culprit(run)["first_bad"]["id"] == commits[617], run
    assert f'{commits[617]} "Change 617"' in run.out
    assert 10 <= builds() <= 12
    checkouts = list(project.scratch.glob("cache/dependencies/*/.checkouts/*"))
    assert culprit(project.run(*QUICK))["first_bad"]["id"] == commits[617]
    assert builds() == 0

    tiles.commit("One more")
    project.run("--sim-checks", "off")
    assert len(checkouts) > 10
    assert 8 <= len(list(project.scratch.glob("cache/dependencies/*/.checkouts/*"))) <= 9


def test_commits_that_change_nothing_the_task_reads_cost_no_run(project, tiles):
    noise = [(f"include/other{i % 3}.h", f"/* {i} */") for i in range(20)]
    start = [("include/inner.h", RIGHT), (HEADER, '#include "inner.h"\n')]
    commits = tiles.commit_many([*noise, *start, *noise, ("include/inner.h", WRONG), *noise])
    kernel_user(project)
    run = project.run(*QUICK)
    assert culprit(run)["first_bad"]["id"] == commits[42], run
    assert tried(run) == {commits[20], commits[21]}


def test_a_new_header_that_hides_another_is_found(project, tiles):
    declare(project, tiles=tiles.entry(include=["first", "include"]))
    commits = tiles.commit_many([("a", "1"), ("first/tiles.h", WRONG), ("a", "2")])
    kernel_user(project)
    assert culprit(project.run(*QUICK))["first_bad"]["id"] == commits[1]


def test_a_break_of_the_build_is_told_from_other_breaks_and_remembered(project, tiles):
    commits = tiles.commit_many(edits(RIGHT, "#error oops\n", RIGHT, RENAMED, RENAMED))
    kernel_user(project)
    builds = count_kernel_builds(project)
    run = project.run(*QUICK)
    assert commits[1] in tried(run)
    assert culprit(run)["first_bad"]["id"] == commits[3], run
    builds()
    assert culprit(project.run(*QUICK))["first_bad"]["id"] == commits[3]
    assert builds() == 1, "only the task's own build, which fails and so is in no cache"


BUILD = ["sh", "-c", f'! grep -q error "$CORDON_DEP_TILES/{HEADER}"']


def test_commits_that_do_not_build_are_skipped(project, tiles):
    commits = tiles.commit_many(edits(*[RIGHT] * 3, *["#error\n"] * 8, RIGHT, *[WRONG] * 4))
    shell_user(project, build=BUILD)
    run = project.run("--bisect")
    assert tried(run) & set(commits[3:11])
    assert culprit(run)["first_bad"]["id"] == commits[12], run


def test_a_break_behind_commits_that_do_not_build_is_given_as_a_range(project, tiles):
    commits = tiles.commit_many(edits(RIGHT, "#error\n", "#error\n", WRONG, WRONG))
    shell_user(project, build=BUILD)
    run = project.run("--bisect")
    assert [commit["id"] for commit in culprit(run)["suspects"]] == commits[1:4], run
    assert f"one of the 3 from {commits[1][:12]} to {commits[3][:12]}" in run.out


def test_a_break_on_a_side_branch_is_named_by_its_merge(project, tiles):
    tiles.git("checkout", "-q", "-b", "side")
    tiles.commit("Break", {HEADER: WRONG})
    tiles.git("checkout", "-q", "main")
    tiles.commit("Meanwhile", {"a": "1"})
    tiles.git("merge", "-q", "-m", "Merge side", "side")
    tiles.commit("Later", {"a": "2"})
    shell_user(project)
    assert culprit(project.run("--bisect"))["first_bad"]["subject"] == "Merge side"


def test_a_force_push_is_followed_and_bisected_from_where_it_parts(project, tiles):
    old = tiles.commit("Soon rewritten", {"a": "1"})
    declare(project, tiles=tiles.entry(pin=old))
    shell_user(project)
    assert project.run().verdicts == {"user": "pass"}
    tiles.git("reset", "-q", "--hard", tiles.pin)
    commits = tiles.commit_many(edits(RIGHT, WRONG, WRONG))
    run = project.run("--bisect")
    assert (culprit(run)["current"], culprit(run)["pin"]) == (commits[2], old), run
    assert culprit(run)["first_bad"]["id"] == commits[1]

    shell_user(project, script=f'{is_right()} && [ -f "$CORDON_DEP_TILES/a" ]')
    run = project.run("--bisect")
    assert f"does not pass at {tiles.pin[:12]}" in culprit(run)["problem"], run
