"""Goldens written in Python."""

import importlib.util
import subprocess
import sys

import pytest
from goldens import (
    FLOATS,
    INTEGERS,
    TWICE,
    WITH_NUMPY,
    blames_task,
    copy_task,
    detail,
    passes,
    python_task,
    run,
    twice_task,
)
from harness import wait_for

RIGHT = 'tensors["y"][:] = 2 * tensors["x"]'
INOUT = ("role: out", "role: inout")


def test_a_numpy_golden_passes_a_right_kernel_and_fails_a_wrong_one(project, platform):
    twice_task(project, "right", TWICE)
    twice_task(project, "wrong", TWICE.replace("2 *", "3 *"))
    result = project.run("--all", platform=platform, env=WITH_NUMPY)
    assert result.verdicts == {"right": "pass", "wrong": "fail"}, result
    assert result.outcomes("wrong")[0] == "mismatch"
    assert not list(project.root.rglob("__pycache__"))


def test_the_shipped_numpy_task_passes(project):
    project.copy("st/numpy_attention", "attention")
    passes(run(project))


def test_every_dtype_arrives_as_numpy_has_it_and_returns_exactly(project):
    project.write(
        "common/golden.py",
        "def compute_golden(tensors, params):\n"
        "    x, y = tensors['x'], tensors['y']\n"
        "    varies = len(set(x.flat)) > 1\n"
        "    print(x.dtype, y.dtype, x.shape, varies, y.any(), file=open('seen', 'w'))\n"
        "    y[...] = x\n",
    )
    wide = {"i64": {"init": {"uniform": [2**62, 2**63 - 1]}}}
    for dtype in FLOATS + INTEGERS:
        copy_task(project, dtype, dtype, "../common/golden.py", x=wide.get(dtype), rtol=0, atol=0)
    passes(run(project))
    names = "float64 float32 float16 float32 float32 float32 int8 int16 int32 int64"
    names += " uint8 uint16 uint32 uint64 bool"
    for dtype, name in zip(FLOATS + INTEGERS, names.split(), strict=True):
        seen = (project.root / dtype / "seen").read_text()
        assert seen == f"{name} {name} (3, 5, 7) True False\n"


def test_every_way_to_write_an_output_counts(project):
    zeros = ("shape: [n]}", "shape: [n], init: zeros}")
    python_task(project, "added", 'tensors["y"] += 2 * tensors["x"]')
    python_task(project, "out", 'np.multiply(tensors["x"], 2, out=tensors["y"])')
    python_task(project, "rebound", 'tensors["y"] = 2 * tensors["x"].astype(float)')
    python_task(project, "list", 'tensors["y"] = [2 * v for v in tensors["x"]]')
    python_task(project, "strided", 'tensors["y"] = np.repeat(2 * tensors["x"], 2)[::2]')
    python_task(project, "zeros", 'tensors["y"][:] = 0', replace=zeros)
    python_task(project, "input", 'tensors["x"] *= 2; tensors["y"][:] = tensors["x"]')
    python_task(project, "inout", f'assert tensors["y"].any(); {RIGHT}', replace=INOUT)
    python_task(project, "params", f"assert repr(params) == \"{{'n': 1000}}\"; {RIGHT}")
    project.write("last/golden.py", 'def compute_golden(t, p): t["y"][-1] = 0')
    copy_task(project, "last", "f32", "golden.py", shape=[5000], x={"init": "zeros"})
    project.write("scalar/golden.py", 'def compute_golden(t, p): t["y"] = t["x"].sum()')
    copy_task(project, "scalar", "i32", "golden.py", shape=[1])
    passes(run(project))


def test_an_output_that_is_not_written_rightly_is_the_tasks_error(project):
    bodies = {
        "nothing": ("pass", "never writes the output 'y'"),
        "local": ('y = tensors["y"]; y = y + 2 * tensors["x"]', "never writes the output 'y'"),
        "returned": ('return {"y": 2 * tensors["x"]}', "never writes the output 'y'"),
        "deleted": ('del tensors["y"]', "never writes the output 'y'"),
        "shape": ('tensors["y"] = tensors["x"][:5]', "the shape (5,), not (1000,)"),
        "none": ('tensors["y"] = None', "the shape (), not (1000,)"),
        "complex": ('tensors["y"] = 2j * tensors["x"]', "not real numbers"),
        "misspelt": (f'{RIGHT}; tensors["z"] = 1', "'z', which is no tensor; use one of: x, y"),
    }
    for name, (body, _) in bodies.items():
        python_task(project, name, body)
    python_task(project, "inout", 'tensors["y"].sum()', replace=INOUT)
    python_task(project, "nan", f'{RIGHT}; tensors["y"][7] = np.nan')
    python_task(project, "weak", 'tensors["y"][:] = 1e-9', more="atol: 1e-5")
    twice_task(project, "undefined", "compute_golden = 3")
    project.write("fraction/golden.py", 'def compute_golden(t, p): t["y"] = t["x"] / 2')
    copy_task(project, "fraction", "i32", "golden.py")
    project.write("bf16/golden.py", "def compute_golden(t, p): t['y'].sum()")
    copy_task(project, "bf16", "bf16", "golden.py")
    result = run(project)
    for name, (_, words) in bodies.items():
        blames_task(result, name, f"{name}/golden.py:3: compute_golden", words)
    blames_task(result, "inout", "never writes the output 'y'")
    blames_task(result, "bf16", "never writes the output 'y'")
    blames_task(result, "nan", "NaN for y[7]")
    blames_task(result, "weak", "cannot fail")
    blames_task(result, "undefined", "define `def compute_golden")
    blames_task(result, "fraction", "values that int32 cannot hold")


