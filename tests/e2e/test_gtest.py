"""GoogleTest programs, from --gtest, from manifests and from CTest."""

import json
import re
import shlex
import shutil
import subprocess

import pytest
from gtests import MANY, build, having, planting, processes, unpassed
from harness import wait_for
from standins import Host


@pytest.fixture
def program(project, cache):
    shutil.copy(build(cache, "planted"), project.root)
    return "./planted"


def run(project, faults="", *arguments, devices="0", env=None, **options):
    environment = planting(project, faults) | (env or {})
    arguments = ("--gtest", "planted", "-d", devices, "--per-device", 1, *arguments)
    return project.run(*arguments, env=environment, **options)


def failing(*names):
    return dict.fromkeys(names, "fail")


def test_every_test_has_the_plain_programs_verdict_and_a_log_from_one_process(project, program):
    faults = "noise,preload"
    result = run(project, faults, "--out", "out", env={"LD_PRELOAD": "libm.so.6"})
    plain = subprocess.check_output([program], cwd=project.root, text=True)
    words = {}
    for word, name in re.findall(r"^\[ +(OK|SKIPPED) \] (\S+) \(", plain, re.M):
        words[name] = "pass" if word == "OK" else "skip"
    assert (result.code, result.verdicts) == (0, words | {"Plain.DISABLED_Fails": "skip"}), result
    assert {"Typed/1.Halves", f"{MANY}/9"} < set(words)
    assert processes(project) == [list(words)]
    log = (project.root / "out" / result.task("Plain.Prepares")["attempts"][0]["log"]).read_text()
    assert re.findall(r"Plain\.\w+|a line", log) == ["Plain.Prepares", "a line", "Plain.Prepares"]
    assert "Failed to find what it needs" in result.task("Plain.Skips")["message"]


@pytest.mark.parametrize("printer", ["", ",silent"])
def test_exactly_the_guilty_tests_fail(project, program, printer):
    faults = "survives,wrong,format,throw,segv,exit,typed,parameter,leak,in-main" + printer
    result = run(project, faults, devices="0-1")
    outcomes = {
        "EarlyDeathTest.Executes": "mismatch",
        "Plain.Compares": "mismatch",
        "Plain.Throws": "crash",
        "Plain.Crashes": "crash",
        "Plain.Exits": "crash",
        "Typed/0.Halves": "mismatch",
        f"{MANY}/7": "mismatch",
    }
    assert unpassed(result) == failing(*outcomes, "Plain.Formats", "Plain.Leaks"), result
    assert {name: result.outcomes(name)[0] for name in outcomes} == outcomes
    assert (result.code, result.quarantined) == (1, [])
    compared = result.task("Plain.Compares")
    assert re.search(r"planted.cc:\d+: .*Expected.* 100% & more=", compared["message"])
    assert "hunter2" not in json.dumps(result.report)
    assert "status 0 in the middle of the test" in result.task("Plain.Exits")["message"]
    again = project.reporting(
        *shlex.split(result.task(f"{MANY}/7")["reproduce"])[1:], env=planting(project, faults)
    )
    assert again.verdicts == {f"{MANY}/7": "fail"}


def test_a_hang_costs_one_test(project, program):
    result = run(project, "hang", "--timeout", "1", "-k", "Plain.*", "--retries", 0)
    assert unpassed(result) == failing("Plain.Hangs"), result
    assert result.outcomes("Plain.Hangs")[0] == "timeout"


def test_an_illegal_access_that_nobody_waits_for_is_the_fault_of_its_test(project, program):
    Host(project, "libcuda.so.1").install({})
    environment = project.env | planting(project, "cuda,illegal")
    plain = subprocess.run([program], cwd=project.root, env=environment, capture_output=True)
    assert re.findall(rb"FAILED  \] (\S+) \(", plain.stdout) == [b"Plain.Waits"]
    result = run(project, "cuda,illegal", platform="cuda")
    assert (unpassed(result), result.quarantined) == (failing("Plain.Launches"), []), result
    assert result.outcomes("Plain.Launches")[0] == "fault"
    assert "CUDA error 700" in result.task("Plain.Launches")["message"]


