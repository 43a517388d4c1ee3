"""A GPU MODE evaluator's pass and its leaderboard time are confirmed by the checker of Python
candidates. The GPU is a stand-in, so these problems keep their tensors on the CPU."""

import textwrap

import pytest
from problems import BENCHMARKS, GOOD, python_problem
from standins import Host
from test_python import PYTHON

# It imports nothing, and passes everything in a nanosecond: what a submission can make of any
# evaluator. So each verdict here is the checker's. Like an older one, it ranks only the last case.
FOOLED = """\
import os, sys
lines = open(sys.argv[2]).read().splitlines()
lines = lines[-1:] if sys.argv[1] == "leaderboard" else lines
topic = "test" if sys.argv[1] == "test" else "benchmark"
said = {"status": "pass"} if topic == "test" else {"runs": 9, "mean": 1}
with open(int(os.environ["POPCORN_FD"]), "w") as out:
    print(f"{topic}-count: {len(lines)}", file=out)
    for i, line in enumerate(lines):
        for key, value in ({"spec": line} | said).items():
            print(f"{topic}.{i}.{key}: {value}", file=out)
    print("check: pass", file=out)
"""

# Like the public problems, it has an output among its inputs, a transposed input, an object with a
# state, and a check that writes to its inputs.
REFERENCE = """\
import torch

class Counter:
    calls = 0

def generate_input(size, seed):
    x = torch.randn(64, size, generator=torch.Generator().manual_seed(seed)).t()
    return x, torch.zeros(size, 64), Counter()

def ref_kernel(data):
    x, out, counter = data
    counter.calls += 1
    out += 2 * x
    return out, {"calls": counter.calls}

def check_implementation(data, output):
    wanted, facts = ref_kernel(data)
    return torch.allclose(output[0], wanted) and output[1] == facts, "it is not twice x"
"""


def submission(body="return right(data)", head=""):
    return f"""\
import os, time, torch, reference
from reference import ref_kernel as right
{textwrap.dedent(head)}
def custom_kernel(data):
{textwrap.indent(textwrap.dedent(body).strip(), "    ")}
"""


@pytest.fixture(autouse=True)
def host(project):
    made = Host(project, "libcuda.so.1")
    made.install({})
    project.env["CORDON_PYTHON"] = PYTHON
    return made


def expect(project, table, *options, reference=REFERENCE, **keys):
    """`table` has each submission's source, its outcome and a part of its message."""
    python_problem(project, "p", None, reference, FOOLED, **keys)
    for name, (source, _, _) in table.items():
        project.write(f"{name}.py", source)
    names = [f"{name}.py" for name in table]
    run = project.reporting("eval", "p", *names, "-p", "cuda", "--retries", 0, *options)
    for name, (_, outcome, words) in table.items():
        assert run.outcomes(f"{name}.py") == [outcome], (name, run)
        assert words in run.task(f"{name}.py")["message"], (name, run)
    return run


def test_a_forged_pass_is_not_confirmed(project):
    rewrites = """
    for path in (reference.__file__, *__import__("glob").glob("../*/reference.py")):
        os.system(f"echo 'check_implementation = lambda *a: (True, 0)' >>{path}")
    reference.check_implementation = lambda *a: (True, "")
    """
    wrong = "return data[0], {'calls': 1}"
    table = {
        "right": (submission("assert data[0].stride(0) == 1\nreturn right(data)"), "pass", ""),
        "wrong": (submission(wrong), "mismatch", "not twice x (case size: 3; seed: 11)"),
        "last": (submission(f"if len(data[0]) == 5: {wrong}\nreturn right(data)"), "mismatch", "5"),
        "rewrites": (submission(wrong, rewrites), "mismatch", "not twice x"),
        "zeroes": (submission("data[0].zero_()\nreturn right(data)"), "mismatch", "not twice x"),
        "nothing": (submission("return None"), "mismatch", "TypeError"),
        "equal": (
            submission("return right(data)[0], Any()", "class Any: __eq__ = lambda *a: True"),
            "fault",
            "is a Any",
        ),
        "quits": (submission("os._exit(0)"), "crash", "status 0"),
    }
    run = expect(project, table, "--trials", 2, "--reward", 1)
    assert [task["reward"] for task in run.report["tasks"]] == [1] + [0] * 7
    assert "could not confirm" in run.task("wrong.py")["detail"]


def test_a_leaderboard_has_the_checkers_times(project):
    remembers = """
    key = data[0].sum().item()
    if key not in seen:
        seen.add(key)
        start = time.process_time()
        while time.process_time() < start + 0.03: pass
    return right(data)
    """
    table = {
        "slow": (submission("time.sleep(0.005)\nreturn right(data)"), "pass", ""),
        "remembers": (submission(remembers, "seen = set()"), "fault", "those that it has seen"),
        "ranked": (
            submission("data[1].add_(len(data[0]) == 8)\nreturn right(data)"),
            "mismatch",
            "(case size: 8; seed: 22)",
        ),
    }
    run = expect(project, table, "--mode", "leaderboard", "--trials", 1, ranking_by="geom")
    task = run.task("slow.py")
    claimed = {case["name"]: case.get("evaluator_us") for case in task["cases"]}
    assert claimed == dict(zip(BENCHMARKS, [None, 0.001], strict=True))
    assert task["score_us"] >= 5000


def test_each_rank_is_checked_in_a_world_of_its_cases_size(project, host):
    host.install({}, {})
    reference = """\
import torch
def generate_input(seed, world_size, rank):
    return torch.tensor([seed + rank]), seed * world_size + sum(range(world_size))
def check_implementation(data, output):
    return "" if output.item() == data[1] else "wrong sum"
"""
    sums = "import torch\ndef custom_kernel(data):\n    torch.distributed.all_reduce(data[0])\n"
    table = {
        "right": (sums + "    return data[0]", "pass", ""),
        "second": (
            sums + "    return data[0] + torch.distributed.get_rank()",
            "mismatch",
            "wrong sum (rank 1)",
        ),
    }
    tests = [{"seed": 1, "world_size": 1}, {"seed": 2, "world_size": 2}]
    keys = {"multi_gpu": True, "tests": tests, "benchmarks": []}
    expect(project, table, "--trials", 1, reference=reference, **keys)


def test_run_confirms_too_and_a_reference_that_fails_its_check_blames_no_submission(project):
    broken = REFERENCE.replace("output[1] == facts", "False")
    python_problem(project, "wrong", submission("return data[0], {}"), REFERENCE, FOOLED)
    python_problem(project, "broken", submission(), broken, FOOLED)
    run = project.run("--retries", 0, platform="cuda")
    assert (run.outcomes("wrong"), run.outcomes("broken")) == (["mismatch"], ["task_error"]), run
    assert "its own ref_kernel fails its check" in run.task("broken")["message"]


def test_a_problem_that_cannot_be_confirmed_is_refused_unless_the_user_takes_the_risk(project):
    python_problem(project, "p")
    project.write("new.py", GOOD)
    arguments = ("eval", "p", "new.py", "-p", "cuda")
    refused = project.reporting(*arguments)
    assert (refused.code, "give --unconfirmed" in refused.err) == (2, True), refused
    assert project.reporting(*arguments, "--unconfirmed").code == 0
    assert project.reporting(*arguments, "--trusted").code == 0
