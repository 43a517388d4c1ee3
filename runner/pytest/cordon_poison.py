"""Connects a worker's PyTorch to poison.so (platforms/cuda/poison/allocator.c), for --poison."""

from __future__ import annotations

import ctypes
import json
import os
import sys
from typing import Any

from cordon_forks import Message

LIBRARY = os.path.join(os.path.dirname(__file__), "../../lib/cordon/poison.so")
HINT = "(under --poison, where a new tensor holds NaN, or integers near their largest value)"


class Poison:
    """An import finder that finds nothing. It waits until the suite has loaded PyTorch's libraries,
    because the suite may set variables that those read."""

    def __init__(self) -> None:
        self.library = ctypes.CDLL(LIBRARY)
        self.library.cordon_poison_end_test.restype = ctypes.c_char_p
        self.is_attached = False
        sys.meta_path.insert(0, self)
        self.find_spec()

    def find_spec(self, *unused: object) -> None:
        extension: Any = None if self.is_attached else sys.modules.get("torch._C")
        # The module is listed before it has its functions.
        if not hasattr(extension, "_cuda_setStream"):
            return
        self.is_attached = True
        package = os.path.dirname(extension.__file__) + "/"
        self.library.cordon_poison_attach(os.fsencode(extension.__file__), os.fsencode(package))
        set_stream = extension._cuda_setStream

        def enter_stream(stream_id: int = 0, device_index: int = 0, device_type: int = 0) -> None:
            set_stream(stream_id=stream_id, device_index=device_index, device_type=device_type)
            self.library.cordon_poison_enter_stream(device_index)

        extension._cuda_setStream = enter_stream

    def amend(self, result: Message) -> bool:
        """Checks the guard zones after a test, and changes its result to suit. Returns False if the
        worker must end, as when a stray write may have spoilt a shared fixture."""
        has_failed = result["outcome"] not in ("pass", "skip")
        details = [result.get("detail")]
        if result["outcome"] == "mismatch":
            details.append(HINT)
        answer = self.library.cordon_poison_end_test()
        if answer:
            finding = json.loads(answer)
            details[:0] = [finding.get("detail"), result["message"] if has_failed else None]
            result |= {"outcome": finding["outcome"], "message": finding["message"]}
            result |= {"lacked_devices": False, "passed_on_rerun": False}
            result["lacked_memory"] = finding["message"].endswith("out of memory")
        if any(details):
            result["detail"] = "\n".join(filter(None, details))
        return not answer
