"""Broken manifests, roots and selection."""

import re

import pytest
from harness import MANIFEST


def edited(old, new):
    assert old in MANIFEST
    return MANIFEST.replace(old, new, 1)


BROKEN = {
    "unknown_key": (edited("tensors", "tensor"), 5, "unknown key 'tensor'; did you mean 'tensors'"),
    "inner_key": (edited("role", "rol"), 7, "did you mean 'role'"),
    "repeated_key": (MANIFEST + "golden: golden.c\n", 11, "repeats that on line 10"),
    "repeated_tensor": (edited("  y:", "  x:"), 7, "repeats"),
    "undefined_name": (edited("(n + 255)", "(m + 255)"), 9, "undefined name 'm'"),
    "undefined_argument": (edited("[n, x, y]", "[n, xx, y]"), 9, "did you mean 'x'"),
    "in_a_later_case": (edited("{n: 77}", "{m: 77}"), 6, "case 'other'.*undefined name 'n'"),
    "overflow": (edited("n: 1000", "n: 1 << 62 << 2"), 3, "overflow"),
    "division": (edited("/ 256", "/ (n - 1000)"), 9, "division by zero"),
    "nothing_to_compare": (edited(", role: out", ""), 6, "nothing to compare"),
    "no_elements": (edited("[n], role", "[0], role"), 6, "nothing to compare"),
    "no_golden": (edited("golden: golden.c\n", ""), 1, "golden"),
    "missing_file": (edited("kernel.cu", "kernal.cu"), 1, "no file 'kernal.cu'"),
    "dtype": (edited("f32", "ff32"), 6, "did you mean 'f32'"),
    "empty_grid": (edited("(n + 255) / 256", "n / 2000"), 9, "grid is 0"),
    "init_range": (edited("f32,", "u8, init: {uniform: [0, 256]},"), 6, "u8 cannot hold 256"),
    "syntax": (edited("{n: 77}", "{n: 77"), 5, "not valid YAML.*line 4"),
    "tab": (edited("  x:", "\tx:"), 6, "indent with spaces"),
    "no_space": (edited("{n: 77}", "{n:77}"), 4, "space after each ':'"),
    "empty": ("", 1, "no work"),
    "not_a_map": ("- a\n", 1, "must be a map"),
    "two_documents": (MANIFEST + "---\ntags: a\n", 12, "second YAML document"),
    "not_utf8": (MANIFEST.encode() + b"# caf\xe9\n", 11, "UTF-8"),
    "both_kinds": (MANIFEST + "command: [ls]\n", 1, "no `command`"),
    "shell_string": ("command: make test\n", 1, "list of words"),
    "regex": ("command: ls\npass_regex: '('\n", 2, "escape"),
    "timeout": (MANIFEST + "timeout: soon\n", 11, "90s"),
    "own_mask": ("command: ls\nenv: {CUDA_VISIBLE_DEVICES: 0}\n", 2, "cordon sets"),
    "alias_loop": ("tags: &a [*a]\n", 1, "anchor"),
    "only_a_marker": ("---\n", 1, "no work"),
    "tab_on_an_empty_line": (edited("cases", "\t\ncases"), 2, "no tab even on an empty line"),
    "utf16_unmarked": (MANIFEST.encode("utf-16-le"), 1, "UTF-8"),
    "smart_quotes": ("command: [echo, FAIL]\nfail_regex: \u201cFAIL\u201d\n", 2, "U.201C"),
    "long_dash": (MANIFEST + "flags: -O3 \u2013lineinfo\n", 11, "U.2013"),
    "unbreakable_indent": (edited("  x:", "\xa0\xa0x:"), 6, "U.00A0"),
    "negation": ("command: [sh, -c, ! false]\n", 1, "takes '!' for a tag"),
    "nul": ('command: [printf, "a\\0b"]\n', 1, "single quotes"),
    "glob": (edited("kernel.cu", "*.cu"), 1, "in quotes"),
    "real_count": (edited("1000", "1e6"), 9, "write 1000000, not 1e6"),
    "thousands": (edited("1000", "1,000"), 3, "no comma"),
    "thousands_in_a_shape": (edited("[n]", "[1,000]"), 6, "the comma"),
    "tuple": (edited("block: 256", "block: (16, 16)"), 9, "a list in"),
    "template_comma": (edited("twice", "twice<1, 2>"), 9, "comma in quotes"),
    "list_for_a_value": (MANIFEST + "timeout: [1]\n", 11, "remove the brackets"),
    "tags_in_one": (MANIFEST + "tags: a, b\n", 11, "one tag"),
    "no_dtype": (edited("dtype: f32, ", ""), 6, "no `dtype`"),
}


