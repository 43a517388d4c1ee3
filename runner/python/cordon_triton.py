"""What cordon knows of Triton's cache. Nothing here imports Triton, or opens a driver."""

from __future__ import annotations

import contextlib
import glob
import os
import sys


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
