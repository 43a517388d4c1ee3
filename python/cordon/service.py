"""The back end for a `cordon serve`, over HTTP on a Unix socket or a network."""

from __future__ import annotations

import asyncio
import contextlib
import http.client
import io
import json
import math
import os
import ssl
import time
from typing import Any
from urllib.parse import quote, urlsplit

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

# How long the server holds a poll, and how long connecting and then any call may take.
WAIT_SECONDS = 25
CONNECT_SECONDS = 10
CALL_SECONDS = 120


class _Received:
    """Bytes that asyncio has read, in the form of the socket that http.client parses."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def makefile(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self.data)


class _LostAnswerError(UnavailableError):
    """The call was sent, so the server may have acted on it."""


class _NotFoundError(RefusedError):
    """The server has no such request or problem."""


class Service(Backend):
    def __init__(self, address: str, token: str | None = None) -> None:
        self.address = address
        self.socket = address.removeprefix("unix:") if address.startswith("unix:") else None
        try:
            self.url = urlsplit("http://localhost" if self.socket else address)
            port = self.url.port
        except ValueError as error:
            raise RefusedError(f"the address is no URL: {error}") from error
        if "@" in self.url.netloc:
            raise RefusedError("the address has a user or a password; set CORDON_TOKEN instead")
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise RefusedError(
                f"'{address}' is no address; "
                "write unix:PATH, http://HOST:PORT, modal:GPU or together:NAME"
            )
        # A token that was read from a file often keeps the end of its line.
        token = (token or os.environ.get("CORDON_TOKEN", "")).strip()
        if not (token.isascii() and token.isprintable()):
            raise RefusedError("the token must be one line of ASCII")
        self.tls = ssl.create_default_context() if self.url.scheme == "https" else None
        self.port = port or (443 if self.tls else 80)
        self.prefix = quote(self.url.path.rstrip("/"), safe="/%")
        self.headers = f"Host: {self.url.netloc}\r\nConnection: close\r\n"
        self.headers += f"Authorization: Bearer {token}\r\n" if token else ""
        # After this time.monotonic(), a server that has never been reached is not tried again.
        self.reach_by = math.inf

    def job(self, request: Json, full: bool) -> Job:
        return _ServiceJob(self, request, full)

    async def _connect(self) -> tuple[asyncio.StreamReader, asyncio.StreamWriter]:
        try:
            streams = await asyncio.wait_for(
                asyncio.open_unix_connection(self.socket)
                if self.socket
                else asyncio.open_connection(self.url.hostname, self.port, ssl=self.tls),
                CONNECT_SECONDS,
            )
        except ssl.SSLCertVerificationError as error:
            raise RefusedError(describe(error)) from error
        except (OSError, asyncio.TimeoutError) as error:
            kind = JobError if time.monotonic() > self.reach_by else UnavailableError
            raise kind(f"cannot connect ({describe(error)}); is `cordon serve` running?") from error
        self.reach_by = math.inf
        return streams

    async def call(self, method: str, path: str, body: bytes = b"") -> Json:
        """Makes one call on a connection of its own, and returns the answer of a success."""
        reader, writer = await self._connect()
        try:
            head = f"{method} {self.prefix}{path} HTTP/1.1\r\n{self.headers}"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            received: Any = _Received(await asyncio.wait_for(reader.read(), CALL_SECONDS))
            response = http.client.HTTPResponse(received)
            response.begin()
            text = response.read()
        except (OSError, asyncio.TimeoutError, http.client.HTTPException) as error:
            raise _LostAnswerError(describe(error)) from error
        finally:
            writer.transport.abort()
        try:
            answer: Json = json.loads(text)
            if response.status in (200, 202):
                return answer
            message = answer["error"]["message"]
        except (ValueError, KeyError, TypeError):
            # A proxy has answered, or some other server.
            message = f"HTTP {response.status} {response.reason}, which is not cordon's answer"
        if response.status == 429:
            seconds = response.getheader("Retry-After", "")
            raise BusyError(max(1, int(seconds)) if seconds.isdigit() else 1)
        if response.status >= 500:
            raise UnavailableError(message)
        raise (_NotFoundError if response.status == 404 else RefusedError)(message)


class _ServiceJob(Job):
    def __init__(self, service: Service, request: Json, full: bool) -> None:
        self.service, self.request = service, request
        self.body = json.dumps(request).encode()
        self.path = f"/v1/requests/{quote(request['id'], safe=':')}"
        self.query = f"?wait={WAIT_SECONDS}" + ("&full=1" if full else "")

    async def submit(self) -> None:
        try:
            await self.service.call("POST", "/v1/requests", self.body)
        except _LostAnswerError:
            self.id = self.request["id"]
            raise
        self.id = self.request["id"]

    async def poll(self) -> Json | None:
        try:
            status = await self.service.call("GET", self.path + self.query)
        except _NotFoundError as error:
            raise JobError(f"the server has lost the request: {error}") from error
        return status if status["final"] else None

    async def cancel(self) -> None:
        with contextlib.suppress(_NotFoundError):
            await self.service.call("DELETE", self.path)
