"""What keeps commands apart, what a timeout reports, and whose fault a full disk is."""

import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from harness import until, wait_for

MEET = """
import json, os, socket, time
listeners = [socket.socket(), socket.socket(socket.AF_UNIX)]
listeners[0].bind(("", int(os.environ["MASTER_PORT"])))
listeners[1].bind(os.environ["TMPDIR"] + "/" + "s" * 67)
os.makedirs(os.environ["TMPDIR"] + "/locked/inner")
os.chmod(os.environ["TMPDIR"] + "/locked", 0)
os.symlink(os.getcwd(), os.environ["TMPDIR"] + "/link")
json.dump(dict(os.environ, REAL=os.path.realpath(os.environ["TMPDIR"])), open("seen", "w"))
while not all(os.path.exists(f"../t{i}/seen") for i in range(3)):
    time.sleep(0.01)
"""


def python_task(project, name, source, **keys):
    project.write(f"{name}/test.py", source)
    project.write(f"{name}/task.yaml", json.dumps({"command": [sys.executable, "test.py"]} | keys))


def test_each_attempt_has_its_own_port_and_a_short_tmpdir_that_is_removed(project):
    long = project.scratch / ("long" * 30)
    long.mkdir()
    for i in range(3):
        python_task(project, f"t{i}", MEET, timeout=60)
    env = {"TMPDIR": str(long), "MASTER_PORT": "29500", "LOGNAME": "me", "QUACK_CACHE_DIR": "/q"}
    run = project.run("-d", "0-2", "--retries", "0", env=env)
    assert run.code == 0, run
    seen = [json.loads((project.root / f"t{i}/seen").read_text()) for i in range(3)]
    assert len({each["TMPDIR"] for each in seen}) == 3
    assert {Path(each["REAL"]).parent for each in seen} == {long}
    assert not [each for each in seen if os.path.lexists(each["TMPDIR"])]
    assert not list(long.iterdir())
    assert seen[0]["TORCHINDUCTOR_CACHE_DIR"] == f"{long}/torchinductor_me"
    assert seen[0]["QUACK_CACHE_DIR"] == "/q"


def test_a_manifests_own_tmpdir_and_port_win_and_exec_keeps_the_users(project):
    env = {"TMPDIR": str(project.root), "MASTER_PORT": "7"}
    script = 'touch "$TMPDIR/$0$MASTER_PORT"'
    project.shell_task("t", script, env=env)
    assert project.run().code == 0
    assert project.cordon("exec", "--", "sh", "-c", script, "exec", env=env).code == 0
    assert (project.root / "sh7").exists() and (project.root / "exec7").exists()


@pytest.mark.parametrize("victim", ["cordon", "supervisor"])
def test_a_tmpdir_is_removed_after_a_kill(project, victim):
    project.shell_task("t", 'touch "$TMPDIR/f"; echo $PPID $TMPDIR >new; mv new seen; sleep 300')
    process = project.start("run", "-p", "cudasim", "--retries", "0")
    wait_for((project.root / "t/seen").exists)
    supervisor, directory = (project.root / "t/seen").read_text().split()
    assert Path(directory, "f").exists()
    os.kill(process.pid if victim == "cordon" else int(supervisor), signal.SIGKILL)
    project.finish(process)
    wait_for(lambda: not project.processes())
    assert not os.path.lexists(directory)


def test_runs_take_turns_at_a_task_and_its_build_and_the_wait_is_not_timed(project):
    script = "mkdir held || touch overlapped; sleep %s; rmdir held"
    project.shell_task("t", script % 0.05, build=["sh", "-c", script % 0.05])
    runs = [project.start("run", "--retries", "0", "--repeat", "2") for _ in range(3)]
    assert [project.finish(run).code for run in runs] == [0, 0, 0]
    assert not (project.root / "t/overlapped").exists()

    # The first run holds the task for twice the timeout, counted from the second run's start.
    waiting = until("""grep -qs '"event":"start"' ../out/journal.jsonl""")
    project.shell_task("t", f'test -z "$SLOW" || {{ touch began; {waiting}; sleep 3; }}')
    slow = project.start("run", "-p", "cudasim", env={"SLOW": "1"})
    wait_for((project.root / "t/began").exists)
    assert project.run("-t", "1.5", "--retries", "0", "--out", "out").outcomes("t") == ["pass"]
    assert project.finish(slow).code == 0


