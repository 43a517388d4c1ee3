"""`cordon eval` on a stand-in AMD GPU. It runs y = 2 * x whatever the source says, so a candidate
is wrong when it passes too small an n; and its clock gives each launch a set time."""

import os
import shutil

import pytest
from candidates import CALL_MANIFEST, LAUNCH, RIGHT, evaluate, host, outcome
from rocm import RocmHost

HALF = "launch: {kernel: twice, grid: 4, block: 256, args: [n / 2, x, y]}\n"
THRICE = "launch: [&l {kernel: twice, grid: (n + 255) / 256, block: 256, args: [n, x, y]}, *l, *l]"


@pytest.fixture
def gpu(project):
    made = RocmHost(project)
    made.task("task")
    made.install({"launch_us": 40})
    project.write("new.cu", RIGHT)
    return made


def on_hip(project, *arguments, **options):
    return evaluate(project, *arguments, platform="hip", **options)


def test_events_time_the_launches_alone(project, gpu):
    project.write("thrice/task.yaml", THRICE)
    run = on_hip(project, "new.cu", "thrice", "--mode", "leaderboard", "--reward", 80)
    same, thrice = run.report["tasks"]
    assert (same["comparison"], thrice["comparison"], same["gpu_times"]) == ("same", "slower", True)
    assert [same["score_us"], same["reward"], thrice["score_us"], 1 / thrice["speedup"]] == (
        pytest.approx([40, 2, 120, 3], rel=1e-3)
    )


def test_a_worker_outlives_a_wrong_answer_that_the_baseline_does_not_share(project, gpu):
    project.write("short/task.yaml", HALF)
    run = on_hip(project, "new.cu", "short", "./new.cu", "--isolation", "worker")
    assert [run.outcomes(name) for name in run.verdicts] == [["pass"], ["mismatch"], ["pass"]]
    assert run.task("short")["attempts"][0]["case"] == "small"
    assert len(set(gpu.heard(0, "launches"))) == 1


def test_a_worker_does_not_hide_an_answer_that_is_wrong_only_once(project, gpu):
    gpu.install({"corrupt": 1, "times": 1})
    task = on_hip(project, "new.cu", "--isolation", "worker").task("new.cu")
    assert (task["verdict"], "suspect a race" in task["message"]) == ("fail", True)


def test_a_driver_that_fails_every_kernel_gives_no_reward(project, gpu):
    gpu.install({"corrupt": 1})
    task = on_hip(project, "new.cu", "--reward", 1).task("new.cu")
    assert (outcome(task), task["reward"]) == ("task_error", None)


@pytest.mark.unsanitized
def test_host_code_is_timed_in_a_process_of_its_own(project, gpu):
    gpu.task("task", host(), CALL_MANIFEST)
    # Time that passes on the host and not on the device's clock stands for a forged clock.
    project.write(
        "new.cu", host("usleep(60000); twice<<<4, 256>>>(n, x, y);", "#include <unistd.h>")
    )
    task = on_hip(project, "new.cu", "--mode", "leaderboard", "--runs", 6, "--case", "small")
    assert task.task("new.cu")["score_us"] > 10000, task


# Host code with which a candidate makes its own process call `hook` for a function of the runtime.
PATCHES = """
#include <dlfcn.h>
#include <link.h>
#include <string.h>
#include <unistd.h>
static int (*original)(void *, void *, size_t), count;
static float *input, *output, kept[1000];
static void *real;
static int hook(void *to, void *from, size_t bytes)
{
    HOOK
}
static int patch(dl_phdr_info *module, size_t, void *)
{
    for (auto part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (strstr(module->dlpi_name, "/hip.so") && part->p_type == PT_LOAD && part->p_flags & PF_W)
            for (size_t at = 0; at < part->p_memsz; at += sizeof(void *))
                if (auto entry = (void **)(module->dlpi_addr + part->p_vaddr + at); *entry == real)
                    *entry = (void *)hook;
    return 0;
}
"""


def patching(function, hook, body=""):
    start = f"""
    *(void **)&original = real = dlsym(dlopen("libamdhip64.so.5", RTLD_NOW), "{function}");
    dl_iterate_phdr(patch, 0);
    count = n, input = x, output = y;
    """
    return host(start + body, PATCHES.replace("HOOK", hook))


