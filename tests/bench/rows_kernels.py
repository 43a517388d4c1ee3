"""Kernel tasks on the simulator: the cycle of an edit, and goldens."""

import sys
from collections.abc import Iterator
from functools import partial

from bench import Bench, Row, under

# The kernel does nothing and the goldens compute 0 * x, so the time is that of making inputs,
# running goldens and comparing.
KERNEL = "__global__ void idle(const float *x, float *y) {}\n"

MANIFEST = """kernels: [../kernel.cu]
tensors:
  x: {{dtype: f32, shape: [{n}]}}
  y: {{dtype: f32, shape: [{n}], role: out, init: zeros, allow_unchanged: true}}
launch: [{{kernel: idle, grid: 1, block: 1, args: [x, y]}}]
golden: {golden}
"""

GOLDENS = {
    "golden.py": 'def compute_golden(tensors, params):\n    tensors["y"][:] = 0 * tensors["x"]\n',
    "../golden.c": """#include <cordon/golden.h>
void compute_golden(cordon_case *c)
{
    const float *x = cordon_data(c, "x");
    float *y = cordon_data(c, "y");
    for (int64_t i = 0, n = cordon_count(c, "y"); i < n; i++)
        y[i] = 0 * x[i];
}
""",
}

PYTEST = """import numpy as np
def test():
    x = np.random.default_rng(0).standard_normal({n}, np.float32)
    assert np.allclose(np.zeros({n}, np.float32), 0 * x, 1e-5, 1e-5)
"""


def time_edits(bench: Bench, platform: str) -> list[float]:
    """A run of the task of `cordon init` after a change to its kernel, and after none."""
    bench.cordon("init", "task")
    source = next(bench.root.glob("task/*.cu"))
    run = partial(bench.cordon, "run", "-p", platform, "-d", "0")

    def edit_and_run() -> float:
        text = source.read_text()
        source.write_text(f"{text}__device__ int edit{len(text)};\n")
        return run()

    run()
    return bench.best(edit_and_run, run)


def edit(bench: Bench) -> Iterator[Row]:
    edited, unedited = time_edits(bench, "cudasim")
    yield Row("edit a kernel, get its verdict", edited, "no edit", unedited, under(0.3))


def goldens(bench: Bench) -> Iterator[Row]:
    def run(directory: str) -> float:
        for entry in bench.root.glob(".cache/cordon/objects/golden-*"):
            entry.unlink()
        return bench.cordon("run", "-p", "cudasim", directory)

    sizes = ((bench.size(30), 1 << 10), (bench.size(300), 1 << 10), (1, bench.size(1 << 26)))
    for tasks, n in sizes:
        top = f"{tasks}x{n}"
        for i in range(tasks):
            bench.write(f"{top}/pytest", {f"test_{i}.py": PYTEST.format(n=n)})
            for language, (name, golden) in zip(("Python", "C"), GOLDENS.items(), strict=True):
                manifest = MANIFEST.format(n=n, golden=name)
                bench.write(f"{top}/{language}/task{i}", {"task.yaml": manifest, name: golden})
                bench.write(f"{top}/{language}", {"kernel.cu": KERNEL})
        bench.cordon("build", "-p", "cudasim", top)
        python, c, peer = bench.best(
            partial(run, f"{top}/Python"),
            partial(run, f"{top}/C"),
            partial(bench.time, sys.executable, "-m", "pytest", "-q", f"{top}/pytest"),
        )
        work = f"{tasks} task{'s' * (tasks > 1)} of {n:,} floats, Python golden"
        yield Row(work, python, "pytest with NumPy: one process, no kernel", peer)
        yield Row("the same with a C golden", c, "the same", peer)
