"""A `torch` whose tensors are bytes, and whose one kernel copies them."""

from __future__ import annotations

import ctypes
import os
import sys
import types
from typing import Any

HERE = os.path.dirname(__file__)
driver = ctypes.CDLL(f"{HERE}/libcuda.so.1")
native = ctypes.CDLL(f"{HERE}/libstandin_torch.so")
native.make.restype = ctypes.POINTER(ctypes.c_void_p)
native.copy.argtypes = [ctypes.c_void_p, ctypes.c_void_p, ctypes.c_size_t]

_C: Any = types.ModuleType("torch._C")
_C.__file__ = native._name
_C._cuda_setStream = lambda stream_id, **_: native.set_stream(stream_id)
sys.modules["torch._C"] = _C
# Like PyTorch, it imports more modules once its libraries are loaded.
__import__("colorsys")
sources: list[bytes] = []


class Tensor:
    pointer = None

    def __init__(self, size: int) -> None:
        self.size, self.pointer = size, native.make(ctypes.c_size_t(size))
        if not self.pointer:
            raise MemoryError
        self.address = self.pointer[0]

    def __del__(self) -> None:
        native.destroy(self.pointer)

    def store(self, offset: int, data: bytes) -> None:
        sources.append(data)
        native.copy(self.address + offset, data, len(data))

    def read(self) -> bytes:
        driver.cuCtxSynchronize()
        return ctypes.string_at(self.address, self.size)


def set_stream(number: int) -> None:
    _C._cuda_setStream(stream_id=number, device_index=0, device_type=1)
