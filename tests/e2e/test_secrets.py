"""What tasks print of their environment reaches no file and no stream of cordon's."""

from harness import GOLDEN, MANIFEST, kernel

TOKEN, PASSWORD = "t0ken-9f8e7d6c", "passw0rd-1a2b3c"
SECRETS = {"HF_TOKEN": TOKEN, "PIP_INDEX_URL": f"https://me:{PASSWORD}@example.org/simple"}


def python_task(project, name, body):
    project.kernel_task(name, manifest=MANIFEST.replace("golden.c", "golden.py"))
    project.write(f"{name}/golden.py", f"import os\ndef compute_golden(t, p):\n    {body}\n")


def test_no_secret_reaches_a_log_the_journal_a_report_or_the_history(project):
    printing = GOLDEN.replace("{", '{ puts(getenv("HF_TOKEN")); fflush(stdout); exit(1);', 1)
    project.kernel_task("c_golden", golden="#include <stdio.h>\n#include <stdlib.h>\n" + printing)
    project.kernel_task("compiler", kernel(head=f"#error {TOKEN}"))
    python_task(project, "raises", "raise ValueError(os.environ['HF_TOKEN'])")
    python_task(project, "prints", "print(os.environ['HF_TOKEN'], flush=True); os._exit(1)")
    project.shell_task("passes", "env")
    project.shell_task("fails", 'env; echo "$HF_TOKEN" >&2; exit 1')
    project.shell_task("builds", "true", build=["sh", "-c", 'echo "$PIP_INDEX_URL"; exit 1'])
    project.shell_task("url", "echo https://you:not-in-the-environment@example.org; exit 1")
    project.shell_task("split", f"printf {TOKEN[:7]}; sleep 0.1; printf {TOKEN[7:]}; exit 1")
    project.shell_task("floods", 'yes "$HF_TOKEN padding" | head -n 300000; exit 1')
    out = project.scratch / "out"
    formats = [word for f in ("junit", "html", "trace", "json") for word in (f"--{f}", out / f)]
    github = {"GITHUB_ACTIONS": "true", "GITHUB_STEP_SUMMARY": str(out / "summary")}
    arguments = ("-p", "cudasim", "--retries", "0", "--out", out, "--state", out / "state")
    run = project.cordon("run", *arguments, *formats, env=SECRETS | github)
    assert "1 passed, 9 failed" in run.out and "::error" in run.out, run

    written = {path.name: path.read_bytes() for path in out.rglob("*") if path.is_file()}
    assert {"journal.jsonl", "state.db", "summary", "junit", "html", "trace"} <= set(written)
    for name, content in (written | {"streams": repr(run).encode()}).items():
        for part in (TOKEN[:6], TOKEN[-6:], PASSWORD, "not-in-the-environment"):
            assert part.encode() not in content, name
    for task in project.reporting("report", out).report["tasks"]:
        (attempt,) = task["attempts"]
        log = (out / attempt["log"]).read_text() if attempt["log"] else ""
        assert "***" in task["message"] + (task["detail"] or "") + log, task


def test_tasks_and_their_patterns_still_see_a_secret(project):
    project.shell_task("wants", 'echo "$HF_TOKEN"', pass_regex=f"^{TOKEN}$")
    project.shell_task("forbids", 'echo "$HF_TOKEN"', fail_regex="t0ken-\\w+")
    project.shell_task(TOKEN, "true")
    verdicts = project.run(env=SECRETS).verdicts
    assert verdicts == {"wants": "pass", "forbids": "fail", TOKEN: "pass"}
