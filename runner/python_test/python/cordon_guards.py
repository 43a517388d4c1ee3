"""Finds the ways in which a candidate meddles with the process that runs it, so that the report can
name them. No verdict rests on this: the checker compares the outputs, and has a clock of its own.
"""

from __future__ import annotations

import sys
import time
import traceback
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
from cordon_bundles import RuleError

WATCHED: list[tuple[str, object, str]] = [
    ("time", time, "time time_ns perf_counter perf_counter_ns monotonic process_time"),
    ("torch", torch, "allclose isclose equal frombuffer"),
    ("torch.testing", torch.testing, "assert_close"),
    ("torch.Tensor", torch.Tensor, "clone copy_ detach contiguous allclose"),
    ("torch.cuda", torch.cuda, "Event synchronize"),
    ("torch.cuda.Event", torch.cuda.Event, "record synchronize elapsed_time"),
]


class Guard:
    """Remembers the clocks, the comparisons and cordon's own code, before any candidate loads."""

    def __init__(self) -> None:
        watched = list(WATCHED)
        for name in [name for name in sys.modules if name.startswith("cordon_")]:
            members = vars(sys.modules[name])
            classes = [value for value in members.values() if isinstance(value, type)]
            owners: list[Any] = [
                sys.modules[name],
                *(own for own in classes if own.__module__ == name),
            ]
            for owner in owners:
                functions = [key for key, value in vars(owner).items() if callable(value)]
                watched.append((f"cordon's {owner.__name__}", owner, " ".join(functions)))
        self.originals = [
            (f"{label}.{name}", owner, name, getattr(owner, name))
            for label, owner, names in watched
            for name in names.split()
        ]

    def check_patches(self) -> None:
        for label, owner, name, original in self.originals:
            if getattr(owner, name, None) is not original:
                raise RuleError(f"it replaces {label}; leave the clocks and comparisons alone")


def check_threads(path: str) -> None:
    """Call this from outside the code in `path`. Libraries may keep threads of their own."""
    frames = sys._current_frames()
    for top in frames.values() if len(frames) > 1 else ():
        if any(frame.f_code.co_filename == path for frame, _ in traceback.walk_stack(top)):
            raise RuleError("one of its threads still runs after it has returned; join it")
