"""Runs Python goldens, each in a fork of this process: NumPy loads once, and nothing that one
golden does to its modules, globals or environment reaches another.

Messages are as in runner/format/channel.h. On descriptor 3 this process says {"identity": TEXT}
when it is ready. Each descriptor that it then gets there is a socket to a golden job, which a fork
serves (cordon_golden.py). When the fork has ended, the job is told {"status": WAIT_STATUS,
"trace": what faulthandler wrote}. When the job has ended, the fork is killed.

The arguments name further modules to load ahead of the goldens.
"""

from __future__ import annotations

import contextlib
import gc
import hashlib
import importlib
import os
import select
import signal
import socket
import sys
from typing import NamedTuple

if not hasattr(socket, "recv_fds"):
    sys.exit("it is older than Python 3.9")

from cordon_golden import MAX_TRACE_CHARACTERS, send, serve

CHANNEL_FD = 3


class Fork(NamedTuple):
    job: socket.socket
    trace_in: int
    trace_out: int

    def close(self) -> None:
        self.job.close()
        os.close(self.trace_in)
        os.close(self.trace_out)


def identity() -> str:
    """Covers all that is loaded already, for no golden will be seen to read it."""
    digest = hashlib.sha256(repr((sys.version, sys.executable, sys.path, sys.flags)).encode())
    for name, module in sorted(sys.modules.items()):
        facts = getattr(module, "__dict__", {})
        path = str(facts.get("__file__"))
        digest.update(repr((name, path, str(facts.get("__version__")))).encode())
        if path.endswith(".py"):
            with contextlib.suppress(OSError), open(path, "rb") as source:
                digest.update(source.read())
    return digest.hexdigest()


def kill(pid: int) -> None:
    """The fork is not reaped yet, so its id and its group's are still its own."""
    os.kill(pid, signal.SIGKILL)
    with contextlib.suppress(ProcessLookupError):
        os.killpg(pid, signal.SIGKILL)


class Server:
    def __init__(self) -> None:
        self.channel = socket.socket(fileno=CHANNEL_FD)
        self.signals, self.wakeup = os.pipe2(os.O_NONBLOCK | os.O_CLOEXEC)
        self.forks: dict[int, Fork] = {}
        self.preloaded = set(sys.modules)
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
        serve(own.job, own.trace_out, self.preloaded)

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

    def run(self) -> None:
        send(self.channel, {"identity": identity()})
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


def main() -> None:
    for name in sys.argv[1:]:
        # A golden that needs it will meet the error itself, and can say where.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    Server().run()
    # Unloading PyTorch in good order takes most of a second.
    os._exit(0)


if __name__ == "__main__":
    main()
