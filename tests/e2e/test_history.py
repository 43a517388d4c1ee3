"""History: the order of tasks, --failed, --repeat and `cordon history`."""

import json
import shutil
import signal
import sqlite3
import time
from contextlib import closing

import pytest
from harness import MANIFEST, REPOSITORY, kernel, wait_for
from standins import Host
from test_ctest import configure
from upstreams import HEADER, WRONG, count_kernel_builds, is_right, new_tiles, shell_user

COUNT = "echo >>count; n=$(wc -l <count); "


def database(project):
    return project.scratch / "state/cordon/state.db"


def sql(project, statement, *values):
    with closing(sqlite3.connect(database(project))) as connection, connection:
        return connection.execute(statement, values).fetchall()


def history(project, *arguments):
    run = project.cordon("history", "--json", "-", *arguments)
    assert run.code == 0, run
    return json.loads(run.out)


def runs(project, *arguments):
    return {task["name"]: task["runs"] for task in history(project, *arguments)["tasks"]}


def failed(project, *arguments):
    listed = project.reporting("list", "-p", "cudasim", "--failed", *arguments)
    return [task["name"] for task in listed.report["tasks"]]


def test_failed_tasks_start_first_then_the_longest_and_the_table_keeps_its_order(project):
    scripts = {"a": "true", "b": "true", "c": "true", "d": "test -e ../fixed", "e": "true"}
    for name, script in scripts.items():
        project.shell_task(name, f"echo {name} >>../order; {script}")
    project.run("-d", "0")
    assert sql(project, "SELECT min(microseconds) FROM tasks")[0][0] > 0
    sql(project, "UPDATE tasks SET microseconds = 1000 * unicode(name) % 7000")
    sql(project, "UPDATE tasks SET microseconds = 5000000 WHERE name = 'c'")
    sql(project, "UPDATE tasks SET microseconds = 9000000 WHERE name = 'e'")
    project.shell_task("ab", "echo ab >>../order")
    project.write("fixed", "")
    order = project.write("order", "")
    run = project.run("-d", "0")
    assert order.read_text().split() == ["d", "e", "c", "a", "ab", "b"]
    assert list(run.verdicts) == ["a", "ab", "b", "c", "d", "e"]


def test_failed_selects_what_did_not_pass_until_it_does(project):
    project.shell_task("good", "true")
    project.shell_task("bad", "test -e ../fixed")
    project.shell_task("flaky", COUNT + "test $n != 1")
    project.shell_task("unbuilt", "true", build=["test", "-e", "../fixed"])
    project.shell_task("withdrawn", "test -e ../fixed && exit 7", skip_code=7)
    project.write("broken/task.yaml", "comand: [true]")
    project.run()
    wanted = ["bad", "broken", "flaky", "unbuilt", "withdrawn"]
    project.run("-k", "good")
    assert failed(project) == wanted
    project.write("fixed", "")
    project.shell_task("broken", "true")
    run = project.run("--failed")
    assert (run.code, list(run.verdicts)) == (0, wanted), run
    run = project.run("--failed")
    assert (run.code, run.verdicts) == (4, {})
    assert "No task failed" in run.out
    assert runs(project)["unbuilt"] == ["pass"]


def test_a_failed_case_is_run_again_and_no_other_case_stands_in_for_it(project):
    project.kernel_task("task", kernel("if (i < n) y[i] = n == 77 ? 0 : 2 * x[i];"))
    assert project.run("--all", "--retries", "0").code == 1
    assert project.run().code == 0
    run = project.run("--failed", "--retries", "0")
    assert "(case other)" in run.task("task")["message"]
    project.kernel_task("task")
    assert project.run("--failed").verdicts == {"task": "pass"}
    assert failed(project) == []


def test_a_fixture_stays_with_its_failed_tests_and_is_not_repeated(project):
    configure(
        project,
        't(setup "touch db" FIXTURES_SETUP db)\nt(cleanup "rm db" FIXTURES_CLEANUP db)\n'
        't(uses "test -e db -a -e fixed" FIXTURES_REQUIRED db)\nt(other true)\n',
    )
    assert project.run("--ctest", "build", "--retries", "0").code == 1
    project.write("build/fixed", "")
    run = project.run("--ctest", "build", "--failed", "--repeat", "3")
    assert run.verdicts == dict.fromkeys(["setup", "uses", "cleanup"], "pass")
    assert [len(run.outcomes(name)) for name in ("setup", "uses", "cleanup")] == [1, 3, 1]


@pytest.mark.toolkit
def test_each_device_model_has_its_own_history(project):
    project.shell_task("task", 'test "$CORDON_DEVICE" = 0')
    Host(project, "libcuda.so.1").install({"model": "Good"}, {"model": "Odd"})
    assert project.run("--each-device", platform="cuda").code == 1
    assert project.run("-d", "0", platform="cuda").code == 0
    by_model = {task["model"]: task["runs"] for task in history(project)["tasks"]}
    assert by_model == {"Good": ["pass", "pass"], "Odd": ["fail"]}
    assert project.run("--failed", platform="cuda").verdicts == {"task": "fail"}


