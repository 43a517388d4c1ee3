"""A mock of Together's queue and file storage. Together's worker library, Sprocket, is not on PyPI,
so a stand-in with the same classes runs together_worker.py, one job at a time as Sprocket does."""

import json
import queue
import subprocess
import sys
import threading

from vendors import (
    DEPLOY,
    EVALUATED,
    Vendor,
    WebServer,
    container_environment,
    point_clients_at,
)

SPROCKET = """\
import asyncio, json, pathlib, sys

class AsyncSprocket: pass
class FileOutput(pathlib.PosixPath): pass

def run(worker):
    async def main():
        await worker.setup()
        for line in sys.stdin:
            outputs = await worker.predict(json.loads(line))
            print(json.dumps(outputs, default=lambda file: {"file": file.read_text()}), flush=True)
        await worker.shutdown()
    asyncio.run(main())
"""
ERRORS = {
    "times_out": "TimeoutError('Prediction took longer than its timeout of 1800s')",
    "raises": "OSError('disk is full')",
}


class MockTogether(Vendor):
    address = "together:kernels"

    def __init__(self, project):
        super().__init__()
        self.project, self.container, self.inputs = project, None, queue.Queue()
        self.api = WebServer(self.answer)
        point_clients_at(project, self.api.url)

    def deploy(self):
        (self.project.scratch / "site/sprocket.py").write_text(SPROCKET)
        self.container = self.project.start(
            *(DEPLOY / "together_worker.py", "--queue"),
            program=sys.executable,
            cwd=self.project.scratch,
            env=container_environment(self.project),
            stdin=subprocess.PIPE,
            stderr=None,
        )
        threading.Thread(target=self.feed_container, daemon=True).start()

    def feed_container(self):
        for job, payload in iter(self.inputs.get, None):
            job.state = "running"
            print(json.dumps(payload), file=self.container.stdin, flush=True)
            outputs = json.loads(self.container.stdout.readline())
            if job.fault in ("expires_once", "expires_always") and "status" in outputs:
                outputs = {"link": {"file": outputs["status"]}}
            if "link" in outputs:
                self.objects[job.id] = outputs["link"]["file"].encode()
                outputs = {"link": f"{self.api.url}/v1/storage/{job.id}-status.json"}
            job.output, job.state = outputs, "done"

    def close(self):
        self.inputs.put(None)
        if self.container:
            self.project.finish(self.container)
        self.api.__exit__()
        super().close()

    def answer(self, handler, path, query, body):
        if handler.headers["Authorization"] != "Bearer right-key":
            return 401, {"error": {"message": "The API key is invalid"}}
        if path.startswith("/v1/storage/"):
            job = self.jobs[path.removeprefix("/v1/storage/").removesuffix("-status.json")]
            return 307, b"", ("Location", self.link(job.id, job))
        fields = json.loads(body) if body else query
        if not self.container or fields["model"] != "kernels":
            return 404, {"error": {"message": f"Deployment '{fields['model']}' not found"}}
        return getattr(self, path.removeprefix("/v1/queue/"))(fields)

    def submit(self, fields):
        job = self.new_job(fields["payload"]["job"])
        if self.is_down(job, "submit"):
            return 503, {"error": {"message": "try again"}}
        if self.is_down(job, "submit again"):
            return 429, {"error": {"message": "too many requests"}}
        self.jobs[job.id] = job
        if job.fault in EVALUATED:
            self.inputs.put((job, fields["payload"]))
        elif job.fault != "waits":
            job.state = "failed" if job.fault in ERRORS else "running"
        return 200, {"requestId": job.id}

    def status(self, fields):
        job = self.jobs[fields["request_id"]]
        if self.is_down(job, "poll"):
            return None, b""
        if job.fault == "forgotten":
            return 404, {"error": {"message": "Together no longer has the result"}}
        info = {"error": ERRORS[job.fault]} if job.fault in ERRORS else {}
        return 200, fields | {"status": job.state, "outputs": job.output, "info": info}

    def cancel(self, fields):
        job = self.jobs[fields["request_id"]]
        if job.state != "pending":
            return 409, {"status": job.state}
        job.state = "canceled"
        return 200, {"status": job.state}