def test_a_broken_manifest_fails_alone_with_file_line_and_remedy(project):
    project.good_tasks(1)
    for name, (manifest, _, _) in BROKEN.items():
        project.kernel_task(name, manifest=manifest)
    run = project.run("--tag", "none")
    assert set(run.verdicts) == set(BROKEN), "a broken manifest must not be filtered away"
    run = project.run()
    assert (run.code, run.verdicts["good0"]) == (1, "pass")
    for name, (_, line, words) in BROKEN.items():
        task = run.task(name)
        assert [(a["device"], a["outcome"]) for a in task["attempts"]] == [(None, "task_error")]
        assert re.match(f"{name}/task.yaml:{line}: .*{words}", task["message"]), task["message"]
        assert "; " in task["message"], "no remedy"
    assert project.cordon("list").code == 1


def names(project, *arguments, **options):
    listing = project.reporting("list", *arguments, **options)
    return [task["name"] for task in listing.report["tasks"] if not task["skip"]]


def test_roots_come_from_the_nearest_project_file(project):
    for name in ("examples/a", "st/b", "other/c", "big/d"):
        project.shell_task(name, "true")
    assert names(project, "-p", "cuda") == ["big/d", "examples/a", "other/c", "st/b"]
    assert names(project, "-p", "cudasim") == ["big/d", "examples/a", "other/c"]
    project.write("cordon.yaml", "roots: other\nhardware_roots: [big]\n")
    assert names(project, "-p", "cuda", cwd=project.root / "st/b") == ["big/d", "other/c"]
    assert names(project, "-p", "cudasim", ".", cwd=project.root / "st") == ["st/b"]
    project.write("cordon.yaml", "# roots\nroots: [nowhere]\n")
    broken = project.cordon("run")
    assert broken.code == 2
    assert "cordon.yaml:2: there is no directory 'nowhere'" in broken.err


def test_selection_by_platform_runtime_name_tag_and_case(project):
    project.kernel_task("ops/add", manifest=MANIFEST + "tags: [quick, math]\n")
    project.kernel_task("ops/mul", manifest=edited("other", "huge") + "runtime: graph\n")
    project.kernel_task("amd", manifest=MANIFEST + "platforms: hip\n")
    project.kernel_task("real", manifest=MANIFEST + "simulate: false\n")
    assert names(project) == ["amd", "ops/add", "ops/mul"]
    assert names(project, "-p", "cuda") == ["ops/add", "ops/mul", "real"]
    assert names(project, "-p", "hip", "-p", "hipsim") == ["amd", "amd"]
    assert names(project, "-r", "graph") == ["ops/mul"]
    assert names(project, "-k", "ops/*") == ["ops/add", "ops/mul"]
    assert names(project, "-k", "add", "-k", "am?") == ["amd", "ops/add"]
    assert names(project, "--tag", "math") == ["ops/add"]
    assert names(project, "--case", "huge") == ["ops/mul"]
    for arguments, cases in (([], ["small"]), (["--all"], ["small", "other"])):
        assert project.reporting("list", "amd", *arguments).report["tasks"][0]["cases"] == cases


@pytest.mark.parametrize(
    ("arguments", "code", "words"),
    [
        (["-k", "nothing"], 4, "None of the 1 tasks"),
        (["-p", "hipsim"], 4, "for cuda only"),
        (["-p", "cudsim"], 2, "did you mean 'cudasim'"),
        (["-d", "3-1"], 2, "not a device"),
        (["-t", "0"], 2, "not a duration"),
        (["--retries", "-1"], 2, "whole number"),
        (["--frobnicate"], 2, "--help"),
        (["lsit"], 2, "did you mean 'list'"),
        (["run", "nowhere"], 2, "nowhere"),
        (["-p", "cudasim"], 0, "1 passed"),
        (["-pcudasim", "-j1", "-d7", "-k", "-d0", "-kgood?"], 0, "device 7"),
    ],
    ids=str,
)
def test_exit_codes_of_a_bare_cordon(project, arguments, code, words):
    project.good_tasks(1)
    run = project.cordon(*arguments)
    assert run.code == code
    assert words in run.out + run.err


def test_no_tasks_and_no_gpu_are_never_green(project):
    assert project.cordon("run").code == 4
    project.good_tasks(1)
    run = project.run(platform="cuda", env={"CUDA_VISIBLE_DEVICES": ""})
    assert (run.code, run.verdicts, run.report["devices"]) == (3, {"good0": "not_run"}, [])
