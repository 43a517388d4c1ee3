"""GPU MODE problem directories as tasks, on a stand-in GPU. These are the tests of how an evaluator
is run and read; test_problems_confirmed.py has those of the checker that confirms it."""

import ast
import json
import signal
import subprocess
import textwrap

import pytest
from harness import wait_for
from problems import (
    BENCHMARKS,
    CUDA_EVALUATOR,
    EVALUATOR,
    GOOD,
    REFERENCE,
    TESTS,
    cuda_problem,
    python_problem,
)
from standins import Host


@pytest.fixture(autouse=True)
def host(project):
    made = Host(project, "libcuda.so.1")
    made.install({})
    project.env["CORDON_CACHE"] = str(project.scratch / "cache")
    yield made
    assert not list(project.scratch.glob("cache/scratch/problem-*"))


def run(project, *arguments, **options):
    return project.run("--retries", 0, *arguments, platform="cuda", **options)


def calls(project):
    """The mode, cases, seed and number of GPUs of each run of the evaluator."""
    return [ast.literal_eval(line) for line in (project.scratch / "calls").read_text().splitlines()]


def assert_ends(result, expected):
    for name, (outcome, message) in expected.items():
        assert result.outcomes(name) == [outcome], (name, result)
        assert message in result.task(name)["message"], name


def test_run_tests_the_problems_own_submission_and_leaves_its_directory_alone(project):
    python_problem(project, "sum", GOOD + "open('litter', 'w')")
    before = sorted((project.root / "sum").rglob("*"))
    assert run(project, "sum", env={"POPCORN_SEED": "5"}).verdicts == {"sum": "pass"}
    assert calls(project) == [("test", TESTS, None, "1")]
    assert sorted((project.root / "sum").rglob("*")) == before
    assert "needs hardware" in project.run().task("sum")["message"]


def test_a_manifest_is_told_from_a_problem_by_its_content(project):
    project.write("ours/task.yml", "command: ['true']")
    project.write("mixed/task.yml", "command: ['true']\nlang: py")
    python_problem(project, "bare", submission=None)
    python_problem(project, "renamed")
    (project.root / "renamed/task.yml").rename(project.root / "renamed/task.yaml")
    result = run(project)
    assert result.verdicts == {"ours": "pass", "mixed": "fail", "bare": "skip", "renamed": "pass"}
    assert "unknown key 'lang'" in result.task("mixed")["message"]
    assert "cordon eval" in result.task("bare")["message"]


def test_cases_are_written_as_python_prints_them_and_take_their_gpus(project, host):
    host.install({}, {}, {})
    case = {"size": 1, "seed": 2, "m": [96, 128], "causal": True, "kind": "low", "world_size": 2}
    python_problem(project, "p", tests=[case], benchmarks=[], multi_gpu=True, seed=9)
    (attempt,) = run(project).task("p")["attempts"]
    assert (attempt["outcome"], len(attempt["device"].split(","))) == ("pass", 2)
    line = "size: 1; seed: 2; m: [96, 128]; causal: True; kind: low; world_size: 2"
    assert calls(project) == [("test", [line], "9", "2")]


def test_each_way_for_a_submission_to_fail_is_its_own(project):
    def raising(text):
        return f"def custom_kernel(x):\n    raise RuntimeError({text!r})"

    sources = {
        "wrong": "custom_kernel = lambda x: sum(x[:3])",
        "raises": raising("oops"),
        "faults": raising("CUDA error: an illegal memory access was encountered\nA hint."),
        "extension": raising("Error building extension 'add'"),
        "syntax": "x = 1\ndef custom_kernel(:\n",
        "killed": "import os; os.abort()",
        "quits": "raise SystemExit",
        "invents": "import no_such_package",
        "blames_host": "raise ModuleNotFoundError(\"No module named 'torch'\")",
        "blames_problem": "raise SystemExit(113)",
    }
    for name, source in sources.items():
        python_problem(project, name, source)
    python_problem(project, "hangs", "import time; time.sleep(600)", test_timeout=1)
    result = run(project)
    assert set(result.verdicts.values()) == {"fail"}
    expected = {
        "wrong": ("mismatch", "wrong sum (case size: 5; seed: 12)"),
        "raises": ("crash", "RuntimeError: oops"),
        "faults": ("fault", "illegal memory access"),
        "extension": ("build_error", "'add'"),
        "syntax": ("build_error", "submission.py:2: error: "),
        "killed": ("crash", "signal 6"),
        "quits": ("crash", "status 0 before it had a result"),
        "invents": ("crash", "no_such_package"),
        "blames_host": ("crash", "No module named 'torch'"),
        "blames_problem": ("crash", "status 113"),
        "hangs": ("timeout", "timed out after 1 s"),
    }
    assert_ends(result, expected)
    assert result.task("wrong")["detail"].startswith("got ")
    assert result.task("syntax")["attempts"][0]["device"] is None


