"""`cordon run --pytest --poison`, on a stand-in for PyTorch and on the real one."""

import re
import shlex
import textwrap

import pytest
from harness import BUILD, REPOSITORY
from standins import Host

RIGHT = """
    import struct, torch
    from torch import Tensor, native
    KEPT = Tensor(1000)

    def test_new_memory_is_poison():
        Tensor(24).store(0, bytes(24))
        for data in Tensor(24).read(), KEPT.read()[:24]:
            for code in "efd":
                assert all(value != value for value, in struct.iter_unpack(code, data))
            assert min(struct.unpack("6i", data)) > 2**30

    def test_every_byte_may_be_written():
        for size in 1, 511, 512, 20001:
            tensor = Tensor(size)
            tensor.store(0, bytes(size))
            assert tensor.address % 512 == 0 and tensor.read() == bytes(size)

    def test_the_fill_does_not_overtake_another_stream():
        tensor = Tensor(8)
        torch.set_stream(1)
        tensor.store(0, b"12345678")
        torch.set_stream(0)
        assert tensor.read() == b"12345678"

    def test_statistics_leave_the_zones_out():
        before = native.memory_allocated(0)
        Tensor(50000)
        native.reset_peak()
        kept = [Tensor(4096), Tensor(100)]
        Tensor(1024)
        assert native.memory_allocated(0) - before == 4096 + 512
        assert native.memory_allocated(1) - before == 4096 + 512 + 1024

    def test_pytorch_still_finds_the_block():
        before = native.memory_in_blocks()
        tensor = Tensor(100)
        assert native.can_be_shared(tensor.pointer) and native.record_stream(tensor.pointer)
        del tensor
        native.empty_cache()
        assert native.memory_in_blocks() == before

    def test_a_graph_has_plain_tensors():
        native.use_pool(1)
        inside = Tensor(100)
        native.use_pool(0)
        outside = Tensor(100)
        assert native.starts_block(inside.pointer) and not native.starts_block(outside.pointer)
        assert native.can_be_shared(inside.pointer) and native.record_stream(inside.pointer)
        assert native.checkpoint_has_usual_deleter()

    def test_a_capture_that_never_ends():
        native.use_pool(1)

    def test_running_out_of_memory():
        with pytest.raises(MemoryError):
            Tensor(1 << 30)
        assert any(Tensor(4).read())
"""

# Each test's body, and what its message says after the line that allocates.
WRONG = {
    "past_the_end": ("Tensor(1001).store(1001, b'x')", "1001 bytes.*at bytes 1001 to 1001$"),
    "before_the_start": ("Tensor(64).store(-4, bytes(4))", "at bytes -4 to -1$"),
    "never_freed": ("KEPT.append(Tensor(8)); KEPT[0].store(4, bytes(8))", "at bytes 8 to 11$"),
    "block_reused": ("Tensor(8).store(8, b'x'); Tensor(8).read()", "at bytes 8 to 8$"),
    "copied_zone": (
        "x, y = Tensor(8), Tensor(8); native.copy(y.address, x.address, 12)",
        "at bytes 8 to 1[01]$",
    ),
    "into_a_neighbour": (
        "x, y = Tensor(512), Tensor(8); x.store(0, bytes(5000)); del y",
        "512 bytes.*at bytes 512 to 2559 or further$",
    ),
    "other_stream": (
        "torch.set_stream(2); x = Tensor(8); torch.set_stream(1); x.store(8, b'x'); "
        "native.record_stream(x.pointer); torch.set_stream(2)",
        "at bytes 8 to 8$",
    ),
    "freed_in_a_capture": (
        "x = Tensor(8); x.store(9, b'x'); native.use_pool(1); del x; native.use_pool(0)",
        "at bytes 9 to 9$",
    ),
    "then_skips": ("Tensor(8).store(8, b'x'); pytest.skip()", "at bytes 8 to 8$"),
}