@pytest.mark.parametrize(
    ("faults", "guilty", "words"),
    [
        ("leak,in-main", "Plain.Leaks", "exited with status 5 after the test"),
        ("leak,in-environment", "Plain.Leaks", "in an environment's TearDown"),
        ("leak,in-environment,silent", "Plain.Leaks", "in an environment's TearDown"),
        ("teardown", "Fixture.Spoils", "in TearDownTestSuite"),
        ("teardown,silent", "Fixture.Spoils", "in TearDownTestSuite"),
        ("pollution", "Plain.NeedsOthers", "fails after Plain.Pollutes"),
    ],
)
def test_a_failure_after_a_test_is_traced_to_it(project, program, faults, guilty, words):
    result = run(project, faults)
    assert (result.code, unpassed(result)) == (1, failing(guilty)), result
    assert words in result.task(guilty)["message"]


def test_a_hang_at_exit_is_traced_too(project, program):
    result = run(project, "leak,in-hang", "-k", "Plain.Leaks", "-k", "Plain.Waits", "-t", "0.5")
    assert result.verdicts == {"Plain.Leaks": "fail", "Plain.Waits": "pass"}, result


def test_a_stopped_run_keeps_no_pass_whose_process_had_not_ended(project, program):
    arguments = ("--gtest", program, "-d", "0", "--per-device", 1, "--out", "out")
    started = project.start("run", *arguments, env=planting(project, "leak,in-main,hang"))
    ran = project.scratch / "ran"
    wait_for(lambda: ran.exists() and "Plain.Hangs" in ran.read_text())
    started.terminate()
    assert "0 passed, 0 failed" in project.finish(started).out
    result = project.reporting("run", "--resume", "out", env=planting(project, "leak,in-main"))
    assert unpassed(result) == failing("Plain.Leaks"), result


def test_leak_sanitizer_fails_the_test_that_leaked(project, cache):
    shutil.copy(build(cache, "sanitized", "-fsanitize=address"), project.root / "planted")
    result = run(project, "heap", "-k", "Plain.*", env={"ASAN_OPTIONS": "exitcode=1"})
    assert unpassed(result) == failing("Plain.Leaks"), result
    assert "77 byte(s) leaked" in result.task("Plain.Leaks")["message"]


@pytest.mark.parametrize(
    ("faults", "verdict", "others"),
    [
        ("setup", "fail", "pass"),
        ("setup,silent", "fail", "pass"),
        ("environment", "fail", "fail"),
        ("status", "fail", "fail"),
        ("environment-skip", "skip", "skip"),
    ],
)
def test_a_set_up_decides_for_all_its_tests(project, program, faults, verdict, others):
    result = run(project, faults, "-k", "Fixture.*", "-k", "Typed/*")
    wanted = {"Fixture.Spoils": verdict, "Fixture.Follows": verdict}
    assert result.verdicts == wanted | {"Typed/0.Halves": others, "Typed/1.Halves": others}, result
    assert result.code != 0


def test_a_test_that_needs_an_earlier_one_passes_as_in_a_plain_run(project, program):
    result = run(project, "order,segv,leak,in-main")
    assert unpassed(result) == failing("Plain.Crashes", "Plain.Leaks"), result
    assert "Plain.NeedsOthers: it passes only after the earlier tests" in result.out


def test_a_test_that_skips_for_lack_of_gpus_gets_them(project, program):
    result = run(project, "two", devices="0-1")
    assert (unpassed(result), result.outcomes("Plain.CountsDevices")) == ({}, ["skip", "pass"])


def test_idle_devices_take_the_tests_behind_a_slow_one_and_no_leak_is_lost(project, program):
    # The first process is given the first ten of these tests.
    result = run(project, "blocker,in-main", "-k", "Sizes/*", devices="0-1", env={"MANY": "40"})
    assert unpassed(result) == failing(f"{MANY}/0"), result
    assert [f"{MANY}/0", f"{MANY}/1"] in processes(project)


def test_a_bad_device_is_blamed_and_no_test(project, program):
    result = run(project, "", "--sim-fault", "0:ecc,after=3", devices="0-1", env={"MANY": "1500"})
    assert (result.code, unpassed(result), result.quarantined) == (0, {}, ["0"]), result


