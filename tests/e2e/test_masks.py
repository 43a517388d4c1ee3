"""The masks and CTest resource ids that commands get, and commands that leave their lease."""

import json
import sys

import pytest
from rocm import RocmHost
from standins import Host, uuid_of

pytestmark = pytest.mark.toolkit

# Prints the UUID of the device that the driver gives for each index, or for the resource id used
# as an index or as the mask. Like the frameworks, it takes the mask for a list of integers.
WHICH = """
import ctypes, os, sys, uuid
use = sys.argv[1]
indices = range(len([int(n) for n in os.environ["CUDA_VISIBLE_DEVICES"].split(",")]))
if use != "default":
    groups = range(int(os.environ["CTEST_RESOURCE_GROUP_COUNT"]))
    ids = [os.environ[f"CTEST_RESOURCE_GROUP_{i}_GPUS"].split(",")[0][3:] for i in groups]
    indices = [int(each) for each in ids] if use == "index" else groups
    if use == "mask":
        os.environ["CUDA_VISIBLE_DEVICES"] = ",".join(ids)
cuda = ctypes.CDLL("libcuda.so.1")
assert cuda.cuInit(0) == 0
opened = []
for index in indices:
    assert cuda.cuDeviceGet(ctypes.byref(ctypes.c_int()), index) == 0
    raw = ctypes.create_string_buffer(16)
    cuda.cuDeviceGetUuid_v2(raw, index)
    opened.append(str(uuid.UUID(bytes=raw.raw)))
leased = [name[4:] for name in os.environ["CORDON_DEVICE_UUID"].split(",")]
assert opened == leased, (opened, leased)
"""


@pytest.fixture
def host(project):
    project.write("which.py", WHICH)
    return Host(project, "libcuda.so.1")


def which(project, use):
    """Python cannot load a sanitized stand-in, so tests that call this are `unsanitized`."""
    return [sys.executable, f"{project.root}/which.py", use]


def ctest_tree(project, command, groups):
    words = " ".join(f"[==[{word}]==]" for word in command)
    project.write(
        "build/CTestTestfile.cmake",
        f'add_test(t {words})\nset_tests_properties(t PROPERTIES RESOURCE_GROUPS "{groups}")\n',
    )


def driver_starts(host):
    return len((host.directory / "host.inits").read_text().split())


MIXED = [{}, {}, {"model": "Fast", "fastest": 1}]
SLICE = {"uuid": uuid_of(0, "MIG"), "slice_of": uuid_of(7)}


@pytest.mark.parametrize(
    ("devices", "inherited", "keys"),
    [
        ([{}] * 3, None, {}),
        ([{}] * 3, "2,1", {}),
        ([{}] * 3, "2,1", {"nvml_error": 9}),
        ([{}] * 3, f"{uuid_of(2)},{uuid_of(0)}", {}),
        (MIXED, None, {}),
        (MIXED, "0,2", {}),
        ([{"hidden": 1}, {}, {}], "1", {}),
        ([SLICE], None, {}),
    ],
    ids=["plain", "numbers", "no_nvml", "uuids", "mixed", "mixed_numbers", "nvml_has_more", "mig"],
)
@pytest.mark.unsanitized
def test_the_mask_is_numbers_that_name_the_leased_device(project, host, devices, inherited, keys):
    host.install(*devices, **keys)
    manifest = {"command": which(project, "default"), "env": {"CUDA_DEVICE_ORDER": "FASTEST_FIRST"}}
    project.write("t/task.yaml", json.dumps(manifest))
    env = {"CUDA_VISIBLE_DEVICES": inherited} if inherited else {}
    result = project.run("--each-device", platform="cuda", env=env)
    assert set(result.outcomes("t")) == {"pass"}, result


def test_exec_gets_the_number_by_which_nvml_knows_the_device(project, host):
    host.install(*MIXED)
    seen = project.cordon("exec", "-p", "cuda", "-d", "0", "--", "printenv", "CUDA_VISIBLE_DEVICES")
    assert seen.out == "2\n"


@pytest.mark.parametrize("env", [{}, {"CUDA_VISIBLE_DEVICES": "2,1"}], ids=str)
def test_on_a_usual_host_the_numbers_cost_no_start_of_the_driver(project, host, env):
    host.install({}, {}, {})
    assert project.cordon("exec", "-p", "cuda", "-d", "1", "--", "true", env=env).code == 0
    assert driver_starts(host) == 2, "the monitor's and the probe's"


