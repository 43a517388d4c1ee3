"""Runs a GPU MODE problem's evaluator: cordon_evaluator.py MAIN ARGUMENT...

Evaluators call a submission in a multiprocessing pool. Python waits for ever for a result that is
lost, because its worker has died or because it cannot be unpickled. Here the evaluator ends."""

from __future__ import annotations

import multiprocessing.pool
import os
import signal
import sys
import threading
import traceback
import types
from typing import Any

Pool: Any = multiprocessing.pool.Pool
maintain_pool, handle_results = Pool._maintain_pool, Pool._handle_results


def end_as(exit_code: int) -> None:
    sys.stderr.flush()
    if exit_code >= 0:
        os._exit(exit_code)
    # Only the main thread could reset a handler that the evaluator has set for this signal.
    if signal.getsignal(-exit_code) == signal.SIG_DFL:
        signal.raise_signal(-exit_code)
    os._exit(128 - exit_code)


def watch_pool(*arguments: Any) -> None:
    """The pool's own thread calls this whenever a worker has ended. Its private arguments have been
    the same since Python 3.8."""
    workers, most_tasks = arguments[3], arguments[8]
    codes = [worker.exitcode for worker in workers]
    is_closing = vars(threading.current_thread())["_state"] == multiprocessing.pool.TERMINATE
    for code in codes:
        if code is not None and (code or most_tasks is None) and not is_closing:
            end_as(code)
    # Otherwise it could replace a worker that has died since the line above.
    if any(code is not None for code in codes):
        maintain_pool(*arguments)


def watch_results(*arguments: Any) -> None:
    try:
        handle_results(*arguments)
    except Exception:
        traceback.print_exc()
        end_as(1)


if __name__ == "__main__":
    Pool._maintain_pool = staticmethod(watch_pool)
    Pool._handle_results = staticmethod(watch_results)
    del sys.argv[0]
    sys.path[0] = os.getcwd()
    # Not runpy, which drops the module before Python has flushed the files that it holds.
    launcher, main = sys.modules["__main__"], types.ModuleType("__main__")
    main.__file__ = os.path.abspath(sys.argv[0])
    # A worker names the evaluator's classes as those of __mp_main__.
    sys.modules.update(cordon_evaluator=launcher, __main__=main, __mp_main__=main)
    with open(main.__file__, "rb") as file:
        code = compile(file.read(), main.__file__, "exec", dont_inherit=True)
    exec(code, vars(main))
