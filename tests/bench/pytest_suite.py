"""Measures cordon on a pytest suite of your own, beside pytest and xdist, and checks that every
test gets plain pytest's result. Run it where you would run pytest, with the suite's interpreter.
Cold means an empty Triton cache. On its first run cordon has no cache or history either."""

import json
import math
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from bench import CORDON, Bench, Row, Stopped, faster, make_parser, scratch, within

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
STATUSES = (0, 1)  # Tests may fail, so long as they do in plain pytest too.
JIT = "TRITON_CACHE_DIR"
VERDICTS = {"PASSED": "pass", "XPASS": "pass", "FAILED": "fail", "ERROR": "fail"}


def plain_verdicts(output: str, names: set[str]) -> dict[str, str]:
    """From pytest's -rA, which names all but the tests that skipped."""
    verdicts = dict.fromkeys(names, "skip")
    for line in output.rpartition("short test summary info")[2].splitlines():
        word, _, rest = line.partition(" ")
        name = rest if rest in names else rest.partition(" - ")[0]
        if word in VERDICTS and verdicts.get(name) != "fail":
            verdicts[name] = VERDICTS[word]
    return verdicts


def time_reruns(
    bench: Bench, command: list[str], report: Path, jit: str
) -> Iterator[tuple[str, float]]:
    """From a touch of each file, which `--watch` takes for an edit, until cordon is idle again."""
    env = bench.env | {JIT: jit}
    command = [*command, "--watch", "--changed", "--json", str(report)]
    with subprocess.Popen(
        command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as watch:
        assert watch.stdout
        pauses = (line for line in watch.stdout if "watching for edits" in line)
        next(pauses)
        for path in bench.options.edit:
            start = time.perf_counter()
            path.touch()
            next(pauses)
            seconds = time.perf_counter() - start
            tasks = json.loads(report.read_text())["tasks"]
            count = sum(not task.get("unchanged") for task in tasks)
            yield f"`--watch`, an edit to {path.name} that reruns {count} tests", seconds
        watch.send_signal(signal.SIGINT)


def time_peers(
    bench: Bench, peers: dict[str, list[object]], jit: Callable[[], str], limit: float | None
) -> tuple[str, float]:
    """Returns the best peer and its time. They come in the order of their numbers of workers, so
    the search ends at the first that is slower than the one before it."""
    best = ("", math.inf)
    for name, options in peers.items():
        command = [*PYTEST, *options, *bench.options.paths]
        seconds = bench.time_within(limit, command, STATUSES, {JIT: jit()})
        print(f"{name}: {'over ' * isinstance(seconds, Stopped)}{seconds:.1f} s", file=sys.stderr)
        best = min(best, (name, seconds), key=lambda peer: peer[1])
        limit = best[1]
        if isinstance(seconds, Stopped):
            break
    return best


def compare_results(bench: Bench, report: Path) -> Row:
    """Compares cordon's report with the output of the last command, which was plain pytest."""
    got = {task["name"]: task["verdict"] for task in json.loads(report.read_text())["tasks"]}
    wanted = plain_verdicts(bench.output, set(got))
    different = sorted(name for name in wanted if got.get(name) != wanted[name])
    for name in different:
        print(f"{name}: {got.get(name)}, but {wanted[name]} in pytest", file=sys.stderr)
    same = len(wanted) - len(different)
    return Row(
        f"results that equal pytest's, {report.stem}", same, "all", len(wanted), unit="tests"
    )


def measure(bench: Bench) -> Iterator[Row]:
    options, own = bench.options, bench.root
    bench.root = Path.cwd()
    bench.env.setdefault("PYTHONPYCACHEPREFIX", f"{own}/bytecode")
    ours = [str(CORDON), "run", "-p", options.platform, "-d", "0"]
    ours += [word for path in options.paths for word in ("--pytest", path)]
    empty_cache, warm_cache = partial(tempfile.mkdtemp, dir=own), f"{own}/jit"
    bench.time_within(None, [*PYTEST, "--collect-only", *options.paths], [0], {JIT: empty_cache()})

    def time_ours(name: str, jit: str, *more: str) -> float:
        files = ["--out", (options.keep or own) / name, "--json", own / f"{name}.json"]
        seconds = bench.time_within(None, [*ours, *more, *files], STATUSES, {JIT: jit})
        print(f"cordon, {name}: {seconds:.1f} s", file=sys.stderr)
        return seconds

    first, cold = time_ours("first", empty_cache()), time_ours("cold", warm_cache)
    warm = time_ours("warm", warm_cache)
    if options.poison:
        poisoned = time_ours("poison", warm_cache, "--poison")
        yield Row("warm, with `--poison`", poisoned, "without it", warm, within(1.3))
    plain = bench.time_within(None, [*PYTEST, "-rA", *options.paths], STATUSES, {JIT: warm_cache})
    for name in ["first", "cold", "warm"] + ["poison"] * options.poison:
        yield compare_results(bench, own / f"{name}.json")

    xdist = {f"xdist with {count}": ["-n", count] for count in sorted(options.workers)}
    name, seconds = time_peers(bench, xdist, lambda: warm_cache, plain)
    if isinstance(seconds, Stopped):
        name = "pytest"
    warm_peer = f"{name}, the best", float(seconds)
    yield Row("warm", warm, *warm_peer, faster(1.25))
    if options.edit:
        watch = [*ours, "--out", f"{options.keep or own}/watch"]
        for work, seconds in time_reruns(bench, watch, own / "watch.json", warm_cache):
            yield Row(work, seconds, *warm_peer, faster(4))
    name, seconds = time_peers(
        bench, dict(reversed(({"pytest": []} | xdist).items())), empty_cache, None
    )
    yield Row("cold", cold, f"{name}, the best", seconds, faster(2))
    yield Row("cold, and cordon's first run", first, f"{name}, the best", seconds)


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("-p", "--platform", default="cuda")
    parser.add_argument("-n", "--workers", type=int, nargs="*", default=[4, 8, os.cpu_count()])
    parser.add_argument("--edit", type=Path, action="append", default=[], help="a file to touch")
    parser.add_argument("--poison", action="store_true", help="also run the suite under --poison")
    parser.add_argument("--keep", type=Path, help="a directory for cordon's journals")
    print("| work | cordon | beside | which takes | ratio | aim |\n" + "| --- " * 6 + "|")
    with scratch(parser.parse_args()) as bench:
        for row in measure(bench):
            print(row, flush=True)


if __name__ == "__main__":
    main()
