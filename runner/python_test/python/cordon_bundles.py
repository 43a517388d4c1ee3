"""Moves tensors between a process and the checker's files (runner/python_test/bundle.h).

A list of arguments travels as its tensors, followed by one more tensor of bytes: a pickle of the
rest. Only the reference writes pickles. Outputs travel as tensors alone.
"""

from __future__ import annotations

import contextlib
import io
import mmap
import numbers
import pickle
import types
from collections.abc import Iterator
from typing import Any

import torch  # type: ignore[import-not-found, unused-ignore]
from cordon_forks import Message

Named = dict[str, torch.Tensor]
PROBLEM_MODULE = "cordon_problem"
MAX_RANK = 8
SMALL_BYTES, CHUNK_BYTES = 1 << 20, 64 << 20
MADV_POPULATE_READ = 22  # from Linux 5.14
# Those that cordon compares as numbers. The elements of any other type must have equal bytes.
KNOWN_DTYPES = {
    *(f"{kind}{bits}" for kind in ("int", "uint", "float") for bits in (8, 16, 32, 64)),
    *("bfloat16", "float8_e4m3fn", "float8_e5m2", "bool"),
}


class RuleError(Exception):
    """The code has broken one of the rules in docs/python.md. The text says which."""


def dtype_name(tensor: torch.Tensor) -> str:
    return str(tensor.dtype).removeprefix("torch.")


def bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    """The elements in row-major order."""
    flat = tensor.detach().resolve_conj().resolve_neg().contiguous()
    return flat.as_strided([flat.numel()], [1]).view(torch.uint8)


