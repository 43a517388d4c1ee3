"""The Python client and the example that uses it, against a real `cordon serve`."""

import asyncio
import contextlib
import json
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from candidates import BROKEN, RIGHT, WRONG, slow
from harness import REPOSITORY, wait_for
from service import Server
from vendors import CLIENT, WebServer

sys.path.append(str(CLIENT))
import cordon

pytestmark = pytest.mark.unsanitized

PASSED = {"state": "done", "final": True, "result": {"verdict": "pass", "reward": 7}}
WAITING = {"state": "queued", "final": False}


def error(code, message, *headers):
    return code, {"error": {"message": message}}, *headers


@pytest.fixture
def address(project, monkeypatch):
    """Of a server that has the problem `task`, and needs a token."""
    project.kernel_task("task")
    project.env["CORDON_TOKEN"] = "a-token-for-the-tests"
    monkeypatch.setenv("CORDON_TOKEN", project.env["CORDON_TOKEN"])
    monkeypatch.chdir(project.root)
    with Server(project) as server:
        yield server.address


def test_rewards_and_messages_for_a_model(project, address):
    client = cordon.Client(address)
    with ThreadPoolExecutor() as threads:
        right, wrong, broken, garbled = threads.map(
            lambda source: client.reward("task", source, reward=500, runs=6),
            [RIGHT, WRONG, BROKEN, "\ud83d\0"],
        )
    assert right.correct and right.reward == pytest.approx(500 / right.score_us)
    assert f"takes {right.score_us:.1f} us" in right.message and "\n  other: " in right.message
    for result in (wrong, broken, garbled):
        assert (result.correct, result.reward, result.score_us) == (False, 0, None)
    assert wrong.message.startswith("The output is wrong: ") and "wanted" in wrong.message
    assert broken.message.startswith("The code does not build: kernel.cu:5:")
    assert "y[i] = undefined;" in broken.message and str(project.scratch) not in broken.message

    # An uploaded problem whose own kernel is wrong says nothing about the candidate.
    project.kernel_task("bad", WRONG)
    unjudged = asyncio.run(cordon.AsyncClient(address).reward(project.root / "bad", WRONG))
    assert (unjudged.correct, unjudged.reward) == (None, None), unjudged

    # The kernel and the golden of this one are outside its directory.
    project.good_tasks(1)
    assert client.evaluate(project.root / "good0", RIGHT).correct

    saved = client.evaluate("task", WRONG, seed=1, files=True)
    assert any(content.startswith(b"\x93NUMPY") for content in saved.files.values()), saved

    with pytest.raises(cordon.RefusedError, match="nothing"):
        client.evaluate("nothing", RIGHT)
    with pytest.raises(cordon.RefusedError, match="nowhere"):
        client.evaluate(project.root / "nowhere", RIGHT)
    with pytest.raises(cordon.RefusedError, match="no case 'none'"):
        client.evaluate("task", RIGHT, case="none")
    with pytest.raises(cordon.RefusedError, match="64 MiB"):
        client.evaluate("task", "x" * (64 << 20))
    with pytest.raises(cordon.RefusedError, match="token"):
        cordon.Client(address, token="another").evaluate("task", RIGHT)


def test_ttt_discover_can_call_it(address):
    class Evaluator(cordon.DiscoverEvaluator):
        options = {"reward": 1500, "runs": 6}  # noqa: RUF012

    def grade(problem, code):
        """As the trainer's Environment._run_verification does."""
        settings = {"log_dir": "logs", "eval_timeout": 530, "num_cpus_per_task": 1}
        return Evaluator(problem_type=problem, **settings).get_reward(code, state=None)

    Evaluator.address = address
    right, wrong = grade("task", f"```cuda\n{RIGHT}\n```"), grade("task", WRONG)
    assert right["correctness"] == 1 and right["reward"] == pytest.approx(1500 / right["raw_score"])
    assert (wrong["reward"], wrong["correctness"], wrong["raw_score"]) == (0, 0, 0)
    assert "The output is wrong" in wrong["msg"]
    assert grade("nothing", RIGHT)["reward"] is None


def test_a_request_outlives_a_kill_of_the_server(project):
    project.kernel_task("task")
    with Server(project) as server, ThreadPoolExecutor() as threads:
        result = threads.submit(cordon.Client(server.address).evaluate, "task", slow(7), id="a")
        wait_for(lambda: server.call("GET", "/v1/requests/a")[0] == 200)
        server.process.kill()
        project.finish(server.process)
        server.start()
        assert result.result().correct


