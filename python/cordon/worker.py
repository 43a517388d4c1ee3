"""Runs in a rented container: keeps a `cordon serve` there, and hands it the vendor's jobs."""

from __future__ import annotations

import atexit
import json
import os
import shlex
import subprocess
import tempfile
import uuid
from pathlib import Path

from . import jobs
from .service import Service


def pack_job(request: jobs.Json, full: bool) -> str:
    """A job travels as text, so that no vendor rounds its numbers or interprets its values."""
    return json.dumps({"request": request, "full": full})


class Worker:
    """The server starts with the first job, and again if it has died."""

    service: Service

    def __init__(self) -> None:
        self.server: subprocess.Popen[bytes] | None = None
        # Whether the container's GPUs are unusable, so that it should take no more jobs.
        self.has_lost_devices = False
        atexit.register(self.stop)

    def start(self) -> Service:
        if self.server and self.server.poll() is None:
            return self.service
        self.directory = tempfile.TemporaryDirectory(prefix="cordon-worker.")
        home = Path(self.directory.name)
        self.service = Service(f"unix:{home}/socket")
        command = ["cordon", "serve", "--listen", self.service.address, "--spool", f"{home}/spool"]
        # Only the container's tenant can send it a problem. Candidates are still confined.
        command += ["--trusted-problems", "--keep", "10m"]
        command += shlex.split(os.environ.get("CORDON_SERVE_OPTIONS", "-p cuda"))
        with (home / "log").open("wb") as log:
            self.server = subprocess.Popen(
                command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=log, cwd=home
            )
        assert self.server.stdout
        if not self.server.stdout.readline():
            self.server.wait()
            raise RuntimeError(f"cordon serve did not start: {(home / 'log').read_text().strip()}")
        return self.service

    def stop(self) -> None:
        if self.server:
            self.server.terminate()
            self.server.communicate()
            self.server = None
            self.directory.cleanup()

    async def run(self, text: str) -> str:
        """Takes a packed job, and returns its final status as JSON."""
        job, service = json.loads(text), self.start()
        # Callers choose their ids independently, and a vendor may deliver a job twice.
        request = job["request"] | {"id": uuid.uuid4().hex}
        status = await jobs.run(service, request, job["full"], patience=2)
        if status["state"] == "done" and status["result"]["verdict"] == "not_run":
            devices = (await service.call("GET", "/v1/devices"))["devices"]
            self.has_lost_devices = not any(device["state"] == "healthy" for device in devices)
        return json.dumps(status)
