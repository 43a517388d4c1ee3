"""`cordon report` on a made-up journal. Each attempt has a log; one task in ten fails twice."""

import json
import sys
from collections.abc import Iterator
from functools import partial

from bench import Bench, Row, under

DEVICES = 8
OUTPUT = "checking a tile of the matrix against its reference\n" * 10


def events(attempts: int) -> Iterator[dict[str, object]]:
    yield {"event": "run", "format": 1, "working_directory": "/"}
    attempt = task = 0
    while attempt < attempts:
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


def report(bench: Bench) -> Iterator[Row]:
    attempts = bench.size(100_000)
    journal = "".join(json.dumps(event) + "\n" for event in events(attempts))
    bench.write("run", {"log": OUTPUT, "journal.jsonl": journal})
    parse = "import json\nfor line in open('run/journal.jsonl'): json.loads(line)"
    options = ("--json", "--junit", "--html", "--trace")
    floor, *times = bench.best(
        partial(bench.time, sys.executable, "-c", parse),
        *(partial(bench.cordon, "report", "run", option, "file", status=1) for option in options),
    )
    for option, seconds in zip(options, times, strict=True):
        work = f"`report {option}`, {attempts:,} attempts"
        yield Row(work, seconds, "Python parsing the journal", floor, under(2))
