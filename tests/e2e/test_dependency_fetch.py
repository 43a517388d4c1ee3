"""How dependencies are fetched and cached."""

import os
import random
import signal

import pytest
from git_servers import SshServer, https_server
from harness import wait_for
from upstreams import (
    HEADER,
    RIGHT,
    WRONG,
    Upstream,
    count_kernel_builds,
    culprit,
    current,
    declare,
    is_right,
    kernel_user,
    new_tiles,
    shell_user,
)

TOKEN = "s3cr3t-t0ken"


@pytest.fixture
def tiles(project):
    """With a task that uses it, a home of the test's own and no proxy."""
    project.env = {k: v for k, v in project.env.items() if not k.lower().endswith("_proxy")}
    (project.scratch / "home/.ssh").mkdir(parents=True)
    project.env |= {"HOME": str(project.scratch / "home"), "XDG_CONFIG_HOME": str(project.scratch)}
    project.env.pop("SSH_AUTH_SOCK", None)
    shell_user(project)
    return new_tiles(project)


@pytest.fixture
def https(project, tiles):
    with https_server(project.scratch) as server:
        project.env["SSL_CERT_FILE"] = str(server.certificate)
        declare(project, tiles=tiles.entry(url=f"{server.url}/tiles"))
        yield server


def why_not_run(run):
    assert (run.code, run.task("user")["verdict"]) == (3, "not_run"), run
    return run.task("user")["message"]


def test_a_submodule_is_checked_out_at_each_commit_and_read_only(project, tiles):
    inner = Upstream(project.scratch / "inner")
    pin = tiles.add_submodule("deep/inner", "../inner", inner.pin)
    moved = tiles.add_submodule("deep/inner", "../inner", inner.commit("Break", {HEADER: WRONG}))
    tiles.commit("Later", {"a": "1"})
    declare(project, tiles=tiles.entry(pin=pin, include=["deep/inner/include"]))
    kernel_user(project)
    assert culprit(project.run("--bisect"))["first_bad"]["id"] == moved
    headers = list(project.scratch.glob(f"cache/dependencies/*/.checkouts/{pin}/**/tiles.h"))
    assert [header.stat().st_mode & 0o222 for header in headers] == [0, 0]


def test_a_submodule_that_cannot_be_had_is_no_fault_of_the_task(project, tiles):
    tiles.add_submodule("inner", "../gone", "1" * 40)
    assert "submodule inner" in why_not_run(project.run())
    assert not list(project.scratch.glob("cache/dependencies/*/.checkouts/*"))


def test_a_shallow_clone_is_named_as_the_cause(project, tiles):
    tiles.commit("Second")
    tiles.git("clone", "-q", "--depth=1", f"file://{tiles.path}", project.root / "shallow")
    declare(project, tiles=tiles.entry(url="shallow"))
    run = project.run()
    assert run.code == 2
    assert "is a shallow clone" in run.err
    assert "git fetch --unshallow" in run.err


def test_a_branch_may_give_way_to_one_below_its_name_but_not_vanish(project, tiles):
    tiles.git("branch", "next")
    declare(project, tiles=tiles.entry(ref="next"))
    assert project.run().code == 0
    tiles.git("branch", "-m", "next", "next/2")
    assert "'next' names no commit" in why_not_run(project.run())
    declare(project, tiles=tiles.entry(ref="next/2"))
    assert project.run().code == 0
    tiles.git("update-ref", "refs/pull/7/head", pulled := tiles.commit("Proposal"))
    declare(project, tiles=tiles.entry(ref="refs/pull/7/head"))
    assert current(project.run()) == pulled


def test_build_fills_the_cache_for_a_run_with_no_network(project, tiles):
    broken = tiles.commit("Break", {HEADER: WRONG})
    kernel_user(project)
    builds = count_kernel_builds(project)
    assert project.cordon("build", "-p", "cudasim").code == 0
    checkouts = project.scratch.glob("cache/dependencies/*/.checkouts/*")
    assert ({path.name for path in checkouts}, builds()) == ({tiles.pin, broken}, 1)
    tiles.path.rename(project.scratch / "away")
    run = project.run()
    assert (run.verdicts, builds()) == ({"user": "pinned"}, 1), run
    assert f"so its cached commit {broken[:12]} was used" in run.out
    assert run.report["dependencies"][0]["offline"]


