"""Builds of tests/tasks/gtest/planted.cc, and what they record of their runs."""

import fcntl
import os
import shlex
import subprocess
from collections import defaultdict

from harness import REPOSITORY

# To try another GoogleTest than the installed one: its -I option, and its library or object.
GOOGLETEST = shlex.split(os.environ.get("TEST_GOOGLETEST", "-lgtest"))
MANY = "Sizes/Many.HasANameThatIsLongEnoughToFillAFilterSoon"


def build(cache, name, *link_flags):
    """Compiles once for all of xdist's workers."""
    directory = cache.parent / "gtest"
    directory.mkdir(exist_ok=True)
    program, compiled = directory / name, directory / "planted.o"
    with (directory / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not compiled.exists():
            includes = [word for word in GOOGLETEST if word.startswith("-I")]
            source = REPOSITORY / "tests/tasks/gtest/planted.cc"
            subprocess.run(["g++", "-w", "-c", *includes, source, "-o", compiled], check=True)
        if not program.exists():
            command = ["g++", compiled, *GOOGLETEST, "-pthread", *link_flags, "-o", program]
            subprocess.run(command, check=True, capture_output=True)
    return program


def processes(project):
    """The names of the tests that each process has run."""
    found = defaultdict(list)
    for line in (project.scratch / "ran").read_text().splitlines():
        found[line.split()[0]].append(line.split()[1])
    return list(found.values())


def planting(project, faults=""):
    return {"PLANT": faults, "RAN": str(project.scratch / "ran"), "TOP_SECRET": "hunter2hunter2"}


def having(result, verdict):
    return {name for name, own in result.verdicts.items() if own == verdict}


def unpassed(result):
    """The tests whose verdicts differ from those with no fault planted."""
    usual = {"Plain.DISABLED_Fails": "skip", "Plain.Skips": "skip"}
    return {n: verdict for n, verdict in result.verdicts.items() if verdict != usual.get(n, "pass")}
