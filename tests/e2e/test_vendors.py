"""`eval --remote modal:GPU` and `together:NAME`, with the vendors' real clients against mocks."""

import json
import signal
import sys

import pytest
import tomllib
from candidates import BROKEN, RIGHT, WRONG, outcome
from harness import BUILD, kernel, wait_for
from vendors import CLIENT, DEPLOY, point_clients_at

pytestmark = pytest.mark.unsanitized

# Evaluates a right kernel under each name, at once, and prints what a trainer would get.
TRAINER = """\
import asyncio, importlib, json, pathlib, sys
import cordon

async def main(address, *names):
    if address.startswith("modal:"):
        # So that polls also end with no result.
        importlib.import_module("cordon.on_modal").WAIT_SECONDS = 0.5
    client = cordon.AsyncClient(address, patience=0.3)
    source = pathlib.Path("right.cu").read_text()
    results = await asyncio.gather(*(
        client.evaluate(pathlib.Path("task"), source, name=name, reward=5,
                        deadline=3 if name in ("waits", "stuck") else 200)
        for name in names))
    print(json.dumps({name: [r.state, r.reward, r.message] for name, r in zip(names, results)}))

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.fixture(params=["modal", "together"])
def vendor(request, project):
    # Loading Modal's messages would slow down the collection of every other test.
    if request.param == "modal":
        from vendor_modal import MockModal as Mock
    else:
        from vendor_together import MockTogether as Mock
    project.kernel_task("task")
    mock = Mock(project)
    yield mock
    mock.close()


def candidates(project, sources):
    for name, source in sources.items():
        project.write(name, source)
    return list(sources)


def check_verdicts(project, vendor):
    """The verdicts are those of a local run, and a failure of the vendor's has no reward."""
    # Its log is too large to travel in a vendor's queue.
    loud = kernel(f'if (i < n) y[i] = 2 * x[i], printf("{"loud " * 20}\\n");', "#include <cstdio>")
    judged = {"right.cu": RIGHT, "wrong.cu": WRONG, "broken.cu": BROKEN, "loud.cu": loud}
    judged |= {"outage.cu": RIGHT, "expires_once.cu": RIGHT}
    lost = {
        "times_out.cu": "timeout of 1800s",
        "raises.cu": "disk is full",
        "forgotten.cu": "no longer has the result",
    }
    names = candidates(project, judged | dict.fromkeys(lost, RIGHT))
    # Nothing in the user's directory may be imported in place of a library.
    project.write("json.py", "raise SystemExit('a candidate was imported')")
    run = project.reporting("eval", "task", *names, "--reward", 5, "--remote", vendor.address)
    (project.root / "json.py").unlink()
    assert run.code == 1, run
    rewards = {name: run.task(name)["reward"] for name in names}
    assert rewards == dict.fromkeys(judged, 5) | {"wrong.cu": 0, "broken.cu": 0} | dict.fromkeys(
        lost
    ), run
    assert outcome(run.task("wrong.cu")) == "mismatch"
    assert "broken.cu:5:" in run.task("broken.cu")["message"]
    for name, reason in lost.items():
        assert run.verdicts[name] == "not_run" and reason in run.task(name)["message"]
    assert vendor.calls["outage.cu", "poll"] > 1 and vendor.calls["expires_once.cu", "link"] > 1
    assert "could not cancel" not in run.err
    logs = (project.root / ".cordon").rglob("*.log")
    assert max(log.read_text().count("loud ") for log in logs) >= 100000
    assert vendor.calls["loud.cu", "link"]


def check_ctrl_c(project, vendor):
    names = candidates(project, {"waits.cu": RIGHT, "stuck.cu": RIGHT})
    report = project.scratch / "stopped.json"
    options = ("--reward", 5, "--remote", vendor.address, "--json", report)
    process = project.start("eval", "task", *names, *options)
    wait_for(lambda: set(names) <= {job.name for job in list(vendor.jobs.values())})
    process.send_signal(signal.SIGINT)
    run = project.finish(process, report)
    assert run.code == 130, run
    assert [run.task(name)["reward"] for name in names] == [None, None]
    assert vendor.named("waits.cu").state == "canceled"
    assert f"could not cancel job {vendor.named('stuck.cu').id} of stuck.cu" in run.err
    assert run.err.count("could not cancel") == 1


