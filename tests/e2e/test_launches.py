"""Launches that repeat, have a cluster size or are cooperative, and tensor maps on the way to the
driver."""

import re

import pytest
from arguments import launching
from candidates import evaluate, outcome
from harness import GOLDEN, kernel
from rocm import RocmHost
from standins import Host

SORT = """
__global__ void step(float *y, int k, int j)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, other = i ^ j;
    if (other > i && (y[i] > y[other]) == !(i & k)) {
        float kept = y[i];
        y[i] = y[other], y[other] = kept;
    }
}
"""
SORT_MANIFEST = """\
kernels: [kernel.cu]
matrix: {levels: [1, 6]}
tensors:
  y: {dtype: f32, shape: [1 << levels], role: inout}
launch:
  - for: {k: [1, levels + 1], j: [k - 1, -1, -1]}
    kernel: step
    grid: 2
    block: 1 << (levels - 1)
    args: [y, 1 << k, 1 << j]
golden: golden.py
"""


@pytest.mark.parametrize("runtime", ["stream", "graph"])
def test_nested_ranges_sort_as_a_host_loop_would(project, platform, runtime):
    for name, manifest in {
        "whole": SORT_MANIFEST,
        "short": SORT_MANIFEST.replace("-1, -1]", "-(k < 6), -1]"),
    }.items():
        project.kernel_task(name, SORT, manifest + f"runtime: {runtime}\n")
        project.write(f"{name}/golden.py", "def compute_golden(t, p):\n    t['y'].sort()\n")
    run = project.run("--all", platform=platform)
    assert run.verdicts == {"whole": "pass", "short": "fail"}, run


def test_a_group_repeats_in_order_and_can_swap_its_tensors(project, platform):
    launch = "{kernel: twice, grid: 4, block: 256, args: [n, %s]}"
    swap = launch % '"i % 2 ? y : t", "i % 2 ? t : y"'
    add = (launch % '"i % 2 ? t : y"').replace("twice", "add<i>")
    manifest = launching(
        launch % "x, t",
        f"{{for: {{i: 3}}, launch: [{swap}, {add}]}}",
        tensors="  t: {dtype: f32, shape: [n], role: scratch}\n",
    )
    source = kernel() + kernel("if (i < n) y[i] += STEP;").replace(
        "__global__ void twice(int n, float *x,", "template <int STEP> __global__ void add(int n,"
    )
    golden = GOLDEN.replace("2 * x[i]", "16 * x[i] + 4")
    project.kernel_task("t", source, manifest + "runtime: graph\n", golden)
    run = project.run(platform=platform)
    assert run.verdicts == {"t": "pass"}, run


def test_a_refused_launch_names_its_iteration(project, platform):
    launch = "{for: {i: 4}, kernel: twice, grid: 4, block: 256 << i, args: [n, x, y]}"
    project.kernel_task("t", manifest=launching(launch))
    assert "twice (i=3)" in project.run(platform=platform).task("t")["message"]


MISTAKES = {
    "for: {i: [0, 4, 0]}": "step is 0",
    "for: {i: [0, 1, 2, 3]}": "'i' needs a range",
    "for: {n: 4}": "'n' is defined already",
    "for: 4": "expected a map, such as {i: ",
    "for: {i: 0}": "every range is empty in case 'small'",
    "for: {i: 1 << 40}": "the range has more than 4096 values",
    "for: {i: 100, k: 100}": "more than 4096 launches",
    "for: {a: 4096, b: 4096, c: 4096, d: 0}": "more than 128 MiB",
    "cluster: 3": "clusters of 3 blocks do not divide the grid's 4",
    "cluster: [4, 8]": "more than 16 blocks",
    "cooperative: 2": "not a truth value",
}


