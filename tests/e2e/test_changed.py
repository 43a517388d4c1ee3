"""--changed: whatever changes, the task runs again."""

import io
import shutil

import numpy as np
import pytest
from harness import BUILD, GOLDEN, MANIFEST, kernel
from standins import Host
from test_host_code import CALL, GRID, host_function
from upstreams import HEADER, WRONG, kernel_user, new_tiles

WRONG_KERNEL = kernel("if (i < n) y[i] = 3 * x[i];")


def changed(project, *arguments, name="task", **options):
    run = project.run("--changed", "--retries", "0", "-d", "0", *arguments, **options)
    return run.task(name)["verdict"]


def test_unchanged_tasks_are_reported_as_such_and_the_run_succeeds(project):
    project.good_tasks(2)
    project.env["CORDON_CACHE"] = str(project.scratch / "cold")
    assert project.run().code == 0
    run = project.run("--changed", "--out", "out")
    assert (run.code, run.verdicts) == (0, {"good0": "skip", "good1": "skip"})
    assert run.task("good0")["message"].startswith("unchanged since it passed at 20")
    assert run.task("good0")["unchanged"]
    assert run.outcomes("good0") == []
    assert project.cordon("report", "out").code == 0
    assert project.run().verdicts == {"good0": "pass", "good1": "pass"}


def test_commands_and_host_code_always_run(project):
    project.shell_task("command", "true")
    project.kernel_task("host", host_function(f"twice<<<{GRID}>>>(n, x, y);"), CALL)
    for _ in range(2):
        assert project.run("--changed").verdicts == {"command": "pass", "host": "pass"}


@pytest.mark.parametrize(
    ("arguments", "env"),
    [
        (["--seed", "2"], {}),
        (["--all"], {}),
        (["--case", "other"], {}),
        (["--sim-checks", "off"], {}),
        (["--repeat", "2"], {}),
        (["--each-device"], {}),
        (["-t", "100"], {}),
        ([], {"CUDA_LAUNCH_BLOCKING": "1"}),
    ],
)
def test_an_option_or_variable_is_an_input(project, arguments, env):
    project.kernel_task("task")
    assert changed(project) == "pass"
    assert changed(project, env={"CI_JOB_ID": "7", "CUDA_VISIBLE_DEVICES": "3"}) == "skip"
    assert [changed(project, *arguments, env=env) for _ in range(2)] == ["pass", "skip"]


@pytest.mark.parametrize(
    ("file", "text", "verdict"),
    [
        ("kernel.cu", WRONG_KERNEL, "fail"),
        ("scale.h", "#define SCALE 3\n", "fail"),
        ("golden.c", GOLDEN.replace("2 *", "3 *"), "fail"),
        ("task.yaml", MANIFEST.replace("block: 256", "block: 128"), "fail"),
        ("task.yaml", MANIFEST + "flags: [-DSCALE=3]\n", "fail"),
        ("task.yaml", MANIFEST + "atol: 0\n", "pass"),
        ("task.yaml", MANIFEST + "env: {MODE: fast}\n", "pass"),
        ("task.yaml", MANIFEST + "runtime: graph\n", "pass"),
    ],
    ids=["source", "header", "golden", "launch", "flags", "tolerance", "env", "runtime"],
)
def test_a_file_is_an_input(project, file, text, verdict):
    project.kernel_task("task", kernel("if (i < n) y[i] = SCALE * x[i];", '#include "scale.h"'))
    project.write("task/scale.h", "#ifndef SCALE\n#define SCALE 2\n#endif\n")
    assert [changed(project), changed(project)] == ["pass", "skip"]
    project.write(f"task/{file}", text)
    assert changed(project) == verdict


