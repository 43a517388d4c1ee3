"""Evaluates kernels on a `cordon serve`, on Modal or on Together. See docs/remote.md."""

from .client import AsyncClient, Client, Options
from .discover import DiscoverEvaluator, last_code_block
from .jobs import RefusedError
from .result import Result

__all__ = [
    "AsyncClient",
    "Client",
    "DiscoverEvaluator",
    "Options",
    "RefusedError",
    "Result",
    "last_code_block",
]
