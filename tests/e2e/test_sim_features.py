"""What kernels of real libraries use: asynchronous copies, barriers of all sizes, CCCL, cuBLAS."""

import subprocess

import pytest
from harness import MANIFEST, kernel
from test_sim_language import CALL, TWICE, check, host_code

GROUPS = "#include <cooperative_groups.h>"
PIPELINE = "#include <cuda_pipeline.h>"
COPY = """__shared__ float s[256]; __pipeline_memcpy_async(s + threadIdx.x, x + i % n, 4);
    __pipeline_commit(); __pipeline_wait_prior(PENDING); if (i < n) y[i] = 2 * s[threadIdx.x];"""
HAND_OVER = """__shared__ float s[256]; int t = threadIdx.x;
    if (t < 128) { s[t] = x[i % n]; s[t + 128] = x[(i + 128) % n];
        asm volatile("bar.arrive 1, COUNT;" ::: "memory"); }
    else { asm volatile("bar.sync 1, COUNT;" ::: "memory");
        for (int k : {0, 128}) if (i - k < n) y[i - k] = 2 * s[t - k]; }"""
REVERSE_TWICE = """if (i < n) y[n - 1 - i] = x[i];
    auto grid = cooperative_groups::this_grid(); grid.sync();
    float mine = i < n ? y[n - 1 - i] : 0; grid.sync(); if (i < n) y[i] = 2 * mine;"""
ARGUMENTS = "void *all[] = {&n, &x, &y}; "


def check_passes(project, kernels, hosts=(), more="", **keys):
    for name, source in kernels.items():
        project.kernel_task(name, kernel(*source), MANIFEST + more)
    for name in hosts:
        project.kernel_task(name, host_code(*hosts[name]), CALL + more)
    run = project.run("-t", 60, **keys)
    assert run.verdicts == dict.fromkeys([*kernels, *hosts], "pass"), run


def test_the_language_of_libraries_runs(project):
    kernels = {
        "pipeline": (COPY.replace("PENDING", "0"), PIPELINE),
        "copies_of_the_same_bytes": (
            """__shared__ float s[1]; __pipeline_memcpy_async(s, x, 4); __pipeline_commit();
            __pipeline_wait_prior(0); __syncthreads(); if (i < n && *s == *x) y[i] = 2 * x[i];""",
            PIPELINE,
        ),
        "named_barrier": (HAND_OVER.replace("COUNT", "256"), "#include <initializer_list>"),
        "recursion": (
            "if (i < n) y[i] = (fibonacci(i % 9 + 2) - fibonacci(i % 9 + 1) - fibonacci(i % 9) + 2)"
            " * x[i];",
            "__device__ int fibonacci(int k)"
            "{ return k < 2 ? k : fibonacci(k - 1) + fibonacci(k - 2); }",
        ),
        "only_nvcc_accepts": (
            """__shared__ alignas(2 * sizeof(Two)) float s[256];
            __shared__ Two one, more[2][1];
            int t; asm("mov.u32 %0, %tid.x;" : "=r"(t));
            if (t == 0) one.value = more[1][0].value = 1;
            s[t] = x[i % n]; __syncthreads();
            if (i < n) y[i] = (one.value + more[1][0].value) * s[threadIdx.x];
            extern __shared__ Two none; if (n < 0) none.value = 0;""",
            "struct Two { int value = 2; };",
        ),
        "no_template_keyword": (
            "if (i < n) y[i] = get(Box()) * x[i];",
            "struct Box { template <class T> __device__ T two() { return 2; } };\n"
            "template <class B> __device__ float get(B box) { return box.two<float>(); }",
        ),
    }
    hosts = {
        "managed": (
            "factor = 1; more<<<1, 1>>>(); cudaDeviceSynchronize();"
            "if (factor == 2) twice<<<4, 256>>>(n, x, y);",
            "__managed__ int factor; __global__ void more() { factor++; }",
        ),
        "launch": (ARGUMENTS + "return cudaLaunchKernel((void *)twice, 4, 256, all, 0, 0);",),
        "dependent_launch": (
            """cudaLaunchAttribute early = {cudaLaunchAttributeProgrammaticStreamSerialization};
            early.val.programmaticStreamSerializationAllowed = 1;
            cudaLaunchConfig_t config = {4, 256, 0, 0, &early, 1};
            cudaLaunchKernelEx(&config, first);
            return cudaLaunchKernelEx(&config, twice, n, x, y);""",
            "__global__ void first() { cudaTriggerProgrammaticLaunchCompletion();"
            "cudaGridDependencySynchronize(); }",
        ),
    }
    check_passes(project, kernels, hosts)