@pytest.mark.unsanitized
def test_the_numbers_are_found_again_after_a_gpu_has_left_the_host(project, host):
    host.install({"gone": 1}, {})
    fall = f"echo 79 >> $STANDIN/{uuid_of(0)}.xids; exit 1"
    command = ["sh", "-c", f'[ $CORDON_DEVICE = 1 ] || {{ {fall}; }}; exec "$@"', "sh"]
    project.write("t/task.yaml", json.dumps({"command": command + which(project, "default")}))
    result = project.run(platform="cuda")
    assert (result.verdicts, result.quarantined) == ({"t": "pass"}, ["0"]), result


def test_the_masks_of_another_vendor_that_slurm_sets_are_emptied(project, host):
    host.install({})
    masks = {f"{name}_VISIBLE_DEVICES": "0" for name in ("CUDA", "ROCR")}
    seen = project.cordon("exec", "-p", "cuda", "--", "env", env=masks).out.split("\n")
    assert {"ROCR_VISIBLE_DEVICES=", "HIP_VISIBLE_DEVICES=", "CUDA_VISIBLE_DEVICES=0"} <= set(seen)


@pytest.mark.parametrize("use", ["mask", "index"])
@pytest.mark.parametrize(("groups", "wanted"), [("1,gpus:100", "1"), ("2,gpus:1", "0,1")])
@pytest.mark.unsanitized
def test_a_resource_id_leads_to_the_leased_gpu(project, host, use, groups, wanted):
    host.install({}, {}, {}, {})
    ctest_tree(project, which(project, use), groups)
    env = {"CUDA_VISIBLE_DEVICES": "3,2"}
    result = project.run("--ctest", "build", "-d", wanted, platform="cuda", env=env)
    assert result.outcomes("t") == ["pass"], result


def test_rocms_resource_types_are_gpus_and_count_inside_the_outer_mask(project):
    rocm = RocmHost(project)
    rocm.install({}, {})
    shows = "$CTEST_RESOURCE_GROUP_0 $CTEST_RESOURCE_GROUP_0_GFX90A $HIP_VISIBLE_DEVICES"
    ctest_tree(project, ["sh", "-c", f'test "{shows}" = "gfx90a id:0,slots:1 0"'], "1,gfx90a:1")
    result = rocm.run("--ctest", "build", "-d", "1")
    assert result.verdicts == {"t": "pass"}, result
    assert "not honoured" not in result.out


def test_a_group_with_no_gpu_gets_no_variable(project):
    ctest_tree(project, ["sh", "-c", "! printenv CTEST_RESOURCE_GROUP_0"], "ports:1")
    assert project.run("--ctest", "build").verdicts == {"t": "pass"}


def test_a_test_that_uses_a_gpu_outside_its_lease_is_named(project, host):
    host.install({}, {}, {})

    def uses(index):
        """From a worker with an environment of its own, until NVML has been asked twice more."""
        users = host.directory / f"{uuid_of(index)}.users"
        worker = f"echo $$ >> {users}; : > {users}_listed;"
        worker += f"until [ $(wc -l < {users}_listed) -ge 2 ]; do sleep 0.05; done"
        return f"env -i sh -c '{worker}'; true"

    project.shell_task("strays", uses(0))
    project.shell_task("stays", uses(2))
    (host.directory / f"{uuid_of(1)}.users").write_text("1\n")  # somebody else's process
    result = project.run(platform="cuda", env={"CUDA_VISIBLE_DEVICES": "2"})
    assert result.code == 0, result
    assert f"strays used {uuid_of(0)}, which it has not leased" in result.out
    assert result.out.count("has not leased") == 1


def test_so_is_one_on_an_amd_gpu(project):
    rocm = RocmHost(project)
    rocm.install({"holder": 99999999}, {})
    becomes_holder = "sed -i s/holder=99999999/holder=$$/ $STANDIN/devices.ini"
    noted = "until grep -qs 'has not leased' ../out/*.jsonl; do sleep 0.05; done"
    project.shell_task("strays", f"{becomes_holder}; {noted}")
    result = rocm.run("-d", "1", "--out", "out")
    assert "strays used the GPU at 0001:c1:02.0, which it has not leased" in result.out
