"""`cordon eval` with a reference in Python and candidates in Triton."""

import json
import sys
from collections.abc import Iterator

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
    tl.store(y + i, {factor} * tl.load(x + i) + 1)
class ModelNew(torch.nn.Module):
    def forward(self, x):
        y = torch.empty_like(x)
        kernel_{number}[(x.numel() // 1024,)](x, y, 1024)
        return y
"""

# The least that an evaluator does if it starts a Python for each candidate.
ALONE = """import importlib, sys, torch, ref
new, old = importlib.import_module(sys.argv[1]).ModelNew(), ref.Model()
for _ in range(5):
    x = ref.get_inputs()[0].to(sys.argv[2])
    if not torch.allclose(new(x), old(x), 1e-4, 1e-4): print(sys.argv[1]); break
"""

DO_BENCH = """import ref, new, triton.testing
model, x = new.ModelNew(), ref.get_inputs()[0].cuda()
print(1000 * triton.testing.do_bench(lambda: model(x), return_mode="median"))
"""


def judge(bench: Bench, platform: str, usual: int) -> Row:
    require("torch")
    require("triton")
    names = [f"new{number}" for number in range(bench.size(usual))]
    broken = set(names[::5])
    for number, name in enumerate(names):
        source = CANDIDATE.format(number=number, factor=3.01 if name in broken else 3)
        bench.write(".", {f"{name}.py": source})
    bench.write(".", {"ref.py": REFERENCE.format(size=4096), "alone.py": ALONE})
    files = [f"{name}.py" for name in names]
    ours = bench.cordon("eval", "ref.py", *files, "-p", platform, "--json", "r.json", status=1)
    tasks = json.loads((bench.root / "r.json").read_text())["tasks"]
    assert {task["name"][:-3] for task in tasks if task["verdict"] != "pass"} == broken
    device = "cuda" if platform == "cuda" else "cpu"
    each = f"printf '%s\\n' \"$@\" | xargs -P $(nproc) -I @ {sys.executable} alone.py @ {device}"
    variables = {"TRITON_INTERPRET": str(int(device == "cpu")), "TRITON_CACHE_DIR": ".triton"}
    peer = bench.time("sh", "-c", each, "sh", *names, status=0, **variables)
    assert broken == set(names) & set(bench.output.split()), bench.output
    work = f"`eval`, {len(names)} Triton candidates on {platform}, a fifth wrong"
    return Row(work, ours, "a Python for each, on every core", peer, faster(3))


def interpreted_triton(bench: Bench) -> Iterator[Row]:
    yield judge(bench, "cudasim", 40)


def triton_candidates(bench: Bench) -> Iterator[Row]:
    yield judge(bench, "cuda", 200)
    close = Aim("within 3%", lambda ours, peer: abs(ours / peer - 1) <= 0.03)
    bench.write(".", {"new.py": CANDIDATE.format(number=0, factor=3)})
    for size in (5 << 22, 1 << 28):
        bench.write(".", {"ref.py": REFERENCE.format(size=size)})
        bench.cordon("eval", "ref.py", "new.py", "-p", "cuda", "--mode=benchmark", "--json=r.json")
        (task,) = json.loads((bench.root / "r.json").read_text())["tasks"]
        bench.time(sys.executable, "-B", "-c", DO_BENCH)
        work, peer = f"time of a Triton kernel on {size >> 18} MiB", float(bench.output.split()[-1])
        yield Row(work, task["score_us"], "Triton's `do_bench`", peer, close, "us")
