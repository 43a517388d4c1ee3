"""`defaults` in cordon.yaml."""

from harness import GOLDEN, MANIFEST, kernel

DEFAULTS = """\
defaults:
  include: [headers]
  golden: common/golden.c
  defines: {FACTOR: 2, OFFSET: 0}
  link: [m]
  env: {A: default, B: default}
  cwd: common
  tags: [shared]
"""
WITHOUT_GOLDEN = MANIFEST.replace("golden: golden.c\n", "")


def write_project(project, defaults=DEFAULTS):
    project.write("cordon.yaml", defaults)
    project.write("headers/formula.h", "#define FORMULA(x) (FACTOR * (x) + OFFSET)")
    project.write("common/golden.c", GOLDEN)


def add_task(project, name, more=""):
    source = kernel("if (i < n) y[i] = FORMULA(x[i]);", head="#include <formula.h>")
    project.kernel_task(name, source, WITHOUT_GOLDEN + more, golden="not C")


def test_each_kind_of_task_gets_its_defaults_unless_it_sets_them(project):
    write_project(project)
    add_task(project, "deep/plain")
    add_task(project, "merges", "defines: {OFFSET: 1}")
    add_task(project, "turns_off", "include:")
    add_task(project, "replaces", "tags: [own]")
    project.shell_task("command", 'test "$A $B" = "own default" -a -f golden.c', env={"A": "own"})
    run = project.run("--retries", "0")
    assert {name: run.outcomes(name)[-1] for name in run.verdicts} == {
        "deep/plain": "pass",
        "merges": "mismatch",
        "turns_off": "build_error",
        "replaces": "pass",
        "command": "pass",
    }, run
    listing = project.reporting("list", "-p", "cudasim", "--tag", "shared").report["tasks"]
    assert {task["name"] for task in listing} == set(run.verdicts) - {"replaces"}


def test_a_default_command_serves_the_tasks_that_name_no_work(project):
    write_project(project, DEFAULTS + "  command: [sh, -c, 'exit $CODE']")
    add_task(project, "kernels")
    project.write("passes/task.yaml", "env: {CODE: 0}")
    project.write("fails/task.yaml", "env: {CODE: 1}")
    assert project.run().verdicts == {"kernels": "pass", "passes": "pass", "fails": "fail"}


def test_a_mistake_is_shown_in_the_project_file(project):
    add_task(project, "t")
    for old, new, message in (
        ("tags", "tagz", "cordon.yaml:8: unknown key 'tagz'; did you mean 'tags'?"),
        (
            "[headers]",
            "[no]",
            "cordon.yaml:2: there is no directory 'no'; give a path from the pro",
        ),
        ("OFFSET: 0", "OFFSET: n / 0", "cordon.yaml:4: 'n / 0' in case 'small': division by zero"),
    ):
        write_project(project, DEFAULTS.replace(old, new))
        assert project.run().task("t")["message"].startswith(message)


def test_an_edit_of_the_defaults_is_an_edit_of_the_task(project):
    write_project(project)
    add_task(project, "t")
    project.shell_task("command", 'test "$B" = default')
    assert project.run("--out", "out").code == 0
    write_project(project, DEFAULTS.replace("FACTOR: 2", "FACTOR: 3").replace("B: default", "B: x"))
    wanted = {"t": "fail", "command": "fail"}
    assert project.reporting("run", "--resume", "out").verdicts == wanted
    assert project.run("--changed").verdicts == wanted
