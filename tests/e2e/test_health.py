"""`cordon health` and `cordon devices` on simulated devices."""

import contextlib
import fcntl
import itertools
import os
import re
import shutil
import signal
import sqlite3
import subprocess
from pathlib import Path

import pytest
from harness import REPOSITORY, wait_for
from health import SOAK, log_entries, notes, rates, reason, requests, states

FULL = ("--level", "full")
DTYPES = ("fp32", "tf32", "fp16", "bf16", "fp8")


class Node:
    """Simulated devices that keep their state from one command to the next."""

    def __init__(self, project):
        self.project = project
        self.state = project.scratch / "named"
        project.env["CORDON_STATE"] = str(self.state)

    def health(self, *arguments, devices="0-7", faults=()):
        drills = [f"--sim-fault={fault}" for fault in faults]
        return self.project.reporting("health", "-p", "cudasim", "-d", devices, *drills, *arguments)

    def log(self, index, level="soak"):
        return self.state / f"health/SIM-cudasim-{index}.{level}.jsonl"

    def start_load(self, duration):
        """A soak of eight devices, once all of them run their load."""
        self.report = self.project.scratch / "soak.json"
        arguments = ("-p", "cudasim", "-d", "0-7", "--duration", duration, "--json", self.report)
        process = self.project.start("health", *SOAK, *arguments)
        wait_for(lambda: "load" in dict(map(reversed, requests(self.log(7)))))
        return process

    def benchmark_of(self, index):
        for pid in self.project.processes():
            with contextlib.suppress(OSError):
                variables = Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
                if f"CORDON_DEVICE={index}".encode() in variables:
                    return pid
        raise AssertionError(f"device {index} has no process")

    def sql(self, statement):
        with contextlib.closing(sqlite3.connect(self.state / "state.db")) as database, database:
            return database.execute(statement).fetchall()

    def cool_off(self):
        self.sql("UPDATE quarantine SET until = until - 90 * 86400")

    def listed(self):
        rows = self.sql("SELECT uuid FROM quarantine WHERE lifted IS NULL ORDER BY uuid")
        return [uuid[-1] for (uuid,) in rows]


@pytest.fixture
def node(project):
    return Node(project)


def test_the_default_is_a_quick_check_of_the_simulators_and_says_so(project):
    run = project.reporting("health", "-d", "0-1")
    assert (run.code, run.report["level"], states(run)) == (0, "quick", "hhhh"), run
    assert "No GPU was used" in run.out
    assert rates(run, 0) == {}


def test_a_quick_check_quarantines_each_fault_that_a_probe_sees(node):
    faults = ("1:init", "2:ecc", "3:corrupt", "4:silent", "5:slow")
    run = node.health(faults=faults)
    assert (run.code, states(run)) == (1, "hqqqhhhh"), run
    assert node.listed() == ["1", "2", "3"]


def test_when_no_device_opens_the_host_is_at_fault(node):
    run = node.health(devices="0-1", faults=("0:init", "1:init"))
    assert (run.code, states(run), node.listed()) == (3, "uu", []), run


def test_a_full_check_tests_memory_and_measures_every_size_and_dtype(node):
    run = node.health(*FULL, devices="0-1")
    assert (run.code, states(run)) == (0, "hh"), run
    kinds = [rate["kind"] for rate in rates(run, 1).values()]
    assert [kinds.count(kind) for kind in ("copy", "upload", "download")] == [3, 3, 3]
    for dtype in DTYPES:
        rate = rates(run, 1)[f"{dtype} sustained"]
        assert rate["judged"] and rate["steady"] and rate["peers"] == pytest.approx(rate["value"])
        assert rate["watts"] is None and rate["throttles"] is None
        assert f"{dtype} burst" in run.out
    assert run.report["devices"][0]["memory_tested_bytes"] > 250000


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ("silent", "wrong after a copy"),
        ("silent,after=1", "wrong in the memory test"),
        ("silent,after=4", "the fp16 matmul of 32x32x32: C[0, 0] is"),
        ("slow", "slow in two measurements: copy 16 KiB was 16.0 MB/s, 20% under its peers'"),
        ("slow,after=6", "fp8 sustained"),
        ("ecc,after=2", "ECC"),
        ("lost,after=3", "lost"),
    ],
)
def test_a_full_check_names_the_bad_device_and_finishes_the_others(node, fault, finding):
    run = node.health(*FULL, devices="0-2", faults=[f"1:{fault}"])
    assert (run.code, states(run), node.listed()) == (1, "hqh", ["1"]), run
    assert finding in reason(run, 1)
    assert "fp8 sustained" in rates(run, 2)


