"""The back end of `cordon eval --remote`, which cordon starts for any kind of address.

It reads a request from each line of standard input, and writes each final status as a line of
standard output, in any order. On SIGTERM it cancels the jobs that have not ended.
"""

from __future__ import annotations

import asyncio
import contextlib
import functools
import json
import logging
import os
import signal
import sys
import time
from typing import TextIO

from cordon import jobs
from cordon.client import open_backend
from cordon.service import Service

# A server that is starting gets this long. A mistyped address does not wait for the full patience.
START_SECONDS = 3


@functools.cache
def open_once(address: str) -> jobs.Backend:
    backend = open_backend(address)
    if isinstance(backend, Service):
        backend.reach_by = time.monotonic() + START_SECONDS
    return backend


async def answer(address: str, request: jobs.Json, output: TextIO) -> None:
    try:
        status = await jobs.run(open_once(address), request, full=True)
    except jobs.RefusedError as error:
        status = jobs.without_verdict("refused", str(error))
    except Exception as error:
        # Cordon waits for a line for every request, even if a vendor's library cannot be set up.
        status = jobs.without_verdict("failed", f"{address}: {jobs.describe(error)}")
    with contextlib.suppress(BrokenPipeError):
        print(json.dumps(status | {"id": request["id"]}), file=output, flush=True)


async def main(address: str, output: TextIO) -> None:
    loop = asyncio.get_running_loop()
    tasks: set[asyncio.Task[None]] = set()

    async def read() -> None:
        reader = asyncio.StreamReader(limit=1 << 30)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), sys.stdin)
        # A line with no end is what is left if cordon dies while it writes.
        while (line := await reader.readline()).endswith(b"\n"):
            tasks.add(task := loop.create_task(answer(address, json.loads(line), output)))
            task.add_done_callback(tasks.discard)

    def stop() -> None:
        # A second signal must not interrupt the cancelling.
        loop.add_signal_handler(signal.SIGTERM, lambda: None)
        for task in (reading, *tasks):
            task.cancel()

    reading = loop.create_task(read())
    loop.add_signal_handler(signal.SIGTERM, stop)
    with contextlib.suppress(asyncio.CancelledError):
        await reading
    if tasks:
        await asyncio.wait(tasks)


if __name__ == "__main__":
    # Whatever a vendor's library prints must not be taken for a status.
    statuses = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    logging.basicConfig(format="cordon: %(message)s")
    # The container runs candidates, so what it returns must never be unpickled.
    os.environ["MODAL_ALLOW_PICKLE"] = "0"
    asyncio.run(main(sys.argv[1], statuses))
