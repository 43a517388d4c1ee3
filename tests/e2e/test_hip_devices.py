"""The hip platform's devices: masks, identities, aborts and health."""

import json
import re
from pathlib import Path

import pytest
from harness import BUILD, MANIFEST, REPOSITORY
from rocm import RocmHost, hip_uuid
from standins import uuid_of

MEMORY_FAULT = "Memory access fault by GPU node-2 (Agent handle: 0x1) on address 0x7f00. Reason: "
HW_EXCEPTION = "HW Exception by GPU node-2 (Agent handle: 0x1) reason :"
QUEUE_ERROR = ":0:rocdevice.cpp:2984: Callback: Queue 0x7f00 aborting with error : HSA_STATUS_ERROR"
NO_UUID = {"unique_id": ""}


@pytest.fixture
def host(project):
    made = RocmHost(project)
    made.good_tasks(2)
    return made


def uuids(result):
    return [device["uuid"] for device in result.report["devices"]]


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this host has an AMD GPU")
def test_the_real_runtime_with_no_gpu_gives_exit_3_and_a_remedy(project, host):
    del project.env["ROCM_PATH"]
    result = host.run()
    assert result.code == 3
    assert set(result.verdicts.values()) == {"not_run"}
    assert result.out.count("HIP finds no AMD GPU; use a runner that has one") == 1


def test_a_runtime_that_does_not_start_is_the_environments_fault(host):
    host.install({}, init_error=35)
    result = host.run()
    assert (result.code, result.quarantined) == (3, [])
    assert "update the amdgpu driver" in result.out


@pytest.mark.parametrize("major", [5, 6, 7])
def test_each_version_is_found_by_its_name_and_needs_no_hipcc(host, major):
    host.install({"model": "Instinct"})
    (runtime,) = host.remove("bin").glob("lib/libamdhip64.so.*")
    runtime.rename(runtime.with_suffix(f".{major}"))
    result = host.run("good0")
    assert result.verdicts == {"good0": "pass"}, result
    assert result.report["devices"][0]["model"] == "Instinct"


@pytest.mark.parametrize(
    "keys", [{}, NO_UUID, {"target": "gfx90a", "unique_id": "0" * 16}], ids=str
)
def test_a_command_gets_its_device_in_the_outer_mask_and_0_in_the_inner_ones(project, host, keys):
    host.install(*[keys] * 4)
    project.shell_task("sees", "env | grep -E 'VISIBLE_DEV|_ORDINAL' >> ../seen")
    env = {"ROCR_VISIBLE_DEVICES": "3,0,2", "HIP_VISIBLE_DEVICES": "2,0", "GPU_DEVICE_ORDINAL": "1"}
    result = host.run("sees", "--each-device", env=env | {"CUDA_VISIBLE_DEVICES": "1"})
    assert result.code == 0, result
    assert uuids(result) == [f"PCI-0001:c{i + 1}:02.0" if keys else hip_uuid(i) for i in (2, 3)]
    assert sorted((project.root / "seen").read_text().split()) == [
        *["CUDA_VISIBLE_DEVICES=0"] * 2,
        *["HIP_VISIBLE_DEVICES=0"] * 2,
        *[f"ROCR_VISIBLE_DEVICES={i if keys else hip_uuid(i)}" for i in (2, 3)],
    ]
    assert [bool(host.heard(i, "contexts")) for i in range(4)] == [False, False, True, True]


@pytest.mark.parametrize(
    ("masks", "used"),
    [
        ({"CUDA_VISIBLE_DEVICES": "2,2,1,9,0"}, [2, 1]),
        ({"GPU_DEVICE_ORDINAL": "1"}, [1]),
        ({"ROCR_VISIBLE_DEVICES": "2", "CUDA_VISIBLE_DEVICES": "2"}, [2]),
        ({"ROCR_VISIBLE_DEVICES": "1,GPU-1123", "HIP_VISIBLE_DEVICES": "1"}, [0]),
    ],
    ids=str,
)
def test_every_form_of_mask_leads_to_the_devices_that_it_names(host, masks, used):
    host.install({}, NO_UUID, NO_UUID)
    result = host.run("good0", "--each-device", env=masks)
    assert result.code == 0, result
    assert uuids(result) == [f"PCI-0001:c{i + 1}:02.0" if i else hip_uuid(0) for i in used]
    assert [i for i in range(3) if host.heard(i, "launches")] == sorted(used)


@pytest.mark.parametrize(
    "masks",
    [{"HIP_VISIBLE_DEVICES": ""}, {"ROCR_VISIBLE_DEVICES": "0", "HIP_VISIBLE_DEVICES": "1"}],
    ids=str,
)
def test_masks_that_leave_no_device_are_quoted(host, masks):
    host.install({}, {})
    result = host.run(env=masks)
    assert result.code == 3
    assert " and ".join(f"{name}='{value}'" for name, value in masks.items()) in result.out


