"""Suites of many commands, whose time is all cordon's own: starting, scheduling and recording."""

import contextlib
import os
import random
import shutil
from collections.abc import Iterator
from functools import partial

from bench import Bench, Row, UnavailableError, from_tests, kilobytes, sampling, under, within

RUN = ("run", "-p", "cudasim")


def write_tasks(bench: Bench, usual: int, manifest: str = "command: [/bin/true]\n") -> str:
    """Returns their directory, whose name is their number."""
    count = bench.size(usual)
    for i in range(count):
        bench.write(f"{count:,}/group{i // 100}/task{i}", {"task.yaml": manifest})
    return f"{count:,}"


def commands(bench: Bench) -> Iterator[Row]:
    few, many = write_tasks(bench, 2000), write_tasks(bench, 20000)
    bench.write(".", {"words": "word\n" * bench.size(2000)})
    peaks: list[float] = []

    def run(tasks: str) -> float:
        with sampling(lambda: kilobytes(f"/proc/{bench.pid}/status", "VmHWM")) as samples:
            seconds = bench.cordon(*RUN, tasks)
        peaks.append(max(samples) * 1024 / 1e6)
        return seconds

    xargs = partial(bench.time, "xargs", "-P2", "-n1", "-a", "words", "/bin/true")
    peer, short, long = bench.best(xargs, partial(run, few), partial(run, many))
    yield Row(f"{few} empty commands", short, "`xargs -P2`", peer, within(1.5))
    yield Row(f"{many} of them", long, f"the {few}", short, within(12))
    yield Row("their peak memory", peaks[-1], f"the {few}", peaks[-2], under(100, "MB"), "MB")


def ctest(bench: Bench) -> Iterator[Row]:
    for count in map(bench.size, (200, 2000)):
        tests = "".join(f"add_test(test{i} /bin/true)\n" for i in range(count))
        bench.write(str(count), {"CTestTestfile.cmake": tests})
        ours, peer = bench.best(
            partial(bench.cordon, *RUN, "--ctest", count),
            partial(bench.time, "ctest", "--test-dir", count, "-j2"),
        )
        yield Row(f"`--ctest`, {count:,} empty tests", ours, "`ctest -j2`", peer)


def devices(bench: Bench) -> Iterator[Row]:
    generator = random.Random(1)
    lengths = [min(generator.lognormvariate(-1.3, 0.9), 2) for _ in range(bench.size(1500))]
    for i, seconds in enumerate(lengths):
        bench.write(f"task{i}", {"task.yaml": f"command: [sleep, '{seconds:.4f}']\n"})
    run = (*RUN, "-d", "0-63")
    drill = partial(bench.cordon, *run, "--sim-fault", "17:ecc,after=1")
    ideal = max(sum(lengths) / 63, *lengths)
    work = f"{len(lengths):,} tasks of up to 2 s on 64 simulated devices, one failing"
    # A drill adds nothing to history.
    unknown = drill()
    bench.cordon(*run)
    yield Row(work, drill(), "the ideal", ideal, within(1.05))
    yield Row("the same with no history to order them by", unknown, "the ideal", ideal)


def listing(bench: Bench) -> Iterator[Row]:
    tasks = write_tasks(bench, 10000, from_tests("harness")["MANIFEST"])
    for manifest in bench.root.glob("*/*/*/task.yaml"):
        manifest.with_name("kernel.cu").touch()
        manifest.with_name("golden.c").touch()
    ours, floor = bench.best(
        partial(bench.cordon, "list"),
        partial(bench.time, "find", "-name", "task.yaml", "-exec", "cat", "{}", "+"),
    )
    yield Row(f"`list`, {tasks} kernel tasks", ours, "`find` and `cat`", floor, under(0.5))


def history(bench: Bench) -> Iterator[Row]:
    def compare(work: str, *arguments: str, status: int, times: int) -> Row:
        run = partial(bench.cordon, *RUN, *arguments, status=status)
        kept, without = bench.best(run, lambda: run(XDG_STATE_HOME=os.devnull), times=times)
        return Row(work, kept, "keeping no history", without)

    # A manifest that is refused is remembered like any failure, and starts no process.
    tasks = write_tasks(bench, 20000, "command: 1\nunknown: 1\n")
    yield compare(f"{tasks} tasks that fail at once", tasks, status=1, times=1)
    bench.cordon("init", "one")
    yield compare("one kernel task, beside their history", "one", status=0, times=10)


def submit(bench: Bench) -> Iterator[Row]:
    if not shutil.which("sbatch"):
        raise UnavailableError("Slurm")
    with contextlib.ExitStack() as stack:
        cluster = from_tests("cluster")["Cluster"]()
        stack.callback(cluster.stop)
        cluster.start(("n1", "n2"))
        bench.env |= cluster.env
        for tasks in (write_tasks(bench, usual) for usual in (200, 2000)):
            ours, local = bench.best(
                partial(bench.cordon, "submit", "-p", "cudasim", "--shards", 4, tasks),
                partial(bench.cordon, *RUN, tasks),
            )
            yield Row(f"`submit`, {tasks} empty commands in 4 jobs", ours, "`run`", local)
