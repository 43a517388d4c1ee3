"""Times tasks with Python goldens beside the same tasks with C goldens, and beside pytest.

    python3 tests/bench/golden_speed.py [--cordon PATH] [--rounds 3]

The interpreter needs NumPy and pytest. Cordon runs on the CUDA simulator with its kernel compiled
already and no golden cached. The kernel does nothing, and the goldens compute 0 * x, so the time is
that of making inputs, running goldens and comparing. Pytest does the same with NumPy in one process
and runs no kernel. The table gives the CPU time of all processes in the best round, with the tools
taking turns.
"""

import argparse
import os
import resource
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SIZES = ((30, 1 << 10), (300, 1 << 10), (1, 1 << 26))

KERNEL = "__global__ void idle(const float *x, float *y) {}\n"

MANIFEST = """kernels: [../kernel.cu]
tensors:
  x: {{dtype: f32, shape: [{n}]}}
  y: {{dtype: f32, shape: [{n}], role: out, init: zeros}}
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


def write_project(root: Path, golden: str | None, tasks: int, n: int) -> None:
    for i in range(tasks):
        task = root / f"task{i}"
        task.mkdir(parents=True)
        if golden:
            (task / "task.yaml").write_text(MANIFEST.format(n=n, golden=golden))
            (task / golden).write_text(GOLDENS[golden])
        else:
            (task / f"test_{i}.py").write_text(PYTEST.format(n=n))
    (root / "kernel.cu").write_text(KERNEL)


def cpu_seconds_so_far() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def seconds(command: list[str], root: Path) -> float:
    for entry in root.glob(".cache/objects/golden-*"):
        entry.unlink()
    environment = os.environ | {"CORDON_PYTHON": sys.executable, "CORDON_CACHE": f"{root}/.cache"}
    started = cpu_seconds_so_far()
    subprocess.run(command, cwd=root, env=environment, check=True, capture_output=True)
    return cpu_seconds_so_far() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cordon", type=Path, default=Path("build/bin/cordon"))
    parser.add_argument("--rounds", type=int, default=3)
    options = parser.parse_args()
    cordon = [str(options.cordon.resolve()), "run", "-p", "cudasim"]
    tools: list[tuple[str | None, list[str]]] = [(golden, cordon) for golden in GOLDENS]
    tools.append((None, [sys.executable, "-m", "pytest", "-q"]))
    print("| tasks | floats each | Python golden, s | C golden, s | pytest, s |")
    print("| --- | --- | --- | --- | --- |")
    for tasks, n in SIZES:
        scratch = Path(tempfile.mkdtemp())
        roots = [scratch / str(i) for i in range(len(tools))]
        for root, (golden, _) in zip(roots, tools, strict=True):
            write_project(root, golden, tasks, n)
        rounds = [
            [seconds(command, root) for root, (_, command) in zip(roots, tools, strict=True)]
            for _ in range(1 + options.rounds)
        ]
        best = " | ".join(f"{min(times):.2f}" for times in zip(*rounds[1:], strict=True))
        print(f"| {tasks} | {n:,} | {best} |", flush=True)
        shutil.rmtree(scratch)


if __name__ == "__main__":
    main()