def test_devices_that_share_a_uuid_are_told_apart(host):
    same = {"unique_id": hip_uuid(0)[4:]}
    host.install({}, same | {"bus": 0xC1, "function": 1}, same)
    result = host.run("good0", "--each-device")
    assert result.code == 0, result
    assert uuids(result) == [hip_uuid(0), "PCI-0001:c1:02.1", f"{hip_uuid(0)}-2"]
    assert all(host.heard(i, "launches") for i in range(3))


def test_a_partition_is_not_masked_by_a_uuid_that_hidden_ones_may_share(host):
    partition = {"unique_id": hip_uuid(0)[4:], "bus": 0xC1, "target": "gfx940"}
    host.install(partition, partition | {"function": 1})
    host.run("good0", env={"ROCR_VISIBLE_DEVICES": "1"})
    # Whether the probe then compiles depends on the age of the installed ROCm.
    assert [bool(host.heard(i, "contexts")) for i in range(2)] == [False, True]


def test_a_number_that_would_reach_another_gpu_runs_nothing_there(host):
    host.install({"unsupported": 1}, NO_UUID, NO_UUID)
    result = host.run("-d", "1")
    assert (result.code, result.quarantined) == (3, [])
    assert "list only supported GPUs in ROCR_VISIBLE_DEVICES" in result.out
    assert not host.heard(1, "launches")
    assert host.run("-d", "1", env={"ROCR_VISIBLE_DEVICES": "1,2"}).code == 0


def test_quarantine_follows_a_gpu_with_no_uuid_when_the_numbers_change(project, host):
    host.install(NO_UUID, NO_UUID)
    assert project.cordon("quarantine", "add", "-p", "hip", "1").code == 0
    result = host.run(env={"HIP_VISIBLE_DEVICES": "1,0"})
    assert (result.code, result.quarantined) == (0, ["0"])
    assert not host.heard(1, "contexts")


@pytest.mark.parametrize("integrated", [{"integrated": 1}, {"target": "gfx90c:xnack-"}], ids=str)
def test_an_integrated_gpu_is_used_only_when_it_is_named(host, integrated):
    host.install(integrated, {})
    assert [device["id"] for device in host.run("good0").report["devices"]] == ["1"]
    alone = host.run("good0", env={"HIP_VISIBLE_DEVICES": "0"})
    assert alone.code == 3
    assert "name it with `-d 0`" in alone.out
    assert not host.heard(0, "contexts")
    assert host.run("good0", "-d", "0").code == 0
    assert host.heard(0, "launches")


@pytest.mark.parametrize(
    ("words", "outcome", "verdict"),
    [
        (MEMORY_FAULT + "Page not present or supervisor privilege.", "fault", "fail"),
        (QUEUE_ERROR + "_MEMORY_APERTURE_VIOLATION: The agent attempted", "fault", "fail"),
        (HW_EXCEPTION + "GPU Hang", "crash", "flaky"),
        (MEMORY_FAULT + "Generic hang recovery.", "crash", "flaky"),
    ],
    ids=["page", "aperture", "hang", "recovery"],
)
def test_an_abort_on_a_healthy_gpu_is_the_tasks_and_names_the_kernel(host, words, outcome, verdict):
    host.install({"error": 1, "says": words, "times": 1})
    result = host.run("good0")
    assert result.outcomes("good0") == [outcome, "pass"]
    assert (result.verdicts, result.quarantined) == ({"good0": verdict}, [])
    message = result.task("good0")["message"]
    assert re.search(r"good0/task.yaml:9: kernel twice: \w.*" + re.escape(words[-20:]), message)


def test_rocm_7_is_made_to_abort_so_that_an_ecc_error_is_told_from_a_bug(host):
    host.install({"error": 700, "says": MEMORY_FAULT + "DRAM ECC failure."}, {}, version=70200000)
    result = host.run("good0", "-d", "0,1", "--each-device")
    assert sorted(result.outcomes("good0")) == ["device_error", "pass"], result
    assert result.quarantined == ["0"]


def test_a_commands_abort_is_a_fault_only_with_the_runtimes_words(project, host):
    host.install({})
    say = f"echo '{MEMORY_FAULT}Unknown.' >&2;"
    project.shell_task("c/direct", say + "kill -ABRT $$")
    project.shell_task("c/wrapped", say + "exit 134")
    project.shell_task("c/only_words", say + "exit 1")
    project.shell_task("c/only_abort", "echo assertion failed; kill -ABRT $$")
    result = host.run("c", "--retries", "0")
    assert {name: result.outcomes(name) for name in result.verdicts} == {
        "c/direct": ["fault"],
        "c/wrapped": ["fault"],
        "c/only_words": ["crash"],
        "c/only_abort": ["crash"],
    }


