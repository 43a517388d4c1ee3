"""Runs Python goldens, each in a fork of this process: NumPy loads once, and nothing that one
golden does to its modules, globals or environment reaches another.

The arguments name further modules to load ahead of the goldens.
"""

from __future__ import annotations

import contextlib
import hashlib
import importlib
import os
import sys

from cordon_forks import Server
from cordon_golden import serve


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


def main() -> None:
    for name in sys.argv[1:]:
        # A golden that needs it will meet the error itself, and can say where.
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    preloaded = set(sys.modules)
    Server(lambda job, trace: serve(job, trace, preloaded)).run(identity())
    # Unloading PyTorch in good order takes most of a second.
    os._exit(0)


if __name__ == "__main__":
    main()
