"""How long `cordon devices` and `cordon health` take. health_rates.py checks what they measure."""

from collections.abc import Iterator
from functools import partial

from bench import Bench, Row, within

ONE_SHAPE = ("--m=32", "--n=32", "--k=32")


def simulated_health(bench: Bench) -> Iterator[Row]:
    few = bench.size(8)
    for level, *more in (("quick",), ("full",), ("soak", *ONE_SHAPE)):
        check = partial(bench.cordon, "health", "-p", "cudasim", "--level", level, *more, "-d")
        short, long = bench.best(*(partial(check, f"0-{n - 1}") for n in (few, 10 * few)))
        work = f"`health --level {level}`, {10 * few} simulated devices"
        yield Row(work, long, f"{few} of them", short, within(12))


def quick_health(bench: Bench) -> Iterator[Row]:
    commands = ("devices", "health")
    peer, *times = bench.best(
        partial(bench.time, "nvidia-smi", "-i", "0", "-q"),
        *(partial(bench.cordon, command, "-p", "cuda", "-d", "0") for command in commands),
    )
    for command, seconds in zip(commands, times, strict=True):
        yield Row(f"`{command}`", seconds, "`nvidia-smi -q`", peer)