def test_the_last_element_of_a_large_data_file_is_an_input(project):
    def save(name, array):
        data = io.BytesIO()
        np.save(data, array)
        project.write(f"task/{name}.npy", data.getvalue())

    x = np.ones(700_000, np.float32)
    manifest = MANIFEST.replace("1000", str(len(x))).replace("golden.c", "{y: y.npy}")
    project.kernel_task("task", manifest=manifest.replace("[n]}", "[n], init: {file: x.npy}}"))
    save("x", x)
    save("y", 2 * x)
    options = ["--sim-checks", "off"]
    assert [changed(project, *options), changed(project, *options)] == ["pass", "skip"]
    x[-1] = 5
    save("y", 2 * x)
    assert changed(project, *options) == "fail"


def test_a_reference_kernel_is_an_input(project):
    project.kernel_task("task", manifest=MANIFEST.replace("golden.c", "reference.cu"))
    project.write("task/reference.cu", kernel("if (i < n) y[i] = x[i] + x[i];"))
    assert [changed(project), changed(project)] == ["pass", "skip"]
    project.write("task/reference.cu", WRONG_KERNEL)
    assert changed(project) == "fail"


def test_the_compiler_is_an_input(project):
    project.kernel_task("task", kernel("if (i < n) y[i] = SCALE * x[i];"))
    compiler = project.env["CORDON_CLANG"] = project.scratch / "clang"
    for scale, verdicts in (("2", ["pass", "skip"]), ("30", ["fail"])):
        compiler.write_text(f'#!/bin/sh\nexec clang-19 -DSCALE={scale} "$@"\n')
        compiler.chmod(0o755)
        assert [changed(project) for _ in verdicts] == verdicts


def test_a_dependency_is_an_input_and_a_pass_at_its_pin_does_not_count(project):
    tiles = new_tiles(project)
    kernel_user(project, "task")
    assert [changed(project), changed(project)] == ["pass", "skip"]
    tiles.commit("Scale by three", {HEADER: WRONG})
    assert [changed(project), changed(project)] == ["pinned", "pinned"]


@pytest.mark.unsanitized
def test_cordon_itself_is_an_input_but_not_where_it_lies(project):
    project.kernel_task("task")
    assert changed(project) == "pass"
    for part in ("bin", "lib", "libexec"):
        shutil.copytree(BUILD / part, project.scratch / "copy" / part)
    copy = project.scratch / "copy/bin/cordon"
    assert changed(project, program=copy) == "skip"
    with copy.open("ab") as program:
        program.write(b"\0")
    assert changed(project, program=copy) == "pass"


def test_a_resume_does_not_skip_a_task_whose_attempt_had_failed(project):
    project.kernel_task("task")
    assert changed(project) == "pass"
    project.run("--out", "out", "-d", "0", "--sim-fault", "0:silent", "--retries", "0")
    journal = project.root / "out/journal.jsonl"
    lines = journal.read_text().splitlines(keepends=True)
    ended = next(i for i, line in enumerate(lines) if '"mismatch"' in line)
    journal.write_text("".join(lines[: ended + 1]))
    assert project.reporting("run", "--resume", "out", "--changed").verdicts == {"task": "fail"}


def test_after_any_failure_the_old_inputs_run_again(project):
    project.kernel_task("task")
    assert changed(project) == "pass"
    project.kernel_task("task", kernel("no such code"))
    assert [changed(project), changed(project)] == ["fail", "fail"]
    project.kernel_task("task")
    assert [changed(project), changed(project)] == ["pass", "skip"]


@pytest.mark.toolkit
def test_a_pass_counts_only_on_its_model_and_a_failure_with_its_inputs_is_a_race(project):
    project.kernel_task("task")
    host = Host(project, "libcuda.so.1")
    host.install({"model": "Old"}, {"model": "New"})

    def verdict(*arguments):
        return project.run(*arguments, platform="cuda").verdicts["task"]

    order = ["0", "0", "1", "0-1"]
    assert [verdict("--changed", "-d", ids) for ids in order] == ["pass", "skip", "pass", "skip"]
    host.install({"model": "Old"}, {"model": "Newest"})
    assert verdict("--changed") == "pass"
    host.install({"model": "Old", "corrupt": 1})
    assert (verdict("--retries", "0"), verdict("--changed", "--retries", "0")) == ("fail", "fail")
    assert "RF " in project.cordon("history").out
