from typing import Any

import numpy as np
from numpy.typing import NDArray


def generate_inputs(params: dict[str, int]) -> dict[str, NDArray[Any]]:
    lengths = np.random.randint(1, params["tokens"], params["heads"])
    lengths[0] = params["tokens"]
    return {"lengths": lengths}


def compute_golden(tensors: dict[str, NDArray[Any]], params: dict[str, int]) -> None:
    q, k, v = (tensors[name].astype(np.float64) for name in "qkv")
    position = np.arange(params["tokens"])
    is_seen = (position <= position[:, None]) & (position < tensors["lengths"][:, None, None])
    scores = np.where(is_seen, q @ k.transpose(0, 2, 1) / np.sqrt(params["width"]), -np.inf)
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    tensors["out"][:] = weights @ v / weights.sum(axis=-1, keepdims=True)
