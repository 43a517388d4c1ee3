"""`cordon eval`: how many candidates it judges, and how far its times can be trusted."""

import json
import os
import shutil
import sys
from collections.abc import Iterator
from typing import Any

import gpu_sources as sources
from bench import Aim, Bench, Row, faster, within
from rows_gpu import fields, require, write_test

GPU = ("-p", "cuda", "-d", "0")
SMALL = fields(0, 1 << 16)

# What a fifth of the candidates add to the right formula, and what that must come to.
FLAWS = {" + (i == 77)": "mismatch", " + x[i + (1L << 36)]": "fault", " + nothing": "build_error"}

# A chain of `rounds` multiplications for each element, on values that stay as they are.
CHAIN = """extern "C" __global__ void chain(int n, int rounds, const float *x, float *y)
{{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    float value = x[i], one = n > 0;
    for (int k = 0; k < rounds * {percent} / 100; k++)
        value *= one;
    y[i] = value;
}}
void solve(int n, int rounds, const float *x, float *y)
{{
#ifndef __CUDACC_RTC__
    chain<<<n / 256, 256>>>(n, rounds, x, y);
#endif
}}
"""

CHAIN_TASK = """kernels: [chain.cu]
cases: {cases}
tensors:
  x: {{dtype: f32, shape: [n]}}
  y: {{dtype: f32, shape: [n], role: out}}
{work}
golden: golden.c
"""

WORK = {
    "launch": "launch: {kernel: chain, grid: n / 256, block: 256, args: [n, rounds, x, y]}",
    "call": "call: {function: solve, args: [n, rounds, x, y]}",
}

DO_BENCH = """import json, sys, cupy, numpy, torch, triton.testing
chain = cupy.RawKernel(open("launch/chain.cu").read(), "chain")
cache = torch.empty(1 << 26, device="cuda")
def wait_for(launch):
    start, end = torch.cuda.Event(True), torch.cuda.Event(True)
    cache.zero_(), start.record(), launch(), end.record(), end.synchronize()
    return start.elapsed_time(end)
for name, case in json.loads(sys.argv[1]).items():
    n, x = case["n"], torch.randn(case["n"], device="cuda")
    y = torch.empty_like(x)
    arguments = (numpy.int32(n), numpy.int32(case["rounds"]), x.data_ptr(), y.data_ptr())
    launch = lambda: chain((n // 256,), (256,), arguments)
    times = [triton.testing.do_bench(launch, return_mode="median") for _ in range(5)]
    print(name, 1000 * numpy.median(times), sep=":")
    if "400" in name:
        print(name, "waiting", end=":")
        print(1000 * numpy.median([wait_for(launch) for _ in range(300)]))
"""


def results(bench: Bench) -> list[dict[str, Any]]:
    tasks: list[dict[str, Any]] = json.loads((bench.root / "eval.json").read_text())["tasks"]
    return tasks


