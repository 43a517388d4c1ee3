"""Tensors in .npy files: as inputs, as the golden, and saved after a mismatch."""

import re
import sys
from pathlib import Path

import numpy as np
import pytest
from goldens import TWICE, blames_task, copy_task, detail, passes, run, twice_task

NUMPY_DTYPES = {
    **{f"f{bits}": f"f{bits // 8}" for bits in (16, 32, 64)},
    **{f"{sign}{bits}": f"{sign}{bits // 8}" for sign in "iu" for bits in (8, 16, 32, 64)},
    **dict.fromkeys(("bf16", "f8e4m3", "f8e5m2"), "f4"),
    "bool": "?",
}
FROM_FILE = {"init": {"file": "x.npy"}}


def values(dtype="f4", shape=(3, 5, 7)):
    return np.random.default_rng(1).integers(0, 100, shape).astype(dtype)


def file_task(project, name, x, y, dtype="f32", shape=(3, 5, 7), version=None):
    copy_task(project, name, dtype, {"y": "y.npy"}, shape, x=FROM_FILE, rtol=0, atol=0)
    for stem, array in (("x", x), ("y", y)):
        with (project.root / name / f"{stem}.npy").open("wb") as file:
            np.lib.format.write_array(file, array, version)


def saved(result, name):
    directory, names = re.search(r"saved in (.*): (.*)", detail(result, name)).groups()
    assert sorted(path.name for path in Path(directory).iterdir()) == sorted(names.split(", "))
    return {name.removesuffix(".npy"): np.load(f"{directory}/{name}") for name in names.split(", ")}


def test_files_in_every_form_that_numpy_writes_hold_the_same_values(project):
    for dtype, code in NUMPY_DTYPES.items():
        plain = values(code)
        swapped = plain.astype(plain.dtype.newbyteorder(">"))
        file_task(project, f"{dtype}_swapped", swapped, plain, dtype)
        file_task(project, f"{dtype}_fortran", plain, np.asfortranarray(swapped), dtype)
    for version in (1, 2, 3):
        file_task(project, f"version{version}", values(), values(), version=(version, 0))
    file_task(project, "scalar", np.array(3, "f4"), np.array(3, "f4"), shape=())
    wide = values(shape=(70, 90))
    file_task(project, "wide", np.asfortranarray(wide), wide, shape=wide.shape)
    raw = (values().view("u4") >> 16).astype("u2").view("V2")
    file_task(project, "raw_bf16", raw, values(), "bf16")
    passes(project.run())


def test_a_file_with_one_other_value_is_a_mismatch(project):
    other = values()
    other[1, 2, 3] += 1
    file_task(project, "task", values(), np.asfortranarray(other))
    result = project.run()
    assert result.outcomes("task")[0] == "mismatch"
    assert "first and worst y[1, 2, 3]" in result.task("task")["message"]


def test_a_file_that_does_not_fit_is_the_tasks_error(project):
    files = {
        "shape": (values(shape=(7, 5, 3)), "has shape (7, 5, 3), and 'y' has (3, 5, 7)"),
        "dtype": (values("f8"), "has dtype float64, and 'y' is f32"),
        "text": (values("U2"), "has dtype <U2"),
        "pickle": (values(object), "pickled objects"),
        "records": (values([("a", "f4")]), "holds records"),
        "truncated": (values(), "is truncated: it has 419 bytes of data, not 420"),
        "empty": (values(), "is not a .npy file"),
        "archive": (values(), "is not a .npy file"),
        "missing": (values(), "is not a file"),
    }
    for name, (array, _) in files.items():
        file_task(project, name, values(), array)
    project.write("truncated/y.npy", (project.root / "truncated/y.npy").read_bytes()[:-1])
    project.write("empty/y.npy", b"")
    with (project.root / "archive/y.npy").open("wb") as file:
        np.savez(file, y=values())
    (project.root / "missing/y.npy").unlink()
    file_task(project, "input", values("i4"), values())
    file_task(project, "nan", values(), values() * np.nan)
    result = project.run()
    for name, (_, words) in files.items():
        blames_task(result, name, f"{name}/task.yaml:1: 'y.npy' ", words)
    blames_task(result, "input", "'x.npy' has dtype int32")
    blames_task(result, "nan", "nan/task.yaml:1", "NaN for y[0, 0, 0]")


