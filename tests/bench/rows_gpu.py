"""Runs on one NVIDIA GPU. Every tool runs the same kernels, and compares each element with a
reference that it computes on the host. Work that takes seconds is timed once."""

import importlib.util
import shutil
import sys
from collections.abc import Iterator
from functools import partial

import gpu_sources as sources
from bench import Bench, Row, UnavailableError, faster, kilobytes, sampling, under, within
from rows_kernels import time_edits

RUN = ("run", "-p", "cuda", "-d", "0")


def require(module: str) -> None:
    if not importlib.util.find_spec(module):
        raise UnavailableError(module)


def fields(k: int, n: int = 1 << 20) -> dict[str, object]:
    return {"k": k, "n": n, "formula": f"(x[i] * {k + 1} + {k % 5}) * x[i] / 8 - {k}"}


def write_test(bench: Bench, values: dict[str, object], **changed: str) -> None:
    files = {
        "kernel.cu": changed.get("kernel", sources.KERNEL),
        "golden.c": changed.get("golden", sources.GOLDEN),
        "task.yaml": sources.MANIFEST,
        "main.cu": sources.PROGRAM,
    }
    bench.write(f"test{values['k']}", {name: text.format(**values) for name, text in files.items()})


def write_tests(bench: Bench, usual: int) -> int:
    """Distinct kernels, each over 4 MiB of floats."""
    for k in range(bench.size(usual)):
        write_test(bench, fields(k))
    return bench.size(usual)


def small_tests(bench: Bench) -> Iterator[Row]:
    require("cupy")
    count = write_tests(bench, 32)
    tests = "".join(sources.PYTEST.format(**fields(k)) for k in range(count))
    bench.write(".", {"test_all.py": f"import cupy\nimport numpy\n{tests}"})
    bench.env["CUPY_CACHE_DIR"] = f"{bench.root}/.cache/cupy"
    for state in ("cold", "warm"):
        peer = bench.time(sys.executable, "-m", "pytest", "-q", "test_all.py")
        ours = bench.cordon(*RUN, "--isolation", "worker")
        yield Row(f"{count} small tests in one process, {state}", ours, "pytest with CuPy", peer)


def fences(bench: Bench) -> Iterator[Row]:
    count = write_tests(bench, 32)

    def run(is_fenced: bool, isolation: str) -> float:
        bench.write(".", {"cordon.yaml": f"defaults: {{fences: {str(is_fenced).lower()}}}\n"})
        return bench.cordon(*RUN, "--isolation", isolation)

    run(True, "worker")
    for isolation, work in ("worker", " in one process"), ("process", ", a process each"):
        ours, plain = bench.best(partial(run, True, isolation), partial(run, False, isolation))
        yield Row(f"{count} small tests{work}, warm", ours, "no fences", plain, within(1.05))


def ctest_suite(bench: Bench) -> Iterator[Row]:
    count = write_tests(bench, 32)
    bench.write(".", {"CMakeLists.txt": sources.CMAKE.format(last=count - 1)})
    settings = ("-DCMAKE_BUILD_TYPE=Release", "-DCMAKE_CUDA_ARCHITECTURES=native")
    building = bench.time("cmake", "-S.", "-B.build", "-GNinja", *settings)
    building += bench.time("cmake", "--build", ".build")
    ctest = bench.time("ctest", "--test-dir", ".build", "-j8")
    work = f"{count} small tests, a process each"
    yield Row(f"{work}, cold", bench.cordon(*RUN), "CMake, Ninja, `ctest -j8`", building + ctest)
    yield Row(f"{work}, warm", bench.cordon(*RUN), "`ctest -j8`", ctest)
    run = partial(bench.cordon, *RUN, "--ctest", ".build")
    yield Row("CTest's programs under `--ctest`", run(), "`ctest -j8`", ctest)
    sharing = ("--per-device", "3", "--single-stream")
    yield Row(f"and with `{' '.join(sharing)}`", run(*sharing), "`ctest -j8`", ctest, faster(2.5))


def driver_floor(bench: Bench) -> Iterator[Row]:
    count = write_tests(bench, 320)
    bench.write(".", {"floor.c": sources.FLOOR})
    bench.time(
        shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc", "floor.c", "-o", "floor", "-lcuda"
    )
    bench.time("./floor", max(count // 4, 4), CUDA_DEVICE_MAX_CONNECTIONS="1")
    floor = float(bench.output) * count
    work = f"{count} small tests, a process each, cold"
    yield Row(work, bench.cordon(*RUN), "as many bare contexts", floor, within(1.1))


def gpu_edit(bench: Bench) -> Iterator[Row]:
    edited, unedited = time_edits(bench, "cuda")
    yield Row("edit a kernel, get its verdict", edited, "no edit", unedited, under(0.7))


def large_task(bench: Bench) -> Iterator[Row]:
    require("torch")
    n = bench.size(1 << 29)
    values = fields(0, n) | {"formula": "x[i] * 3 + 1"}
    write_test(bench, values)
    bench.time(sys.executable, "-c", sources.PYTORCH.format(**values))
    peer, gibibytes = float(bench.output.split()[-1]), 8 * n / 2**30
    with sampling(lambda: kilobytes("/proc/meminfo", "MemAvailable") / 2**20) as free:
        ours = bench.cordon(*RUN)
    work = f"one task with {gibibytes:g} GiB of tensors, cold"
    yield Row(work, ours, "PyTorch, already loaded", peer, faster(2))
    yield Row("its host memory", free[0] - min(free), "the tensors", gibibytes, within(2.5), "GiB")


def idle(bench: Bench) -> Iterator[Row]:
    count, seconds = 1 + bench.size(8), 0.5
    golden = sources.SLOW_GOLDEN + sources.GOLDEN
    for k in range(count):
        values = fields(k) | {"seconds": seconds}
        write_test(bench, values, kernel=sources.SLOW_KERNEL, golden=golden)
    bench.cordon(*RUN)
    first, *_, last = (event["ms"] / 1000 for event in bench.events("end"))
    work = f"{count - 1} tasks after the first, whose kernels and goldens take {seconds} s, cold"
    yield Row(work, last - first, "the kernels alone", (count - 1) * seconds, within(1.11))
