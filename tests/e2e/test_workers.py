"""A worker that serves many tasks keeps the output of each in that task's own log."""

import json

from harness import kernel


def speaking_task(project, name, words, factor=2):
    body = f"if (i == 0) printf({json.dumps(words)}); if (i < n) y[i] = {factor} * x[i];"
    project.kernel_task(name, kernel(body))


def run_in_one_worker(project):
    """Runs the tasks twice, so that the second time they start in order, from the cache."""
    for _ in range(2):
        run = project.run("-d", "0", "--isolation", "worker", "--jobs", 1)
    return run


def first_log(project, run, name):
    path = run.task(name)["attempts"][0].get("log")
    return path and (project.root / path).read_text()


def test_each_task_has_its_own_log_and_a_silent_one_has_none(project):
    words = {"a": "a whole line\n", "b": "no newline", "c": "", "d": "the last\n"}
    for name, text in words.items():
        speaking_task(project, name, text)
    run = run_in_one_worker(project)
    assert {name: first_log(project, run, name) for name in words} == words | {"c": None}


def test_a_failure_shows_its_own_output_and_no_other_tasks(project):
    for name in "abc":
        speaking_task(project, name, f"words of {name}\n", factor=3 if name == "c" else 2)
    run = run_in_one_worker(project)
    assert run.verdicts == {"a": "pass", "b": "pass", "c": "fail"}
    assert first_log(project, run, "c") == "words of c\n"
    assert run.out.count("words of") == run.out.count("words of c") > 0, run.out
