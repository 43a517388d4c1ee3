"""On a GPU a tensor ends at unmapped memory, so even a read whose value is unused faults."""

import json
import shlex

import pytest
import sim_bugs
from harness import GOLDEN, MANIFEST
from standins import Host

pytestmark = pytest.mark.toolkit

# The stand-in driver does the same for a kernel of this name.
STRAY = """\
__global__ void stray(int n, const float *x, float *y, const float *p, int index)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = 2 * x[i];
    if (((const volatile float *)p)[index] == 12345) y[0] = 0;
}
"""


def stray_task(project, name, tensor, index, n=1024, keys=""):
    project.write("stray.cu", STRAY)
    project.write("golden.c", GOLDEN)
    project.write(
        f"{name}/task.yaml",
        f"""kernels: [../stray.cu]
cases: {{only: {{n: {n}}}}}
tensors:
  x: {{dtype: f32, shape: [n]}}
  y: {{dtype: f32, shape: [n], role: out}}
  bias: {{dtype: f32, shape: [n]}}
launch: [{{kernel: stray, grid: 4, block: 256, args: [n, x, y, {tensor}, {index}]}}]
golden: ../golden.c
{keys}
""",
    )


@pytest.fixture
def host(project):
    made = Host(project, "libcuda.so.1")
    made.install({})
    return made


@pytest.fixture(params=["stand-in", pytest.param("gpu", marks=pytest.mark.gpu)])
def device(request):
    if request.param == "stand-in":
        request.getfixturevalue("host")


def run(project, *arguments):
    return project.run("--retries", "0", "--fault-lines", "0", *arguments, platform="cuda")


def failures(result):
    assert set(result.verdicts.values()) <= {"pass", "fail"} and not result.quarantined, result
    return {t["name"]: t["message"] for t in result.report["tasks"] if t["verdict"] == "fail"}


def test_a_stray_read_faults_and_its_tensor_is_named(project, device):
    stray_task(project, "right", "bias", "n - 1")
    stray_task(project, "next", "bias", "n")
    stray_task(project, "far", "x", 5_000_000, n=1000)
    stray_task(project, "far_before", "y", -5_000_000)
    stray_task(project, "unfenced", "bias", "n", keys="fences: false")
    stray_task(project, "ranks", "bias", "n", keys="ranks: 1")
    found = failures(run(project, "--isolation", "worker"))
    assert set(found) == {"next", "far", "far_before"}, found
    assert "kernel stray: an illegal memory access" in found["next"]
    assert "past the end of 'bias', which has 1024 elements" in found["next"]
    assert "past the end of 'x', which has 1000 elements" in found["far"]
    assert "before the start of 'y'" in found["far_before"]


def test_stress_puts_a_fence_right_at_each_end(project, device):
    stray_task(project, "first", "x", 0, n=1001)
    stray_task(project, "last", "x", "n - 1", n=1001)
    stray_task(project, "padded", "x", "n + 2", n=1001, keys="align: 16")
    stray_task(project, "after", "x", "n", n=1001)
    stray_task(project, "before", "bias", -1, n=1001)
    assert not failures(run(project))
    found = failures(result := run(project, "--stress"))
    assert set(found) == {"after", "before"}, found
    assert "past the end of 'x', which has 1001 elements (under --stress, " in found["after"]
    assert "with tensors that end right at a fence)" in found["after"]
    assert "before the start of 'bias'" in found["before"]
    assert "with tensors that begin at a fence)" in found["before"]
    again = project.reporting(*shlex.split(result.task("before")["reproduce"])[1:])
    assert "before the start of 'bias'" in failures(again)["before"]


def test_a_candidates_stray_read_is_named_too(project, device):
    stray_task(project, "t", "bias", "n - 1")
    project.write("wrong/kernel.cu", STRAY)
    launch = "[{kernel: stray, grid: 4, block: 256, args: [n, x, y, bias, n]}]"
    project.write("wrong/task.yaml", f"launch: {launch}\n")
    result = project.reporting("eval", "-p", "cuda", "t", "wrong")
    assert "past the end of 'bias'" in json.dumps(result.report), result


def test_a_driver_that_refuses_mappings_leaves_guard_zones(project, host):
    host.install({"no_mappings": 1})
    stray_task(project, "t", "x", "n")
    assert not failures(run(project, "--stress"))


def test_cases_and_tasks_share_their_mappings(project, host):
    project.good_tasks(3)
    assert not failures(run(project, "--all", "--isolation", "worker"))
    assert host.heard(0, "mapping") == ["2", "2"]


def test_only_the_first_of_very_many_tensors_take_a_page_each(project, host):
    more = "".join(f"  t{i}: {{dtype: f32, shape: [1]}}\n" for i in range(70))
    project.kernel_task("t", manifest=MANIFEST.replace("launch:", more + "launch:"))
    assert not failures(run(project))
    assert len(host.heard(0, "mapping")) == 64


@pytest.mark.gpu
def test_host_code_can_still_take_an_ipc_handle_of_a_tensor(project):
    source = """\
__global__ void k(int n, const float *x, float *y) { y[threadIdx.x] = 2 * x[threadIdx.x]; }
void twice(int n, float *x, float *y)
{
    cudaIpcMemHandle_t handle;
    if (cudaIpcGetMemHandle(&handle, x) == cudaSuccess) k<<<1, n>>>(n, x, y);
}
"""
    call = "call: {function: twice, args: [n, x, y]}\ngolden: golden.c\n"
    project.kernel_task("t", source, MANIFEST.partition("launch:")[0] + call)
    assert not failures(run(project))


@pytest.mark.gpu
def test_planted_bugs_in_tensors_fail_and_their_twins_pass(project):
    names = sim_bugs.BUGS["global bounds"]
    for name in names:
        # One of the kernels loads a `float4`.
        manifest = sim_bugs.MANIFEST + "align: 16\n"
        project.kernel_task(name, sim_bugs.source(name, True), manifest)
        project.kernel_task(f"{name}_twin", sim_bugs.source(name, False), manifest)
    # No fence follows an array that the module holds, and the compiler drops an unused read.
    caught = set(names) - {"device_array", "constant_array", "read_before_its_guard"}
    assert set(failures(run(project))) == caught - {"read_before_start"}
    assert set(failures(run(project, "--stress"))) == caught
