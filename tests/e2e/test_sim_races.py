"""Races in global memory and between streams, copies that are not waited for, and leaks. As in
sim_bugs.py, `@[wrong|right]` holds a bug and its correction, and `//!` marks the lines that the
finding must name."""

import re

import pytest
import sim_bugs
from harness import MANIFEST, kernel
from test_sim_findings import named_lines
from test_sim_language import CALL, host_code

# A read that overtakes the first write would be reported as unwritten.
FRAME_MANIFEST = sim_bugs.MANIFEST.replace("role: scratch", "role: scratch, init: zeros")

# Each block writes a part. The one that finishes last reads them all.
LAST_BLOCK = """__device__ unsigned done;
---
__shared__ bool is_last;
w[i] = x[i]; //!
{before}
if (t == 0) {{ {fence}; is_last = atomicInc(&done, 1) == 1; }}
__syncthreads();
if (is_last) y[i] += 0 * w[i ^ 128]; //!"""
HAND_OVER = """__device__ int flag;
---
int seen = 0;
if (i == 0) {{ w[0] = 1; //!
  asm volatile("st.{store}.b32 [%0], 1;" :: "l"(&flag) : "memory"); }}
while (i == 128 && !seen)
  asm volatile("ld.{load}.b32 %0, [%1];" : "=r"(seen) : "l"(&flag) : "memory");
if (i == 128) {{ {fence}; w[1] = w[0]; }} //!"""
FENCE = "__threadfence() followed by a flag"
COPY = """#include <cuda_pipeline.h>
---
__shared__ float s[128];
__pipeline_memcpy_async(&s[t], &x[i], 4); //!
"""

KERNELS = {
    "no_fence": (FENCE, LAST_BLOCK.format(before="__syncthreads();", fence="@[|__threadfence()]")),
    "fence_of_a_block": (
        FENCE,
        LAST_BLOCK.format(before="__threadfence@[_block|](); __syncthreads();", fence=""),
    ),
    "fence_of_one_warp": (
        FENCE,
        LAST_BLOCK.format(before="@[|__syncthreads();]", fence="__threadfence()"),
    ),
    "relaxed_store": (
        FENCE,
        HAND_OVER.format(store="@[relaxed|release].gpu", load="acquire.gpu", fence=""),
    ),
    "relaxed_load": (
        FENCE,
        HAND_OVER.format(store="release.gpu", load="relaxed.gpu", fence="@[|__threadfence()]"),
    ),
    "lock_without_fence": (
        FENCE,
        "__device__ int lock, count;\n---\nif (t == 0) { while (atomicCAS(&lock, 0, 1)) {}\n"
        "count++; //!\n@[|__threadfence();] atomicExch(&lock, 0); }",
    ),
    "overwritten_before_another_block_has_read": (
        FENCE,
        "__device__ volatile int flag;\n---\nfloat v = i < 128 ? w[t] : 0; //!\n"
        "@[|__syncthreads();]\n"
        "if (i == 0) flag = 1;\nif (i == 128) { while (!flag) {}\nw[64] = v + 1; } //!\n"
        "y[i] += 0 * v;",
    ),
    "two_blocks_write": ("this write, and a write", "w[@[t|i]] = i; //!"),
    "between_warps": (
        "no __syncthreads()",
        "w[i] = x[i]; //!\n@[|__syncthreads();]\ny[i] += 0 * w[i ^ 64]; //!",
    ),
    "in_place": (
        "no __syncthreads()",
        "w[i] = 1; __syncthreads();\nfloat v = w[i ^ 32] + w[i]; //!\n@[|__syncthreads();]\n"
        "w[i] = v; //!",
    ),
    "cleared_by_one_block": (
        "global-memory race on sums[0]",
        "__device__ int sums[2] = {7, 7};\n---\nif (@[i|t] == 0) sums[blockIdx.x] = 0; //!\n"
        "__syncthreads();\natomicAdd(&sums[@[0|blockIdx.x]], 1); //!",
    ),
    "sum_read_too_soon": (
        "global-memory race on sums[0]",
        "__device__ int sums[2];\n---\natomicAdd(&sums[@[0|blockIdx.x]], 1); //!\n"
        "__threadfence(); __syncthreads();\nif (i == 0) w[0] = sums[0]; //!",
    ),
    "atomic_of_a_block": (
        "block-scoped atomic",
        "__device__ int sum;\n---\natomicAdd@[_block|](&sum, 1); //!",
    ),
    "halves_of_a_word": (
        "global-memory race on w[",
        "((short *)w)[@[i % 255|i]] = i + 1; //!",
    ),
    "copy_not_waited_for": (
        "no cp.async.wait_group between",
        COPY + "__pipeline_commit(); __pipeline_wait_prior(@[1|0]);\nw[i] = s[t]; //!",
    ),
    "copy_waited_for_too_late": (
        "cp.async.wait_group followed by a barrier",
        COPY + "__pipeline_commit(); @[|__pipeline_wait_prior(0);] __syncthreads();\n"
        "w[i] = s[t ^ 32]; //!\n__pipeline_wait_prior(0);",
    ),
}


