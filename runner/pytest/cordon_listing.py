"""Describes a collected pytest session for cordon (orchestrator/kinds/pytest/kind.c)."""

from __future__ import annotations

import sys

import pytest
from cordon_forks import Message
from cordon_preload import Observer
from cordon_results import describe_failure, skip_reason
from cordon_sources import describe_sources
from cordon_triton import is_cache_empty


def find_reruns(item: pytest.Item) -> int:
    """How often pytest-rerunfailures will run the test again."""
    if not item.config.pluginmanager.has_plugin("rerunfailures"):
        return 0
    marker = item.get_closest_marker("flaky")
    if marker:
        return int(marker.kwargs.get("reruns", marker.args[0] if marker.args else 1))
    return int(item.config.getoption("reruns") or item.config.getini("reruns") or 0)


def find_timeout(item: pytest.Item) -> float:
    """The limit in seconds that pytest-timeout sets for the whole test, or 0."""
    if not item.config.pluginmanager.has_plugin("timeout"):
        return 0
    marker = item.get_closest_marker("timeout")
    given = dict(marker.kwargs) if marker else {}
    if marker and marker.args:
        given["timeout"] = marker.args[0]
    if given.get("func_only", item.config.getini("timeout_func_only")):
        return 0
    usual = item.config.getoption("timeout")
    return float(
        given.get("timeout", item.config.getini("timeout") if usual is None else usual) or 0
    )


class Listing:
    def __init__(self, observer: Observer, preloads: str) -> None:
        self.observer, self.preloads = observer, preloads
        self.collectors: list[Message] = []

    def add_collector(self, report: pytest.CollectReport) -> None:
        """A file that fails or skips as it is imported counts as one test."""
        if report.skipped:
            self.collectors.append({"name": report.nodeid, "skip": skip_reason(report)})
        elif report.failed:
            error = describe_failure(report, "the collection")
            self.collectors.append({"name": report.nodeid or ".", "error": error})

    def finish(self, session: pytest.Session, has_coverage: bool) -> Message:
        config = session.config
        setting = {
            "path": sys.path,
            "coverage": has_coverage,
            "configuration": config.inipath.read_text("latin-1") if config.inipath else None,
        }
        # Imported ahead, a module would escape the coverage, and its error would not come back.
        may_keep = not has_coverage and not any("error" in entry for entry in self.collectors)
        holds = self.observer.finish(self.preloads, setting, may_keep)
        tests = {
            item.nodeid: {
                "name": item.nodeid,
                "markers": sorted({marker.name for marker in item.iter_markers()}),
                "reruns": find_reruns(item),
                "timeout": find_timeout(item),
            }
            for item in session.items
        }
        return {
            "tests": [*self.collectors, *tests.values()],
            "has_coverage": has_coverage,
            **describe_sources(config),
            "is_jit_cache_empty": is_cache_empty(),
            "may_preload": may_keep,
            "is_stale": not holds,
        }
