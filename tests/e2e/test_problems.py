"""GPU MODE problem directories as tasks, on a stand-in GPU."""

import ast
import signal

import pytest
from harness import wait_for
from problems import GOOD, REFERENCE, TESTS, cuda_problem, python_problem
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
