"""A fork server pays for Python's start and for its imports once, and then forks for each job.
Python goldens and pytest's workers both use it.

Messages are as in runner/format/channel.h. On descriptor 3 the server says {"identity": TEXT,
"files": what it has loaded} when it is ready. Each descriptor that it then gets there is a socket
to a job, which a new fork serves.
When the fork has ended, the job is told {"status": WAIT_STATUS, "trace": what faulthandler wrote}.
When the job has ended, the fork is killed.
"""

from __future__ import annotations

import contextlib
import faulthandler
import fcntl
import gc
import importlib
import json
import os
import re
import select
import signal
import socket
import sys
import tempfile
from collections.abc import Callable
from typing import Any, NamedTuple

if not hasattr(socket, "recv_fds"):
    sys.exit("it is older than Python 3.9")

CHANNEL_FD = 3
Message = dict[str, Any]
INSTALLED = re.compile(r"/(site|dist)-packages(/|$)")
# Far more than is shown. Cordon shortens the text, once it has hidden the secrets in it.
MAX_TRACE_CHARACTERS = 1 << 20


def send(peer: socket.socket, message: Message) -> None:
    # Cordon takes no text that is not Unicode, and none with a NUL.
    text = json.dumps(message, ensure_ascii=False).replace("\\u0000", "\\u0020")
    with contextlib.suppress(OSError):
        peer.sendall(text.encode(errors="replace") + b"\n")


def receive(peer: socket.socket) -> tuple[Message | None, list[int]]:
    line, fds = b"", []
    while not line.endswith(b"\n"):
        data, more, _, _ = socket.recv_fds(peer, 65536, 4)
        if not data:
            return None, []
        line += data
        fds += more
    return json.loads(line), fds


def file_of(module: object) -> str | None:
    """Asks no attribute of the module, for a lazy one would load."""
    try:
        path = object.__getattribute__(module, "__dict__").get("__file__")
    except AttributeError:
        return None
    return path if isinstance(path, str) and os.path.isabs(path) else None


def list_loaded_files() -> list[str]:
    """The server is out of date once any of these has changed."""
    paths = {*map(file_of, list(sys.modules.values())), *filter(INSTALLED.search, sys.path)}
    return [path for path in paths if path and path.isprintable() and os.path.exists(path)]


def take_place_of(job: socket.socket, trace: int) -> bool:
    """Takes over the streams, the channel and the environment of the process that is supervised."""
    greeting, descriptors = receive(job)
    if not greeting:
        return False
    with open(f"/proc/{greeting['pid']}/environ", "rb") as file:
        settings = [setting.partition(b"=") for setting in file.read().split(b"\0") if setting]
    os.environb.clear()
    os.environb.update({name: value for name, _, value in settings if name})
    tempfile.tempdir = None
    for number, descriptor in enumerate(descriptors):
        os.dup2(descriptor, number, inheritable=number != CHANNEL_FD)
    for descriptor in descriptors:
        if descriptor > CHANNEL_FD:
            os.close(descriptor)
    # Input on the socket raises SIGIO, which writes the stack and then ends the process.
    faulthandler.register(signal.SIGIO, trace, all_threads=False, chain=True)
    fcntl.fcntl(job, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(job, fcntl.F_SETFL, os.O_ASYNC)
    return True


def enter_sandbox() -> None:
    """Confines a fork as the environment of its `cordon-runner fork` asks, once it has taken that
    over. This returns in a new process, which keeps the fork's descriptors and memory."""
    import ctypes  # A Python may lack it, and goldens do without.

    here = os.path.dirname(os.path.abspath(__file__))
    ctypes.PyDLL(os.path.join(here, "../../lib/cordon/sandbox.so")).cordon_sandbox_enter()
    libc = ctypes.CDLL(None)
    libc.getenv.restype = ctypes.c_char_p
    for name in (b"HOME", b"TMPDIR", b"PWD"):
        os.environb[name] = libc.getenv(name) or b""
    tempfile.tempdir = None


class Fork(NamedTuple):
    job: socket.socket
    trace_in: int
    trace_out: int

    def close(self) -> None:
        self.job.close()
        os.close(self.trace_in)
        os.close(self.trace_out)


def kill(pid: int) -> None:
    """The fork is not reaped yet, so its id and its group's are still its own."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


class Server:
    def __init__(self, serve: Callable[[socket.socket, int], None]) -> None:
        """A fork calls `serve` with its job, and with a pipe for faulthandler to write to."""
        self.serve = serve
        self.channel = socket.socket(fileno=CHANNEL_FD)
        self.signals, self.wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.forks: dict[int, Fork] = {}
        signal.signal(signal.SIGCHLD, lambda number, frame: None)
        signal.set_wakeup_fd(self.wakeup, warn_on_full_buffer=False)

    def become_fork(self, own: Fork) -> None:
        os.setsid()
        signal.set_wakeup_fd(-1)
        signal.signal(signal.SIGCHLD, signal.SIG_DFL)
        self.channel.close()
        os.close(self.signals)
        os.close(self.wakeup)
        for other in self.forks.values():
            other.close()
        importlib.invalidate_caches()
        self.serve(own.job, own.trace_out)

    def start(self, job: socket.socket) -> None:
        job.set_inheritable(False)
        try:
            # Not memfd_create, which conda's builds of Python lack.
            fork = Fork(job, *os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC))
            pid = os.fork()
        except OSError as error:
            send(job, {"error": f"Python cannot start a process: {error}", "environment": True})
            job.close()
            return
        if pid == 0:
            try:
                self.become_fork(fork)
                os._exit(0)
            finally:
                os._exit(1)
        self.forks[pid] = fork

    def reap(self) -> None:
        for pid in list(self.forks):
            if os.waitid(os.P_PID, pid, os.WEXITED | os.WNOHANG | os.WNOWAIT):
                kill(pid)
                fork, trace = self.forks.pop(pid), ""
                with contextlib.suppress(BlockingIOError):
                    trace = os.read(fork.trace_in, MAX_TRACE_CHARACTERS).decode(errors="replace")
                send(fork.job, {"status": os.waitpid(pid, 0)[1], "trace": trace})
                fork.close()

    def run(self, identity: str, after_first_fork: Callable[[], None] | None = None) -> None:
        send(self.channel, {"identity": identity, "files": list_loaded_files()})
        # The collector would touch, and so copy, every page of every fork.
        gc.freeze()
        while True:
            watch = select.poll()
            watch.register(self.channel, select.POLLIN)
            watch.register(self.signals, select.POLLIN)
            for fork in self.forks.values():
                watch.register(fork.job, select.POLLHUP)
            ready = dict(watch.poll())
            for pid, fork in self.forks.items():
                if fork.job.fileno() in ready:
                    kill(pid)
                    os.waitid(os.P_PID, pid, os.WEXITED | os.WNOWAIT)
            if self.signals in ready:
                os.read(self.signals, 4096)
            self.reap()
            if CHANNEL_FD in ready:
                data, fds, _, _ = socket.recv_fds(self.channel, 4096, 16)
                if not data:
                    return
                for fd in fds:
                    self.start(socket.socket(fileno=fd))
                if after_first_fork:
                    after_first_fork()
                    after_first_fork = None
