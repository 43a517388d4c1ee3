"""The cuda platform against stand-in libcuda and NVML, whose hardware fails on request."""

import subprocess

import pytest
from harness import MANIFEST, until, wait_for
from standins import Host, uuid_of

pytestmark = pytest.mark.toolkit


@pytest.fixture
def host(project):
    project.good_tasks(6)
    return Host(project, "libcuda.so.1")


def run(project, *arguments, **options):
    return project.run(*arguments, platform="cuda", **options)


def all_pass(result):
    return result.code == 0 and set(result.verdicts.values()) == {"pass"}


def test_each_attempt_has_its_own_process_and_no_context_is_wasted(project, host):
    host.install({})
    assert all_pass(run(project))
    assert len(set(host.heard(0, "launches"))) == 6
    assert len(host.heard(0, "contexts")) == 6  # the probe hands its own to the first task


def test_worker_isolation_makes_one_context(project, host):
    host.install({})
    assert all_pass(run(project, "--isolation", "worker"))
    assert len(host.heard(0, "contexts")) == 1


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"error": 214}, "214"),
        ({"error": 220}, "220"),
        ({"error": 719, "xid": 48}, "Xid 48"),
        ({"error": 700, "xid": 79}, "Xid 79"),
        *[({"error": 719, "xid": xid}, f"Xid {xid}") for xid in (46, 110, 136, 155, 156, 158)],
        ({"error": 719, "xid": 145, "recovery": 1}, "asks for a reset"),
        ({"error": 719, "recovery": 2}, "asks for a reboot"),
        ({"error": 719, "xid": 109, "recovery": 4}, "drained and reset"),
        ({"segv": 1, "ecc": 1, "old_ecc": 5}, "ECC errors rose from 5 to 6"),
        ({"error": 999, "lost": 1}, "GPU is lost"),
        ({"corrupt": 1, "remap_failed": 1}, "could not be remapped"),
        ({"error": 999, "probe_too": 1, "after": 1}, "the probe failed"),
        ({"corrupt": 1, "probe_too": 1}, "words were wrong"),
        ({"open_error": 999}, "opening the device"),
        ({"error": 719}, "spoils tasks"),
    ],
    ids=str,
)
def test_a_bad_gpu_is_named_and_quarantined_and_every_task_passes_elsewhere(
    project, host, fault, reason
):
    host.install(fault, {})
    result = run(project, "-d", "0,1")
    assert all_pass(result), result
    assert result.quarantined == ["0"]
    assert reason in result.report["devices"][0]["reason"]
    assert f"QUARANTINED cuda device 0 ({uuid_of(0)})" in result.out
    assert uuid_of(0) in project.cordon("quarantine", "list").out


@pytest.mark.parametrize(
    ("error", "xid"), [(700, 31), (715, 13), (710, 43), (714, 0), (999, 69), (719, 109), (719, 145)]
)
def test_an_error_of_the_task_fails_it_with_the_xid_and_the_gpu_stays(project, host, error, xid):
    host.install({"error": error, "xid": xid})
    result = run(project, "good0")
    assert result.outcomes("good0") == ["fault", "fault"]
    assert result.code == 1
    assert not result.quarantined
    assert (f"Xid {xid}" in result.task("good0")["message"]) == bool(xid)


def test_a_contained_error_requeues_the_task_and_keeps_the_gpu(project, host):
    host.install({"error": 214, "xid": 94, "ecc": 1, "times": 1})
    result = run(project, "--retries", "0")
    assert all_pass(result), result
    assert not result.quarantined
    excuses = [a["excuse"] for t in result.report["tasks"] for a in t["attempts"] if a["excuse"]]
    assert len(excuses) == 1
    assert "Xid 94" in excuses[0]


def test_contained_errors_that_go_on_quarantine_the_gpu(project, host):
    host.install({"error": 214, "xid": 94})
    result = run(project)
    assert (result.code, result.quarantined) == (3, ["0"])


