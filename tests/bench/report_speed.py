"""CPU time of `cordon report` in each format, on a made-up journal of 100,000 attempts.

Every attempt has a log, and one task in ten fails twice.
"""

import json
import os
import resource
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

BUILD = Path(__file__).resolve().parents[2] / os.environ.get("CORDON_BUILD", "build")
ATTEMPTS, DEVICES, REPEATS = 100_000, 8, 3
OUTPUT = "checking a tile of the matrix against its reference\n" * 10


def events() -> Iterator[dict[str, object]]:
    yield {"event": "run", "format": 1, "working_directory": "/"}
    attempt = task = 0
    while attempt < ATTEMPTS:
        name, fails = f"suite/test_{task}", task % 10 == 0
        failure = {"message": f"{name}/task.yaml:1: exited with status 1", "detail": OUTPUT}
        told = failure if fails else {}
        yield {"event": "task", "name": name, "platform": "cuda"}
        for _ in range(1 + fails):
            ms, device = attempt // DEVICES * 70, str(attempt % DEVICES)
            yield {"event": "start", "ms": ms, "task": task, "device": device, "log": "log"}
            end = {"event": "end", "ms": ms + 67, "attempt": attempt, "microseconds": 67_000}
            yield end | {"outcome": "crash" if fails else "pass", "logged": True} | told
            attempt += 1
        yield {"event": "verdict", "task": task, "verdict": "fail" if fails else "pass"} | told
        task += 1
    yield {"event": "finish"}


def cpu_seconds(*arguments: str | Path) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    command = [BUILD / "bin" / "cordon", "report", *arguments]
    assert subprocess.run(command, stdout=subprocess.DEVNULL, check=False).returncode == 1
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def main() -> None:
    with tempfile.TemporaryDirectory() as name:
        run = Path(name)
        (run / "log").write_text(OUTPUT)
        (run / "journal.jsonl").write_text("".join(json.dumps(e) + "\n" for e in events()))
        base = min(cpu_seconds(run) for _ in range(REPEATS))
        print(f"reading the journal and printing the table: {base:.2f} s")
        for option in ("--json", "--junit", "--html", "--trace"):
            seconds = min(cpu_seconds(run, option, run / "report") for _ in range(REPEATS))
            size = (run / "report").stat().st_size
            print(f"{option}: {seconds - base:.2f} s more, {size / 1e6:.0f} MB")


if __name__ == "__main__":
    main()
