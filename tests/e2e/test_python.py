"""`cordon eval` with a reference and candidates in Python. Importing PyTorch takes most of a run,
so each test has many candidates."""

import importlib.util
import json
import os
import shlex
import subprocess
import sys
import textwrap

import numpy
import pytest

# Debian's PyTorch, which ci/setup installs, has no GPU support, so pytest's own comes first.
USUAL_PYTHON = sys.executable if importlib.util.find_spec("torch") else "/usr/bin/python3"
PYTHON = os.environ.get("CORDON_PYTHON", USUAL_PYTHON)

REFERENCE = """\
import torch

class Model(torch.nn.Module):
    def __init__(self, width, scale):
        super().__init__()
        self.linear = torch.nn.Linear(width, width)
        self.scale = scale

    def forward(self, x):
        return torch.tanh(self.linear(x)) * self.scale

def get_init_inputs():
    return [64, 0.5]

def get_inputs():
    return [torch.randn(32, 64)]
"""


def candidate(body="return self.right(x)", head="", init="pass"):
    """With no head and no init, the body starts on line 15."""
    return f"""\
import os, sys, threading, time, torch
{textwrap.dedent(head).strip()}
class ModelNew(torch.nn.Module):
    def __init__(self, width, scale):
        super().__init__()
        {init}
        self.linear = torch.nn.Linear(width, width)
        self.scale, self.calls, self.memo = scale, 0, {{}}

    def right(self, x):
        return torch.addmm(self.linear.bias, x, self.linear.weight.t()).tanh() * self.scale

    def forward(self, x):
        self.calls += 1
{textwrap.indent(textwrap.dedent(body).strip(), " " * 8)}
"""


def evaluate(project, candidates, *options, reference=REFERENCE, env=None):
    project.write("ref.py", reference)
    for name, source in candidates.items():
        project.write(f"{name}.py", source)
    names = [f"{name}.py" for name in candidates]
    env = {"CORDON_PYTHON": PYTHON} | (env or {})
    return project.reporting("eval", "ref.py", *names, "--reward", "1", *options, env=env)


def expect(project, table, *options, **keywords):
    """`table` has each candidate's source, its last outcome and a part of its message."""
    run = evaluate(project, {name: row[0] for name, row in table.items()}, *options, **keywords)
    for name, (_, outcome, words) in table.items():
        task = run.task(f"{name}.py")
        assert run.outcomes(f"{name}.py")[-1] == outcome, (name, run)
        assert words in f"{task['message']} {task['detail']}", (name, run)
        assert task["verdict"] == ("pass" if outcome == "pass" else "fail"), (name, run)
        assert (task["reward"] > 0) == (outcome == "pass"), (name, run)
    return run


def test_mistakes_are_named_and_blamed_on_the_candidate(project, platform):
    run = expect(
        project,
        {
            "right": (candidate(), "pass", ""),
            "windows": (b"\xef\xbb\xbf" + candidate().replace("\n", "\r\n").encode(), "pass", ""),
            "subtle": (candidate("return self.right(x) * 1.001"), "mismatch", "of output differ"),
            "corner": (
                candidate("y = self.right(x)\ny[31, 63] += 0.01\nreturn y"),
                "mismatch",
                "1 of 2048 elements of output differ; first and worst output[31, 63]",
            ),
            "last_trial": (candidate("return self.right(x) + (self.calls > 4)"), "mismatch", ""),
            "shape": (candidate("return self.right(x).view(-1)"), "mismatch", "float32[2048], and"),
            "dtype": (candidate("return self.right(x).double()"), "mismatch", "float64[32, 64]"),
            "nothing": (candidate("pass"), "mismatch", "it returns no tensor"),
            "order": (candidate(init="torch.rand(1)"), "mismatch", "'linear.weight' is not the"),
            "raises": (candidate("return 1 / 0"), "crash", "raises.py:15: ZeroDivisionError"),
            "raises_once": (candidate("assert self.calls > 1"), "crash", "AssertionError"),
            "dies": (candidate("os.abort()"), "crash", "killed by signal 6"),
            "leaves": (candidate("os._exit(0)"), "crash", "exited with status 0"),
            "syntax": ("\ndef broken(:\n", "build_error", "syntax.py:2: SyntaxError"),
            "empty": ("", "build_error", "it has no `ModelNew`"),
            "imports": ("import no_such_package\n", "build_error", "ModuleNotFoundError"),
            "forbidden": (candidate("return x.matmul(x)"), "build_error", "forbidden.py:15"),
        },
        *("-p", platform, "-d", "0", "--forbid", "matmul"),
    )
    assert run.code == 1
    assert run.outcomes("raises.py") == ["crash"]
    assert run.outcomes("raises_once.py") == run.outcomes("leaves.py") == ["crash", "crash"]
    words = shlex.split(run.task("subtle.py")["reproduce"])
    again = project.reporting(*words[1:], env={"CORDON_PYTHON": PYTHON})
    assert again.task("subtle.py")["message"] == run.task("subtle.py")["message"]
    saved = "output.got.npy, output.want.npy, argument_1.input.npy"
    assert saved in again.task("subtle.py")["detail"]
    assert "saved" not in run.task("subtle.py")["detail"]


