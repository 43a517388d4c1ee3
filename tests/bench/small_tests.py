"""Times distinct small kernel tests under cordon and under its peers, on one NVIDIA GPU.

    python3 tests/bench/small_tests.py [--cordon PATH] [--tests 32] [--rounds 3]

Every tool runs the same kernels over 4 MiB of floats, and compares each element with a reference
computed on the host. A cold run starts with no build tree or cache; a warm run follows it
unchanged. The tools take turns within each round, and the table gives the median.
"""

import argparse
import importlib.util
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

ELEMENTS = 1 << 20
CTEST_JOBS = (1, 4, 8, 16)
SHARING = " --per-device 3 --single-stream"
COMPARISONS = (
    ("cordon", "CTest's best", "cold"),
    ("cordon", "CTest's best", "warm"),
    ("cordon --isolation worker", "pytest with CuPy", "warm"),
    ("cordon --ctest", "ctest -j1", "warm"),
    (f"cordon --ctest{SHARING}", "CTest's best", "warm"),
)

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


def generate(root: Path, count: int) -> None:
    python_tests = "import cupy\nimport numpy\n"
    for k in range(count):
        fields = {"k": k, "n": ELEMENTS, "formula": f"(x[i] * {k + 1} + {k % 5}) * x[i] / 8 - {k}"}
        directory = root / f"test{k}"
        directory.mkdir()
        files = {"kernel.cu": KERNEL, "task.yaml": MANIFEST, "golden.c": GOLDEN, "main.cu": PROGRAM}
        for name, template in files.items():
            (directory / name).write_text(template.format(**fields))
        python_tests += PYTEST.format(**fields)
    (root / "CMakeLists.txt").write_text(CMAKE.format(last=count - 1))
    (root / "test_all.py").write_text(python_tests)


def timed(root: Path, *commands: list[str]) -> float:
    caches = {"CORDON_CACHE": root / ".cache/cordon", "CUPY_CACHE_DIR": root / ".cache/cupy"}
    environment = os.environ | {name: str(path) for name, path in caches.items()}
    start = time.perf_counter()
    for command in commands:
        done = subprocess.run(command, cwd=root, env=environment, capture_output=True, text=True)
        if done.returncode:
            sys.exit(f"{' '.join(command)} failed:\n{done.stdout}{done.stderr}")
    return time.perf_counter() - start


def measure_round(root: Path, cordon: str, times: dict[tuple[str, str], list[float]]) -> None:
    configure = ["cmake", "-S.", "-B.cache/build", "-GNinja", "-DCMAKE_BUILD_TYPE=Release"]
    build = ["cmake", "--build", ".cache/build"]
    shutil.rmtree(root / ".cache", ignore_errors=True)
    building = timed(root, [*configure, "-DCMAKE_CUDA_ARCHITECTURES=native"], build)
    run = [cordon, "run", "-p", "cuda", "-d", "0"]
    ctest = ["ctest", "--test-dir", ".cache/build"]
    suites = {f"ctest -j{jobs}": [*ctest, f"-j{jobs}"] for jobs in CTEST_JOBS}
    for options in ("", SHARING):
        suites[f"cordon --ctest{options}"] = [*run, "--ctest", ".cache/build", *options.split()]
    for name, command in suites.items():
        testing = timed(root, command)
        times[name, "cold"].append(building + testing)
        times[name, "warm"].append(testing)

    tools = {"cordon": run, "cordon --isolation worker": [*run, "--isolation", "worker"]}
    if importlib.util.find_spec("cupy"):
        tools["pytest with CuPy"] = [sys.executable, "-m", "pytest", "-q", "test_all.py"]
    for name, command in tools.items():
        shutil.rmtree(root / ".cache", ignore_errors=True)
        for state in ("cold", "warm"):
            times[name, state].append(timed(root, command))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cordon", type=Path, default=Path("build/bin/cordon"))
    parser.add_argument("--tests", type=int, default=32)
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    times: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as directory:
        generate(Path(directory), options.tests)
        for _ in range(options.rounds):
            measure_round(Path(directory), str(options.cordon.resolve()), times)

    medians = {key: statistics.median(values) for key, values in times.items()}
    names = list(dict.fromkeys(name for name, _ in medians))
    print(f"{options.tests} tests, seconds (median, then range)")
    for name in names:
        cells = [
            f"{state} {medians[name, state]:6.2f} "
            f"({min(times[name, state]):.2f} to {max(times[name, state]):.2f})"
            for state in ("cold", "warm")
        ]
        print(f"{name:46}", *cells, sep="  ")
    for state in ("cold", "warm"):
        medians["CTest's best", state] = min(medians[f"ctest -j{j}", state] for j in CTEST_JOBS)
    for ours, peer, state in COMPARISONS:
        if (peer, state) in medians:
            print(f"{state}: {ours} is {medians[peer, state] / medians[ours, state]:.2f}x {peer}")


if __name__ == "__main__":
    main()
