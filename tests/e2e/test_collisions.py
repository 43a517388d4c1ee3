"""Failures that are not the task's or a device's, but another test's or the host's."""

import sqlite3

import pytest
from harness import journal_has, until
from standins import Host
from upstreams import new_tiles

# It holds the lock until it has seen a rival fail, or for 0.3 s, so the collision needs no luck.
# The lock goes in one step, since `rm -r` fails if another task writes `seen` meanwhile.
LOCKING = (
    "if mkdir ../lock; then for i in $(seq 30); do [ -e ../lock/seen ] || sleep 0.01; done; "
    "mv ../lock $TMPDIR; else touch ../lock/seen; exit 1; fi"
)


def locking_tasks(project, count, **keys):
    for i in range(count):
        project.shell_task(f"t{i}", LOCKING, **keys)


def colliding(run):
    return [task["name"] for task in run.report["tasks"] if task.get("hazard") == "collides"]


def attempts(run):
    return sum(len(task["attempts"] + task["cross_checks"]) for task in run.report["tasks"])


@pytest.mark.parametrize("devices", ["0-1", "0-7"])
def test_tasks_that_share_a_lock_file_pass_are_named_and_are_kept_apart_next_time(project, devices):
    locking_tasks(project, 3)
    run = project.run("-d", devices)
    assert (run.code, set(run.verdicts.values()), run.quarantined) == (0, {"pass"}, []), run
    assert colliding(run)
    for name in colliding(run):
        assert "it collides with other tasks" in run.task(name)["attempts"][0]["excuse"]
    assert f"collide with other tasks: {', '.join(colliding(run))}\n" in run.out
    assert all(remedy in run.out for remedy in ("`locks`", "`alone: true`", "RESOURCE_LOCK"))

    # A task that happened not to overlap another the first time may be found now.
    again = project.run("-d", devices)
    assert set(again.verdicts.values()) == {"pass"}, again
    assert all(again.outcomes(name) == ["pass"] for name in colliding(run))
    assert "collided in an earlier run" in again.out

    locking_tasks(project, 3, locks=["port"])
    mended = project.run("-d", devices)
    assert (mended.code, attempts(mended), colliding(mended)) == (0, 3, []), mended
    database = sqlite3.connect(project.scratch / "state/cordon/state.db")
    assert database.execute("SELECT * FROM hazards").fetchall() == []
    database.close()


def test_tasks_that_use_a_dependency_hold_their_locks_too(project):
    new_tiles(project)
    locking_tasks(project, 3, locks=["port"], uses=["tiles"])
    run = project.run("-d", "0-2")
    assert (run.code, attempts(run), colliding(run)) == (0, 3, []), run


def test_a_collision_with_a_task_of_another_platform_is_shown_too(project):
    project.shell_task("a", LOCKING, platforms=["cuda"])
    project.shell_task("b", LOCKING, platforms=["hip"])
    run = project.run("-d", "0", platform=None)
    assert (run.code, run.verdicts) == (0, {"a": "pass", "b": "pass"}), run
    assert len(colliding(run)) == 1


def test_a_task_that_runs_alone_has_no_company_on_any_platform(project):
    project.shell_task("a", LOCKING, platforms=["cuda"], alone=True)
    project.shell_task("b", LOCKING, platforms=["hip"])
    run = project.run("-d", "0", platform=None)
    assert (run.code, attempts(run)) == (0, 2), run


def test_a_failure_beside_others_that_does_not_come_back_stays_flaky(project):
    project.shell_task("a", "until [ -e ../b/ran ]; do sleep 0.01; done")
    project.shell_task("b", "[ -e ran ] || { touch ran; exit 1; }")
    run = project.run("-d", "0-1")
    assert (run.code, run.verdicts, colliding(run)) == (1, {"a": "pass", "b": "flaky"}, []), run
    assert run.quarantined == []


def test_an_outage_of_a_service_convicts_no_device(project):
    """The service is down from the third request to the twelfth."""
    for i in range(16):
        project.shell_task(
            f"t{i}", "n=$(flock ../n sh -c 'echo >> ../n; wc -l < ../n'); [ $n -lt 3 -o $n -gt 12 ]"
        )
    run = project.run("-d", "0-1")
    assert (run.code, run.quarantined, colliding(run)) == (1, [], []), run


@pytest.mark.parametrize("devices", ["0-1", "0-3"])
def test_commands_that_assume_device_0_convict_no_other(project, devices):
    for i in range(12):
        project.shell_task(f"t{i}", '[ "$CORDON_DEVICE" = 0 ]')
    run = project.run("-d", devices)
    assert (run.code, run.quarantined) == (1, []), run
    assert devices != "0-1" or "passed only on device 0" in run.out


def test_a_device_that_fails_commands_is_convicted_by_runs_with_nothing_beside_them(project):
    bad_device_used = until(journal_has(1, '"event":"start".*"device":"2"'))
    for i in range(12):
        project.shell_task(f"t{i}", f'[ "$CORDON_DEVICE" != 2 ] && {bad_device_used}')
    run = project.run("-d", "0-3", "--out", "out")
    assert (run.code, run.quarantined, colliding(run)) == (0, ["2"], []), run


@pytest.fixture
def host(project):
    made = Host(project, "libcuda.so.1")
    made.install({}, {}, {}, {})
    return made


@pytest.mark.toolkit
@pytest.mark.parametrize("nvml_error", [999, 15])
def test_gpus_that_all_vanish_at_once_are_the_hosts_fault(project, host, nvml_error):
    vanish = (
        f"sed -i 's/^.host.$/&\\ninit_error=100\\nnvml_error={nvml_error}/' $STANDIN/devices.ini"
    )
    for i in range(8):
        script = "! grep -q init_error $STANDIN/devices.ini"
        project.shell_task(f"t{i}", f"{vanish}; false" if i == 4 else script)
    run = project.run(platform="cuda")
    assert (run.code, run.quarantined) == (3, []), run
    assert run.verdicts["t4"] == "not_run"
    assert "by a fault of the environment" in run.task("t4")["message"]
    assert not any(task.get("hazard") for task in run.report["tasks"])

    host.install({}, {}, {}, {})
    project.shell_task("t4", "true")
    assert project.run(platform="cuda").code == 0


@pytest.mark.toolkit
@pytest.mark.parametrize("death", ["open_error=999", "open_error=214"])
def test_a_task_that_kills_gpus_fails_after_two_and_is_held_back_next_time(project, host, death):
    kill = f'sed -i "s/^.$CORDON_DEVICE_UUID.$/&\\n{death}/" $STANDIN/devices.ini; exit 1'
    project.shell_task("killer", kill)
    for i in range(6):
        project.shell_task(f"t{i}", "true")
    run = project.run(platform="cuda")
    assert (run.code, run.verdicts.pop("killer"), len(run.quarantined)) == (1, "fail", 2), run
    assert sorted(run.verdicts.values()) == ["fail"] + ["pass"] * 6
    killer = run.task("killer")
    assert f"it left devices {' and '.join(run.quarantined)} dead" in killer["message"]
    assert killer["hazard"] == "kills_devices"
    assert "--allow-killers" in killer["reproduce"]

    again = project.run(platform="cuda")
    assert (again.code, again.verdicts["killer"]) == (3, "not_run"), again
    assert again.quarantined == run.quarantined
    assert "--allow-killers" in again.task("killer")["message"]

    project.shell_task("killer", "true")
    assert project.run("--allow-killers", platform="cuda").code == 0
    assert project.run(platform="cuda").code == 0