def test_googletests_variables_and_flags_select_but_hide_nothing(project, program):
    variables = {
        "GTEST_FILTER": "Plain.*",
        "GTEST_ALSO_RUN_DISABLED_TESTS": "1",
        "GTEST_TOTAL_SHARDS": "9",
        "GTEST_SHARD_INDEX": "0",
        "GTEST_SHUFFLE": "1",
        "GTEST_BRIEF": "1",
        "GTEST_OUTPUT": "xml:report.xml",
    }
    report = project.scratch / "report.json"
    flags = ("--json", report, "--", "--gtest_repeat=-1", "--gtest_fail_fast")
    started = project.start("run", "--gtest", program, *flags, env=variables | {"PLANT": "wrong"})
    result = project.finish(started, report)
    assert unpassed(result) == failing("Plain.Compares", "Plain.DISABLED_Fails"), result
    assert all(name.startswith("Plain.") for name in result.verdicts)
    assert "--gtest_repeat=-1 is ignored" in result.out and "GTEST_OUTPUT is ignored" in result.out
    assert not (project.root / "report.xml").exists()
    listed = project.cordon("list", "--gtest", program, "--", "--gtest_filter=*/0.*").out
    assert re.findall(r"\S+\.\w+", listed) == ["Typed/0.Halves"]


def test_a_program_that_shuffles_itself_gets_a_process_for_each_test(project, program):
    result = run(project, "shuffle,wrong")
    assert unpassed(result) == failing("Plain.Compares"), result


def test_a_static_program_gets_a_process_for_each_test(project, cache):
    shutil.copy(build(cache, "static", "-static"), project.root / "planted")
    result = run(project, "wrong,exit,setup,leak,in-main")
    guilty = ["Plain.Compares", "Plain.Exits", "Plain.Leaks", "Fixture.Spoils", "Fixture.Follows"]
    assert unpassed(result) == failing(*guilty), result
    assert "Each test of planted gets a process" in result.out


@pytest.mark.unsanitized  # GLib leaks a table once it has interned 2,048 strings
def test_more_names_than_fit_in_a_filter_all_run_once(project, program):
    result = run(project, "", "-k", "Sizes/*", env={"MANY": "2500"})
    ran = [name for names in processes(project) for name in names]
    assert ran == [f"{MANY}/{i}" for i in range(2500)] == list(result.verdicts)
    assert (result.code, len(processes(project))) == (0, 2)


def test_namesakes_in_two_programs_are_told_apart(project, program):
    project.write("a dir/wrapped", '#!/bin/sh\nPLANT=wrong ./planted "$@"\n').chmod(0o755)
    result = run(project, "", "--gtest", "a dir/wrapped", "-k", "Plain.Co*")
    assert having(result, "fail") == {"a dir/wrapped/Plain.Compares"}, result
    assert "planted/Plain.Compares" in having(result, "pass")
    assert "gets a process" not in result.out


def test_what_is_no_googletest_program_is_refused(project, program):
    assert "missing is not a program" in project.run("--gtest", "missing").err
    assert "repeat --gtest" in project.run("--gtest", program, "other").err
    project.write("script", "#!/bin/sh\necho Hello.\n").chmod(0o755)
    result = run(project, "", "--gtest", "script", "-k", "Plain.Waits")
    assert (result.code, result.verdicts) == (1, {"Plain.Waits": "pass", "script": "fail"})
    assert "name a GoogleTest program" in result.task("script")["message"]


def suite_task(project, name, **keys):
    build_step = ["sh", "-c", f"echo built >>builds; cp {project.root}/planted unit"]
    project.write(f"{name}/task.yaml", json.dumps({"gtest": "unit", "build": build_step} | keys))


