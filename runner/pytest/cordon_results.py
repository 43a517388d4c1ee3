"""Turns pytest's reports on one test into a result for cordon. Its keys are those of a Result in
base/outcome.h, and these, each of which may be missing:

    lacked_devices    it skipped, or failed in a way that more devices could mend
    lacked_memory     it ran out of memory
    passed_on_rerun   pytest-rerunfailures ran it again
"""

from __future__ import annotations

import os
import re
import sys
import traceback
from typing import Union

import pytest
from cordon_forks import MAX_TRACE_CHARACTERS, Message

Report = Union[pytest.TestReport, pytest.CollectReport]

DETAIL_LINES = 30
OUT_OF_MEMORY = re.compile(
    r"out of memory|OutOfMemoryError|RESOURCE_EXHAUSTED|STATUS_ALLOC_FAILED"
    r"|cudaErrorMemoryAllocation"
)
TOO_FEW_DEVICES = re.compile(
    r"invalid device (ordinal|id)|InvalidDevice\b|INVALID_DEVICE\b|Duplicate GPU"
    r"|device_count|DeviceCount",
    re.IGNORECASE,
)
STAGES = {"setup": "the set-up", "teardown": "the teardown"}


def skip_reason(report: Report) -> str:
    if hasattr(report, "wasxfail"):
        return f"xfail: {report.wasxfail}".removesuffix(": ")
    reason = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    return reason.removeprefix("Skipped: ")


def describe_failure(report: Report, stage: str | None) -> Message:
    """`stage` is None for the test itself."""
    lines = report.longreprtext.splitlines() or ["it failed"]
    crash = getattr(report.longrepr, "reprcrash", None)
    errors = [line[1:].strip() for line in lines if line.startswith("E ")]
    cause = crash.message.strip().partition("\n")[0] if crash else (errors or lines)[-1]
    where = f"{os.path.relpath(crash.path)}:{crash.lineno}: " if crash else ""
    outcome = "crash"
    if cause.startswith("Failed: Timeout"):
        outcome = "timeout"
    elif not stage and cause.startswith(("assert ", "AssertionError", "Failed: ")):
        outcome = "mismatch"
    return {
        "outcome": outcome,
        "message": f"{where}{stage} failed: {cause}" if stage else where + cause,
        "detail": "\n".join(lines[-DETAIL_LINES:])[-MAX_TRACE_CHARACTERS:],
    }


def describe_exception(stage: str) -> Message:
    """The same for the exception that is being handled."""
    error = sys.exc_info()[1]
    return {
        "outcome": "crash",
        "message": f"{stage} failed: {type(error).__name__}: {error}".partition("\n")[0],
        "detail": "\n".join(traceback.format_exc().splitlines()[-DETAIL_LINES:]),
    }


class Results:
    """The reports on the set-up, call and teardown of one test, and on its subtests and reruns."""

    def __init__(self) -> None:
        self.failures: list[pytest.TestReport] = []
        self.reruns: list[pytest.TestReport] = []
        self.skip: pytest.TestReport | None = None
        self.has_passed = False

    @staticmethod
    def missing() -> Message:
        message = (
            "a worker did not collect this test; give parameters ids that are the same in every "
            "process, and mend any import that fails at times"
        )
        return {"outcome": "task_error", "message": message, "lacked_devices": True}

    def add(self, report: pytest.TestReport) -> None:
        if report.failed:
            self.failures.append(report)
        elif report.skipped:
            self.skip = report
        elif report.passed:
            self.has_passed |= report.when == "call"
        else:
            self.reruns.append(report)

    def sum_up(self, fault: str | None) -> Message:
        """`fault` is the error that the device reported after the test."""
        result: Message = {"outcome": "pass"}
        failure = next(iter(self.failures + self.reruns), None)
        if failure:
            result = describe_failure(failure, STAGES.get(failure.when or ""))
        if fault:
            raised = f", and {result['message']}" if failure else ""
            return result | {"outcome": "fault", "message": f"{fault}{raised}"}
        if self.failures:
            errors = "\n".join(re.findall(r"^E .*", self.failures[0].longreprtext, re.MULTILINE))
            errors += result["message"]
            result["lacked_memory"] = bool(OUT_OF_MEMORY.search(errors))
            result["lacked_devices"] = bool(TOO_FEW_DEVICES.search(errors))
        elif self.has_passed:
            result |= {"outcome": "pass", "passed_on_rerun": bool(self.reruns)}
        elif self.skip:
            keywords = self.skip.keywords
            is_certain = "skip" in keywords and "skipif" not in keywords
            is_certain |= hasattr(self.skip, "wasxfail")
            message = skip_reason(self.skip)
            result = {"outcome": "skip", "message": message, "lacked_devices": not is_certain}
        else:
            result = {"outcome": "task_error", "message": "pytest did not call the test"}
        return result

    def text(self) -> str:
        """The whole of each failure, with what the test printed."""
        parts = [report.longreprtext for report in self.reruns + self.failures]
        for title, content in self.failures[-1].sections if self.failures else []:
            parts += [f"----- {title} -----", content]
        return "".join(f"{part}\n" for part in parts)
