"""Right tests for a GPU, which use all that --poison could break in PyTorch's allocator."""

import pytest
import torch
from test_planted import check_relu
from torch.utils.checkpoint import checkpoint


@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.int32, torch.int8])
def test_triton(dtype):
    check_relu("", dtype)


@pytest.mark.parametrize("count", [1, 7, 1001, 50_000_001])
def test_every_element_is_poison(count):
    eight_bits = [torch.float8_e4m3fn, torch.float8_e5m2]
    for dtype in [*eight_bits, torch.float16, torch.bfloat16, torch.float32, torch.float64]:
        assert torch.empty(count, dtype=dtype, device="cuda").float().isnan().all()
    assert torch.empty(count, dtype=torch.int32, device="cuda").min() > 2**30


def test_statistics():
    torch.cuda.reset_peak_memory_stats()
    before = torch.cuda.memory_allocated()
    kept = torch.empty(1024, device="cuda")
    torch.empty(2048, device="cuda")
    assert torch.cuda.memory_allocated() - before == kept.nbytes
    assert torch.cuda.max_memory_allocated() - before == 3 * kept.nbytes
    assert torch.cuda.memory_snapshot()


def test_out_of_memory_and_empty_cache():
    with pytest.raises(torch.OutOfMemoryError):
        torch.empty(1 << 42, device="cuda")
    torch.cuda.empty_cache()
    before = torch.cuda.memory_reserved()
    torch.empty(1 << 24, device="cuda").record_stream(torch.cuda.Stream())
    torch.cuda.empty_cache()
    assert torch.cuda.memory_reserved() == before


def test_a_write_on_another_stream_that_does_not_wait():
    stream = torch.cuda.Stream()
    torch.ones(1000, device="cuda")
    torch.cuda._sleep(20_000_000)
    x = torch.empty(1000, device="cuda")
    with torch.cuda.stream(stream):
        x.fill_(3)
    torch.cuda.synchronize()
    assert x.sum() == 3000


def test_record_stream():
    stream, x = torch.cuda.Stream(), torch.ones(1 << 26, device="cuda")
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        torch.cuda._sleep(20_000_000)
        largest = x.max()
    x.record_stream(stream)
    del x
    torch.zeros(1 << 26, device="cuda")
    stream.synchronize()
    assert largest == 1


def test_graph():
    x, freed = torch.ones(64, 64, device="cuda"), torch.ones(8, device="cuda")
    graph = torch.cuda.CUDAGraph()
    x @ x
    with torch.cuda.graph(graph):
        del freed
        y = (x @ x).relu()
    x.fill_(2)
    graph.replay()
    assert (y == 256).all()


def test_compiled_graphs():
    # The second graph is recorded from a checkpoint of the pool that the first has used.
    first = torch.compile(lambda x: x * 2 + 1, backend="cudagraphs")
    second = torch.compile(lambda x: x - 3, backend="cudagraphs")
    for value in range(5):
        torch.compiler.cudagraph_mark_step_begin()
        y = first(torch.full((1000,), value, device="cuda"))
        assert (second(y) == 2 * value - 2).all() if value > 2 else (y == 2 * value + 1).all()


def test_memory_pool():
    pool = torch.cuda.MemPool()
    with torch.cuda.use_mem_pool(pool):
        x = torch.ones(1000, device="cuda")
    assert x.sum() == 1000
    del x


def test_libraries_and_backward(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    layers = [torch.nn.Conv2d(3, 7, 3), torch.nn.BatchNorm2d(7), torch.nn.Linear(15, 5)]
    model = torch.nn.Sequential(*layers).cuda()
    x = torch.randn(5, 3, 17, 17, device="cuda", requires_grad=True)
    checkpoint(model, x, use_reentrant=False).sort().values.cumsum(0).sum().backward()
    assert x.grad.isfinite().all() and x.grad.unique().numel()


def add_one(x):
    x += 1
    torch.cuda.synchronize()


def test_another_process():
    x = torch.zeros(1000, device="cuda")
    child = torch.multiprocessing.get_context("spawn").Process(target=add_one, args=(x,))
    child.start()
    child.join()
    assert (x == 1).all()