@pytest.mark.unsanitized
def test_a_device_that_hangs_under_load_is_quarantined_by_the_probe_that_follows(node):
    limits = ("-t", "2s", "--probe-timeout", "2s")
    run = node.health(*FULL, *limits, devices="0-1", faults=["1:hang,after=2"])
    assert (run.code, states(run)) == (1, "hq"), run
    assert re.search("fp32 matmul.*timed out.*the probe failed", reason(run, 1))


def test_a_soak_finds_a_straggler_and_a_device_that_goes_wrong_under_load(node):
    run = node.health(*SOAK, faults=("3:slow", "5:silent,after=2"))
    assert (run.code, states(run), node.listed()) == (1, "hhhqhqhh", ["3", "5"]), run
    assert "20% under its peers'" in reason(run, 3)
    assert "when the matmul was repeated" in reason(run, 5)
    assert "device 5 sat idle" in run.out
    straggler = rates(run, 3)["bf16 sustained"]
    assert straggler["first"] == pytest.approx(straggler["value"])
    (summary,) = (group for group in run.report["node"] if group["kind"] == "sustained")
    assert (summary["slowest_device"], summary["devices"]) == ("3", 7)
    assert summary["slowest"] == straggler["value"] == pytest.approx(0.8 * summary["median"])
    assert summary["spread"] == pytest.approx(0.2)


def test_a_soak_measures_each_device_in_turn_while_all_the_others_are_loaded(node):
    run = node.health(*SOAK)
    assert (run.code, states(run), run.report["notes"]) == (0, "h" * 8, []), run
    turns = []
    for index in range(8):
        assert rates(run, index)["bf16 sustained"]["loaded_siblings"] == 7
        made = requests(node.log(index))
        first, second = (i for i, (_, name) in enumerate(made) if name == "load")
        turns += [made[first + 1][0], made[second][0]]
    assert turns == sorted(turns)


@pytest.mark.unsanitized
def test_the_search_moves_on_from_a_bad_device_and_finds_whole_waves(node):
    run = node.health("--level", "soak", devices="0-2", faults=["0:silent"])
    assert states(run) == "qhh", run
    (search,) = run.report["searches"]
    assert search["device"] == "1" and search["finished"] and search["shapes"] > 100
    for rate in rates(run, 2).values():
        assert rate["m"] % 8 == rate["n"] % 16 == rate["m"] * rate["n"] % (4 * 8 * 16) == 0
        assert rate["k"] == 256


def test_sizes_ranges_dtypes_and_a_file_override_the_search(node, project):
    sizes = ("--m", "8:24:8", "--n", "32", "--k", "16,48", "--dtype", "f16,fp8")
    run = node.health("--level", "soak", *sizes, devices="0")
    assert [search["shapes"] for search in run.report["searches"]] == [6, 6]
    assert {(r["dtype"], r["m"], r["n"], r["k"]) for r in rates(run, 0).values()} == {
        ("fp16", 16, 32, 48),
        ("fp8", 16, 32, 48),
    }
    project.write("shapes", "# m n k\n7 9 11\n\n32x16x40  # best\n4096,4096,4096\n")
    run = node.health("--level", "soak", "--shapes", "shapes", devices="0")
    assert (run.code, rates(run, 0)["bf16 burst"]["k"]) == (0, 40), run
    assert "tried 2 bf16 shapes" in run.out and "1 more could not run" in run.out


def test_a_soak_with_no_shape_that_can_run_is_no_success(node):
    run = node.health("--level", "soak", "--m", "4096", "--n", "4096", "--k", "64", devices="0-1")
    assert (run.code, states(run)) == (3, "uu"), run
    assert "too large" in reason(run, 0)


