"""`cordon run --watch` reruns what an edit can affect, and never with code from before the edit."""

import contextlib
import json
import os
import signal

import pytest
from harness import GOLDEN, MANIFEST, kernel, until, wait_for


class Watch:
    def __init__(self, project, arguments, env):
        self.report = project.root / "report.json"
        self.said = project.root / "watch.txt"
        self.pauses = 0
        with self.said.open("w") as said:
            words = ["run", "--watch", "-d", "0", "--json", self.report, *arguments]
            self.process = project.start(*words, env=env, stdout=said, stderr=said)

    def ran(self):
        """Waits until cordon is idle again. Returns the verdicts of what its last run ran."""
        self.pauses += 1
        wait_for(lambda: self.said.read_text().count("watching for edits") >= self.pauses)
        tasks = json.loads(self.report.read_text())["tasks"] if self.report.exists() else []
        return {t["name"].rpartition("::")[2]: t["verdict"] for t in tasks if not t["unchanged"]}


@contextlib.contextmanager
def watching(project, *arguments, env=None):
    watch = Watch(project, arguments, env)
    try:
        yield watch
    finally:
        watch.process.send_signal(signal.SIGINT)
        code = watch.process.wait(60)
        print(watch.said.read_text())
    assert code == 130


def edit_unseen(path, old, new):
    """An edit that keeps the size and the modification time, by which bytecode is checked."""
    times, draft = path.stat(), path.with_name(".draft")
    draft.write_text(path.read_text().replace(old, new))
    os.utime(draft, ns=(times.st_atime_ns, times.st_mtime_ns))
    draft.replace(path)


def test_an_edit_reruns_the_kernel_tasks_that_it_affects(project):
    header = project.write("../outside/factor.h", "#define FACTOR 2\n")
    source = kernel("if (i < n) y[i] = FACTOR * x[i];", '#include "../../outside/factor.h"')
    project.kernel_task("a", source)
    project.kernel_task("b")
    with watching(project, "-p", "cudasim") as watch:
        assert watch.ran() == {"a": "pass", "b": "pass"}
        edit_unseen(header, "2", "3")
        assert watch.ran() == {"a": "fail"}
        project.write("b/golden.c", GOLDEN.replace("2 *", "3 *"))
        assert watch.ran() == {"a": "fail", "b": "fail"}
        project.write("cordon.yaml", "roots: [")
        assert watch.ran() == {}
        project.write("cordon.yaml", "roots: [a]")
        assert watch.ran() == {"a": "fail"}
        edit_unseen(header, "3", "2")
        assert watch.ran() == {"a": "pass"}


def test_a_python_golden_never_meets_an_old_module(project):
    project.kernel_task("a", manifest=MANIFEST.replace("golden.c", "golden.py"))
    helper = project.write("a/helper.py", "FACTOR = 2\n")
    golden = "import helper\ndef compute_golden(t, p): t['y'][:] = helper.FACTOR * t['x']\n"
    project.write("a/golden.py", golden)
    with watching(project, "-p", "cudasim") as watch:
        assert watch.ran() == {"a": "pass"}
        edit_unseen(helper, "2", "3")
        assert watch.ran() == {"a": "fail"}


def test_a_suite_keeps_its_server_and_reruns_the_tests_that_can_import_the_edit(project):
    loads = project.scratch / "loads"
    heavy = project.write("../site-packages/heavy.py", f"open('{loads}', 'a').write('x')\nN = 1\n")
    inner = project.write("pkg/inner.py", "N = 1\n")
    project.write("pkg/outer.py", "def get():\n    from . import inner\n    return inner.N\n")
    project.write("tests/test_a.py", "from pkg.outer import get\ndef test_a(): assert get() == 1\n")
    second = project.write("tests/test_b.py", "import heavy\ndef test_b(): assert heavy.N == 1\n")
    with watching(project, "--pytest", "tests", env={"PYTHONPATH": str(heavy.parent)}) as watch:
        assert watch.ran() == {"test_a": "pass", "test_b": "pass"}
        first_loads = loads.read_text()
        edit_unseen(inner, "1", "2")
        assert watch.ran() == {"test_a": "fail"}
        edit_unseen(inner, "2", "1")
        assert watch.ran() == {"test_a": "pass"}
        edit_unseen(second, "== 1", "== 2")
        assert watch.ran() == {"test_b": "fail"}
        assert loads.read_text() == first_loads
        edit_unseen(heavy, "N = 1", "N = 22")
        assert watch.ran() == {"test_a": "pass", "test_b": "fail"}
        project.write("tests/test_b.py", "import heavy\ndef test_c(): assert heavy.N == 22\n")
        assert watch.ran() == {"test_c": "pass"}


def test_an_edit_during_a_run_gets_a_run_of_its_own(project):
    started, edited = project.scratch / "started", project.scratch / "edited"
    check = project.write("check.sh", "exit 0\n")
    script = (
        f"sh ../check.sh; status=$?; touch {started}; {until(f'[ -e {edited} ]')}; exit $status"
    )
    project.shell_task("a", script)
    with watching(project, "-p", "cudasim") as watch:
        wait_for(started.exists)
        edit_unseen(check, "0", "1")
        edited.touch()
        assert watch.ran() == {"a": "fail"}


@pytest.mark.parametrize("written", ["$$.txt", "$$.py", "same.py"])
def test_what_the_tests_write_does_not_set_them_off_for_ever(project, written):
    runs = project.scratch / "runs"
    project.shell_task("a", f"echo x >> {runs}; echo text > {written}")
    with watching(project, "-p", "cudasim") as watch:
        assert watch.ran() == {"a": "pass"}
        assert len(runs.read_text().split()) == (1 if "txt" in written else 2)


def test_watch_is_refused_where_it_has_no_meaning(project):
    assert "exclude each other" in project.cordon("run", "--watch", "--resume", "out").err
    assert project.cordon("submit", "--watch").code == 2
