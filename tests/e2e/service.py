"""A `cordon serve` for a test, and plain HTTP calls to it."""

import contextlib
import http.client
import json
import socket
from urllib.parse import quote, urlsplit


class Server:
    """It has the project's tasks as its problems, and starts outside the project."""

    def __init__(self, project, *options, listen=None, env=None):
        self.project, self.env = project, env or {}
        self.spool = project.scratch / "spool"
        listen = listen or f"unix:{project.scratch}/socket"
        self.options = ("--listen", listen, "--problems", project.root, "--spool", self.spool)
        self.options += options
        self.start()

    def start(self):
        place = {"env": self.env, "cwd": self.project.scratch}
        self.process = self.project.start("serve", *self.options, **place)
        line = self.process.stdout.readline()
        assert line.startswith("listening on "), self.project.finish(self.process)
        self.address = line.split()[-1]

    def stop(self):
        self.process.terminate()
        return self.project.finish(self.process)

    def __enter__(self):
        return self

    def __exit__(self, kind, *details):
        if kind:
            self.process.kill()
        elif self.process.returncode is None:
            run = self.stop()
            assert run.code == 0, run

    def connect(self):
        if not self.address.startswith("unix:"):
            return http.client.HTTPConnection(urlsplit(self.address).netloc, timeout=200)
        connection = http.client.HTTPConnection("localhost")
        connection.sock = socket.socket(socket.AF_UNIX)
        connection.sock.connect(self.address.removeprefix("unix:"))
        connection.sock.settimeout(200)
        return connection

    def call(self, method, path, body=None, **headers):
        """The HTTP status, and the answer, which is parsed if it is JSON."""
        with contextlib.closing(self.connect()) as connection:
            text = json.dumps(body) if isinstance(body, dict) else body
            connection.request(method, path, text, headers)
            response = connection.getresponse()
            answer, self.headers = response.read(), response.headers
        is_json = response.getheader("Content-Type") == "application/json"
        return response.status, json.loads(answer) if is_json else answer

    def submit(self, id, source, problem="task", wait=0, **keys):
        body = {"id": id, "problem": problem, "source": source} | keys
        return self.call("POST", f"/v1/requests?wait={wait}", body)

    def status(self, id, wait=0, method="GET"):
        return self.call(method, f"/v1/requests/{quote(id, safe='')}?wait={wait}")[1]

    def evaluate(self, id, source, **keys):
        """The final status."""
        code, status = self.submit(id, source, wait=120, **keys)
        assert code == 202 and status["final"], status
        return status

    def metrics(self):
        lines = self.call("GET", "/metrics")[1].decode().splitlines()
        samples = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
        return {name.removeprefix("cordon_serve_"): float(value) for name, value in samples}
