"""The fork server for pytest's workers. Its arguments are:

    PRELOADS   a file that lists the modules to import ahead of the forks, or ""
    UNSAFE     a file that lists those which must not be
    BYTECODE   a directory for bytecode, should the installation have none

Each fork is a worker (cordon_worker.py), which runner/fork.c stands in for. If PRELOADS is
`--worker`, this process is itself one worker, as it must be under a sanitizer.
"""

from __future__ import annotations

import atexit
import gc
import os
import socket
import sys

from cordon_bytecode import cache_bytecode
from cordon_forks import CHANNEL_FD, Server, take_place_of
from cordon_preload import change_environment, preload
from cordon_triton import hash_compiler


def main() -> None:
    preloads, unsafe, bytecode = sys.argv[1:]
    cache_bytecode(bytecode, "pytest", "torch")
    from cordon_worker import work

    # From here on it must look as `python -m pytest` does. Children that multiprocessing spawns
    # would import this file too.
    sys.path[0], sys.argv = os.getcwd(), ["pytest"]
    del sys.modules["__main__"].__file__
    is_worker = preloads == "--worker"
    # Imports make many objects and little garbage, so the collector would only slow them down.
    gc.disable()
    changes = preload(preloads, unsafe) if preloads and not is_worker else {}
    gc.freeze()
    gc.enable()

    def be_worker(trace: int) -> None:
        environment = dict(os.environ)
        change_environment(changes)
        status = work(socket.socket(fileno=CHANNEL_FD), trace, environment)
        atexit._run_exitfuncs()
        os._exit(status)

    def serve(job: socket.socket, trace: int) -> None:
        if take_place_of(job, trace):
            be_worker(trace)

    if is_worker:
        os.set_inheritable(CHANNEL_FD, False)
        be_worker(os.dup(2))
    # The first fork lists the tests, and the server has nothing to do meanwhile.
    Server(serve).run("pytest", after_first_fork=hash_compiler)
    # Unloading PyTorch in good order takes most of a second.
    os._exit(0)


if __name__ == "__main__":
    main()
