"""A kind of task that is one folder (tests/toy_kind) and one row gets all that other kinds get."""

from xml.etree import ElementTree

import pytest
from harness import BUILD

TOY = BUILD / "tests" / "cordon-toy"

pytestmark = pytest.mark.skipif(not TOY.exists(), reason="not a build tree")


def test_toy_tasks_are_found_run_reported_and_remembered(project):
    project.write("here/task.yaml", "exists: task.yaml\ntags: [quick]\n")
    project.write("absent/task.yaml", "exists: model.bin\n")
    project.shell_task("command", "true")

    run = project.run("-d", "0-1", "--junit", "junit.xml", program=TOY)
    assert run.verdicts == {"absent": "fail", "command": "pass", "here": "pass"}, run
    assert "model.bin does not exist" in run.task("absent")["message"]
    assert run.task("absent")["reproduce"] == "cordon run absent -p cudasim"
    assert len(ElementTree.parse(project.root / "junit.xml").findall(".//failure")) == 1

    project.write("absent/model.bin", "")
    assert project.run("--failed", program=TOY).verdicts == {"absent": "pass"}
    assert project.run("--tag", "quick", program=TOY).verdicts == {"here": "pass"}


def test_its_key_is_checked_like_any_other(project):
    project.write("mixed/task.yaml", "exists: x\nkernels: k.cu\n")
    project.write("typo/task.yaml", "exist: x\n")
    run = project.run(program=TOY)
    assert "task.yaml:2: `kernels` is for a task with `kernels`" in run.task("mixed")["message"]
    assert "'exists'" in run.task("typo")["message"]
