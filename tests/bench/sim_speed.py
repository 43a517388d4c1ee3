"""The simulator's speed: kernels with checks on and off beside a plain C loop, a barrier, a compile
and the examples. Each figure is the best of several runs, whose threads start in different orders.

Usage: tests/bench/sim_speed.py [BUILD_DIR]. It needs no GPU."""

import json
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
CORDON = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve() / "bin/cordon"
REPEATS = 7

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
#include "axpy/axpy.cu"
#include "gemm/gemm.cu"
#include "reduction/sum.cu"
__global__ void barriers(int count)
{
    for (int i = 0; i < count; i++)
        __syncthreads();
}
void measure(const float *x, float *y)
{
    const dim3 tiles(SIDE / TILE, SIDE / TILE), tile(TILE, TILE);
    TIME("axpy", N, axpy<<<N / 256, 256>>>(N, 2, x, y));
    TIME("barrier", 64 * 256 * BARRIERS, barriers<<<64, 256>>>(BARRIERS));
    TIME("gemm", SIDE * SIDE * SIDE, gemm<<<tiles, tile>>>(SIDE, SIDE, SIDE, x, x, y));
    TIME("reduction", N / 16, block_sums<<<N / 16 / 256, 256>>>(N / 16, x, y));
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


def run(*command: object, cwd: Path) -> tuple[float, float]:
    """Milliseconds on the clock, and of CPU time."""
    before, start = resource.getrusage(resource.RUSAGE_CHILDREN), time.monotonic()
    subprocess.run([str(word) for word in command], cwd=cwd, check=True, capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    used = after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime
    return (time.monotonic() - start) * 1000, used * 1000


def times(text: str) -> dict[str, float]:
    return {name: float(value) for name, value in re.findall(r"time (\w+) (\S+)", text)}


def measure_kernels(root: Path) -> None:
    (root / "loop.c").write_text(TIMER + LOOP)
    run("cc", "-O2", "loop.c", "-o", "loop", cwd=root)
    loop = times(subprocess.check_output([root / "loop"], text=True))["axpy"]
    (root / "kernel.cu").write_text(TIMER + KERNELS)
    (root / "task.yaml").write_text(json.dumps(MANIFEST))
    (root / "golden.c").write_text(GOLDEN)
    found = {}
    for checks in "off", "on":
        run(CORDON, "run", "--sim-checks", checks, "--out", root / checks, cwd=root)
        found[checks] = times("".join(log.read_text() for log in root.glob(f"{checks}/**/*.log")))
    print(f"plain C axpy: {loop:.2f} ns; simulated: {found['off']['axpy'] / loop:.1f}x that")
    for name, off in found["off"].items():
        on = found["on"][name]
        print(f"{name}: {off:.2f} ns without checks, {on:.2f} with ({on / off:.1f}x)")


def measure_compile(root: Path) -> None:
    run(CORDON, "init", "small", cwd=root)
    source = next((root / "small").glob("*.cu"))
    found = []
    for repeat in range(REPEATS + 1):
        source.write_text(f"{source.read_text()}// {repeat}\n")
        found.append(run(CORDON, "build", "small", "-p", "cudasim", cwd=root))
    clock, used = map(min, zip(*found[1:], strict=True))
    print(f"cordon build of a small kernel: {clock:.0f} ms, {used:.0f} ms of CPU")


def measure_examples(root: Path) -> None:
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
    found = [
        run(CORDON, "run", "examples", "--out", root / f"out{repeat}", cwd=REPOSITORY)
        for repeat in range(REPEATS)
    ]
    print(f"examples on two cores: {found[0][0]:.0f} ms cold, {min(found[1:])[0]:.0f} ms warm")


for measure in measure_kernels, measure_compile, measure_examples:
    with tempfile.TemporaryDirectory() as directory:
        os.environ["CORDON_CACHE"] = f"{directory}/.cache"
        measure(Path(directory))