def test_an_unmoved_ref_costs_one_look_and_a_cached_pin_none(project, tiles, https):
    assert project.run().code == 0
    tiles.git("branch", "other", tiles.git("commit-tree", "-m", "Elsewhere", "HEAD^{tree}"))
    https.requests.clear()
    assert project.run().code == 0
    assert https.requests == ["GET"]
    assert project.run("--pin-first").code == 0
    assert https.requests == ["GET"]
    moved = tiles.commit("Break", {HEADER: WRONG})
    assert culprit(project.run())["current"] == moved


def test_a_pin_that_a_force_push_dropped_is_fetched_by_its_id(project, tiles, https):
    dropped = tiles.commit("Soon rewritten", {"a": "1"})
    tiles.git("reset", "-q", "--hard", tiles.pin)
    tiles.commit("Break", {HEADER: WRONG})
    assert culprit(project.run("-c", dropped))["pin"] == dropped


def test_a_token_is_sent_and_reaches_no_log_or_report(project, tiles, https):
    https.token = TOKEN
    shell_user(project, script="env; false")
    assert "set CORDON_GIT_TOKEN" in why_not_run(project.run())
    run = project.run(env={"CORDON_GIT_TOKEN": "other", "CORDON_GIT_TOKEN_TILES": TOKEN})
    assert run.verdicts == {"user": "fail"}, run
    written = [p.read_bytes() for p in project.scratch.rglob("*") if p.is_file()]
    assert any(b"CORDON_DEP_TILES=" in content for content in written)
    assert not any(TOKEN.encode() in content for content in [*written, repr(run).encode()])
    # A token that has expired must not leave a project testing an old commit for ever.
    assert "refused the token" in why_not_run(project.run(env={"CORDON_GIT_TOKEN": "expired"}))


def test_a_submodule_gets_the_token_only_on_the_same_server(project, tiles, https):
    inner = Upstream(project.scratch / "inner")
    https.token = project.env["CORDON_GIT_TOKEN"] = TOKEN
    tiles.add_submodule("inner", "../inner", inner.pin)
    assert project.run().code == 0
    with https_server(project.scratch) as other:
        other.token = TOKEN
        tiles.add_submodule("inner", f"{other.url}/inner", inner.pin)
        assert "only to the dependency's own" in why_not_run(project.run())
        assert other.passwords == {""}
    tiles.add_submodule("inner", inner.path, inner.pin)
    assert "is a local path" in why_not_run(project.run())


def test_an_unknown_certificate_is_refused(project, https):
    del project.env["SSL_CERT_FILE"]
    assert "certificate is not trusted" in why_not_run(project.run())
    assert not https.requests


def test_a_repository_that_the_server_has_lost_is_not_made_up_for(project, tiles, https):
    assert project.run().code == 0
    tiles.path.rename(project.scratch / "away")
    assert "check the url" in why_not_run(project.run())


def test_a_branch_whose_name_begins_its_commits_id_is_still_followed(project, tiles):
    name = tiles.pin[:4]
    tiles.git("checkout", "-q", "-b", name)
    declare(project, tiles=tiles.entry(ref=name))
    assert current(project.run()) == tiles.pin
    moved = tiles.commit("Move")
    assert current(project.run()) == moved


def test_other_tasks_do_not_wait_for_a_fetch(project, tiles, https):
    assert project.run().code == 0
    project.shell_task("unrelated", ":>ran")
    moved = tiles.commit("Move", {"a": "1"})
    https.stalls = "POST"
    report = project.scratch / "report.json"
    process = project.start("-p", "cudasim", "--json", report)
    wait_for(lambda: https.has_stalled.is_set() and (project.root / "unrelated/ran").exists())
    https.may_go_on.set()
    run = project.finish(process, report)
    assert (run.code, current(run)) == (0, moved)


def test_a_silent_server_is_given_up_for_the_cache(project, tiles, https):
    project.shell_task("unrelated", "true")
    https.stalls = "GET"
    run = project.run("--fetch-timeout", "0.3")
    assert "timed out after 0.3 s" in why_not_run(run)
    assert run.verdicts["unrelated"] == "pass"
    https.stalls = None
    assert project.run().code == 0
    https.stalls = "GET"
    run = project.run("--fetch-timeout", "0.3")
    assert (run.code, current(run)) == (0, tiles.pin), run
    assert "timed out after 0.3 s), so its cached commit" in run.out


