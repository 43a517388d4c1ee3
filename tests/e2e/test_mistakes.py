"""Slips on the command line and in a task, and hosts that lack something."""

import re
import shlex

import pytest
from harness import MANIFEST, kernel
from standins import Host
from test_ctest import configure
from test_host_code import RANK_GOLDEN, RANKS, ranked

USAGE = {
    "run -p cuda --sim-fault 0:ecc": "use -p cudasim",
    "run --ctest . t": "--ctest takes no paths",
    "run --split split.json": "--split needs --shard",
    "run --all --case small": "exclude each other",
    "run --out=": "the path is empty",
    "run --shard 3/2": "write I/N",
    "run --seed -1": "not a whole number",
    "run -c abc": "nothing to pin",
    "run t/kernel.cu": "name its task's directory",
    "exec -p cudasim -p hipsim -- true": "give -p once",
    "devices 0": "takes no arguments",
    "health --json - --prometheus -": "cannot both have standard output",
    "init": "name one directory",
    "init t/kernel.cu/below": "cannot create",
    "quarantine lst": "did you mean 'list'",
    "report": "name the directory of a run",
}


def test_a_wrong_command_line_says_why_and_runs_nothing(project):
    project.kernel_task("t")
    for line, words in USAGE.items():
        run = project.cordon(*shlex.split(line))
        assert (run.code, run.out, words in run.err) == (2, "", True), (line, run)
    assert not (project.root / ".cordon").exists()


def test_a_wrong_manifest_is_named_at_its_line(project):
    mistakes = {
        "rank": (MANIFEST.replace("{n: 77}", "{rank: 1}") + "ranks: 2\n", 4, "`ranks` defines"),
        "twice_named": (MANIFEST.replace("{n: 1000}", "{n: 9, x: 1}"), 6, "also a parameter"),
        "long_define": (MANIFEST + 'defines: {A: "1\\n2"}\n', 11, "fit on one line"),
        "open_quote": (MANIFEST + 'flags: -DA="1\n', 11, "open quote"),
        "merged_word": (MANIFEST + "env: {<<: word}\n", 11, "merges maps"),
        "rtc_with_two": (
            MANIFEST.replace("[kernel.cu]", "[kernel.cu, b.cu]") + "compiler: rtc\n",
            11,
            "one source",
        ),
        "no_builder": ("command: [ls]\nbuild: [no-such-program]\n", 2, "install it"),
    }
    for name, (manifest, _, _) in mistakes.items():
        project.kernel_task(name, manifest=manifest)
        project.write(f"{name}/b.cu", "")
    run = project.run("--all", "-d", "0-1")
    assert run.verdicts == dict.fromkeys(mistakes, "fail"), run
    for name, (_, line, words) in mistakes.items():
        assert re.match(f"{name}/task.yaml:{line}: .*{words}", run.task(name)["message"]), name


def test_ranks_that_misuse_the_rendezvous_are_told_so(project):
    gather = "static char big[2][2 << 20]; cordon_all_gather(big[0], {}, big[1]);"
    project.kernel_task("large", ranked(gather.format("2 << 20")), RANKS, RANK_GOLDEN)
    project.kernel_task("uneven", ranked(gather.format("rank + 1")), RANKS, RANK_GOLDEN)
    run = project.run("-d", "0-3")
    assert run.outcomes("large") == run.outcomes("uneven") == ["task_error"], run
    assert "at most 1 MiB" in run.task("large")["message"]
    assert "different sizes" in run.task("uneven")["message"]


def test_a_ctest_does_not_run_if_its_setup_was_never_built(project):
    configure(
        project,
        "add_test(NAME setup COMMAND no-such-program)\n"
        "set_tests_properties(setup PROPERTIES FIXTURES_SETUP db)\n"
        't(user "touch ran" FIXTURES_REQUIRED db)\n',
    )
    run = project.run("--ctest", "build")
    assert (run.code, run.verdicts["setup"]) == (1, "fail")
    assert run.verdicts["user"] != "pass"
    assert not (project.root / "build/ran").exists()


@pytest.mark.parametrize("variable", ["CC", "CORDON_CLANG"])
def test_a_missing_compiler_is_the_hosts_fault(project, variable):
    project.kernel_task("t")
    run = project.run(env={variable: "no-such-compiler"})
    assert (run.code, run.verdicts) == (3, {"t": "not_run"})
    assert variable in run.task("t")["message"]


@pytest.mark.toolkit
@pytest.mark.unsanitized
def test_a_build_with_no_arch_is_for_each_kind_of_device_that_is_there(project):
    host = Host(project, "libcuda.so.1")
    project.kernel_task("t", kernel(head="#if __CUDA_ARCH__ == 800\n#error Ampere\n#endif"))
    host.install()
    run = project.cordon("build", "-p", "cuda")
    assert (run.code, "add --arch" in run.err) == (2, True), run
    host.install({}, {})
    assert project.cordon("build", "-p", "cuda").code == 0
    host.install({}, {"major": 8})
    run = project.cordon("build", "-p", "cuda")
    assert (run.code, "Ampere" in run.out) == (1, True), run
