"""Takes one request to its final status on any back end: resends it, waits for it and cancels it.

Requests and statuses are the JSON objects of `cordon serve`'s HTTP interface.
"""

from __future__ import annotations

import asyncio
import logging
import random
import time
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

Json = dict[str, Any]
T = TypeVar("T")

# How long a back end may fail to answer before its requests fail, in seconds.
PATIENCE = 60.0
# The time for cancelling a job. `cordon eval --remote` kills its back end after 20 s.
CANCEL_SECONDS = 15.0

logger = logging.getLogger("cordon")


class RefusedError(Exception):
    """The address, credentials, problem or options are wrong, so resending would not help."""


class JobError(Exception):
    """The job has ended with no verdict."""


class UnavailableError(Exception):
    """A call failed, and may work if it is repeated."""


class BusyError(Exception):
    """The service works, and asks the caller to come back after this many seconds."""

    def __init__(self, seconds: float) -> None:
        self.seconds = seconds


class Job(ABC):
    """One request at one back end. Its methods raise the errors above."""

    # What the back end calls the job, once it has been submitted.
    id = ""

    @abstractmethod
    async def submit(self) -> None: ...

    @abstractmethod
    async def poll(self) -> Json | None:
        """Waits for a while. Returns the final status, or None if there is none yet."""

    @abstractmethod
    async def cancel(self) -> None:
        """Raises an error if the job may still run."""

    async def close(self) -> None:
        """Releases the job's connections."""
        return


class Backend(ABC):
    """A place that evaluates requests. It may be used from many threads and event loops."""

    address: str

    @abstractmethod
    def job(self, request: Json, full: bool) -> Job:
        """With `full`, the job's status will have its journal and the contents of its files."""


def without_verdict(state: str, message: str) -> Json:
    """The final status of a request that was not evaluated."""
    result = {"verdict": "not_run", "message": message, "reward": None}
    return {"state": state, "final": True, "result": result}


def describe(error: BaseException) -> str:
    return str(error) or type(error).__name__


async def _within(seconds: float | None, call: Awaitable[T]) -> T:
    """Like asyncio.wait_for, but cancels the call again and again until it has ended.

    Libraries, and before Python 3.12 asyncio itself, can lose a cancellation that comes just as an
    answer does. The next poll would then wait for ever.
    """
    task = asyncio.ensure_future(call)
    try:
        await asyncio.wait([task], timeout=seconds)
        if not task.done():
            raise asyncio.TimeoutError
        return task.result()
    finally:
        while task.cancel():
            await asyncio.wait([task], timeout=0.1)
        # Otherwise asyncio would log an error that the cancellation had caused.
        await asyncio.gather(task, return_exceptions=True)


class _Tracker:
    """Follows one job, and knows at every moment whether there is anything to cancel."""

    def __init__(self, job: Job, label: str, patience: float) -> None:
        self.job, self.label, self.patience = job, label, patience
        self.submission: asyncio.Future[None] | None = None
        self.has_ended = False

    async def repeat(self, call: Callable[[], Awaitable[T]]) -> T:
        """Repeats a call until it works, or has been failing for longer than the patience."""
        pause, give_up_at = 0.1, None
        while True:
            try:
                return await call()
            except BusyError as busy:
                pause, give_up_at = busy.seconds, None
            except UnavailableError:
                give_up_at = give_up_at or time.monotonic() + self.patience
                if time.monotonic() >= give_up_at:
                    raise
                pause = min(2 * pause, 5)
            # The random part keeps many workers from returning at the same moment.
            await asyncio.sleep(pause * random.uniform(1, 1.5))

    async def submit(self) -> None:
        # A submission is never interrupted, since only its answer names the job to cancel.
        self.submission = asyncio.ensure_future(self.job.submit())
        await asyncio.shield(self.submission)

    async def finish(self) -> Json:
        await self.repeat(self.submit)
        try:
            while (status := await self.repeat(self.job.poll)) is None:
                pass
        except JobError:
            self.has_ended = True
            raise
        self.has_ended = True
        return status

    async def cancel(self) -> None:
        if self.submission:
            await asyncio.gather(self.submission, return_exceptions=True)
        if self.job.id:
            self.patience = min(self.patience, 2)
            await self.repeat(self.job.cancel)

    async def clean_up(self) -> None:
        """Cancels the job unless it has ended, and names it if that fails."""
        try:
            if not self.has_ended:
                await _within(CANCEL_SECONDS, self.cancel())
        except Exception as error:
            reason = "no answer" if isinstance(error, asyncio.TimeoutError) else describe(error)
            job = f"job {self.job.id}" if self.job.id else "the job"
            logger.warning("could not cancel %s of %s: %s", job, self.label, reason)
        finally:
            await self.job.close()


async def run(backend: Backend, request: Json, full: bool, patience: float = PATIENCE) -> Json:
    """Returns the request's final status, whatever goes wrong. Cancelling this cancels the job."""
    label = f"{request.get('name') or 'a candidate'} on {backend.address}"
    tracker = _Tracker(backend.job(request, full), label, patience)
    deadline = request.get("deadline")
    try:
        seconds = deadline if isinstance(deadline, (int, float)) and deadline > 0 else None
        return await _within(seconds, tracker.finish())
    except asyncio.TimeoutError:
        return without_verdict("expired", f"{backend.address}: no result within {deadline:g} s")
    except Exception as error:
        state = "refused" if isinstance(error, RefusedError) else "failed"
        return without_verdict(state, f"{backend.address}: {describe(error)}")
    finally:
        await tracker.clean_up()
