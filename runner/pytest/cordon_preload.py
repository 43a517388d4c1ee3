"""Learns which modules the fork server can import ahead of pytest's workers, and imports them.

Only installed packages qualify, never the project's own modules. The worker that lists the tests
notes each one as it is imported, on a line of JSON: {"module", "origin", "environment"}, and
"importer", the installed package that imports it if one does. The last line, {"setting"},
describes what else the collection changed, so that a later run can tell whether the list still
holds. On a first run the server follows the file while it is being written.

An environment here is a set of changes, in which None removes a variable.
"""

from __future__ import annotations

import contextlib
import importlib
import importlib.machinery
import importlib.util
import json
import math
import os
import re
import signal
import sys
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from types import FrameType
from typing import Any, NoReturn, Optional

from cordon_forks import CHANNEL_FD, INSTALLED, Message

Changes = dict[str, Optional[str]]

# These differ from worker to worker, so a module that reads one as it loads must load in each.
PER_WORKER = re.compile(r"_VISIBLE_DEVICES$|^(GPU_DEVICE_ORDINAL|MASTER_PORT|CORDON_DEVICE)")
# A fork can use no driver that its parent has opened, and must share no connection with others.
NOT_FOR_FORKS = re.compile(r"/dev/(nvidia|kfd|dri/|dxg)|socket:|pipe:")
# A checkpoint costs a fork, so one serves all the imports that begin within this time.
CHECKPOINT_SECONDS = 0.25


def change_environment(changes: Changes) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value


def changes_since(earlier: Mapping[str, str]) -> Changes:
    now = os.environ.copy()
    names = sorted({*earlier, *now})
    return {name: now.get(name) for name in names if now.get(name) != earlier.get(name)}


def package_of(module: str) -> str:
    return module.partition(".")[0]


class Observer:
    """An import finder that finds nothing. It notes each installed module that is imported from
    outside its own package."""

    def __init__(self, path: str, environment: Mapping[str, str]) -> None:
        self.path, self.environment = path, environment
        self.lines: list[str] = []
        sys.meta_path.insert(0, self)

    def note(self, entry: Message) -> None:
        self.lines.append(json.dumps(entry) + "\n")
        with open(self.path, "a") as file:
            file.write(self.lines[-1])

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> None:
        frame: FrameType | None = sys._getframe()
        while frame and frame.f_code.co_name != "<module>":
            frame = frame.f_back
        is_nested = frame and INSTALLED.search(frame.f_code.co_filename)
        importer = package_of(frame.f_globals.get("__name__", "")) if frame and is_nested else None
        if importer == package_of(name):
            return
        spec = importlib.machinery.PathFinder.find_spec(name, path)
        if spec and spec.origin and INSTALLED.search(spec.origin):
            entry = {
                "module": name,
                "origin": spec.origin,
                "environment": changes_since(self.environment),
            }
            self.note(entry | {"importer": None if importer == "__main__" else importer})

    def finish(self, kept_path: str, setting: Message, may_keep: bool) -> bool:
        """Adds what it has seen to the list that is kept. Returns False, and removes that list, if
        it was made under another setting: this worker may then have modules that it should not."""
        sys.meta_path.remove(self)
        setting = json.loads(json.dumps(setting | {"environment": changes_since(self.environment)}))
        self.note({"setting": setting})
        earlier = read_lines(kept_path)
        if earlier and json.loads(earlier[-1]).get("setting") != setting:
            with contextlib.suppress(OSError):
                os.unlink(kept_path)
            return False
        lines = list(dict.fromkeys(earlier[:-1] + self.lines))
        if may_keep and lines != earlier:
            with contextlib.suppress(OSError):
                with open(f"{kept_path}.{os.getpid()}", "w") as file:
                    file.writelines(lines)
                os.replace(file.name, kept_path)
        return True


def read_lines(path: str) -> list[str]:
    with contextlib.suppress(OSError), open(path) as file:
        return file.readlines()
    return []


def follow(path: str) -> Iterator[Message]:
    """Yields the entries up to the last, and waits for those that are not written yet."""
    with contextlib.suppress(FileNotFoundError), open(path) as file:
        line = ""
        while True:
            line += file.readline()
            if not line.endswith("\n"):
                time.sleep(0.005)
                continue
            entry, line = json.loads(line), ""
            if "setting" in entry:
                return
            yield entry