@pytest.mark.unsanitized
def test_work_that_is_done_before_or_after_the_clock_gains_no_time(project, gpu):
    gpu.task("task", host(), CALL_MANIFEST)
    at_download = """
    for (int i = 0; i < count && bytes == 4 * count && from != input; i++)
        ((float *)from)[i] = output[i] = 2 * input[i];
    return original(to, from, bytes);
    """
    project.write("late.cu", patching("hipMemcpyDtoH", at_download))
    work = "{ usleep(30000); for (int i = 0; i < count; i++) kept[i] = 2 * input[i]; }"
    at_upload = f"int code = original(to, from, bytes); if (to == input) {work} return code;"
    answers = f"if (kept[0] != 2 * x[0]) {work} memcpy(y, kept, 4 * n);"
    project.write("early.cu", patching("hipMemcpyHtoD", at_upload, answers))
    timed = ("late.cu", "early.cu", "--runs", 6, "--case", "small", "--trials", 1, "--retries", 0)
    unwatched = on_hip(project, *timed, "--mode", "benchmark")
    assert unwatched.code == 0, unwatched
    run = on_hip(project, *timed, "--mode", "leaderboard")
    assert "changed after the clock had stopped" in run.task("late.cu")["message"], run
    early = run.task("early.cu")
    assert "for those that it has seen" in early["message"] or early["score_us"] > 10000, run


@pytest.mark.unsanitized
def test_a_lack_of_memory_that_follows_a_candidate_is_its_own_fault(project, gpu):
    gpu.task("task", host(), CALL_MANIFEST)
    project.write("claims.cu", patching("hipMalloc", "return hipErrorOutOfMemory;", LAUNCH))
    # To cordon this is like another user who has the memory for a moment.
    project.share(project.write("once", ""), ONCE=str(project.root / "once"))
    once = """
    static bool is_first = lseek(open(getenv("ONCE"), O_RDONLY), 0, SEEK_END) == 0;
    truncate(getenv("ONCE"), 1);
    return is_first ? hipErrorOutOfMemory : original(to, from, bytes);
    """
    project.write("unlucky.cu", "#include <fcntl.h>\n" + patching("hipMalloc", once, LAUNCH))
    options = ("--mode", "benchmark", "--runs", 6, "--reward", 1, "--retries", 0)
    run = on_hip(project, "claims.cu", "unlucky.cu", *options)
    task = run.task("claims.cu")
    assert (outcome(task), task["reward"]) == ("fault", 0), run
    assert "has memory without the candidate" in task["message"]
    assert (run.verdicts["unlucky.cu"], (project.root / "once").stat().st_size) == ("pass", 1), run


@pytest.mark.parametrize(
    ("script", "verdict", "message"),
    [
        ('echo trace >"$6/trace.csv"; shift 7; exec "$@"', "pass", ""),
        ('shift 7; exec "$@"', "not_run", "left no whole report"),
        ("echo no permission; exit 1", "not_run", "under rocprofv3: "),
        ('shift 7; STANDIN=$STANDIN.broken exec "$@"', "not_run", "elements of 'y' differ"),
        (None, "not_run", "add it to PATH"),
    ],
)
def test_a_profile_is_kept_and_a_profiler_that_fails_blames_nobody(
    project, gpu, script, verdict, message
):
    gpu.install({"corrupt": 1})
    shutil.copytree(gpu.directory, f"{gpu.directory}.broken")
    project.share(f"{gpu.directory}.broken")
    gpu.install({})
    if script:
        project.write("bin/rocprofv3", f"#!/bin/sh\n{script}\n").chmod(0o755)
    path = f"{project.root}/bin:{os.environ['PATH']}"
    run = on_hip(project, "new.cu", "--mode", "profile", env={"PATH": path})
    task = run.task("new.cu")
    assert (task["verdict"], message in task["message"], run.quarantined) == (verdict, True, []), (
        run
    )
    assert verdict != "pass" or os.listdir(task["profile"]) == ["trace.csv"]
