"""Slow goldens are cached, and never stale. Each golden here adds to `marks` when it runs."""

import os

import numpy as np
import pytest
from goldens import c_task, passes, python_task, run

MARK = 'print(end="x", file=open("marks", "a")); time.sleep(0.3)'
C_MARK = 'FILE *file = fopen("marks", "a"); fputs("x", file); fclose(file); usleep(300000);'
C_SCALE = 'float *y = cordon_data(c, "y"); for (int i = 0; i < n; i++) y[i] = factor * x[i];'


def slow_python(project, name, factor="2", head="", **options):
    body = f'{MARK}; tensors["y"][:] = ({factor}) * tensors["x"]'
    python_task(project, name, body, head, **options)


def slow_c(project, name, code="int factor = 2;", head=""):
    c_task(project, name, f"{C_MARK} {code} {C_SCALE}", head)


def runs(project):
    return {path.parent.name: len(path.read_text()) for path in project.root.glob("*/marks")}


def rewrite(path, old, new):
    """An edit that leaves the size and the modification time as they were."""
    before = path.stat()
    path.write_text(path.read_text().replace(old, new))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.fixture
def cordon(project):
    """The goldens mostly sleep, so they all run at once."""
    return lambda *arguments, **env: run(project, "-j", 16, "--retries", 0, *arguments, env=env)


def test_a_slow_golden_runs_once_for_each_seed_and_case(project, cordon):
    inputs = 'def generate_inputs(p): return {"x": np.random.default_rng().random(p["n"])}'
    slow_python(project, "python", head=inputs)
    slow_c(project, "c", "int factor = lround(exp(0.7 + x[0] * 1e-9));")
    passes(cordon())
    for path in project.root.glob("*/golden.*"):
        path.touch()
    for path in project.root.glob("*/task.yaml"):
        path.write_text("rtol: 1e-4\n" + path.read_text().replace("block: 256", "block: 512"))
    passes(cordon())
    assert runs(project) == {"python": 1, "c": 1}
    passes(cordon("--seed", 99))
    passes(cordon("--case", "other"))
    assert runs(project) == {"python": 3, "c": 3}

    for path in project.root.glob("*/task.yaml"):
        path.write_text(path.read_text() + "atol: 100\n")
    assert all("cannot fail" in task["message"] for task in cordon().report["tasks"])
    assert runs(project) == {"python": 3, "c": 3}


def test_a_change_to_anything_that_a_golden_read_shows(project, cordon):
    slow_python(project, "source")
    slow_python(project, "helper", "helper.F", "import helper")
    slow_python(project, "package", 'importlib.import_module("a.b").F', "import importlib")
    slow_python(project, "hidden", "f.F", "sys.path.append('../common'); import f")
    slow_python(project, "data", 'np.loadtxt("../common/factor")')
    slow_python(project, "exists", '2 + os.path.exists("flag")')
    slow_python(project, "listing", 'len(os.listdir("parts"))')
    slow_python(project, "variable", 'int(os.environ.get("FACTOR", 2))')
    slow_python(project, "own_env", 'int(os.getenv("F"))', more="env: {F: 2}")
    from_file = ("shape: [n]}", "shape: [n], init: {file: x.npy}}")
    python_task(project, "init", f'{MARK}; tensors["y"][:] = 2', replace=from_file)
    slow_c(project, "c_header", "int factor = F;", '#include "f.h"')
    slow_c(project, "c_data", 'int factor; fscanf(fopen("../common/factor", "r"), "%d", &factor);')
    slow_c(project, "c_variable", 'int factor = getenv("FACTOR") ? 3 : 2;')
    for name in ("helper/helper.py", "package/a/b.py", "common/f.py"):
        project.write(name, "F = 2")
    for name in ("common/factor", "listing/parts/a", "listing/parts/b"):
        project.write(name, "2")
    project.write("c_header/f.h", "#define F 2\n")
    np.save(project.root / "init/x.npy", np.ones(1000, "f4"))
    passes(cordon())
    passes(cordon(UNRELATED="1"))
    assert list(runs(project).values()) == [1] * 13, runs(project)

    rewrite(project.root / "source/golden.py", "(2)", "(3)")
    rewrite(project.root / "own_env/task.yaml", "F: 2", "F: 3")
    for name in ("helper/helper.py", "package/a/b.py", "common/factor", "c_header/f.h"):
        rewrite(project.root / name, "2", "3")
    for name in ("hidden/f.py", "exists/flag", "listing/parts/c"):
        project.write(name, "F = 3")
    np.save(project.root / "init/x.npy", np.zeros(1000, "f4"))
    result = cordon(FACTOR="3")
    assert {result.outcomes(name)[0] for name in result.verdicts} == {"mismatch"}, result.verdicts


def test_a_golden_whose_reads_cannot_be_followed_is_not_cached(project, cordon):
    slow_python(project, "process", 'int(os.popen("echo 2").read())')
    slow_python(project, "device", 'len(open("/dev/zero", "rb").read(2))')
    slow_python(project, "native", 'ctypes.CDLL("libm.so.6").abs(-2)', "import ctypes")
    slow_python(project, "changing", 'int(open("f").read()) + 0 * open("f", "w").write("2")')
    project.write("changing/f", "2")
    slow_c(project, "c_open", 'char f; read(open("f", O_RDONLY), &f, 1); int factor = f - 48;')
    project.write("c_open/f", "2")
    slow_python(project, "proc", 'len(open("/proc/uptime").read(2))')
    slow_c(project, "c_proc", 'int factor = fopen("/proc/uptime", "r") ? 2 : 3;')
    slow_python(project, "compiled_reader", "2", "def unused(torch): torch.from_file('f')")
    passes(cordon())
    passes(cordon())
    assert list(runs(project).values()) == [2] * 8, runs(project)


def test_entries_are_checked_and_keep_within_the_caches_size(project, cordon):
    cache = project.scratch / "own-cache"
    for i in range(12):
        slow_python(project, f"task{i}")
    passes(cordon("task0", "--cache", cache))
    (entry,) = cache.glob("objects/golden-*")
    content = bytearray(entry.read_bytes())
    content[content.index(b"\n") + 4] ^= 0x40
    entry.write_bytes(content)
    passes(cordon("task0", "--cache", cache))
    assert runs(project) == {"task0": 2}

    passes(cordon("--cache", cache, CORDON_CACHE_LIMIT="64KiB"))
    assert 0 < len(list(cache.glob("objects/golden-*"))) < 12
    assert sum(path.stat().st_size for path in cache.glob("objects/*")) <= 64 << 10
