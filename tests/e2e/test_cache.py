"""The compile cache: never stale, safe to share, bounded."""

import os
import shutil

import pytest
from harness import GOLDEN, MANIFEST, kernel

BY_FACTOR = "if (i < n) y[i] = FACTOR * x[i];"


class Compilers:
    """Stands before cc and c++, and counts the goldens and kernels that they link."""

    def __init__(self, project):
        self.directory = project.scratch
        self.calls = project.scratch / "calls"
        self.calls.touch()
        self.project = project
        project.env["CORDON_CACHE"] = str(project.scratch / "cache")
        self.install()

    def install(self, before="", version=""):
        for variable, real in (("CC", "cc"), ("CORDON_CLANG", "clang-19")):
            path = self.directory / f"spy-{real}"
            path.write_text(f"""#!/bin/sh
                case "$*" in
                --version) echo "{version}";;
                *-shared* | *--cuda-device-only*) echo {variable} >> {self.calls}; {before or ":"};;
                esac
                exec {real} "$@"
            """)
            path.chmod(0o755)
            self.project.env[variable] = str(path)

    def take(self):
        calls = sorted(self.calls.read_text().split())
        self.calls.write_text("")
        return calls


@pytest.fixture
def compilers(project):
    return Compilers(project)


def entries(project):
    return list((project.scratch / "cache/objects").iterdir())


def test_every_input_of_a_build_is_noticed_and_nothing_else_is(project, compilers):
    manifest = MANIFEST + "include: [../first, ../second]\n"
    project.kernel_task("t", kernel(BY_FACTOR, "#include <factor.h>"), manifest)
    project.write("first/unrelated.h", "")
    project.write("second/factor.h", '#include "deep/value.h"\n')
    value = project.write("second/deep/value.h", "#ifndef FACTOR\n#define FACTOR 2\n#endif\n")
    assert (project.run().code, compilers.take()) == (0, ["CC", "CORDON_CLANG"])

    value.touch()
    project.write("t/task.yaml", "# a comment moves every line\n" + manifest)
    assert (project.run("--all", "--seed", "5").code, compilers.take()) == (0, [])

    # The same size and the same modification time.
    times = value.stat()
    value.write_text(value.read_text().replace("2", "3"))
    os.utime(value, ns=(times.st_atime_ns, times.st_mtime_ns))
    assert (project.run().code, compilers.take()) == (1, ["CORDON_CLANG"])

    project.write("first/factor.h", "#ifndef FACTOR\n#define FACTOR 2\n#endif\n")
    assert project.run().code == 0, "a new header hides the old one"
    for change in ("defines: {FACTOR: 4}", "flags: [-DFACTOR=5]"):
        project.write("t/task.yaml", f"{manifest}{change}\n")
        assert project.run().code == 1, change

    project.write("t/task.yaml", manifest)
    compilers.take()
    assert (project.run().code, compilers.take()) == (0, [])
    project.write("t/golden.c", GOLDEN.replace("2 *", "7 *"))
    assert (project.run().code, compilers.take()) == (1, ["CC"])
    compilers.install(version="a later one")
    assert (project.run().code, compilers.take()) == (1, ["CC", "CORDON_CLANG"])


def test_a_header_outside_the_project_is_tracked(project, compilers):
    system = project.scratch / "system"
    system.mkdir()
    project.kernel_task("t", kernel(BY_FACTOR, "#include <factor.h>"))
    for factor, code in ((2, 0), (3, 1), (2, 0)):
        (system / "factor.h").write_text(f"#define FACTOR {factor}\n")
        assert project.run(env={"CPLUS_INCLUDE_PATH": str(system)}).code == code


def test_a_new_header_on_the_environments_search_path_hides_the_old(project):
    project.kernel_task("t", kernel(BY_FACTOR, "#include <factor.h>"))
    first, second = (
        project.root / "first",
        project.write("second/factor.h", "#define FACTOR 2\n").parent,
    )
    env = {"CPATH": f"{first}:{second}", "CC": "nice cc -O1"}
    assert project.run(env=env).code == 0
    project.write("first/factor.h", "#define FACTOR 3\n")
    assert project.run(env=env).code == 1


def test_a_file_edited_during_its_compile_is_not_cached_under_its_old_content(project, compilers):
    project.kernel_task("t")
    golden = project.root / "t/golden.c"
    compilers.install(before=f'[ {golden} -ef "$(echo "$*" | grep -o "/[^ ]*golden.c")" ] && '
                      f"[ ! -e {golden}.old ] && sed -i.old s/2/3/ {golden}")  # fmt: skip
    assert project.run().code == 1
    golden.write_text(GOLDEN)
    assert project.run().code == 0


