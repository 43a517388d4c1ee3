"""Says where a suite's code comes from, for --changed and --watch (kinds/pytest/sources.h in the
orchestrator), and makes sure that a worker runs that code as it now stands."""

from __future__ import annotations

import contextlib
import glob
import hashlib
import importlib.machinery
import os
import sys
import zlib
from pathlib import Path
from typing import Any

import pytest
from cordon_forks import INSTALLED, Message, file_of

# The standard library, and cordon's own modules.
NOT_THE_PROJECTS = tuple(os.path.dirname(path) for path in (os.__file__, __file__))


def is_the_projects(path: str) -> bool:
    return not INSTALLED.search(path) and not path.startswith(NOT_THE_PROJECTS)


def describe_installation() -> str:
    """Changes when a package is installed, even in the same version, since RECORD has digests."""
    facts = [sys.version]
    for directory in filter(INSTALLED.search, sys.path):
        for path in sorted(glob.glob(f"{glob.escape(directory)}/*.*-info")):
            facts.append(os.path.basename(path))
            with contextlib.suppress(OSError):
                facts.append(str(zlib.crc32(Path(path, "RECORD").read_bytes())))
    return hashlib.sha256(ascii(facts).encode()).hexdigest()


def describe_sources(config: pytest.Config) -> Message:
    trees = [os.getcwd(), str(config.rootpath), *map(os.path.abspath, sys.path)]
    # An editable installation need not be on the path.
    for name, module in list(sys.modules.items()):
        path = None if "." in name else file_of(module)
        trees += [path.removesuffix("/__init__.py")] if path else []
    outermost: list[str] = []
    for tree in filter(is_the_projects, trees):
        if not any(f"{tree}/".startswith(f"{other}/") for other in outermost):
            outermost.append(tree)
    plugins = map(file_of, config.pluginmanager.get_plugins())
    return {
        "trees": outermost,
        "plugins": [path for path in plugins if path and is_the_projects(path)],
        "installation": describe_installation(),
    }


def is_outdated(source: str, bytecode: str) -> bool:
    with contextlib.suppress(OSError):
        if is_the_projects(source):
            return os.stat(source).st_ctime_ns >= os.stat(bytecode).st_mtime_ns
    return False


def distrust_old_bytecode() -> None:
    """Python and pytest accept bytecode if its source has the same size, and the same modification
    time in whole seconds. A quick edit can keep both."""
    loader: Any = importlib.machinery.SourceFileLoader
    rewrite: Any = sys.modules["_pytest.assertion.rewrite"]
    get_data, read_pyc = loader.get_data, rewrite._read_pyc

    def get_fresh_data(self: Any, path: str) -> Any:
        if str(path).endswith(".pyc") and is_outdated(self.path, path):
            raise FileNotFoundError(path)
        return get_data(self, path)

    def read_fresh_pyc(source: Path, pyc: Path, *rest: Any) -> Any:
        return None if is_outdated(str(source), str(pyc)) else read_pyc(source, pyc, *rest)

    loader.get_data, rewrite._read_pyc = get_fresh_data, read_fresh_pyc
