"""Runs and times one implementation of a problem, be it the reference or a candidate, on one
device. Both sides use this same code."""

from __future__ import annotations

import copy
import random
import sys
from collections.abc import Callable
from resource import RUSAGE_SELF, getrusage
from time import perf_counter, process_time
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
from cordon_bundles import (
    Arguments,
    Named,
    RuleError,
    describe,
    flatten,
    have_equal_bytes,
    storage_of,
)
from cordon_forks import Message

# As much as Triton's do_bench overwrites, which is several times any GPU's L2 cache.
FLUSH_BYTES = 256 * 1000 * 1000
# Waiting for an idle device takes less than this.
LEAST_UNJOINED_US = 50


def seed_all(seed: int) -> None:
    random.seed(seed)
    torch.manual_seed(seed)
    if "numpy.random" in sys.modules:
        sys.modules["numpy.random"].seed(seed)


def time_on_cpu(work: Callable[[], object], is_end_to_end: bool) -> tuple[object, Message]:
    system, used, start = getrusage(RUSAGE_SELF).ru_stime, process_time(), perf_counter()
    result = work()
    elapsed = perf_counter() - start
    waited = max(elapsed - (process_time() - used), 0)
    system = getrusage(RUSAGE_SELF).ru_stime - system
    return result, {"us": elapsed * 1e6, "waited_us": waited * 1e6, "system_us": system * 1e6}


class GpuTimer:
    def __init__(self) -> None:
        self.flushed = torch.empty(FLUSH_BYTES, dtype=torch.uint8, device="cuda")
        self.start = torch.cuda.Event(enable_timing=True)
        self.end = torch.cuda.Event(enable_timing=True)
        self.stream = torch.cuda.current_stream()

    def __call__(self, work: Callable[[], object], is_end_to_end: bool) -> tuple[object, Message]:
        """Unless it `is_end_to_end`, the launches are queued behind the flush, as in do_bench.
        A process that has just been woken is slower than do_bench's loop, so it gets two."""
        self.flushed.zero_()
        if is_end_to_end:
            torch.cuda.synchronize()
        else:
            self.flushed.zero_()
        self.start.record(self.stream)
        result = work()
        self.end.record(self.stream)
        self.end.synchronize()
        joined = perf_counter()
        torch.cuda.synchronize()
        unjoined_us = (perf_counter() - joined) * 1e6
        unjoined_us *= is_end_to_end or unjoined_us > LEAST_UNJOINED_US
        us = self.start.elapsed_time(self.end) * 1e3 + unjoined_us
        return result, {"us": us, "unjoined_us": unjoined_us}


class Model:
    """`function` is a module or a plain function. It is set, like `inputs`, before any run."""

    function: Callable[..., object]
    inputs: Arguments

    def __init__(self, device: torch.device, seed: int, is_timed: bool) -> None:
        self.device, self.seed = device, seed
        self.is_gpu = device.type == "cuda"
        self.timer = GpuTimer() if self.is_gpu and is_timed else time_on_cpu
        self.stream = torch.cuda.current_stream() if self.is_gpu else None
        self.outputs: Named = {}  # copies, made as soon as a run has returned
        self.overwritten: list[str] = []  # the inputs that it has been seen to change

    def wait(self) -> None:
        if self.is_gpu:
            torch.cuda.synchronize()

    def prepare_run(self) -> None:
        """Dropout draws the same numbers in every run, and on both sides."""
        torch.default_generator.manual_seed(self.seed)
        if self.is_gpu:
            torch.cuda.manual_seed(self.seed)
        self.wait()

    def call(self) -> object:
        return self.function(*self.inputs.values)

    def call_precisely(self) -> object:
        """Computes in f64, and rounds the outputs to their usual dtypes."""
        get_state = torch.cuda.get_rng_state if self.is_gpu else torch.get_rng_state
        state = get_state()
        dtypes = [tensor.dtype for _, tensor in flatten(self.call())]
        if not torch.equal(state, get_state()):
            raise RuleError("it would draw other random numbers in f64")
        self.restore_inputs()
        function = self.function
        if isinstance(function, torch.nn.Module):
            function = copy.deepcopy(function).double()
        values = [
            value.double() if torch.is_tensor(value) and value.is_floating_point() else value
            for value in self.inputs.values
        ]
        outputs = flatten(function(*values))
        return [tensor.to(dtype) for (_, tensor), dtype in zip(outputs, dtypes)]

    def weights(self) -> Named:
        is_module = isinstance(self.function, torch.nn.Module)
        return dict(self.function.named_parameters()) if is_module else {}  # type: ignore[attr-defined]

    def keep_outputs(self, result: object, was_timed: bool) -> list[Message]:
        """Copies and describes what a run has returned."""
        returned = dict(flatten(result))
        with torch.cuda.stream(self.stream):
            self.outputs = {name: tensor.clone() for name, tensor in returned.items()}
        self.wait()
        inputs = {storage_of(tensor): name for name, tensor in self.inputs.tensors.items()}
        inputs.pop(None, None)
        if was_timed:
            self.poison(returned, {*inputs, *map(storage_of, self.weights().values())})
        elif self.is_gpu:
            self.check_streams(returned)
        return [
            describe(name, tensor) | {"alias": inputs.get(storage_of(tensor))}
            for name, tensor in returned.items()
        ]

    def check_streams(self, returned: Named) -> None:
        """The copies were made in the order of the caller's stream. Now all streams are idle."""
        for name, tensor in returned.items():
            if not have_equal_bytes(tensor, self.outputs[name]):
                raise RuleError(
                    f"{name} was still being written on another stream after the call had "
                    "returned; make the caller's stream wait for that one"
                )

    def poison(self, returned: Named, spared: set[Any]) -> None:
        """The next timed run has the same inputs, and may be given the same memory."""
        for tensor in returned.values():
            if storage_of(tensor) not in spared:
                tensor.detach().fill_(float("nan") if tensor.is_floating_point() else 1)

    def find_changed_inputs(self) -> list[str]:
        changed = [name for name in self.inputs.tensors if self.inputs.has_changed(name)]
        self.overwritten = sorted({*self.overwritten, *changed})
        return changed

    def restore_inputs(self) -> None:
        for name in self.inputs.tensors.keys() & self.overwritten:
            self.inputs.restore(name)
