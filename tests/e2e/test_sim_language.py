"""What the simulator compiles, skips and refuses; host code; and the seed."""

import re
import shutil

from harness import MANIFEST, kernel

TWICE = "if (i < n) y[i] = 2 * x[i];"
CALL = re.sub(r"launch:\n.*\n", "call: {function: solve, args: [n, x, y]}\n", MANIFEST)


def host_code(body, head=""):
    """A source for CALL, whose function's body starts on line 9."""
    return kernel(head=head) + f"auto solve(int n, float *x, float *y)\n{{\n{body}\n}}\n"


def check(run, expected):
    for name, (outcome, line, text) in expected.items():
        message = run.task(name)["message"]
        assert run.outcomes(name) == [outcome], (name, message)
        assert message.startswith(f"{name}/kernel.cu:{line}:"), message
        assert text in message


TEXTURE = "y[i] = tex1Dfetch<float>(0, i);"
BLACKWELL = 'asm volatile("tcgen05.wait::ld.sync.aligned;");'


def test_what_it_cannot_run_is_skipped_with_the_construct_and_its_line(project):
    sources = {
        "the PTX instruction `tcgen05.wait::ld.sync.aligned`": (BLACKWELL, ""),
        "the PTX operand `%pm0`": ('asm volatile("mov.u32 %0, %%pm0;" : "=r"(i));', ""),
        "textures": (TEXTURE, ""),
        "a tile wider than a warp": (
            "using namespace cooperative_groups; __shared__ block_tile_memory<256> memory; "
            "tiled_partition<64>(this_thread_block(memory)).sync();",
            "#include <cooperative_groups.h>",
        ),
        "this number type": ("y[i] = (float)__nv_fp4_e2m1(x[i]);", "#include <cuda_fp4.h>"),
        "this intrinsic": ("y[i] = normf(3, x);", ""),
        "a launch from a kernel": ("if (n) twice<<<1, 1>>>(0, x, y);", ""),
    }
    for number, source in enumerate(sources.values()):
        project.kernel_task(f"t{number}", kernel(*source))
    run = project.run()
    assert run.code == 4, run
    check(run, {f"t{number}": ("skip", 5, text) for number, text in enumerate(sources)})


def test_a_task_is_skipped_only_when_it_gets_there_and_is_then_told_of_every_gap(project):
    for name, condition in ("passes_by", "n < 0"), ("gets_there", "n > 0"):
        source = kernel(TWICE + f"if (n < 0) {{ {TEXTURE} }} if (n < 0) {BLACKWELL}")
        source += f"""void solve(int n, float *x, float *y) {{ twice<<<4, 256>>>(n, x, y);
            if ({condition}) cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal); }}
            void never_called() {{ cudaMemcpyPeer(0, 0, 0, 1, 4); }}"""
        project.kernel_task(name, source, CALL + "link: [cublas, cuda]\n")
    run = project.run()
    assert run.verdicts == {"passes_by": "pass", "gets_there": "skip"}, run
    check(run, {"gets_there": ("skip", 8, "cannot run the graph API (cudaStreamBeginCapture); ")})
    message = run.task("gets_there")["message"]
    assert "(tex1Dfetch) at gets_there/kernel.cu:5" in message
    assert "`tcgen05.wait::ld.sync.aligned` at gets_there/kernel.cu:5" in message
    assert "Peer" not in message


def test_sources_compile_whichever_headers_they_name(project):
    body = "half h = 1; h++; if (i < n && !isnan(x[i])) y[i] = abs(-1.5f) / 1.5f * (float)h * x[i];"
    shared = "extern __shared__ float pool[];\n" * 2
    for name in "cmath", "math.h", "cuda.h":
        project.kernel_task(
            name, kernel(body, f"#include <{name}>\n#include <cuda_fp16.h>\n{shared}")
        )
    run = project.run()
    assert list(run.verdicts.values()) == ["pass"] * 3, run


def test_a_real_error_still_fails(project):
    sources = {
        "misspelt": ("__syncthread();", "", "__syncthread"),
        "beside_a_library": ("y[j] = 0;", "#include <cublas_v2.h>", "'j'"),
        "beside_ptx": ('asm("exit;"); y[j] = 0;', "", "'j'"),
        "wrong_vendor": ("y[i] = __shfl(x[i], 0);", "", "__shfl"),
        "no_such_atomic": ("atomicMax(y, 1.0f);", "", "atomicMax"),
        "initialised_shared": ("__shared__ int count = 0;", "", "__shared__"),
    }
    for name, (body, head, _) in sources.items():
        project.kernel_task(name, kernel(body, head))
    project.kernel_task("header", kernel(head='#include "mine.h"'))
    expected = {name: ("build_error", 5, source[2]) for name, source in sources.items()}
    check(project.run(), expected | {"header": ("build_error", 1, "mine.h")})