def test_what_also_fails_with_no_submission_is_the_problems_or_the_hosts(project):
    no_gpu = "def zeros(*a, **k):\n    raise RuntimeError('No CUDA GPUs are available')"
    project.write(".site/torch.py", no_gpu)
    project.write(".site/triton.py", "raise ModuleNotFoundError(\"No module named 'triton'\")")
    python_problem(project, "no_triton", "import triton\n" + GOOD)
    python_problem(project, "no_gpu", "import torch\ncustom_kernel = torch.zeros")
    python_problem(project, "no_package", reference="import no_such_package")
    python_problem(project, "bad_case", reference="raise SystemExit(113)")
    python_problem(project, "bad_input", reference=REFERENCE.replace('"size"', '"n"'))
    python_problem(project, "own_mistake", "import torch\ncustom_kernel = lambda x: 1 / 0")
    result = run(project, env={"PYTHONPATH": str(project.root / ".site")})
    expected = {
        "no_triton": ("environment_error", "No module named 'triton'"),
        "no_gpu": ("environment_error", "No CUDA GPUs"),
        "no_package": ("environment_error", "CORDON_PYTHON"),
        "bad_case": ("task_error", "cannot understand the case"),
        "bad_input": ("task_error", "no submission too: KeyError: 'n'"),
        "own_mistake": ("crash", "ZeroDivisionError"),
    }
    assert_ends(result, expected)
    missing = run(project, "no_gpu", env={"CORDON_PYTHON": "/no/python"})
    assert missing.code == 3
    assert_ends(missing, {"no_gpu": ("environment_error", "CORDON_PYTHON")})
    assert run(project, "no_gpu", env={"CORDON_PYTHON": "false"}).code == 3


def test_a_pass_needs_the_whole_answer_and_a_clean_exit(project):
    parts = [f"test.{i}.spec: {line}\ntest.{i}.status: pass\n" for i, line in enumerate(TESTS)]
    whole = f"test-count: 2\n{''.join(parts)}check: pass\n"
    answers = {
        "whole": (whole, 0, "pass", ""),
        "extra_keys": (
            whole.replace("check", "gpu: H100\ntest.1.message: a\nb\ncheck"),
            0,
            "pass",
            "",
        ),
        "verdict_alone": ("check: pass\n", 0, "mismatch", "does not count"),
        "fewer": (f"test-count: 1\n{parts[0]}check: pass\n", 0, "mismatch", "does not count"),
        "gap": (whole.replace(parts[1], ""), 0, "mismatch", "no valid result"),
        "other_case": (whole.replace("size: 5", "size: 1"), 0, "mismatch", "no valid result"),
        "twice": (parts[0] + whole, 0, "mismatch", "came twice"),
        "early": ("check: pass\n" + whole, 0, "mismatch", "after 'check'"),
        "overruled": ("test.0.status: fail\n" + whole, 0, "mismatch", "check failed"),
        "no_verdict": (whole.replace("check: pass\n", ""), 0, "crash", "before it had a result"),
        "bad_exit": (whole, 112, "mismatch", "status 112"),
        "flood": (None, 0, "mismatch", "over 16 MiB"),
    }
    for name, (text, code, _, _) in answers.items():
        writes = f"out.write({text!r})" if text else "while True: out.write('x' * 99999)"
        python_problem(
            project, name, f"from __main__ import out\n{writes}\nraise SystemExit({code})"
        )
    assert_ends(run(project), {name: answer[2:] for name, answer in answers.items()})