def test_a_dry_run_saves_outputs_and_needs_no_model(project):
    inputs = "import torch\nget_init_inputs = lambda: [64, 1]\nget_inputs = lambda: [torch.ones(2)]"
    claim = {"tensors": [{"name": "../output", "dtype": "float32", "shape": [1 << 40, 1 << 40]}]}
    project.write("inputs.py", inputs)
    project.write("new.py", candidate("return x * 3, {'n': 7}"))
    project.write("huge.py", candidate(f"os.write(3, {json.dumps(claim).encode()} + b'\\n')"))
    run = project.reporting(
        *("eval", "inputs.py", "new.py", "huge.py", "--dry-run", "--trusted"),
        env={"CORDON_PYTHON": PYTHON},
    )
    assert run.verdicts == {"new.py": "pass", "huge.py": "fail"}, run
    assert "return less" in run.task("huge.py")["message"]
    assert "no output was compared" in run.out
    saved = sorted((project.root / run.task("new.py")["outputs"] / "rank0").iterdir())
    assert [numpy.load(path).tolist() for path in saved] == [[3, 3], 7]


def with_forward(body):
    return REFERENCE.replace("return torch.tanh(self.linear(x)) * self.scale", body)


@pytest.mark.parametrize(
    ("reference", "outcome", "words"),
    [
        (with_forward("return x.softmax(1).mean(1)"), "task_error", "hardly depends on its inputs"),
        (with_forward("return x.log()"), "task_error", "is NaN"),
        (with_forward("return x.missing"), "task_error", "ref.py:10: AttributeError"),
        (with_forward("self.scale += 1; return x * self.scale"), "task_error", "other outputs"),
        ("import no_such_package\n", "environment_error", "CORDON_PYTHON"),
    ],
    ids=["constant", "nan", "raises", "stateful", "package"],
)
@pytest.mark.unsanitized
def test_a_bad_problem_is_not_the_candidates_fault(project, reference, outcome, words):
    run = evaluate(project, {"new": candidate()}, reference=reference)
    assert run.outcomes("new.py")[-1] == outcome, run
    assert words in run.task("new.py")["message"]
    assert run.task("new.py")["reward"] is None
    assert run.code


@pytest.mark.unsanitized
def test_a_host_without_triton_is_not_the_candidates_fault(project):
    project.write(".site/triton.py", "raise ModuleNotFoundError('No module named triton')")
    site = {"PYTHONPATH": str(project.root / ".site")}
    run = evaluate(project, {"new": "import triton\n" + candidate()}, env=site)
    assert run.outcomes("new.py")[-1] == "environment_error", run
    assert "the candidate needs what this host lacks" in run.task("new.py")["message"]
    assert run.task("new.py")["reward"] is None


def test_the_cache_keeps_the_bytecode_that_pytorch_may_not_get(project):
    project.write(".site/torch/__init__.py", "raise SystemExit")
    env = {"PYTHONPATH": str(project.root / ".site"), "PYTHONDONTWRITEBYTECODE": "1"}
    env |= {"PYTHONPYCACHEPREFIX": "", "CORDON_CACHE": str(project.scratch / "cache")}
    evaluate(project, {"new": candidate()}, env=env)
    assert list(project.scratch.glob("cache/bytecode/**/torch/*.pyc"))
    assert not list(project.root.rglob("*.pyc"))