@pytest.mark.parametrize(
    "harmless", [{"old_ecc": 9}, {"no_ecc": 1}, {"xid": 63, "remap_pending": 1}], ids=str
)
def test_what_is_at_most_a_note_quarantines_nothing(project, host, harmless):
    host.install(harmless | {"corrupt": 1, "times": 2})
    result = run(project, "good0")
    assert (result.code, result.quarantined) == (1, [])


def test_a_dead_gpu_whose_health_queries_hang_ends_the_run_with_exit_3(project, host):
    host.install({"hang": 1, "probe_too": 1, "after": 0, "query_hangs": 1})
    result = run(project, "--probe-timeout", "2")
    assert (result.code, result.quarantined) == (3, ["0"]), result
    assert set(result.verdicts.values()) == {"not_run"}


def test_hanging_health_queries_alone_blame_no_gpu(project, host):
    host.install({"segv": 1, "times": 1, "query_hangs": 1})
    result = run(project, "good0", "--probe-timeout", "4")
    assert (result.verdicts, result.quarantined) == ({"good0": "flaky"}, [])
    assert "health queries went unanswered" in result.out


def test_a_run_works_without_nvml_and_says_so(project, host):
    host.install({}, nvml_error=9)
    result = run(project)
    assert all_pass(result)
    assert result.out.count("Xid events and ECC counters are not read") == 1


@pytest.mark.parametrize(
    ("devices", "keys", "remedy"),
    [
        ([{}, {}], {"init_error": 803}, "reboot"),
        ([{}, {}], {"init_error": 34}, "LD_LIBRARY_PATH"),
        ([{"open_error": 802}] * 2, {}, "start nvidia-fabricmanager"),
        ([{"open_error": 999}] * 3, {}, "opening the device"),
        ([{}, {}], {"recovery": 2}, "reboot the host"),
        ([], {}, "finds no CUDA device"),
    ],
)
def test_the_same_error_on_every_gpu_is_the_environments_said_once(
    project, host, devices, keys, remedy
):
    host.install(*devices, **keys)
    result = run(project)
    assert (result.code, result.quarantined) == (3, [])
    assert set(result.verdicts.values()) == {"not_run"}
    assert (result.out + result.err).count(remedy) == 1, result
    assert "No device" in project.cordon("quarantine", "list").out


@pytest.mark.parametrize(
    ("error", "remedy"), [(35, "driver"), (36, "driver"), (300, "driver"), (810, "MPS")]
)
def test_an_error_of_the_host_during_the_work_fails_no_task(project, host, error, remedy):
    host.install({"error": error})
    result = run(project, "good0")
    assert (result.code, result.quarantined) == (3, []), result
    assert remedy in result.task("good0")["message"]


def test_a_driver_that_hangs_at_the_start_is_given_up_on(project, host):
    host.install({}, init_hangs=1)
    result = run(project, "--probe-timeout", "100ms")
    assert result.code == 3
    assert "did not list its devices" in result.out


def test_a_busy_gpu_is_waited_for_and_nobody_is_blamed(project, host):
    host.install({"open_error": 46, "open_errors": 6})
    result = run(project, "--retries", "0")
    assert all_pass(result), result
    assert not result.quarantined
    assert len(host.heard(0, "refused")) == 6


def test_memory_that_another_process_holds_is_waited_for_and_the_holder_named(project, host):
    with subprocess.Popen(["sleep", "300"]) as holder:
        try:
            host.install(
                {"memory_mib": 8, "held_mib": 6, "held_refusals": 50, "holder": holder.pid}
            )
            project.kernel_task("big", manifest=MANIFEST.replace("n: 1000", "n: 600000"))
            result = run(project, "big", "--retries", "0")
            assert holder.poll() is None
        finally:
            holder.kill()
    assert all_pass(result), result
    first = result.task("big")["attempts"][0]
    assert first["outcome"] == "interrupted"
    assert f"process {holder.pid} (6 MiB)" in first["evidence"]


