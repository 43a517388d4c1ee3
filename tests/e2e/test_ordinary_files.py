"""Files as people really type and save them, and the trees that they lie in."""

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path

import pytest
from harness import CORDON, GOLDEN, MANIFEST, kernel

# Its tasks share one compile.
SHARING = MANIFEST.replace("kernel.cu", "../kernel.cu").replace("golden.c", "../golden.c")
PYTHON_GOLDEN = 'def compute_golden(tensors, params):\n    tensors["y"][:] = 2 * tensors["x"]\n'
NOBODY = 65534

SAVED = {
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "bom": lambda text: "\ufeff" + text,
    "no_last_newline": str.rstrip,
    "trailing_blanks": lambda text: text.replace("\n", " \t\n"),
}
SAVED_YAML = SAVED | {
    "notepad": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "utf16_big_endian": lambda text: ("\ufeff" + text).encode("utf-16-be"),
    "markers": lambda text: f"%YAML 1.2\n---\n{text}...\n",
    "tabs": lambda text: text.replace(": ", ":\t"),
}


def edited(old, new):
    assert old in SHARING
    return SHARING.replace(old, new)


@pytest.fixture
def open_directory():
    """Unlike pytest's own, one that any user can reach."""
    with tempfile.TemporaryDirectory() as directory:
        os.chmod(directory, 0o755)
        yield Path(directory)


def listed(project, *arguments, **options):
    listing = project.reporting("list", "-p", "cudasim", *arguments, **options)
    assert listing.code == 0, listing
    return [task["name"] for task in listing.report["tasks"]]


def test_a_manifest_gives_the_same_result_as_a_clean_one(project):
    variants = {name: save(SHARING) for name, save in SAVED_YAML.items()} | {
        "clean": SHARING,
        "merge": edited("x: {", "x: &t {").replace("y: {dtype: f32, shape: [n],", "y: {<<: *t,"),
        "templates": "x-a: &a {dtype: f32}\n.b: &b {shape: n, role: in}\n"
        + edited("dtype: f32, shape: [n]", "<<: [*a, *b]"),
        "quoted": edited("1000", '"1000"') + "rtol: '1e-5'\n",
        "underscore": edited("1000", "1_000"),
        "hexadecimal": edited("1000", "0x3E8"),
        "exponent": edited("1000", "1e3").replace("(n + 255) / 256", "4"),
        "tagged": edited("1000", "!!int 1000"),
        "single_values": edited("[../kernel.cu]", "../kernel.cu").replace("shape: [n]", "shape: n"),
        "empty_keys": SHARING + "tags:\nenv: ~\ntimeout: null\n",
        "kept_quotes": SHARING + "tags: ['\u201ca\u201d', caf\xe9, it\u2019s]  # \u201cb\u201d\n",
    }
    variants |= {word: f"{SHARING}simulate: {word}\n" for word in ("yes", "On", "True")}
    variants |= {name: edited("f32", name) for name in ("float32", "torch.float32", "FP32")}
    for name, manifest in variants.items():
        project.write(f"{name}/task.yaml", manifest)
    project.write("yml/task.yml", SHARING)
    # The message about a wrong answer shows the size, the inputs and the tolerance.
    project.write("kernel.cu", kernel("if (i < n) y[i] = i < n - 1 ? 2 * x[i] : 0;"))
    project.write("golden.c", GOLDEN)
    run = project.run("--retries", "0")
    assert run.outcomes("clean") == ["mismatch"], run
    messages = {task["name"]: task["message"].split(": ", 1)[1] for task in run.report["tasks"]}
    assert messages == dict.fromkeys([*variants, "yml"], messages["clean"])


def test_other_spellings_of_a_dtype_mean_it(project):
    spellings = {
        "f16": ["half", "torch.half", "__half", "fp16", "np.float16"],
        "bf16": ["bfloat16", "torch.bfloat16", "__nv_bfloat16"],
        "f32": ["float"],
        "f64": ["double", "numpy.float64"],
        "i32": ["int32", "int", "int32_t"],
        "i64": ["long", "torch.long"],
        "u8": ["uint8_t"],
    }
    wanted = {name: dtype for dtype, names in spellings.items() for name in names}
    for name in wanted:
        project.write(f"{name}/task.yaml", edited("f32,", f"{name}, init: {{constant: 1e308}},"))
    project.write("kernel.cu", "")
    project.write("golden.c", "")
    for task in project.reporting("list").report["tasks"]:
        dtype = wanted.pop(task["name"])
        assert not task["error"] if dtype == "f64" else f": {dtype} cannot hold" in task["error"]
    assert not wanted


def test_a_project_file_gives_the_same_result_as_a_clean_one(project):
    project.shell_task("wanted/a", "true", uses="other")
    project.shell_task("examples/b", "true")
    clean = (
        "x-usual: &usual {url: ../tiles, pin: 0123456}\nroots: wanted\n"
        "dependencies:\n  tiles: *usual\n  other: {<<: *usual, include: src}\n"
    )
    for save in SAVED_YAML.values():
        path = project.write("cordon.yaml", save(clean))
        assert listed(project) == ["wanted/a"]
    path.rename(project.root / "cordon.yml")
    assert listed(project, cwd=project.root / "examples") == ["wanted/a"]
    (project.root / "cordon.yml").unlink()
    for empty in ("", "---\n", "# nothing yet\n", "roots:\n"):
        project.write("cordon.yaml", empty)
        assert listed(project, "-k", "b") == ["examples/b"]
        assert "wanted/a" in project.cordon("list").out


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("roots: .\nroots: .\n", "2: the key 'roots' repeats that on line 1; remove one"),
        ("roots:\n\t- .\n", "2: not valid YAML"),
        ("\nroots: \u201c.\u201d\n", "2: '\u201c.\u201d' holds U+201C"),
        ("root: .\n", "1: unknown key 'root'; did you mean 'roots'?"),
        ("roots: [[.]]\n", "1: expected a single value, not a list; remove the brackets"),
    ],
)
def test_a_broken_project_file_is_named_with_line_and_remedy(project, text, words):
    project.write("cordon.yaml", text)
    run = project.cordon("list")
    assert run.code == 2 and f"cordon.yaml:{words}" in run.err, run


