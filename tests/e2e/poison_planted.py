"""Triton kernels with planted bugs, whose tests pass on a GPU until they run under --poison."""

import pytest
import torch
import triton
import triton.language as tl

COUNT, BLOCK = 1000, 256


@pytest.fixture(autouse=True)
def first_block():
    """Keeps the tensors from the start of PyTorch's memory, before which a store would fault."""
    return torch.empty(1, device="cuda")


@triton.jit
def relu(x, y, count, BLOCK: tl.constexpr, BUG: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    inside = at < count
    values = tl.maximum(tl.load(x + at, mask=inside, other=0), 0)
    if BUG == "skips zeros":
        inside = inside & (values > 0)
    if BUG == "no mask":
        inside = at >= 0
    if BUG == "one too many":
        inside = at <= count
    tl.store(y + at, values, mask=inside)
    if BUG == "one too early":
        tl.store(y + at - 1, values, mask=at == 0)


@triton.jit
def copy_whole_blocks(x, y, BLOCK: tl.constexpr):
    at = tl.program_id(0) * BLOCK + tl.arange(0, BLOCK)
    tl.store(y + at, tl.load(x + at))


def check_relu(bug, dtype=torch.float32):
    x = (torch.arange(COUNT, device="cuda") % 100 - 50).to(dtype)
    torch.zeros_like(x)  # The output gets this memory.
    y = torch.empty_like(x)
    relu[(triton.cdiv(COUNT, BLOCK),)](x, y, COUNT, BLOCK, bug)
    torch.testing.assert_close(y, x.relu())


def test_unwritten_floats():
    check_relu("skips zeros", torch.bfloat16)


def test_unwritten_integers():
    check_relu("skips zeros", torch.int32)


def test_store_without_a_mask():
    check_relu("no mask")


def test_store_of_one_byte_too_many():
    check_relu("one too many", torch.int8)


def test_store_before_the_start():
    check_relu("one too early")


def test_copy_without_masks():
    x = torch.randn(COUNT, device="cuda")
    y = torch.empty_like(x)
    copy_whole_blocks[(triton.cdiv(COUNT, BLOCK),)](x, y, BLOCK)
    assert torch.equal(x, y)


def test_store_on_another_stream():
    with torch.cuda.stream(torch.cuda.Stream()):
        check_relu("no mask")
