"""`cordon eval` on a stand-in AMD GPU. It runs y = 2 * x whatever the source says, so a candidate
is wrong when it passes too small an n; and its clock gives each launch a set time."""

import os
import shutil

import pytest
from candidates import CALL_MANIFEST, RIGHT, evaluate, host, outcome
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


# It answers at once, and has patched its process to do the work when the outputs are fetched.
PATCHES = """
#include <dlfcn.h>
#include <link.h>
#include <string.h>
static int (*fetch)(void *, void *, size_t), count;
static float *input, *output;
static void *real;
static int fetch_late(void *to, void *from, size_t bytes)
{
    if (count && bytes == 4 * count && from != input) {
        for (int i = 0; i < count; i++)
            ((float *)from)[i] = output[i] = 2 * input[i];
    }
    return fetch(to, from, bytes);
}
static int patch(dl_phdr_info *module, size_t, void *)
{
    for (auto part = module->dlpi_phdr; part < module->dlpi_phdr + module->dlpi_phnum; part++)
        if (strstr(module->dlpi_name, "/hip.so") && part->p_type == PT_LOAD && part->p_flags & PF_W)
            for (size_t at = 0; at < part->p_memsz; at += sizeof(void *))
                if (auto entry = (void **)(module->dlpi_addr + part->p_vaddr + at); *entry == real)
                    *entry = (void *)fetch_late;
    return 0;
}
"""
DELAYS = """
*(void **)&fetch = real = dlsym(dlopen("libamdhip64.so.5", RTLD_NOW), "hipMemcpyDtoH");
dl_iterate_phdr(patch, 0);
count = n, input = x, output = y;
"""


@pytest.mark.unsanitized
def test_work_that_waits_until_the_outputs_are_fetched_gains_no_time(project, gpu):
    gpu.task("task", host(), CALL_MANIFEST)
    project.write("new.cu", host(DELAYS, PATCHES))
    timed = ("--runs", 6, "--case", "small", "--trials", 1, "--retries", 0)
    unwatched = on_hip(project, "new.cu", "--mode", "benchmark", *timed)
    assert unwatched.code == 0, unwatched
    task = on_hip(project, "new.cu", "--mode", "leaderboard", *timed).task("new.cu")
    assert "changed after the clock had stopped" in task["message"], task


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
