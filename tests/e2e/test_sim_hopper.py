"""Hopper on the simulator: TMA, wgmma, clusters and mbarriers, and the bugs that they invite. The
right kernels here are also for a GPU, which then shows that the two agree."""

import re

import pytest
from harness import MANIFEST, REPOSITORY, kernel
from test_sim_findings import named_lines
from test_sim_language import CALL, check, host_code
from test_sim_races import FRAME_MANIFEST, check_twins, framed

pytestmark = pytest.mark.toolkit

GEMM = (REPOSITORY / "tests/tasks/sim/hopper/gemm.cu").read_text()
GEMM_MANIFEST = """\
kernels: [kernel.cu]
requires: {arch: sm_90}
cases: {%s}
tensors:
  a: {dtype: f16, shape: [m, k]}
  b: {dtype: f16, shape: [n, k]}
  c: {dtype: f16, shape: [m, n], role: out, nmse: 1e-6}
launch:
  - kernel: gemm
    grid: [4, 2]
    block: 160
    args: [k, bug, {tensor_map: a, box: [64, 64], swizzle: 128},
           {tensor_map: b, box: [32, 64], swizzle: 128}, {tensor_map: c, box: [64, 64]}]
golden: golden.py
"""
GEMM_GOLDEN = """def compute_golden(t, p):
    t["c"][:] = t["a"].astype("f8") @ t["b"].astype("f8").T
"""
# Where several findings are right, the seed decides which comes first.
GEMM_BUGS = {
    "no_start": "may not have started",
    "no_full_wait": "race on|in use|has ended",
    "no_empty_wait": "race on|too many arrivals",
    "own_block_only": r"race on b\[|too many arrivals|deadlock: ",
    "wrong_parity": "race on|check the parity",
    "few_bytes": "16 bytes more than expect_tx",
    "many_bytes": "16 bytes fewer than expect_tx",
    "many_arrivals": "deadlock: ",
    "no_wgmma_fence": "must have a wgmma.fence",
    "no_wgmma_wait": "no wgmma.wait_group",
    "sums_too_soon": "race on a wgmma's accumulators",
    "no_proxy_fence": "no fence.proxy.async",
    "no_barrier": r"race on c\[",
    "no_store_wait": "ends while its shared memory is in use.* no cp.async.bulk.wait_group.read",
    "no_end": "ends while its shared memory is in use|which has ended",
}


def write_gemm(project, bugs):
    numbers = {name: number for number, name in enumerate(["none", *GEMM_BUGS])}
    cases = ", ".join(f"{name}: {{m: 248, n: 72, k: 328, bug: {numbers[name]}}}" for name in bugs)
    project.write("t/kernel.cu", GEMM)
    project.write("t/golden.py", GEMM_GOLDEN)
    project.write("t/task.yaml", GEMM_MANIFEST % cases)


def test_a_warp_specialised_gemm_is_right(project, platform):
    write_gemm(project, ["none"])
    for options in (), ("--sim-checks", "off"):
        run = project.run(*options, platform=platform)
        assert run.verdicts == {"t": "pass"}, run


def test_each_wait_and_fence_of_that_gemm_is_found_missing_on_every_seed(project):
    write_gemm(project, ["none", *GEMM_BUGS])
    for seed in range(1, 5):
        run = project.run("--all", "--retries", 0, "--seed", seed, "-t", 60)
        cases = {case["name"]: case for case in run.task("t")["cases"]}
        assert cases["none"]["verdict"] == "pass", run
        for name, expected in GEMM_BUGS.items():
            message = cases[name]["message"]
            assert re.search(expected, message or ""), (name, seed, message)
            lines = enumerate(GEMM.splitlines(), 1)
            marked = {number for number, line in lines if name in line.partition(" // ")[2].split()}
            assert marked <= named_lines(message), (name, message)


def test_a_tile_must_begin_at_a_multiple_of_16_bytes(project):
    write_gemm(project, ["none"])
    project.write("t/kernel.cu", GEMM.replace('"r"(column), "r"(row)', '"r"(column + 4), "r"(row)'))
    message = project.run("--retries", 0).task("t")["message"]
    assert message.startswith("t/kernel.cu:70: misaligned tensor copy"), message
    assert "a multiple of 8 elements" in message


