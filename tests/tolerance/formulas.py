"""The goldens of the tolerance study, in double precision. The parameter `formula` is an index
into FORMULAS."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

Arrays = dict[str, NDArray[Any]]
Parameters = dict[str, Any]


def softmax(x: NDArray[Any]) -> Any:
    e = np.exp(x - x.max(-1, keepdims=True))
    return e / e.sum(-1, keepdims=True)


def normalise(t: Arrays, p: Parameters) -> Arrays:
    x = t["x"] - t["x"].mean(1, keepdims=True) if "bias" in t else t["x"]
    return {"y": x / np.sqrt((x * x).mean(1, keepdims=True) + 1e-5) * t["gain"] + t.get("bias", 0)}


def gemm(t: Arrays, p: Parameters) -> Arrays:
    c = t["a"] @ t["b"].T
    return {"y": c / (1 + np.exp(-c)) if p["has_silu"] else c}


def attention(t: Arrays, p: Parameters) -> Arrays:
    is_seen = np.tri(p["rows"], p["n"], p["n"] - p["rows"], dtype=bool)
    scores = np.where(is_seen, t["q"] @ t["k"].T / np.sqrt(p["width"]), -np.inf)
    return {"y": softmax(scores) @ t["v"]}


def gelu(t: Arrays, p: Parameters) -> Arrays:
    x = t["x"]
    return {"y": 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))}


def adamw(t: Arrays, p: Parameters) -> Arrays:
    m, v = 0.9 * t["m"] + 0.1 * t["g"], 0.99 * t["v"] + 0.01 * t["g"] ** 2
    w = t["w"] * (1 - 0.1 * p["rate"]) - p["rate"] * m / (np.sqrt(v) + 1e-8)
    return {"m": m, "v": v, "w": w}


FORMULAS: dict[str, Callable[[Arrays, Parameters], Arrays]] = {
    "softmax": lambda t, p: {"y": np.log(softmax(t["x"])) if p["is_log"] else softmax(t["x"])},
    "normalise": normalise,
    "gemm": gemm,
    "attention": attention,
    "reduce": lambda t, p: {"y": (t["x"] * t.get("w", 1)).sum(1)},
    "scan": lambda t, p: {"y": t["x"].cumsum()},
    "gelu": gelu,
    "sgd": lambda t, p: {"w": t["w"] - p["rate"] * t["g"]},
    "adamw": adamw,
}


def generate_inputs(p: Parameters) -> Arrays:
    """Inputs that `init` cannot describe. The first row and column, which hold the stale tile, are
    among the smallest."""
    if "decades" not in p:
        return {}

    def rows_of_many_scales(count: int) -> Any:
        exponents = np.random.uniform(-0.5, 0.5, count) * p["decades"]
        exponents[0] = -0.5 * p["decades"]
        return np.random.normal(size=(count, p["k"])) * 10 ** exponents[:, None]

    return {"a": rows_of_many_scales(p["m"]), "b": rows_of_many_scales(p["n"])}


def compute_golden(tensors: Arrays, params: Parameters) -> None:
    wide = {name: array.astype(np.float64) for name, array in tensors.items()}
    tensors.update(list(FORMULAS.values())[params["formula"]](wide, params))