@pytest.mark.parametrize("stop", [signal.SIGTERM, signal.SIGKILL])
def test_a_kill_during_the_fetch_leaves_a_cache_that_works(project, tiles, https, stop):
    moved = tiles.commit("Grow", {"large": random.Random(1).randbytes(500_000).hex()})
    https.stalls = "POST"
    process = project.start("-p", "cudasim")

    def leftovers():
        return list(project.scratch.glob("cache/dependencies/*/git/objects/pack/pack_git2_*"))

    wait_for(lambda: https.has_stalled.is_set() and leftovers())
    os.kill(process.pid, stop)
    assert project.finish(process).code in (-stop, 128 + stop)
    # What a kill a moment later would have left.
    (leftovers()[0].parents[2] / "refs/heads/main.lock").touch()
    https.stalls = None
    run = project.run()
    assert (run.code, current(run)) == (0, moved), run
    assert not leftovers()


def test_ssh_checks_the_host_key_and_uses_the_agent(project, tiles):
    known_hosts = project.scratch / "home/.ssh/known_hosts"
    broken = tiles.commit("Break", {HEADER: WRONG})
    with SshServer(project.scratch / "ssh") as server:
        declare(project, tiles=tiles.entry(url=f"{server.url}{tiles.path}"))
        assert "host key is not in" in why_not_run(project.run())
        known_hosts.write_text(server.known_host())
        assert "no key from ssh-agent" in why_not_run(project.run())
        project.env["SSH_AUTH_SOCK"] = str(server.agent)
        assert "no key from ssh-agent" in why_not_run(project.run())
        server.add_key()
        assert culprit(project.run())["current"] == broken
        tiles.commit("Mend", {HEADER: RIGHT})
        assert project.run().verdicts == {"user": "pass"}
        known_hosts.write_text(server.known_host(key="user"))
        assert "host key is not in" in why_not_run(project.run())


@pytest.mark.parametrize(
    ("url", "protocol", "rewritten"),
    [
        ("https://127.0.0.1/tiles", "ssh", "git@127.0.0.1:"),
        ("git@127.0.0.1:tiles", "https", "https://127.0.0.1/"),
    ],
)
def test_clone_protocol_rewrites_the_url(project, tiles, url, protocol, rewritten):
    """Git's `insteadOf` leads the two forms to two directories, so no port is needed."""
    unwanted = url.removesuffix("tiles")
    (project.scratch / "home/.gitconfig").write_text(
        f'[url "{project.scratch}/"]\ninsteadOf = {rewritten}\n'
        f'[url "{project.scratch}/nowhere/"]\ninsteadOf = {unwanted}\n'
    )
    declare(project, tiles=tiles.entry(url=url))
    shell_user(project, script=is_right())
    assert project.run().code == 3
    run = project.run("--clone-protocol", protocol)
    assert run.code == 0, run
    assert run.report["dependencies"][0]["url"] == f"{rewritten}tiles"


@pytest.mark.parametrize("ref", ["heads/main", "tags/nightly", "refs/pull/7/head", "main~0"])
def test_a_ref_is_followed_however_it_is_spelled_until_it_is_deleted(project, tiles, ref):
    declare(project, tiles=tiles.entry(ref=ref))
    names = ["refs/heads/main", "refs/tags/nightly", "refs/pull/7/head"]
    for subject in "One", "Two":
        commit = tiles.commit(subject)
        for name in names:
            tiles.git("update-ref", name, commit)
        assert current(project.run()) == commit
    tiles.git("branch", "-m", "main", "other")
    for name in names[1:]:
        tiles.git("update-ref", "-d", name)
    assert "names no commit" in why_not_run(project.run())


def test_a_build_that_goes_by_times_sees_a_link_turn_to_an_old_file(project, tiles):
    link = tiles.path / "chosen"
    link.symlink_to("include")
    tiles.git("add", "chosen")
    pin = tiles.commit("Link", {"other/tiles.h": WRONG})
    declare(project, tiles=tiles.entry(pin=pin))
    project.write("user/Makefile", "built: $(CORDON_DEP_TILES)/chosen/tiles.h\n\tcat $< > $@\n")
    shell_user(project, script="grep -q 'SCALE 2' built", build=["make"])
    assert project.run().verdicts == {"user": "pass"}
    link.unlink()
    link.symlink_to("other")
    tiles.git("commit", "-qam", "Turn the link")
    assert project.run().verdicts == {"user": "pinned"}
