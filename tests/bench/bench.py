"""What the benchmarks share: a scratch project, timed commands, and the rows of a table."""

import argparse
import contextlib
import json
import os
import resource
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from runpy import run_path
from typing import Any

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = (REPOSITORY / os.environ.get("CORDON_BUILD", "build")).resolve()
CORDON = BUILD / "bin/cordon"


class UnavailableError(Exception):
    """This machine lacks what a benchmark needs."""


@dataclass(frozen=True)
class Aim:
    text: str
    is_met: Callable[[float, float], bool]


def within(factor: float) -> Aim:
    return Aim(f"at most {factor:g}x", lambda ours, peer: ours <= factor * peer)


def faster(factor: float) -> Aim:
    return Aim(f"{factor:g}x as fast", lambda ours, peer: factor * ours <= peer)


def under(limit: float, unit: str = "s") -> Aim:
    return Aim(f"under {limit:g} {unit}", lambda ours, peer: ours < limit)


class Stopped(float):
    """The time after which a command was stopped, with its work unfinished."""


@dataclass(frozen=True)
class Row:
    work: str
    ours: float
    peer: str
    theirs: float
    aim: Aim | None = None
    unit: str = "s"

    def __str__(self) -> str:
        ours, theirs = (f"{float(f'{x:.3g}'):g} {self.unit}" for x in (self.ours, self.theirs))
        aim = self.aim.text if self.aim else ""
        if self.aim and not self.aim.is_met(self.ours, self.theirs):
            aim += ": **missed**"
        ratio = f"{self.ours / self.theirs:.2f}"
        if isinstance(self.theirs, Stopped):
            theirs, ratio = f"over {theirs}", f"under {ratio}"
        return f"| {self.work} | {ours} | {self.peer} | {theirs} | {ratio} | {aim} |"


def cpu_seconds() -> float:
    """Of every child that has ended."""
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def kilobytes(path: str, field: str) -> int:
    """A field of a file such as /proc/meminfo; 0 once its process has gone."""
    with contextlib.suppress(OSError, IndexError):
        return int(Path(path).read_text().split(f"{field}:")[1].split()[0])
    return 0


@contextlib.contextmanager
def sampling(read: Callable[[], float]) -> Iterator[list[float]]:
    samples, done = [read()], threading.Event()

    def sample() -> None:
        while not done.wait(0.01):
            samples.append(read())

    thread = threading.Thread(target=sample)
    thread.start()
    try:
        yield samples
    finally:
        done.set()
        thread.join()


def from_tests(name: str) -> dict[str, Any]:
    """The names in a helper of the end-to-end tests."""
    sys.path.append(str(REPOSITORY / "tests/e2e"))
    return run_path(f"{sys.path[-1]}/{name}.py")


class Bench:
    """A project with a cache and a state directory of its own."""

    def __init__(self, root: Path, options: argparse.Namespace) -> None:
        self.root, self.options = root, options
        self.pid = 0  # of the command that is running
        self.output = ""  # of the last one
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CORDON_", "GITHUB_"))
        } | {
            "CORDON_CACHE": f"{root}/.cache/cordon",
            "CORDON_PYTHON": sys.executable,
            "XDG_STATE_HOME": f"{root}/.state",
        }

    def size(self, usual: int) -> int:
        return max(1, int(usual * self.options.scale))

    def write(self, directory: str, files: Mapping[str, str]) -> None:
        (self.root / directory).mkdir(parents=True, exist_ok=True)
        for name, text in files.items():
            (self.root / directory / name).write_text(text)

    def time(self, *command: object, status: int = 0, **variables: str) -> float:
        """Seconds that the command takes. It must end with this status."""
        return self.time_within(None, command, [status], variables)

    def time_within(
        self,
        limit: float | None,
        command: Sequence[object],
        statuses: Sequence[int] = (0,),
        variables: dict[str, str] | None = None,
    ) -> float:
        """The same for a peer, which need not finish once it has lost."""
        clock = cpu_seconds if self.options.cpu_time else time.perf_counter
        with tempfile.TemporaryFile("w+") as log:
            start = clock()
            process = subprocess.Popen(
                [str(word) for word in command],
                cwd=self.root,
                env=self.env | (variables or {}),
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=bool(limit),
            )
            self.pid = process.pid
            try:
                process.wait(limit)
            except subprocess.TimeoutExpired as expiry:
                os.killpg(process.pid, signal.SIGKILL)
                process.wait()
                return Stopped(expiry.timeout)
            seconds = clock() - start
            log.seek(0)
            self.output = log.read()
        if process.returncode not in statuses:
            sys.exit(f"{process.args!r} ended with {process.returncode}:\n{self.output[-4000:]}")
        return seconds

    def cordon(self, *arguments: object, status: int = 0, **variables: str) -> float:
        return self.time(CORDON, *arguments, status=status, **variables)

    def best(self, *contenders: Callable[[], float], times: int = 1) -> list[float]:
        """The least figure of each, as they take turns. Short work asks for more `times`."""
        rounds = [[each() for each in contenders] for _ in range(self.options.rounds * times)]
        return [min(figures) for figures in zip(*rounds, strict=True)]

    def events(self, kind: str) -> list[dict[str, Any]]:
        """From the journal of the last run."""
        lines = max(self.root.glob(".cordon/runs/*/journal.jsonl")).read_text().splitlines()
        return [event for event in map(json.loads, lines) if event["event"] == kind]


def make_parser(description: str | None) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--rounds", type=int, default=3, help="to take the best of")
    parser.add_argument(
        "--cpu-time", action="store_true", help="in place of the clock's, for a busy machine"
    )
    return parser


@contextlib.contextmanager
def scratch(options: argparse.Namespace) -> Iterator[Bench]:
    with tempfile.TemporaryDirectory() as directory:
        # Otherwise a cordon.yaml above TMPDIR would decide which tasks run.
        Path(directory, "cordon.yaml").touch()
        yield Bench(Path(directory), options)


@contextlib.contextmanager
def two_cores() -> Iterator[None]:
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:2])
    try:
        yield
    finally:
        os.sched_setaffinity(0, allowed)
