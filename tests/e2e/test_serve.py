"""`cordon serve` over plain HTTP, and `cordon eval --remote` to it."""

import base64
import contextlib
import json
import os
import re
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from candidates import BROKEN, RIGHT, WRONG, evaluate, outcome
from harness import GOLDEN, MANIFEST, kernel, wait_for
from problems import GOOD, python_problem
from service import Server
from standins import Host
from test_python import PYTHON

# It runs until it is stopped.
ENDLESS = kernel("while (*(volatile float *)x < 1e30f) {}")
LOUD = kernel('if (i == 0) printf("hello\\n"); if (i < n) y[i] = 2 * x[i];', "#include <cstdio>")


def upload(golden=GOLDEN, **more):
    files = {"task.yaml": MANIFEST, "kernel.cu": kernel(), "golden.c": golden}
    return {"path": ".", "files": files | more}


def runs_of(project):
    """The server's runs, which are the processes of `cordon eval`."""
    commands = {}
    for pid in Path("/proc").glob("[0-9]*"):
        try:
            commands[int(pid.name)] = (pid / "cmdline").read_text().split("\0")
        except OSError:
            continue
    spool = f"{project.scratch}/spool/"
    return [
        pid
        for pid, words in commands.items()
        if words[1:3] == ["eval", "--out"] and words[3].startswith(spool)
    ]


@pytest.fixture
def task(project):
    project.kernel_task("task")


def test_requests_carry_their_problems_and_options(project, task, platform):
    project.kernel_task("triple", WRONG, golden=GOLDEN.replace("2 *", "3 *"))
    with Server(project, "-p", platform, "--max-runs", 2) as server:
        requests = {
            "a/right": (LOUD, {"reward": 5}),
            "wrong": (WRONG, {"reward": 5, "seed": 1}),
            "broken": (BROKEN, {"reward": 5}),
            "other problem": (WRONG, {"problem": "triple"}),
            "tolerant": (WRONG, {"rtol": 0.6, "mode": None}),
            "timed": (RIGHT, {"mode": "benchmark", "runs": 6, "case": "other"}),
        }
        for id, (source, keys) in requests.items():
            assert server.submit(id, source, **keys)[0] == 202
        statuses = {id: server.status(id, wait=60) for id in requests}
        results = {id: status["result"] for id, status in statuses.items()}
        assert [(outcome(each), each["reward"]) for each in results.values()] == [
            ("pass", 5),
            ("mismatch", 0),
            ("build_error", 0),
            *[("pass", None)] * 3,
        ], results
        assert results["broken"]["message"].startswith("kernel.cu")
        assert [case["runs"] for case in results["timed"]["cases"]] == [6]
        assert (
            str(project.scratch) not in json.dumps(statuses) and "reproduce" not in results["wrong"]
        )

        log = results["a/right"]["attempts"][0]["log"]
        assert b"hello" in server.call("GET", f"/v1/requests/a%2Fright/files/{log}")[1]
        tensor = next(name for name in statuses["wrong"]["files"] if name.endswith(".npy"))
        content = server.call("GET", f"/v1/requests/wrong/files/{tensor}")[1]
        full = server.call("GET", "/v1/requests/wrong?full=1")[1]
        assert (
            content.startswith(b"\x93NUMPY")
            and base64.b64decode(full["contents"][tensor]) == content
        )
        assert server.call("GET", "/v1/requests/wrong/files/..%2F..%2Fspool.db")[0] == 404

        # A repeated id runs once, and cannot be given to something else.
        assert server.submit("a/right", LOUD, reward=5, priority=3) == (200, statuses["a/right"])
        assert server.submit("a/right", WRONG, reward=5)[0] == 409
        metrics = server.metrics()
        assert metrics["accepted_total"] == metrics['final_total{state="done"}'] == 6
        assert metrics['verdicts_total{verdict="fail"}'] == 2 and metrics["runs"] <= 2

        # An edit to a problem counts from the next request.
        project.write("task/golden.c", GOLDEN.replace("2 *", "3 *"))
        project.write("task/task.yaml", MANIFEST.replace("small:", "edited:"))
        edited = server.evaluate("edited", RIGHT, mode="benchmark", runs=6, case="small")
        assert edited["state"] == "refused" and "no case 'small'" in edited["result"]["message"]