def test_the_map_names_every_output_and_nothing_else(project):
    maps = {
        "empty": ({}, "no file for the output 'y'"),
        "unknown": ({"yy": "y.npy"}, "did you mean 'y'?"),
        "input": ({"x": "x.npy", "y": "y.npy"}, "'x' is not compared"),
        "blank": ({"y": ""}, "name a .npy file"),
    }
    for name, (golden, _) in maps.items():
        copy_task(project, name, "f32", golden)
    result = project.run()
    for name, (_, words) in maps.items():
        blames_task(result, name, f"{name}/task.yaml:1", words)


def test_each_case_and_rank_may_have_its_own_files(project):
    cases, name = {"a": {"n": 3}, "b": {"n": 4}}, "{case}{rank}.npy"
    x = {"init": {"file": name}}
    copy_task(project, "task", "i32", {"y": name}, ["(n + rank)"], x=x, cases=cases, ranks=2)
    for stem, size in {"a0": 3, "a1": 4, "b0": 4, "b1": 5}.items():
        np.save(project.root / "task" / stem, values("i4", size))
    passes(project.run("--all", "-d", "0-1"))


def test_a_mismatch_saves_inputs_got_and_wanted_and_a_pass_saves_nothing(project):
    twice_task(project, "right", TWICE)
    twice_task(project, "wrong", TWICE.replace("2 *", "3 *"))
    for dtype, code in NUMPY_DTYPES.items():
        file_task(project, dtype, np.ones((3, 5, 7), code), np.zeros((3, 5, 7), code), dtype)
    out = project.scratch / "out"
    result = run(project, "--out", out, "--retries", 0)
    tensors = saved(result, "wrong")
    assert set(tensors) == {"x.input", "y.got", "y.want"}
    assert tensors["x.input"].std() > 0.5
    assert np.array_equal(tensors["y.got"], 2 * tensors["x.input"])
    assert np.array_equal(tensors["y.want"], 3 * tensors["x.input"])
    assert f"saved in {out}/logs/" in result.out
    assert not list(out.glob("logs/*right*"))
    for dtype, code in NUMPY_DTYPES.items():
        got = saved(result, dtype)["y.got"]
        assert (got.dtype, got.shape, bool((got == 1).all())) == (code, (3, 5, 7), True)


@pytest.mark.unsanitized
def test_saved_tensors_keep_within_their_limits(project):
    project.write("task/golden.py", "def compute_golden(t, p): t['y'][:] = 1")
    idle = [{"kernel": "copy", "grid": 1, "block": 1, "args": [0, "x", "y"]}]
    copy_task(project, "task", "f32", "golden.py", [6 << 20], launch=idle)
    result = run(project, "--retries", 0, "-d", 0)
    assert set(saved(result, "task")) == {"y.got", "y.want"}
    assert "64 MiB an attempt and 1024 MiB a run: x.input.npy" in detail(result, "task")

    # An earlier task plays the part of many that have saved their tensors.
    project.write("nearly_full", (1020 << 20).to_bytes(8, sys.byteorder))
    project.shell_task("a", "cp ../nearly_full ../out/logs/tensors.count")
    result = run(project, "--retries", 0, "-d", 0, "--out", "out")
    assert "a run: y.got.npy, y.want.npy, x.input.npy" in detail(result, "task")
    assert saved(run(project, "task", "--retries", 0, "-d", 0, "--out", "out"), "task")
    count = (project.root / "out/logs/tensors.count").read_bytes()
    assert int.from_bytes(count, sys.byteorder) >> 20 == 48
