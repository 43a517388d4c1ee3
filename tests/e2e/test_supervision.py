"""No process outlives its attempt, and runs share devices."""

import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest
from harness import BUILD, until, wait_for

# It leaves its session and its parent, ignores SIGTERM, and keeps the output pipe.
ORPHAN = """(setsid sh -c 'trap "" TERM; echo $$ > pid.new; mv pid.new pid; exec sleep 300' &)
            while [ ! -e pid ]; do sleep 0.01; done"""


def is_alive(pid_file):
    return Path("/proc", pid_file.read_text().strip()).exists()


@pytest.mark.parametrize(("then", "outcome"), [("true", "pass"), ("sleep 300", "timeout")])
def test_an_orphan_that_holds_the_pipe_is_gone_before_the_next_task(project, then, outcome):
    project.shell_task("a", f"{ORPHAN}; {then}", timeout=3 if outcome == "timeout" else 60)
    project.shell_task("b", "[ ! -e /proc/$(cat ../a/pid) ]")
    run = project.run("-d", "0", "--retries", "0")
    assert (run.outcomes("a"), run.outcomes("b")) == ([outcome], ["pass"])


def test_one_tasks_end_leaves_another_tasks_daemon_alone(project):
    project.shell_task(
        "a", f"{ORPHAN}; while [ ! -e ../c/done ]; do sleep 0.01; done; kill -0 $(cat pid)"
    )
    project.shell_task("b", "while [ ! -e ../a/pid ]; do sleep 0.01; done")
    project.shell_task("c", "touch done")
    assert project.run("-d", "0-1", "--retries", "0").code == 0


def test_sigterm_comes_before_sigkill(project):
    project.shell_task(
        "t", "trap 'touch tidied; exit 0' TERM; touch began; sleep 300 & wait", timeout=2
    )
    assert project.run("--retries", "0").outcomes("t") == ["timeout"]
    assert (project.root / "t/tidied").exists()


def test_a_sigkill_that_is_not_ours_is_no_timeout(project):
    project.shell_task("t", "kill -KILL $$")
    assert project.run("--retries", "0").outcomes("t") == ["crash"]


def test_a_task_that_kills_its_parent_fails_alone(project):
    project.shell_task("a", "kill -KILL $PPID; exec sleep 300")
    project.shell_task("b", "true")
    assert project.run("-d", "0").verdicts == {"a": "fail", "b": "pass"}


def test_orphans_are_gone_before_the_next_task_when_their_supervisor_is_killed(project):
    project.shell_task("a", f"{ORPHAN}; kill -KILL $PPID; sleep 300")
    project.shell_task("b", "[ ! -e /proc/$(cat ../a/pid) ]")
    assert project.run("-d", "0", "--retries", "0").verdicts == {"a": "fail", "b": "pass"}


def test_a_task_goes_on_when_its_supervisors_guard_is_killed(project):
    reaped = until("! kill -0 $guard")
    project.shell_task("a", f"{ORPHAN}; guard=$(ps -o ppid= $PPID); kill -KILL $guard; {reaped}")
    project.shell_task("b", "[ ! -e /proc/$(cat ../a/pid) ]")
    assert project.run("-d", "0", "--retries", "0").verdicts == {"a": "pass", "b": "pass"}


@pytest.mark.parametrize("whole_group", [False, True])
def test_children_end_when_cordon_is_killed(project, whole_group):
    project.shell_task("t", f"{ORPHAN}; sleep 300")
    process = project.start("run", "-p", "cudasim", start_new_session=True)
    wait_for((project.root / "t/pid").exists)
    (os.killpg if whole_group else os.kill)(process.pid, signal.SIGKILL)
    project.finish(process)
    wait_for(lambda: not is_alive(project.root / "t/pid"))


@pytest.mark.unsanitized
def test_a_process_that_cannot_be_killed_fences_its_device_and_the_run_reports(project):
    marker = project.root / "a/pid"
    project.shell_task("a", "[ -e pid ] || { echo $$ > pid; exec sleep 300; }", timeout=1)
    project.shell_task("b", "true")
    immunity = {
        "LD_PRELOAD": str(BUILD / "standins/unkillable.so"),
        "STANDIN_UNKILLABLE": str(marker),
    }
    run = project.run("-d", "0-1", env=immunity)
    assert (run.verdicts, run.outcomes("a")) == ({"a": "pass", "b": "pass"}, ["timeout", "pass"])
    assert run.quarantined == [run.task("a")["attempts"][0]["device"]]
    assert "could not be killed" in run.out


def can_unshare():
    command = ["unshare", "--pid", "--fork", "--mount-proc", "true"]
    return shutil.which("unshare") and subprocess.run(command, capture_output=True).returncode == 0


