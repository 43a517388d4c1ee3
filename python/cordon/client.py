"""The clients that training loops use: one for asyncio, and one that blocks."""

from __future__ import annotations

import asyncio
import functools
import json
import subprocess
import time
import uuid
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, TypedDict

from . import jobs
from .jobs import Backend, Json, RefusedError
from .result import Result
from .service import Service

if TYPE_CHECKING:
    from typing_extensions import Unpack

# How often `reward` evaluates a candidate whose failure is not its own.
REWARD_ATTEMPTS = 3
# The server's limit. It hangs up on a larger request, which would look like a dropped connection.
MAX_REQUEST_MIB = 64


class Options(TypedDict, total=False):
    """The keys of a request. Most are options of `cordon eval`; times are in seconds."""

    id: str
    name: str
    priority: int
    deadline: float
    launch: Any
    call: Any
    link: Any
    defines: Any
    platform: str
    mode: Literal["test", "benchmark", "leaderboard", "profile"]
    atol: float
    rtol: float
    reward: float
    score: str
    trials: int
    runs: int
    budget: float
    case: str
    seed: int
    timeout: float
    retries: int
    isolation: str
    sim_checks: str
    ranks: int
    inputs: str
    require: list[str]
    forbid: list[str]
    dry_run: bool
    strict: bool
    unconfirmed: bool


def open_backend(address: str, token: str | None = None) -> Backend:
    vendor, _, name = address.partition(":")
    if vendor in ("modal", "together") and name:
        return _open_vendor(vendor, name)
    return Service(address, token)


@functools.cache
def _open_vendor(vendor: str, name: str) -> Backend:
    """Imports a vendor's library, which nothing else needs. Clients share the slow set-up."""
    try:
        if vendor == "modal":
            from .on_modal import Modal

            return Modal(name)
        from .on_together import Together

        return Together(name)
    except ImportError as error:
        raise RefusedError(f"{vendor}:{name}: {error}; run `pip install {vendor}`") from error


def _pack_problem(path: Path, inputs: str | None) -> Json:
    """The keys of a request that upload a problem. Only the program knows which files it needs."""
    # Every kind of installation has this package somewhere below the program's prefix.
    programs = (prefix / "bin/cordon" for prefix in Path(__file__).resolve().parents)
    program = next(filter(Path.is_file, programs), "cordon")
    paths = [path.absolute(), Path(inputs).absolute()] if inputs else [path.absolute()]
    done = subprocess.run([program, "pack", *paths], stdin=subprocess.DEVNULL, capture_output=True)
    if done.returncode:
        raise RefusedError(done.stderr.decode(errors="replace").strip().removeprefix("cordon: "))
    keys: Json = json.loads(done.stdout)
    return keys


class AsyncClient:
    """Evaluates candidates at `unix:PATH`, a URL, `modal:GPU` or `together:NAME`.

    `token` defaults to CORDON_TOKEN. A back end that has not answered for `patience` seconds has
    failed. The client holds no connection, so it needs no closing. Cancelling a call cancels its
    job, and the `cordon` logger names any job that goes on.
    """

    def __init__(
        self, address: str, *, token: str | None = None, patience: float = jobs.PATIENCE
    ) -> None:
        self._backend = open_backend(address, token)
        self._patience = patience

    async def evaluate(
        self, problem: str | Path, source: str, *, files: bool = False, **options: Unpack[Options]
    ) -> Result:
        """Evaluates one candidate, for a problem that the server has or for a Path to upload.

        With `files`, the result has the contents of the logs, outputs and profiles. A failure of
        the service is a Result with no reward. A mistake of the caller's raises RefusedError.
        """
        request: Json = {"id": uuid.uuid4().hex, "name": "candidate", "problem": problem, **options}
        if not isinstance(problem, str):
            request |= await asyncio.to_thread(_pack_problem, problem, options.get("inputs"))
        # A model can emit half of a surrogate pair, which is no text.
        request["source"] = source.encode(errors="replace").decode()
        # This also raises a TypeError for an option that JSON cannot hold.
        if len(json.dumps(request)) > MAX_REQUEST_MIB << 20:
            raise RefusedError(f"a request may have at most {MAX_REQUEST_MIB} MiB; send less")
        status = await jobs.run(self._backend, request, files, self._patience)
        if status["state"] == "refused":
            raise RefusedError(status["result"]["message"])
        return Result.from_status(status)

    async def reward(self, problem: str | Path, source: str, **options: Unpack[Options]) -> Result:
        """Evaluates for training: in `leaderboard` mode, and again if the service has failed.

        The reward is the `reward` option, 1000 by default, over the score in microseconds.
        """
        options.setdefault("mode", "leaderboard")
        options.setdefault("reward", 1000)
        for attempt in range(1, REWARD_ATTEMPTS + 1):
            start = time.monotonic()
            result = await self.evaluate(problem, source, **options)
            if result.verdict != "not_run" or result.state == "expired":
                break
            if options.get("deadline"):
                options["deadline"] -= time.monotonic() - start
                if options["deadline"] < 1:
                    break
            # The server would answer the same id with the same failure.
            if "id" in options:
                options["id"] += f".{attempt}"
        return result


def _wait_for(call: Coroutine[Any, Any, Result]) -> Result:
    """Uses a thread, because the caller's may have a loop running. Ctrl-C cancels the call."""
    loop = asyncio.new_event_loop()
    task = loop.create_task(call)
    try:
        with ThreadPoolExecutor(1) as thread:
            try:
                return thread.submit(loop.run_until_complete, task).result()
            finally:
                loop.call_soon_threadsafe(task.cancel)
    finally:
        if not loop.is_running():
            loop.close()


class Client:
    """The blocking form of AsyncClient. Any number of threads may share one."""

    def __init__(
        self, address: str, *, token: str | None = None, patience: float = jobs.PATIENCE
    ) -> None:
        self._client = AsyncClient(address, token=token, patience=patience)

    def evaluate(
        self, problem: str | Path, source: str, *, files: bool = False, **options: Unpack[Options]
    ) -> Result:
        """See AsyncClient.evaluate."""
        return _wait_for(self._client.evaluate(problem, source, files=files, **options))

    def reward(self, problem: str | Path, source: str, **options: Unpack[Options]) -> Result:
        """See AsyncClient.reward."""
        return _wait_for(self._client.reward(problem, source, **options))