def test_tensors_larger_than_the_gpu_are_not_the_tasks_failure(project, host):
    host.install({"memory_mib": 2})
    project.kernel_task("big", manifest=MANIFEST.replace("n: 1000", "n: 600000"))
    result = run(project, "big")
    assert (result.code, result.outcomes("big")) == (3, ["environment_error"])


def test_in_exclusive_mode_no_runner_starts_early(project, host):
    host.install({"exclusive": 1})
    assert all_pass(run(project))
    assert host.heard(0, "contexts")[1:] == host.heard(0, "launches")


@pytest.mark.parametrize(
    ("mask", "arguments", "used"),
    [
        ("2,0", [], [2, 0]),
        ("2,0", ["-d", "0"], [2]),
        (f"{uuid_of(1)},{uuid_of(3)[:7]}", ["-d", "1"], [3]),
        ("1,9,2", [], [1]),
        (None, ["-d", f"{uuid_of(2)[:8]},0"], [0, 2]),
    ],
)
def test_devices_are_numbered_inside_the_mask_and_commands_get_host_numbers(
    project, host, mask, arguments, used
):
    host.install({}, {}, {}, {})
    project.shell_task("sees", 'echo "$CUDA_VISIBLE_DEVICES" >> ../seen')
    env = {} if mask is None else {"CUDA_VISIBLE_DEVICES": mask}
    result = run(project, "sees", "--each-device", *arguments, env=env)
    assert [device["uuid"] for device in result.report["devices"]] == [uuid_of(i) for i in used]
    assert sorted((project.root / "seen").read_text().split()) == sorted(map(str, used))


def test_an_empty_mask_is_no_device_and_a_number_outside_it_is_refused(project, host):
    host.install({}, {})
    assert run(project, env={"CUDA_VISIBLE_DEVICES": ""}).code == 3
    outside = run(project, "-d", "1", env={"CUDA_VISIBLE_DEVICES": "1"})
    assert outside.code == 2
    assert "no device '1'" in outside.err


def test_a_mig_slice_is_known_by_its_own_uuid(project, host):
    slices = [{"uuid": uuid_of(i, "MIG"), "slice_of": uuid_of(7)} for i in range(2)]
    host.install(*slices)
    result = run(project, env={"CUDA_VISIBLE_DEVICES": uuid_of(1, "MIG")})
    assert all_pass(result), result
    assert [device["uuid"] for device in result.report["devices"]] == [uuid_of(1, "MIG")]


@pytest.mark.parametrize(("source", "quarantined"), [(0, ["0"]), (1, []), (7, ["0"])])
def test_an_xid_counts_against_a_slice_only_if_it_concerns_that_slice(
    project, host, source, quarantined
):
    host.install(
        *[{"uuid": uuid_of(i, "MIG"), "slice_of": uuid_of(7), "instance": i + 3} for i in range(2)]
    )
    name = uuid_of(source, "GPU" if source == 7 else "MIG")
    raises = f"echo 95 >> $STANDIN/{name}.xids; echo 1 >> $STANDIN/{uuid_of(7)}.ecc; exit 1"
    project.shell_task("t", raises)
    result = run(project, "t", env={"CUDA_VISIBLE_DEVICES": uuid_of(0, "MIG")})
    assert result.quarantined == quarantined, result


@pytest.mark.parametrize("xid", [31, 79])
def test_an_xid_in_another_runs_turn_counts_only_against_the_device(project, host, xid):
    host.install({}, {})
    waits = until("grep -qs 'in turns' ../out/journal.jsonl")
    project.shell_task(
        "other", f"touch ../began; {waits}; echo {xid} >> $STANDIN/{uuid_of(0)}.xids"
    )
    project.shell_task("own", "exit 1")
    other = project.start("run", "other", "-p", "cuda", "-d", "0")
    wait_for((project.root / "began").exists)
    result = run(project, "own", "-d", "0", "--out", "out")
    assert project.finish(other).code == 0
    is_lost = xid == 79
    assert (result.quarantined, result.out.count("Xid") > 0) == (["0"] * is_lost, is_lost), result
    assert result.verdicts == {"own": "not_run" if is_lost else "fail"}