def write_candidates(bench: Bench, batch: str, count: int, faults: bool = True) -> dict[str, str]:
    """Distinct kernels, each with the outcome that it must get."""
    write_test(bench, SMALL)
    wanted, flaws = {}, [flaw for flaw in FLAWS if faults or FLAWS[flaw] != "fault"]
    for k in range(count):
        flaw = flaws[k // 5 % len(flaws)] if k % 5 == 4 else ""
        formula = f"{SMALL['formula']} + (i == n + {k + len(batch) * count}){flaw}"
        files = {"kernel.cu": sources.KERNEL.format(k=0, formula=formula)}
        bench.write(f"{batch}/{k}", files | {"main.cu": sources.PROGRAM.format(**SMALL)})
        wanted[f"{batch}/{k}/kernel.cu"] = FLAWS.get(flaw, "pass")
    return wanted


def judge(bench: Bench, batch: str, count: int, *options: str, faults: bool = True) -> float:
    """Seconds for each candidate."""
    wanted = write_candidates(bench, batch, count, faults)
    seconds = bench.cordon("eval", "test0", *wanted, "--json", "eval.json", *options, status=1)
    got = {task["name"]: task["attempts"][-1]["outcome"] for task in results(bench)}
    passed = {task["name"] for task in results(bench) if task["verdict"] == "pass"}
    if got != wanted or passed != {name for name in wanted if wanted[name] == "pass"}:
        sys.exit(f"wrong verdicts:\n{bench.output[-4000:]}")
    return seconds / count


def simulated_candidates(bench: Bench) -> Iterator[Row]:
    count = 5 * bench.size(4)
    few, many = (judge(bench, f"of{n}", n) * n for n in (count, 10 * count))
    yield Row(f"`eval` of {10 * count} candidates", many, f"of {count}", few, within(12))


def at_rate(rate: int) -> Aim:
    twice = faster(2)
    return Aim(
        f"{rate} a second, and {twice.text}",
        lambda ours_ms, peer_ms: ours_ms * rate <= 1000 and twice.is_met(ours_ms, peer_ms),
    )


def candidates(bench: Bench) -> Iterator[Row]:
    count, nvcc = 5 * bench.size(100), shutil.which("nvcc") or "/usr/local/cuda/bin/nvcc"
    bench.write(".", {"list": "\n".join(write_candidates(bench, "peer", count // 5))})
    each = f'cd "$(dirname "$0")" && {nvcc} -arch=native main.cu && ./a.out; true'
    cores = len(os.sched_getaffinity(0))
    peer = bench.time("xargs", "-alist", "-n1", f"-P{cores}", "sh", "-c", each) / (count // 5)
    beside = f"nvcc and a process each, {count // 5} of them on all cores"
    for isolation, rate in {"process": 10, "worker": 25}.items():
        ours = judge(bench, isolation, count, *GPU, "--isolation", isolation)
        work = f"`eval --isolation {isolation}`, each of {count} candidates, a fifth broken"
        yield Row(work, 1000 * ours, beside, 1000 * peer, at_rate(rate), "ms")


def write_chain(bench: Bench, kind: str, cases: dict[str, dict[str, int]]) -> None:
    source = CHAIN if kind == "call" else CHAIN[: CHAIN.index("void solve")]
    files = {
        "chain.cu": source.format(percent=100),
        "same.cu": source.format(percent=100) + "// a copy\n",
        "slower.cu": source.format(percent=105),
        "golden.c": sources.GOLDEN.format(formula="x[i]"),
        "task.yaml": CHAIN_TASK.format(cases=json.dumps(cases), work=WORK[kind]),
    }
    bench.write(kind, files)


def time_chain(bench: Bench, kind: str, *names: str) -> list[dict[str, Any]]:
    paths = (f"{kind}/{name}.cu" for name in names)
    bench.cordon("eval", kind, *paths, *GPU, "--mode", "benchmark", "--json", "eval.json")
    return results(bench)


def agreement(bench: Bench) -> Iterator[Row]:
    require("triton")
    cases = {f"copy of {n >> 18} MiB": {"n": n, "rounds": 0} for n in (5 << 20, 1 << 25)}
    cases |= {f"chain of {r}": {"n": 1 << 20, "rounds": r} for r in (400, 5000, 250000)}
    for kind in WORK:
        write_chain(bench, kind, cases)
    ours = {kind: time_chain(bench, kind, "same")[0]["cases"] for kind in WORK}
    bench.time(sys.executable, "-c", DO_BENCH, json.dumps(cases))
    theirs = dict(line.rsplit(":", 1) for line in bench.output.splitlines())
    close = Aim("within 3%", lambda ours, peer: abs(ours / peer - 1) <= 0.03)
    for kind in WORK:
        for case in ours[kind]:
            work, peer = f"time of a {case['name']}, by `{kind}`", float(theirs[case["name"]])
            aim = close if kind == "launch" else None
            yield Row(work, case["median_us"], "Triton's `do_bench`", peer, aim, "us")
            if aim and (waiting := theirs.get(f"{case['name']} waiting")):
                beside = "its method, but waiting after each run"
                yield Row("the same", case["median_us"], beside, float(waiting), aim, "us")


def discernment(bench: Bench) -> Iterator[Row]:
    runs = bench.size(20)
    rarely = Aim("at most 1 in 20", lambda errors, tries: 20 * errors <= tries)
    for kind, tries in {"launch": runs, "call": runs // 2}.items():
        write_chain(bench, kind, {"only": {"n": 1 << 20, "rounds": 2000}})
        pairs = [time_chain(bench, kind, "same", "slower") for _ in range(tries)]
        alarms = sum(same["comparison"] != "same" for same, _ in pairs)
        misses = sum(slower["comparison"] != "slower" for _, slower in pairs)
        work = f"a `{kind}` of {pairs[0][0]['score_us']:.0f} us called unlike itself"
        yield Row(work, alarms, "tries", tries, rarely, "times")
        yield Row("and 5% more work not called slower", misses, "tries", tries, rarely, "times")