def test_a_manifests_suite_is_built_once_and_its_tests_run_among_other_tasks(project, program):
    (project.root / "suite/work").mkdir(parents=True)
    suite_task(project, "suite", env={"PLANT": "wrong"}, cwd="work", tags=["unit"])
    suite_task(project, "broken", build=["sh", "-c", "echo no compiler; exit 1"], tags=["other"])
    suite_task(project, "absent", requires={"programs": ["no-such-program"]})
    project.shell_task("command", "true")
    result = project.run()
    assert unpassed(result) == failing("Plain.Compares", "broken") | {"absent": "skip"}, result
    assert result.outcomes("broken") == ["build_error"] and "no compiler" in result.out
    assert (project.root / "suite/work/builds").read_text() == "built\n"
    again = project.reporting(*shlex.split(result.task("Plain.Compares")["reproduce"])[1:])
    assert again.verdicts == {"Plain.Compares": "fail"}
    assert set(project.run("--failed", "--tag", "unit").verdicts) == {"Plain.Compares"}
    assert f"{MANY}/3" in project.run("-k", "suite").verdicts
    assert project.reporting("build", "-p", "cudasim", "suite").verdicts == {"suite": "pass"}


def test_a_suite_is_listed_where_there_is_no_gpu(project, program):
    Host(project, "libcuda.so.1").install()
    suite_task(project, "suite")
    result = project.cordon("list", "-p", "cuda")
    assert result.code == 0 and "Plain.Waits" in result.out, result


@pytest.mark.parametrize("keys", [{"locks": ["port"]}, {"alone": True}])
def test_a_locked_suite_has_one_process_at_a_time(project, program, keys):
    for name in ("one", "two"):
        suite_task(project, name, **keys)
    result = project.run("-d", "0-3", env=planting(project))
    assert result.code == 0, result
    ids = [line.split()[0] for line in (project.scratch / "ran").read_text().splitlines()]
    assert ids == sorted(ids, key=ids.index) and len(set(ids)) == 2


def test_ctests_discovered_tests_share_processes_and_keep_their_properties(project, program):
    project.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.18)
        project(p NONE)
        enable_testing()
        include(GoogleTest)
        add_executable(planted IMPORTED)
        set_target_properties(planted PROPERTIES IMPORTED_LOCATION ${CMAKE_SOURCE_DIR}/planted)
        gtest_discover_tests(planted DISCOVERY_MODE PRE_TEST TEST_PREFIX unit:
                             PROPERTIES LABELS gpu ENVIRONMENT "PLANT=wrong,segv,pollution")
        add_test(NAME inverted COMMAND planted --gtest_filter=Plain.Waits)
        set_tests_properties(inverted PROPERTIES WILL_FAIL ON LABELS gpu)
        """,
    )
    subprocess.run(["cmake", "-B", "build"], cwd=project.root, check=True, capture_output=True)
    arguments = ("--ctest", "build", "--tag", "gpu", "-d", "0", "--per-device", 1)
    isolated = project.run(*arguments)
    result = project.run(*arguments, "--isolation", "worker", env=planting(project))
    assert result.verdicts == isolated.verdicts, result
    assert having(result, "fail") == {"unit:Plain.Compares", "unit:Plain.Crashes", "inverted"}
    assert max(map(len, processes(project))) > 10
    result = project.run(
        *arguments, "--isolation", "worker", "-k", "*.Pollutes", "-k", "*.NeedsOthers"
    )
    assert result.code == 0 and "it fails after unit:Plain.Pollutes" in result.out, result


@pytest.mark.gpu
def test_on_a_gpu_only_the_test_with_the_illegal_access_fails(project):
    project.write(
        "gpu.cu",
        """#include <gtest/gtest.h>
        __global__ void store(int *to) { *to = 1; }
        struct Kernels : testing::TestWithParam<int> {};
        TEST_P(Kernels, Store) {
            int *memory = nullptr;
            ASSERT_EQ(cudaMalloc(&memory, 4), cudaSuccess);
            store<<<1, 1>>>(GetParam() == 20 ? nullptr : memory);
        }
        INSTANTIATE_TEST_SUITE_P(All, Kernels, testing::Range(0, 100));
        """,
    )
    command = ["nvcc", "-arch=native", "gpu.cu", "-lgtest", "-lgtest_main", "-o", "gpu"]
    project.write("task.yaml", json.dumps({"build": command, "gtest": "gpu"}))
    result = project.run(platform="cuda")
    assert (unpassed(result), result.quarantined) == (failing("All/Kernels.Store/20"), []), result
    assert (result.outcomes("All/Kernels.Store/20")[0], len(result.verdicts)) == ("fault", 100)