MANY_FORMS = """\
import dataclasses, torch

@dataclasses.dataclass
class Settings:
    rate: float

class Model(torch.nn.Module):
    def __init__(self, settings, table):
        super().__init__()
        self.rate, self.table = settings.rate, table

    def forward(self, x, rows, pair, factor, nothing):
        assert x.stride() == (1, 6) and pair[1] is rows
        dropped = torch.nn.functional.dropout(x.mul_(factor), self.rate)
        more = {"rows": self.table[rows], "none": nothing + 1, "turned": pair[0] * 1j}
        return dropped.t(), more, x.bfloat16(), x > 0, (rows + NUDGE).sum(), x.sum()

def get_init_inputs():
    return [Settings(0.25), torch.randn(9, 3)]

def get_inputs():
    print("making inputs")
    rows = torch.randint(9, [int(torch.randint(1, 999, []))])
    return [torch.randn(5, 6).t(), rows, (torch.randn(3), rows), 1.5, torch.zeros(0, 2)]

NUDGE = 0
"""


def test_arguments_and_outputs_of_every_form_and_their_reuse(project):
    same = MANY_FORMS.replace("class Model", "class ModelNew")
    first_size = "self.table[rows.repeat(999)[: vars(self).setdefault('size', len(rows))]]"
    run = expect(
        project,
        {
            "first": (same, "pass", ""),
            "second": (same, "pass", ""),
            "close": (same.replace("dropped.t()", "dropped.t() + 0.005"), "pass", ""),
            "far": (same.replace("dropped.t()", "dropped.t() + 0.5"), "mismatch", "output[0]"),
            "one_shape": (same.replace("self.table[rows]", first_size), "mismatch", "it returns"),
            "integer": (same.replace("NUDGE = 0", "NUDGE = 1"), "mismatch", "output[4]"),
        },
        *("-d", "0", "--atol", "0.01", "--rtol", "0.01", "--out", "out"),
        reference=MANY_FORMS,
    )
    assert run.outcomes("far.py") == ["mismatch"]
    logs = [path for path in (project.root / "out").rglob("*.log") if "making" in path.read_text()]
    assert len(logs) == 1, run


def test_lines_profiles_timeouts_and_a_weak_problem(project):
    project.write("ref.py", with_forward("return x.clamp(min=-100)"))
    bodies = {"copy": "return x.clone()", "hangs": "time.sleep(600)"}
    lines = "".join(json.dumps({"id": k, "source": candidate(v)}) + "\n" for k, v in bodies.items())
    process = project.start(
        *("eval", "ref.py", "-", "--mode", "profile", "-t", "8", "--retries", "0", "--out", "out"),
        env={"CORDON_PYTHON": PYTHON},
        stdin=subprocess.PIPE,
    )
    out, err = process.communicate(lines, timeout=300)
    answers = {answer["id"]: answer for answer in map(json.loads, out.splitlines())}
    assert answers["hangs"]["attempts"][0]["outcome"] == "timeout", err
    assert "line 15 in forward" in answers["hangs"]["detail"]
    assert "cordon_" not in answers["hangs"]["detail"]
    assert "a copy of argument 1 would pass" in answers["copy"]["warning"]
    assert answers["copy"]["warning"] in err
    trace = json.loads((project.root / answers["copy"]["profile"] / "rank0.json").read_text())
    events = trace if isinstance(trace, list) else trace["traceEvents"]
    assert "aten::clone" in {event["name"] for event in events}