def list_descriptors() -> set[str]:
    targets = set()
    for number in os.listdir("/proc/self/fd"):
        with contextlib.suppress(OSError):
            targets.add(os.readlink(f"/proc/self/fd/{number}"))
    return set(filter(NOT_FOR_FORKS.match, targets))


def import_safely(entry: Message) -> bool:
    """Returns False if the import has left this process unfit to fork workers from."""
    read: list[str] = []
    every_name: list[str] = []
    plain: Any = type(os.environ)

    class Watched(plain):  # type: ignore[misc]
        def __iter__(self) -> Iterator[str]:
            every_name[:] = super().__iter__()
            return iter(every_name.copy())

        def __getitem__(self, name: str) -> Any:
            read.append(os.fsdecode(name))  # os.get_exec_path also tries a name in bytes.
            # A copy of the whole environment, as for a child process, decides nothing.
            if read[-len(every_name) :] == every_name:
                del read[-len(every_name) :]
            return super().__getitem__(name)

    descriptors = list_descriptors()
    os.environ.__class__ = Watched
    try:
        parent = entry["module"].rpartition(".")[0]
        spec = (
            None
            if parent and parent not in sys.modules
            else importlib.util.find_spec(entry["module"])
        )
        if spec and spec.origin == entry["origin"]:
            importlib.import_module(entry["module"])
    except BaseException:  # A module that failed half way may behave differently a second time.
        return False
    finally:
        os.environ.__class__ = plain
    return (
        list_descriptors() <= descriptors
        and threading.active_count() == 1
        and not any(map(PER_WORKER.search, read))
    )


class Checkpoint:
    """A paused fork of the server. It takes the server's place if an import proves unsafe, so that
    the earlier imports need not be made again."""

    def __init__(self, interval: float) -> None:
        self.pid = self.pipe = 0
        self.time, self.interval = 0.0, interval

    def drop(self) -> None:
        if self.pid:
            os.kill(self.pid, signal.SIGKILL)
            os.waitpid(self.pid, 0)
            os.close(self.pipe)
            self.pid = 0

    def renew(self) -> bool:
        """Returns False in the fork, if that has had to take over."""
        if self.pid and time.monotonic() < self.time + self.interval:
            return True
        self.drop()
        reader, self.pipe = os.pipe()
        self.pid, self.time = os.fork(), time.monotonic()
        if not self.pid:
            os.close(self.pipe)
            if not os.read(reader, 1):
                os._exit(0)
        os.close(reader)
        return bool(self.pid)

    def restore(self) -> NoReturn:
        """The supervisor watches this process, so it stays, but lets go of all that it has."""
        os.write(self.pipe, b"!")
        os.close(CHANNEL_FD)
        wait = f"import os; os._exit(bool(os.waitpid({self.pid}, 0)[1]))"
        os.execv(sys.executable, [sys.executable, "-I", "-S", "-c", wait])


def list_wanted(path: str, unsafe_path: str) -> Iterator[Message]:
    unsafe = {line.strip() for line in read_lines(unsafe_path)}
    left_out: set[str | None] = {None}
    for entry in follow(path):
        # A package imports what it needs itself. What an unsafe one needs may still be safe.
        if entry["module"] in unsafe:
            left_out.add(package_of(entry["module"]))
        elif entry["module"] not in sys.modules and entry["importer"] in left_out:
            yield entry


def preload(path: str, unsafe_path: str) -> Changes:
    """Imports the listed modules that are safe, each in the environment that the collection gave
    it. Returns the changes that they have made to the environment."""
    start = os.environ.copy()
    own: Changes = {}
    # The unsafe modules of a list that is complete were found by the run that made it.
    is_complete = any('"setting"' in line for line in read_lines(path)[-1:])
    checkpoint = Checkpoint(math.inf if is_complete else CHECKPOINT_SECONDS)
    wanted = list_wanted(path, unsafe_path)
    while entry := next(wanted, None):
        if not checkpoint.renew():
            wanted = list_wanted(path, unsafe_path)
            continue
        change_environment(dict(start, **dict.fromkeys(changes_since(start).keys() - start)))
        change_environment(entry["environment"])
        before = os.environ.copy()
        if not import_safely(entry):
            with open(unsafe_path, "a") as file:
                print(entry["module"], file=file)
            checkpoint.restore()
        own |= changes_since(before)
    checkpoint.drop()
    return own