CLUSTER = """#include <cooperative_groups.h>
---
auto cluster = cooperative_groups::this_cluster();
__shared__ float s[128];
float *other = cluster.map_shared_rank(s, cluster.block_rank() ^ 1);
"""
CLUSTERS = {
    "barrier_of_one_block": (
        "no cluster barrier",
        CLUSTER
        + "s[t] = 0; cluster.sync();\ns[t] = x[i]; //!\n@[__syncthreads()|cluster.sync()];\n"
        "w[i] = other[t]; //!\ncluster.sync();",
    ),
    "relaxed_arrival": (
        "no cluster barrier",
        CLUSTER
        + "s[t] = x[i]; //!\n@[|__threadfence_cluster();] __cluster_barrier_arrive_relaxed();\n"
        "__cluster_barrier_wait();\nw[i] = other[t]; //!\ncluster.sync();",
    ),
    "histogram_read_too_soon": (
        "race on s[",
        CLUSTER + "s[t] = 0; cluster.sync();\natomicAdd(&other[t % 8], 1.0f); //!\n"
        "@[__syncthreads()|cluster.sync()];\nw[i] = s[t]; //!\ncluster.sync();",
    ),
    "absent_block": (
        "block of rank 2, but the cluster has 2",
        CLUSTER + "cluster.sync();\ncluster.map_shared_rank(s, blockIdx.x @[+|^] 1)[t] = 1; //!\n"
        "cluster.sync();",
    ),
    "past_the_other_blocks_array": (
        "at s[128] in shared memory",
        CLUSTER + "cluster.sync();\nother[t @[+ 1|]] = 1; //!\ncluster.sync();",
    ),
}


def test_distributed_shared_memory_is_checked(project):
    check_twins(
        project,
        framed(CLUSTERS),
        FRAME_MANIFEST.replace("block: 128", "block: 128, cluster: 2"),
        range(1, 5),
    )


@pytest.mark.unsanitized
def test_libcudacxxs_barriers_bulk_copies_and_remote_stores_run(project, platform):
    head = """#include <cooperative_groups.h>
        #include <cuda/barrier>
        #include <cuda/ptx>
        namespace ptx = cuda::ptx;"""
    start = """__shared__ __align__(16) float s[256]; int t = threadIdx.x, first = i - t;
        __shared__ cuda::barrier<cuda::thread_scope_block> barrier;
        size_t bytes = 4 * min(256, n - first);
        if (t == 0) init(&barrier, 256);
        cooperative_groups::this_cluster().sync();"""
    bodies = {
        "reduce": """cuda::memcpy_async(cooperative_groups::this_thread_block(), s, x + first,
                cuda::aligned_size_t<16>(bytes), barrier);
            barrier.arrive_and_wait();
            if (t) return;
            ptx::cp_async_bulk(ptx::space_global, ptx::space_shared, y + first, s, bytes);
            ptx::cp_async_bulk_commit_group(); ptx::cp_async_bulk_wait_group(ptx::n32_t<0>());
            ptx::cp_reduce_async_bulk(ptx::space_global, ptx::space_shared, ptx::op_add, y + first,
                s, bytes);
            ptx::cp_async_bulk_commit_group();
            ptx::cp_async_bulk_wait_group_read(ptx::n32_t<0>());""",
        "remote": """auto cluster = cooperative_groups::this_cluster();
            int peer = blockIdx.x % 2 ^ 1;
            auto *native = cuda::device::barrier_native_handle(barrier);
            ptx::st_async(cluster.map_shared_rank(s + t, peer), x[(i ^ 256) % n],
                cluster.map_shared_rank(native, peer));
            barrier.wait(cuda::device::barrier_arrive_tx(barrier, 1, 4));
            if (i < n) y[i] = 2 * s[t];""",
    }
    manifest = (
        re.sub(r"grid: .*256,", "grid: 4, block: 256, cluster: 2,", MANIFEST)
        + "requires: {arch: sm_90}\n"
    )
    for name, body in bodies.items():
        project.kernel_task(name, kernel(start + body, head), manifest)
    run = project.run(platform=platform)
    assert run.verdicts == dict.fromkeys(bodies, "pass"), run


def test_bad_clusters_and_tensor_maps_are_refused(project):
    launch = """cudaLaunchAttribute size = {cudaLaunchAttributeClusterDimension}; \
        size.val.clusterDim = {SIZE, 1, 1}; cudaLaunchConfig_t config = {4, 256, 0, 0, &size, 1}; \
        return cudaLaunchKernelEx(&config, twice, n, x, y);"""
    encode = """CUtensorMap map; cuuint64_t shape[] = {8, 8}, stride = 36; \
        cuuint32_t box[] = {8, 8}, steps[] = {1, 1}; \
        return (cudaError_t)cuTensorMapEncodeTiled(&map, \
        CU_TENSOR_MAP_DATA_TYPE_FLOAT32, 2, x, shape, &stride, box, steps, {}, {}, {}, {});"""
    project.kernel_task("right", host_code(launch.replace("SIZE", "4")), CALL)
    project.kernel_task("uneven", host_code(launch.replace("SIZE", "3")), CALL)
    project.kernel_task("old", host_code(launch.replace("SIZE", "2")), CALL + "simulate: sm_80\n")
    project.kernel_task("stride", host_code(encode, "#include <cuda.h>"), CALL)
    run = project.run("--retries", 0, "--out", project.scratch / "out")
    assert run.verdicts["right"] == "pass", run
    check(run, {"uneven": ("fault", 9, "must divide"), "old": ("fault", 9, "need sm_90")})
    assert run.outcomes("stride") == ["fault"]
    logs = "".join(path.read_text() for path in project.scratch.glob("out/**/*.log"))
    assert "each stride must be a multiple of 16 bytes" in logs