def test_a_mistake_gets_its_line_and_a_remedy(project):
    for number, key in enumerate(MISTAKES):
        launch = f"{{{key}, kernel: twice, grid: 4, block: 256, args: [n, x, y]}}"
        project.kernel_task(f"t{number}", manifest=launching(launch))
    errors = {task["name"]: task["error"] for task in project.reporting("list").report["tasks"]}
    for number, message in enumerate(MISTAKES.values()):
        assert re.match(f"t{number}/task.yaml:9: .*{re.escape(message)}", errors[f"t{number}"])


COOPERATIVE = """
#include <cooperative_groups.h>
__global__ void twice(int n, float *x, float *y, float *t)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) t[n - 1 - i] = x[n - 1 - i];
    cooperative_groups::this_grid().sync();
    if (i < n) y[i] = 2 * t[i];
}
"""


@pytest.mark.parametrize("runtime", ["stream", "graph"])
def test_a_cooperative_launch_can_wait_for_its_whole_grid(project, platform, runtime):
    launch = "{kernel: twice, grid: %d, block: 256, cooperative: true, args: [n, x, y, t]}"
    for name, blocks in {"fits": 4, "too_large": 100000}.items():
        scratch = "  t: {dtype: f32, shape: [n], role: scratch}\n"
        manifest = launching(launch % blocks, tensors=scratch) + f"runtime: {runtime}\n"
        project.kernel_task(name, COOPERATIVE, manifest)
    run = project.run(platform=platform)
    assert run.verdicts == {"fits": "pass", "too_large": "fail"}, run
    assert "cooperative" in run.task("too_large")["message"]


CLUSTER = """
#include <cooperative_groups.h>
__global__ void twice(int n, float *x, float *y)
{
    __shared__ float own[256];
    auto cluster = cooperative_groups::this_cluster();
    int i = blockIdx.x * 256 + threadIdx.x, other = i ^ 256;
    own[threadIdx.x] = other < n ? x[other] : 0;
    cluster.sync();
    float *theirs = cluster.map_shared_rank(own, cluster.block_rank() ^ 1);
    if (i < n) y[i] = cluster.num_blocks() * theirs[threadIdx.x];
    cluster.sync();
}
"""

# Each block loads 8 rows of 32 floats.
TMA = """
#include <cuda.h>
struct Maps { int unused; CUtensorMap x; };
__device__ void load_tile(const CUtensorMap *map, float *y)
{
    __shared__ alignas(1024) float tile[8][32];
    __shared__ unsigned long long barrier;
    unsigned at = __cvta_generic_to_shared(&barrier), to = __cvta_generic_to_shared(tile);
    if (threadIdx.x == 0) {
        asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(at));
        asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
        asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 1024;" ::"r"(at));
        asm volatile("cp.async.bulk.tensor.2d.shared::cluster.global.mbarrier::complete_tx::bytes"
                     " [%0], [%1, {%2, %3}], [%4];"
                     ::"r"(to), "l"(map), "r"(0), "r"(8 * blockIdx.x), "r"(at) : "memory");
    }
    __syncthreads();
    for (unsigned done = 0; !done;)
        asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], 0;"
                     " selp.u32 %0, 1, 0, p; }"
                     : "=r"(done) : "r"(at) : "memory");
    int row = threadIdx.x / 32, column = threadIdx.x % 32;
    y[blockIdx.x * 256 + threadIdx.x] = 2 * tile[row][column ^ 4 * row];
}
__global__ void by_value(const __grid_constant__ CUtensorMap map, float *y) { load_tile(&map, y); }
__global__ void by_pointer(const CUtensorMap *map, float *y) { load_tile(map, y); }
__global__ void in_struct(const __grid_constant__ Maps maps, float *y) { load_tile(&maps.x, y); }
"""
MAP = "{tensor_map: x, box: [8, 32], swizzle: 128}"
TMA_MANIFEST = """\
kernels: [kernel.cu]
tensors:
  x: {dtype: f32, shape: [24, 32], strides: [40, 1]}
  y: {dtype: f32, shape: [24, 32], role: out}
launch: {kernel: %s, grid: 3, block: 256, args: [%s, y]}
golden: golden.c
"""


