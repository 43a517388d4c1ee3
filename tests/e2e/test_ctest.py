"""CTest suites, unchanged, and tasks that share a device."""

import subprocess
import xml.etree.ElementTree as ET

import pytest
from harness import until, wait_for

HEAD = """cmake_minimum_required(VERSION 3.22)
project(suite NONE)
enable_testing()
function(t name script)
  add_test(NAME ${name} COMMAND sh -c "${script}")
  if(ARGN)
    cmake_parse_arguments(PARSE_ARGV 2 ARG "" "" "")
    set_tests_properties(${name} PROPERTIES ${ARG_UNPARSED_ARGUMENTS})
  endif()
endfunction()
"""

EVERY_PROPERTY = r"""
t(passes true LABELS "quick;gpu")
t(fails false)
t(signalled "kill -SEGV $$")
t(directory [[test "$PWD" = /tmp]] WORKING_DIRECTORY /tmp)
t(environment [[test "$A $B" = "1 x=y"]] ENVIRONMENT "A=1;B=x=y")
t(modified [[test "$A|$B|${C-gone}|$D|$E|$F" = "<1>|/a:/b:/c|gone|4|p;q|new"]]
  ENVIRONMENT "A=1;B=/b;C=3;D=4"
  ENVIRONMENT_MODIFICATION "A=string_prepend:<;A=string_append:>;B=path_list_prepend:/a;\
B=path_list_append:/c;C=unset:;D=set:5;D=reset:;E=cmake_list_append:q;E=cmake_list_prepend:p;\
F=set:new")
t(times_out "sleep 300" TIMEOUT 1)
t(disabled false DISABLED TRUE)
t(will_fail false WILL_FAIL TRUE)
t(will_fail_but_passes true WILL_FAIL TRUE)
t(will_fail_but_signalled "kill -SEGV $$" WILL_FAIL TRUE)
t(will_fail_by_pattern "echo bad" WILL_FAIL TRUE FAIL_REGULAR_EXPRESSION bad)
t(skip_code "exit 7" SKIP_RETURN_CODE 7)
t(skip_pattern "echo no GPU && echo bad"
  SKIP_REGULAR_EXPRESSION "no GPU" FAIL_REGULAR_EXPRESSION bad)
t(pass_pattern_beats_status "echo OK && exit 3" PASS_REGULAR_EXPRESSION "PASSED;OK")
t(pass_pattern_absent "echo hello" PASS_REGULAR_EXPRESSION "PASSED")
t(fail_pattern "echo OK && echo ERROR" PASS_REGULAR_EXPRESSION OK FAIL_REGULAR_EXPRESSION "x;ERR")
t(dot_spans_lines "echo a && echo b" PASS_REGULAR_EXPRESSION "a.b")
t(caret_is_the_start "echo a && echo b" PASS_REGULAR_EXPRESSION "^b")
t(dollar_is_the_end "echo b" PASS_REGULAR_EXPRESSION "b$")
t(braces_are_text "echo aa" PASS_REGULAR_EXPRESSION "a{2}")
t(no_digit_class "echo 5" PASS_REGULAR_EXPRESSION [[\d]])
t(sets "echo 'x-1.5'" PASS_REGULAR_EXPRESSION [[[^a-w][-+][0-9]+\.5]])
add_test(NAME no_executable COMMAND no-such-program)

t(second "test -e first" DEPENDS first)
t(first "sleep 0.2 && touch first")
t(after_a_failure true DEPENDS fails)
t(cleanup "test -e used && rm db used" FIXTURES_CLEANUP db)
t(uses_db "sleep 0.1 && test -e db && touch used" FIXTURES_REQUIRED db)
t(setup "sleep 0.1 && touch db" FIXTURES_SETUP db)
t(broken_setup false FIXTURES_SETUP broken)
t(uses_broken true FIXTURES_REQUIRED broken)
t(cleans_broken true FIXTURES_CLEANUP broken)
foreach(i 1 2 3)
  t(locked${i} "mkdir lock && sleep 0.1 && rmdir lock" RESOURCE_LOCK port)
  t(busy${i} "touch busy${i} && sleep 0.2 && rm busy${i}")
  t(serial${i} "sleep 0.1 && ! ls busy* lock" RUN_SERIAL TRUE)
endforeach()
t(groups [[test "$CTEST_RESOURCE_GROUP_COUNT $CTEST_RESOURCE_GROUP_1" = "2 gpus" &&
  test "$(echo $CTEST_RESOURCE_GROUP_0_GPUS $CTEST_RESOURCE_GROUP_1_GPUS | tr ' ' '\n' | sort |
  xargs)" = "id:0,slots:1 id:1,slots:1"]] RESOURCE_GROUPS "2,gpus:1")
t(mixed [[test "$(echo $CORDON_DEVICE | tr -cd ,)" != "" -o -z "$CORDON_DEVICE"]]
  RESOURCE_GROUPS "2,gpus:1,ports:1")
t(only_ports [[test -z "$CTEST_RESOURCE_GROUP_COUNT" -o -n "$CTEST_RESOURCE_GROUP_0_PORTS"]]
  RESOURCE_GROUPS "ports:1")
t(file_absent true REQUIRED_FILES nowhere)
t(makes "cp /bin/sh made" FIXTURES_SETUP tools)
t(file_made true REQUIRED_FILES made FIXTURES_REQUIRED tools)
foreach(code 0 1 7)
  add_test(NAME "made_later.${code}+" COMMAND ${CMAKE_BINARY_DIR}/made -c "exit $CODE")
  set_tests_properties("made_later.${code}+" PROPERTIES
    FIXTURES_REQUIRED tools SKIP_RETURN_CODE 7 ENVIRONMENT CODE=${code})
endforeach()
t(late_after_match "echo go && sleep 3" TIMEOUT_AFTER_MATCH "0.2;go")
t(skipped_setup "exit 7" SKIP_RETURN_CODE 7 FIXTURES_SETUP skipped)
t(disabled_setup false DISABLED TRUE FIXTURES_SETUP disabled)
t(after_neither true FIXTURES_REQUIRED "skipped;disabled")
t(costly true COST 5 PROCESSORS 2)
"""