def test_a_link_among_the_leases_is_not_written_through(project, host):
    host.install({})
    leases = project.scratch / "host/leases"
    leases.mkdir(parents=True)
    (leases / f"{uuid_of(0)}.turns").hardlink_to(kept := project.write("kept", "precious data"))
    assert all_pass(run(project, "good0"))
    assert kept.read_text() == "precious data"


def test_mig_slices_that_cuda_does_not_list_are_counted(project, host):
    host.install(
        *[{"uuid": uuid_of(i, "MIG"), "slice_of": uuid_of(7), "hidden": i} for i in range(3)]
    )
    assert "CUDA does not list 2 more MIG slices" in run(project, "good0").out


def test_a_gpu_whose_xids_cannot_be_read_is_named(project, host):
    host.install({"events_error": 3})
    result = run(project, "good0")
    assert all_pass(result)
    assert "Xid events are not read" in result.out


def test_quarantine_follows_the_uuid_when_the_numbers_change(project, host):
    host.install({}, {})
    assert project.cordon("quarantine", "add", "-p", "cuda", "1").code == 0
    result = run(project, env={"CUDA_VISIBLE_DEVICES": "1,0"})
    assert all_pass(result)
    assert result.quarantined == ["0"]
    assert not host.heard(1, "contexts")


def test_a_pass_on_another_model_never_excuses_a_failure(project, host):
    host.install({"model": "Old", "major": 8, "corrupt": 1}, {"model": "New"})
    result = run(project, "good0", "--each-device")
    attempts = [(a["device"], a["outcome"]) for a in result.task("good0")["attempts"]]
    assert sorted(attempts) == [("0", "mismatch"), ("0", "mismatch"), ("1", "pass")]
    assert (result.code, result.quarantined) == (1, [])


def test_requirements_choose_the_device_or_skip_the_task(project, host):
    host.install({"model": "Old", "major": 8}, {"model": "New", "memory_mib": 4096})
    project.shell_task("r/hopper", "true", requires={"arch": "sm_90"})
    project.shell_task("r/roomy", "true", requires={"memory": "2GiB"})
    project.shell_task("r/future", "true", requires={"arch": ["sm_100", "gfx90a"]})
    project.shell_task("r/pair", "true", devices=2)
    result = run(project, "r")
    assert [result.task(n)["attempts"][0]["device"] for n in ("r/hopper", "r/roomy")] == ["1", "1"]
    assert "requires sm_100" in result.task("r/future")["message"]
    assert "2 devices of one model" in result.task("r/pair")["message"]
    assert result.verdicts["r/future"] == result.verdicts["r/pair"] == "skip"


def test_a_gpu_that_spoils_the_reference_kernel_does_not_fail_the_task(project, host):
    host.install({"error": 719, "xid": 48}, {})
    project.kernel_task("t", manifest=MANIFEST.replace("golden.c", "../common/kernel.cu"))
    result = run(project, "t", "-d", "0,1", "--each-device")
    assert (result.code, result.quarantined) == (3, ["0"]), result
    assert sorted(result.outcomes("t")) == ["pass", "task_error"]
    assert len(set(host.heard(1, "launches"))) == 2, "the reference has a process of its own"


def test_commands_get_the_single_connection_only_when_asked(project, host):
    host.install({})
    project.shell_task("t", 'test "$CUDA_DEVICE_MAX_CONNECTIONS" = 1')
    assert (run(project, "t").code, run(project, "t", "--single-stream").code) == (1, 0)