def test_bad_requests_are_refused_with_the_remedy(project, task):
    good = {"problem": "task", "source": RIGHT}
    outside = project.scratch / "outside"
    mistakes = [
        (b"{", 400, "line 1 of the request"),
        (b"[" + b"0," * 200000 + b"0]", 400, "more than 100000 values"),
        (good | {"atoll": 1}, 400, "did you mean 'atol'?"),
        (good | {"mode": "fast"}, 400, "--mode: unknown name 'fast'"),
        (good | {"require": ["("]}, 400, "--require"),
        (good | {"deadline": -1}, 400, "`deadline`"),
        (good | {"platform": "cuda"}, 400, "use one of: cudasim, hipsim"),
        (good | {"id": "x" * 201}, 400, "at most 200 bytes"),
        (good | {"source": None}, 400, "give the candidate as `source`"),
        (good | {"problem": "../project/task"}, 404, "below its --problems"),
        (good | {"problem": str(project.root / "task")}, 404, "below its --problems"),
        (good | {"inputs": "../socket"}, 404, "below its --problems"),
        (good | {"problem": upload(**{"../../../../outside": ""})}, 400, "not a file's name"),
        (good | {"problem": upload(**{str(outside): ""})}, 400, "not a file's name"),
        (good | {"problem": upload(**{"kernel.cu/x": ""})}, 400, "both a file and a directory"),
        (good | {"problem": upload(x={"base64": "a b"})}, 400, "must be text"),
        (good | {"problem": upload() | {"path": ".."}}, 400, "not among its `files`"),
        (good | {"problem": upload(), "inputs": "../x.py"}, 400, "not among its `files`"),
    ]
    with Server(project, "--trusted-problems") as server:
        for body, code, remedy in mistakes:
            answer = server.call("POST", "/v1/requests", body)
            assert answer[0] == code and remedy in answer[1]["error"]["message"], answer
        assert server.call("GET", "/v1/requests/none")[0] == server.call("GET", "/")[0] == 404
        assert server.call("GET", "/v1/requests/none?wait=soon")[0] == 400
        # The answer comes though no byte of the body does.
        assert server.call("POST", "/v1/requests", **{"Content-Length": 1 << 40})[0] == 413
        assert server.call("POST", "/v1/requests", (b" " * (1 << 20) for _ in range(65)))[0] == 413
        assert server.metrics()["accepted_total"] == 0 and not outside.exists()

        stray = {"files": {"task.yaml": f"kernels: [{project.root}/task/kernel.cu]"}}
        status = server.evaluate("stray", None, candidate=stray)
        assert status["state"] == "refused" and "not among the" in status["result"]["message"]


@pytest.mark.unsanitized
def test_the_queue_is_bounded_ordered_and_can_be_left(project, task):
    def states(*ids):
        return [server.status(id)["state"] for id in ids]

    # With one job and one device, runs take 10 requests. The first of them keeps the device.
    with Server(project, "-p", "cudasim", "-d", 0, "-j", 1, "--queue", 13) as server:
        server.submit("endless", ENDLESS)
        for i in range(10):
            server.submit(str(i), RIGHT)
        server.submit("late", RIGHT, deadline=0.05)
        late = server.status("late", wait=60)
        assert (late["state"], late["result"]["reward"]) == ("expired", None)
        for id in ("urgent", "unwanted"):
            assert server.submit(id, ENDLESS, priority=9)[0] == 202
        code, answer = server.submit("one too many", RIGHT)
        assert (code, answer["error"]["code"]) == (429, "queue_full")
        assert server.headers["Retry-After"] == "1"
        assert states("8", "9", "urgent") == ["running", "queued", "queued"]

        for id in ("unwanted", "endless"):
            assert server.status(id, method="DELETE")["state"] == "cancelled"
        # The run is stopped, and in the next one the urgent request keeps the device.
        wait_for(lambda: states("urgent") == ["running"])
        assert states("8", "9") == ["running", "queued"]
        server.status("urgent", method="DELETE")
        done = [server.status(str(i), wait=60) for i in range(10)]
        assert {status["result"]["verdict"] for status in done} == {"pass"}
        assert server.status("0", method="DELETE") == done[0]