def check_python_client(project, vendor):
    path = {"PYTHONPATH": f"{project.env['PYTHONPATH']}:{CLIENT}"}
    names = ("right", "expires_always", "waits", "stuck")
    run = project.cordon("-c", TRAINER, vendor.address, *names, program=sys.executable, env=path)
    assert run.code == 0, run
    results = json.loads(run.out)
    assert {name: result[:2] for name, result in results.items()} == {
        "right": ["done", 5],
        "expires_always": ["failed", None],
        "waits": ["expired", None],
        "stuck": ["expired", None],
    }
    assert "Request has expired" in results["expires_always"][2]
    assert vendor.named("waits").state == "canceled" and vendor.named("stuck").id in run.err


def test_a_deployment_evaluates_and_its_failures_are_never_the_candidates(project, vendor):
    # These share one deployment, because each start of a vendor's client takes about a second.
    vendor.deploy()
    check_verdicts(project, vendor)
    check_ctrl_c(project, vendor)
    check_python_client(project, vendor)
    if vendor.address.startswith("modal:"):
        assert vendor.gpus == {"H200"} and b"the wheel" in vendor.files.values()
        assert "RUN python -m pip install /wheel/cordon-0-py3-none-any.whl" in vendor.dockerfile


WORKER = """\
import asyncio, json
from cordon.worker import Worker, pack_job

worker = Worker()
for step in range(2):
    status = json.loads(asyncio.run(worker.run(pack_job({"problem": "task", "source": ""}, False))))
    print(status["result"]["verdict"], status["result"]["reward"], worker.has_lost_devices)
    worker.server.kill()
    worker.server.wait()
"""


def test_a_container_restarts_its_server_and_notices_that_its_gpu_is_dead(project):
    project.kernel_task("task")
    options = f"-p cudasim -d 0 --sim-fault 0:ecc --problems {project.root}"
    env = {"PATH": f"{BUILD / 'bin'}:{project.env['PATH']}", "PYTHONPATH": str(CLIENT)}
    script = WORKER.replace('""', repr(RIGHT))
    env["CORDON_SERVE_OPTIONS"] = options
    run = project.cordon("-c", script, program=sys.executable, env=env)
    assert (run.code, run.out) == (0, "not_run None True\n" * 2), run


@pytest.mark.parametrize("mistake", ["not found", "is invalid"])
def test_a_missing_deployment_or_a_wrong_key_is_refused(project, vendor, mistake):
    project.write("right.cu", RIGHT)
    keys = dict.fromkeys(["MODAL_TOKEN_SECRET", "TOGETHER_API_KEY"], "wrong-key")
    command = ("eval", "task", "right.cu", "--remote", vendor.address)
    run = project.cordon(*command, env=keys if mistake == "is invalid" else {})
    assert run.code == 2 and mistake in run.err and "Traceback" not in run.err, run


@pytest.mark.parametrize("name", ["modal", "together"])
def test_a_missing_client_is_refused_with_the_remedy(project, name):
    project.kernel_task("task")
    project.write("right.cu", RIGHT)
    python = project.write("bare", f'#!/bin/sh\nexec {sys.executable} -E -S "$@"\n')
    python.chmod(0o755)
    command = ("eval", "task", "right.cu", "--remote", f"{name}:x")
    run = project.cordon(*command, env={"CORDON_PYTHON": str(python)})
    assert run.code == 2 and f"pip install {name}" in run.err, run


def test_togethers_tool_reads_every_key_of_the_deployment_file(project):
    """It drops an unknown key without a word."""
    point_clients_at(project, "http://127.0.0.1:0")
    code = """import dataclasses, json
from together.lib.cli.api.beta.jig.jig import JigConfig
print(json.dumps(dataclasses.asdict(JigConfig.find().deploy)))"""
    run = project.cordon("-c", code, program=sys.executable, cwd=DEPLOY)
    written = tomllib.loads((DEPLOY / "jig.toml").read_text())["deploy"]
    assert run.code == 0 and written.items() <= json.loads(run.out).items(), run
    grace = f"TERMINATION_GRACE_PERIOD_SECONDS={written['termination_grace_period_seconds']}\n"
    assert grace in (DEPLOY / "Dockerfile").read_text()
