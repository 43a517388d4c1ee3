"""`nmse`, `max_mismatch`, `equal_nan` and a golden's own `check`."""

import re

import pytest
from harness import GOLDEN, MANIFEST, kernel

ONCE = ("--retries", "0")


def task(project, name, value, keys="", golden=None, top=""):
    """The kernel writes `value`, which may use the right one, `r`."""
    manifest = MANIFEST.replace("role: out", f"role: out, {keys}" if keys else "role: out") + top
    source = kernel(f"if (i >= n) return; float r = 2 * x[i]; y[i] = {value};")
    project.kernel_task(
        name, source, manifest.replace("golden.c", "golden.py") if golden else manifest
    )
    if golden:
        project.write(f"{name}/golden.py", "import numpy as np\n" + golden)


def expect(run, **wanted):
    """Each task's outcome, and after a colon what its message must hold."""
    assert set(run.verdicts) == set(wanted), run
    for name, text in wanted.items():
        outcome, _, pattern = text.partition(": ")
        assert run.outcomes(name)[-1] == outcome, f"{name}\n{run}"
        assert re.search(pattern, run.task(name)["message"] or ""), f"{name}\n{run}"


def test_nmse_bounds_the_error_of_the_whole_output(project, platform):
    task(project, "within", "r * 1.009f", "nmse: 1e-4")
    task(project, "beyond", "r * 1.011f", top="nmse: 1e-4")
    task(project, "unwritten", "i == 7 ? y[i] : r", "nmse: 0.5")
    task(project, "with_rtol", "r * 1.009f", "nmse: 1e-4, rtol: 1e-3")
    task(project, "zeros_pass", "r", "nmse: 1")
    expect(
        project.run(*ONCE, "--sim-checks", "off", platform=platform),
        within="pass",
        beyond=r"mismatch: task.yaml:7: .* of 'y' is 0.000121, and `nmse` is 0.0001; worst y\[",
        unwritten=r"mismatch: is inf.*y\[7\]: got NaN \(never written\)",
        with_rtol="mismatch: elements of 'y' differ",
        zeros_pass="task_error: cannot fail: all zeros",
    )


TWICE = 'def compute_golden(t, p): t["y"][:] = 2 * t["x"]\n'


def test_max_mismatch_excuses_a_share_of_wrong_elements_but_none_unwritten(project, platform):
    task(project, "at_the_limit", "i % 100 ? r : 9e9f", "max_mismatch: 1%")
    task(project, "one_more", "i % 100 && i != 1 ? r : 9e9f", top="max_mismatch: 0.01")
    task(project, "unwritten", "i == 7 ? y[i] : r", "max_mismatch: 0.01")
    sparse = 'def compute_golden(t, p): t["y"][:5] = 1\n'
    task(project, "sparse", "i < 5", "max_mismatch: 0.01", sparse)
    task(project, "idle", "y[i]", "max_mismatch: 0.01, init: normal", sparse)
    task(project, "all", "r", "max_mismatch: 1")
    expect(
        project.run(*ONCE, "--sim-checks", "off", platform=platform),
        at_the_limit="pass",
        one_more="mismatch: 11 of 1000 elements",
        unwritten=r"mismatch: 1 elements of 'y' were never written.*y\[7\]",
        sparse="task_error: cannot fail: all zeros",
        idle="task_error: does nothing would pass.*`max_mismatch`",
        all="task_error: task.yaml:7: .*every element may differ",
    )


def test_equal_nan_matches_nan_with_nan_alone(project, platform):
    golden = 'def compute_golden(t, p): t["y"][:] = np.where(t["x"] < 0, np.nan, 2 * t["x"])\n'
    nan = "__int_as_float(0x7fc00000)"
    task(project, "right", f"r < 0 ? {nan} : r", "equal_nan: true", golden)
    task(project, "unstated", f"r < 0 ? {nan} : r", "", golden)
    task(project, "number", "r < 0 ? 0 : r", "equal_nan: yes", golden)
    task(project, "too_many", nan, golden=golden, top="equal_nan: true")
    task(project, "unwritten", "r < 0 ? y[i] : r", "equal_nan: true", golden)
    task(project, "with_nmse", f"r < 0 ? {nan} : r * 1.001f", "equal_nan: true, nmse: 1e-5", golden)
    expect(
        project.run(*ONCE, "--sim-checks", "off", platform=platform),
        right="pass",
        unstated="task_error: gives NaN.*`equal_nan: true`",
        number="mismatch: got 0, wanted NaN",
        too_many="mismatch: got NaN, wanted [0-9]",
        unwritten=r"mismatch: \(never written\), wanted NaN",
        with_nmse="pass",
    )


