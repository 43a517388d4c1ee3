"""Each limit of docs/limits.md admits what is at it, and refuses what is far past it at no cost."""

import re
import resource

import pytest
from harness import MANIFEST

MIB = 1 << 20


def edited(old, new):
    assert old in MANIFEST
    return MANIFEST.replace(old, new, 1)


def lines(pattern, count):
    return "".join(pattern.replace("#", str(i)) for i in range(count))


def with_cases(count, manifest=MANIFEST):
    return manifest.replace("cases:\n", "cases:\n" + lines("  c#: {n: 1}\n", count - 2))


def with_launches(count):
    first = "launch:\n  - &l {kernel: k, grid: 1, block: 1, args: [" + "n, " * 20 + "]}\n"
    return edited("launch:\n", first + "  - *l\n" * (count - 2))


def doubling(count):
    return "x-0: &a0 [x]\n" + "".join(
        f"x-{i + 1}: &a{i + 1} [*a{i}, *a{i}]\n" for i in range(count)
    )


# A manifest of a given size, a size that is allowed, sizes that are not, and the message.
LIMITS = {
    "bytes": (lambda n: MANIFEST + "#" * (n - len(MANIFEST)), MIB, [MIB + 1], "1 MiB"),
    "depth": (lambda n: f"{MANIFEST}x-a: {'[' * n}{']' * n}", 31, [32, 400_000], "32 deep"),
    "aliases": (lambda n: doubling(n) + MANIFEST, 14, [17, 60], "aliases expanded"),
    "long_aliases": (
        lambda n: f"x-a: &a {'a' * 400_000}\n{MANIFEST}tags: [{'*a,' * n}]",
        9,
        [10, 100_000],
        "aliases expanded",
    ),
    "expression": (lambda n: edited("77", "(" * n + "1" + ")" * n), 63, [64, 400_000], "64 deep"),
    "cases": (with_cases, 25_000, [25_001, 30_000], "25000 cases"),
    "matrix": (
        lambda n: f"{MANIFEST}matrix: {{a: {list(range(100))}, b: {list(range(n))}}}",
        125,
        [126, 100_000],
        "25000 cases",
    ),
    "long_value": (
        lambda n: f"{MANIFEST}matrix: {{a: {list(range(1000))}, b: a{'+0' * n}}}",
        1000,
        [400_000],
        "128 MiB",
    ),
    "case_name": (lambda n: edited("other", "a" * n), 200, [201], "200 bytes"),
    "written_out": (lambda n: with_cases(4000, with_launches(n)), 50, [256], "128 MiB"),
    "long_define": (
        lambda n: with_cases(1000) + f"defines: [A={'a' * n}]",
        120_000,
        [900_000],
        "128 MiB",
    ),
    "launches": (with_launches, 256, [257], "256 launches"),
    "parameters": (lambda n: edited("n: 77", "n: 1" + lines(", p#: 1", n - 1)), 256, [257], "256"),
    "dimensions": (lambda n: edited("[n]", f"[{'1,' * n}]"), 8, [9], "8 dimensions"),
    "tensor": (lambda n: edited("[n]", f"[{n}]"), 1 << 38, [(1 << 38) + 1, 1 << 62], "1 TiB"),
    "ranks": (lambda n: f"{MANIFEST}ranks: {n}", 64, [65], "1 to 64"),
    "devices": (lambda n: f"command: ls\ndevices: {n}", 1024, [1025], "1 to 1024"),
    "retries": (lambda n: f"{MANIFEST}retries: {n}", 100, [101], "0 to 100"),
}


def cap():
    resource.setrlimit(resource.RLIMIT_AS, (200 * MIB, 200 * MIB))
    resource.setrlimit(resource.RLIMIT_CPU, (10, 10))


def test_a_manifest_at_a_limit_is_accepted(project):
    for name, (make, size, _, _) in LIMITS.items():
        project.kernel_task(name, manifest=make(size))
    listing = project.reporting("list", "-p", "cudasim")
    errors = {task["name"]: task["error"] for task in listing.report["tasks"]}
    assert errors == dict.fromkeys(LIMITS)


# ASan reserves more address space than any cap allows.
@pytest.mark.parametrize("limits", [None, pytest.param(cap, marks=pytest.mark.unsanitized)])
def test_a_manifest_past_a_limit_is_refused(project, limits):
    wanted = {}
    for name, (make, _, sizes, words) in LIMITS.items():
        for size in sizes:
            project.kernel_task(f"{name}{size}", manifest=make(size))
            wanted[f"{name}{size}"] = words
    run = project.run(preexec_fn=limits)
    assert (run.code, run.verdicts) == (1, dict.fromkeys(wanted, "fail")), run
    for name, words in wanted.items():
        assert re.match(rf"{name}/task.yaml:\d+: .*{words}", run.task(name)["message"]), name


@pytest.mark.unsanitized
def test_a_project_file_past_a_limit_is_refused(project):
    for text, words in (
        (doubling(60), "aliases expanded"),
        ("roots: " + "[" * 400_000, "32 deep"),
        ("dependencies:\n" + lines("  d#: {url: a}\n", 65), "64 dependencies"),
    ):
        project.write("cordon.yaml", text)
        run = project.cordon("list", preexec_fn=cap)
        assert run.code == 2 and words in run.err, run
    with (project.root / "cordon.yaml").open("w") as sparse:
        sparse.truncate(1 << 40)
    assert "1 MiB" in project.cordon("list", preexec_fn=cap).err


def test_tensors_that_the_host_cannot_hold_are_refused_before_they_are_made(project):
    more = lines("  t#: {dtype: f32, shape: 1 << 38}\n", 200)
    project.kernel_task("huge", manifest=edited("tensors:\n", "tensors:\n" + more))
    run = project.run()
    assert (run.code, run.verdicts) == (3, {"huge": "not_run"})
    assert "MiB of host memory" in run.task("huge")["message"]