RESOURCES = """{"version": {"major": 1, "minor": 0},
                "local": [{"gpus": [{"id": "0", "slots": 1}, {"id": "1", "slots": 1}],
                           "ports": [{"id": "0", "slots": 2}]}]}"""


def configure(project, tests, directory="build", generator="Ninja"):
    project.write("CMakeLists.txt", HEAD + tests)
    subprocess.run(
        ["cmake", "-G", generator, "-S.", "-B", directory],
        cwd=project.root,
        check=True,
        capture_output=True,
    )


def ctests_verdicts(project):
    project.write("resources.json", RESOURCES)
    arguments = ["-j4", "--output-junit", "out.xml", "--resource-spec-file", "../resources.json"]
    subprocess.run(["ctest", *arguments], cwd=project.root / "theirs", capture_output=True)
    verdicts = {}
    for case in ET.parse(project.root / "theirs/out.xml").iter("testcase"):
        reason = "".join(skipped.get("message") for skipped in case.iter("skipped"))
        not_run = "skip" if "SKIP" in reason else "not_run" if "Fixture" in reason else "fail"
        words = {"run": "pass", "fail": "fail", "disabled": "skip", "notrun": not_run}
        verdicts[case.get("name")] = words[case.get("status")]
    return verdicts


def test_verdicts_match_ctests_for_every_property(project):
    for directory in ("ours", "theirs"):
        configure(project, EVERY_PROPERTY, directory)
    wanted = ctests_verdicts(project)
    assert set(wanted.values()) == {"pass", "fail", "skip", "not_run"}
    assert wanted["modified"] == wanted["groups"] == wanted["cleanup"] == "pass"
    run = project.run("--ctest", "ours", "-d", "0-3")
    assert run.verdicts == wanted, run
    assert (run.code, run.quarantined) == (1, [])
    assert "CMakeLists.txt:" in run.task("fails")["message"]
    assert "property COST is not honoured" in run.out
    assert "property PROCESSORS is not honoured" in run.out

    def selected(*arguments):
        listing = project.reporting("list", "--ctest", "ours", *arguments)
        return [task["name"] for task in listing.report["tasks"]]

    assert selected("--tag", "gpu") == ["passes"]
    assert selected("-k", "uses_db") == ["cleanup", "uses_db", "setup"]
    assert selected("-k", "second") == ["second"]


