"""`cordon eval` with a reference in Python and candidates in Triton."""

import json
import os
import sys
from collections.abc import Iterator
from typing import Any

from bench import Aim, Bench, Row, faster
from rows_gpu import require

REFERENCE = """import torch
class Model(torch.nn.Module):
    def forward(self, x): return 3 * x + 1
def get_init_inputs(): return []
def get_inputs(): return [torch.randn({size})]
"""

CANDIDATE = """import torch, triton, triton.language as tl
@triton.jit
def kernel_{number}(x, y, BLOCK: tl.constexpr):
    i = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + i, 3 * tl.load(x + i) + 1)
class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        for _ in range({launches}):
            kernel_{number}[(x.numel() // 1024,)](x, y, 1024)
        return y
"""

# A wrong answer, an illegal access, and an error for Triton's compiler.
MISTAKES = [("3 *", "3.01 *"), ("y + i", "y + i + (1 << 40)"), ("0, BLOCK", "0, BLOCK - 1")]

# Each of these two prints the candidate's name if it passes. The first does the least that an
# evaluator can, if it starts a Python for each candidate.
ALONE = """import importlib, sys, torch, ref
new, old = importlib.import_module(sys.argv[1]).ModelNew(), ref.Model()
inputs = (ref.get_inputs()[0] for _ in range(5))
if all(torch.allclose(new(x), old(x), 1e-4, 1e-4) for x in inputs): print(f"<{sys.argv[1]}>")
"""

KERNELBENCH = """import sys
from kernelbench.eval import eval_kernel_against_ref
sources = open("ref.py").read(), open(sys.argv[1] + ".py").read()
result = eval_kernel_against_ref(*sources, num_correct_trials=5, backend="triton")
if result.correctness: print(f"<{sys.argv[1]}>")
"""

DO_BENCH = """import importlib, json, ref, statistics, sys, triton.testing
x, medians = ref.get_inputs()[0].cuda(), {}
for name in sys.argv[1:]:
    model = importlib.import_module(name).ModelNew()
    times = [triton.testing.do_bench(lambda: model(x), return_mode="median") for _ in range(5)]
    medians[name] = 1000 * statistics.median(times)
print(json.dumps(medians))
"""


def write_candidates(bench: Bench, usual: int) -> dict[str, bool]:
    """Returns whether each is right, by its name."""
    require("torch")
    require("triton")
    bench.write(".", {"ref.py": REFERENCE.format(size=4096)})
    candidates = {}
    for number in range(bench.size(usual)):
        source = CANDIDATE.format(number=number, launches=1)
        is_right = candidates[f"new{number}"] = number % 5 > 0
        wrong = source.replace(*MISTAKES[number % len(MISTAKES)])
        bench.write(".", {f"new{number}.py": source if is_right else wrong})
    return candidates


def read_tasks(bench: Bench) -> Any:
    return json.loads((bench.root / "r.json").read_text())["tasks"]


def time_cordon(bench: Bench, candidates: dict[str, bool], platform: str) -> float:
    files = [f"{name}.py" for name in candidates]
    seconds = bench.cordon("eval", "ref.py", *files, "-p", platform, "--json=r.json", status=1)
    verdicts = {task["name"][:-3]: task["verdict"] for task in read_tasks(bench)}
    assert verdicts == {name: "pass" if right else "fail" for name, right in candidates.items()}
    return seconds


def time_peer(
    bench: Bench, script: str, candidates: dict[str, bool], at_once: int, **variables: str
) -> float:
    bench.write(".", {"peer.py": script})
    one = f'{sys.executable} peer.py "$0" || true'
    each = f"printf '%s\\n' \"$@\" | xargs -P {at_once} -n 1 sh -c '{one}'"
    cache = str(bench.root / ".triton")
    variables["TRITON_CACHE_DIR"] = cache
    seconds = bench.time("sh", "-c", each, "sh", *candidates, status=0, **variables)
    assert candidates == {name: f"<{name}>" in bench.output for name in candidates}, bench.output
    return seconds


def interpreted_triton(bench: Bench) -> Iterator[Row]:
    candidates = write_candidates(bench, 40)
    ours = time_cordon(bench, candidates, "cudasim")
    peer = time_peer(bench, ALONE, candidates, len(os.sched_getaffinity(0)), TRITON_INTERPRET="1")
    work = f"`eval`, {len(candidates)} Triton candidates on the CPU, a fifth broken"
    yield Row(work, ours, "a Python for each, on every core", peer, faster(3))


def triton_candidates(bench: Bench) -> Iterator[Row]:
    """KernelBench's batch script starts a process for each candidate, one at a time on each GPU.
    Here its function is also run on every core at once. Both get a sample of the candidates."""
    require("kernelbench")
    candidates = write_candidates(bench, 200)
    ours = 1000 * time_cordon(bench, candidates, "cuda") / len(candidates)
    work = f"`eval`, each of {len(candidates)} Triton candidates, a fifth broken"
    left = list(candidates.items())
    cores = len(os.sched_getaffinity(0))
    for at_once, count in ((1, 2), (cores, 5 * cores)):
        sample, left = dict(left[:count]), left[count:]
        peer = 1000 * time_peer(bench, KERNELBENCH, sample, at_once) / len(sample)
        name = f"KernelBench, {len(sample)} of them, {at_once} at a time"
        yield Row(work, ours, name, peer, faster(3), "ms")


def triton_times(bench: Bench) -> Iterator[Row]:
    require("triton")
    close = Aim("within 3%", lambda ours, peer: abs(ours / peer - 1) <= 0.03)
    launches = {f"new{count}": count for count in (1, 3, 20, 200)}
    files = {f"{name}.py": CANDIDATE.format(number=0, launches=n) for name, n in launches.items()}
    bench.write(".", files | {"ref.py": REFERENCE.format(size=64 << 18)})
    bench.cordon("eval", "ref.py", *files, "-p", "cuda", "--mode=benchmark", "--json=r.json")
    ours = {task["name"]: task["score_us"] for task in read_tasks(bench)}
    bench.time(sys.executable, "-B", "-c", DO_BENCH, *launches)
    for name, peer in json.loads(bench.output.splitlines()[-1]).items():
        work = f"time of a Triton kernel on 64 MiB, launched {launches[name]}x"
        yield Row(work, ours[f"{name}.py"], "Triton's `do_bench`", peer, close, "us")