def test_work_survives_the_server_and_its_runs(project, task):
    with Server(project, "-p", "cudasim", "-d", "0-1", "--sim-fault", "1:ecc") as server:
        first = server.evaluate("first", RIGHT)
        assert server.submit("second", WRONG, reward=1)[0] == 202
        server.process.kill()
        project.finish(server.process)
        server.start()
        assert server.status("first") == first and first["result"]["verdict"] == "pass"
        assert server.status("second", wait=60)["result"]["reward"] == 0
        devices = server.call("GET", "/v1/devices")[1]["devices"]
        assert [device["state"] for device in devices] == ["healthy", "quarantined"]

        # A run that dies is replaced, and one that keeps dying blames nobody.
        server.submit("doomed", ENDLESS, reward=1)
        killed = set()
        while not server.status("doomed", wait=0.02)["final"]:
            for pid in set(runs_of(project)) - killed:
                # A run's fork has its command line for a moment, and may have gone already.
                with contextlib.suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)
                killed.add(pid)
        doomed = server.status("doomed")
        assert (doomed["state"], doomed["result"]["reward"]) == ("failed", None)
        assert server.metrics()["runs_lost_total"] == 3

        # The first signal lets accepted work finish, and the second leaves it for the next start.
        server.submit("last", RIGHT)
        assert server.stop().code == 0
        server.start()
        assert server.status("last")["result"]["verdict"] == "pass"
        server.submit("left", ENDLESS)
        server.process.terminate()
        wait_for(lambda: server.metrics()["draining"])
        assert server.submit("too late", RIGHT)[0] == 503
        assert server.stop().code == 0 and not (project.scratch / "socket").exists()
        server.options += ("--keep", "1ms")
        server.start()
        assert not server.status("left")["final"]
        wait_for(lambda: "error" in server.status("first"))
        server.status("left", method="DELETE")


def test_a_full_disk_refuses_new_work_and_loses_none(project, task):
    with Server(project, "-p", "cudasim") as server:
        server.submit("held", ENDLESS)
        wait_for(lambda: server.status("held")["state"] == "running")
        usual = resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, usual[1]))
        code, answer = server.submit("new", RIGHT)
        assert code == 503 and "make room" in answer["error"]["message"]
        assert not server.status("held", method="DELETE")["final"]
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, usual)
        assert server.status("held", wait=60)["state"] == "cancelled"
        assert "error" in server.status("new")


@pytest.mark.unsanitized
def test_addresses_tokens_and_rates(project, task):
    kept = project.write("mine/notes.txt", "mine")
    for options, message in [
        (("--listen", "8000"), "write unix:PATH, or HOST:PORT"),
        (("--listen", f"unix:{kept}"), "Address already in use"),
        (("--spool", "mine"), "holds other files"),
    ]:
        run = project.cordon("serve", *options)
        assert run.code == 2 and message in run.err and kept.read_text() == "mine", run

    with Server(project, "--trusted", "--rate", 1, listen="127.0.0.1:0") as server:
        run = project.cordon("serve", "--spool", server.spool)
        assert run.code == 2 and "another server is using" in run.err, run
        assert server.call("GET", "/metrics", Origin="http://page.invalid")[0] == 403
        assert server.call("GET", "/metrics", Host="page.invalid")[0] == 403
        codes = [server.call("POST", "/v1/requests", b"")[0] for _ in range(20)]
        assert codes[0] == 400 and 429 in codes

    pem = project.scratch / "server.pem"
    make = (
        "openssl req -x509 -newkey ed25519 -nodes -subj /CN=x -addext subjectAltName=IP:127.0.0.1"
    )
    made = subprocess.run([*make.split(), "-keyout", "-"], capture_output=True, check=True)
    pem.write_bytes(made.stdout)
    env = {"CORDON_TOKEN": "the-token\n", "SSL_CERT_FILE": str(pem)}
    with Server(
        project, "--trusted", "--certificate", pem, listen="127.0.0.1:0", env=env
    ) as server:
        command = ("eval", "task", "task/kernel.cu", "--remote", server.address)
        run = project.cordon(*command, env=env | {"CORDON_TOKEN": "another"})
        assert run.code == 2 and "token is missing or wrong" in run.err, run
        run = project.cordon(*command, env=env | {"CORDON_TOKEN": "the-token"})
        assert run.code == 0 and server.address.startswith("https:"), run