def test_a_multi_configuration_tree_needs_its_configuration(project):
    configure(project, "add_test(old true)\nt(new false)", generator="Ninja Multi-Config")
    for env in ({}, {"CMAKE_CONFIG_TYPE": "Debg"}):
        run = project.run("--ctest", "build", env=env)
        assert run.code == 2 and "CMAKE_CONFIG_TYPE" in run.err and "Debug" in run.err, run
    run = project.run("--ctest", "build", env={"CMAKE_CONFIG_TYPE": "debug"})
    assert run.verdicts == {"old": "pass", "new": "fail"}, run


FIXTURE = """
t(setup "touch db" FIXTURES_SETUP db)
foreach(i RANGE 9)
  t(user${i} "test -e db && test $CORDON_DEVICE != 0" FIXTURES_REQUIRED db)
endforeach()
t(cleanup "rm db" FIXTURES_CLEANUP db)
"""


def test_a_bad_device_is_found_before_the_fixture_is_cleaned_up(project):
    configure(project, FIXTURE)
    run = project.run("--ctest", "build", "-d", "0-1")
    assert (set(run.verdicts.values()), run.quarantined) == ({"pass"}, ["0"]), run


def test_a_resumed_run_sets_its_fixture_up_again(project):
    script = "test -e db && (test -e began || (touch began && sleep 300))"
    configure(project, FIXTURE + f't(waits "{script}" FIXTURES_REQUIRED db)')
    process = project.start("run", "--ctest", "build", "-d", "1", "--out", "out")
    wait_for((project.root / "build/began").exists)
    process.kill()
    project.finish(process)
    (project.root / "build/db").unlink()
    resumed = project.reporting("run", "--resume", "out")
    assert set(resumed.verdicts.values()) == {"pass"}, resumed


def test_tests_that_wait_for_each_other_fail_and_hang_nothing(project):
    configure(project, "t(a true DEPENDS b)\nt(b true DEPENDS a)\nt(c true)\n")
    run = project.run("--ctest", "build")
    assert run.code in (1, 2)
    assert "wait for each other" in run.out or "cycle" in run.err


@pytest.mark.parametrize(
    ("arguments", "words"),
    [(["--ctest", "."], "enable_testing"), (["--ctest", ".", "-p", "hipsim"], "one platform")],
)
def test_a_wrong_use_is_refused(project, arguments, words):
    run = project.run(*arguments)
    assert run.code == 2
    assert words in run.err


def test_tasks_share_a_device_and_a_failure_that_does_not_come_back_is_flaky(project):
    together = "touch ../in$$; while [ $(ls .. | grep -c ^in) -lt 3 ]; do sleep 0.01; done"
    project.shell_task("a", together)
    project.shell_task("b", f"{together}; {until('[ -e ../c_failed ]')}; touch ../b_ended")
    project.shell_task("c", together + "; test -e ../b_ended || { touch ../c_failed; false; }")
    project.shell_task("d", "false")
    run = project.run("-d", "0", "--per-device", "3", "--retries", "0")
    assert run.verdicts == {"a": "pass", "b": "pass", "c": "flaky", "d": "fail"}, run
    assert "a retry alone passed" in run.task("c")["message"]
    assert set(run.outcomes("d")) == {"crash"}


def test_a_test_that_lacks_its_gpus_is_not_run_as_under_ctest(project):
    configure(project, 't(wide true RESOURCE_GROUPS "4,gpus:1")\nt(narrow true)\n')
    run = project.run("--ctest", "build", "-d", "0-1")
    assert (run.code, run.verdicts) == (3, {"wide": "not_run", "narrow": "pass"}), run
