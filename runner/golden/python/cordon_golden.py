"""One golden, in a process of its own. Its job (runner/golden/python.c) sends in turn:

{"path", "directory", "seed", "timeout_ms"}, with its output and tensor file: load the golden
{"function", "seed", "params", "tensors"}, with the exchange if a tensor lies there: call it.
    A call of `check` also has "got" and "want", which are like "tensors"
{}, if the results are to be cached: say what it has read, and end

A failure is answered with {"error"}, and either the "line" of the golden or a "trace". It has
"rejects" if `check` raised it.
"""

from __future__ import annotations

import faulthandler
import math
import mmap
import os
import random
import socket
import sys
import traceback
import types
from collections.abc import Mapping
from typing import Any

import numpy as np
import numpy.random
from cordon_forks import MAX_TRACE_CHARACTERS, Message, receive, send
from cordon_reads import Reads
from numpy.typing import NDArray


class MisuseError(Exception):
    """The golden ran, and did not do what a golden must."""


class Slot:
    """A tensor's place in a file that the job shares."""

    def __init__(self, name: str, facts: Message, fd: int) -> None:
        self.name, self.fd, self.offset, self.kept = name, fd, facts["offset"], facts["kept"]
        self.dtype, self.shape = np.dtype(facts["dtype"]), tuple(facts["shape"])
        self.size = math.prod(self.shape) * self.dtype.itemsize
        self.pages: mmap.mmap | None = None

    def view(self) -> NDArray[Any]:
        """An array whose changes stay in this process."""
        if self.offset < 0 or not self.size:
            return np.zeros(self.shape, self.dtype)
        self.pages = mmap.mmap(self.fd, self.size, access=mmap.ACCESS_COPY, offset=self.offset)
        return np.ndarray(self.shape, self.dtype, self.pages)

    def was_written(self) -> bool:
        """Values cannot tell, for a golden may rightly write what was there. But only a page that
        was never written still follows the file."""
        if self.pages is None:
            return True
        for at in range(0, self.size, mmap.PAGESIZE):
            byte = self.pages[at]
            os.pwrite(self.fd, bytes([byte ^ 1]), self.offset + at)
            is_own = self.pages[at] == byte
            os.pwrite(self.fd, bytes([byte]), self.offset + at)
            if is_own:
                return True
        return False

    def convert(self, value: Any) -> NDArray[Any]:
        """An array or a PyTorch tensor that the golden gives in this tensor's name."""
        if hasattr(value, "detach"):
            value = value.detach()
            value = value.float() if value.is_floating_point() and value.itemsize < 4 else value
            value = value.numpy()
        given = np.asarray(value)
        if given.shape != self.shape and not given.size == math.prod(self.shape) == 1:
            raise MisuseError(f"gives '{self.name}' the shape {given.shape}, not {self.shape}")
        if not np.can_cast(given.dtype, np.float64, "same_kind"):
            raise MisuseError(
                f"gives '{self.name}' values of dtype {given.dtype}, not real numbers"
            )
        with np.errstate(all="ignore"):
            # A view may be of another output, which will change under it when that is stored.
            array = given.astype(self.dtype, order="C", copy=not given.flags.owndata)
        if self.dtype.kind != "f" and given.dtype != self.dtype and (array != given).any():
            raise MisuseError(f"gives '{self.name}' values that {self.dtype} cannot hold")
        return array

    def store(self, values: Any) -> None:
        data = np.frombuffer(values, np.uint8).data if self.size else b""
        done = 0
        while done < self.size:
            done += os.pwrite(self.fd, data[done:], self.offset + done)


def check_names(given: Mapping[Any, Any], slots: dict[str, Slot]) -> None:
    for name in given:
        if name not in slots:
            raise MisuseError(f"gives {name!r}, which is no tensor; use one of: {', '.join(slots)}")


def generate_inputs(function: Any, slots: dict[str, Slot], params: Message) -> dict[str, Any]:
    given = function(params)
    if not isinstance(given, Mapping):
        raise MisuseError(f"returns {type(given).__name__}; return a dict of arrays by name")
    check_names(given, slots)
    return {name: slots[name].convert(given[name]) for name in given if slots[name].kept}


def compute_golden(function: Any, slots: dict[str, Slot], params: Message) -> dict[str, Any]:
    arrays = {name: slot.view() for name, slot in slots.items()}
    tensors = dict(arrays)
    function(tensors, params)
    check_names(tensors, slots)
    outputs: dict[str, Any] = {}
    for name, slot in slots.items():
        if not slot.kept:
            continue
        if tensors.get(name, arrays[name]) is not arrays[name]:
            outputs[name] = slot.convert(tensors[name])
        elif slot.was_written():
            outputs[name] = slot.pages
        else:
            raise MisuseError(
                f"never writes the output '{name}'; assign to tensors['{name}'][...], or give it "
                "the role `scratch`"
            )
    return outputs