def test_a_missing_wait_and_a_barrier_that_cannot_fill_fail(project):
    project.kernel_task("wait", kernel(COPY.replace("PENDING", "1"), PIPELINE))
    project.kernel_task("fill", kernel('asm volatile("bar.sync %0, 256;" :: "r"(i / 128 % 2));'))
    run = project.run("--retries", 0)
    check(run, {"wait": ("fault", 6, "cp.async.wait_group"), "fill": ("fault", 5, "barrier")})


def test_a_grid_synchronises_only_in_a_cooperative_launch(project, platform):
    for name, launch in ("right", "LaunchCooperativeKernel"), ("wrong", "LaunchKernel"):
        body = f"{ARGUMENTS} return cuda{launch}((void *)twice, 4, 256, all, 0, 0);"
        project.kernel_task(name, host_code(body, GROUPS).replace(TWICE, REVERSE_TWICE), CALL)
    run = project.run("--retries", 0, platform=platform)
    assert run.verdicts["right"] == "pass", run
    assert run.outcomes("wrong") == ["fault"]
    if platform == "cudasim":  # A GPU does not say where, or why.
        check(run, {"wrong": ("fault", 6, "cooperative")})


def test_amds_builtins_and_vectors_run_on_hipsim(project):
    bodies = {
        "lanes": """int lane = __builtin_amdgcn_mbcnt_hi(-1, __builtin_amdgcn_mbcnt_lo(-1, 0));
            int last = __builtin_amdgcn_readlane(lane, 63);
            int next = __builtin_amdgcn_ds_bpermute(4 * (lane ^ 1), lane);
            __builtin_amdgcn_s_barrier();
            if (i < n && last == 63 && next == (threadIdx.x % 64 ^ 1)) y[i] = 2 * x[i];""",
        "vectors": """typedef float four __attribute__((ext_vector_type(4)));
            _Float16 one = i >= 0; four v = i < n ? x[i] : 0; v.xy += v.zw * (float)one;
            if (i < n) y[i] = v.y;""",
        "atomics": """enum { SCOPE = __HIP_MEMORY_SCOPE_AGENT }; if (i >= n) return;
            __hip_atomic_store(y + i, x[i], __ATOMIC_RELEASE, SCOPE);
            float stored = __hip_atomic_load(y + i, __ATOMIC_ACQUIRE, SCOPE);
            __hip_atomic_fetch_add(y + i, stored, __ATOMIC_RELAXED, SCOPE);""",
    }
    hosts = {"stream": ("twice<<<4, 256, 0, hipStreamDefault>>>(n, x, y);",)}
    kernels = {name: (body,) for name, body in bodies.items()}
    check_passes(project, kernels, hosts, "platforms: [hip]\n", platform="hipsim")


def test_a_task_chooses_its_architecture(project):
    body = f"#if __CUDA_ARCH__ == 800\n{TWICE}\n#endif"
    look = "cudaDeviceProp all; cudaGetDeviceProperties(&all, 0); if (all.major == 8)"
    hosts = {"properties": (look + "twice<<<4, 256>>>(n, x, y);",)}
    check_passes(project, {"macro": ("\n" + body,)}, hosts, "simulate: sm_80\n")


