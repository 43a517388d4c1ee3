"""The planted bugs on the simulator, on a GPU, and under each tool of compute-sanitizer.

It needs an NVIDIA GPU and the CUDA Toolkit. On the GPU each kernel is a program of its own, with
exact allocations."""

import ctypes
import json
import os
import re
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from bench import CORDON, from_tests

PLANTED = from_tests("sim_bugs")
GOLDEN = from_tests("harness")["GOLDEN"]
TOOLS = ["memcheck", "racecheck", "initcheck", "synccheck"]
LIMIT_S, AT_ONCE = 6, 8

MAIN = """
#include "kernel.cu"
int main()
{
    float *x, *y, *w, values[256];
    for (int i = 0; i < 256; i++)
        values[i] = i * 37 % 101 - 50.5f;
    for (float **p : {&x, &y, &w})
        cudaMalloc(p, sizeof values);
    cudaMemcpy(x, values, sizeof values, cudaMemcpyHostToDevice);
    planted<<<2, 128, 512>>>(256, x, y, w);
    return cudaDeviceSynchronize() != cudaSuccess;
}
"""


def prepare(directory: Path) -> None:
    directory.mkdir()
    (directory / "kernel.cu").write_text(PLANTED["source"](directory.name, True))
    (directory / "main.cu").write_text("#include <initializer_list>\n" + MAIN)
    (directory / "task.yaml").write_text(PLANTED["MANIFEST"])
    (directory / "golden.c").write_text(GOLDEN)
    command = ["nvcc", "-w", "-lineinfo", "-arch=sm_90", "main.cu", "-o", "main"]
    subprocess.run(command, cwd=directory, check=True)


def objects(directory: Path, tool: str) -> tuple[bool, float]:
    """Whether the tool reports something of its own, or the bare GPU an error; and the seconds."""
    prefix = ["compute-sanitizer", "--tool", tool] if tool in TOOLS else []
    start = time.monotonic()
    done = subprocess.run(
        ["timeout", "-k", "2", str(LIMIT_S), *prefix, "./main"], cwd=directory, capture_output=True
    )
    found = (
        re.search(rb"=+ +at .*kernel\.cu:\d|Race reported", done.stdout)
        if prefix
        else done.returncode
    )
    return bool(found), time.monotonic() - start


def simulate(root: Path, name: str) -> tuple[bool, float]:
    start = time.monotonic()
    command = [str(CORDON), "run", name, "-d", "0", "--retries", "0", "--json", f"{name}.json"]
    subprocess.run(command, cwd=root, capture_output=True)
    (task,) = json.loads((root / f"{name}.json").read_text())["tasks"]
    return task["attempts"][0]["outcome"] == "fault", time.monotonic() - start


def examine(directory: Path) -> dict[str, tuple[bool, float]]:
    row = {"cudasim": simulate(directory.parent, directory.name)}
    row |= {tool: objects(directory, tool) for tool in ("GPU", *TOOLS)}
    cells = (
        f"{tool}:{'found' if found else '-'}:{took:.2f}" for tool, (found, took) in row.items()
    )
    print(" ".join([directory.name, *cells]), flush=True)
    return row


with tempfile.TemporaryDirectory() as scratch:
    directories = [Path(scratch, name) for name in PLANTED["ALL"]]
    os.environ |= {"CORDON_CACHE": f"{scratch}/.cache", "CUDA_DEVICE_MAX_CONNECTIONS": "1"}
    # Programs start faster while the driver is held open, which is fair to compute-sanitizer.
    ctypes.CDLL("libcuda.so.1").cuInit(0)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        list(pool.map(prepare, directories))
    with ThreadPoolExecutor(AT_ONCE) as pool:
        rows = list(pool.map(examine, directories))
    for tool in rows[0]:
        count, seconds = sum(row[tool][0] for row in rows), median(row[tool][1] for row in rows)
        print(f"{tool}: {count} of {len(rows)}, {seconds:.2f} s each")
