"""GoogleTest programs, beside CTest with a process for each test and beside the plain program."""

import shutil
from collections.abc import Iterator
from functools import partial

from bench import Bench, Row, faster

HOST_TESTS = """\
#include <gtest/gtest.h>
#include <numeric>
struct Small : testing::TestWithParam<int> {};
TEST_P(Small, Sums) {
    std::vector<int> x(1024, GetParam());
    EXPECT_EQ(std::accumulate(x.begin(), x.end(), 0), 1024 * GetParam());
}
"""

CUDA_TESTS = """\
#include <gtest/gtest.h>
__global__ void fill(int *x, int k) { x[threadIdx.x] = k * threadIdx.x; }
struct Small : testing::TestWithParam<int> {};
TEST_P(Small, Sums) {
    int *x, got[1024];
    ASSERT_EQ(cudaMalloc(&x, sizeof got), cudaSuccess);
    fill<<<1, 1024>>>(x, GetParam());
    ASSERT_EQ(cudaMemcpy(got, x, sizeof got, cudaMemcpyDeviceToHost), cudaSuccess);
    for (int i = 0; i < 1024; i++) ASSERT_EQ(got[i], GetParam() * i);
    cudaFree(x);
}
"""


def build(bench: Bench, count: int, name: str, source: str, *compiler: str) -> None:
    """Makes the program `tests`, and registers its tests as gtest_discover_tests does."""
    source += f"INSTANTIATE_TEST_SUITE_P(All, Small, testing::Range(0, {count}));\n"
    line = "add_test({0} ./tests --gtest_filter={0} --gtest_also_run_disabled_tests)\n"
    tests = "".join(line.format(f"All/Small.Sums/{i}") for i in range(count))
    bench.write(".", {name: source, "CTestTestfile.cmake": tests})
    bench.time(*compiler, name, "-lgtest", "-lgtest_main", "-o", "tests")


def compare(
    bench: Bench, work: str, run: tuple[str, ...], jobs: list[int], factor: float, stops_peer: bool
) -> Iterator[Row]:
    def cordon(*suite: str) -> float:
        """With no history, as on a fresh runner."""
        shutil.rmtree(bench.env["XDG_STATE_HOME"], ignore_errors=True)
        return bench.cordon(*run, *suite)

    direct, batched, plain = bench.best(
        partial(cordon, "--gtest", "tests"),
        partial(cordon, "--ctest", ".", "--isolation", "worker"),
        partial(bench.time, "./tests"),
    )
    aim, limit = faster(factor), 1.25 * factor * max(direct, batched) if stops_peer else None
    peer, best = min((bench.time_within(limit, ["ctest", f"-j{each}"]), each) for each in jobs)
    yield Row(f"`--gtest`, {work}", direct, f"`ctest -j{best}`, its best", peer, aim)
    yield Row("the same by `--ctest --isolation worker`", batched, f"`ctest -j{best}`", peer, aim)
    yield Row("the same by `--gtest`", direct, "the plain program", plain)


def gtest(bench: Bench) -> Iterator[Row]:
    for count in map(bench.size, (500, 5000)):
        build(bench, count, "tests.cc", HOST_TESTS, "g++")
        work = f"{count:,} small tests"
        yield from compare(bench, work, ("run", "-p", "cudasim"), [2, 4], 2, False)


def cuda_gtest(bench: Bench) -> Iterator[Row]:
    count, nvcc = bench.size(500), shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    build(bench, count, "tests.cu", CUDA_TESTS, nvcc, "-arch=native")
    work = f"{count} small CUDA tests"
    # CTest makes a context for each test, and would take minutes at each -j.
    yield from compare(bench, work, ("run", "-p", "cuda", "-d", "0"), [4, 8, 16], 10, True)
