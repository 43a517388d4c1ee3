"""The simulator's intrinsics and instructions against a real GPU, by way of a record of an H100's
results, since a host seldom has both a GPU and clang. With CORDON_RECORD=FILE, the GPU tests
write a new record."""

import hashlib
import json
import os
from pathlib import Path

import numpy as np
import pytest
import sim_hopper
import sim_instructions
import sim_intrinsics
from harness import REPOSITORY
from sim_intrinsics import SLACK_ULPS

DIRECTORY = REPOSITORY / "tests/tasks/sim/conformance"
SETS = sim_intrinsics.SETS | sim_instructions.SETS | sim_hopper.SETS
RECORD = json.loads((DIRECTORY / "h100.json").read_text())
SAMPLE = slice(3, None, 128)
WIDTHS = {"f16": 16, "bf16": 16, "f32": 32, "f64": 64}
NAN = 2**64 - 1

GOLDEN = """#include <cordon/golden.h>
void compute_golden(cordon_case *c) { *cordon_f64(c, "done") = cordon_int(c, "expressions"); }
"""


def write_task(project, name):
    count, expressions = SETS[name]
    manifest = {
        "kernels": ["kernel.cu"],
        "cases": {"all": {"expressions": len(expressions), "count": count}},
        "tensors": {"done": {"dtype": "i32", "shape": [1], "role": "out"}},
        "call": {"function": "record", "args": ["expressions", "count", "done"]},
        "golden": "golden.c",
    }
    project.kernel_task(name, (DIRECTORY / "frame.cuh").read_text(), json.dumps(manifest), GOLDEN)
    headers = ["ptx.cuh", *["hopper.cuh"] * (name in sim_hopper.SETS)]
    project.write(f"{name}/ptx.cuh", "".join((DIRECTORY / each).read_text() for each in headers))
    project.write(f"{name}/maps.inc", "".join(sim_hopper.MAPS))
    cases = "".join(f"CASE({number}, {text})\n" for number, text in enumerate(expressions))
    project.write(f"{name}/cases.inc", cases)


def evaluate(project, name, platform):
    """A row of results for each expression."""
    write_task(project, name)
    path = project.scratch / f"{name}.{platform}.bin"
    run = project.run(name, platform=platform, env={"RESULTS": str(path)})
    assert run.verdicts == {name: "pass"}, run
    count, expressions = SETS[name]
    return dict(zip(expressions, np.fromfile(path, np.uint64).reshape(-1, count), strict=True))


def is_close(ours, theirs, kind, ulps, absolute):
    if ours == theirs or NAN in (ours, theirs):
        return ours == theirs
    sign = 1 << WIDTHS[kind] - 1
    distance = abs(
        sum(
            side * (sign - bits if bits & sign else bits)
            for side, bits in [(1, ours), (-1, theirs)]
        )
    )
    values = np.array([ours, theirs], np.uint32).view(np.float32) if absolute else [0, 1]
    return (
        distance <= ulps + SLACK_ULPS * (WIDTHS[kind] > 16)
        or abs(values[0] - values[1]) <= absolute
    )


def differences(ours, theirs, bound):
    return [
        f"[{at}] {ours[at]:#x}, not {theirs[at]:#x}"
        for at in np.flatnonzero(ours != theirs)
        if not (bound and is_close(int(ours[at]), int(theirs[at]), *bound))
    ]


def summarise(results, bound):
    """A digest of exact results, and a sample of the others."""
    if bound:
        return " ".join(f"{value:x}" for value in results[SAMPLE])
    return hashlib.sha256(results.tobytes()).hexdigest()[:12]


def key_of(text):
    """The record names a long expression by its digest."""
    return (
        text
        if len(text) < 100 and '"' not in text
        else hashlib.sha256(text.encode()).hexdigest()[:12]
    )


def disagreements(name, results):
    record = RECORD[name]
    assert list(record) == [key_of(text) for text in results]
    found = []
    for text, bound in SETS[name][1].items():
        recorded = record[key_of(text)]
        if bound:
            theirs = np.array([int(word, 16) for word in recorded.split()], np.uint64)
            found += [f"{text}: {at}" for at in differences(results[text][SAMPLE], theirs, bound)]
        elif summarise(results[text], None) != recorded:
            found.append(text)
    return found


@pytest.mark.parametrize(
    "name",
    [pytest.param(name, marks=pytest.mark.unsanitized) for name in sim_intrinsics.SETS]
    + list(sim_instructions.SETS)
    + [pytest.param(name, marks=pytest.mark.toolkit) for name in sim_hopper.SETS],
)
def test_the_simulator_agrees_with_the_record_of_an_h100(project, name):
    assert not disagreements(name, evaluate(project, name, "cudasim"))


@pytest.mark.parametrize("name", sim_hopper.SETS)
def test_no_two_of_hoppers_forms_have_the_same_record(name):
    assert len(set(RECORD[name].values())) == len(SETS[name][1])


@pytest.mark.gpu
@pytest.mark.parametrize("name", SETS)
def test_a_gpu_agrees_with_the_record(project, name):
    results, bounds = evaluate(project, name, "cuda"), SETS[name][1]
    if "CORDON_RECORD" in os.environ:
        path = Path(os.environ["CORDON_RECORD"])
        record = json.loads(path.read_text()) if path.exists() else {}
        record[name] = {key_of(text): summarise(results[text], bounds[text]) for text in bounds}
        path.write_text(json.dumps(record, indent=0) + "\n")
    else:
        assert not disagreements(name, results)
