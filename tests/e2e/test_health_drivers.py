"""`cordon health` and `cordon devices` against the stand-in drivers and their libraries."""

import pytest
from harness import BUILD
from health import SOAK, notes, rates, reason, states
from rocm import RocmHost, hip_uuid
from standins import Host, uuid_of

BF16 = ("--level", "full", "--dtype", "bf16")
SENSORS = {"celsius": 61, "watts": 688, "watt_limit": 700, "mhz": 990}


class CudaHost(Host):
    def __init__(self, project):
        super().__init__(project, "libcuda.so.1")
        self.project = project
        project.env["CUDA_HOME"] = str(BUILD / "standins/cuda")

    def install(self, *devices, **host):
        """Tests are sized by the memory."""
        super().install(*({"memory_mib": 1} | device for device in devices), **host)

    def health(self, *arguments, **options):
        return self.project.reporting("health", "-p", "cuda", *arguments, **options)

    def has_quarantine(self):
        return "No device" not in self.project.cordon("quarantine", "list").out


@pytest.fixture
def host(project):
    return CudaHost(project)


def test_devices_shows_what_each_reports_and_opens_none(project, host):
    host.install(SENSORS | {"bus": 0x3B, "old_ecc": 2, "throttles": 0x24}, {"no_ecc": 1}, {})
    mask = {"CUDA_VISIBLE_DEVICES": "1,0"}
    run = project.reporting("devices", "-p", "cuda", env=mask)
    bare, full = run.report["devices"]
    expected = SENSORS | {"id": "1", "uuid": uuid_of(0), "bus_id": "0000:3b:00.0", "arch": "sm_90"}
    expected |= {"units": 4, "driver": "580.0", "ecc": True, "ecc_uncorrected": 2, "processes": 0}
    expected |= {"throttles": ["power cap", "heat"], "memory_bytes": 1 << 20, "memory_mhz": None}
    assert {key: full[key] for key in expected} == expected
    assert [bare[key] for key in (*SENSORS, "ecc", "ecc_uncorrected")] == [None] * 6
    assert "61 C  688/700 W  990/1980 MHz  free   on, 2 uncorrected" in run.out
    assert host.heard(0, "contexts") == []


def test_without_nvml_devices_are_listed_but_no_check_succeeds(project, host):
    host.install({}, {"corrupt": 1, "probe_too": 1}, nvml_error=9)
    listing = project.reporting("devices", "-p", "cuda")
    assert listing.code == 0 and listing.report["devices"][0]["driver"] is None
    assert listing.err.count("NVML") == 1
    run = host.health(*BF16)
    assert states(run) == "uq" and "counters cannot be read" in reason(run, 0), run
    assert host.health("-d", "0").code == 3


@pytest.mark.parametrize("command", ["devices", "health"])
def test_no_gpu_is_no_success(project, host, command):
    host.install()
    run = project.reporting(command, "-p", "cuda")
    assert run.code == 3 and "no CUDA device" in run.report["problems"][0], run


def test_every_dtype_is_right_on_the_fastest_algorithm_and_has_its_readings(host):
    host.install(SENSORS | {"throttles": 4}, {"no_fp8": 1, "old_ecc": 3})
    run = host.health("--level", "full")
    assert (run.code, states(run)) == (0, "hh"), run
    for dtype in ("fp32", "tf32", "fp16", "bf16", "fp8"):
        rate = rates(run, 0)[f"{dtype} sustained"]
        assert rate["value"] == pytest.approx(2 / 3e-6, rel=1e-3)
        assert (rate["watts"], rate["mhz"], rate["throttles"]) == (688, 990, ["power cap"])
    assert "fp8 is left out" in notes(run, 1) and "3 uncorrectable ECC errors" in notes(run, 1)
    assert host.health("--level", "full", "--dtype", "fp8", "-d", "1").code == 3


