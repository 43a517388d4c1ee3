"""Notes what a golden looks at, so that its cached results are never stale (runner/golden/reads.h).
Whatever could learn something unseen makes the report incomplete, and the golden is not cached."""

from __future__ import annotations

import importlib.machinery
import os
import re
import sys
import traceback
from collections.abc import Callable, Iterator, Sequence
from typing import Any

# Audit events, by their beginnings.
UNSEEN_EVENTS = (
    "ctypes.dl",
    "os.exec",
    "os.fork",
    "os.posix_spawn",
    "os.system",
    "socket.",
    "sqlite3.",
    "subprocess.",
)

# Packages whose compiled code leaves opening files to Python.
KNOWN_PACKAGES = ("numpy", "scipy", "torch", "ml_dtypes")

# The functions of those packages that do open a file by themselves, as a source would name them.
UNSEEN_READERS = re.compile(rb"\b(from_file|mmread|mminfo|PyTorchFileReader)\b")

exists = os.access


def is_known(module: str) -> bool:
    return module.partition(".")[0] in KNOWN_PACKAGES


def is_loading_known_package() -> bool:
    return any(
        frame.f_code.co_name == "<module>" and is_known(frame.f_globals.get("__name__", ""))
        for frame, _ in traceback.walk_stack(sys._getframe())
    )


def names_unseen_reader(path: str) -> bool:
    try:
        with open(path, "rb") as source:
            return bool(UNSEEN_READERS.search(source.read()))
    except OSError:
        return True


class Reads:
    """Watches from the moment that it is made, for the rest of the process."""

    def __init__(self) -> None:
        self.files: dict[str, bool] = {}
        self.listings: dict[str, bool] = {}
        self.variables: dict[str, bool] = {}
        self.is_complete = True
        sys.addaudithook(self.on_event)
        sys.meta_path.insert(0, self)
        # These raise no audit event, and os.path and pathlib are built on them.
        for name in ("stat", "lstat", "access", "readlink"):
            setattr(os, name, self.watch_function(getattr(os, name)))
        self.watch_environment()

    def note(self, paths: dict[str, bool], path: Any) -> None:
        if isinstance(path, (str, bytes, os.PathLike)):
            name = os.fsdecode(path)
            whole = name if os.path.isabs(name) else os.path.join(os.getcwd(), name)
            # Libraries look there as they load, to choose their code for the machine.
            if whole.startswith(("/proc/", "/sys/")) and is_loading_known_package():
                return
            if not whole.isprintable():
                self.is_complete = False
            elif whole not in paths:
                paths[whole] = exists(whole, os.F_OK)

    def on_event(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            is_read = flags & os.O_ACCMODE != os.O_WRONLY and not flags & os.O_TRUNC
            # A module's source is noted when it is looked for, and its bytecode follows from that.
            if is_read and "__pycache__" not in str(path):
                self.note(self.files, path)
        elif event in ("os.listdir", "os.scandir"):
            # An import lists whole directories, of which a few names matter.
            if "importlib._bootstrap" not in sys._getframe(1).f_code.co_filename:
                self.note(self.listings, arguments[0] or ".")
        elif event.startswith(UNSEEN_EVENTS):
            self.is_complete = False

    def find_spec(self, name: str, path: Sequence[str] | None, target: Any = None) -> None:
        """Finds nothing, but notes every file that is, or would hide, the module."""
        for directory in sys.path if path is None else path:
            stem = os.path.join(directory, name.rpartition(".")[2])
            self.note(self.files, stem)
            self.note(self.files, os.path.join(stem, "__init__.py"))
            for suffix in importlib.machinery.all_suffixes():
                self.note(self.files, stem + suffix)

    def watch_function(self, function: Callable[..., Any]) -> Callable[..., Any]:
        def watched(path: Any, *arguments: Any, **options: Any) -> Any:
            self.note(self.files, path)
            return function(path, *arguments, **options)

        return watched

    def watch_environment(self) -> None:
        reads = self

        class Environment(os._Environ):  # type: ignore[type-arg]
            def __getitem__(self, name: str) -> Any:
                reads.variables[os.fsdecode(name)] = True
                return super().__getitem__(name)

            def __iter__(self) -> Iterator[Any]:
                reads.is_complete = False
                return super().__iter__()

        os.environ.__class__ = os.environb.__class__ = Environment

    def report(self, preloaded: set[str]) -> dict[str, Any]:
        for name in set(sys.modules) - preloaded:
            path = getattr(sys.modules[name], "__dict__", {}).get("__file__")
            # Some finders, such as those of editable installs, look outside sys.path.
            self.note(self.files, path)
            if is_known(name) or "/lib-dynload/" in str(path):
                continue
            is_source = str(path).endswith(".py")
            if str(path).endswith(".so") or (is_source and names_unseen_reader(str(path))):
                self.is_complete = False
        return {
            "complete": self.is_complete,
            "files": self.files,
            "listings": self.listings,
            "variables": self.variables,
        }