def test_a_file_under_two_names_is_refused_and_a_misnamed_one_is_pointed_out(project):
    for name in ("both/task.yaml", "both/task.yml", "notepad/task.yaml.txt", "upper/Task.yaml"):
        project.write(name, "command: 'true'\n")
    run = project.run()
    assert run.verdicts == {"both": "fail"}
    assert run.task("both")["message"] == "both/task.yml:1: there is a task.yaml too; remove one"
    assert "notepad/task.yaml.txt was not read" in run.out
    assert "upper/Task.yaml was not read" in run.out
    project.write("cordon.yaml", "")
    project.write("cordon.yml", "")
    assert "cordon.yaml:1: there is a cordon.yml too" in project.cordon("list").err


def test_kernels_and_goldens_work_as_they_are_saved(project):
    def save(text):
        for step in reversed(SAVED.values()):
            text = step(text)
        return text

    source = save(kernel("if (i < n) y[i] = TWO * x[i];", '#include "two.h"'))
    project.kernel_task("c", source, golden=save(GOLDEN))
    project.write("c/two.h", "\ufeff#define TWO \\\r\n 2\r\n")
    project.write("python/task.yaml", edited("../k", "../c/k").replace("../golden.c", "golden.py"))
    project.write("python/golden.py", save(PYTHON_GOLDEN))
    project.kernel_task("lines", save(kernel("y[i] = 2 * x[i];")))
    run = project.run()
    assert run.verdicts == {"c": "pass", "python": "pass", "lines": "fail"}, run
    assert run.task("lines")["message"].startswith("lines/kernel.cu:5:")


def test_tasks_are_found_at_any_depth_once_and_not_in_build_trees(project):
    for name in ("t10", "t9", "a/b/c/d", "a/b/c/d/inner", ".hidden/t", "in_place/t"):
        project.shell_task(name, "true")
    marks = ("CMakeCache.txt", "pyvenv.cfg", "CACHEDIR.TAG", "conda-meta/x", "meson-private/x")
    for i, mark in enumerate(marks):
        project.shell_task(f"build{i}/t", "true")
        project.write(f"build{i}/{mark}", "")
    project.write("in_place/CMakeCache.txt", "")
    project.write("in_place/CMakeLists.txt", "")
    assert listed(project) == ["a/b/c/d", "a/b/c/d/inner", "in_place/t", "t9", "t10"]
    assert listed(project, "t9/task.yaml", "./t9/", "build0") == ["build0/t", "t9"]


def test_links_are_followed_but_not_in_circles_or_upwards(project):
    for name in ("examples/t", "outside/shared", "outside/other", "../neighbour"):
        project.shell_task(name, "true")
    links = {"alias": "t", "shared": "../outside/shared", "dangling": "nowhere", "self": "self"}
    links |= {"ping": "pong", "pong": "ping", "here": ".", "up": "..", "t/far": "../../.."}
    for name, target in links.items():
        (project.root / "examples" / name).symlink_to(target)
    os.mkfifo(project.root / "examples/pipe")
    project.write("cordon.yaml", "roots: examples\n")
    assert listed(project) == ["examples/shared", "examples/t"]


def test_a_manifest_that_is_no_file_fails_alone(project):
    for name in ("good", "dangling", "pipe", "folder"):
        project.shell_task(name, "true")
    makers = {"dangling": lambda p: p.symlink_to("x"), "pipe": os.mkfifo, "folder": os.mkdir}
    for name, make in makers.items():
        (project.root / name / "task.yaml").unlink()
        make(project.root / name / "task.yaml")
    assert project.run().verdicts == dict.fromkeys(makers, "fail") | {"good": "pass"}


def test_what_a_user_may_not_read_is_named_and_the_rest_is_found(open_directory):
    modes = {"locked": 0, "unsearchable": 0o444, "private/task.yaml": 0}
    for name in ("good", "locked/t", "unsearchable/t", "private"):
        (open_directory / name).mkdir(parents=True)
        (open_directory / name / "task.yaml").write_text("command: 'true'\n")
    for name, mode in modes.items():
        (open_directory / name).chmod(mode)
    # The build tree may lie where that user cannot go.
    program = shutil.copy(CORDON, open_directory)
    user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
    run = subprocess.run(
        [program, "list"], cwd=open_directory, capture_output=True, text=True, check=False, **user
    )
    assert run.returncode == 1, run
    assert re.search(r"^good .*its command", run.stdout, re.MULTILINE)
    assert re.search("private/task.yaml:1: .*Permission denied; make it readable", run.stdout)
    for name in ("locked", "unsearchable/t"):
        assert f"{name} was not searched for tasks: Permission denied" in run.stderr


def test_many_manifests_keep_their_order_and_their_own_errors(project):
    for i in range(600):
        project.write(f"t{i}/task.yaml", f"command: ls\n{'tags' if i % 7 else 'tgas'}: n{i}\n")
    tasks = project.reporting("list", "-p", "cudasim").report["tasks"]
    assert [task["name"] for task in tasks] == [f"t{i}" for i in range(600)]
    for i, task in enumerate(tasks):
        assert task["tags"] == [f"n{i}"] if i % 7 else task["error"].startswith(f"t{i}/task.yaml:2")
