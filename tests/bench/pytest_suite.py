"""Measures cordon on a pytest suite of your own, beside pytest and xdist, and checks that every
test gets plain pytest's result. Run it where you would run pytest, with the suite's interpreter.
Cold means an empty Triton cache."""

import json
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import CORDON, Bench, Row, faster, make_parser, scratch

PYTEST = (sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider")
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


def time_rerun(bench: Bench, command: list[str], edited: Path, jit: str) -> float:
    """From a touch of the file until cordon is idle again."""
    env = bench.env | {"TRITON_CACHE_DIR": jit}
    with subprocess.Popen(
        command, env=env, text=True, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
    ) as watch:
        assert watch.stdout
        pauses = (line for line in watch.stdout if "watching for edits" in line)
        next(pauses)
        start = time.perf_counter()
        edited.touch()
        next(pauses)
        seconds = time.perf_counter() - start
        watch.send_signal(signal.SIGINT)
    return seconds


def measure(bench: Bench) -> Iterator[Row]:
    options, own = bench.options, bench.root
    bench.root = Path.cwd()
    bench.env["PYTHONPYCACHEPREFIX"] = f"{own}/bytecode"
    paths, status = options.paths, int(options.fails)
    ours = [str(CORDON), "run", "-p", options.platform, "-d", "0", "--out", f"{own}/out"]
    ours += [word for path in paths for word in ("--pytest", path)]
    # These fill the bytecode cache, and teach cordon what it can import ahead.
    bench.time(*PYTEST, "--collect-only", *paths)
    bench.time(CORDON, "list", *ours[2:6], *ours[8:])

    def timed(jit: str, *command: object) -> float:
        return bench.time(*command, status=status, TRITON_CACHE_DIR=jit)

    warm_cache = f"{own}/jit"
    cold = partial(tempfile.mkdtemp, dir=own)
    our_cold = timed(warm_cache, *ours, "--json", own / "report.json")
    our_warm = timed(warm_cache, *ours)
    warm = {"pytest": timed(warm_cache, *PYTEST, "-rA", *paths)}
    got = {t["name"]: t["verdict"] for t in json.loads((own / "report.json").read_text())["tasks"]}
    wanted = plain_verdicts(bench.output, set(got))
    for name in sorted(name for name in wanted if got.get(name) != wanted[name]):
        print(f"{name}: {got.get(name)}, but {wanted[name]} in pytest", file=sys.stderr)
    colds = {"pytest": timed(cold(), *PYTEST, *paths)}
    for count in options.workers:
        warm[f"xdist with {count}"] = timed(warm_cache, *PYTEST, "-n", count, *paths)
        colds[f"xdist with {count}"] = timed(cold(), *PYTEST, "-n", count, *paths)
    same = sum(got.get(name) == wanted[name] for name in wanted)
    yield Row("results that equal pytest's", same, "all", len(wanted), unit="tests")
    for work, seconds, peers, aim in ("cold", our_cold, colds, 2), ("warm", our_warm, warm, 1.25):
        best = min(peers, key=peers.__getitem__)
        yield Row(work, seconds, f"{best}, the best", peers[best], faster(aim))
    for edited in options.edit:
        seconds = time_rerun(bench, [*ours, "--watch"], edited, warm_cache)
        yield Row(f"`--watch`, an edit to {edited}", seconds, best, warm[best], faster(4))


def main() -> None:
    parser = make_parser(__doc__)
    parser.add_argument("paths", nargs="+")
    parser.add_argument("-p", "--platform", default="cuda")
    parser.add_argument("-n", "--workers", type=int, nargs="*", default=[4, os.cpu_count()])
    parser.add_argument("--edit", type=Path, action="append", default=[], help="a file to touch")
    parser.add_argument("--fails", action="store_true", help="some of the tests fail")
    print("| work | cordon | beside | which takes | ratio | aim |\n" + "| --- " * 6 + "|")
    with scratch(parser.parse_args()) as bench:
        for row in measure(bench):
            print(row, flush=True)


if __name__ == "__main__":
    main()