def test_generate_inputs_gives_kernel_and_golden_the_same_seeded_inputs(project):
    head = "def generate_inputs(params): return {}".format
    note = f'print(tensors["x"][:3], file=open("seen", "w")); {RIGHT}'
    python_task(project, "ramp", note, head('{"x": np.arange(params["n"]), "y": 0}'))
    python_task(project, "random", note, head('{"x": np.random.rand(params["n"])}'))
    project.write(
        "rounded/golden.py",
        "def generate_inputs(p): return {'x': [1.001, 3.14159]}\n"
        "def compute_golden(t, p): assert list(t['x']) == [1, 3.140625]; t['y'][:] = t['x']\n",
    )
    copy_task(project, "rounded", "bf16", "golden.py", shape=[2], rtol=0, atol=0)
    seen = []
    for seed in (1, 1, 2):
        passes(run(project, "--seed", seed))
        seen.append((project.root / "random/seen").read_text())
    assert seen[0] == seen[1] != seen[2]
    assert (project.root / "ramp/seen").read_text() == "[0. 1. 2.]\n"


def test_generate_inputs_must_return_tensors_of_the_task(project):
    head = "def generate_inputs(params): return {}".format
    python_task(project, "none", RIGHT, head("None"))
    python_task(project, "unknown", RIGHT, head('{"w": 1}'))
    python_task(project, "shape", RIGHT, head('{"x": np.ones((10, 100))}'))
    result = run(project)
    blames_task(result, "none", "none/golden.py:2: generate_inputs returns NoneType")
    blames_task(result, "unknown", "'w', which is no tensor")
    blames_task(result, "shape", "the shape (10, 100), not (1000,)")


def test_a_golden_that_raises_or_crashes_is_placed_and_harms_no_other(project):
    python_task(project, "raises", 'print("got here")\nraise ValueError("two\\nlines \\0 \\udc80")')
    python_task(project, "in_numpy", "np.linalg.inv(np.zeros((2, 2)))")
    python_task(project, "helper", "helper.work()", "import helper")
    project.write("helper/helper.py", "def work():\n    return 1 / 0\n")
    python_task(project, "import", RIGHT, "import no_such_module")
    python_task(project, "syntax", "x = = 1")
    python_task(project, "exit", "sys.exit(0)")
    python_task(project, "vanishes", "os._exit(0)")
    python_task(project, "segfault", "ctypes.string_at(0)", "import ctypes")
    python_task(project, "second", f'assert params["n"] != 77; {RIGHT}')
    twice_task(project, "zz_good", TWICE)
    result = run(project, "--all", "-j", 1)
    blames_task(result, "raises", "raises/golden.py:5: the golden raised ValueError: two lines")
    assert "Traceback" in detail(result, "raises")
    assert "cordon_golden" not in detail(result, "raises")
    assert "got here" in detail(result, "raises")
    assert "got here" not in detail(result, "syntax")
    blames_task(result, "in_numpy", "in_numpy/golden.py:4: the golden raised LinAlgError")
    blames_task(result, "helper", "helper/helper.py:2: the golden raised ZeroDivisionError")
    blames_task(result, "import", "import/golden.py:2", "no_such_module")
    blames_task(result, "syntax", "syntax/golden.py:4: the golden raised SyntaxError")
    blames_task(result, "exit", "exit/golden.py:4", "SystemExit")
    blames_task(result, "vanishes", "vanishes/golden.py", "exited with status 0")
    blames_task(result, "segfault", "segfault/golden.py:4", "signal 11")
    assert "line 4 in compute_golden" in detail(result, "segfault")
    assert result.outcomes("second") == ["task_error"]
    small, other = result.task("second")["cases"]
    assert (small["verdict"], other["verdict"]) == ("pass", "fail")
    assert "second/golden.py:4" in other["message"]
    assert result.verdicts["zz_good"] == "pass"


@pytest.mark.unsanitized
def test_a_golden_that_hangs_is_placed_and_its_children_end_with_it(project):
    child = 'print(subprocess.Popen(["sleep", "600"]).pid, end="", file=open("../child", "w"))'
    python_task(project, "hangs", f"{child}\ntime.sleep(600)", "import subprocess")
    wait = 'while os.path.exists("/proc/" + open("../child").read()): time.sleep(0.01)'
    python_task(project, "later", f"{wait}\n{RIGHT}")
    result = run(project, "-t", 5, "-j", 1)
    blames_task(result, "hangs", "hangs/golden.py:5", "timed out after 10 s")
    assert "line 5 in compute_golden" in detail(result, "hangs")
    assert result.verdicts["later"] == "pass"


