"""The simulator's speed: kernels with checks on and off beside a plain C loop, a barrier, an mma,
an edit and the examples. Each figure is the best of several runs, whose threads start in different
orders. It needs no GPU."""

import json
import re
import shutil

from bench import REPOSITORY, Bench, make_parser, scratch, two_cores

TIMER = r"""
#include <stdio.h>
#include <time.h>
enum { N = 1 << 22, SIDE = 256, BARRIERS = 64 };
static double now(void)
{
    struct timespec t;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &t);
    return t.tv_sec * 1e9 + t.tv_nsec;
}
#define TIME(name, count, ...) {                                       \
    double best = 1e99;                                                \
    for (int repeat = 0; repeat < 7; repeat++) {                       \
        double start = now();                                          \
        __VA_ARGS__;                                                   \
        start = now() - start;                                         \
        best = start < best ? start : best;                            \
    }                                                                  \
    printf("time %s %g\n", name, best / (count));                      \
}
"""
LOOP = """
float x[N], y[N];
__attribute__((noipa)) void axpy(int n, float a, const float *x, float *y)
{
    for (int i = 0; i < n; i++)
        y[i] += a * x[i];
}
int main(void)
{
    for (int i = 0; i < N; i++)
        x[i] = y[i] = 1;
    TIME("axpy", N, axpy(N, 2, x, y));
}
"""
KERNELS = """
#include <malloc.h>
#include "axpy/axpy.cu"
#include "gemm/gemm.cu"
#include "reduction/sum.cu"
__global__ void barriers(int count)
{
    for (int i = 0; i < count; i++)
        __syncthreads();
}
__global__ void products(int count, float *y)
{
    float d[4] = {};
    unsigned a = 0x3c003800 + threadIdx.x;
    for (int i = 0; i < count; i++)
        asm("mma.sync.aligned.m16n8k16.row.col.f32.f16.f16.f32 {%0, %1, %2, %3}, "
            "{%4, %4, %4, %4}, {%4, %4}, {%0, %1, %2, %3};"
            : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3]) : "r"(a));
    y[threadIdx.x] = d[0] + d[1] + d[2] + d[3];
}
__global__ void transpose(const float *x, float *y)
{
    int i = blockIdx.x * 256 + threadIdx.x;
    y[i % 1024 * 1024 + i / 1024] = x[i];
}
#define EIGHT(at) "+f"(d[at]), "+f"(d[at + 1]), "+f"(d[at + 2]), "+f"(d[at + 3]), \\
    "+f"(d[at + 4]), "+f"(d[at + 5]), "+f"(d[at + 6]), "+f"(d[at + 7])
__global__ void warpgroup(int count, float *y)
{
    __shared__ __align__(1024) unsigned tile[64 * 32];
    for (int at = threadIdx.x; at < 64 * 32; at += 128)
        tile[at] = 0x3c003800 + at;
    float d[16] = {};
    auto in = (__cvta_generic_to_shared(tile) & 0x3ffff) >> 4 | 64ULL << 32 | 1ULL << 62;
    asm volatile("fence.proxy.async; bar.sync 0; wgmma.fence.sync.aligned;");
    for (int i = 0; i < count; i++)
        asm volatile("wgmma.mma_async.sync.aligned.m64n32k16.f32.f16.f16 {%0, %1, %2, %3, %4, %5, "
                     "%6, %7, %8, %9, %10, %11, %12, %13, %14, %15}, %16, %16, 1, 1, 1, 0, 0;"
                     : EIGHT(0), EIGHT(8) : "l"(in));
    asm volatile("wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;");
    y[threadIdx.x] = d[0];
}
template <class Element> __global__ void update(Element *all, unsigned stride)
{
    all[(blockIdx.x * 256 + threadIdx.x) * stride % (gridDim.x * 256)] += 1;
}
/* What the checks allocate for each byte that is read and written. */
template <class Element> void weigh(const char *name, unsigned stride)
{
    const size_t bytes = 32 << 20;
    auto used = [] { return (double)mallinfo2().uordblks + mallinfo2().hblkhd; };
    Element *all;
    cudaMalloc(&all, bytes);
    cudaMemset(all, 0, bytes);
    double before = used();
    update<<<bytes / sizeof *all / 256, 256>>>(all, stride);
    printf("memory %s %.2f\\n", name, (used() - before) / bytes);
    cudaFree(all);
}
void measure(const float *x, float *y)
{
    const dim3 tiles(SIDE / TILE, SIDE / TILE), tile(TILE, TILE);
    TIME("axpy", N, axpy<<<N / 256, 256>>>(N, 2, x, y));
    TIME("barrier", 64 * 256 * BARRIERS, barriers<<<64, 256>>>(BARRIERS));
    TIME("gemm", SIDE * SIDE * SIDE, gemm<<<tiles, tile>>>(SIDE, SIDE, SIDE, x, x, y));
    TIME("reduction", N / 16, block_sums<<<N / 16 / 256, 256>>>(N / 16, x, y));
    TIME("mma", 50000, products<<<1, 32>>>(50000, y));
    TIME("transpose", 1 << 20, transpose<<<4096, 256>>>(x, y));
    TIME("wgmma", 1000, warpgroup<<<1, 128>>>(1000, y));
    weigh<float>("f32 in rows", 1), weigh<float>("f32 scattered", 3);
    weigh<short>("i16 scattered", 3), weigh<char>("i8 scattered", 3);
    cudaMemset(y, 0, N * sizeof *y);
}
"""
MANIFEST = {
    "kernels": ["kernel.cu"],
    "include": [str(REPOSITORY / "examples")],
    "tensors": {
        "x": {"dtype": "f32", "shape": [1 << 22]},
        "y": {"dtype": "f32", "shape": [1 << 22], "role": "inout"},
    },
    "call": {"function": "measure", "args": ["x", "y"]},
    "golden": "golden.c",
}
GOLDEN = """#include <cordon/golden.h>
#include <string.h>
void compute_golden(cordon_case *c) { memset(cordon_data(c, "y"), 0, 4 * cordon_count(c, "y")); }
"""


