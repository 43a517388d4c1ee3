"""--sanitize, with a script in the place of compute-sanitizer. The reports have the forms of
NVIDIA's manual and of public bug reports."""

import json
import shlex
import shutil
import textwrap

import pytest
from gtests import build, planting, unpassed
from harness import kernel
from standins import Host

# Like the real tool, it may exit with 0 whatever happened. A program plants a finding by appending
# to the file that REPORT names.
TOOL = """\
#!/bin/sh
[ "$1" != --help ] || exec echo --strip-paths
while [ "${1#--}" != "$1" ]; do
    [ "$1" = --log-file ] && export REPORT="$2"
    [ "$1" = --tool ] && export TOOL="$2"
    shift 2
done
echo '========= COMPUTE-SANITIZER' >"$REPORT"
eval "${BEFORE:-}"
"$@"
eval "${AFTER:-}"
echo '========= ERROR SUMMARY: 0 errors' >>"$REPORT"
"""

STRAY_READ = """\
Invalid __global__ read of size 4 bytes
    at T1 lib::load<float>(T1 *)+0x1d40 in /usr/local/cuda/include/lib/load.h:908
    by thread (3,0,0) in block (1,0,0)
    Access at 0x7f698ba00144 is out of bounds
    and is 1 bytes after the nearest allocation at 0x7f698ba00000 of size 324 bytes
        Device Frame: scale(float *, int)+0x1d40 in ROOT/src/scale.cu:17
    Saved host backtrace up to driver entry point at kernel launch time
        Host Frame: main in main.cu:688 [0xab50] in main
"""
FINDINGS = {
    STRAY_READ: "src/scale.cu:17: Invalid __global__ read of size 4 bytes by thread (3,0,0) in "
    "block (1,0,0); Access at 0x7f698ba00144 is out of bounds and is 1 bytes after",
    """Invalid __shared__ write of size 8
    at 0x000002e8 in /src/old.cu:40:void ns::sum<int>(int*)
    by thread (0,0,0) in block (0,0,0)
    Address 0x8 is misaligned""": "/src/old.cu:40: Invalid __shared__ write of size 8 by thread",
    """Error: Race reported between Write access at sum(int *)+0xf0 in sum.cu:12
    and Read access at sum(int *)+0xd0 in sum.cu:15 [32 hazards]""": "sum.cu:12: race in shared "
    "memory between a Write and a Read at sum.cu:15",
    """Barrier error detected. Divergent thread(s) in warp.
    at branch(float *)+0xd0 in my dir/b.cu:52""": "my dir/b.cu:52: Barrier error detected. Div",
    """Uninitialized __global__ memory read of size 4 bytes
    at void ns::kernel<3>(int)+0x180
    Address 0x7fed9f400000
    Host Frame:run(int)+0x10 in main.cc:9""": "4 bytes; compile with -lineinfo for its line",
    "Malloc/Free error encountered : Double free\n    at 0x79d8": "Double free; compile with",
}
HARMLESS = """\
Program hit cudaErrorInvalidValue (error 1) due to "invalid argument" on CUDA API call to cudaFree.
    Saved host backtrace up to driver entry point at error

Warning: Race reported between Read access at k()+0x300 in k.cu:9
Target application terminated before first instrumented API call
RACECHECK SUMMARY: 1 hazard displayed (0 errors, 1 warning)
"""


@pytest.fixture
def host(project):
    tool = project.write("toolkit/compute-sanitizer", TOOL)
    tool.chmod(0o755)
    for name in ("CUDA_HOME", "CUDA_PATH"):
        project.env.pop(name, None)
    project.env["PATH"] = f"{tool.parent}:{project.env['PATH']}"
    project.env["FINDING"] = as_report(project, STRAY_READ)
    made = Host(project, "libcuda.so.1")
    made.install({})
    return made


def as_report(project, text):
    return textwrap.indent(text.replace("ROOT", str(project.root)), "========= ", bool) + "\n"


def run(project, *arguments, tool="memcheck", **options):
    return project.run("--sanitize", tool, *arguments, platform="cuda", **options)


def reporting_task(project, name, text, then="true"):
    script = f'printf %s "$TEXT" >>"$REPORT"; {then}'
    project.shell_task(name, script, env={"TEXT": as_report(project, text)})