def test_projects_and_platforms_are_kept_apart(project):
    project.shell_task("task", 'test "$CORDON_PLATFORM" = hipsim')
    project.run(platform=None)
    assert (runs(project, "-p", "cudasim"), runs(project, "-p", "hipsim")) == (
        {"task": ["fail"]},
        {"task": ["pass"]},
    )
    other = shutil.copytree(project.root, project.scratch / "other")
    assert project.run("--failed", cwd=other).code == 4


def test_drills_builds_and_exec_leave_no_history(project):
    project.shell_task("task", "false")
    assert project.run("-d", "0-1", "--sim-fault", "0:ecc").code == 1
    assert project.cordon("build").code == 0
    assert project.cordon("exec", "--", "true").code == 0
    assert history(project) == {"schema": 1, "tasks": [], "devices": []}


def test_an_interrupted_run_and_its_resume_add_each_result_once(project):
    project.shell_task("a", "true")
    project.shell_task("b", "test -e began || { touch began; sleep 300; }")
    process = project.start("run", "-p", "cudasim", "-d", "0", "--out", "out")
    wait_for((project.root / "b/began").exists)
    process.send_signal(signal.SIGINT)
    assert project.finish(process).code == 130
    assert runs(project) == {"a": ["pass"]}
    assert project.cordon("run", "--resume", "out").code == 0
    assert runs(project) == {"a": ["pass"], "b": ["pass"]}


def test_concurrent_runs_lose_nothing(project):
    for name in "abc":
        project.shell_task(name, "true")
    processes = [project.start("run", "-p", "cudasim", "-d", "0") for _ in range(8)]
    assert [project.finish(process).code for process in processes] == [0] * 8
    assert runs(project) == {name: ["pass"] * 8 for name in "abc"}
    (device,) = history(project)["devices"]
    assert sum(day["attempts"] for day in device["days"]) == 24


@pytest.mark.parametrize("variable", ["XDG_STATE_HOME", "CORDON_STATE"])
def test_a_state_directory_that_cannot_be_written_does_not_stop_a_simulator(project, variable):
    project.good_tasks(1)
    project.env[variable] = str(project.write("file", "") / "below")
    run = project.run("--changed")
    assert (run.code, run.verdicts) == (0, {"good0": "pass"})
    assert "History is not kept" in run.out
    asked = project.run("--failed")
    assert asked.code == 2
    assert "--state" in asked.err


def test_a_damaged_history_is_left_alone(project):
    project.shell_task("task", "true")
    database(project).parent.mkdir(parents=True)
    database(project).write_bytes(b"not a database" * 100)
    run = project.run()
    assert (run.code, database(project).read_bytes()) == (0, b"not a database" * 100)
    assert "move it away" in run.out


def test_history_is_bounded(project):
    project.shell_task("task", "true")
    project.run()
    sql(project, "UPDATE tasks SET marks = ?", "F" + "f" * 49)
    sql(project, "UPDATE device_days SET day = day - 91 * 86400")
    sql(
        project,
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 70) INSERT INTO"
        " tasks SELECT '/gone', i, 'cuda', '', ? - 100 + i, '.', 0, 0, NULL, zeroblob(1000000), 0,"
        " NULL FROM n",
        int(time.time()),
    )
    project.run()
    assert runs(project) == {"task": ["flaky"] * 49 + ["pass"]}
    assert sql(project, "SELECT sum(attempts) FROM device_days") == [(1,)]
    left = sql(project, "SELECT min(0 + name), max(0 + name) FROM tasks WHERE project = '/gone'")
    assert left == [(19, 70)]


def test_a_stored_database_of_format_1_opens(project):
    database(project).parent.mkdir(parents=True)
    shutil.copy(REPOSITORY / "tests/stored/state-1/state.db", database(project))
    now = int(time.time())
    sql(project, "UPDATE tasks SET project = ?, ran = ?", str(project.root), now)
    sql(project, "UPDATE device_days SET day = ?", now - 2 * 86400)
    for name in ("flaky", "good", "wrong"):
        project.shell_task(name, "true")
    assert runs(project) == {
        "flaky": ["flaky", "pass"],
        "good": ["pass", "pass"],
        "wrong": ["fail", "fail"],
    }
    assert "fan failure" in project.cordon("quarantine", "list").out
    assert project.run("--failed").verdicts == {"wrong": "pass"}


