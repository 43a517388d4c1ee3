"""pytest suites that the benchmark writes itself. pytest_suite.py measures one of your own."""

import importlib.util
import sys
from collections.abc import Iterator

from bench import Bench, Row, UnavailableError, faster, kilobytes, sampling, under, within

PYTEST = (sys.executable, "-m", "pytest", "-q")
FILE_SIZE = 100

TRIVIAL = f"""import pytest
@pytest.mark.parametrize("n", range({FILE_SIZE}))
def test_n(n): assert n >= 0
"""

ON_A_GPU = f"""import pytest, torch
@pytest.mark.parametrize("n", range(1, {FILE_SIZE + 1}))
def test_n(n): assert torch.ones(n, device="cuda").sum() == n
"""

PLANTED = {
    "illegal": 'torch.ones(4, device="cuda")[torch.tensor([1 << 30], device="cuda")]',
    "hang": "__import__('ctypes').PyDLL(None).pause()",
    "segfault": "__import__('ctypes').string_at(0)",
}


def write_suite(bench: Bench, needs: str, source: str, usual: int) -> int:
    if not importlib.util.find_spec(needs):
        raise UnavailableError(needs)
    files = max(bench.size(usual) // FILE_SIZE, 1)
    bench.write("tests", {f"test_{i}.py": source for i in range(files)})
    return files * FILE_SIZE


def trivial_tests(bench: Bench) -> Iterator[Row]:
    count = write_suite(bench, "xdist", TRIVIAL, 50000)
    bench.time(*PYTEST, "--collect-only", "tests")  # so that both find the bytecode
    peer, best = min((bench.time(*PYTEST, "-n", each, "tests"), each) for each in (2, 8))
    with sampling(lambda: kilobytes(f"/proc/{bench.pid}/status", "VmHWM") / 1000) as ours:
        seconds = bench.cordon("run", "--pytest", "tests", "-d", "0-7")
    with sampling(lambda: kilobytes(f"/proc/{bench.pid}/status", "VmHWM") / 1000) as theirs:
        eight = bench.time(*PYTEST, "-n", 8, "tests")
    work = f"`--pytest`, {count:,} trivial tests on 8 simulated devices"
    yield Row(work, seconds, "xdist with 8 workers", eight, within(1))
    yield Row("the same", seconds, f"xdist at its best, with {best}", peer)
    yield Row(
        "cordon's peak memory", max(ours), "xdist's controller", max(theirs), under(500, "MB"), "MB"
    )


def planted_faults(bench: Bench) -> Iterator[Row]:
    count = write_suite(bench, "torch", ON_A_GPU, 1000)
    run = ("run", "-p", "cuda", "-d", "0", "--pytest", "tests", "-t", "5")
    bench.cordon(*run)
    clean = bench.cordon(*run)
    bench.time(*PYTEST, "tests/test_0.py::test_n[1]")
    alone = bench.time(*PYTEST, "tests/test_0.py::test_n[1]") * count
    yield Row(
        f"`--pytest`, {count:,} PyTorch tests", clean, "a process each, from one", alone, faster(10)
    )
    tests = "".join(f"def test_{name}(): {body}\n" for name, body in PLANTED.items())
    bench.write("tests", {"test_0.py": ON_A_GPU.replace("@pytest", tests + "@pytest")})
    planted = bench.cordon(*run, status=1)
    assert f"{count} passed, {len(PLANTED)} failed" in bench.output, bench.output
    yield Row("and an illegal access, a hang and a segfault", planted, "without them", clean)