# The first two to get here wait for each other, and then both lack memory.
CROWDS = """
    if os.path.getsize(ARRIVALS) < 2:
        with open(ARRIVALS, "a") as arrivals:
            arrivals.write("x")
        while os.path.getsize(ARRIVALS) < 2:
            time.sleep(0.01)
        raise MemoryError("out of memory")
"""


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="candidates share only with CPUs")
def test_small_candidates_share_a_device_and_are_not_blamed_for_each_other(project):
    arrivals = project.scratch / "arrivals"
    arrivals.write_text("")
    project.share(arrivals)
    meets = CROWDS.replace("ARRIVALS", repr(str(arrivals)))
    table = {
        "first": (candidate(), "pass", ""),
        "at_import": (candidate(head=meets), "pass", ""),
        "at_call": (candidate(textwrap.dedent(meets) + "return self.right(x)"), "pass", ""),
        "wrong": (candidate("return -self.right(x)"), "mismatch", ""),
        "last": (candidate(), "pass", ""),
    }
    run = expect(project, table, "-d", "0")
    assert run.outcomes("at_import.py") == ["interrupted", "pass"]
    assert run.outcomes("at_call.py") == ["crash", "pass"]
    assert run.outcomes("wrong.py") == ["mismatch"]


BUILDS = """
    import ctypes
    from torch.utils.cpp_extension import load

    with open("halve.cpp", "w") as source:
        source.write('extern "C" void halve(float *x, int n) { while (n--) x[n] /= 2; }')
    library = os.environ["TORCH_EXTENSIONS_DIR"] + "/halves/halves.so"
    print("found it built" if os.path.exists(library) else "building it")
    load("halves", ["halve.cpp"], is_python_module=False)
    halve = ctypes.CDLL(library).halve
"""


@pytest.mark.unsanitized
def test_extensions_are_built_before_a_device_is_taken(project):
    body = "y = self.linear(x).tanh()\nhalve(ctypes.c_void_p(y.data_ptr()), y.numel())\nreturn y"
    run = expect(
        project,
        {
            "right": (candidate(body, BUILDS), "pass", ""),
            "broken": (candidate(body, BUILDS.replace("while", "whilst")), "build_error", "whilst"),
        },
        *("--out", "out"),
    )
    assert run.task("broken.py")["attempts"][0]["device"] is None
    assert "extension 'halves': halve.cpp:1:" in run.task("broken.py")["message"]
    log = project.root / "out" / run.task("right.py")["attempts"][0]["log"]
    assert "found it built" in log.read_text()


@pytest.mark.unsanitized
def test_a_reference_that_rounds_badly_blames_only_what_is_far_off(project):
    candidates = {"exact": candidate("return x.clone()"), "wrong": candidate("return x + 1")}
    run = evaluate(project, candidates, reference=with_forward("return x + 1e5 - 1e5"))
    assert "its own rounding errors reach 0.0039" in run.task("exact.py")["message"]
    assert run.task("exact.py")["reward"] is None
    assert run.task("wrong.py")["reward"] == 0


def test_a_candidate_may_be_as_far_off_as_the_reference_is(project):
    small = (
        "x * torch.tensor([1e-6] + [1] * 63)"  # The reference loses most of one column's digits.
    )
    table = {
        "exact": (candidate(f"return x.clone(), {small}"), "pass", ""),
        "wrong": (candidate(f"return x + 0.002, {small}"), "mismatch", ""),
    }
    reference = with_forward(f"return x + 6000 - 6000, {small} + 1 - 1")
    options = "--mode", "benchmark", "--runs", "6"
    expect(project, table, *options, reference=reference)


SOLUTION = """\
import torch, torch.distributed as dist

def solution(x, scale):
    total = x * scale
    dist.all_reduce(total)
    return total + dist.get_rank()
"""

INPUTS = """\
import torch

def make_inputs(rank, world_size):
    assert world_size == 4
    return torch.randn(100), rank + 1
"""


def test_each_rank_is_compared(project):
    project.write("inputs.py", INPUTS)
    one_rank = SOLUTION.replace("+ dist.get_rank()", "+ min(dist.get_rank(), 2)")
    dies = SOLUTION.replace("    dist.all", "    assert dist.get_rank() != 2\n    dist.all")
    run = expect(
        project,
        {
            "right": (SOLUTION, "pass", ""),
            "one_rank": (one_rank, "mismatch", "(rank 3)"),
            "dies": (dies, "crash", "dies.py:5: AssertionError (rank 2)"),
        },
        *("--ranks", "4", "--inputs", "inputs.py", "--mode", "benchmark", "--runs", "6"),
        *("--retries", "0"),
        reference=SOLUTION,
    )
    assert run.task("right.py")["speedup"] > 0
    assert "--ranks 4 --inputs=inputs.py" in run.task("dies.py")["reproduce"]


