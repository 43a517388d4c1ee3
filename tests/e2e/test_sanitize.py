"""--sanitize, with a script in the place of compute-sanitizer. The reports have the forms of
NVIDIA's manual and of public bug reports."""

import json
import shlex
import shutil
import textwrap

import pytest
from gtests import build, planting, unpassed
from harness import MANIFEST, kernel
from standins import Host, install_sanitizer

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
    install_sanitizer(project)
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


@pytest.mark.parametrize("then", ["pass", "report()"])
def test_a_late_finding_still_fails_only_the_pytest_test_that_made_it(project, host, then):
    """The tool reports during the next test, or else only as the process ends."""
    project.write(
        "test_a.py",
        "import atexit, os\n"
        "pending = []\n"
        "@atexit.register\n"
        "def report():\n"
        "    while pending: print(pending.pop(), file=open(os.environ['REPORT'], 'a'))\n"
        "def test_before(): pass\n"
        "def test_strays(): pending.append(os.environ['FINDING'])\n"
        f"def test_after(): {then}\n"
        "def test_last(): pass\n",
    )
    result = run(project, "--pytest", "test_a.py", "--retries", 0)
    assert unpassed(result) == {"test_a.py::test_strays": "fail"}, result
    assert result.task("test_a.py::test_strays")["message"].startswith("src/scale.cu:17: Invalid")


def test_a_failed_teardown_of_the_session_fails_the_last_test(project, host):
    project.write(
        "test_a.py",
        "import pytest\n"
        "@pytest.fixture(scope='session', autouse=True)\n"
        "def shared():\n"
        "    yield\n"
        "    raise OSError('stuck')\n"
        "def test_first(): pass\n"
        "def test_last(): pass\n",
    )
    result = run(project, "--pytest", "test_a.py")
    assert unpassed(result) == {"test_a.py::test_last": "fail"}, result
    assert "OSError: stuck" in result.task("test_a.py::test_last")["message"]


@pytest.mark.parametrize("when", ["finding", "leak,in-finding"])
def test_a_googletest_tests_finding_fails_only_that_test(project, host, cache, when):
    shutil.copy(build(cache, "planted"), project.root)
    result = run(project, "--gtest", "planted", "-k", "Plain.*", env=planting(project, when))
    assert unpassed(result) == {"Plain.Leaks": "fail"}, result
    assert "src/scale.cu:17: Invalid" in result.task("Plain.Leaks")["message"]


# The tool counts its runs, and has a finding in each.
FINDS = {"BEFORE": 'echo >>"$STANDIN/runs"; printf %s "$FINDING" >>"$REPORT"'}


def count_runs(host):
    runs = host.directory / "runs"
    return len(runs.read_text()) if runs.exists() else 0


def illegal_task(project, name):
    """The stand-in driver faults in a kernel of this name."""
    source, manifest = (text.replace("twice", "illegal") for text in (kernel(), MANIFEST))
    project.kernel_task(name, source, manifest)


@pytest.mark.toolkit
def test_a_plain_fault_gets_its_line_from_one_rerun(project, host):
    illegal_task(project, "t")
    project.kernel_task("right")
    result = project.run("--all", platform="cuda", env=FINDS)
    assert (result.outcomes("t"), result.verdicts["right"]) == (["fault", "fault"], "pass"), result
    task = result.task("t")
    assert task["message"].startswith("src/scale.cu:17: kernel illegal: an illegal memory access")
    assert "by thread (3,0,0)" in task["detail"] and "--sanitize" not in task["reproduce"]
    assert [case["message"].startswith("src/") for case in task["cases"]] == [True, False]
    assert count_runs(host) == 1


@pytest.mark.toolkit
@pytest.mark.parametrize("most", [0, 1])
def test_reruns_are_limited_and_a_tool_that_refuses_changes_nothing(project, host, most):
    for name in "ab":
        illegal_task(project, name)
    refusing = FINDS | {"FINDING": as_report(project, "Error: Device not supported")}
    result = project.run("--fault-lines", str(most), platform="cuda", env=refusing)
    assert (result.verdicts, count_runs(host)) == ({"a": "fail", "b": "fail"}, most), result
    assert all(result.task(name)["message"].startswith(f"{name}/task.yaml:9: ") for name in "ab")


def test_a_googletest_tests_plain_fault_gets_its_line(project, host, cache):
    shutil.copy(build(cache, "planted"), project.root)
    env = planting(project, "cuda,illegal") | FINDS
    result = project.run("--gtest", "planted", "-k", "Plain.*", platform="cuda", env=env)
    assert (unpassed(result), count_runs(host)) == ({"Plain.Launches": "fail"}, 1), result
    assert result.task("Plain.Launches")["message"].startswith("src/scale.cu:17: ")