def test_a_python_check_replaces_the_comparison(project, platform):
    any_order = (
        TWICE
        + """def check(got, want, tensors, params):
    assert list(got) == list(want) == ["y"] and tensors["x"].shape == (params["n"],)
    assert (np.sort(got["y"]) == np.sort(2 * tensors["x"])).all(), "other values"
"""
    )
    check = TWICE + "def check(got, want, tensors, params): "
    task(project, "reversed", "2 * x[n - 1 - i]", golden=any_order)
    task(project, "wrong", "i ? r : 0", golden=any_order, top="env: {PYTHONOPTIMIZE: 1}")
    task(project, "own_tolerance", "2 * x[n - 1 - i]", "atol: 1e-3", any_order)
    task(project, "returns", "r + 1", golden=check + 'return np.allclose(got["y"], want["y"])')
    task(project, "empty", "r", golden=check + "pass")
    blind = 'assert not (abs(got["y"] - want["y"]) > 1e-3).any()'
    task(project, "blind_to_nan", "r", golden=check + blind)
    task(project, "broken", "r", golden=check + 'got["z"]')
    run = project.run("--all", *ONCE, "--out", "out", platform=platform)
    expect(
        run,
        reversed="pass",
        wrong="mismatch: wrong/golden.py:5: check raised AssertionError: other values",
        own_tolerance="mismatch: elements of 'y' differ",
        returns="mismatch: golden.py:3: check returned False",
        empty="task_error: `check` cannot fail",
        blind_to_nan="task_error: `check` cannot fail",
        broken="task_error: golden.py:3: check raised KeyError.*the golden's own outputs",
    )
    assert list((project.root / "out/logs").glob("*wrong*.tensors/y.got.npy"))


def test_an_output_that_the_check_ignores_is_compared_as_usual(project):
    manifest = MANIFEST.replace("launch:", "  z: {dtype: bf16, shape: 1, role: out}\nlaunch:")
    manifest = manifest.replace("x, y]", "x, y, z]").replace("golden.c", "golden.py")
    golden = """def compute_golden(t, p): t["y"][:], t["z"][:] = 2 * t["x"], 2
def check(got, want, tensors, params): assert sorted(got["y"]) == sorted(want["y"])
"""
    for name, bits in (("right", 0x4000), ("wrong", 0x4100)):
        source = kernel(f"if (i < n) y[n - 1 - i] = 2 * x[i]; if (!i) *z = {bits};")
        project.kernel_task(name, source.replace("*y)", "*y, unsigned short *z)"), manifest)
        project.write(f"{name}/golden.py", golden)
    expect(project.run(*ONCE), right="pass", wrong="mismatch: elements of 'z' differ")


def test_a_c_check_accepts_any_tie_and_survives_wild_indices(project, platform):
    edits = {
        "right": ("", ""),
        "repeats": ("taken[best] = true;", ""),
        "wild": ("[k] = best;", "[k] = best + (1 << 30);"),
    }
    for name, (old, new) in edits.items():
        project.copy("examples/top_k", name)
        source = (project.root / name / "top_k.cu").read_text()
        assert old in source
        project.write(f"{name}/top_k.cu", source.replace(old, new))
    golden = (project.root / "right/golden.c").read_text()
    project.write("wild/golden.c", golden.replace("index < 0 || index >= cols", "0"))
    project.copy("examples/top_k", "unchecked")
    project.write("unchecked/golden.c", golden.replace("void check(", "void unused("))
    expect(
        project.run(*ONCE, platform=platform),
        right="pass",
        repeats="mismatch: golden.c: check failed: row 0 has the index [0-9]+ twice",
        wild="mismatch: golden.c: check was killed by signal 11",
        unchecked="mismatch: elements of 'indices' differ",
    )


SAME_SUM = {
    "golden.py": TWICE
    + 'def check(got, want, t, p): assert abs(got["y"].sum() - want["y"].sum()) < 0.01\n',
    "golden.c": GOLDEN
    + """void check(cordon_case *got, cordon_case *want, cordon_case *initial)
{
    double difference = 0;
    for (int i = 0; i < cordon_count(initial, "x"); i++)
        difference += cordon_f64(got, "y")[i] - cordon_f64(want, "y")[i];
    if (!(difference * difference < 1e-4))
        cordon_fail(got, "the sums differ by %g", difference);
}""",
}


@pytest.mark.parametrize("golden", SAME_SUM)
def test_candidates_are_held_to_the_check(project, golden):
    project.kernel_task("t", manifest=MANIFEST.replace("golden.c", golden))
    project.write(f"t/{golden}", SAME_SUM[golden])
    project.write("reversed.cu", kernel("if (i < n) y[n - 1 - i] = 2 * x[i];"))
    project.write("wrong.cu", kernel("if (i < n) y[i] = 2 * x[i] + 1;"))
    codes = [
        project.cordon("eval", "t", name, "-p", "cudasim").code
        for name in ("reversed.cu", "wrong.cu")
    ]
    assert codes == [0, 1]


def test_a_check_still_runs_when_its_golden_comes_from_the_cache(project):
    slow = "import time\ntime.sleep(0.3)\n" + SAME_SUM["golden.py"]
    cache = project.scratch / "own cache"
    for value, outcome in (("2 * x[n - 1 - i]", "pass"), ("r + 1", "mismatch: check raised")):
        task(project, "t", value, golden=slow)
        expect(project.run(*ONCE, "--cache", cache), t=outcome)
        assert len(list(cache.glob("objects/golden-*"))) == 1