def test_a_dead_load_process_is_neither_a_success_nor_a_quarantine(node, project):
    process = node.start_load("2s")
    os.kill(node.benchmark_of(2), signal.SIGKILL)
    run = project.finish(process, node.report)
    assert (run.code, states(run), node.listed()) == (3, "hhuhhhhh", []), run
    assert "load of 32x32x32: its process was killed by signal 9" in reason(run, 2)
    assert "device 2 sat idle" in run.out
    assert rates(run, 7)["bf16 sustained"]["loaded_siblings"] == 6


def test_ctrl_c_reports_what_was_measured_and_the_leases_last_until_then(node, project):
    process = node.start_load("10m")
    listing = project.reporting("devices", "-p", "cudasim", "-d", "7-8")
    assert [device["lease"] for device in listing.report["devices"]] == ["held", "free"]
    process.send_signal(signal.SIGINT)
    run = project.finish(process, node.report)
    assert (run.code, run.report["exit_code"], states(run)) == (130, 130, "u" * 8), run
    assert all(list(rates(run, index)) == ["bf16 burst"] for index in range(8))
    assert run.out.count("bf16 burst") == 9 and "cancelled by signal 2" in reason(run, 0)
    assert node.listed() == node.sql("SELECT * FROM rates") == []


def test_ctrl_c_during_the_search_reports_its_leader(node, project):
    grid = ("--m", "8:64:1", "--n", "8:64:1", "--k", "40:64:1")
    process = project.start("health", "-p", "cudasim", "-d", "0", "--level", "soak", *grid)
    wait_for(lambda: len(requests(node.log(0))) > 2)
    process.send_signal(signal.SIGINT)
    run = project.finish(process)
    assert run.code == 130 and re.search(r"cut short; \w+ led with a burst of", run.out), run


def test_a_deadline_is_no_success(node):
    run = node.health(*SOAK, "--duration", "10m", "--deadline", "300ms", devices="0-1")
    assert (run.code, states(run)) == (3, "uu"), run


@pytest.mark.unsanitized
def test_healthy_devices_raise_no_alarm_on_a_busy_cpu(node):
    assert node.health(*FULL).code == node.health(*SOAK).code == 0
    spin = ["timeout", "120", "sh", "-c", "while :; do :; done"]
    hogs = [subprocess.Popen(spin) for _ in range(2 * len(os.sched_getaffinity(0)))]
    try:
        runs = [node.health(*FULL), node.health(*SOAK)]
    finally:
        for hog in hogs:
            hog.terminate()
            hog.wait()
    for run in runs:
        assert (run.code, states(run)) == (0, "h" * 8), run
        assert not any(notes(run, index) for index in range(8))
        assert rates(run, 0)["bf16 sustained"]["history"]


def test_a_lone_device_is_held_to_its_own_history_until_that_is_forgotten(node):
    assert node.health(*SOAK, devices="0").code == 0
    run = node.health(*SOAK, devices="0", faults=["0:slow"])
    assert run.code == 1 and "20% under its own earlier" in reason(run, 0), run
    node.project.cordon("quarantine", "clear")
    assert node.health(*SOAK, "--forget-rates", devices="0", faults=["0:slow"]).code == 0
    assert len(node.sql("SELECT * FROM rates")) == 1


def test_only_the_first_rates_are_kept_so_a_slow_decline_is_seen(node):
    assert node.health(*SOAK, devices="0").code == 0
    for _ in range(3):
        node.sql("INSERT INTO rates SELECT * FROM rates")
    for _ in range(2):
        assert node.health(*SOAK, devices="0").code == 0
    assert len(node.sql("SELECT * FROM rates")) == 9


def test_what_a_load_found_is_lifted_by_that_level_alone_once_it_has_cooled_off(node, project):
    project.shell_task("task", "true")
    assert states(node.health(*FULL, devices="0-1", faults=["1:slow"])) == "hq"
    run = node.health(*FULL, devices="1")
    assert run.code == 1 and "until it passes `cordon health --level full`" in reason(run, 0)
    assert project.reporting("quarantine", "list").report["devices"][0]["level"] == "full"
    node.cool_off()
    assert project.run("-d", "0-1").quarantined == ["1"]
    assert node.health(devices="1").code == 1
    assert node.health(*FULL, "--dtype", "fp32", devices="1").code == 1
    # It has no history and no peer here, so it is held to the rates that its peer once gave.
    assert "under its peers'" in reason(node.health(*FULL, devices="1", faults=["1:slow"]), 0)
    assert node.sql("SELECT strikes FROM quarantine") == [(2,)]
    node.cool_off()
    run = node.health(*FULL, devices="1")
    assert run.code == 0 and "lifted" in notes(run, 0), run
    assert node.listed() == []