def test_a_project_at_another_path_uses_the_same_entries(project, compilers):
    project.kernel_task("t", kernel(BY_FACTOR, '#define NAME "factor.h"\n#include NAME'))
    project.write("t/factor.h", "#define FACTOR 2\n")
    assert project.reporting("build", "-p", "cudasim").verdicts == {"t": "pass"}
    compilers.take()
    moved = shutil.copytree(project.root, project.scratch / "elsewhere")
    assert (project.run(cwd=moved).code, compilers.take()) == (0, [])
    (moved / "t/factor.h").write_text("#define FACTOR 3\n")
    assert project.run(cwd=moved).code == 1


def test_concurrent_runs_on_an_empty_cache_compile_each_thing_once(project, compilers):
    project.good_tasks(3)
    runs = [project.start("run", "-p", "cudasim") for _ in range(4)]
    assert [project.finish(run).code for run in runs] == [0] * 4
    assert compilers.take() == ["CC", "CORDON_CLANG"]


@pytest.mark.parametrize("damage", [lambda b: b"", lambda b: b[:-9], lambda b: b"?" + b[1:]])
def test_a_damaged_entry_is_rebuilt(project, compilers, damage):
    project.good_tasks(1)
    project.run()
    compilers.take()
    for entry in entries(project):
        entry.write_bytes(damage(entry.read_bytes()))
    assert (project.run().code, compilers.take()) == (0, ["CC", "CORDON_CLANG"])


def test_the_cache_stays_within_its_limit_and_keeps_what_was_used_last(project, compilers):
    project.kernel_task("t")
    project.run()
    limit = sum(entry.stat().st_size for entry in entries(project)) * 3 // 2
    for edit in range(3):
        for entry in entries(project):
            os.utime(entry, (0, entry.stat().st_mtime - 3600))
        project.write("t/golden.c", f"{GOLDEN}/* {edit} */")
        assert project.run(env={"CORDON_CACHE_LIMIT": str(limit)}).code == 0
        assert sum(entry.stat().st_size for entry in entries(project)) <= limit
    compilers.take()
    assert (project.run().code, compilers.take()) == (0, [])


def test_a_killed_compiler_is_tried_again_and_then_blamed_on_the_host(project, compilers):
    project.good_tasks(1)
    once = project.scratch / "killed"
    compilers.install(before=f"mkdir {once} 2>/dev/null && kill -KILL $$")
    assert (project.run().code, len(compilers.take())) == (0, 3)

    compilers.install(before="kill -KILL $$", version="doomed")
    run = project.run()
    assert (run.code, run.outcomes("good0")) == (3, ["environment_error"])
    assert "memory" in run.task("good0")["message"]
    compilers.install(version="doomed")
    assert project.run().code == 0


def test_no_more_compiles_run_at_once_than_jobs(project, compilers):
    for i in range(3):
        project.kernel_task(f"t{i}")
    busy = project.scratch / "busy"
    compilers.install(before=f"mkdir {busy} || exit 1; sleep 0.05; rmdir {busy}")
    assert project.run("-j", "1").code == 0


def test_a_missing_compiler_is_the_environments_fault(project):
    project.good_tasks(2)
    run = project.run(env={"CORDON_CLANG": "no-such-compiler"})
    assert (run.code, run.outcomes("good0")) == (3, ["environment_error"])
    assert run.out.count("install clang-19") == 1


def test_an_edit_to_a_compilers_wrapper_or_to_the_options_that_it_reads_rebuilds(project):
    project.kernel_task("t", kernel(BY_FACTOR))
    options = project.write("options", "")
    for own, read, code in (("2", "", 0), ("3", "", 1), ("3", "-UFACTOR -DFACTOR=2", 0)):
        wrapper = project.write(
            "clang", f'#!/bin/sh\nexec clang-19 -DFACTOR={own} $(cat {options}) "$@"\n'
        )
        wrapper.chmod(0o755)
        options.write_text(read)
        assert project.run(env={"CORDON_CLANG": str(wrapper)}).code == code, (own, read)


def test_options_in_the_compilers_variable_are_used_and_a_change_to_them_rebuilds(project):
    project.kernel_task("t", kernel(BY_FACTOR))
    for command, code in (
        ("clang-19 -DFACTOR=2", 0),
        ("clang-19 -DFACTOR=3", 1),
        ("nice clang-19  -D 'FACTOR=(1 + 1)'", 0),
    ):
        run = project.run(env={"CORDON_CLANG": command})
        assert (run.code, run.outcomes("t")[0]) == (code, "mismatch" if code else "pass"), command
