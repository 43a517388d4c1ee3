"""Cordon deletes and overwrites only what it made, in whatever directory it is given."""

import contextlib
import json
import os
import sqlite3
import subprocess

from harness import kernel
from upstreams import new_tiles, shell_user

SHA = "0123456789abcdef" * 4


def write_old(project, *names):
    """Files, and directories above them, that nobody has touched for years."""
    paths = [project.write(name, "precious") for name in names]
    for path in paths:
        for old in (path, *path.parents[: len(path.relative_to(project.root).parts) - 1]):
            os.utime(old, (1e9, 1e9))
    return paths


def test_trimming_the_cache_removes_only_what_cordon_put_there(project):
    project.kernel_task("t")
    new_tiles(project)
    shell_user(project)
    mine = write_old(
        project,
        "big/scratch/experiment/results.csv",
        "big/scratch/result",
        "big/objects/dataset.bin",
        f"big/objects/{SHA}",
        "big/dependencies/cutlass/git/HEAD",
        f"big/dependencies/serde-{SHA[:16]}/Cargo.toml",
    )
    abandoned = write_old(
        project,
        "big/scratch/cordon-tmp.a1B2c3/unit.o",
        f"big/dependencies/old-{SHA[:16]}/git/HEAD",
    )
    run = project.run("--cache", "big", env={"CORDON_CACHE_LIMIT": "1"})
    assert run.verdicts == {"t": "pass", "user": "pass"}, run
    assert [path.read_text() for path in mine] == ["precious"] * len(mine)
    assert not any(path.exists() for path in abandoned)
    assert len(list((project.root / "big/objects").iterdir())) == 2


def test_out_keeps_logs_that_only_look_like_cordons_and_refuses_another_journal(project):
    project.shell_task("t", "true")
    (log,) = write_old(project, "out/logs/2024-01-31.server.worker1.log")
    assert project.run("--out", "out").code == 0
    assert log.exists()
    journal = project.write("out/journal.jsonl", '{"event":"login"}\n')
    refused = project.run("--out", "out")
    assert refused.code == 2 and "not a journal of cordon's" in refused.err
    assert journal.read_text() == '{"event":"login"}\n'


def test_another_programs_state_db_is_left_as_it_is(project):
    project.shell_task("t", "true")
    path = project.write("mine/state.db", "")
    with contextlib.closing(sqlite3.connect(path)) as database:
        database.execute("CREATE TABLE accounts (name)")
    before = path.read_bytes()
    refused = project.run("--state", "mine")
    assert refused.code == 2 and "another program's database" in refused.err
    assert path.read_bytes() == before


def test_eval_saves_candidates_beside_a_directory_of_the_users_and_not_as_tasks(project):
    project.kernel_task("task")
    (mine,) = write_old(project, "out/candidates/1/kernel.cu")
    line = json.dumps({"source": kernel(), "defines": {"UNUSED": 1}}) + "\n"
    for _ in range(2):
        process = project.start(
            "eval", "task", "-", "-p", "cudasim", "--out", "out", stdin=subprocess.PIPE
        )
        assert json.loads(process.communicate(line)[0])["verdict"] == "pass"
    assert mine.read_text() == "precious"
    saved = project.root.glob("out/*/1/task.yaml")
    assert [path.parents[1].name for path in saved] == ["candidates.2"]
    assert project.run().verdicts == {"task": "pass"}


def test_init_refuses_a_directory_that_has_a_task_yml(project):
    manifest = project.write("t/task.yml", "command: ['true']\n")
    refused = project.cordon("init", "t")
    assert refused.code == 2 and "task.yml exists" in refused.err
    assert list(manifest.parent.iterdir()) == [manifest]