def test_a_retest_that_cannot_finish_leaves_the_device_quarantined(node):
    assert states(node.health(*FULL, devices="0-1", faults=["1:silent"])) == "hq"
    node.cool_off()
    run = node.health(*FULL, devices="0-1", faults=["1:init,after=1"])
    assert (run.code, states(run), node.listed()) == (1, "hq", ["1"]), run
    assert "wrong after a copy" in reason(run, 1) and "will not open" in notes(run, 1)


def test_a_slow_device_does_not_come_out_for_lack_of_a_standard(node):
    assert states(node.health(*FULL, "--dtype", "fp8", devices="0-1", faults=["1:slow"])) == "hq"
    node.sql("DELETE FROM rates")
    node.cool_off()
    run = node.health(*FULL, devices="1", faults=["1:slow"])
    assert (run.code, node.listed(), node.sql("SELECT * FROM rates")) == (1, ["1"], []), run
    assert "nothing to be compared with" in notes(run, 0)
    assert node.health(*FULL, devices="0-1").code == 0


@pytest.mark.unsanitized
def test_what_a_soak_found_in_one_dtype_is_not_lifted_by_another(node):
    node.health(*SOAK, "--dtype", "fp8", devices="0", faults=["0:silent"])
    node.cool_off()
    run = node.health("--level", "soak", devices="0")
    assert run.code == 1 and "`cordon health --level soak --dtype fp8`" in reason(run, 0), run
    assert node.health("--level", "soak", "--dtype", "fp8", devices="0").code == 0


def test_a_second_measurement_does_not_wait_out_the_duration_again(node):
    assert states(node.health(*SOAK, "--duration", "2s", devices="0-1", faults=["1:slow"])) == "hq"
    made = requests(node.log(1))
    loads = [after - at for (at, name), (after, _) in itertools.pairwise(made) if name == "load"]
    assert loads[0] >= 2000 > max(loads[1:])


def test_dtypes_sizes_and_shapes_are_taken_as_people_write_them(node, project):
    sizes = ("--m", "8, 16", "--n", "32", "--k", "32")
    dtypes = ("--dtype", "float16, torch.bfloat16,FP32,float8_e4m3fn,TF32")
    run = node.health("--level", "soak", *sizes, *dtypes, devices="0")
    assert {rate["dtype"] for rate in rates(run, 0).values()} == set(DTYPES), run
    project.write("shapes", '\ufeffM,N,K\r\n8,16,8\r\n(8, 16, 16),\r\n"8";"16";"24"\r\n8X16X32\r\n')
    run = node.health("--level", "soak", "--shapes", "shapes", devices="0")
    assert "tried 4 bf16 shapes" in run.out, run


def test_a_device_that_was_quarantined_by_hand_is_left_alone(node, project):
    project.cordon("quarantine", "add", "-p", "cudasim", "1", "--reason", "fan")
    run = node.health(*FULL, devices="0-1")
    assert (run.code, states(run)) == (1, "hq") and not node.log(1, "full").exists()
    listing = project.reporting("devices", "-p", "cudasim", "-d", "0-1")
    assert (listing.code, states(listing)) == (0, "hq") and "fan (since" in listing.out


def test_a_leased_device_is_unchecked(node):
    (node.state / "leases").mkdir(parents=True)
    with (node.state / "leases/SIM-cudasim-1.lease").open("w") as lease:
        fcntl.flock(lease, fcntl.LOCK_EX)
        run = node.health("--probe-timeout", "2s", devices="0-1")
    assert (run.code, states(run), node.listed()) == (3, "hu", []), run
    assert "leased" in reason(run, 1)