def test_a_pytest_tests_plain_fault_gets_its_line_from_a_late_report(project, host):
    project.write(
        "test_a.py",
        "import ctypes\n"
        "def test_strays():\n"
        "    driver = ctypes.CDLL('libcuda.so.1')\n"
        "    assert driver.cuInit(0) == 0\n"
        "    assert driver.cuDevicePrimaryCtxRetain(ctypes.byref(ctypes.c_void_p()), 0) == 0\n"
        "    driver.cuLaunchKernel(b'illegal')\n"
        "def test_right(): pass\n",
    )
    result = project.run("--pytest", "test_a.py", platform="cuda", env={"AFTER": FINDS["BEFORE"]})
    assert (unpassed(result), count_runs(host)) == ({"test_a.py::test_strays": "fail"}, 1), result
    assert result.task("test_a.py::test_strays")["message"].startswith(
        "src/scale.cu:17: CUDA error"
    )


def test_the_tool_has_the_device_to_itself(project, host):
    for name in "ab":
        project.write(f"test_{name}.py", "def test_1(): pass\ndef test_2(): pass")
    alone = {"BEFORE": 'mkdir "$STANDIN/busy" || exit', "AFTER": 'rmdir "$STANDIN/busy"'}
    result = run(project, "--pytest", ".", env=alone)
    assert [result.outcomes(name) for name in result.verdicts] == [["pass"]] * 4, result


needs_the_tool = pytest.mark.skipif(
    not shutil.which("compute-sanitizer"), reason="needs compute-sanitizer"
)


@pytest.mark.gpu
@needs_the_tool
def test_on_a_gpu_a_plain_fault_gets_its_line(project):
    project.kernel_task("reads", kernel("if (i < n) y[i] = 2 * x[i] + 0 * x[i + 64];"))
    project.kernel_task("writes", kernel("if (i <= n) y[i] = 2 * x[i % n];"))
    result = project.run(platform="cuda")
    for name, tensor in {"reads": "x", "writes": "y"}.items():
        message = result.task(name)["message"]
        assert message.startswith(f"{name}/kernel.cu:5: "), message
        assert f"past the end of '{tensor}'" in message


@pytest.mark.gpu
@needs_the_tool
def test_on_a_gpu_a_triton_kernels_plain_fault_gets_its_line(project):
    pytest.importorskip("triton")
    project.write(
        "test_a.py",
        "import torch, triton, triton.language as tl\n"
        "@triton.jit\n"
        "def store(x, at):\n"
        "    tl.store(x + at, 1)\n"
        "def test_strays(): store[(1,)](torch.ones(4, device='cuda'), 1 << 36)\n"
        "def test_right(): store[(1,)](torch.ones(4, device='cuda'), 3)\n",
    )
    result = project.run("--pytest", "test_a.py", "-d", "0", platform="cuda")
    assert unpassed(result) == {"test_a.py::test_strays": "fail"}, result
    assert result.task("test_a.py::test_strays")["message"].startswith("test_a.py:4: "), result


@pytest.mark.gpu
@needs_the_tool
@pytest.mark.parametrize(
    ("tool", "body"),
    [
        ("memcheck", "if (i < n) y[i] = 2 * x[i] + 0 * x[i + 1];"),
        ("memcheck", "if (i < n) y[i] = 2 * x[i] + 0 * x[i - 1];"),
        ("initcheck", "if (i < n) y[i] = 2 * x[i] + (((volatile float *)w)[i] == 12345);"),
        ("synccheck", "__syncwarp(i % 32 == 7 ? 1 : ~0u); if (i < n) y[i] = 2 * x[i];"),
        ("racecheck", "__shared__ volatile float s; s = i; if (i < n) y[i] = 2 * x[i] + 0 * s;"),
    ],
)
def test_on_a_gpu_the_real_tool_names_the_line_and_passes_a_right_kernel(project, tool, body):
    manifest = MANIFEST.replace("launch:", "  w: {dtype: f32, shape: [n], role: scratch}\nlaunch:")
    source = kernel(body).replace("float *y", "float *y, float *w")
    project.kernel_task("wrong", source, manifest.replace("x, y]", "x, y, w]"))
    project.kernel_task("right")
    result = run(project, tool=tool)
    assert result.verdicts == {"right": "pass", "wrong": "fail"}, result
    assert "kernel.cu:5" in result.task("wrong")["message"]
