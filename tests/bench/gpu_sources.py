"""The kernels of the GPU's benchmarks, with their tasks and what their peers run."""

KERNEL = """extern "C" __global__ void kernel{k}(int n, const float *x, float *y)
{{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n)
        y[i] = {formula};
}}
"""

MANIFEST = """kernels: [kernel.cu]
cases: {{only: {{n: {n}}}}}
tensors:
  x: {{dtype: f32, shape: [n], init: {{uniform: [-1, 1]}}}}
  y: {{dtype: f32, shape: [n], role: out}}
launch: [{{kernel: kernel{k}, grid: (n + 255) / 256, block: 256, args: [n, x, y]}}]
golden: golden.c
"""

GOLDEN = """#include <cordon/golden.h>
void compute_golden(cordon_case *c)
{{
    const float *x = cordon_data(c, "x");
    float *y = cordon_data(c, "y");
    for (int64_t i = 0, n = cordon_int(c, "n"); i < n; i++)
        y[i] = {formula};
}}
"""

PROGRAM = """#include <math.h>
#include <stdlib.h>
#include "kernel.cu"
int main()
{{
    int n = {n};
    size_t bytes = n * sizeof(float);
    float *x = (float *)malloc(bytes), *y = (float *)malloc(bytes), *device_x, *device_y;
    for (unsigned i = 0; i < n; i++)
        x[i] = (int)(i * 2654435761U) / 2147483648.0f;
    cudaMalloc(&device_x, bytes);
    cudaMalloc(&device_y, bytes);
    cudaMemcpy(device_x, x, bytes, cudaMemcpyHostToDevice);
    kernel{k}<<<(n + 255) / 256, 256>>>(n, device_x, device_y);
    if (cudaMemcpy(y, device_y, bytes, cudaMemcpyDeviceToHost) != cudaSuccess)
        return 1;
    for (int i = 0; i < n; i++) {{
        float want = {formula};
        if (!(fabsf(y[i] - want) <= 1e-5f + 1e-5f * fabsf(want)))
            return 1;
    }}
}}
"""

CMAKE = """cmake_minimum_required(VERSION 3.24)
project(small_tests CUDA)
enable_testing()
foreach(k RANGE {last})
  add_executable(test${{k}} test${{k}}/main.cu)
  add_test(NAME test${{k}} COMMAND test${{k}})
endforeach()
"""

PYTEST = """
def test_{k}():
    x, i = numpy.random.default_rng({k}).random({n}, dtype="float32") * 2 - 1, slice(None)
    y = cupy.empty({n}, dtype="float32")
    kernel = cupy.RawKernel(open("test{k}/kernel.cu").read(), "kernel{k}")
    kernel((({n} + 255) // 256,), (256,), (numpy.int32({n}), cupy.asarray(x), y))
    assert numpy.allclose(y.get(), {formula}, rtol=1e-5, atol=1e-5)
"""


# Prints the seconds of the check that cordon makes of KERNEL, once PyTorch is loaded and warm.
PYTORCH = """import time
import torch
for n in 1000, {n}:
    start = time.perf_counter()
    x, i = torch.empty(n).uniform_(-1, 1), slice(None)
    want = {formula}
    x = x.cuda()
    assert torch.allclose({formula}, want.cuda(), rtol=1e-5, atol=1e-5)
print(time.perf_counter() - start)
"""

# Both last a known time, which the kernel takes from the GPU's clock.
SLOW_KERNEL = """extern "C" __global__ void kernel{k}(int n, const float *x, float *y)
{{
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    do
        asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (i == 0 && now - start < {seconds} * 1e9);
    if (i < n)
        y[i] = {formula};
}}
"""
SLOW_GOLDEN = """#include <time.h>
__attribute__((constructor)) static void work(void)
{{
    while (clock() < {seconds} * CLOCKS_PER_SEC)
        continue;
}}
"""

# With no argument, a process that only makes a context; otherwise it prints the seconds for each
# of so many, started four at a time while one more holds the driver open.
FLOOR = r"""#include <cuda.h>
#include <stdio.h>
#include <stdlib.h>
#include <spawn.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
int main(int argc, char **argv)
{
    CUcontext context;
    if (cuInit(0) || argc == 1)
        _exit(cuDevicePrimaryCtxRetain(&context, 0) != CUDA_SUCCESS);
    int count = atoi(argv[1]), status = 0;
    struct timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 0; i < count + 4; i++) {
        extern char **environ;
        if (i >= 4 && (wait(&status) < 0 || status))
            return 1;
        if (i < count && posix_spawn(NULL, argv[0], NULL, NULL, (char *[]){argv[0], NULL}, environ))
            return 1;
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%g\n", (end.tv_sec - start.tv_sec + (end.tv_nsec - start.tv_nsec) / 1e9) / count);
}
"""
