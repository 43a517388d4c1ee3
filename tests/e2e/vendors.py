"""Mocks of Modal and Together on loopback, written from the source of their Python clients.

Each runs the deployment file that cordon ships, with a real `cordon serve` behind it. A request
whose candidate's name starts with a key of FAULTS meets that fault. Neither vendor's client is
imported here: they run in children, whose environment comes from `point_clients_at`.
"""

import asyncio
import collections
import hashlib
import json
import threading
import uuid
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from harness import BUILD, REPOSITORY

CLIENT = BUILD / "lib/cordon/client"
DEPLOY = REPOSITORY / "packaging/deploy"

FAULTS = {
    "outage": "the first submissions and the first poll get a server's error or a rate limit",
    "expires_once": "the first link to the result has expired",
    "expires_always": "every link to the result has expired",
    "times_out": "the job passes the vendor's time limit",
    "raises": "the worker raises an exception",
    "forgotten": "the vendor no longer has the result",
    "waits": "the job stays in the queue, and can be cancelled",
    "stuck": "the job never ends, and cannot be cancelled",
}
# The faults with which a job is really evaluated.
EVALUATED = (None, "outage", "expires_once", "expires_always")

LOOPBACK_ONLY = """\
import sys

def refuse_other_hosts(event, arguments):
    host = None
    if event == "socket.getaddrinfo":
        host = arguments[0]
    elif event == "socket.connect" and isinstance(arguments[1], tuple):
        host = arguments[1][0]
    if host not in (None, "127.0.0.1", b"127.0.0.1"):
        raise PermissionError(f"the tests may not contact {host}")

sys.addaudithook(refuse_other_hosts)
"""


def point_clients_at(project, url):
    """Replaces every address that either client knows, and turns off telemetry and proxies."""
    site = project.scratch / "site"
    site.mkdir(exist_ok=True)
    (site / "sitecustomize.py").write_text(LOOPBACK_ONLY)
    for name in list(project.env):
        if name.startswith(("MODAL_", "TOGETHER_")) or name.upper().endswith("_PROXY"):
            del project.env[name]
    project.env |= {
        "MODAL_SERVER_URL": url,
        "MODAL_STREAMS_URL": url,
        "MODAL_CONFIG_PATH": str(project.scratch / "modal.toml"),
        "MODAL_TOKEN_ID": "ak-test",
        "MODAL_TOKEN_SECRET": "right-key",
        "TOGETHER_BASE_URL": url,
        "TOGETHER_TELEMETRY_API": url,
        "TOGETHER_TELEMETRY_DISABLED": "1",
        "TOGETHER_DISABLE_VERSION_CHECK": "1",
        "TOGETHER_API_KEY": "right-key",
        "PYTHONPATH": str(site),
    }


def container_environment(project):
    """What the deployment's image provides, with the simulator in place of a GPU."""
    return {
        "PATH": f"{BUILD / 'bin'}:{project.env['PATH']}",
        "PYTHONPATH": f"{project.env['PYTHONPATH']}:{CLIENT}",
        "CORDON_SERVE_OPTIONS": "-p cudasim",
    }


class WebServer(ThreadingHTTPServer):
    """Serves `answer(handler, path, query, body)`, which returns a code, a body and headers."""

    def __init__(self, answer):
        class Handler(BaseHTTPRequestHandler):
            def respond(self):
                url = urlsplit(self.path)
                query = {key: values[0] for key, values in parse_qs(url.query).items()}
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                code, body, *headers = answer(self, url.path, query, body)
                if code is None:
                    return
                body = body if isinstance(body, bytes) else json.dumps(body).encode()
                self.send_response(code)
                for header in [("Content-Type", "application/json"), *headers]:
                    self.send_header(*header)
                self.send_header("Content-Length", str(len(body)))
                self.end_headers()
                self.wfile.write(body)

            do_GET = do_POST = do_PUT = do_DELETE = respond

            def log_message(self, *arguments):
                pass

        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def __exit__(self, *error):
        self.shutdown()
        self.server_close()


@dataclass
class VendorJob:
    name: str
    fault: str | None
    id: str = field(default_factory=lambda: uuid.uuid4().hex[:12])
    state: str = "pending"
    output: object = None


class Vendor:
    """What both mocks have: jobs, an event loop, and an object store whose links can expire."""

    def __init__(self):
        self.jobs, self.objects, self.calls = {}, {}, collections.Counter()
        self.store = WebServer(self.answer_for_store)
        self.loop = asyncio.new_event_loop()
        threading.Thread(target=self.loop.run_forever, daemon=True).start()

    def wait(self, coroutine):
        return asyncio.run_coroutine_threadsafe(coroutine, self.loop).result(120)

    def close(self):
        self.store.__exit__()
        self.loop.call_soon_threadsafe(self.loop.stop)

    def new_job(self, text):
        name = json.loads(text)["request"].get("name", "")
        return VendorJob(name, next((fault for fault in FAULTS if name.startswith(fault)), None))

    def named(self, name):
        (job,) = (job for job in self.jobs.values() if job.name == name)
        return job

    def is_first(self, job, step):
        self.calls[job.name, step] += 1
        return self.calls[job.name, step] == 1

    def is_down(self, job, step):
        return job.fault == "outage" and self.is_first(job, step)

    def link(self, key, job=None):
        fault = job and job.fault
        is_first = job and self.is_first(job, "link")
        is_old = fault == "expires_always" or (fault == "expires_once" and is_first)
        return f"{self.store.url}/{key}?expired={int(is_old)}"

    def answer_for_store(self, handler, path, query, body):
        if "Authorization" in handler.headers:
            return 400, b"a signed link takes no other credentials"
        if query["expired"] == "1":
            return 403, b"<Error><Message>Request has expired</Message></Error>"
        if handler.command == "GET":
            return 200, self.objects[path[1:]]
        self.objects[path[1:]] = body
        return 200, b"", ("ETag", f'"{hashlib.md5(body).hexdigest()}"')
