"""What cordon knows of Triton's cache and autotuner. Nothing here imports it or opens a driver."""

from __future__ import annotations

import contextlib
import functools
import glob
import os
import sys
from typing import Any

# A tenth of the milliseconds for which do_bench warms up and measures.
SHORT_TUNING = {"warmup": 2.5, "rep": 10}


def hash_compiler() -> None:
    """Each process hashes Triton's compiler, which takes half a second, before it looks for a
    kernel in the cache. Forks inherit the result."""
    for name in ("triton.runtime.cache", "triton.compiler.compiler"):  # since 3.5, and before
        if function := getattr(sys.modules.get(name), "triton_key", None):
            with contextlib.suppress(Exception):  # A test that needs it will meet the error itself.
                function()
            return


def is_cache_empty() -> bool:
    """Whether this process has imported Triton, and its cache holds no kernel."""
    home = os.environ.get("TRITON_HOME") or os.path.expanduser("~")
    directory = os.environ.get("TRITON_CACHE_DIR") or os.path.join(home, ".triton", "cache")
    kernels = glob.iglob(os.path.join(glob.escape(directory), "*", "__grp__*"))
    return "triton" in sys.modules and not any(kernels)


def shorten_autotuning() -> None:
    """Triton's autotuner keeps the GPU busy for 125 ms with each configuration, so workers that
    share a GPU would mostly wait for each other. A benchmark that the kernel names is left alone.
    Before Triton 3.4 the autotuner has no such property, and this does nothing."""
    tuner = getattr(sys.modules.get("triton.runtime.autotuner"), "Autotuner", None)
    choice = getattr(tuner, "do_bench", None)
    if not isinstance(choice, functools.cached_property) or choice.func.__module__ == __name__:
        return
    choose = choice.func

    def choose_short(self: Any) -> Any:
        benchmark = choose(self)
        is_usual = benchmark is getattr(sys.modules.get("triton.testing"), "do_bench", None)
        is_named = getattr(self, "_do_bench", None)
        return (
            functools.partial(benchmark, **SHORT_TUNING) if is_usual and not is_named else benchmark
        )

    choice.func = choose_short
