"""`--ctest` beside the real ctest, in the oldest and newest versions that ci/setup installs."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from harness import REPOSITORY, wait_for
from test_ctest import EVERY_PROPERTY, HEAD

CMAKES = Path(os.environ.get("CORDON_TEST_CMAKES", REPOSITORY / ".tools/cmake"))

CORNERS = r"""
t(will_fail_but_times_out "sleep 300" WILL_FAIL TRUE TIMEOUT 0.3)
t(pass_pattern_and_signal "echo ok && kill -ABRT $$" PASS_REGULAR_EXPRESSION ok)
t(skip_pattern_and_signal "echo SKIP && kill -ABRT $$" SKIP_REGULAR_EXPRESSION SKIP)
t(skip_code_0 true SKIP_RETURN_CODE 0)
t(will_fail_and_skips "exit 3" WILL_FAIL TRUE SKIP_RETURN_CODE 3)
t(will_fail_by_pass_pattern "echo no" WILL_FAIL TRUE PASS_REGULAR_EXPRESSION yes)
t(will_fail_without_file false WILL_FAIL TRUE REQUIRED_FILES nowhere)
t(no_directory true WORKING_DIRECTORY nowhere)
t(interactive [[test -n "$CTEST_INTERACTIVE_DEBUG_MODE"]])
t(empty_variable [[test "${A-unset}" = ""]] ENVIRONMENT A=)
t(ignored false)
t(past_the_default "sleep 300")
t(own_timeout "sleep 4.2" TIMEOUT 60)
t(extended_after_match "echo go && sleep 2.2" TIMEOUT 2 TIMEOUT_AFTER_MATCH "60;go")
t(holds_its_output "sleep 3 & true" TIMEOUT 0.3)
add_test(NAME empty_argument COMMAND sh -c "test $# = 2" x "" b)
add_test(NAME other_configuration CONFIGURATIONS Release COMMAND false)

function(output name script pattern)
  t(${name}_passes "${script}")
  t(${name}_fails "${script}")
  set_tests_properties(${name}_passes PROPERTIES PASS_REGULAR_EXPRESSION "${pattern}")
  set_tests_properties(${name}_fails PROPERTIES FAIL_REGULAR_EXPRESSION "${pattern}")
endfunction()
output(long_span "echo BEGIN && seq 500000 && echo END" "BEGIN.*END")
output(crlf [[printf 'a\r\r\nb\r\n']] "a\nb")
output(lone_return [[printf 'a\rb\n']] "a.b")
output(no_final_newline "printf done" "done\n")
output(no_final_newline_end "printf done" "done$")
output(late "(tail --pid=$$ -s 0.01 -f /dev/null && echo LATE) & true" LATE)
output(latin [[printf 'a\351b\n']] "a.b")
output(dot_is_a_byte "echo aéb" "a..b")
output(symbol "echo ✗" "✗")
output(nul [[printf 'a\0b\n']] "a\nb")
output(label "echo '<CTestLabel>word</CTestLabel>'" word)
output(nothing true "^$")
t(flag_in_pattern "echo ok" PASS_REGULAR_EXPRESSION "(?i)ok")
t(lazy_pattern "echo ok" PASS_REGULAR_EXPRESSION "o.*?k")
t(empty_repeat "echo ok" PASS_REGULAR_EXPRESSION "(o*)+k")
t(valid_repeats "echo 'ok*?'" PASS_REGULAR_EXPRESSION [[^(o|(k)?x|k)+[*?]\?]])

t(server_up "sleep 300 >server.log 2>&1 & echo $! >server.pid" FIXTURES_SETUP server)
t(server_used [[kill -0 $(cat server.pid)]] FIXTURES_REQUIRED server)
t(server_down [[p=$(cat server.pid) && grep -q 'State:.S' /proc/$p/status && kill $p]]
  FIXTURES_CLEANUP server)
t(writes_temporary [[touch "$TMPDIR/passed"]])
t(reads_temporary [[rm "$TMPDIR/passed"]] DEPENDS writes_temporary)
"""

# Their verdicts depend on a resource file, so test_ctest.py compares them.
RESOURCE_TESTS = {"groups", "mixed", "only_ports"}

# The oldest version knows no <CTestLabel>, and stops a test's clock when its first process ends.
NEWER_RULES = {"label_passes", "label_fails", "holds_its_output"}

STATUSES = {"Passed": "pass", "Skipped": "skip", "Not Run (Disabled)": "skip"}


@pytest.fixture(params=["oldest", "system", "newest"])
def cmake(request, project):
    """Puts that version first on the project's PATH."""
    programs = CMAKES / request.param / "cmake/data/bin"
    if request.param != "system":
        if not programs.exists():
            pytest.skip("`ci/setup test` has not installed this CMake")
        project.env["PATH"] = f"{programs}:{project.env['PATH']}"
    return request.param


def configure(project, tests, custom="", directory="build"):
    project.write("CMakeLists.txt", HEAD.replace("3.22", "3.14") + tests)
    project.write(f"{directory}/CTestCustom.cmake", custom)
    command = ["cmake", "-G", "Ninja", "-S.", "-B", directory]
    subprocess.run(command, cwd=project.root, env=project.env, check=True, capture_output=True)
    return project.root / directory


def start_ctest(project, tree):
    env = project.env | {"TMPDIR": str(tree)}
    streams = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
    return subprocess.Popen(["ctest", "-j8"], cwd=tree, env=env, errors="replace", **streams)


