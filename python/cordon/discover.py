"""Cordon as the reward function of TTT-Discover (github.com/test-time-training/discover)."""

from __future__ import annotations

import re
from pathlib import Path
from typing import Any, ClassVar

from .client import Client, Options

# By default the trainer gives up after 8000 s, and then rewards 0. This ends a request before that.
DEADLINE_SECONDS = 7500

_CODE_BLOCK = re.compile(r"^```[^`\n]*\n(.*?)^```[ \t\r]*$", re.MULTILINE | re.DOTALL)


def last_code_block(text: str) -> str:
    """The last fenced block of a model's answer, or all of the answer if it has none."""
    blocks: list[str] = _CODE_BLOCK.findall(text)
    return blocks[-1] if blocks else text


class DiscoverEvaluator:
    """Subclass this, set `address`, and make the subclass your environment's `reward_function`."""

    address: ClassVar[str]
    # The directory whose entry `problem_type` is uploaded. With None, the server has the problem.
    problems: ClassVar[Path | None] = None
    options: ClassVar[Options] = {}

    def __init__(self, *, problem_type: str, eval_timeout: float | None = None, **_: Any) -> None:
        self.problem = self.problems / problem_type if self.problems else problem_type
        self.limits: Options = {"deadline": DEADLINE_SECONDS}
        if eval_timeout:
            self.limits["timeout"] = eval_timeout

    def get_reward(self, code: str, state: Any = None) -> dict[str, Any]:
        # The trainer makes an exception a reward of 0, so even a refusal must be a null reward.
        try:
            result = Client(self.address).reward(
                self.problem, last_code_block(code), **(self.limits | self.options)
            )
        except Exception as error:
            return {"reward": None, "correctness": 0.0, "raw_score": 0.0, "msg": str(error)}
        return {
            "reward": result.reward,
            "correctness": float(bool(result.correct)),
            "raw_score": result.score_us or 0.0,
            "msg": result.message,
            # The trainer shows this to the model when it asks for an improvement of this code.
            "stdout": result.message,
        }