def times(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"time (\w+) (\S+)", text)}


def measure_kernels(bench: Bench) -> None:
    task = {"kernel.cu": TIMER + KERNELS, "task.yaml": json.dumps(MANIFEST), "golden.c": GOLDEN}
    bench.write(".", task | {"loop.c": TIMER + LOOP})
    bench.time("cc", "-O2", "loop.c", "-o", "loop")
    bench.time("./loop")
    loop = times(bench.output)["axpy"]
    found = {}
    for checks in "off", "on":
        bench.cordon("run", "--sim-checks", checks, "--out", checks)
        logs = bench.root.glob(f"{checks}/**/*.log")
        text = "".join(log.read_text() for log in logs)
        found[checks] = times(text)
    print(f"plain C axpy: {loop:.2f} ns; simulated: {found['off']['axpy'] / loop:.1f}x that")
    for name, off in found["off"].items():
        on = found["on"][name]
        print(f"{name}: {off:.2f} ns without checks, {on:.2f} with ({on / off:.1f}x)")
    for name, size in re.findall(r"memory (.*) (\S+)", text):
        print(f"{name}: the checks take {size} bytes for each byte")


def measure_compile(bench: Bench) -> None:
    bench.cordon("init", "small")
    source = next(bench.root.glob("small/*.cu"))

    def edit_and_run() -> float:
        source.write_text(f"{source.read_text()}// edited\n")
        return bench.cordon("run", "-p", "cudasim")

    print(f"an edit to its verdict: {bench.best(edit_and_run, times=5)[0] * 1000:.0f} ms")


def measure_examples(bench: Bench) -> None:
    shutil.copytree(REPOSITORY / "examples", bench.root / "examples")
    with two_cores():
        cold, (warm,) = bench.cordon("run"), bench.best(lambda: bench.cordon("run"), times=2)
    print(f"examples on two cores: {cold * 1000:.0f} ms cold, {warm * 1000:.0f} ms warm")


if __name__ == "__main__":
    options = make_parser(__doc__).parse_args()
    for measure in measure_kernels, measure_compile, measure_examples:
        with scratch(options) as fresh:
            measure(fresh)
