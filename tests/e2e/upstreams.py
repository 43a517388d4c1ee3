"""Git repositories for projects to depend on, and tasks that use them."""

import json
import os
import subprocess

from harness import MANIFEST, kernel

GIT_ENVIRONMENT = {
    "PATH": os.environ["PATH"],
    "GIT_CONFIG_GLOBAL": "/dev/null",
    "GIT_CONFIG_NOSYSTEM": "1",
    "GIT_AUTHOR_NAME": "Test",
    "GIT_AUTHOR_EMAIL": "test@example.org",
    "GIT_COMMITTER_NAME": "Test",
    "GIT_COMMITTER_EMAIL": "test@example.org",
}

RIGHT, WRONG, RENAMED = "#define SCALE 2\n", "#define SCALE 3\n", "#define FACTOR 2\n"
HEADER = "include/tiles.h"


class Upstream:
    """A repository whose first commit, `pin`, has a header with the right SCALE."""

    def __init__(self, path):
        self.path = path
        path.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.pin = self.commit("Begin", {HEADER: RIGHT})

    def git(self, *arguments, stdin=None):
        return subprocess.run(
            ["git", *map(str, arguments)],
            cwd=self.path,
            env=GIT_ENVIRONMENT,
            input=stdin,
            check=True,
            stdout=subprocess.PIPE,
            text=True,
        ).stdout.strip()

    def commit(self, subject, files=None):
        for name, text in (files or {}).items():
            (self.path / name).parent.mkdir(parents=True, exist_ok=True)
            (self.path / name).write_text(text)
            self.git("add", name)
        self.git("commit", "-q", "--allow-empty", "-m", subject)
        return self.git("rev-parse", "HEAD")

    def commit_many(self, changes):
        """A commit "Change N" for each (file, text), quickly. Returns their ids."""
        start = self.git("rev-parse", "HEAD")
        stream = f"reset refs/heads/main\nfrom {start}\n"
        for i, (name, text) in enumerate(changes):
            subject = f"Change {i}"
            stream += (
                f"commit refs/heads/main\ncommitter Test <test@example.org> {2 * 10**9 + i} +0000\n"
                f"data {len(subject)}\n{subject}\n"
                f"M 644 inline {name}\ndata {len(text)}\n{text}\n"
            )
        self.git("fast-import", "--quiet", stdin=stream)
        self.git("reset", "-q", "--hard")
        return self.git("rev-list", "--reverse", f"{start}..HEAD").split()

    def add_submodule(self, name, url, commit):
        self.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{name}")
        settings = f'[submodule "{name}"]\npath = {name}\nurl = {url}\n'
        return self.commit(f"Move {name}", {".gitmodules": settings})

    def entry(self, **keys):
        usual = {"url": str(self.path), "ref": "main", "pin": self.pin, "include": ["include"]}
        return {key: value for key, value in (usual | keys).items() if value is not None}


def declare(project, **dependencies):
    lines = [f"  {name}: {json.dumps(entry)}\n" for name, entry in dependencies.items()]
    project.write("cordon.yaml", "dependencies:\n" + "".join(lines))


def new_tiles(project, **keys):
    """The dependency `tiles`, and a cache that is the project's alone."""
    tiles = Upstream(project.scratch / "tiles")
    declare(project, tiles=tiles.entry(**keys))
    project.env["CORDON_CACHE"] = str(project.scratch / "cache")
    return tiles


def kernel_user(project, name="user", scale="SCALE"):
    source = kernel(f"if (i < n) y[i] = {scale} * x[i];", "#include <tiles.h>")
    project.kernel_task(name, source, MANIFEST + "uses: [tiles]\n")


def is_right(name="TILES"):
    """A shell test of a dependency's header."""
    return f'grep -q "SCALE 2" "$CORDON_DEP_{name}/{HEADER}"'


def shell_user(project, name="user", script=None, **keys):
    project.shell_task(name, script or is_right(), **({"uses": ["tiles"]} | keys))


def count_kernel_builds(project):
    """Wraps the simulator's compiler. Returns a function that gives the count since last asked."""
    log, compiler = project.scratch / "builds", project.scratch / "counting-clang"
    log.touch()
    compiler.write_text(
        f'#!/bin/sh\ncase "$*" in *-device-only*) echo >>"{log}";; esac\nexec clang-19 "$@"\n'
    )
    compiler.chmod(0o755)
    project.env["CORDON_CLANG"] = str(compiler)

    def take():
        count = len(log.read_text())
        log.write_text("")
        return count

    return take


def trials(run, name="user", purpose=None):
    return [t for t in run.task(name)["trials"] if purpose in (None, t["purpose"])]


def culprit(run, name="user", platform=None):
    (found,) = run.task(name, platform)["pinned"]["dependencies"]
    return found


def current(run):
    return run.report["dependencies"][0]["current"]["id"]
