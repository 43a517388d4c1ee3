"""What the tests of goldens share. All their tasks use one kernel source, so it compiles once."""

import json
import sys
import textwrap

from harness import MANIFEST, kernel

WITH_NUMPY = {"CORDON_PYTHON": sys.executable}
FLOATS = ("f64", "f32", "f16", "bf16", "f8e4m3", "f8e5m2")
INTEGERS = ("i8", "i16", "i32", "i64", "u8", "u16", "u32", "u64", "bool")
BYTES = dict(zip(FLOATS + INTEGERS, (8, 4, 2, 2, 1, 1, 1, 2, 4, 8, 1, 2, 4, 8, 1), strict=True))

TWICE = """\
def compute_golden(tensors, params):
    tensors["y"][:] = 2 * tensors["x"]
"""

COPY = """\
__global__ void copy(int bytes, const void *from, void *to)
{
    for (int i = 0; i < bytes; i++)
        ((char *)to)[i] = ((const char *)from)[i];
}
"""


def twice_task(project, name, golden, *, suffix="py", more="", replace=("", "")):
    """A task whose kernel sets y to 2 * x."""
    project.write("common/kernel.cu", kernel())
    manifest = MANIFEST.replace("kernel.cu", "../common/kernel.cu").replace(*replace)
    project.write(f"{name}/task.yaml", manifest.replace("golden.c", f"golden.{suffix}") + more)
    project.write(f"{name}/golden.{suffix}", textwrap.dedent(golden))


def python_task(project, name, body, head="", **options):
    """With a head of at most one line, the body of compute_golden begins on line 4."""
    body = textwrap.indent(textwrap.dedent(body).strip("\n"), "    ")
    golden = f"import os, sys, time, numpy as np\n{head}\ndef compute_golden(tensors, params):\n"
    twice_task(project, name, f"{golden}{body}\n", **options)


def c_task(project, name, body, head="", **options):
    headers = ("cordon/golden.h", "math.h", "stdio.h", "stdlib.h", "unistd.h", "fcntl.h")
    golden = "".join(f"#include <{header}>\n" for header in headers) + textwrap.dedent(head)
    golden += """
void compute_golden(cordon_case *c)
{
    float *x = cordon_data(c, "x");
    int64_t n = cordon_int(c, "n");
"""
    twice_task(project, name, f"{golden}{body}\n}}\n", suffix="c", **options)


def copy_task(project, name, dtype, golden, shape=(3, 5, 7), x=None, y=None, **keys):
    """A task whose kernel copies the bytes of x to y."""
    project.write("common/copy.cu", COPY)
    tensor = {"dtype": dtype, "shape": list(shape)}
    count = "*".join(map(str, (BYTES[dtype], *shape)))
    manifest = {
        "kernels": ["../common/copy.cu"],
        "tensors": {"x": tensor | (x or {}), "y": tensor | {"role": "out"} | (y or {})},
        "launch": [{"kernel": "copy", "grid": 1, "block": 1, "args": [count, "x", "y"]}],
        "golden": golden,
    }
    project.write(f"{name}/task.yaml", json.dumps(manifest | keys))


def run(project, *arguments, env=None):
    return project.run(*arguments, env=WITH_NUMPY | (env or {}))


def passes(result):
    assert set(result.verdicts.values()) == {"pass"}, result


def detail(result, name):
    return result.task(name)["detail"]


def blames_task(result, name, *parts):
    """The task failed once, before it had a device, with these words in its message."""
    task = result.task(name)
    attempts = [(attempt["outcome"], attempt["device"]) for attempt in task["attempts"]]
    assert (task["verdict"], attempts) == ("fail", [("task_error", None)]), task
    for part in parts:
        assert part in task["message"], task
    assert not result.quarantined