def test_a_call_links_cublas_and_a_library_of_its_own(project):
    command = ["cc", "-shared", "-fPIC", "-o", project.scratch / "libown.so", "-xc", "-"]
    subprocess.run(command, input="int two(void) { return 2; }", text=True, check=True)
    body = """cublasHandle_t handle; cublasCreate(&handle);
        float *factor, host[] = {0.5f * two(), 0.5f * two()}, one = 1, zero = 0;
        cudaMalloc(&factor, 8); cudaMemcpy(factor, host, 8, cudaMemcpyHostToDevice);
        cublasSgemm(handle, CUBLAS_OP_N, CUBLAS_OP_N, n, 1, 1, &one, x, n, factor, 1, &zero, y, n);
        cublasGemmEx(handle, CUBLAS_OP_T, CUBLAS_OP_N, ROWS, 1, 1, &one, x, CUDA_R_32F, 1,
            factor + 1, CUDA_R_32F, 1, &one, y, CUDA_R_32F, ROWS, CUBLAS_COMPUTE_32F, ANY);
        cudaFree(factor); cublasDestroy(handle);"""
    source = host_code(body, '#include <cublas_v2.h>\nextern "C" int two();')
    source = source.replace("ANY", "CUBLAS_GEMM_DEFAULT")
    for name, rows in ("right", "n"), ("wrong", "n + 1"):
        more = f"link: [cublas, own]\nflags: [-L{project.scratch}]\n"
        project.kernel_task(name, source.replace("ROWS", rows), CALL + more)
    run = project.run("--retries", 0)
    assert run.verdicts["right"] == "pass", run
    check(run, {"wrong": ("fault", 14, "'x'")})


def test_a_finding_in_a_library_names_the_users_line_and_the_calls(project):
    project.write("t/include/cub/get.h", "\n__device__ inline float get(float *p) { return *p; }\n")
    source = kernel("if (i < n) y[i] = get(x + n);", "#include <cub/get.h>")
    project.kernel_task("t", source, MANIFEST + "include: [include]\n")
    check(project.run("--retries", 0), {"t": ("fault", 5, "get.h:2")})


def test_a_line_is_right_whatever_else_the_source_holds(project):
    rest = "void sink(int); void never_called() {\n" + "sink(1);\n" * 1000 + "}\n"
    project.kernel_task("t", kernel("y[i % n] = x[n];") + rest)
    check(project.run("--retries", 0), {"t": ("fault", 5, "out-of-bounds read")})


@pytest.mark.toolkit
@pytest.mark.unsanitized
def test_cub_libcudacxx_and_thrust_run(project):
    kernels = {
        "cub": (
            """using Reduce = cub::BlockReduce<int, 256>; using Scan = cub::BlockScan<int, 256>;
            using Sort = cub::BlockRadixSort<int, 256, 1>;
            __shared__ union {
                Reduce::TempStorage r; Scan::TempStorage s; Sort::TempStorage o; } own;
            int sum = Reduce(own.r).Sum(1), before, key[] = {255 - (int)threadIdx.x};
            __syncthreads();
            Scan(own.s).ExclusiveSum(1, before); __syncthreads(); Sort(own.o).Sort(key);
            if (i < n && before == key[0] && (threadIdx.x || sum == 256)) y[i] = 2 * x[i];""",
            "".join(
                f"#include <cub/block/block_{name}.cuh>\n"
                for name in ("reduce", "scan", "radix_sort")
            ),
        ),
        "libcudacxx": (
            """__shared__ float s[256]; auto pipe = cuda::make_pipeline(); pipe.producer_acquire();
            cuda::memcpy_async(s + threadIdx.x, x + i % n, cuda::aligned_size_t<4>(4), pipe);
            pipe.producer_commit(); pipe.consumer_wait();
            if (i < n) { y[i] = x[i]; cuda::atomic_ref<float>(y[i]) += s[threadIdx.x]; }""",
            "#include <cuda/atomic>\n#include <cuda/pipeline>",
        ),
        "thrust": (
            """float v[] = {2, 3, 1}; thrust::sort(thrust::seq, v, v + 3);
            if (i < n) y[i] = v[1] * x[i];""",
            "#include <thrust/execution_policy.h>\n#include <thrust/sort.h>",
        ),
    }
    check_passes(project, kernels)
