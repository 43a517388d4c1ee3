"""What tasks print of their environment reaches no file and no stream of cordon's."""

from harness import GOLDEN, MANIFEST, kernel

TOKEN, PASSWORD, OWN = "t0ken-9f8e7d6c", "passw0rd-1a2b3c", "0nly-in-the-manifest"
SECRETS = {"HF_TOKEN": TOKEN, "PIP_INDEX_URL": f"https://me:{PASSWORD}@example.org/simple"}

# Waits until the pipe of its standard output is empty.
UNTIL_READ = """
import fcntl, termios, time
while any(fcntl.ioctl(1, termios.FIONREAD, bytes(4))):
    time.sleep(0.01)
"""


def python_task(project, name, body):
    project.kernel_task(name, manifest=MANIFEST.replace("golden.c", "golden.py"))
    project.write(f"{name}/golden.py", f"import os\ndef compute_golden(t, p):\n    {body}\n")


def test_no_secret_reaches_a_log_the_journal_a_report_or_the_history(project):
    printing = GOLDEN.replace("{", '{ puts(getenv("HF_TOKEN")); fflush(stdout); exit(1);', 1)
    project.kernel_task("c_golden", golden="#include <stdio.h>\n#include <stdlib.h>\n" + printing)
    project.kernel_task("compiler", kernel(head=f"#error {TOKEN}"))
    python_task(project, "raises", "raise ValueError(os.environ['HF_TOKEN'])")
    python_task(project, "prints", "print(os.environ['HF_TOKEN'], flush=True); os._exit(1)")
    python_task(project, "cut", "raise ValueError('x' * 262 + os.environ['HF_TOKEN'])")
    project.kernel_task("long_line", kernel(head=f"#error {(TOKEN + ' ') * 2000}"))
    project.shell_task("own_env", 'echo "$DB_PASSWORD"; exit 1', env={"DB_PASSWORD": OWN})
    metrics = '{"tflops": 1, "config": {"%s": ["%s", "%s"]}}'
    variables = '"$HF_TOKEN" "$PIP_INDEX_URL" "$DB_PASSWORD"'
    script = f"printf '{metrics}' {variables} >&$CORDON_METRICS_FD; echo $HF_TOKEN"
    project.shell_task("metrics", script, env={"DB_PASSWORD": OWN})
    project.shell_task("passes", "env")
    project.shell_task("fails", 'env; echo "$HF_TOKEN" >&2; exit 1')
    project.shell_task("builds", "true", build=["sh", "-c", 'echo "$PIP_INDEX_URL"; exit 1'])
    project.shell_task("url", "echo https://you:not-in-the-environment@example.org; exit 1")
    project.write("until_read.py", UNTIL_READ)
    halves = f"printf {TOKEN[:7]}; $CORDON_PYTHON ../until_read.py || exit 0; printf {TOKEN[7:]}"
    project.shell_task("split", f"{halves}; exit 1")
    project.shell_task("floods", 'yes "$HF_TOKEN padding" | head -n 300000; exit 1')
    out = project.scratch / "out"
    formats = [word for f in ("junit", "html", "trace", "json") for word in (f"--{f}", out / f)]
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(out / "summary")}
    arguments = ("-p", "cudasim", "--retries", "0", "--out", out, "--state", out / "state")
    run = project.cordon("run", *arguments, *formats, env=SECRETS | github)
    assert "2 passed, 12 failed" in run.out and "::error" in run.out, run

    written = {path.name: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert {"journal.jsonl", "state.db", "summary", "junit", "html", "trace"} <= set(written)
    for name, content in (written | {"streams": repr(run).encode()}).items():
        for part in (TOKEN[:6], TOKEN[-6:], PASSWORD, OWN, "not-in-the-environment"):
            assert part.encode() not in content, name
    for task in project.reporting("report", out).report["tasks"]:
        attempt = task["attempts"][0]
        log = (out / attempt["log"]).read_text() if attempt["log"] else ""
        assert "***" in task["message"] + (task["detail"] or "") + log, task


def test_tasks_and_their_patterns_still_see_a_secret(project):
    project.shell_task("wants", 'echo "$HF_TOKEN"', pass_regex=f"^{TOKEN}$")
    project.shell_task("forbids", 'echo "$HF_TOKEN"', fail_regex="t0ken-\\w+")
    project.shell_task(TOKEN, "true")
    verdicts = project.run(env=SECRETS).verdicts
    assert verdicts == {"wants": "pass", "forbids": "fail", TOKEN: "pass"}


def test_a_secret_on_the_command_line_is_not_stored_and_must_be_repeated_to_resume(project):
    project.shell_task("t", "true", tags=["quick"])
    tags = ("--tag", "quick", "--tag", TOKEN)
    assert project.run("--out", "out", *tags, env=SECRETS).code == 0
    assert TOKEN not in (project.root / "out/journal.jsonl").read_text()
    refused = project.cordon("run", "--resume", "out", env=SECRETS)
    assert refused.code == 2 and "give that option again" in refused.err
    assert project.cordon("run", "--resume", "out", *tags, env=SECRETS).code == 0


def test_a_quarantines_reason_is_stored_without_its_secrets(project):
    places = ("-p", "cudasim", "--state", "state")
    added = project.cordon(
        "quarantine", "add", "0", *places, "--reason", f"see {TOKEN}", env=SECRETS
    )
    assert added.code == 0, added
    stored = (project.root / "state/state.db").read_bytes()
    assert b"see ***" in stored and TOKEN.encode() not in stored


def test_list_hides_secrets_in_the_errors_and_skips_of_manifests(project):
    project.shell_task("broken", "true", timeout=TOKEN)
    project.shell_task("skipped", "true", requires={"programs": [TOKEN]})
    run = project.reporting("list", "-p", "cudasim", env=SECRETS)
    broken, skipped = run.report["tasks"]
    assert "'***' is not a duration" in broken["error"] and "***" in skipped["skip"], run
    assert run.out.count("***") == 2 and TOKEN not in run.out + run.err + str(run.report), run
