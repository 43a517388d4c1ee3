"""The back end for a `cordon serve`, over HTTP on a Unix socket or a network."""

from __future__ import annotations

import asyncio
import http.client
import io
import json
import ssl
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

# How long the server holds a poll, and how long any call may take, in seconds.
WAIT_SECONDS = 25
CALL_SECONDS = 120


class _Received:
    """Bytes that asyncio has read, in the form of the socket that http.client parses."""

    def __init__(self, data: bytes) -> None:
        self.data = data

    def makefile(self, mode: str) -> io.BytesIO:
        return io.BytesIO(self.data)


class Service(Backend):
    def __init__(self, address: str, token: str | None = None) -> None:
        self.address = address
        self.socket = address.removeprefix("unix:") if address.startswith("unix:") else None
        self.url = urlsplit("http://localhost" if self.socket else address)
        if self.url.scheme not in ("http", "https") or not self.url.hostname:
            raise RefusedError(
                f"'{address}' is no address; write unix:PATH, a URL, modal:GPU or together:NAME"
            )
        if token and not (token.isascii() and token.isprintable()):
            raise RefusedError("the token must be one line of ASCII")
        self.tls = ssl.create_default_context() if self.url.scheme == "https" else None
        self.port = self.url.port or (443 if self.tls else 80)
        self.headers = f"Host: {self.url.netloc}\r\nConnection: close\r\n"
        self.headers += f"Authorization: Bearer {token}\r\n" if token else ""

    def job(self, request: Json, full: bool) -> Job:
        return _ServiceJob(self, request, full)

    async def _exchange(self, method: str, path: str, body: bytes) -> bytes:
        reader, writer = await (
            asyncio.open_unix_connection(self.socket)
            if self.socket
            else asyncio.open_connection(self.url.hostname, self.port, ssl=self.tls)
        )
        try:
            head = f"{method} {self.url.path.rstrip('/')}{path} HTTP/1.1\r\n{self.headers}"
            writer.write(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
            return await reader.read()
        finally:
            writer.transport.abort()

    async def call(self, method: str, path: str, body: bytes = b"") -> Json:
        """Makes one call on a connection of its own, and returns the answer of a success."""
        try:
            data = await asyncio.wait_for(self._exchange(method, path, body), CALL_SECONDS)
            received: Any = _Received(data)
            response = http.client.HTTPResponse(received)
            response.begin()
            text = response.read()
        except ssl.SSLCertVerificationError as error:
            raise RefusedError(describe(error)) from error
        except (OSError, asyncio.TimeoutError, http.client.HTTPException) as error:
            raise UnavailableError(describe(error)) from error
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
        raise RefusedError(message)


class _ServiceJob(Job):
    def __init__(self, service: Service, request: Json, full: bool) -> None:
        self.service, self.request = service, request
        self.path = f"/v1/requests/{quote(request['id'], safe=':')}"
        self.query = f"?wait={WAIT_SECONDS}" + ("&full=1" if full else "")

    async def submit(self) -> None:
        await self.service.call("POST", "/v1/requests", json.dumps(self.request).encode())
        self.id = self.request["id"]

    async def poll(self) -> Json | None:
        try:
            status = await self.service.call("GET", self.path + self.query)
        except RefusedError as error:
            raise JobError(f"the server has lost the request: {error}") from error
        return status if status["final"] else None

    async def cancel(self) -> None:
        await self.service.call("DELETE", self.path)
