"""The back end for Modal: each request is one call of the function in deploy/modal_app.py."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager

import modal
from modal import exception

from .jobs import Backend, Job, JobError, Json, RefusedError, UnavailableError, describe
from .worker import pack_job

# The length of one poll. Modal's client reports a lost result only at the end of one.
WAIT_SECONDS = 10

_REFUSALS = (
    exception.AuthError,
    exception.InvalidError,
    exception.PermissionDeniedError,
    exception.VersionError,
)
_ENDINGS = (
    exception.DeserializationError,
    exception.FunctionTimeoutError,
    exception.InternalFailure,
    exception.NotFoundError,
    exception.RemoteError,
)


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except _REFUSALS as error:
        raise RefusedError(describe(error)) from error
    except _ENDINGS as error:
        raise JobError(describe(error)) from error
    except exception.OutputExpiredError as error:
        raise JobError("Modal no longer has the result") from error
    except Exception as error:
        # This includes an expired link to a large input or result. The next call gets a new one.
        raise UnavailableError(describe(error)) from error


class Modal(Backend):
    def __init__(self, gpu: str) -> None:
        self.address = f"modal:{gpu}"
        app = os.environ.get("CORDON_MODAL_APP", "cordon")
        with _translating_errors():
            self.function = modal.Function.from_name(app, "evaluate").with_options(gpu=gpu)

    def job(self, request: Json, full: bool) -> Job:
        return _ModalJob(self, pack_job(request, full))


class _ModalJob(Job):
    def __init__(self, backend: Modal, text: str) -> None:
        self.function, self.text = backend.function, text

    async def submit(self) -> None:
        try:
            with _translating_errors():
                self.call = await self.function.spawn.aio(self.text)
        except JobError as error:
            raise RefusedError(f"{error} Run `modal deploy modal_app.py` first") from error
        self.id = self.call.object_id

    async def poll(self) -> Json | None:
        with _translating_errors():
            try:
                text = await self.call.get.aio(timeout=WAIT_SECONDS)
            except TimeoutError:
                return None
        status: Json = json.loads(text)
        return status

    async def cancel(self) -> None:
        with _translating_errors():
            await self.call.cancel.aio()