def test_a_missing_header_fails_even_if_it_is_named_like_a_vendors(project):
    headers = {
        "cudasim": ["cuda_config.h", "cuda/utils.cuh", "cublas_wrappers.h", "driver_setup.h"],
        "hipsim": ["hip/config.h", "rocket.h"],
    }
    for platform, names in headers.items():
        tasks = {f"{platform}{number}": name for number, name in enumerate(names)}
        for task, name in tasks.items():
            manifest = MANIFEST + "platforms: [cuda, hip]\n"
            project.kernel_task(task, kernel(head=f'#include "{name}"'), manifest)
        run = project.run(*tasks, platform=platform)
        check(run, {task: ("build_error", 1, name) for task, name in tasks.items()})


EVERYDAY = r"""
#include <cublas_v2.h>
#include <cstdio>
#include <vector>
#define T 64
namespace ops {
extern __shared__ __align__(16) unsigned char pool[];
__constant__ float factors[2];
__device__ int launches = 0;
__device__ void never_called() { asm("trap;"); }
template <class Value, int Step = 1>
__global__ void __launch_bounds__(T) scale(int n, const Value *__restrict__ x, Value *y,
                                           Value *unused, Value offset = 0)
{
    Value *tile = reinterpret_cast<Value *>(pool);
    static __shared__ Value factor;
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (threadIdx.x == 0)
        factor = factors[1];
    if (i == 0)
        printf("%s says <<<%d>>> __shared__\n", R"("it")", ++launches);
    tile[threadIdx.x] = i < n ? x[i] : 0;
    if (__syncthreads_count(1) != T || i >= n)
        return;
    y[i] = std::fma(factor, tile[threadIdx.x], offset);
}
}
cudaError_t solve(int n, const float *x, float *y)
{
    std::vector<float> factors = {0, 2};
    std::vector<float *> buffers(1);
    cudaDeviceProp properties;
    cudaStream_t stream;
    cudaEvent_t start, end;
    int launches = 0, evaluated = 0;
    float milliseconds = 0, *managed;
    cudaGetDeviceProperties(&properties, 0);
    cudaStreamCreate(&stream);
    cudaEventCreate(&start);
    cudaEventCreate(&end);
    cudaMalloc(&buffers[0], n * sizeof(float));
    cudaMallocManaged(&managed, n * sizeof(float));
    cudaMemcpyToSymbol(ops::launches, &launches, sizeof launches);
    cudaMemcpyToSymbol(ops::factors, factors.data(), sizeof ops::factors);
    cudaFuncSetAttribute(ops::scale<float>, cudaFuncAttributeMaxDynamicSharedMemorySize, 60000);
    dim3 blockDim(2 * properties.warpSize), gridDim((n + T - 1) / T);
    cudaEventRecord(start, stream);
    ops::scale<float, 2><<<gridDim, blockDim,
                           T * sizeof(float), stream>>>(n, x, managed, NULL);
    auto by_pointer = ops::scale<float>;
    by_pointer << <gridDim, blockDim, 60000, stream>> >(n + evaluated++, x, buffers[0], 0, 0);
    cudaEventRecord(end, stream);
    cudaEventSynchronize(end);
    cudaEventElapsedTime(&milliseconds, start, end);
    cudaMemcpyFromSymbol(&launches, ops::launches, sizeof launches);
    if (launches == 2 && evaluated == 1 && milliseconds > 0 && managed[0] != 0)
        cudaMemcpyAsync(y, buffers[0], n * sizeof(float), cudaMemcpyDeviceToDevice, stream);
    cudaStreamSynchronize(stream);
    cudaFree(managed);
    return cudaFree(buffers[0]);
}
"""


def test_everyday_host_code_runs_unchanged(project, platform):
    project.kernel_task("t", EVERYDAY, CALL)
    run = project.run("--all", "--out", project.scratch / "out", platform=platform)
    assert run.verdicts == {"t": "pass"}, run
    logs = "".join(path.read_text() for path in project.scratch.glob("out/**/*.log"))
    assert '"it" says <<<2>>> __shared__' in logs