@pytest.mark.unsanitized
@pytest.mark.skipif(not can_unshare(), reason="no PID namespaces")
def test_as_the_first_process_of_a_container_it_leaves_no_zombie(project):
    project.shell_task("a", "sleep 300 & echo $! >pid; kill -KILL $PPID; wait", retries=0)
    reaped = until("[ ! -e /proc/$(cat ../a/pid) ] && ! grep -qs 'State:.Z' /proc/*/status")
    project.shell_task("b", f"{reaped}; grep -q cordon /proc/1/comm", timeout=30, retries=0)
    run = project.run("-d", "0", prefix=["unshare", "--pid", "--fork", "--mount-proc"])
    assert run.verdicts["b"] == "pass", run


class TestLeases:
    CLAIM = """for d in $(echo $CORDON_DEVICE | tr , ' '); do mkdir $SHARED/held$d || exit 1; done
               sleep %s
               for d in $(echo $CORDON_DEVICE | tr , ' '); do rmdir $SHARED/held$d; done"""

    @pytest.fixture(autouse=True)
    def shared_devices(self, project):
        project.env |= {
            "CORDON_STATE": str(project.scratch / "named"),
            "SHARED": str(project.scratch),
        }

    def start(self, project, *arguments, **options):
        return project.start("run", "-p", "cudasim", "--retries", "0", *arguments, **options)

    def test_concurrent_runs_never_share_a_device_or_deadlock(self, project):
        for i, width in enumerate([1, 2, 1, 3, 1, 2]):
            project.shell_task(f"t{i}", self.CLAIM % 0.03, devices=width)
        runs = [self.start(project, "-d", devices) for devices in ("0-2", "1-3", "0,2,3", "0-3")]
        assert [project.finish(run).code for run in runs] == [0] * 4

    def test_a_long_run_gives_a_short_one_its_turn(self, project):
        for i in range(600):
            project.shell_task(f"long/t{i}", "touch ../began; [ -e ../../short/done ] || sleep 0.2")
        project.shell_task("short", "touch done")
        long = self.start(project, "-d", "0", "long")
        wait_for((project.root / "long/began").exists)
        short = project.finish(self.start(project, "-d", "0", "--deadline", "60", "short"))
        long.terminate()
        project.finish(long)
        assert short.code == 0, short
        assert "shared with another run" in short.out

    def test_a_lease_is_freed_when_its_holder_dies(self, project):
        project.shell_task("holder", "touch began; sleep 300")
        project.shell_task("waiter", "true")
        holder = self.start(project, "-d", "0", "holder")
        wait_for((project.root / "holder/began").exists)
        assert project.run("-d", "0", "--deadline", "0.3", "waiter").verdicts == {
            "waiter": "not_run"
        }
        assert project.run("-d", "0-1", "waiter").task("waiter")["attempts"][0]["device"] == "1"
        holder.kill()
        project.finish(holder)
        assert project.run("-d", "0", "waiter").code == 0

    def test_a_dead_holders_lease_lasts_as_long_as_its_processes(self, project):
        project.shell_task("holder", f"{ORPHAN}; sleep 300")
        project.shell_task("waiter", "[ ! -e /proc/$(cat ../holder/pid) ]")
        holder = self.start(project, "-d", "0", "holder")
        wait_for((project.root / "holder/pid").exists)
        waiter = self.start(project, "-d", "0", "waiter")
        assert "shared with another run" in waiter.stderr.readline()
        holder.kill()
        assert [project.finish(run).code for run in (waiter, holder)] == [0, -signal.SIGKILL]

    def test_a_waiting_run_learns_that_the_holder_quarantined_the_device(self, project):
        project.shell_task("holder", "touch began; while [ ! -e go ]; do sleep 0.01; done; false")
        project.shell_task("waiter", "true")
        holder = self.start(project, "-d", "0", "--sim-fault", "0:ecc,after=1", "holder")
        wait_for((project.root / "holder/began").exists)
        waiter = self.start(project, "-d", "0", "waiter")
        assert "shared with another run" in waiter.stderr.readline()
        (project.root / "holder/go").touch()
        assert [project.finish(run).code for run in (holder, waiter)] == [3, 3]

    @pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
    def test_another_user_can_lock_the_lease_files(self, project):
        project.shell_task("t", "true")
        assert project.run("-d", "0", umask=0o077).code == 0
        leases = project.scratch / "named/leases"
        script = "flock -n SIM-cudasim-0.lease true < /dev/null && touch new.lease"
        directory = os.open(leases, os.O_RDONLY)
        try:
            other = subprocess.run(
                ["sh", "-c", script], user=65534, preexec_fn=lambda: os.fchdir(directory)
            )
        finally:
            os.close(directory)
        assert other.returncode == 0


def test_a_closed_output_does_not_lose_the_result(project):
    project.shell_task("t", until("[ -e closed ]"))
    report = project.scratch / "report.json"
    process = project.start("run", "-p", "cudasim", "--json", report)
    process.stdout.close()
    process.stderr.close()
    project.write("t/closed", "")
    assert process.wait(timeout=60) == 0
    assert '"verdict": "pass"' in report.read_text()
