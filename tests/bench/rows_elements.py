"""Comparing and generating elements, in every dtype, beside NumPy in this process. The table gets
f32 and the dtype that does worst; standard error gets them all."""

import ctypes
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from bench import BUILD, Aim, Bench, Row, UnavailableError, faster
from numpy.typing import NDArray

# NumPy lacks bf16 and fp8, so its users hold those as f32.
FLOATS = {"f32": "f4", "f64": "f8", "f16": "f2", "bf16": "f4", "f8e4m3": "f4", "f8e5m2": "f4"}
INTEGERS = {f"{sign}{8 * size}": f"{sign}{size}" for sign in "iu" for size in (1, 2, 4, 8)}
DTYPES = FLOATS | INTEGERS | {"bool": "?"}
NARROWER = {"bf16": "u2", "f8e4m3": "u1", "f8e5m2": "u1"}

Contest = tuple[Callable[[], object], Callable[[], object]]


def call(function: str, dtype: str, count: int, *arguments: object) -> int:
    library = BUILD / "tests/bench/libelements.so"
    if not library.exists():
        raise UnavailableError("a build with CORDON_TESTS")
    threads = len(os.sched_getaffinity(0))
    found = getattr(ctypes.CDLL(str(library)), f"elements_{function}")
    return int(found(dtype.encode(), ctypes.c_int64(count), threads, *arguments))


def highest(dtype: str) -> int:
    return 1 if dtype == "bool" else 100


def our_elements(dtype: str, count: int) -> NDArray[Any]:
    data = np.empty(count, (DTYPES | NARROWER)[dtype])
    call("generate", dtype, count, data.ctypes, ctypes.c_int64(highest(dtype)))
    return data


def numpy_elements(dtype: str, count: int) -> NDArray[Any]:
    generator, kind = np.random.default_rng(1), np.dtype(DTYPES[dtype])
    if dtype not in FLOATS:
        return generator.integers(0, highest(dtype), count, kind, endpoint=True)
    wide: Any = np.float64 if dtype == "f64" else np.float32
    return generator.standard_normal(count, wide).astype(kind, copy=False)


def nearly(dtype: str, want: NDArray[Any]) -> NDArray[Any]:
    """As a kernel would give them: the last bit of every fourth float differs."""
    got = want.copy()
    got.view(f"u{got.itemsize}")[::4] ^= dtype in FLOATS
    return got


def comparing(dtype: str, count: int) -> Contest:
    want = our_elements(dtype, count)
    got = nearly(dtype, want)
    wide_want = our_elements("f32", count) if dtype in NARROWER else want
    wide_got = nearly(dtype, wide_want) if dtype in NARROWER else got

    def ours() -> None:
        assert call("compare", dtype, count, got.ctypes, want.ctypes) == 0

    return ours, partial(np.allclose, wide_got, wide_want, 2e-3, 1e-3)


def generating(dtype: str, count: int) -> Contest:
    return partial(our_elements, dtype, count), partial(numpy_elements, dtype, count)


def race(
    bench: Bench, contest: Callable[[str, int], Contest], peer: str, aim: Aim
) -> Iterator[Row]:
    clock = time.process_time if bench.options.cpu_time else time.perf_counter

    def seconds(function: Callable[[], object]) -> float:
        start = clock()
        function()
        return clock() - start

    count, rows = bench.size(1 << 26), []
    for dtype in DTYPES:
        ours, theirs = bench.best(*(partial(seconds, each) for each in contest(dtype, count)))
        work = f"{contest.__name__} {count / 2**20:g} Mi elements of {dtype}"
        rows.append(Row(work, ours, peer, theirs, aim))
        print(rows[-1], file=sys.stderr)
    worst = max(rows, key=lambda row: row.ours / row.theirs)
    yield rows[0]
    work = f"of {worst.work.split()[-1]}, the worst of {len(rows)} dtypes"
    yield Row(work, worst.ours, peer, worst.theirs, aim)


def compare(bench: Bench) -> Iterator[Row]:
    yield from race(bench, comparing, "NumPy's `allclose`", faster(8))


def generate(bench: Bench) -> Iterator[Row]:
    yield from race(bench, generating, "NumPy's generator", faster(4))