def piece_of(tensor: torch.Tensor, offset: int, size: int) -> bytes:
    """A few of its bytes in row-major order, without a copy of the rest."""
    if tensor.is_contiguous():
        return bytes(bytes_of(tensor)[offset : offset + size].tolist())
    start, end = (
        min(at // tensor.element_size(), tensor.numel()) for at in (offset, offset + size)
    )
    return bytes(bytes_of(tensor.take(torch.arange(start, end, device=tensor.device))).tolist())


def put_piece(tensor: torch.Tensor, offset: int, content: bytes) -> None:
    """The reverse of `piece_of`."""
    piece = torch.frombuffer(bytearray(content), dtype=torch.uint8)
    if tensor.is_contiguous():
        bytes_of(tensor)[offset : offset + len(content)].copy_(piece)
    else:
        places = torch.arange(offset, offset + len(content), device=tensor.device)
        tensor.unsqueeze(-1).view(torch.uint8).put_(places, piece.to(tensor.device))


def describe(name: str, tensor: torch.Tensor) -> Message:
    """`type` is as the user knows the tensor. `dtype` and `shape` are as cordon compares it."""
    shape, dtype = list(tensor.shape), dtype_name(tensor)
    known_as = f"{dtype}{shape}"
    if tensor.is_complex():
        shape, dtype = [*shape, 2], f"float{tensor.element_size() * 4}"
    elif dtype not in KNOWN_DTYPES:
        shape, dtype = [*shape, tensor.element_size()], "uint8"
    if len(shape) > MAX_RANK:
        shape = [torch.Size(shape).numel()]
    return {"name": name, "type": known_as, "dtype": dtype, "shape": shape}


def have_equal_bytes(first: torch.Tensor, second: torch.Tensor) -> bool:
    """Large tensors are compared on the first one's device, with little memory. For small ones,
    loading the kernels would take longer than a copy to the host."""
    first, second = bytes_of(first), bytes_of(second)
    if first.numel() <= SMALL_BYTES:
        first = first.cpu()
    if first.numel() and not (first.numel() | first.storage_offset() | second.storage_offset()) % 8:
        first, second = first.view(torch.int64), second.view(torch.int64)
    step = CHUNK_BYTES // first.element_size()
    parts = zip(first.split(step), second.split(step))
    return all(torch.equal(part, other.to(part.device)) for part, other in parts)


def map_file(descriptor: int, access: int) -> mmap.mmap:
    """Mapping all its pages at once is far quicker than a fault for each."""
    file = mmap.mmap(descriptor, 0, access=access)
    with contextlib.suppress(OSError):
        file.madvise(MADV_POPULATE_READ)
    return file


def slice_file(file: mmap.mmap, offset: int, size: int) -> torch.Tensor:
    if not size:
        return torch.empty(0, dtype=torch.uint8, device="cpu")
    return torch.frombuffer(file, dtype=torch.uint8, count=size, offset=offset)


def write(tensors: Named, descriptor: int, offsets: list[int]) -> None:
    with map_file(descriptor, mmap.ACCESS_WRITE) as file:
        for tensor, offset in zip(tensors.values(), offsets):
            source = bytes_of(tensor)
            slice_file(file, offset, source.numel()).copy_(source)


def flatten(value: object, name: str = "output") -> Iterator[tuple[str, torch.Tensor]]:
    """Lists the tensors in a result. No method of a subclass is called, because it could do work
    that the clock has not seen."""
    kind: Any = type(value)
    if kind in (torch.Tensor, torch.nn.Parameter):
        assert isinstance(value, torch.Tensor)
        if value.layout != torch.strided or value.is_quantized:
            raise RuleError(f"{name} is sparse or quantised; return a dense tensor")
        yield name, value
    elif issubclass(kind, torch.Tensor):
        raise RuleError(f"{name} is a {kind.__name__}, a subclass of Tensor; return a plain one")
    elif issubclass(kind, dict):
        base: Any = dict
        for key in sorted(base.keys(value), key=repr):
            yield from flatten(base.__getitem__(value, key), f"{name}[{key!r}]")
    elif issubclass(kind, (tuple, list)):
        base = tuple if issubclass(kind, tuple) else list
        for index, item in enumerate(base.__iter__(value)):
            yield from flatten(item, f"{name}[{index}]")
    elif kind in (bool, int, float):
        yield name, torch.tensor(value)
    elif value is not None:
        raise RuleError(f"{name} is a {kind.__name__}; return tensors, or tuples or dicts of them")


def pack(arguments: list[Any], keeps_devices: bool = False) -> Named:
    """Unless it `keeps_devices`, every tensor will be unpacked on the model's device."""
    tensors: Named = {}
    names = {id(value): f"argument {i + 1}" for i, value in enumerate(arguments)}

    class Packer(pickle.Pickler):
        def persistent_id(self, value: object) -> object:
            if not isinstance(value, torch.Tensor):
                return None
            name = names.setdefault(id(value), f"tensor {len(tensors) + 1} of the arguments")
            tensors[name] = value
            strides = torch.empty_like(value, device="meta").stride()
            place = value.device.type if keeps_devices else None
            return name, dtype_name(value), tuple(value.shape), strides, place

        def reducer_override(self, value: object) -> Any:
            """A candidate does not have the problem's own classes, only their attributes."""
            if type(value).__module__ != PROBLEM_MODULE:
                return NotImplemented
            if isinstance(value, tuple):
                return tuple, (tuple(value),)
            if isinstance(value, numbers.Integral):
                return int, (int(value),)
            return types.SimpleNamespace, (), vars(value)

    stream = io.BytesIO()
    Packer(stream).dump(arguments)
    return tensors | {"pickle": torch.frombuffer(stream.getbuffer(), dtype=torch.uint8)}


class Arguments:
    """A list of arguments on the device, with the file that has their original values."""

    def __init__(
        self, descriptor: int, places: Message, device: torch.device, earlier: Arguments | None
    ) -> None:
        """Takes over the tensors of the `earlier` arguments where they fit, so that a candidate
        which recognises its inputs by their addresses gives a wrong answer."""
        file = map_file(descriptor, mmap.ACCESS_COPY)
        self.originals = {name: slice_file(file, *place) for name, place in places.items()}
        self.tensors: Named = {}
        self.layouts: dict[str, object] = {}
        spare = earlier.tensors if earlier else {}

        def make(identity: Any) -> torch.Tensor:
            name, dtype, shape, strides, place = identity
            if name not in self.tensors:
                tensor = spare.pop(name, None)
                if tensor is None or layout_of(tensor) != (dtype, shape, strides):
                    kind = getattr(torch, dtype)
                    tensor = torch.empty_strided(shape, strides, dtype=kind, device=place or device)
                self.tensors[name], self.layouts[name] = tensor, layout_of(tensor)
                self.restore(name)
            return self.tensors[name]

        class Unpacker(pickle.Unpickler):
            persistent_load = staticmethod(make)

        offset, size = places["pickle"]
        self.unpacker_class, self.pickled = Unpacker, file[offset : offset + size]
        self.unpack()

    def unpack(self) -> None:
        """Makes all but the tensors afresh."""
        self.values: list[Any] = self.unpacker_class(io.BytesIO(self.pickled)).load()

    def restore(self, name: str) -> None:
        tensor = self.tensors[name]
        if tensor.numel():
            tensor.copy_(self.originals[name].view(tensor.dtype).view(tensor.shape))

    def has_changed(self, name: str) -> bool:
        tensor = self.tensors[name]
        if layout_of(tensor) != self.layouts[name]:
            raise RuleError(f"the shape or the strides of {name} were changed; make a view")
        return not have_equal_bytes(tensor, self.originals[name])


def layout_of(tensor: torch.Tensor) -> object:
    return dtype_name(tensor), tuple(tensor.shape), tensor.stride()


def storage_of(tensor: torch.Tensor) -> int | None:
    """Tensors that share their memory have the same address here."""
    start = tensor.data_ptr() - int(tensor.storage_offset()) * tensor.element_size()
    return start if tensor.numel() else None
