"""What `cordon devices` and `cordon health` cost with 8 simulated devices, and with 80.

Usage: tests/bench/health_scale.py [BUILD_DIR]. It needs no GPU."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

CORDON = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve() / "bin/cordon"
COMMANDS = {
    "devices": ["devices"],
    "quick": ["health"],
    "full": ["health", "--level", "full"],
    "soak, less its search": ["health", "--level=soak", "--m=32", "--n=32", "--k=32"],
}


def cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def cost(arguments: list[str], devices: int) -> tuple[float, float]:
    with tempfile.TemporaryDirectory() as state:
        places = ["-p", "cudasim", "-d", f"0-{devices - 1}", "--state", state]
        wall, cpu = time.perf_counter(), cpu_seconds()
        subprocess.run([str(CORDON), *arguments, *places], capture_output=True, check=True)
        return time.perf_counter() - wall, cpu_seconds() - cpu


def main() -> None:
    for label, arguments in COMMANDS.items():
        for devices in (8, 80):
            costs = [cost(arguments, devices) for _ in range(3)]
            wall, cpu = (min(column) for column in zip(*costs, strict=True))
            print(f"{label:22} {devices:3} devices {wall:7.3f} s, {cpu:7.3f} s of CPU")


if __name__ == "__main__":
    main()
