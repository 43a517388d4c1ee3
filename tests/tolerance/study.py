"""Measures the default tolerances: right kernels must pass under them, and wrong ones must fail.

    python3 tests/tolerance/study.py [--platform cuda] [--seeds 20] [--only gemm]

Every operation below is run in f32, f16 and bf16, in four right ways and four wrong ones (see
kernels.cu), as a task with no tolerance in its manifest. The report lists the tasks that got the
wrong verdict, and the exit status is 1 if there is one. It needs NumPy, and `cordon` on the PATH.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from formulas import FORMULAS

RIGHT = ("forward", "backward", "split", "rounded")
WRONG = ("tail", "scale", "stale", "idle")
TYPES = {"f32": "float", "f16": "__half", "bf16": "__nv_bfloat16"}
POSITIVE = {"uniform": [0, 1]}

Tensor = dict[str, Any]


class Operation(NamedTuple):
    """`kernel` takes `how`, the parameters, and then the tensors, of which None is a null pointer.
    In `kernel`, T stands for the element type."""

    kernel: str
    threads: str
    parameters: dict[str, float]
    tensors: dict[str, Tensor | None]
    for_golden: dict[str, float] | None = None


def given(*shape: str, **more: Any) -> Tensor:
    return {"shape": shape, **more}


def out(*shape: str, **more: Any) -> Tensor:
    return given(*shape, role="out", **more)


def softmax(n: int, is_log: int = 0, **x: Any) -> Operation:
    tensors = {"x": given("rows", "n", **x), "y": out("rows", "n")}
    return Operation("softmax<T>", "rows", {"rows": 32, "n": n, "is_log": is_log}, {**tensors})


def normalise(bias: Tensor | None) -> Operation:
    tensors = {"x": given("rows", "n"), "gain": given("n"), "bias": bias, "y": out("rows", "n")}
    return Operation("normalise<T>", "rows", {"rows": 32, "n": 256}, tensors)


def gemm(m: int, n: int, k: int, has_silu: int = 0, wide: bool = False, **inputs: Any) -> Operation:
    y = out("m", "n", dtype="f32") if wide else out("m", "n")
    return Operation(
        "gemm<T, float>" if wide else "gemm<T, T>",
        "m * n",
        {"m": m, "n": n, "k": k, "has_silu": has_silu},
        {"a": given("m", "k", **inputs), "b": given("n", "k", **inputs), "y": y},
    )


def reduce(rows: int, n: int, wide: bool, w: Tensor | None = None, **x: Any) -> Operation:
    y = out("rows", dtype="f32") if wide else out("rows")
    tensors = {"x": given("rows", "n", **x), "w": w, "y": y}
    kernel = "reduce<T, float>" if wide else "reduce<T, T>"
    return Operation(kernel, "rows", {"rows": rows, "n": n}, tensors)


def operations(dtype: str, size: int) -> dict[str, Operation]:
    """`size` multiplies the number of outputs of the costly ones."""
    weights = given("n", role="inout")
    keys = {name: given("n", "width") for name in "kv"}
    scores = given("rows", "n", dtype="f32", role="scratch")
    attention = {"q": given("rows", "width"), **keys, "scores": scores, "y": out("rows", "width")}
    moments = {"m": weights, "v": weights | {"init": POSITIVE}}
    rate = {"f32": 1e-6, "f16": 1e-4, "bf16": 1e-3}[dtype]
    decades = 3 if dtype == "f16" else 12
    return {
        "softmax": softmax(1000),
        "softmax_peaked": softmax(128, init={"uniform": [-4, 4]}),
        "log_softmax": softmax(64, is_log=1),
        "layer_norm": normalise(given("n")),
        "rms_norm": normalise(None),
        "gemm_64": gemm(32 * size, 64 * size, 64),
        "gemm_1024": gemm(4 * size, 32 * size, 1024),
        "gemm_16384": gemm(2 * size, 32 * size, 16384),
        "gemm_positive": gemm(4 * size, 32 * size, 256, init=POSITIVE),
        "gemm_to_f32": gemm(4 * size, 32 * size, 1024, wide=True),
        "gemm_silu": gemm(16 * size, 64 * size, 128, has_silu=1),
        "gemm_many_scales": gemm(32 * size, 64 * size, 64)._replace(
            for_golden={"decades": decades}
        ),
        "attention": Operation(
            "attention<T>", "rows", {"rows": 8 * size, "n": 512, "width": 64}, {**attention}
        ),
        "row_sums": reduce(32, 1024, wide=False),
        "sum": reduce(1, 100_000, wide=True),
        "sum_positive": reduce(1, 100_000, wide=True, init=POSITIVE),
        "dot": reduce(1, 16384, wide=True, w=given("rows", "n")),
        "scan": Operation(
            "scan<T>",
            "1",
            {"n": 100_000 if dtype == "f32" else 4096},
            {"x": given("n"), "y": out("n")},
        ),
        "gelu": Operation("gelu<T>", "n", {"n": 4096}, {"x": given("n"), "y": out("n")}),
        "sgd": Operation("sgd<T>", "n", {"n": 4096, "rate": rate}, {"g": given("n"), "w": weights}),
        "adamw": Operation(
            "adamw<T>", "n", {"n": 4096, "rate": 1e-3}, {"g": given("n"), **moments, "w": weights}
        ),
    }


def manifest(operation: Operation, dtype: str, how: int) -> dict[str, Any]:
    tensors = operation.tensors
    formula = list(FORMULAS).index(operation.kernel.split("<")[0])
    pointers = [name if tensor else "nullptr" for name, tensor in tensors.items()]
    return {
        "kernels": ["../kernels.cu"],
        "cases": {
            "only": operation.parameters | (operation.for_golden or {}) | {"formula": formula}
        },
        "tensors": {name: {"dtype": dtype} | tensor for name, tensor in tensors.items() if tensor},
        "launch": {
            "kernel": operation.kernel.replace("T", TYPES[dtype]),
            "grid": f"({operation.threads} + 31) / 32",
            "block": 32,
            "args": [how, *operation.parameters, *pointers],
        },
        "golden": "../formulas.py",
    }


def write_tasks(root: Path, only: tuple[str, ...] = ("",), size: int = 1) -> None:
    """Writes the tasks whose names begin with one of `only`. A name is `OPERATION.DTYPE.HOW`."""
    for source in ("kernels.cu", "formulas.py"):
        shutil.copy(Path(__file__).with_name(source), root)
    for dtype in TYPES:
        for title, operation in operations(dtype, size).items():
            for how, way in enumerate(RIGHT + WRONG):
                task = root / f"{title}.{dtype}.{way}"
                if task.name.startswith(only):
                    task.mkdir()
                    (task / "task.yaml").write_text(json.dumps(manifest(operation, dtype, how)))


def misjudged(report: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """The tasks of a `--json` report that are right and did not pass, or wrong and no mismatch."""
    for task in report["tasks"]:
        expected = "pass" if task["name"].endswith(RIGHT) else "mismatch"
        if [attempt["outcome"] for attempt in task["attempts"]][:1] != [expected]:
            yield task


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--platform", default="cudasim")
    parser.add_argument("--seeds", type=int, default=20)
    parser.add_argument("--size", type=int, default=1, help="larger outputs, for a GPU")
    parser.add_argument("--only", nargs="+", default=[""], help="prefixes of task names")
    parser.add_argument("more", nargs="*", help="after --, options for `cordon run`")
    options = parser.parse_args()
    runs = 0
    errors: Counter[str] = Counter()
    with tempfile.TemporaryDirectory() as directory:
        root, report_file = Path(directory), Path(directory, "report.json")
        write_tasks(root, tuple(options.only), options.size)
        for seed in range(1, options.seeds + 1):
            report_file.unlink(missing_ok=True)
            command = ["cordon", "run", "-p", options.platform, "--seed", str(seed), "--retries=0"]
            command += ["--sim-checks=off", "--json", str(report_file), *options.more]
            environment = {"CORDON_PYTHON": sys.executable, **os.environ}
            done = subprocess.run(
                command, cwd=root, env=environment, capture_output=True, check=False
            )
            if not report_file.exists():
                sys.exit(done.stderr.decode())
            report = json.loads(report_file.read_text())
            runs += len(report["tasks"])
            for task in misjudged(report):
                errors["right" if task["name"].endswith(RIGHT) else "wrong"] += 1
                print(f"seed {seed}: {task['name']}: {task['verdict']} {task.get('message', '')}")
            print(f"seed {seed}: {runs} runs so far", file=sys.stderr, flush=True)
    print(
        f"{errors['right']} of {runs // 2} right kernels failed, and "
        f"{errors['wrong']} of {runs // 2} wrong ones were not reported as a mismatch"
    )
    return bool(errors)


if __name__ == "__main__":
    sys.exit(main())