@pytest.fixture
def standin(project):
    if not (BUILD / "standins/python").exists():
        pytest.skip("poison.so was not built")
    Host(project, "libcuda.so.1").install({})
    project.env |= {
        "PYTHONPATH": str(BUILD / "standins/python"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
    }
    return project


def write(project, source):
    project.write("tests/test_a.py", "import pytest\n" + textwrap.dedent(source))


def run(project, *arguments, **options):
    return project.run("--pytest", "tests", *arguments, platform="cuda", **options)


def test_right_tests_pass(standin):
    write(standin, RIGHT)
    result = run(standin, "--poison", "--per-device", "1")
    assert (result.code, list(result.verdicts.values())) == (0, ["pass"] * 8), result


def test_a_stray_write_fails_its_own_test_and_names_the_tensor(standin):
    tests = "".join(f"def test_{name}(): {body}\n" for name, (body, _) in WRONG.items())
    head = "import torch; from torch import Tensor, native; KEPT = []\n"
    write(standin, f"{head}{tests}def test_right(): Tensor(8).store(0, bytes(8))")
    result = run(standin, "--poison", "--per-device", "1", "--retries", "0")
    for line, (name, (_, words)) in enumerate(WRONG.items(), 3):
        task = result.task(f"tests/test_a.py::test_{name}")
        assert (task["verdict"], task["attempts"][0]["outcome"]) == ("fail", "fault"), result
        assert re.match(f"tests/test_a.py:{line}: a write outside .*{words}", task["message"])
    assert result.verdicts["tests/test_a.py::test_right"] == "pass"
    assert (
        "also tests/test_a.py:8" in result.task("tests/test_a.py::test_into_a_neighbour")["detail"]
    )


def test_a_pass_without_poison_is_not_reused_and_reproduce_has_the_option(standin):
    write(standin, "def test_unwritten(): import torch; assert torch.Tensor(4).read() == bytes(4)")
    assert run(standin, "--changed").code == 0
    result = run(standin, "--changed", "--poison", "--retries", "0")
    task = result.task("tests/test_a.py::test_unwritten")
    assert task["verdict"] == "fail" and "(under --poison" in task["detail"]
    assert "--poison" in shlex.split(task["reproduce"])


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ("torch.native.replace_allocator()", "needs PyTorch's own allocator"),
        ("os.environ['STANDIN_NO_JIT'] = '1'; torch.Tensor(4)", "could not guard a tensor"),
    ],
)
def test_a_test_that_could_not_be_guarded_does_not_pass(standin, body, words):
    write(standin, f"import os, torch\ndef test_it(): {body}")
    result = run(standin, "--poison", "--retries", "0")
    assert result.code and words in result.task("tests/test_a.py::test_it")["message"], result


@pytest.mark.parametrize(
    ("options", "words"),
    [((), "give -p cuda"), (("-p", "cuda", "--sanitize", "initcheck"), "give one")],
)
def test_options_that_rule_it_out(project, options, words):
    result = project.cordon("run", "--pytest", "tests", "--poison", *options)
    assert result.code == 2 and words in result.err


def copy_gpu_tests(project, *names):
    pytest.importorskip("triton")
    for name in names:
        source = REPOSITORY / f"tests/e2e/poison_{name}.py"
        project.write(f"tests/test_{name}.py", source.read_text())


@pytest.mark.gpu
def test_planted_triton_bugs_fail_and_right_pytorch_tests_pass(project):
    copy_gpu_tests(project, "planted", "right")
    result = run(project, "--poison", "-d", "0", "--retries", "0")
    wanted = {name: "fail" if "planted" in name else "pass" for name in result.verdicts}
    assert result.verdicts == wanted and "fail" in wanted.values(), result
    for name in filter(lambda name: "planted" in name, wanted):
        assert result.outcomes(name)[0] == ("mismatch" if "unwritten" in name else "fault"), result
    message = result.task("tests/test_planted.py::test_store_without_a_mask")["message"]
    assert re.match(r"tests/test_planted.py:\d+: .* 4000 bytes .* bytes 4000 to 4095$", message)


@pytest.mark.gpu
def test_the_planted_triton_bugs_pass_without_poison(project):
    copy_gpu_tests(project, "planted")
    result = run(project, "-d", "0", "--per-device", "1")
    assert result.code == 0, result