def test_a_cancelled_run_ends_its_goldens(project):
    python_task(project, "slow", 'open("began", "w"); time.sleep(600)')
    process = project.start("run", "-p", "cudasim", env=WITH_NUMPY)
    wait_for((project.root / "slow/began").exists)
    process.terminate()
    assert project.finish(process).code == 128 + 15


def test_nothing_of_one_task_reaches_the_next(project):
    body = f"""
        assert helper.NAME == os.path.basename(os.getcwd()) and not hasattr(np, "mark")
        assert "MARK" not in os.environ and np.geterr()["divide"] == "warn"
        assert os.environ.get("OWN") == ("yes" if helper.NAME == "b" else None)
        np.mark = os.environ["MARK"] = "1"
        np.seterr(all="raise")
        print(os.getppid(), file=open("server", "w"))
        {RIGHT}
    """
    for name in "abcd":
        python_task(project, name, body, "import helper", more="env: {OWN: yes}" * (name == "b"))
        project.write(f"{name}/helper.py", f"NAME = {name!r}")
    passes(run(project, "-j", 1))
    assert len({(project.root / name / "server").read_text() for name in "acd"}) == 1


def test_a_tasks_env_acts_as_python_starts(project):
    project.write("common/factors.py", "TWO = 2")
    body = 'tensors["y"][:] = factors.TWO * tensors["x"]'
    python_task(project, "with", body, "import factors", more="env: {PYTHONPATH: ../common}")
    python_task(project, "without", body, "import factors")
    for i in range(6):
        check = f'assert os.environ["OWN"] == "{i}"; {RIGHT}'
        python_task(project, f"own{i}", check, more=f"env: {{OWN: {i}}}")
    result = run(project)
    assert [name for name, verdict in result.verdicts.items() if verdict != "pass"] == ["without"]


def test_a_golden_may_use_processes_of_its_own(project):
    body = 'with get_context("{}").Pool(1) as p: tensors["y"] = p.apply(twice, [tensors["x"]])'
    head = "from multiprocessing import get_context\ndef twice(x): return 2 * x"
    for method in ("fork", "spawn"):
        python_task(project, method, body.format(method), head)
    passes(run(project, "-t", 60))


def test_a_golden_sees_no_gpu(project):
    masks = 'os.environ["CUDA_VISIBLE_DEVICES"] + os.environ["ROCR_VISIBLE_DEVICES"]'
    python_task(project, "task", f"assert not {masks}; {RIGHT}")
    passes(run(project, env={"CUDA_VISIBLE_DEVICES": "0,1"}))


def test_a_missing_interpreter_or_numpy_is_the_environments_fault(project):
    twice_task(project, "a", TWICE)
    twice_task(project, "b", TWICE)
    project.good_tasks(1)
    bare = project.scratch / "bare"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", bare], check=True)
    for python, words in (("/no/python", "No such file"), ("../bare/bin/python", "named 'numpy'")):
        result = run(project, env={"CORDON_PYTHON": python})
        assert result.verdicts == {"a": "not_run", "b": "not_run", "good0": "pass"}, result
        assert (result.code, result.outcomes("b")) == (3, ["environment_error"])
        assert words in result.task("b")["message"]
        assert "CORDON_PYTHON" in result.task("b")["message"]
    assert project.cordon("build", "-p", "cudasim", env={"CORDON_PYTHON": "/no/python"}).code == 0


def test_a_python_that_is_killed_is_replaced_and_blames_no_task(project):
    python_task(project, "a_fork", "os.kill(os.getpid(), 9)")
    python_task(project, "b_server", "os.kill(os.getppid(), 9); time.sleep(600)")
    for i in range(12):
        twice_task(project, f"later{i:02}", TWICE)
    result = run(project, "-j", 1)
    assert result.outcomes("a_fork") == result.outcomes("b_server") == ["environment_error"]
    assert [name for name in result.verdicts if result.verdicts[name] != "pass"] == [
        "a_fork",
        "b_server",
    ]


@pytest.mark.skipif(not importlib.util.find_spec("torch"), reason="no PyTorch")
def test_pytorch_works_inside_a_golden_and_finds_no_gpu(project, platform):
    x = 'torch.from_numpy(tensors["x"])'
    head = "import torch; assert not torch.cuda.is_available()"
    python_task(project, "in_place", f'torch.mul({x}, 2, out=torch.from_numpy(tensors["y"]))', head)
    python_task(project, "rebound", f'tensors["y"] = {x}.requires_grad_() * 2', head)
    inputs = '\ndef generate_inputs(p): return {"x": torch.randn(p["n"], dtype=torch.bfloat16)}'
    python_task(
        project, "inputs", f"torch.ones(500, 500) @ torch.ones(500); {RIGHT}", head + inputs
    )
    passes(project.run(platform=platform, env=WITH_NUMPY))