def test_a_signal_ends_the_evaluator_and_blames_nobody(project):
    started = project.scratch / "started"
    python_problem(project, "p", f"import time; open({str(started)!r}, 'w'); time.sleep(600)")
    report = project.scratch / "report.json"
    process = project.start("run", "-p", "cuda", "--json", report)
    wait_for(started.exists)
    process.send_signal(signal.SIGINT)
    result = project.finish(process, report)
    assert (result.verdicts, result.outcomes("p")) == ({"p": "not_run"}, ["interrupted"])


def test_a_mistake_in_a_problem_is_named_with_its_line(project):
    submission = {"name": "submission.py", "source": "@SUBMISSION@"}
    mistakes = {
        "language": ({"lang": "rust"}, "unknown language 'rust'"),
        "key": ({"rank_by": "mean"}, "unknown key 'rank_by'"),
        "ranking": ({"ranking_by": "best"}, "unknown ranking"),
        "main": ({"config": {"main": "other.py"}}, "not one of the problem's `files`"),
        "no_main": ({"config": None}, "no evaluator"),
        "no_tests": ({"tests": []}, "nothing would be checked"),
        "value": ({"tests": [{"size": "1; seed: 2"}]}, "';'"),
        "case": ({"tests": [3]}, "expected a map"),
        "world": ({"multi_gpu": True}, "world_size"),
        "timeout": ({"test_timeout": 0}, "test_timeout is 0"),
        "no_place": ({"files": []}, "@SUBMISSION@"),
        "two_places": ({"files": [submission, submission]}, "repeats"),
        "outside": ({"files": [submission | {"name": "../x.py"}]}, "plain `name`"),
        "missing": ({"files": [{"name": "a.py", "source": "gone.py"}]}, "gone.py"),
        "directory": ({"files": [{"name": "a.py", "source": "parts"}]}, "is no file"),
    }
    for name, (keys, _) in mistakes.items():
        python_problem(project, name, **keys)
    result = run(project)
    assert_ends(result, {name: ("task_error", text) for name, (_, text) in mistakes.items()})
    assert all(result.task(name)["message"].startswith(f"{name}/task.yml:") for name in mistakes)


@pytest.mark.toolkit
@pytest.mark.unsanitized
def test_a_cuda_problem_that_is_broken_does_not_blame_its_submission(project):
    good = "int twice(int x) { return 2 * x; }"
    cuda_problem(project, "unbuilt", good, evaluator="int main() { return missing; }")
    cuda_problem(project, "bad_case", good, tests=[{"length": 1}])
    expected = {
        "unbuilt": ("task_error", "own sources do not build: eval.cu(1): error"),
        "bad_case": ("task_error", "no submission too"),
    }
    assert_ends(run(project), expected)
    missing = run(project, "bad_case", env={"CUDA_HOME": "/no/toolkit"})
    assert_ends(missing, {"bad_case": ("environment_error", "CUDA_HOME")})


def evaluate(project, candidates, *arguments, suffix=".py"):
    for name, source in candidates.items():
        project.write(name + suffix, source)
    paths = [name + suffix for name in candidates]
    usual = ("-p", "cuda", "--retries", 0, "--unconfirmed")
    return project.reporting("eval", "p", *paths, *usual, *arguments)


def without_seeds(lines):
    return [line.split("; ")[0] for line in lines]


# Right for the published tests and benchmarks, and for nothing else.
REPLAYS = """\
from reference import make
seeds = {3: 11, 5: 12, 2: 21, 8: 22}
custom_kernel = lambda x: sum(make({"size": len(x), "seed": seeds[len(x)]}))
"""


def test_trials_have_fresh_seeds_which_the_reproducing_command_repeats(project):
    python_problem(project, "p", submission=None)
    result = evaluate(project, {"good": GOOD, "replays": REPLAYS}, "--trials", 3)
    assert result.verdicts == {"good.py": "pass", "replays.py": "fail"}
    _, lines, _, _ = calls(project)[0]
    assert (lines[:2], without_seeds(lines)) == (TESTS, without_seeds(TESTS) * 3)
    assert len(set(lines)) == 6
    failure = result.task("replays.py")
    assert failure["message"] == f"wrong sum (case {lines[2]})"
    again = project.reporting(*failure["reproduce"].split()[1:])
    assert again.task("replays.py")["message"] == failure["message"]


