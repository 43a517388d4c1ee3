"""`cordon health` on an NVIDIA GPU: its search beside a much wider grid, repeated `full` runs, and
its rates beside PyTorch's at the same shapes and by the same method.

Usage: tests/bench/health_rates.py [BUILD_DIR] [--runs N] [--no-grid] [--out DIR]. It needs PyTorch,
and takes about five minutes. It exits with 1 if a figure misses its mark."""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]

GRID = ["--m", "1024:5120:256", "--n", "1024:6144:128", "--k", "16384,32768,65536"]
DTYPES = {
    "fp32": torch.float32,
    "tf32": torch.float32,
    "fp16": torch.float16,
    "bf16": torch.bfloat16,
    "fp8": torch.float8_e4m3fn,
}
WINDOW_SECONDS, BURST_SECONDS, BURSTS = 0.2, 0.008, 7

Json = dict[str, Any]
misses: list[str] = []


def health(build: Path, out: Path, *arguments: str) -> Json:
    command = [str(build / "bin/cordon"), "health", "-p", "cuda", "-d", "0", *arguments]
    done = subprocess.run(
        [*command, "--state", str(out), "--json", "-"], capture_output=True, text=True
    )
    report: Json = json.loads(done.stdout)
    device = report["devices"][0]
    print(f"{' '.join(arguments)}: {device['state']} in {report['seconds']:.1f} s", device["notes"])
    if done.returncode:
        sys.exit(done.stderr)
    return report


def rates_of(report: Json) -> dict[str, Json]:
    return {rate["name"]: rate for rate in report["devices"][0]["rates"]}


def shape_of(rate: Json) -> str:
    return "x".join(str(rate[key]) for key in "mnk") if "m" in rate else ""


def compare(label: str, ours: float, theirs: float, least: float) -> None:
    print(f"  {label:58} {ours / 1e12:8.2f} {theirs / 1e12:8.2f} {ours / theirs:7.1%}")
    if ours < least * theirs:
        misses.append(label)


def timed(work: Callable[[], object], count: int, each: bool) -> list[float]:
    """Seconds of each call, or the mean of all of them, queued together."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(count + 1 if each else 2)]
    events[0].record()
    for i in range(count):
        work()
        if each or i == count - 1:
            events[i + 1 if each else 1].record()
    torch.cuda.synchronize()
    return [a.elapsed_time(b) / 1e3 / (1 if each else count) for a, b in itertools.pairwise(events)]


def matmul_of(rate: Json) -> Callable[[], object]:
    m, n, k, dtype = rate["m"], rate["n"], rate["k"], DTYPES[rate["dtype"]]
    torch.backends.cuda.matmul.allow_tf32 = rate["dtype"] == "tf32"
    output = torch.bfloat16 if rate["dtype"] == "fp8" else dtype
    touched = (m + n) * k * dtype.itemsize + m * n * output.itemsize
    sets = itertools.cycle(
        [
            (
                torch.randn(m, k, device="cuda").to(dtype),
                torch.randn(n, k, device="cuda").to(dtype).t(),
                torch.empty(m, n, device="cuda", dtype=output),
            )
            for _ in range(4 * torch.cuda.get_device_properties(0).L2_cache_size // touched + 1)
        ]
    )
    one = torch.ones((), device="cuda")

    def multiply() -> object:
        a, b, c = next(sets)
        if rate["dtype"] == "fp8":
            return torch._scaled_mm(a, b, one, one, out_dtype=output, out=c)
        return torch.mm(a, b, out=c)

    return multiply


def torch_rate(rate: Json, settling_windows: int, windows: int) -> float:
    work = matmul_of(rate)
    flops: float = 2 * rate["m"] * rate["n"] * rate["k"]
    time.sleep(0.5 if rate["kind"] == "burst" else 0)
    seconds = min(timed(work, 3, each=True))
    if rate["kind"] == "burst":
        count, fastest = max(3, min(39, int(BURST_SECONDS / seconds))), []
        for _ in range(BURSTS):
            time.sleep(2 * count * seconds)
            fastest.append(min(timed(work, count, each=True)))
        return flops / statistics.median(fastest)
    count = int(WINDOW_SECONDS / seconds)
    times = [timed(work, count, each=False)[0] for _ in range(settling_windows + windows)]
    return flops / statistics.mean(times[settling_windows:])


def torch_copy(size: int) -> float:
    source = torch.randint(0, 256, (size,), dtype=torch.uint8, device="cuda")
    target = torch.empty_like(source)
    return 2 * size / min(timed(lambda: target.copy_(source), 2, each=False)[0] for _ in range(10))


def compare_searches(usual: Json, wide: Json) -> None:
    print("The search beside the grid, in TFLOP/s:")
    for name, rate in rates_of(usual).items():
        best = rates_of(wide)[name]
        label = f"{name} {shape_of(rate)} beside {shape_of(best)}"
        compare(label, rate["value"], best["value"], 0.99)


def compare_with_torch(full: Json, soak: Json) -> None:
    print("cordon beside PyTorch, in TFLOP/s or TB/s:")
    for report, windows in ((full, (0, 10)), (soak, (10, 15))):
        for name, rate in rates_of(report).items():
            label = f"{report['level']} {name} {shape_of(rate)}"
            if "m" in rate:
                compare(label, rate["value"], torch_rate(rate, *windows), 0.98)
            elif rate["kind"] == "copy" and rate["bytes"] >= 1 << 30:
                compare(label, rate["value"], torch_copy(rate["bytes"]), 0.95)


def measure(build: Path, out: Path, runs: int, has_grid: bool) -> None:
    health(build, out, "--level", "quick")
    # First, so that the searches both find the GPU warm.
    fulls = [health(build, out, "--level", "full") for _ in range(runs - 1)]
    soak = health(build, out, "--level", "soak")
    print(" ", soak["searches"], *rates_of(soak).values(), sep="\n  ")
    if soak["searches"][0]["seconds"] > 60:
        misses.append("the search's time")
    if has_grid:
        wide = health(build, out, "--level", "soak", "--out", str(out / "grid"), *GRID)
        print(" ", wide["searches"])
        compare_searches(soak, wide)
    fulls.append(health(build, out, "--level", "full"))
    compare_with_torch(fulls[-1], soak)
    print(f"The lowest and highest of {runs} full runs, in TFLOP/s or TB/s:")
    for name in rates_of(fulls[0]):
        values = [rates_of(full)[name]["value"] / 1e12 for full in fulls]
        print(f"  {name:24} {min(values):10.4f} {max(values):10.4f}")


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("build", nargs="?", default="build", type=Path)
    parser.add_argument("--runs", default=5, type=int)
    parser.add_argument("--no-grid", action="store_true")
    parser.add_argument("--out", type=Path, help="keep the state and the logs here")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.build, options.out or Path(scratch), options.runs, not options.no_grid)
    sys.exit(f"Missed: {'; '.join(misses)}" if misses else 0)


if __name__ == "__main__":
    main()
