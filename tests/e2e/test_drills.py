"""--sim-fault, quarantine and blame, with real processes."""

import json
import sqlite3

import pytest
from harness import journal_has, kernel, until

STARTS_ON_0 = '"event":"start".*"device":"0"'
WRONG = kernel("if (i < n) y[i] = 3 * x[i];")
QUICK = ("-t", "3", "--probe-timeout", "3")


@pytest.mark.parametrize("after", [0, 2])
@pytest.mark.parametrize("kind", ["init", "ecc", "lost", "hang", "corrupt", "silent"])
def test_every_task_passes_and_the_bad_device_alone_is_quarantined(project, kind, after):
    project.good_tasks(24)
    deadlines = QUICK if kind == "hang" else ()
    run = project.run("-d", "0-2", "--sim-fault", f"1:{kind},after={after}", *deadlines)
    assert (run.code, set(run.verdicts.values()), run.quarantined) == (0, {"pass"}, ["1"]), run
    assert "QUARANTINED cudasim device 1" in run.out
    spoiled = [a for t in run.report["tasks"] for a in t["attempts"] if a["outcome"] != "pass"]
    assert bool(spoiled) == (after > 0 or kind in ("lost", "silent"))
    assert {attempt["device"] for attempt in spoiled} <= {"1"}


def test_a_build_that_fails_after_the_last_device_is_gone_is_still_reported(project):
    journal = project.scratch / "out/journal.jsonl"
    script = f"until grep -q not_run '{journal}'; do sleep 0.01; done; exit 1"
    project.shell_task("late", "true", build=["sh", "-c", script])
    run = project.run("-d", "0", "--sim-fault", "0:init", "--out", journal.parent)
    assert (run.code, run.verdicts) in ((1, {"late": "fail"}), (3, {"late": "not_run"})), run


def test_a_slow_device_is_slow_and_nothing_more(project):
    project.good_tasks(1)
    run = project.run("-d", "0", "--sim-fault", "0:slow")
    assert (run.code, run.quarantined) == (0, [])
    assert run.task("good0")["attempts"][0]["seconds"] >= 0.5


def test_a_device_that_spoils_one_attempt_in_four_is_found(project):
    project.good_tasks(40)
    run = project.run("-d", "0-1", "--sim-fault", "0:silent,rate=0.25")
    assert (run.code, run.quarantined) == (0, ["0"]), run
    assert "spoils tasks" in run.report["devices"][0]["reason"]


def test_a_device_that_fails_commands_fast_takes_no_good_task_with_it(project):
    bad_device_used = until(journal_has(1, STARTS_ON_0))
    for i in range(20):
        project.shell_task(f"t{i}", f'[ "$CORDON_DEVICE" != 0 ] && {bad_device_used} && sleep 0.05')
    run = project.run("-d", "0-1", "--out", "out")
    assert (set(run.verdicts.values()), run.quarantined) == ({"pass"}, ["0"]), run


@pytest.mark.parametrize("kind", ["ecc", "lost", "silent"])
def test_drills_strike_commands_too(project, kind):
    drill_began = until(journal_has(2, STARTS_ON_0))
    for i in range(12):
        project.shell_task(f"t{i}", f'[ "$CORDON_DEVICE" = 0 ] || {drill_began}')
    run = project.run("-d", "0-1", "--sim-fault", f"0:{kind},after=1", "--out", "out")
    assert (set(run.verdicts.values()), run.quarantined) == ({"pass"}, ["0"]), run


@pytest.mark.parametrize("devices", ["0", "0-3"])
def test_broken_tasks_retire_no_device_and_strand_no_task(project, devices):
    project.good_tasks(8)
    project.kernel_task("a_wrong", WRONG)
    project.shell_task("good3_crashes", "kill -SEGV $$")
    run = project.run("-d", devices)
    assert (run.code, run.quarantined) == (1, [])
    assert [name for name, verdict in run.verdicts.items() if verdict != "pass"] == [
        "a_wrong",
        "good3_crashes",
    ]
    used = [attempt["device"] for attempt in run.task("a_wrong")["attempts"]]
    assert (len(used), len(set(used))) == (2, 1 if devices == "0" else 2)


def test_a_broken_task_still_fails_beside_a_bad_device(project):
    project.good_tasks(8)
    project.kernel_task("a_wrong", WRONG)
    run = project.run("-d", "0-2", "--sim-fault", "0:silent")
    assert (run.code, run.verdicts["a_wrong"], run.quarantined) == (1, "fail", ["0"])
    assert list(run.verdicts.values()).count("pass") == 8


def test_a_green_run_makes_no_extra_attempt(project):
    project.good_tasks(6)
    run = project.run("-d", "0-2")
    assert [(len(t["attempts"]), t["cross_checks"]) for t in run.report["tasks"]] == [(1, [])] * 6