def test_mistakes_in_the_command(project):
    project.write("ref.py", REFERENCE)
    project.write("new.py", candidate())
    project.kernel_task("twice")
    for words, message in [
        ("missing.py new.py", "missing.py: No such file"),
        ("ref.py new.py --ranks 2", "add --inputs FILE"),
        ("ref.py new.py --inputs missing.py", "missing.py: No such file"),
        ("ref.py new.py --dry-run --reward 1", "a dry run checks nothing"),
        ("twice twice/kernel.cu --ranks 2", "are for a reference in Python"),
    ]:
        run = project.cordon("eval", *words.split())
        assert run.code == 2
        assert message in run.err
    run = project.reporting("eval", "ref.py", "new.py", "--reward", "1")
    assert "install Python and PyTorch" in run.task("new.py")["message"]
    assert run.task("new.py")["reward"] is None


TRITON = """
    import triton, triton.language as tl

    @triton.jit
    def scale(x, factor, BLOCK: tl.constexpr):
        at = x + tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
        tl.store(at, tl.load(at) * factor)
"""

EXTENSION = """
    from torch.utils.cpp_extension import load_inline

    CUDA = '''__global__ void kernel(float *x) { x[blockIdx.x] *= 0.5f; }
              void halve(torch::Tensor x) { kernel<<<x.numel(), 1>>>(x.data_ptr<float>()); }'''
    built = load_inline("halves", "void halve(torch::Tensor x);", CUDA, functions=["halve"])
"""


ASIDE = """
    y, stream = torch.zeros_like(x), self.memo.setdefault("stream", torch.cuda.Stream())
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        right = self.right(x)
        torch.cuda._sleep(100_000_000)
        y.copy_(right)
    JOIN
    return y
"""
JOIN = "torch.cuda.current_stream().wait_stream(stream)"


@pytest.mark.gpu
def test_triton_and_extensions_on_a_gpu(project):
    start = "y = self.linear(x).tanh()\n"
    triton = start + "scale[(y.numel() // 64,)](y, 0.5, 64)\nreturn y"
    run = expect(
        project,
        {
            "torch_only": (candidate(), "pass", ""),
            "with_triton": (candidate(triton, TRITON), "pass", ""),
            "extension": (candidate(start + "built.halve(y)\nreturn y", EXTENSION), "pass", ""),
            "broken": (candidate(head=EXTENSION.replace("*=", "*==")), "build_error", "error"),
            "odd_block": (candidate(triton.replace("5, 64", "5, 63"), TRITON), "crash", ""),
        },
        *("-p", "cuda", "--mode", "profile"),
    )
    assert "power of 2" in run.task("odd_block.py")["message"]
    assert run.task("torch_only.py")["own_share"] < 0.01
    assert run.task("with_triton.py")["own_share"] > 0.01
    assert run.task("extension.py")["own_share"] > 0.01


@pytest.mark.gpu
def test_a_kernels_fault_is_named(project):
    outside = "y = self.right(x)\nscale[(1,)](y, 0.5, 64)\nreturn y"
    far = TRITON.replace("at = x +", "at = x + (1 << 40) +")
    hides = outside.replace("return y", "try: y.cpu()\nexcept RuntimeError: raise KeyError(1)")
    table = {
        "outside": (candidate(outside, far), "fault", "illegal memory access"),
        "hides": (candidate(hides, far), "fault", "KeyError: 1; CUDA error: an illegal"),
    }
    expect(project, table, "-p", "cuda", "--per-device", "1", "--retries", "0")


@pytest.mark.gpu
def test_work_on_another_stream_must_be_joined(project):
    when_timed = f"self.calls > 1 or {JOIN}"
    table = {
        "joined": (candidate(ASIDE.replace("JOIN", JOIN)), "pass", ""),
        "never": (candidate(ASIDE.replace("JOIN", "")), "fault", "another stream"),
        "at_first": (candidate(ASIDE.replace("JOIN", when_timed)), "fault", "default stream"),
    }
    expect(project, table, "-p", "cuda", "--mode", "leaderboard", "--trials", "1", "--runs", "6")