def check_twins(project, sources, manifest, seeds):
    """`sources` has, by name, what the message holds and the source."""
    for name, (_, text) in sources.items():
        for twin in "wrong", "right":
            project.kernel_task(f"{name}/{twin}", sim_bugs.choose(text, twin == "wrong"), manifest)
    for seed in seeds:
        run = project.run("--retries", 0, "--seed", seed, "-t", 60)
        for name, (expected, text) in sources.items():
            assert run.outcomes(f"{name}/right") == ["pass"], (name, run.task(f"{name}/right"))
            message = run.task(f"{name}/wrong")["message"]
            assert run.outcomes(f"{name}/wrong") == ["fault"], (name, seed, message)
            assert expected in message, (name, message)
            lines = named_lines(re.sub(r"memory allocated at \S+", "", message))
            assert lines == sim_bugs.marked_lines(text), (name, message)
    return run


def framed(bodies):
    return {name: (text, sim_bugs.frame(body)) for name, (text, body) in bodies.items()}


def test_races_of_kernels_are_found_on_every_seed_and_their_twins_are_clean(project):
    check_twins(project, framed(KERNELS), FRAME_MANIFEST, range(1, 7))


def test_one_block_of_thousands_that_lacks_its_fence_is_named(project):
    head = """__device__ unsigned done; __device__ int parts[5000];
        __global__ void sum() { int b = blockIdx.x;
        parts[b] = b + 1; //!
        if (b != @[3210|-1]) __threadfence();
        bool is_last = atomicInc(&done, 4999) == 4999;
        for (int k = 0; is_last && k < 5000; k++) if (parts[k] != k + 1) __trap(); } //!"""
    source = host_code("sum<<<5000, 1>>>(); twice<<<4, 256>>>(n, x, y);", head)
    check_twins(project, {"t": ("of block (3210, 0, 0)", source)}, CALL, [1, 2])


INNOCENT = {
    "look_back": """
        static __device__ volatile unsigned long long state[4]; __shared__ int before;
        if (threadIdx.x == 0) { unsigned long long seen = 0;
            while (blockIdx.x && !((seen = state[blockIdx.x - 1]) >> 32)) {}
            before = (int)seen; state[blockIdx.x] = 1ULL << 32 | (before + 256); }
        __syncthreads();
        if (i < n) y[before + threadIdx.x] = 2 * x[i];""",
    "last_block_resets_its_counter": """
        static __device__ unsigned done; __shared__ bool is_last;
        if (i < n) y[i] = x[i];
        __threadfence(); __syncthreads();
        if (threadIdx.x == 0) is_last = atomicAdd(&done, 1) == gridDim.x - 1;
        __syncthreads();
        for (int k = threadIdx.x; is_last && k < n; k += 256) y[k] *= 2;
        if (is_last && threadIdx.x == 0) done = 0;""",
    "split_k_in_turn": """
        static __device__ int turn;
        if (threadIdx.x == 0) while (__atomic_load_n(&turn, __ATOMIC_ACQUIRE) != blockIdx.x) {}
        __syncthreads();
        for (int k = threadIdx.x; k < n; k += 256)
            y[k] = blockIdx.x == 0 ? x[k] : blockIdx.x == gridDim.x - 1 ? 2 * y[k] : y[k] + 0;
        __syncthreads();
        if (threadIdx.x == 0) __atomic_fetch_add(&turn, 1, __ATOMIC_RELEASE);""",
    "every_thread_takes_the_lock": """
        static __device__ int lock, count;
        for (bool is_done = i % 16; !is_done;) if (!atomicCAS(&lock, 0, 1)) {
            count++; __threadfence(); atomicExch(&lock, 0); is_done = true; }
        if (i < n) y[i] = 2 * x[i];""",
    "looks_before_its_atomic": """
        static __device__ int most, any;
        if (i > most) atomicMax(&most, i);
        any = 1;
        if (i < n) y[i] = (1 + any) * x[i];""",
    "polls_past_the_cache": """
        static __device__ long long turn;
        if (threadIdx.x == 0) { while (__ldcg(&turn) != blockIdx.x) {}
            atomicAdd((unsigned long long *)&turn, 1); }
        if (i < n) y[i] = 2 * x[i];""",
}


