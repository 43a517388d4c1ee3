"""The back end for Together: each request is one job in the queue of deploy/together_worker.py."""

from __future__ import annotations

import asyncio
import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import urlsplit

import httpx
import together

from .jobs import (
    Backend,
    BusyError,
    Job,
    JobError,
    Json,
    RefusedError,
    UnavailableError,
    describe,
)
from .worker import pack_job


@contextmanager
def _translating_errors(on_rejection: type[Exception]) -> Iterator[None]:
    try:
        yield
    except together.RateLimitError as error:
        raise BusyError(2) from error
    except together.APIStatusError as error:
        is_transient = error.status_code >= 500 or error.status_code == 408
        raise (UnavailableError if is_transient else on_rejection)(describe(error)) from error
    except together.APIError as error:
        raise UnavailableError(describe(error)) from error


class Together(Backend):
    def __init__(self, name: str) -> None:
        if not os.environ.get("TOGETHER_API_KEY"):
            raise RefusedError(f"together:{name} needs your key in TOGETHER_API_KEY")
        self.address, self.name = f"together:{name}", name
        # Loading the certificates takes far longer than making a client, so jobs share them.
        self.tls = httpx.create_ssl_context()

    def job(self, request: Json, full: bool) -> Job:
        return _TogetherJob(self, pack_job(request, full), request.get("priority") or 0)


class _TogetherJob(Job):
    def __init__(self, backend: Together, text: str, priority: int) -> None:
        self.name, self.text, self.priority = backend.name, text, priority
        # A client belongs to one event loop, so each job has its own.
        self.client = together.AsyncTogether(
            max_retries=0, http_client=together.DefaultAsyncHttpxClient(verify=backend.tls)
        )
        self.queue = self.client.beta.jig.queue
        self.pause = 0.1

    async def submit(self) -> None:
        with _translating_errors(RefusedError):
            answer = await self.queue.submit(
                model=self.name, payload={"job": self.text}, priority=self.priority
            )
        self.id = answer.request_id

    async def poll(self) -> Json | None:
        await asyncio.sleep(self.pause)
        self.pause = min(1.5 * self.pause, 3)
        with _translating_errors(JobError):
            job = await self.queue.retrieve(model=self.name, request_id=self.id)
        if job.status in ("pending", "running"):
            return None
        if job.status != "done":
            reason = (job.info or {}).get("error", "no reason was given")
            raise JobError(f"job {self.id} has the status '{job.status}': {reason}")
        outputs = job.outputs or {}
        if "link" in outputs:
            return await self.download(str(outputs["link"]))
        if "status" not in outputs:
            raise JobError("the job's output is not cordon's; deploy together_worker.py there")
        status: Json = json.loads(str(outputs["status"]))
        return status

    async def download(self, link: str) -> Json:
        """The link leads to the API, which redirects to a signed link that soon expires."""
        # Only the name is used, so that a worker cannot have the key sent anywhere else.
        name = urlsplit(link).path.rpartition("/")[2]
        with _translating_errors(UnavailableError):
            response = await self.client.get(f"/v1/storage/{name}", cast_to=httpx.Response)
        status: Json = response.json()
        return status

    async def cancel(self) -> None:
        with _translating_errors(JobError):
            try:
                state = (await self.queue.cancel(model=self.name, request_id=self.id)).status
            except together.ConflictError as conflict:
                state = conflict.response.json().get("status", "running")
        if state == "running":
            raise JobError("it is running, and Together cancels only jobs that are waiting")

    async def close(self) -> None:
        await self.client.close()