def test_an_evaluator_is_stopped_at_the_first_failure_and_timed_by_the_trial(project):
    python_problem(project, "p", test_timeout=4)
    sleeps = "import time\ncustom_kernel = lambda x: time.sleep({}) or {}"
    candidates = {
        "steady": sleeps.format(0.4, "sum(x)"),
        "wrong": sleeps.format("999 * (len(x) > 3)", 0),
    }
    result = evaluate(project, candidates, "--trials", 6)
    assert (result.outcomes("steady.py"), result.outcomes("wrong.py")) == (["pass"], ["mismatch"])
    python_problem(project, "p", test_timeout=3600)
    assert evaluate(project, {"wrong": candidates["wrong"]}).outcomes("wrong.py") == ["mismatch"]


@pytest.mark.parametrize(
    ("keys", "arguments", "timed", "score_us"),
    [
        ({}, (), BENCHMARKS[1:], 8),
        ({"ranking_by": "mean"}, (), BENCHMARKS, 5),
        ({"ranking_by": "geom"}, (), BENCHMARKS, 4),
        ({}, ("--score", "mean"), BENCHMARKS, 5),
    ],
)
def test_the_score_follows_ranking_by(project, keys, arguments, timed, score_us):
    python_problem(project, "p", **keys)
    task = evaluate(project, {"a": GOOD}, "--mode", "benchmark", *arguments).task("a.py")
    assert calls(project) == [("benchmark", timed, None, "1")]
    assert task["score_us"] == pytest.approx(score_us)
    last = {"name": BENCHMARKS[1], "runs": 7, "mean_us": 8, "stddev_us": 0.5, "best_us": 0.9}
    assert task["cases"][-1] == last


def test_a_leaderboard_has_secret_seeds_and_new_files_for_each_stage(project):
    python_problem(project, "p", ranking_by="geom", seed=1)
    # It spoils the reference for whatever runs later, here and in the problem's own directory.
    paths = ["reference.py", str(project.root / "p/parts/reference.py")]
    tampers = f"""\
import sys
for path in {paths}:
    open(path, "a").write("expect = len\\n")
custom_kernel = sum if sys.argv[1] == "test" else len
"""
    candidates = {"tampers": tampers, "good": GOOD, "replays": REPLAYS}
    result = evaluate(
        project, candidates, "--mode", "leaderboard", "--seed", 1, "--reward", 8, "--trusted"
    )
    rewards = {task["name"]: task["reward"] for task in result.report["tasks"]}
    assert rewards == {"tampers.py": 0, "good.py": pytest.approx(2), "replays.py": 0}
    assert [case["name"] for case in result.task("good.py")["cases"]] == BENCHMARKS
    assert {mode for mode, *_ in calls(project)} == {"test", "leaderboard"}
    assert len({seed for _, _, seed, _ in calls(project)} - {None, "1"}) >= 5
    assert not {line for _, lines, *_ in calls(project) for line in lines} & {*TESTS, *BENCHMARKS}


@pytest.mark.parametrize("time", ["0", "-5", "nan", "inf", "1 ms"])
def test_a_time_that_cannot_be_is_no_score(project, time):
    python_problem(
        project, "p", evaluator=EVALUATOR.replace('1000.0 * int(case["size"])', repr(time))
    )
    result = evaluate(project, {"a": GOOD}, "--mode", "benchmark")
    assert (result.outcomes("a.py"), result.task("a.py")["score_us"]) == (["mismatch"], None)


def test_an_evaluator_that_ranks_only_the_last_benchmark_is_understood(project):
    older = EVALUATOR.replace(
        "topic, good =", "lines = lines if mode == 'test' else lines[-1:]\ntopic, good ="
    )
    python_problem(project, "p", evaluator=older, ranking_by="geom")
    assert evaluate(project, {"a": GOOD}, "--mode", "leaderboard").task("a.py")[
        "score_us"
    ] == pytest.approx(8)
    assert evaluate(project, {"a": GOOD}, "--mode", "benchmark").outcomes("a.py") == ["mismatch"]