@pytest.mark.parametrize(
    ("fault", "finding"),
    [
        ({"stuck_bit": 1}, "1 word was wrong in the memory test"),
        ({"biased": 1}, "not within"),
        ({"wrong_matmul": 43}, "1 word was wrong when the matmul was repeated"),
        ({"xid_matmul": 20}, "Xid 79"),
        ({"speed": 85}, "15% under its peers'"),
    ],
    ids=str,
)
def test_a_bad_gpu_is_quarantined_with_its_finding(host, fault, finding):
    host.install({}, fault)
    run = host.health(*BF16)
    assert (run.code, states(run)) == (1, "hq"), run
    assert finding in reason(run, 1) and host.has_quarantine()


HANGS = {"hang": 1, "probe_too": 1}
LOST = HANGS | {"lost": 1}
VANISHED = {"open_error": 999}


@pytest.mark.parametrize("fault", [HANGS, LOST, VANISHED], ids=str)
def test_gpus_that_all_stop_answering_at_once_are_the_hosts_fault(host, fault):
    host.install(fault, fault)
    run = host.health("--probe-timeout", "2")
    assert (run.code, states(run), host.has_quarantine()) == (3, "uu", False), run
    assert "the host is at fault" in run.report["problems"][0]


@pytest.mark.parametrize("fault", [HANGS, VANISHED], ids=str)
def test_gpus_that_do_not_answer_are_quarantined_when_another_does(host, fault):
    host.install(fault, fault, {})
    run = host.health("--probe-timeout", "3")
    assert (run.code, states(run), run.report["problems"]) == (1, "qqh", []), run


def test_a_gpu_that_opens_at_the_second_try_is_healthy(host):
    host.install(VANISHED | {"open_errors": 1}, {})
    run = host.health()
    assert (run.code, len(host.heard(0, "refused"))) == (0, 1), run


def test_a_reboot_that_every_gpu_asks_for_quarantines_only_one_with_a_fault_of_its_own(host):
    host.install({}, {"xid": 79, "probe_too": 1}, {}, recovery=2)
    run = host.health()
    assert states(run) == "uqu", run
    assert "reboot the host" in reason(run, 0) and "Xid 79" in reason(run, 1)


def test_a_few_percent_another_model_or_a_passing_dip_raise_no_alarm(host):
    dip = {"speed": 70, "slow_matmuls": 43}
    host.install({}, {"speed": 93}, {"speed": 50, "model": "Other"}, dip)
    run = host.health(*BF16)
    assert (run.code, states(run)) == (0, "hhhh"), run
    assert [notes(run, index) for index in range(3)] == [""] * 3
    assert "not when it was measured again" in notes(run, 3)


def test_one_fast_gpu_does_not_condemn_the_two_beside_it(host):
    host.install({}, {}, {"speed": 114})
    assert states(host.health(*BF16)) == "hhh"


def test_a_variable_that_changes_the_librarys_arithmetic_does_not_make_a_gpu_slow(host):
    host.install({})
    tf32 = ("--level", "full", "--dtype", "tf32")
    assert host.health(*tf32).code == 0
    run = host.health(*tf32, env={"NVIDIA_TF32_OVERRIDE": "0"})
    assert run.code == 0 and rates(run, 0)["tf32 sustained"]["judged"], run


def test_turning_ecc_on_starts_a_new_history(host):
    host.install({"no_ecc": 1})
    assert host.health(*SOAK).code == 0
    host.install({"speed": 85})
    assert host.health(*SOAK).code == 0


def test_a_slow_link_convicts_only_against_both_peers_and_history(host):
    host.install({}, {}, {"link_speed": 50})
    run = host.health(*BF16)
    assert run.code == 0 and "the slot or the host" in notes(run, 2), run
    host.install({}, {}, {"link_speed": 20})
    run = host.health(*BF16)
    assert states(run) == "hhq" and "upload" in reason(run, 2), run