def test_an_address_beyond_loopback_needs_a_token(project):
    # In a network of its own, so that nothing could reach a server that did start.
    alone = ("unshare", "--map-root-user", "--net")
    if subprocess.run([*alone, "true"], check=False).returncode:
        pytest.skip("no user namespaces")
    run = project.cordon("serve", "--listen", "0.0.0.0:0", prefix=alone)
    assert run.code == 2 and "set CORDON_TOKEN" in run.err, run


def test_an_uploaded_problem_and_its_candidates_are_confined(project, task, platform):
    secret, mark = project.write("secret", "x"), project.scratch / "mark"
    # This golden gives wrong answers if it can reach anything of the server's.
    reached = {secret: "r", mark: "w", project.scratch / "spool/spool.db": "r"}
    tries = " || ".join(f'fopen("{path}", "{mode}")' for path, mode in reached.items())
    golden = "#include <stdio.h>\n" + GOLDEN.replace("2 * x[i]", f"({tries} ? 7 : 2) * x[i]")
    with Server(project, "-p", platform) as server:
        answer = server.submit("right", RIGHT, problem=upload(golden), trials=1, wait=60)[1]
        if "takes both user namespaces and Landlock" in str(answer):
            pytest.skip("this host cannot nest the sandbox")
        assert answer["result"]["verdict"] == "pass" and not mark.exists(), answer
        peeks = '#include "golden.c"\n' + RIGHT
        result = server.evaluate("peeks", peeks, problem=upload(golden), trials=1)["result"]
        assert outcome(result) == "build_error" and "compute_golden" not in str(result), result
        assert re.search(r"golden\.c.*(denied|not found|open)|open.*golden\.c", result["message"])
    with Server(project, "-p", platform, env={"CORDON_SANDBOX": "landlock"}) as server:
        code, answer = server.submit("refused", RIGHT, problem=upload())
        assert code == 400 and "--trusted-problems" in answer["error"]["message"]


def printed(run):
    """What a run printed, less its times and the places that differ."""
    text = re.sub(r" --remote \S+|from /\S+|\d+(\.\d+)? m?s\b", "", run.out)
    return re.sub(r"[ -]+", " ", text)


