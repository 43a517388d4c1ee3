import numpy as np
from numpy.typing import NDArray


def compute_golden(tensors: dict[str, NDArray[np.float32]], params: dict[str, float]) -> None:
    tensors["c"][:] = tensors["a"].astype(np.float64) @ tensors["b"]