def test_a_kernel_may_take_a_reference_or_a_class_that_owns_memory(project):
    head = """struct Box {
        float *p;
        Box(float value = 0) { cudaMallocManaged(&p, 4); *p = value; }
        Box(const Box &other) : Box(*other.p) {}
        ~Box() { cudaFree(p); } };
        __global__ void copy(Box from, float &to) { to = *from.p; }"""
    body = """Box two(2), got; copy<<<1, 1>>>(two, *got.p); cudaDeviceSynchronize();
        if (*got.p == 2) twice<<<4, 256>>>(n, x, y);"""
    project.kernel_task("t", host_code(body, head), CALL)
    run = project.run()
    assert run.verdicts == {"t": "pass"}, run


def test_hip_spellings_run_on_hipsim(project):
    body = """float *copy; hipMalloc(&copy, n * 4);
        hipLaunchKernelGGL(HIP_KERNEL_NAME(twice), dim3(4), dim3(256), 0, 0, n, x, copy);
        hipMemcpy(y, copy, n * 4, hipMemcpyDeviceToDevice); return hipFree(copy);"""
    head = "".join(f"#include <hip/hip_{name}.h>\n" for name in ("runtime", "fp8", "bfloat16"))
    source = host_code(body, head).replace("threadIdx.x", "hipThreadIdx_x")
    project.kernel_task("t", source, CALL + "platforms: [hip]\n")
    assert project.run(platform="hipsim").verdicts == {"t": "pass"}


def test_mistakes_in_host_code_are_faults_at_their_line(project):
    launch = "twice<<<4, 256>>>(n, x, y);"
    allocate = "float *d; cudaMalloc(&d, n * 4);"
    bodies = {
        "host_pointer": ("float h[1000] = {}; twice<<<4, 256>>>(n, h, y);", 5, "a host pointer"),
        "host_global": ("static float h[1000]; twice<<<4, 256>>>(n, h, y);", 5, "a host pointer"),
        "device_pointer": (launch + "y[0] = 1;", 9, "write of y[0] by host code"),
        "too_many_threads": ("twice<<<1, 2048>>>(n, x, y);" + launch, 9, "InvalidConfiguration"),
        "no_opt_in": ("twice<<<4, 256, 50000>>>(n, x, y);", 9, "cudaFuncSetAttribute"),
        "long_copy": ("return cudaMemcpy(y, x, n * 8, cudaMemcpyDefault);", 9, "out of bounds"),
        "freed": (allocate + "cudaFree(d); twice<<<4, 256>>>(n, x, d);", 5, "has been freed"),
        "freed_twice": (allocate + "cudaFree(d); cudaFree(d);", 9, "freed already"),
        "unwritten": (allocate + "twice<<<4, 256>>>(n, d, y);", 5, "allocated at unwritten/"),
    }
    for name, (body, _, _) in bodies.items():
        project.kernel_task(name, host_code(body), CALL)
    handled = "twice<<<0, 1>>>(n, x, y); if (cudaGetLastError()) " + launch
    project.kernel_task("handled", host_code(handled), CALL)
    run = project.run("--retries", 0)
    check(run, {name: ("fault", line, text) for name, (_, line, text) in bodies.items()})
    assert run.verdicts["handled"] == "pass"


def printed(project, *options):
    out = project.scratch / "out"
    shutil.rmtree(out, ignore_errors=True)
    assert project.run("--out", out, *options).code == 0
    return re.findall(r"<(.*?)>", "".join(path.read_text() for path in out.glob("**/*.log")))


def test_the_seed_alone_decides_the_order_of_threads_and_blocks(project):
    project.kernel_task("t", kernel(TWICE + 'if (i % 8 == 0) printf("<%d>\\n", i);'))
    orders = [[int(i) for i in printed(project, "--seed", seed)] for seed in (1, 1, 2, 3, 4, 5)]
    assert orders[0] == orders[1]
    assert all(sorted(order) == list(range(0, 1024, 8)) for order in orders)
    assert len({order[0] // 256 for order in orders}) > 1
    assert len({order[0] % 256 for order in orders}) > 1


def test_a_graph_runs_independent_nodes_in_a_seeded_order(project):
    source = (
        kernel(TWICE + 'if (!i) printf("<last>\\n");')
        + '__global__ void look(int id, const float *x) { printf("<%d>\\n", id); }'
    )
    nodes = "".join(f"  - {{kernel: look, grid: 1, block: 1, args: [{i}, x]}}\n" for i in (1, 2))
    manifest = MANIFEST.replace("launch:\n", "runtime: graph\nlaunch:\n" + nodes)
    project.kernel_task("t", source, manifest)
    orders = {" ".join(printed(project, "--seed", seed)) for seed in range(8)}
    assert orders == {"1 2 last", "2 1 last"}