def test_a_look_back_meets_blocks_that_are_half_done(project):
    body = """static __device__ volatile int state[4]; int b = blockIdx.x;
        if (threadIdx.x == 0) { while (b && !state[b - 1]) {}
            if (b && state[b - 1] == 1) __trap();
            state[b] = 1; state[b] = 2; }
        if (i < n) y[i] = 2 * x[i];"""
    project.kernel_task("t", kernel(body))
    outcomes = [project.run("--retries", 0, "--seed", seed).outcomes("t") for seed in range(6)]
    assert ["fault"] in outcomes


def test_right_ways_to_share_global_memory_pass_on_both_simulators(project):
    for name, body in INNOCENT.items():
        project.kernel_task(name, kernel(body), MANIFEST + "platforms: [cuda, hip]\n")
    for seed in 1, 2, 3:
        run = project.run("--seed", seed, "-t", 60, platform=None)
        assert [task["verdict"] for task in run.report["tasks"]] == ["pass"] * 2 * len(INNOCENT), (
            run
        )


STREAMS = """cudaStream_t a, b, blocking; cudaEvent_t event; cudaEventCreate(&event);
cudaStreamCreateWithFlags(&a, cudaStreamNonBlocking); cudaStreamCreate(&blocking);
cudaStreamCreateWithFlags(&b, cudaStreamNonBlocking);
float *d, *pinned; cudaMalloc(&d, 4 * n); cudaMallocHost(&pinned, 4 * n);
{}
cudaFree(d); cudaFreeHost(pinned);"""
BETWEEN = "no event or synchronisation of their streams"
BY_HOST = "by the host"

# The kernel's line is marked by a comment after its name.
HOSTS = {
    "memset_on_the_default_stream": (
        "cudaMemsetAsync on the default stream",
        "cudaMemsetAsync(y, 1, 4 * n); //!\ntwice<<<4, 256, 0, @[a|blocking]>>>(n, x, y); /*!*/",
    ),
    "copy_between_devices_does_not_wait": (
        BETWEEN,
        "cudaMemcpy(d, x, 4 * n, cudaMemcpyDefault); //!\n@[|cudaStreamSynchronize(0);]\n"
        "twice<<<4, 256, 0, a>>>(n, d, y); /*!*/",
    ),
    "event_recorded_too_soon": (
        BETWEEN,
        "cudaEventRecord(event, a);\ncudaMemcpyAsync(d, x, 4 * n, cudaMemcpyDefault, a); //!\n"
        "@[|cudaEventRecord(event, a);] cudaStreamWaitEvent(b, event);\n"
        "twice<<<4, 256, 0, b>>>(n, d, y); /*!*/",
    ),
    "overwritten_while_another_stream_reads": (
        "kernel twice, launched on stream",
        "cudaMemset(d, 1, 4 * n); cudaDeviceSynchronize();\n"
        "twice<<<4, 256, 0, a>>>(n, d, pinned); /*!*/ //!\n"
        "twice<<<4, 256, 0, b>>>(n, d, y); @[|cudaStreamSynchronize(a);]\n"
        "cudaMemsetAsync(d, 0, 4 * n, b); //!\ntwice<<<4, 256, 0, b>>>(n, x, y);",
    ),
    "freed_in_another_stream": (
        "cudaFreeAsync",
        "float *own; cudaMallocAsync(&own, 4 * n, a);\ncudaMemsetAsync(own, 0, 4, a); //!\n"
        "cudaFreeAsync(own, @[b|a]); //!\ntwice<<<4, 256>>>(n, x, y);",
    ),
    "pinned_read_too_soon": (
        BY_HOST,
        "cudaMemcpyAsync(pinned, x, 4 * n, cudaMemcpyDefault, a); //!\ncudaEventRecord(event, a);\n"
        "@[|cudaEventSynchronize(event);]\nif (pinned[7] < 99) //!\ntwice<<<4, 256>>>(n, x, y);",
    ),
    "pinned_reused_too_soon": (
        BY_HOST,
        "cudaMemcpyAsync(d, pinned, 40, cudaMemcpyDefault, a); //!\n"
        "memset(pinned + @[9|10], 1, 40); //!\ntwice<<<4, 256>>>(n, x, y);",
    ),
    "managed_read_too_soon": (
        BY_HOST,
        "float *both; cudaMallocManaged(&both, 4 * n);\ntwice<<<4, 256>>>(n, x, both); /*!*/ //!\n"
        "@[|cudaDeviceSynchronize();]\nif (both[0] < 99) //!\ntwice<<<4, 256>>>(n, x, y);"
        "cudaFree(both);",
    ),
    "leak": (
        "each call of solve leaves 24 bytes more",
        "static float *kept; if (@[true|!kept])\ncudaMalloc(&kept, 24); //!\n"
        "twice<<<4, 256>>>(n, x, y);",
    ),
    "leak_beside_a_pool_that_fills": (
        "device memory leaks",
        "static float *pool[3]; static int calls; float *lost;\n"
        "if (calls < 3) cudaMalloc(&pool[calls++], 8);\ncudaMallocManaged(&lost, 64); //!\n"
        "@[|cudaFree(lost);] twice<<<4, 256>>>(n, x, y);",
    ),
}


