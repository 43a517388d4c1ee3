"""Keeps bytecode for an installation that has none, as container images often do not.

As a script, `cordon_bytecode.py DIRECTORY MODULE` does that and then calls the module's `main`."""

from __future__ import annotations

import importlib
import importlib.util
import os
import sys


def cache_bytecode(directory: str, *packages: str) -> None:
    """Uses the directory if one of the packages has no bytecode, and may not get any."""
    if sys.pycache_prefix:
        # It hides the installation's bytecode, and may hold that of only some packages.
        sys.dont_write_bytecode = False
        return
    for name in packages:
        spec = importlib.util.find_spec(name)
        if not spec or not spec.origin or not spec.cached or os.path.exists(spec.cached):
            continue
        if sys.dont_write_bytecode or not os.access(os.path.dirname(spec.origin), os.W_OK):
            sys.pycache_prefix = directory
            sys.dont_write_bytecode = False


if __name__ == "__main__":
    cache_bytecode(sys.argv[1], "torch")
    importlib.import_module(sys.argv[2]).main()
