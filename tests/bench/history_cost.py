"""What history costs: runs that keep it beside runs whose state directory cannot be made.

Usage: tests/bench/history_cost.py [BUILD_DIR]. It needs no GPU."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path

BUILD = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()
EXAMPLE = Path(__file__).resolve().parents[2] / "examples/axpy"


def seconds(root: Path, state: Path, arguments: list[str]) -> float:
    environment = {k: v for k, v in os.environ.items() if k != "CORDON_STATE"}
    environment |= {"XDG_STATE_HOME": str(state), "CORDON_CACHE": str(root / ".cache")}
    start = time.perf_counter()
    subprocess.run(
        [str(BUILD / "bin/cordon"), "run", "-p", "cudasim", "--out", ".out", *arguments],
        cwd=root,
        env=environment,
        capture_output=True,
    )
    return time.perf_counter() - start


def compare(label: str, root: Path, repeats: int, arguments: list[str]) -> None:
    states = (root / ".state", Path(os.devnull))
    times = [[seconds(root, state, arguments) for state in states] for _ in range(repeats + 1)]
    kept, without = (1000 * min(column) for column in zip(*times[1:], strict=True))
    print(f"{label:44} {kept:8.1f} ms with history, {without:8.1f} ms without")


def main() -> None:
    with tempfile.TemporaryDirectory() as directory:
        root = Path(directory)
        shutil.copytree(EXAMPLE, root / "axpy")
        compare("one kernel task", root, 40, ["axpy"])
        # A manifest that is refused is remembered like any failure, and starts no process.
        for count in (2000, 20000):
            for i in range(count):
                (root / f"many/task{i}").mkdir(parents=True, exist_ok=True)
                (root / f"many/task{i}/task.yaml").write_text("command: 1\nunknown: 1\n")
            compare(f"{count} tasks that fail at once", root, 5, ["many"])
        compare("one kernel task, beside their history", root, 40, ["axpy"])


if __name__ == "__main__":
    main()