def test_races_of_streams_and_of_the_host_and_leaks_are_found(project):
    sources = {}
    for name, (expected, body) in HOSTS.items():
        lines = host_code(STREAMS.format(body)).splitlines()
        lines[4] += " //!" * ("/*!*/" in body)
        sources[name] = expected, "\n".join(lines)
    check_twins(project, sources, CALL, [1])


def test_host_code_may_poll_mapped_memory_and_upload_the_same_bytes_twice(project):
    body = """twice<<<4, 256, 0, a>>>(n, x, pinned);
        while (*(volatile float *)pinned == 99) {}
        float factor = pinned[1] < 99;
        cudaMemcpyAsync(d, &factor, 4, cudaMemcpyDefault, a);
        cudaMemcpyAsync(d, &factor, 4, cudaMemcpyDefault, b);
        twice<<<4, 256, 0, b>>>(n, x, y);"""
    project.kernel_task("t", host_code(STREAMS.format(body)), CALL)
    run = project.run()
    assert run.verdicts == {"t": "pass"}, run


def test_cublas_works_in_its_handles_stream(project):
    body = """cublasHandle_t handle; cublasCreate(&handle); float two = 2, zero = 0, one = 1;
        cudaMemcpyAsync(d, &one, 4, cudaMemcpyDefault, a); //!
        @[|cublasSetStream(handle, a);]
        auto plain = CUBLAS_OP_N;
        cublasSgemm(handle, plain, plain, n, 1, 1, &two, x, n, d, 1, &zero, y, n); //!"""
    source = host_code(STREAMS.format(body), "#include <cublas_v2.h>")
    check_twins(project, {"t": ("cuBLAS on the default", source)}, CALL + "link: [cublas]\n", [1])


@pytest.mark.unsanitized
def test_a_race_is_found_among_more_bytes_than_have_full_marks(project):
    head = """__global__ void count(char *all, int n) {
        int i = (blockIdx.x * 256 + threadIdx.x) * 3 % n;
        all[i]++; }
        __global__ void once(char *all) { all[blockIdx.x @[/ 2|]]++; } //!"""
    body = """char *all; cudaMalloc(&all, 1 << 22); cudaMemset(all, 0, 1 << 22);
        count<<<1 << 14, 256>>>(all, 1 << 22); once<<<2, 1>>>(all + (1 << 21)); cudaFree(all);
        twice<<<4, 256>>>(n, x, y);"""
    source = host_code(body, head)
    check_twins(project, {"t": ("global-memory race", source)}, CALL, [1])


@pytest.mark.unsanitized
def test_a_long_kernel_forgets_old_accesses_but_still_finds_a_late_race(project):
    body = """for (int k = 0; k < 150000; k++) { w[i] = k; __syncwarp(); }
        static __device__ int last[256];
        last[@[i & ~64|i]] = i + 1; //!"""
    check_twins(project, framed({"t": ("global-memory race", body)}), FRAME_MANIFEST, [1])