@pytest.mark.parametrize(
    ("others", "finding"),
    [
        ({"holder": 4242}, "another process is using it"),
        ({"late_holders": 2}, "another process began to use it"),
        ({"busy": 40}, "under its peers' 666.7 kFLOP/s, but another process is using it"),
        ({"open_error": 46}, "46"),
    ],
    ids=str,
)
def test_a_gpu_that_others_use_is_unchecked_and_never_slow(host, others, finding):
    host.install({}, others | {"speed": 50})
    run = host.health(*BF16)
    assert (run.code, states(run)) == (3, "hu"), run
    assert finding in reason(run, 1) and not host.has_quarantine()
    assert "holder" not in others or host.heard(1, "contexts") == []


def test_a_slice_cannot_say_who_else_uses_it_so_is_never_slow(host):
    slices = [{"uuid": uuid_of(i, "MIG"), "slice_of": uuid_of(7)} for i in range(2)]
    host.install(slices[0], slices[1] | {"speed": 50})
    run = host.health(*BF16)
    assert states(run) == "hu" and "does not say whether others" in reason(run, 1), run


def test_a_missing_library_is_no_success_and_no_quarantine(project, host):
    host.install({})
    library = project.scratch / "toolkit/lib/libcublasLt.so.13"
    library.parent.mkdir(parents=True)
    library.symlink_to(BUILD / "standins/libnvidia-ml.so.1")
    run = host.health(*BF16, env={"CUDA_HOME": str(library.parents[1])})
    assert (run.code, states(run)) == (3, "u") and "install cuBLAS" in reason(run, 0), run
    assert rates(run, 0)["copy 64 KiB"]["value"] == pytest.approx(2e9, rel=1e-3)
    assert not host.has_quarantine()


@pytest.mark.parametrize(
    ("device", "software", "code"),
    [({}, {}, 1), ({}, {"driver": 1}, 0), ({}, {"blas_version": 2}, 0), ({"watt_limit": 9}, {}, 0)],
    ids=str,
)
def test_an_upgrade_or_a_new_power_limit_starts_a_new_history(host, device, software, code):
    host.install({})
    assert host.health(*SOAK).code == 0
    host.install(device | {"speed": 80}, **software)
    assert host.health(*SOAK).code == code


def test_a_soak_searches_each_model_and_says_who_is_outside_the_mask(host):
    host.install({}, {"model": "Other", "speed": 50}, {}, {})
    run = host.health(*SOAK, env={"CUDA_VISIBLE_DEVICES": "0,1,2"})
    assert (run.code, states(run)) == (0, "hhh"), run
    assert [search["device"] for search in run.report["searches"]] == ["0", "1"]
    assert rates(run, 1)["bf16 sustained"]["loaded_siblings"] == 2
    assert "1 of the host's 4 GPUs ran no load" in run.out
    assert host.heard(3, "contexts") == []


@pytest.mark.parametrize("version", [50200000, 60300000])
def test_amd_gpus_are_listed_with_either_layout_of_their_clocks(project, version):
    RocmHost(project).install({"celsius": 48, "watts": 91, "mhz": 800}, {}, version=version)
    first, second = project.reporting("devices", "-p", "hip").report["devices"]
    keys = ("uuid", "bus_id", "celsius", "watts", "watt_limit", "mhz", "max_mhz", "ecc", "driver")
    expected = [hip_uuid(0), "0001:c1:02.0", 48, 91, None, 800, 1600, True, "6.8.5"]
    assert [first[key] for key in keys] == expected
    assert (second["celsius"], second["mhz"]) == (None, None)


@pytest.mark.unsanitized
def test_amd_gpus_run_the_same_flow_and_may_not_repeat_their_bits(project):
    devices = ({}, {"speed": 80}, {"wrong_matmul": 12})
    RocmHost(project).install(*({"memory_mib": 1} | device for device in devices))
    run = project.reporting("health", "-p", "hip", "--level", "full", "--dtype", "fp8")
    assert states(run) == "hqu", run
    assert "under its peers'" in reason(run, 1) and "repeats differ" in reason(run, 2)