def write_hopper_tasks(project):
    launch = "{kernel: twice, grid: 4, block: 256, cluster: 2, args: [n, x, y]}"
    project.kernel_task("cluster", CLUSTER, launching(launch))
    project.kernel_task("cluster_graph", CLUSTER, launching(launch) + "runtime: graph\n")
    arguments = {"by_value": MAP, "by_pointer": MAP, "in_struct": f"{{unused: 0, x: {MAP}}}"}
    for name, argument in arguments.items():
        project.kernel_task(name, TMA, TMA_MANIFEST % (name, argument))


@pytest.mark.toolkit
def test_clusters_and_tensor_maps_work(project, platform):
    write_hopper_tasks(project)
    run = project.run(platform=platform)
    assert list(run.verdicts.values()) == ["pass"] * 5, run


@pytest.mark.toolkit
def test_a_candidates_own_process_encodes_its_tensor_map(project, platform):
    project.kernel_task("task", TMA, TMA_MANIFEST % ("by_value", MAP))
    for name, argument in {"right": MAP, "unswizzled": MAP.replace("128", "0")}.items():
        host = "void solve(const CUtensorMap &map, float *y) { by_value<<<3, 256>>>(map, y); }"
        project.write(f"{name}/kernel.cu", TMA + host)
        project.write(f"{name}/task.yaml", f"call: {{function: solve, args: [{argument}, y]}}")
    run = evaluate(project, "right", "unswizzled", platform=platform)
    assert [outcome(task) for task in run.report["tasks"]] == ["pass", "mismatch"], run


@pytest.mark.toolkit
def test_those_tasks_build_for_a_gpu(project):
    write_hopper_tasks(project)
    project.kernel_task("tensor_for_map", TMA, TMA_MANIFEST % ("by_pointer", "x"))
    run = project.reporting("build", "--arch", "sm_90")
    assert [name for name, verdict in run.verdicts.items() if verdict != "pass"] == [
        "tensor_for_map"
    ], run
    assert "takes a tensor map; write one such as" in run.task("tensor_for_map")["message"]


@pytest.mark.toolkit
def test_the_driver_is_given_the_attributes_and_the_map(project):
    host = Host(project, "libcuda.so.1")
    host.install({})
    source = kernel(head="#include <cuda.h>").replace("*y)", "*y, const CUtensorMap *map)")
    launch = (
        "{kernel: twice, grid: [4, 3], block: 256, cluster: [2, 3], cooperative: true,"
        " args: [n, x, y, {tensor_map: m, box: [2, 3, 16], swizzle: 64, fill: nan}]}"
    )
    tensors = "  m: {dtype: bf16, shape: [5, 6, 24], strides: [200, 32, 1]}\n"
    project.kernel_task("t", source, launching(launch, tensors=tensors))
    run = project.run(platform="cuda")
    assert run.verdicts == {"t": "pass"}, run
    topics = ("attributes", "map_type", "map_shape", "map_strides", "map_box", "map_swizzle")
    assert [" ".join(host.heard(0, topic)) for topic in (*topics, "map_fill")] == [
        "2 1 4 231",
        "9",
        "24 6 5",
        "64 400",
        "16 3 2",
        "2",
        "1",
    ]
    host.install({"major": 8})
    older = project.run(platform="cuda")
    assert older.outcomes("t")[0] == "environment_error"
    assert "requires: {arch: sm_90}" in older.task("t")["message"]


def test_an_amd_gpu_takes_a_cooperative_launch_but_no_cluster(project):
    host = RocmHost(project)
    host.install({})
    for name, key in {"cooperative": "cooperative: true", "cluster": "cluster: 2"}.items():
        launch = f"{{kernel: twice, grid: 4, block: 256, {key}, args: [n, x, y]}}"
        host.task(name, manifest=launching(launch))
    run = host.run()
    assert run.outcomes("cooperative") == ["pass"], run
    assert host.heard(0, "cooperative") == ["4"]
    assert "add `platforms: [cuda]`" in run.task("cluster")["message"]