def test_a_stored_database_of_format_3_opens(project):
    database(project).parent.mkdir(parents=True)
    shutil.copy(REPOSITORY / "tests/stored/state-3/state.db", database(project))
    here_and_now = (str(project.root), int(time.time()))
    sql(project, "UPDATE tasks SET project = ?, ran = ?", *here_and_now)
    sql(project, "UPDATE hazards SET project = ?, since = ?", *here_and_now)
    for name in ("a", "b", "edited"):
        project.shell_task(name, "true")
    project.kernel_task("partly", manifest=MANIFEST.replace("other:", "large:"))
    wanted = {"a": ["pass"], "b": ["pass"], "edited": ["fail", "pass"], "partly": ["fail"]}
    assert runs(project) == wanted
    assert "fan failure" in project.cordon("quarantine", "list").out
    (failed,) = project.run("--failed").report["tasks"]
    assert (failed["name"], [c["name"] for c in failed["cases"]]) == ("partly", ["small", "large"])
    assert "because they collided in an earlier run: b\n" in project.run().out


def test_the_table_puts_flaky_tasks_first_and_shows_bad_devices(project):
    project.env["CORDON_STATE"] = str(project.scratch / "named")
    project.shell_task("always", "false")
    project.shell_task("good", "true")
    project.shell_task("racy", COUNT + "test $n = 2 && echo WRONG; true", fail_regex="WRONG")
    project.cordon("quarantine", "add", "-p", "cudasim", "1", "--reason", "fan \x1b[2Jfailure")
    for _ in range(3):
        project.run("-d", "0-1")
    lines = project.cordon("history").out.splitlines()
    assert [line.split()[:7] for line in lines[1:3]] == [
        ["racy", "cudasim", "cudasim", "3", "1", "0", ".R."],
        ["always", "cudasim", "cudasim", "3", "0", "3", "FFF"],
    ]
    assert "1 of 3 tasks have not failed in their last 50 runs." in lines
    (bad,) = (line for line in lines if line.startswith("SIM-cudasim-1"))
    assert ("Q " in bad, "failure" in bad, "\x1b" in bad) == (True, True, False)
    assert list(runs(project, "-k", "racy")) == ["racy"]


class TestRepeat:
    def test_each_task_runs_so_often_on_each_device_and_counts_as_one_run(self, project):
        project.good_tasks(1)
        run = project.run("--repeat", "3", "--each-device", "-d", "0-1")
        devices = sorted(attempt["device"] for attempt in run.task("good0")["attempts"])
        assert (run.code, devices) == (0, list("000111"))
        assert runs(project) == {"good0": ["pass"]}

    @pytest.mark.parametrize(("retries", "verdict"), [("2", "flaky"), ("0", "fail")])
    def test_one_crash_among_passes_is_no_pass(self, project, retries, verdict):
        project.shell_task("task", COUNT + "test $n != 3")
        task = project.run("--repeat", "5", "--retries", retries, "-d", "0").task("task")
        assert task["verdict"] == verdict
        assert "1 of 5 repeats did not pass" in task["message"]
        assert task["reproduce"].endswith("--repeat 5")

    def test_a_command_never_runs_beside_itself_on_any_platform(self, project):
        for name in "ab":
            project.shell_task(name, "mkdir busy && sleep 0.02 && rmdir busy")
        run = project.run("--repeat", "4", "-d", "0-3", "--per-device", "2", platform=None)
        outcomes = [[a["outcome"] for a in task["attempts"]] for task in run.report["tasks"]]
        assert outcomes == [["pass"] * 4] * 4

    def test_other_commands_use_the_devices_meanwhile(self, project):
        project.shell_task("a", "until test -e ../b/began; do sleep 0.01; done")
        project.shell_task("b", "touch began")
        assert project.run("--repeat", "30", "-d", "0-1", "-j", "1", "-t", "30").code == 0

    def test_a_build_that_fails_is_not_repeated(self, project):
        project.kernel_task("task", kernel("no such code"))
        builds = count_kernel_builds(project)
        run = project.run("--repeat", "100", "-d", "0", "-j", "1")
        assert run.outcomes("task") == ["build_error"]
        assert 1 <= builds() <= 8  # those that began before the first had failed

    def test_a_task_that_passed_some_repeats_is_not_blamed_on_a_dependency(self, project):
        new_tiles(project).commit("Scale by three", {HEADER: WRONG})
        shell_user(project, script=f"{COUNT} test $n = 1 || {is_right()}")
        assert project.run("--repeat", "3", "-d", "0").verdicts == {"user": "fail"}

    def test_the_summary_shows_the_failure_among_many_passes(self, project):
        project.shell_task("task", f"{COUNT} test $n != 20")
        lines = project.run("--repeat", "30", "--retries", "0", "-d", "0").out.splitlines()
        attempts = [line.strip() for line in lines if line.startswith("  attempt ")]
        assert attempts[-1] == "attempt 20 on device 0: crash"
        assert len(attempts) == 5
        assert "  and 25 more, which --json lists" in lines

    def test_too_many_are_refused(self, project):
        for i in range(101):
            project.write(f"task{i}/task.yaml", MANIFEST)
        run = project.run("--repeat", "10000")
        assert run.code == 2
        assert "select fewer" in run.err