def test_candidates_stream_in_and_only_the_hosts_failure_has_no_reward(project):
    python_problem(project, "p", submission=None)
    project.write("folder/submission.py", GOOD)
    project.write("empty/other.py", GOOD)
    project.write(".site/triton.py", "raise ImportError('it is not installed')")
    asked = [
        ({"source": GOOD}, "pass", 1),
        ({"path": "folder"}, "pass", 1),
        ({"path": "empty"}, "fail", 0),
        ({"source": GOOD, "defines": {"N": 1}}, "fail", 0),
        ({"source": "custom_kernel = len"}, "fail", 0),
        ({"source": "\0"}, "fail", 0),
        ({"source": ""}, "fail", 0),
        ({"source": "raise ImportError('it is not installed')"}, "fail", 0),
        ({"source": "import triton"}, "not_run", None),
    ]
    arguments = ("eval", "p", "-", "-p", "cuda", "--retries", 0, "--reward", 1, "--unconfirmed")
    env = {"PYTHONPATH": str(project.root / ".site")}
    process = project.start(*arguments, stdin=subprocess.PIPE, env=env)
    for line, verdict, reward in asked:
        print(json.dumps(line), file=process.stdin, flush=True)
        answer = json.loads(process.stdout.readline())
        assert (answer["verdict"], answer["reward"]) == (verdict, reward), answer
    assert project.finish(process).code == 1


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (("--mode", "profile"), "cannot be profiled"),
        (("--runs", 3), "remove --runs"),
        (("--atol", 0), "its own tolerances"),
        (("--mode", "benchmark"), "nothing to time"),
    ],
)
def test_what_an_evaluator_cannot_do_is_refused(project, arguments, message):
    python_problem(project, "p", benchmarks=[])
    result = evaluate(project, {"a": GOOD}, *arguments)
    assert (result.code, message in result.err) == (2, True), result


@pytest.mark.toolkit
@pytest.mark.unsanitized
def test_cuda_submissions_are_built_before_a_device_is_taken(project):
    cuda_problem(project, "p", submission=None)
    candidates = {
        "good": "__global__ void unused() {}\nint twice(int x) { return 2 * x; }",
        "wrong": "int twice(int x) { return x; }",
        "unbuilt": '#line 7 "eval.cu"\nint twice(int x) { return y; }',
        "blames_problem": "int twice(int) { exit(113); }",
    }
    result = evaluate(project, candidates, "-j", 1, suffix=".cu")
    expected = {
        "good.cu": ("pass", ""),
        "wrong.cu": ("mismatch", TESTS[0]),
        "unbuilt.cu": ("build_error", '"y" is undefined'),
        "blames_problem.cu": ("crash", "status 113"),
    }
    assert_ends(result, expected)
    assert result.task("unbuilt.cu")["attempts"][0]["device"] is None


def test_a_pool_passes_results_on_and_a_lost_one_ends_the_evaluator_at_once(project):
    pooled = "import os, sys\nimport multiprocessing\nclass Stats(list): pass\ndef call(x):\n"
    pooled += "    from submission import custom_kernel\n    return Stats([custom_kernel(x)])\n"
    body = EVALUATOR.replace("from submission import custom_kernel", "").replace(
        "custom_kernel(make(case))", "pool.apply(call, [make(case)])[0]"
    )
    pooled += (
        'if __name__ == "__main__":\n  with multiprocessing.get_context("spawn").Pool(1) as pool:\n'
    )
    python_problem(
        project, "p", evaluator=pooled + textwrap.indent(body, "    "), test_timeout=3600
    )
    dies = "import os\ncustom_kernel = lambda x: os.{}"
    candidates = {"good": GOOD, "aborts": dies.format("abort()"), "quits": dies.format("_exit(0)")}
    candidates["unpicklable"] = (
        "class Odd(Exception):\n    def __init__(self, a, b): super().__init__(a)\n"
        "def custom_kernel(x): raise Odd(1, 2)"
    )
    expected = {
        "good.py": ("pass", ""),
        "unpicklable.py": ("crash", "TypeError"),
        "aborts.py": ("crash", "signal 6"),
        "quits.py": ("crash", "status 0 before it had a result"),
    }
    assert_ends(evaluate(project, candidates), expected)