def test_a_remote_run_prints_what_a_local_one_does(project):
    project.good_tasks(1)
    project.write("cordon.yaml", "defaults: {timeout: 100}")
    project.write("lib/factor.h", "#define FACTOR 2")
    sources = {"right": '#include "../lib/factor.h"\n' + LOUD.replace("2 *", "FACTOR *")}
    sources |= {
        "wrong": WRONG,
        "broken": BROKEN,
        "peeks": '#include "../common/golden.c"\n' + RIGHT,
    }
    names = [f"tries/{name}.cu" for name in sources]
    for name, source in zip(names, sources.values()):
        project.write(name, source)
    options = (*names[:3], "--seed", 3, "--reward", 2, "--out", "out")
    local = evaluate(project, *options, "-d", 0, task="good0")
    with Server(project, "-d", 0, "--trusted-problems") as server:
        there = ("--remote", server.address)
        remote = evaluate(project, *options, *there, task="good0")
        assert printed(remote) == printed(local)
        assert remote.code == local.code == 1
        assert remote.task(names[1])["reproduce"].endswith(server.address)
        assert "hello" in Path(remote.task(names[0])["attempts"][0]["log"]).read_text()
        assert list((project.root / "out/logs").glob("1-*.tensors/*.npy"))
        assert project.cordon("report", "out").out == remote.out

        # The golden is not sent with a candidate that names it.
        run = evaluate(project, names[3], *there, task="good0")
        assert outcome(run.task(names[3])) == "build_error" and "golden.c" in run.out, run

        # Only the server has this problem, and the candidates come on standard input.
        lines = [{"id": 7, "source": RIGHT}, {"path": str(project.root / names[1])}, {"pat": 1}]
        process = project.start(
            "eval", "good0", "-", *there, cwd=project.scratch, stdin=subprocess.PIPE
        )
        out, _ = process.communicate(
            "".join(json.dumps(line) + "\n" for line in lines), timeout=120
        )
        answers = sorted(map(json.loads, out.splitlines()), key=lambda answer: answer["line"])
        assert [(each["id"], outcome(each)) for each in answers] == [
            (7, "pass"),
            (None, "mismatch"),
            (None, "task_error"),
        ]
        assert answers[0]["platform"] == "cudasim" and process.returncode == 1

        for more, message in [(("--runs", 5), "are for timing"), (("-j2",), "decides on --jobs")]:
            run = project.cordon("eval", "good0", names[0], *there, *more)
            assert run.code == 2 and message in run.err, run

        project.write("endless.cu", ENDLESS)
        process = project.start("eval", "good0", "endless.cu", *there)
        wait_for(lambda: server.metrics()["running"])
        process.send_signal(signal.SIGINT)
        assert project.finish(process).code == 130
        assert server.metrics()['final_total{state="cancelled"}'] == 1


@pytest.mark.unsanitized
def test_a_remote_run_uploads_what_a_reference_imports_and_no_secret(project):
    model = "import torch\nclass {}(torch.nn.Module):\n    def forward(self, x): return {} * x\n"
    inputs = "def get_init_inputs(): return []\ndef get_inputs(): return [torch.randn(8)]\n"
    check = "assert sorted(os.listdir(os.path.dirname(__file__))) == ['factor.py', 'ref.py']\n"
    head = f"import sys; sys.dont_write_bytecode = True\nimport os, factor\n{check}"
    project.write("refs/ref.py", head + model.format("Model", "factor.K") + inputs)
    for name, text in {"factor.py": "K = 3", "unused.py": "", ".env": "KEY=1"}.items():
        project.write(f"refs/{name}", text)
    project.write("new.py", model.format("ModelNew", 3))
    with Server(project, "--trusted-problems", env={"CORDON_PYTHON": PYTHON}) as server:
        run = evaluate(
            project, "new.py", "--trials", 1, "--remote", server.address, task="refs/ref.py"
        )
    assert run.verdicts == {"new.py": "pass"}, run


@pytest.mark.unsanitized
def test_a_remote_run_uploads_the_files_that_a_gpu_mode_problem_names(project):
    Host(project, "libcuda.so.1").install({})
    python_problem(project, "set/sum", None)
    (project.root / "set/sum/parts").rename(project.root / "set/parts")
    manifest = project.root / "set/sum/task.yml"
    manifest.write_text(manifest.read_text().replace('"parts/', '"../parts/'))
    project.write("good.py", GOOD)
    project.write("bad.py", "custom_kernel = len")
    with Server(project, "-p", "cuda", "--trusted") as server:
        options = ("good.py", "bad.py", "--unconfirmed", "--remote", server.address)
        run = evaluate(project, *options, task="set/sum", platform="cuda")
    assert run.verdicts == {"good.py": "pass", "bad.py": "fail"}, run