@pytest.mark.parametrize(
    ("fault", "reason"),
    [
        ({"error": 214}, "214"),
        ({"error": 1, "says": MEMORY_FAULT + "DRAM ECC failure."}, "DRAM ECC failure"),
        ({"error": 1, "says": HW_EXCEPTION + "ECC"}, "reason :ECC"),
        ({"error": 1, "says": HW_EXCEPTION + "GPU Hang", "probe_too": 1, "after": 1}, "the probe"),
        ({"error": 1, "says": MEMORY_FAULT, "ecc": 1, "old_ecc": 5}, "rose from 5 to 6"),
        ({"corrupt": 1, "probe_too": 1}, "words were wrong"),
    ],
    ids=["code", "dram", "reset", "hang", "counter", "probe"],
)
def test_a_bad_gpu_is_quarantined_and_no_task_is_blamed(host, fault, reason):
    host.install(fault, {})
    result = host.run("-d", "0")
    assert (result.code, result.quarantined) == (3, ["0"]), result
    assert reason in result.report["devices"][0]["reason"]


@pytest.mark.parametrize(
    "harmless", [{"old_ecc": 9}, {"no_ecc": 1, "ecc": 1}, {"old_ecc": 9, "late_ecc": 1}], ids=str
)
def test_old_corrected_and_unreadable_ecc_counts_are_no_evidence(host, harmless):
    host.install(harmless | {"corrupt": 1})
    result = host.run("good0")
    assert (result.code, result.quarantined) == (1, [])


def test_a_partition_is_judged_by_the_counters_of_its_gpu(host):
    host.install({}, {"bus": 0xC1, "function": 1, "corrupt": 1, "ecc": 1})
    (host.directory / f"{uuid_of(0)}.ecc").symlink_to(f"{uuid_of(1)}.ecc")
    assert host.run("good0", "-d", "1").quarantined == ["1"]


def test_a_run_works_without_rocm_smi_and_says_so(host):
    host.install({}, smi_error=8)
    result = host.run()
    assert result.code == 0
    assert result.out.count("ECC counters are not read") == 1


@pytest.mark.skipif(Path("/dev/kfd").exists(), reason="this host has an AMD GPU")
@pytest.mark.unsanitized
def test_the_real_rocm_smi_has_every_call_and_its_silence_is_a_note(host):
    host.install({})
    host.remove("librocm_smi*")
    result = host.run("good0")
    assert result.code == 0
    assert re.search("ROCm SMI.*; ECC counters are not read", result.out), result


def test_the_probe_that_is_sent_to_the_gpu_computes_the_known_answer(project):
    """The stand-in runs no device code, so the simulator runs the module's text."""
    module = (BUILD / "lib/cordon/hip.so").read_bytes()
    (text,) = re.findall(rb'extern "C" __global__ void probe[^\0]*', module)
    manifest = {
        "kernels": ["kernel.cu"],
        "include": [str(REPOSITORY / "platforms")],
        "tensors": {
            "w": {"dtype": "u32", "shape": [512], "role": "inout", "init": {"uniform": [0, 4e9]}}
        },
        "launch": [{"kernel": "probe", "grid": 2, "block": 256, "args": ["w"]}],
        "golden": "golden.c",
    }
    golden = """#include <cordon/golden.h>
        #include <probe.h>
        void compute_golden(cordon_case *c) {
            uint32_t before[512], *w = cordon_data(c, "w");
            __builtin_memcpy(before, w, sizeof before);
            for (int i = 0; i < 512; i++) w[i] = probe_word(before, i);
        }"""
    project.kernel_task("probe", text % (256, 4), json.dumps(manifest), golden)
    result = project.run()
    assert result.verdicts == {"probe": "pass"}, result


def test_the_holder_of_this_gpus_memory_is_named(host):
    host.install(
        {"memory_mib": 8, "held_mib": 6, "held_refusals": 25, "holder": 4194401},
        {"held_mib": 1, "holder": 4194402},
    )
    host.task("big", manifest=MANIFEST.replace("n: 1000", "n: 600000"))
    result = host.run("big", "-d", "0", "--retries", "0")
    assert result.outcomes("big") == ["interrupted", "pass"]
    evidence = result.task("big")["attempts"][0]["evidence"]
    assert "process 4194401 (6 MiB)" in evidence
    assert "4194402" not in evidence


def test_power_is_read_from_a_gpu_that_has_no_average(project, host):
    host.install({"socket_watts": 140})
    (device,) = project.reporting("devices", "-p", "hip").report["devices"]
    assert device["watts"] == 140


def test_timing_clears_the_infinity_cache_too(host):
    host.install({"target": "gfx1030"})
    host.task("timed", keys="timing: true\n")
    assert host.run("timed").code == 0
    assert set(host.heard(0, "cleared_mib")) == {"512"}


def test_an_mi300a_is_used_without_being_named(host):
    host.install({"integrated": 1, "target": "gfx942"})
    assert uuids(host.run("good0")) == [hip_uuid(0)]
