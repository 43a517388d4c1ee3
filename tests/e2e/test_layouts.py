"""Tensors with strides or 4-bit elements, and the `init`s that give them structure."""

import re

import pytest
from test_checks import ONCE, expect

STRIDED = """\
kernels: [kernel.cu]
cases: {only: {n: 33}}
tensors:
  x: {dtype: f32, shape: [4, n], strides: [1, 6]}
  y: {dtype: f32, shape: [4, n], strides: [n + 8, 1], role: out}
launch:
  - {kernel: k, grid: 4, block: 64, args: [n, x, y]}
golden: golden.py
"""
COPY = "if (c < n) y[r * (n + 8) + c] = 2 * x[r + c * 6];"


def task(project, name, body, manifest=STRIDED, golden='t["y"][:] = 2 * t["x"]', types="float"):
    source = f"""__global__ void k(int n, {types} *x, {types} *y)
    {{ int r = blockIdx.x, c = threadIdx.x; {body} }}"""
    project.kernel_task(name, source, manifest)
    project.write(f"{name}/golden.py", f"import numpy as np\ndef compute_golden(t, p): {golden}\n")


def test_padding_is_poisoned_and_must_stay_so(project, platform):
    task(project, "right", COPY)
    task(project, "timed", COPY, STRIDED + "timing: true")
    task(project, "reference", COPY, STRIDED.replace("golden.py", "../right/kernel.cu"))
    task(project, "reads", COPY.replace("r + c * 6", "r + 1 + c * 6"))
    task(project, "writes", COPY + " if (r == 3 && c == n) y[r * (n + 8) + c] = 0;")
    task(project, "writes_input", COPY + " if (!r && !c) x[4] = 0;")
    task(project, "copies_padding", COPY + " if (!r && !c) y[n] = x[4];")
    task(project, "changes_input", COPY + " if (r == 1 && c == 2) x[13] = 0;")
    expect(
        project.run(*ONCE, platform=platform),
        right="pass",
        timed="pass",
        reference="pass",
        reads=r"mismatch: worst y\[3, 0\]: got NaN",
        writes="fault: padding of 'y': 1 stray, the first 156 elements from its start",
        writes_input="fault: padding of 'x'",
        copies_padding="fault: padding of 'y'",
        changes_input=r"mismatch: the input 'x' were changed.*x\[1, 2\]",
    )


PACKED = (
    STRIDED.replace("f32, shape: [4, n], strides: [1, 6]", "i4, shape: [4, n], strides: [40, 1]")
    .replace("f32, shape: [4, n], strides: [n + 8, 1]", "u4, shape: [4, n]")
    .replace("n: 33", "n: 32")
)
# Each thread takes eight elements in a word, the first in its lowest bits, and adds 8 to each.
SHIFT = "if (c < n / 8) y[r * 4 + c] = x[r * 5 + c] ^ 0x88888888;"


def test_four_bit_elements_are_packed_on_the_device_alone(project, platform):
    right = 'assert (t["x"].min(), t["x"].max()) == (-8, 7); t["y"] = t["x"] + 8'
    first = 't["y"] = (np.arange(128).reshape(4, 32) % 8 == 0) * 3'
    for name, body, golden in (
        ("right", SHIFT, right),
        ("low_bits_first", "if (c < 4) y[r * 4 + c] = 3;", first),
        ("unwritten", SHIFT.replace("c < n / 8", "c < 3"), right),
        ("too_large", SHIFT, 't["y"] = t["x"] + 9'),
    ):
        task(project, name, body, PACKED, golden, "unsigned")
    task(project, "floats", "", PACKED, right)
    expect(
        project.run(*ONCE, platform=platform),
        right="pass",
        low_bits_first="pass",
        unwritten=r"mismatch: 32 of 128 .*worst y\[0, 24\]: got [0-9]+ \(never written\)",
        too_large="task_error: the value 16, which does not fit in 4 bits",
        floats="task_error: 'x' holds 4-bit integers",
    )


def test_ranges_permutations_and_scaled_normals(project):
    more = """tensors:
  counts: {dtype: i64, shape: [2, 3], init: range}
  offsets: {dtype: i32, shape: 4, init: {range: {start: 9, step: -n}}}
  halves: {dtype: f16, shape: 3, init: {range: {step: 0.5}}}
  order: {dtype: u8, shape: [600000, 3], init: permutation}
  weights: {dtype: f32, shape: 100000, init: {normal: [3, 1 / sqrt(n - 17)]}}
"""
    golden = """
    assert t["counts"].tolist() == [[0, 1, 2], [3, 4, 5]]
    assert (t["offsets"].tolist(), t["halves"].tolist()) == ([9, -24, -57, -90], [0, 0.5, 1])
    assert (np.sort(t["order"]) == [0, 1, 2]).all()
    counts = np.unique(t["order"] @ [9, 3, 1], return_counts=True)[1]
    assert len(counts) == 6 and abs(counts - 100000).max() < 2000
    assert abs(t["weights"].mean() - 3) < 0.01 and abs(t["weights"].std() - 0.25) < 0.01
    t["y"][:] = 2 * t["x"]"""
    task(project, "t", COPY, STRIDED.replace("tensors:\n", more), golden)
    expect(project.run(), t="pass")


@pytest.mark.parametrize(
    ("tensor", "message"),
    [
        ("f32, shape: [4, n], strides: [n]", "2 dimensions and 1 strides"),
        ("f32, shape: [4, n], strides: [n - 1, 1]", "overlap in case 'only'; raise that of axis 0"),
        ("f32, shape: [4, n], strides: [0, 1]", "to broadcast it"),
        ("f32, shape: [4, n], strides: [1 << 62, 1]", "more than 1 TiB"),
        ("u8, shape: 257, init: range", "u8 cannot hold 256"),
        ("i4, shape: 9, init: permutation", "i4 cannot hold 8"),
        ("f32, shape: 9, init: permutation", "an integer dtype"),
        ("i32, shape: 9, init: {normal: [0, 1]}", "`normal` is for floats"),
        ("f32, shape: 9, init: {normal: [1, 0]}", "deviation is not above 0"),
        ("i32, shape: 9, init: {range: [0, 9]}", "such as {start: 0, step: 4}"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(project, tensor, message):
    task(project, "t", "", STRIDED.replace("f32, shape: [4, n], strides: [1, 6]", tensor))
    error = project.reporting("list", "-p", "cudasim").report["tasks"][0]["error"]
    assert re.match(f"t/task.yaml:4: .*{re.escape(message)}", error)
