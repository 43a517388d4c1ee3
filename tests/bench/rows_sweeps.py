"""A sweep of one templated kernel over three dtypes and many shapes. Both tools compile the same
source, draw random inputs, compute the same NumPy reference and compare every element."""

import sys
from collections.abc import Iterator

from bench import REPOSITORY, Bench, Row, faster
from rows_gpu import RUN, require

MANIFEST = """\
kernels: [rms_norm.cu]
matrix:
  T: [f32, f16, bf16]
  rows: {rows}
  cols: {cols}
tensors:
  x: {{dtype: T, shape: [rows, cols]}}
  weight: {{dtype: T, shape: [cols], init: {{uniform: [0.5, 1.5]}}}}
  y: {{dtype: T, shape: [rows, cols], role: out}}
launch:
  - {{kernel: "rms_norm<T, 128>", grid: rows, block: 128, args: [cols, 1e-5, x, weight, y]}}
golden: golden.py
"""

GOLDEN = """\
import numpy as np


def rms_norm(x, weight):
    x = x.astype(np.float32)
    return x * weight.astype(np.float32) / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5)


def compute_golden(tensors, params):
    tensors["y"] = rms_norm(tensors["x"], tensors["weight"])
"""

# One module holds all three instantiations, and bf16 travels as its bits.
PYTEST = """\
import pathlib

import cupy
import ml_dtypes
import numpy as np
import pytest
from golden import rms_norm

TYPES = {{
    "float": (np.float32, 1e-4),
    "__half": (np.float16, 2e-3),
    "__nv_bfloat16": (ml_dtypes.bfloat16, 1.6e-2),
}}
SOURCE = pathlib.Path(__file__).with_name("rms_norm.cu").read_text()


@pytest.fixture(scope="session")
def kernels():
    names = {{T: f"rms_norm<{{T}}, 128>" for T in TYPES}}
    code = "#include <cuda_fp16.h>\\n#include <cuda_bf16.h>\\n" + SOURCE
    module = cupy.RawModule(code=code, name_expressions=list(names.values()))
    return {{T: module.get_function(name) for T, name in names.items()}}


@pytest.mark.parametrize("cols", {cols})
@pytest.mark.parametrize("rows", {rows})
@pytest.mark.parametrize("T", TYPES)
def test_rms_norm(kernels, T, rows, cols):
    dtype, tolerance = TYPES[T]
    random = np.random.default_rng(0)
    x = random.standard_normal((rows, cols), np.float32).astype(dtype)
    weight = random.uniform(0.5, 1.5, cols).astype(dtype)
    inputs = [cupy.asarray(array.view(np.uint8)) for array in (x, weight)]
    y = cupy.empty_like(inputs[0])
    kernels[T]((rows,), (128,), (np.int32(cols), np.float32(1e-5), *inputs, y))
    got = y.get().view(dtype).astype(np.float32)
    assert np.allclose(got, rms_norm(x, weight), rtol=tolerance, atol=tolerance)
"""


def write_sweep(bench: Bench) -> int:
    """Returns the number of cases. The largest has 64 rows of 4,090 elements."""
    rows = [1, 2, 3, 7, 16, 33, 64]
    count = bench.size(48)
    cols = [1 + i * (4092 // count + 2) for i in range(count)]
    files = {
        "rms_norm.cu": (REPOSITORY / "examples/rms_norm/rms_norm.cu").read_text(),
        "task.yaml": MANIFEST.format(rows=rows, cols=cols),
        "golden.py": GOLDEN,
        "test_sweep.py": PYTEST.format(rows=rows, cols=cols),
    }
    bench.write("sweep", files)
    return 3 * len(rows) * len(cols)


def sweep(bench: Bench) -> Iterator[Row]:
    require("cupy")
    require("ml_dtypes")
    work = f"a sweep of {write_sweep(bench):,} cases over three dtypes"

    def run_peer() -> float:
        return bench.time(sys.executable, "-m", "pytest", "-q", "sweep", CUPY_CACHE_DIR=caches[-1])

    def run_ours() -> float:
        return bench.cordon(*RUN, "--all", CORDON_CACHE=f"{caches[-1]}/cordon")

    def run_peer_cold() -> float:
        """It goes first in each round, and gives both tools an empty cache."""
        caches.append(f"{bench.root}/.cache/{len(caches)}")
        bench.env["CUDA_CACHE_PATH"] = f"{caches[-1]}/driver"
        return run_peer()

    caches: list[str] = []
    cold_peer, cold, warm_peer, warm = bench.best(run_peer_cold, run_ours, run_peer, run_ours)
    yield Row(f"{work}, cold", cold, "pytest with CuPy", cold_peer, faster(2))
    yield Row(f"{work}, warm", warm, "pytest with CuPy", warm_peer, faster(2))