def test_a_database_of_format_1_keeps_its_quarantine_and_takes_rates(node):
    node.state.mkdir()
    shutil.copy(REPOSITORY / "tests/stored/state-1/state.db", node.state)
    before = node.sql("SELECT * FROM quarantine")
    assert node.health(*SOAK, devices="7").code == 0
    assert before and node.sql("SELECT * FROM quarantine") == [(*row, None) for row in before]
    assert len(node.sql("SELECT * FROM rates")) == 1


def test_a_stored_database_of_format_2_opens(node):
    node.state.mkdir()
    shutil.copy(REPOSITORY / "tests/stored/state-2/state.db", node.state)
    run = node.health(*SOAK, devices="0", faults=["0:slow"])
    assert "under its own earlier" in reason(run, 0)
    assert "--level soak" in reason(node.health(devices="1"), 0)


def test_prometheus_gets_each_series_once_and_logs_go_where_they_are_told(node, project):
    places = ("--prometheus", "health.prom", "--out", "logs")
    run = node.health(*FULL, *places, devices="0-1", faults=["1:silent"])
    lines = (project.root / "health.prom").read_text().splitlines()
    samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    values = {series: float(value) for series, value in samples}
    assert len(values) == len(samples)
    assert all(re.fullmatch(r'\w+\{\w+="[^"]*"(,\w+="[^"]*")*\}', series) for series in values)
    types = [line.split()[2] for line in lines if line.startswith("# TYPE")]
    assert types == list(dict.fromkeys(series.split("{")[0] for series in values))
    labels = 'level="full",platform="cudasim",device="{0}",uuid="SIM-cudasim-{0}",model="cudasim"'
    assert [values[f"cordon_health_device_healthy{{{labels.format(i)}}}"] for i in (0, 1)] == [1, 0]
    series = f'cordon_health_flops_per_second{{{labels.format(0)},test="fp8 burst"}}'
    assert values[series] == pytest.approx(rates(run, 0)["fp8 burst"]["value"])
    assert "cordon_health_power_watts" not in types
    log = project.root / "logs/SIM-cudasim-1.full.jsonl"
    assert log_entries(log)[-1]["quarantined"] == reason(run, 1)


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (["full"], "--level full"),
        (["--level", "ful"], "did you mean 'full'"),
        (["--m", "64"], "need `--level soak`"),
        (["--dtype", "bf16"], "need `--level full`"),
        (["--level=soak", "--dtype", "int8"], "unknown name 'int8'"),
        (["--level=soak", "--k", "64:32:8"], "'64:32:8' is not a size"),
        (["--level=soak", "--m", "1:9999:1", "--n", "1:9999:1"], "more than 100000 shapes"),
        (["--level=soak", "--shapes", "bad"], "bad:2: write a shape as M N K"),
        (["--level=soak", "--shapes", "absent"], "cannot read absent"),
        (["-d", "0", "--sim-fault", "3:slow"], "there is no device 3"),
    ],
)
def test_a_bad_command_line_is_refused_with_its_remedy(project, arguments, complaint):
    project.write("bad", "8 8 8\n8 8\n")
    run = project.cordon("health", *arguments)
    assert run.code == 2 and complaint in run.err, run


def test_what_a_simulated_device_cannot_report_is_unknown(project):
    run = project.reporting("devices", "-p", "hipsim", "-d", "3")
    (device,) = run.report["devices"]
    assert (device["id"], device["uuid"], device["lease"]) == ("3", "SIM-hipsim-3", "free")
    assert [device[key] for key in ("memory_bytes", "units", "celsius", "ecc")] == [None] * 4
    assert run.out.splitlines()[1].split().count("unknown") == 9


@pytest.mark.gpu
def test_a_real_gpu_is_listed_and_passes_a_full_check(project):
    (device,) = project.reporting("devices", "-p", "cuda", "-d", "0").report["devices"]
    assert device["units"] and device["celsius"] and device["bus_id"]
    while states(run := project.reporting("health", "-p", "cuda", "-d", "0", *FULL)) == "u":
        assert "leased" in reason(run, 0), run  # by another test
    assert (run.code, states(run)) == (0, "h"), run
    assert run.report["devices"][0]["memory_tested_bytes"] > 0.9 * device["memory_bytes"]
