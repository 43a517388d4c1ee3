"""What a client returns for a candidate, including the message that is meant for a model."""

from __future__ import annotations

import base64
import re
from dataclasses import dataclass, field

from .jobs import Json

# The most of a compiler's or a traceback's text that a message has, in characters.
MAX_DETAIL = 3000

_HEADLINES = {
    "build_error": "The code does not build",
    "mismatch": "The output is wrong",
    "fault": "The code faulted",
    "crash": "The code crashed",
    "timeout": "The code did not finish in time",
    "skip": "The code could not be run here",
}
# The server's directories, before a file name that has a line number. They tell a model nothing.
_DIRECTORIES = re.compile(r'(?<![^\s"(])[^\s"(]*/(?=[^\s/":]+(?::\d|\(\d|", line \d))')


@dataclass(frozen=True)
class Result:
    # `done`, or why there is no verdict: `failed`, `expired` or `cancelled`.
    state: str
    verdict: str
    # None if nothing is known of the candidate, because the service or the problem failed.
    correct: bool | None
    # None in that case too, and if the request had no `reward` option.
    reward: float | None
    score_us: float | None
    speedup: float | None
    message: str
    # Every field that `cordon eval` reports.
    report: Json = field(repr=False)
    # The logs, outputs and profiles by the names that `report` gives, if they were asked for.
    files: dict[str, bytes] = field(repr=False)

    @staticmethod
    def from_status(status: Json) -> Result:
        report = status["result"]
        attempts = [each for each in report.get("attempts", []) if not each.get("excuse")]
        failures = [each["outcome"] for each in attempts if each["outcome"] != "pass"]
        outcome = failures[-1] if failures else None
        correct: bool | None
        if report["verdict"] == "pass":
            correct, message = True, _describe_pass(report)
        elif report.get("reward") == 0 or (
            report["verdict"] in ("fail", "flaky") and outcome in _HEADLINES
        ):
            correct = False
            message = _describe_failure(_HEADLINES.get(outcome or "", "The code failed"), report)
        else:
            correct, message = None, f"The code was not judged: {report['message']}"
        return Result(
            status["state"],
            report["verdict"],
            correct,
            report.get("reward"),
            report.get("score_us"),
            report.get("speedup"),
            message,
            report,
            {name: base64.b64decode(text) for name, text in status.get("contents", {}).items()},
        )


def _describe_pass(report: Json) -> str:
    if report.get("score_us") is None:
        return "The code is correct."
    lines = [f"The code is correct, and takes {_describe_time(report['score_us'], report)}."]
    cases = report.get("cases") or []
    for case in cases if len(cases) > 1 else []:
        time = case.get("median_us") or case.get("mean_us")
        lines += [f"  {case['name']}: {_describe_time(time, case)}"] if time else []
    return "\n".join(lines)


def _describe_time(microseconds: float, figures: Json) -> str:
    speedup = figures.get("speedup")
    return f"{microseconds:.1f} us" + (f" ({speedup:.2f}x the baseline's speed)" if speedup else "")


def _describe_failure(headline: str, report: Json) -> str:
    detail = report.get("detail") or ""
    # A compiler puts the cause first, and a traceback puts it last.
    if len(detail) > MAX_DETAIL:
        detail = f"{detail[: MAX_DETAIL // 2]}\n...\n{detail[-MAX_DETAIL // 2 :]}"
    return _DIRECTORIES.sub("", f"{headline}: {report['message']}\n{detail}").rstrip()