def describe(error: BaseException, who: str = "the golden") -> Message:
    frames = error.__traceback__
    while frames and frames.tb_frame.f_code.co_filename == __file__:
        frames = frames.tb_next
    trace = "".join(traceback.format_exception(type(error), error, frames))
    reason = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
    summary = f"{who} raised {type(error).__name__}: {reason}".removesuffix(": ")
    return {
        "error": summary[:MAX_TRACE_CHARACTERS],
        "trace": trace[-MAX_TRACE_CHARACTERS:],
        "environment": isinstance(error, ModuleNotFoundError) and error.name == "torch",
    }


class Golden:
    def __init__(self, order: Message, tensor_file: int) -> None:
        self.path, self.tensor_file = order["path"], tensor_file
        # Under its own name if that is free, so that multiprocessing can find its functions.
        name = os.path.basename(self.path).removesuffix(".py")
        name = "__golden__" if name in sys.modules else name
        self.module = sys.modules[name] = types.ModuleType(name)
        self.module.__file__ = self.path
        # Or else the processes that it spawns would begin by running the server's script.
        del sys.modules["__main__"].__file__
        os.chdir(order["directory"])
        os.environ.update(PWD=order["directory"])
        sys.argv = [self.path]
        sys.path[0] = os.path.dirname(self.path)
        # Bytecode would litter the project, and misses an edit made within the same second.
        sys.dont_write_bytecode = True

    def reseed(self, request: Message) -> None:
        seed = request["seed"] % 2**64
        os.environ["CORDON_SEED"] = str(seed)
        random.seed(seed)
        np.random.seed(divmod(seed, 2**32))
        if "torch" in sys.modules:
            sys.modules["torch"].default_generator.manual_seed(seed)

    def load(self, order: Message) -> Message:
        self.reseed(order)
        # PYTHONOPTIMIZE must not take the assertions out of a check.
        with open(self.path, "rb") as source:
            code = compile(source.read(), self.path, "exec", dont_inherit=True, optimize=0)
        exec(code, vars(self.module))
        if not callable(getattr(self.module, "compute_golden", None)):
            return {"error": "define `def compute_golden(tensors, params)`", "line": 1}
        return {
            "has_inputs": hasattr(self.module, "generate_inputs"),
            "has_check": callable(getattr(self.module, "check", None)),
        }

    def find_slots(self, tensors: Message, exchange: list[int]) -> dict[str, Slot]:
        return {
            tensor: Slot(tensor, facts, exchange[0] if facts["exchanged"] else self.tensor_file)
            for tensor, facts in tensors.items()
        }

    def check(self, request: Message, exchange: list[int], line: int) -> Message:
        rows = [self.find_slots(request[row], exchange) for row in ("got", "want", "tensors")]
        arrays = [{name: slot.view() for name, slot in row.items()} for row in rows]
        try:
            verdict = self.module.check(*arrays, request["params"])
        except MemoryError as error:
            return describe(error, "check") | {"environment": True}
        except Exception as error:
            return describe(error, "check") | {"rejects": True}
        # To return the answer is a natural mistake, and must not make a pass.
        if isinstance(verdict, (bool, np.bool_)):
            return (
                {} if verdict else {"error": "check returned False", "line": line, "rejects": True}
            )
        return {}

    def call(self, request: Message, exchange: list[int]) -> Message:
        name = request["function"]
        function = getattr(self.module, name)
        code = getattr(function, "__code__", None)
        line = code.co_firstlineno if code and code.co_filename == self.path else 0
        self.reseed(request)
        if name == "check":
            return self.check(request, exchange, line)
        slots = self.find_slots(request["tensors"], exchange)
        try:
            run = generate_inputs if name == "generate_inputs" else compute_golden
            results = run(function, slots, request["params"])
        except MisuseError as misuse:
            return {"error": f"{name} {misuse}", "line": line}
        try:
            for tensor, values in results.items():
                slots[tensor].store(values)
        except OSError as error:
            return {"error": f"no memory for the tensors: {error}", "environment": True}
        return {"written": list(results)}


def serve(job: socket.socket, trace: int, preloaded: set[str]) -> None:
    order, fds = receive(job)
    if order is None:
        return
    output, tensor_file = fds
    os.dup2(output, 1)
    os.dup2(output, 2)
    faulthandler.enable(trace)
    golden = Golden(order, tensor_file)
    reads = Reads()
    request: Message | None = order
    exchange: list[int] = []
    while request:
        faulthandler.dump_traceback_later(order["timeout_ms"] / 1000, exit=True, file=trace)
        try:
            answer = golden.load(order) if request is order else golden.call(request, exchange)
        except BaseException as error:
            answer = describe(error)
        faulthandler.cancel_dump_traceback_later()
        for fd in exchange:
            os.close(fd)
        send(job, answer)
        request, exchange = receive(job)
    if request is not None:
        send(job, reads.report(preloaded))