def test_when_no_device_is_left_the_rest_is_not_run(project):
    project.good_tasks(5)
    run = project.run("-d", "0", "--sim-fault", "0:lost,after=2")
    assert (run.code, run.quarantined) == (3, ["0"])
    assert sorted(run.verdicts.values()) == ["not_run"] * 3 + ["pass"] * 2
    assert run.out.count("3 tasks not run: no healthy cudasim device") == 1


def test_devices_that_all_refuse_to_open_are_the_environments_fault(project):
    project.good_tasks(3)
    run = project.run("-d", "0-1", "--sim-fault", "0:init", "--sim-fault", "1:init")
    assert (run.code, run.quarantined) == (3, [])
    assert run.out.count("will not open") == 1


@pytest.mark.parametrize(
    ("drill", "words"),
    [("9:ecc", "no device 9"), ("0:eccc", "did you mean 'ecc'"), ("0:ecc,rate=2", "0 to 1")],
)
def test_a_mistyped_drill_is_refused(project, drill, words):
    project.good_tasks(1)
    run = project.run("-d", "0-1", "--sim-fault", drill)
    assert run.code == 2
    assert words in run.err


class TestQuarantineList:
    @pytest.fixture(autouse=True)
    def state(self, project):
        project.shell_task("task", "true")
        project.env["CORDON_STATE"] = str(project.scratch / "named")
        self.database = project.scratch / "named/state.db"

    def sql(self, statement):
        with sqlite3.connect(self.database) as connection:
            rows = connection.execute(statement).fetchall()
        connection.close()
        return rows

    def listed(self, project):
        return json.loads(project.cordon("quarantine", "list", "--json", "-").out)["devices"]

    def test_without_a_state_directory_quarantine_ends_with_the_run(self, project):
        del project.env["CORDON_STATE"]
        assert project.run("-d", "0-1", "--sim-fault", "0:ecc").quarantined == ["0"]
        assert project.run("-d", "0-1").quarantined == []

    def test_it_lasts_with_its_evidence_until_it_is_cleared(self, project):
        project.run("-d", "0-1", "--sim-fault", "0:ecc")
        later = project.run("-d", "0")
        assert (later.code, later.quarantined) == (3, ["0"])
        assert "ECC" in later.out
        assert [(d["uuid"], "ECC" in d["reason"]) for d in self.listed(project)] == [
            ("SIM-cudasim-0", True)
        ]
        assert project.cordon("quarantine", "clear", "SIM-cudasim-0").code == 0
        assert project.run("-d", "0").code == 0

    def test_the_cool_off_grows_with_each_relapse_and_ends_with_a_probe(self, project):
        hours = []
        for _ in range(3):
            project.run("-d", "0-1", "--sim-fault", "0:corrupt")
            (entry,) = self.listed(project)
            hours.append((entry["until"] - entry["since"]) / 3600)
            self.sql("UPDATE quarantine SET until = since - 1")
        assert hours == [1, 4, 16]

        back = project.run("-d", "0")
        assert (back.code, back.quarantined, self.listed(project)) == (0, [], [])
        assert "passed the long probe" in back.out
        project.run("-d", "0-1", "--sim-fault", "0:corrupt")
        assert self.listed(project)[0]["strikes"] == 4

    def test_a_device_added_by_hand_stays_until_cleared_and_its_reason_is_text(self, project):
        reason = "'); DROP TABLE quarantine; --"
        assert (
            project.cordon("quarantine", "add", "-p", "cudasim", "1", "--reason", reason).code == 0
        )
        assert [(d["reason"], d["until"]) for d in self.listed(project)] == [(reason, None)]
        assert project.run("-d", "0-1").quarantined == ["1"]
        assert project.cordon("quarantine", "clear").code == 0
        assert self.listed(project) == []

    def test_a_list_that_cannot_be_read_stops_the_run(self, project):
        project.cordon("quarantine", "add", "-p", "cudasim", "0")
        [(size,)], whole = self.sql("PRAGMA page_size"), self.database.read_bytes()
        pages = self.sql("SELECT rootpage FROM sqlite_master WHERE tbl_name = 'quarantine'")
        assert pages
        for (page,) in pages:
            damaged = whole[: (page - 1) * size] + b"?" * size + whole[page * size :]
            self.database.write_bytes(damaged)
            run = project.run("-d", "0")
            assert (run.code, self.database.read_bytes()) == (2, damaged)
            assert "move it away" in run.err

    def test_a_database_that_is_damaged_or_from_a_later_cordon_is_left_alone(self, project):
        project.run("-d", "0")
        assert self.sql("PRAGMA user_version") == [(3,)]
        self.sql("PRAGMA user_version = 99")
        for words in ("later cordon", "move it away"):
            before = self.database.read_bytes()
            run = project.run("-d", "0")
            assert (run.code, self.database.read_bytes()) == (2, before)
            assert words in run.err
            self.database.write_bytes(b"not a database" * 100)