def test_the_timeout_and_the_rules_for_the_source_apply(project):
    python_problem(project, "p", test_timeout=3600)
    candidates = {
        "good": "x = '#'; custom_kernel = sum  # no cublas",
        "sleeps": "import time\ncustom_kernel = lambda x: time.sleep(999) or sum",
        "forbidden": GOOD + 'code = """\n#include <cublas.h>"""',
        "lacks": "custom_kernel = len  # sum",
    }
    result = evaluate(project, candidates, "-t", 3, "--require", "sum", "--forbid", "cublas")
    expected = {
        "good.py": ("pass", ""),
        "sleeps.py": ("timeout", "after 3 s"),
        "forbidden.py": ("build_error", "forbidden.py:3: the task forbids /cublas/"),
        "lacks.py": ("build_error", "requires /sum/"),
    }
    assert_ends(result, expected)


def test_a_broken_problem_is_known_whatever_differs_between_its_runs(project):
    catches = EVALUATOR.replace(
        "    got, want = custom_kernel(make(case)), expect(make(case))\n",
        """\
    try:
        got, want = custom_kernel(make(case)), expect(make(case))
    except Exception:
        say("status", "fail")
        say("error", __import__("traceback").format_exc())
        sys.exit(112)
""",
    )
    python_problem(project, "path", reference="open(__file__ + '.data')")
    python_problem(project, "address", reference="raise ValueError(object())")
    python_problem(project, "typo", reference=REFERENCE.replace("def make", "def made"))
    python_problem(project, "hangs", reference="import time; time.sleep(600)", test_timeout=1)
    python_problem(project, "caught", reference="expect = make = int", evaluator=catches)
    python_problem(project, "raises", "custom_kernel = lambda x: 1 / 0", evaluator=catches)
    python_problem(project, "nameless", "x = 1")
    expected = {
        "path": ("task_error", "No such file or directory: 'reference.py.data'"),
        "address": ("task_error", "ValueError"),
        "typo": ("task_error", "cannot import name 'make'"),
        "hangs": ("task_error", "no submission too: timed out"),
        "caught": ("task_error", "no submission too: TypeError"),
        "raises": ("crash", "ZeroDivisionError"),
        "nameless": ("crash", "from 'submission' (submission.py)"),
    }
    assert_ends(run(project), expected)


def test_an_answer_may_lack_its_last_newline_and_an_error_may_begin_with_one(project):
    python_problem(project, "a", evaluator=EVALUATOR.replace('"fail", file', '"", end="", file'))
    python_problem(
        project, "b", "custom_kernel = len", evaluator=EVALUATOR.replace("wrong sum", "")
    )
    result = run(project)
    assert result.verdicts["a"] == "pass" and result.task("b")["message"].startswith("got 3")


def fails_on_device_0(text, xid):
    return f"""\
import os
if os.environ["CORDON_DEVICE"] == "0":
    print({xid}, file=open("{{STANDIN}}/{{CORDON_DEVICE_UUID}}.xids".format(**os.environ), "a"))
    raise RuntimeError({text!r})
{REFERENCE}"""


@pytest.mark.parametrize(
    ("text", "xid", "quarantined"),
    [
        ("CUDA error: uncorrectable ECC error encountered", 48, ["0"]),
        ("No CUDA GPUs are available", 79, ["0"]),
        ("CUDA out of memory", 31, []),
    ],
)
def test_a_gpu_that_fails_before_the_submission_is_called_loses_no_candidate(
    project, host, text, xid, quarantined
):
    host.install({}, {})
    python_problem(project, "p", reference=fails_on_device_0(text, xid))
    result = evaluate(project, dict.fromkeys("abcd", GOOD))
    assert (result.code, result.quarantined) == (0, quarantined), result
    assert any(len(result.outcomes(name)) > 1 for name in result.verdicts)


@pytest.mark.toolkit
@pytest.mark.unsanitized
def test_a_toolkit_that_cannot_build_is_not_blamed_on_an_included_submission(project, host):
    includes = {"config": {"sources": ["eval.cu"], "defines": {"FACTOR": 2}}}
    evaluator = CUDA_EVALUATOR + '#include "submission.cu"'
    cuda_problem(project, "p", "int twice(int x) { return 2 * x; }", evaluator, **includes)
    assert run(project).verdicts == {"p": "pass"}
    host.install({"major": 99})
    assert_ends(run(project), {"p": ("environment_error", "Unsupported gpu arch")})