def scripted(*answers):
    """A server that gives these answers in turn, and then the last for ever."""
    calls = []

    def answer(handler, path, query, body):
        calls.append((handler.command, json.loads(body)["id"] if body else path.split("/")[-1]))
        return answers[min(len(calls), len(answers)) - 1]

    return WebServer(answer), calls


def test_a_request_is_resent_with_its_id_until_it_is_answered():
    dropped, full = (None, b""), error(429, "full", ("Retry-After", "0"))
    server, calls = scripted(dropped, full, (202, WAITING), (502, b"<html>"), (200, PASSED))
    with server:
        assert cordon.Client(server.url).evaluate("task", RIGHT).reward == 7
    assert calls == [(method, calls[0][1]) for method in ("POST", "POST", "POST", "GET", "GET")]


def test_a_service_that_fails_gives_no_reward(tmp_path):
    server, calls = scripted(error(503, "the disk is full"))
    with server:
        result = cordon.Client(server.url, patience=0).reward("task", RIGHT, id="a")
    assert (result.state, result.correct, result.reward) == ("failed", None, None)
    assert "the disk is full" in result.message and len(set(calls)) == 3
    assert cordon.Client(f"unix:{tmp_path}/no", patience=0).reward("task", RIGHT).reward is None


def test_a_request_whose_answer_was_lost_is_cancelled_when_it_is_given_up():
    server, calls = scripted((None, b""), error(404, "no such request"))
    with server:
        result = cordon.Client(server.url, patience=0).evaluate("task", RIGHT, id="a")
    assert result.state == "failed" and calls == [("POST", "a"), ("DELETE", "a")]


def test_a_deadline_holds_even_if_a_library_loses_the_cancellation():
    class Deaf(cordon.jobs.Job):
        id, address, calls = "job", "vendor", ()

        async def submit(self):
            pass

        async def poll(self):
            self.calls += ("poll",)
            with contextlib.suppress(asyncio.CancelledError if len(self.calls) == 1 else ()):
                await asyncio.sleep(30)
            return PASSED if len(self.calls) > 1 else None

        async def cancel(self):
            self.calls += ("cancel",)

        def job(self, request, full):
            return self

    status = asyncio.run(cordon.jobs.run(deaf := Deaf(), {"deadline": 0.01}, full=False))
    assert (status["state"], deaf.calls) == ("expired", ("poll", "poll", "cancel"))


@pytest.mark.parametrize("text", ["", "unix:", "modal", "host:80", "http://[", "http://a:b@c"])
def test_a_malformed_address_is_refused(text):
    with pytest.raises(cordon.RefusedError, match="address"):
        cordon.Client(text)


def test_ctrl_c_cancels_the_blocking_clients_request(project):
    server, calls = scripted((202, WAITING))
    with server:
        code = f"import cordon; cordon.Client('{server.url}').evaluate('task', '', id='a')"
        process = project.start("-c", code, program=sys.executable, env={"PYTHONPATH": str(CLIENT)})
        wait_for(lambda: ("GET", "a") in calls)
        process.send_signal(signal.SIGINT)
        run = project.finish(process)
    assert run.code == -signal.SIGINT and ("DELETE", "a") in calls, run


def test_the_example_improves_a_slow_kernel_and_resumes(project, address):
    start, better = project.write("start.cu", slow(3000)), slow(100)
    # Round 1 has a wrong answer and a better one. The endpoint fails before round 2.
    script, prompts = [WRONG, better, None, None, BROKEN, RIGHT], []

    def model(handler, path, query, body):
        assert path == "/v1/chat/completions"
        prompts.append(json.loads(body)["messages"][0]["content"])
        if (code := script.pop(0)) is None:
            return error(500, "overloaded")
        text = f"The old code:\n```\nold\n```\nMine:\n```cuda\n{code}```\nDone."
        return 200, {"choices": [{"message": {"content": text}}]}

    with WebServer(model) as endpoint:
        command = (REPOSITORY / "examples/improve/improve.py", "task", start, "--remote", address)
        command += ("--model", "m", "--rounds", 2, "--samples", 2)
        env = {"PYTHONPATH": str(CLIENT), "OPENAI_BASE_URL": f"{endpoint.url}/v1", "no_proxy": "*"}
        best = project.root / "improved/best.cu"
        run = project.cordon(*command, program=sys.executable, env=env)
        assert run.code == 1 and "Error 500" in run.out and best.read_text() == better, run
        run = project.cordon(*command, program=sys.executable, env=env)
    assert run.code == 0 and best.read_text() == RIGHT and not script, run
    assert "start:" not in run.out and "round1-" not in run.out
    assert start.read_text() in prompts[0] and "kernels: [kernel.cu]" in prompts[0]
    assert better in prompts[-1] and "The output is wrong" in prompts[-1]