def test_patterns_see_late_output_and_matches_of_many_megabytes(project):
    project.shell_task("late", f"({until('! kill -0 $$')}; echo FAILED) &", fail_regex="FAILED")
    project.shell_task("long", "echo A; seq 1000000; echo B", fail_regex=r"A[^B]*+B")
    project.shell_task("daemon", "sleep 300 & echo ok", pass_regex="ok")
    run = project.run("--retries", "0")
    assert run.verdicts == {"late": "fail", "long": "fail", "daemon": "pass"}


STUCK = """
import signal, threading
def waits_for_ever():
    print("waiting", flush=True)
    threading.Event().wait()
threading.Thread(target=threading.Event().wait).start()
%s
waits_for_ever()
"""


def test_a_timeout_says_where_the_processes_were_waiting(project):
    secret = "sk-" + "0123456789" * 9
    project.shell_task("shell", f"sleep 300 | sh -c 'cat; true' {'x' * 70} $API_KEY")
    python_task(project, "plain", STUCK % "")
    python_task(project, "deaf", STUCK % "signal.signal(signal.SIGTERM, lambda *_: None)")
    tidy = "signal.signal(signal.SIGTERM, lambda *_: open('tidied', 'w').close())"
    python_task(project, "tidy", STUCK % tidy)
    run = project.run("-d", "0-3", "-t", "3", "--retries", "0", env={"API_KEY": secret})
    details = {name: run.task(name)["detail"] for name in run.verdicts}
    assert {run.outcomes(name)[0] for name in details} == {"timeout"}
    assert "`sleep 300`: sleeping" in details["shell"]
    assert "01234" not in details["shell"]
    for name in ("plain", "deaf"):
        assert "other threads: 1 sleeping" in details[name]
        assert "line 5 in waits_for_ever" in details[name]
        assert details[name].endswith("\nwaiting")
    assert (project.root / "tidy/tidied").exists()
    assert "in waits_for_ever" in run.out


def test_a_build_is_the_hosts_fault_only_on_evidence(project):
    builds = {
        "disk": ("echo 'ld: final link failed: No space left on device'; seq 99; exit 1", True),
        "memory": ("echo 'g++: fatal error: Killed signal terminated program'; exit 1", True),
        "killed": ("kill -KILL $$", True),
        "quoted": ("echo '   12 | puts(\"No space left on device\")'; exit 1", False),
        "plain": ("exit 1", False),
    }
    for name, (script, _) in builds.items():
        project.shell_task(name, "true", build=["sh", "-c", script])
    project.shell_task("recovers", "true", build=["echo", "No space left on device"])
    project.shell_task("only_words", "echo No space left on device; exit 1")
    run = project.run("--retries", "0")
    for name, (_, is_hosts) in builds.items():
        assert run.outcomes(name) == ["environment_error" if is_hosts else "build_error"], name
    assert (run.verdicts["recovers"], run.verdicts["only_words"]) == ("pass", "fail")


def test_a_full_disk_is_the_hosts_fault_unless_the_task_filled_its_own_tmpdir(project):
    unshare = ["unshare", "--mount", "--map-root-user"]
    if subprocess.run([*unshare, "true"], capture_output=True).returncode:
        pytest.skip("this user cannot make a mount namespace")
    full, small = project.root / "full", project.scratch / "small"
    full.mkdir()
    small.mkdir()
    project.shell_task("build", "true", build=["sh", "-c", "seq 99999 >f 2>&1"], cwd="../full")
    project.shell_task("command", "seq 99999 >g", cwd="../full")
    project.shell_task("greedy", 'seq 9999999 >"$TMPDIR/f"')
    mounts = f"mount -t tmpfs -o size=4k none {full} && mount -t tmpfs -o size=4m none {small}"
    prefix = [*unshare, "sh", "-c", f'{mounts} && exec "$@"', "sh"]
    run = project.run("-d", "0", "--retries", "0", prefix=prefix, env={"TMPDIR": str(small)})
    assert [run.outcomes(name)[0] for name in ("build", "command", "greedy")] == [
        "environment_error",
        "environment_error",
        "crash",
    ], run
