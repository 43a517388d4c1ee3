"""Looks after a worker's devices between its tests. It never opens a device that no test has."""

from __future__ import annotations

import ctypes
import os
import sys
from typing import Any

# A worker gives cached memory back once it holds more than this share of its device.
MOST_CACHED_SHARE = 1 / 32

cuda: ctypes.CDLL | None = None


def find_torch() -> Any:
    """torch.cuda, if PyTorch has opened a device."""
    module = sys.modules.get("torch.cuda")
    return module if module and module.is_initialized() else None


def synchronize_cuda(driver: ctypes.CDLL) -> str | None:
    """Goes through the driver, so that it serves PyTorch, CuPy, JAX and any other library alike."""
    count = ctypes.c_int()
    if driver.cuDeviceGetCount(ctypes.byref(count)):
        return None
    for device in range(count.value):
        flags, is_active, context = ctypes.c_uint(), ctypes.c_int(), ctypes.c_void_p()
        error = driver.cuDevicePrimaryCtxGetState(
            device, ctypes.byref(flags), ctypes.byref(is_active)
        )
        if is_active.value and not error:
            error = driver.cuDevicePrimaryCtxRetain(ctypes.byref(context), device)
        if context:
            error = driver.cuCtxPushCurrent_v2(context)
            if not error:
                error = driver.cuCtxSynchronize()
                driver.cuCtxPopCurrent_v2(ctypes.byref(context))
            driver.cuDevicePrimaryCtxRelease_v2(device)
        if error:
            text = ctypes.c_char_p()
            driver.cuGetErrorString(error, ctypes.byref(text))
            return f"CUDA error {error}: {(text.value or b'unknown').decode()}"
    return None


def synchronize() -> str | None:
    """Waits for the test's kernels. Returns the error of a context that can no longer be used."""
    global cuda
    if not cuda and os.environ.get("CORDON_PLATFORM") == "cuda":
        try:
            cuda = ctypes.CDLL("libcuda.so.1", os.RTLD_NOLOAD)
        except OSError:
            return None
    if cuda:
        return synchronize_cuda(cuda)
    torch = find_torch()
    try:
        for device in range(torch.device_count() if torch else 0):
            torch.synchronize(device)
    except RuntimeError as error:
        return str(error).partition("\n")[0]
    return None


def release_cached_memory() -> None:
    """PyTorch keeps all that a large test has freed, which the other workers would then lack."""
    torch = find_torch()
    if not torch:
        return
    total = torch.get_device_properties(torch.current_device()).total_memory
    if torch.memory_reserved() > total * MOST_CACHED_SHARE:
        torch.empty_cache()