def test_each_finding_is_a_fault_with_its_line_in_every_report(project, host):
    for number, text in enumerate(FINDINGS):
        reporting_task(project, f"t{number}", text)
    reporting_task(project, "harmless", HARMLESS, then='[ "$TOOL" = racecheck ]')
    result = run(project, "--junit", "junit.xml", "--out", "out", tool="racecheck")
    for number, words in enumerate(FINDINGS.values()):
        assert result.outcomes(f"t{number}")[0] == "fault", result
        assert words in result.task(f"t{number}")["message"]
    assert (result.verdicts["harmless"], result.quarantined) == ("pass", [])
    assert "src/scale.cu:17" in (project.root / "junit.xml").read_text()
    log = project.root / "out" / result.task("t0")["attempts"][0]["log"]
    assert "Host Frame: main" in log.read_text()
    again = project.reporting(*shlex.split(result.task("t0")["reproduce"])[1:])
    assert again.verdicts == {"t0": "fail"}


def test_the_programs_own_end_counts_and_its_patterns_miss_the_tools_words(project, host):
    project.shell_task("exits", "exit 3")
    project.shell_task("dies", "kill -SEGV $$")
    project.shell_task("skips", "exit 7", skip_code=7)
    project.shell_task("hangs", "sleep 600", timeout="0.3s", retries=0)
    project.shell_task("quiet", "true", fail_regex="ERROR")
    project.write("missing/task.yaml", json.dumps({"command": ["./missing"]}))
    result = run(project)
    assert {name: result.outcomes(name)[0] for name in result.verdicts} == {
        "exits": "crash",
        "dies": "crash",
        "skips": "skip",
        "hangs": "timeout",
        "quiet": "pass",
        "missing": "task_error",
    }, result
    assert "status 3" in result.task("exits")["message"]
    assert "signal 11" in result.task("dies")["message"]


@pytest.mark.parametrize(
    ("words", "then"),
    [
        ("Error: Device not supported. Please refer to the documentation", "true"),
        ("Error: process didn't terminate successfully", "exit 0"),
    ],
)
def test_a_tool_that_refuses_or_runs_nothing_is_the_hosts_fault(project, host, words, then):
    project.shell_task("t", "true")
    result = run(project, env={"BEFORE": f'echo "========= {words}" >>"$REPORT"; {then}'})
    assert (result.code, result.verdicts, result.quarantined) == (3, {"t": "not_run"}, []), result
    assert words in result.task("t")["message"]


def test_other_platforms_and_unknown_tools_are_refused(project):
    assert "give -p cuda" in project.run("--sanitize", "memcheck").err
    assert "did you mean 'memcheck'" in project.run("--sanitize", "memchek").err


@pytest.mark.toolkit
def test_a_kernel_tasks_finding_fails_only_its_case(project, host):
    project.kernel_task("t")
    # Each case has a process, so every second one runs the second case.
    count = 'echo >>count; [ $(($(wc -l <count) % 2)) = 1 ] || printf %s "$FINDING" >>"$REPORT"'
    result = run(project, "--all", "--isolation", "worker", env={"AFTER": count})
    cases = {case["name"]: case["verdict"] for case in result.task("t")["cases"]}
    assert cases == {"small": "pass", "other": "fail"}, result
    assert "src/scale.cu:17" in result.task("t")["message"]


def test_a_pytest_tests_finding_fails_only_that_test(project, host):
    project.write(
        "test_a.py",
        "import os\n"
        "def test_before(): assert os.environ['TOOL'] == 'memcheck'\n"
        "def test_strays(): print(os.environ['FINDING'], file=open(os.environ['REPORT'], 'a'))\n"
        "def test_after(): assert os.environ['TOOL'] == 'memcheck'\n",
    )
    result = run(project, "--pytest", "test_a.py")
    assert unpassed(result) == {"test_a.py::test_strays": "fail"}, result
    assert result.task("test_a.py::test_strays")["message"].startswith("src/scale.cu:17: Invalid")


@pytest.mark.parametrize("when", ["finding", "leak,in-finding"])
def test_a_googletest_tests_finding_fails_only_that_test(project, host, cache, when):
    shutil.copy(build(cache, "planted"), project.root)
    result = run(project, "--gtest", "planted", "-k", "Plain.*", env=planting(project, when))
    assert unpassed(result) == {"Plain.Leaks": "fail"}, result
    assert "src/scale.cu:17: Invalid" in result.task("Plain.Leaks")["message"]


@pytest.mark.gpu
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer")
@pytest.mark.parametrize(
    ("tool", "body"),
    [
        ("memcheck", "if (i < n) y[i] = 2 * x[i + (1 << 28)];"),
        ("racecheck", "__shared__ volatile float s; s = i; if (i < n) y[i] = 2 * x[i] + 0 * s;"),
    ],
)
def test_on_a_gpu_the_real_tool_names_the_line_and_passes_a_right_kernel(project, tool, body):
    project.kernel_task("wrong", kernel(body))
    project.kernel_task("right")
    result = run(project, tool=tool)
    assert result.verdicts == {"right": "pass", "wrong": "fail"}, result
    assert "kernel.cu:5" in result.task("wrong")["message"]
