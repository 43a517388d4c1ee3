"""What command tasks measure, and the limits on it."""

import json

import pytest

REPORT = 'cat metrics >&"$CORDON_METRICS_FD"'


def measuring(project, name, written, limits=None, script=REPORT, **keys):
    project.write(f"{name}/metrics", written)
    project.shell_task(name, script, metrics=limits, **keys)


def test_metrics_within_their_limits_pass_and_are_kept_in_the_journal(project):
    metrics = {"rate": 5, "gemm": {"f16.error": 0.25, "shape": [1, 2]}, "gpu": "é"}
    limits = {"rate": {"min": 5, "max": 5}, "gemm.f16.error": {"max": "1 / 4.0"}}
    measuring(project, "limited", json.dumps(metrics, indent=2), limits)
    measuring(project, "free", '{"a": 1}', script="cat metrics >/dev/fd/$CORDON_METRICS_FD")
    project.shell_task("silent", "true")
    run = project.run("--out", project.scratch / "out")
    assert run.code == 0, run
    for found in (run, project.reporting("report", project.scratch / "out")):
        assert found.task("limited")["attempts"][0]["metrics"] == metrics
        assert found.task("free")["attempts"][0]["metrics"] == {"a": 1}
        assert "metrics" not in found.task("silent")["attempts"][0]


def test_a_metric_that_is_missing_malformed_or_outside_its_limit_fails(project):
    cases = {
        "low": ('{"x": 0.999}', "'x' is 0.999, below its min of 1"),
        "high": ('{"x": 3}', "'x' is 3, above its max of 2"),
        "nothing": ("", "'x' was not reported"),
        "other": ('{"y": 1}', "'x' was not reported"),
        "text": ('{"x": "1"}', "'x' is not a number"),
        "null": ('{"x": null}', "'x' is not a number"),
        "nan": ('{"x": NaN}', "not valid JSON"),
        "cut": ('{"x": 1', "not valid JSON"),
        "two": ('{"x": 1}\n{"x": 1}', "not valid JSON: line 2"),
        "repeated": ('{"x": 9, "x": 1}', "duplicate"),
        "bytes": (b'{"x": 1, "\xff": 1}', "not valid JSON"),
        "list": ("[1]", "not a JSON object"),
        "deep": ('{"x": 1, "y": ' + "[" * 32 + "]" * 32 + "}", "nested more than 32"),
        "large": ('{"x": 1}' + " " * (3 << 20), "over 1 MiB"),
    }
    for name, (written, _) in cases.items():
        measuring(project, name, written, {"x": {"min": 1, "max": 2}})
    measuring(project, "unlimited", "rate=3")
    run = project.run("--retries", 0)
    for name, (_, message) in (cases | {"unlimited": ("", "not valid JSON")}).items():
        assert run.outcomes(name) == ["mismatch"], name
        assert run.task(name)["message"].startswith(f"{name}/task.yaml:1: ")
        assert message in run.task(name)["message"]
    assert run.task("high")["attempts"][0]["metrics"] == {"x": 3}


def test_every_breach_is_named_with_its_line(project):
    project.write("t/metrics", '{"a": 0, "c": "x"}')
    project.write(
        "t/task.yaml",
        f"command: [sh, -c, '{REPORT}']\nmetrics:\n  a: {{min: 1}}\n  b: {{}}\n  c: {{}}\n",
    )
    task = project.run("--retries", 0).task("t")
    assert task["message"] == "t/task.yaml:3: the metric 'a' is 0, below its min of 1"
    assert task["detail"].startswith("t/task.yaml:5: the metric 'c' is not a number")


def test_a_skip_or_crash_is_not_judged_by_its_metrics(project):
    limits = {"x": {"min": 1}}
    measuring(project, "skips", "", limits, "exit 77", skip_code=77)
    measuring(project, "crashes", '{"x": 0}', limits, f"{REPORT}; exit 1")
    run = project.run("--retries", 0)
    assert run.verdicts == {"skips": "skip", "crashes": "fail"}
    (attempt,) = run.task("crashes")["attempts"]
    assert (attempt["outcome"], attempt["metrics"]) == ("crash", {"x": 0})


@pytest.mark.parametrize(
    ("limits", "message"),
    [
        ({"x": 3}, "expected a map, such as {min: 1, max: 2}"),
        ({"x": {"mim": 3}}, "did you mean 'min'?"),
        ({"x": {"min": 2, "max": 1}}, "above its `max`"),
        ({"x": {"min": "fast"}}, "'fast'"),
        ({"x": {"min": None}}, "needs a number"),
        (["x"], "expected a map"),
    ],
)
def test_a_bad_limit_is_a_mistake_in_the_manifest(project, limits, message):
    measuring(project, "t", '{"x": 1}', limits)
    run = project.run()
    assert run.outcomes("t") == ["task_error"]
    assert message in run.task("t")["message"]


def test_a_skip_does_not_hide_a_metric_that_is_out_of_bounds(project):
    keys = {"skip_code": 2, "metrics": {"error": {"max": 1}, "speed": {"min": 1}}}
    for name, error in (("within", 0), ("beyond", 5)):
        script = f"""echo '{{"error": {error}}}' >&$CORDON_METRICS_FD; exit 2"""
        project.shell_task(name, script, **keys)
    assert project.run().verdicts == {"within": "skip", "beyond": "fail"}