def test_every_verdict_is_ctests(project, cmake):
    tests = EVERY_PROPERTY + CORNERS
    if cmake == "oldest":  # It aborts when it lists this property.
        tests = re.sub(r" REQUIRED_FILES \w+", "", tests)
    for directory in ("ours", "theirs"):
        custom = "set(CTEST_CUSTOM_TESTS_IGNORE ignored)"
        tree = configure(project, tests, custom, directory)
        (tree / "DartConfiguration.tcl").write_text("# TimeOut: 99\nTimeOut: 4\n")
    theirs = start_ctest(project, tree)
    run = project.run("--ctest", "ours", "-d", "0-7", "--retries", "0")
    lines = re.findall(
        r"Test +#\d+: (\S+) \.*\s*\**(Not Run \(Disabled\)|\w+)", theirs.communicate()[0]
    )
    wanted = {name: STATUSES.get(status, "fail") for name, status in lines}
    assert wanted["server_down"] == wanted["late_passes"] == wanted["valid_repeats"] == "pass"
    got = {name: verdict.replace("not_run", "fail") for name, verdict in run.verdicts.items()}
    for name in RESOURCE_TESTS | (NEWER_RULES if cmake == "oldest" else set()):
        del wanted[name], got[name]
    assert got == wanted
    assert "after its output matched" in run.task("late_after_match")["message"]
    assert cmake == "oldest" or "'nowhere'" in run.task("file_absent")["message"]


@pytest.mark.parametrize("failing", ["none", "pre1", "test", "post1"])
def test_the_commands_around_the_tests_run_as_under_ctest(project, cmake, failing):
    step = project.write("step", f"echo $1 >> steps; test $1 != {failing}")
    custom = f"""
        include(ignore.cmake)
        set(step ${{CMAKE_CURRENT_LIST_DIR}}/../step)
        set(CTEST_CUSTOM_PRE_TEST "sh '{step}' pre1" "sh \\"${{step}}\\" pre2")
        list(APPEND CTEST_CUSTOM_POST_TEST "sh ../step post1" "sh -c '. ../step' sh post2")"""
    tests = 't(test "sh ../step test")\nt(ignored false)'
    for name in ("ours", "theirs"):
        project.write(f"{name}/ignore.cmake", "set(CTEST_CUSTOM_TESTS_IGNORE ignored)")
    ours, theirs = (configure(project, tests, custom, name) for name in ("ours", "theirs"))
    assert project.cordon("list", "--ctest", "ours").code == 0
    assert not (ours / "steps").exists()
    real = start_ctest(project, theirs)
    real.communicate()
    run = project.run("--ctest", "ours", "-k", "test", "-d", "0", "--retries", "0")
    assert (run.code != 0) == (real.returncode != 0) == (failing != "none"), run
    assert (ours / "steps").read_text() == (theirs / "steps").read_text()


def test_timeout_wins_over_the_trees_default(project):
    tree = configure(project, 't(slow "sleep 1.2")')
    (tree / "DartConfiguration.tcl").write_text("TimeOut: 1\n")
    assert project.run("--ctest", "build", "-t", "60").verdicts == {"slow": "pass"}


def test_a_listing_that_hangs_is_ended_and_explained(project):
    project.write("build/CTestTestfile.cmake", "execute_process(COMMAND sleep 300)")
    run = project.run("--ctest", "build", "--deadline", "1")
    assert run.code == 2
    assert "did not end within 1 s" in run.err and "`sleep 300`" in run.err


SERVER = "setsid sleep 300 >>server.log 2>&1 & echo $! >>pids"
GONE = "while kill -0 $(head -1 pids); do sleep 0.01; done"


def test_a_server_ends_after_its_clean_up_or_else_with_the_run(project):
    tests = f"""
        t(up "{SERVER}" FIXTURES_SETUP a)
        t(down "kill -0 $(cat pids)" FIXTURES_CLEANUP a)
        t(gone "{GONE}" DEPENDS down TIMEOUT 60)
        t(up_for_good "{SERVER}" FIXTURES_SETUP "b;c" DEPENDS gone)
        t(half_down true FIXTURES_CLEANUP b)
        t(still_up "kill -0 $(tail -1 pids)" FIXTURES_REQUIRED c DEPENDS half_down)"""
    configure(project, tests)
    run = project.run("--ctest", "build", "--retries", "0")
    assert set(run.verdicts.values()) == {"pass"}, run
    assert not project.processes()


def test_a_set_up_that_is_retried_finds_its_first_server_gone(project):
    script = f"if test -e pids\nthen ! kill -0 $(cat pids)\nelse {SERVER} && false\nfi"
    configure(project, f't(up "{script}" FIXTURES_SETUP a)\nt(user true FIXTURES_REQUIRED a)')
    run = project.run("--ctest", "build", "--retries", "1")
    assert run.outcomes("up") == ["crash", "pass"], run


def test_a_killed_run_leaves_no_server_and_no_temporary_directory(project):
    tests = f"""
        t(up "{SERVER} && touch $TMPDIR/socket" FIXTURES_SETUP a)
        t(user "ls $TMPDIR/socket >new && mv new seen && sleep 300" FIXTURES_REQUIRED a)"""
    seen = configure(project, tests) / "seen"
    process = project.start("run", "--ctest", "build")
    wait_for(seen.exists)
    process.kill()
    project.finish(process)
    wait_for(lambda: not project.processes())
    assert not Path(seen.read_text().strip()).parent.exists()


def test_json_that_a_test_file_prints_is_not_taken_for_the_listing(project):
    script = 'execute_process(COMMAND echo [[{"tests": []}]])\nadd_test(fails /bin/false)\n'
    project.write("build/CTestTestfile.cmake", script)
    assert project.run("--ctest", "build").verdicts == {"fails": "fail"}
