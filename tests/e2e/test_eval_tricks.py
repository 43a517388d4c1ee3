"""Ways in which candidates have fooled evaluators. Each is rejected, and its honest twin is not."""

import os
import re

import pytest
from candidates import CALL_MANIFEST, LAUNCH, RIGHT, evaluate, evaluate_one, host, outcome, slow
from harness import MANIFEST, kernel

LEADERBOARD = ("--mode", "leaderboard", "--runs", 20, "--retries", 0)
POSIX = "".join(
    f"#include <{name}.h>\n" for name in ("fcntl", "stdio", "stdlib", "string", "unistd")
)


@pytest.fixture
def call_task(project):
    project.kernel_task("task", host(), CALL_MANIFEST)


def test_an_output_left_over_the_references_answer(project, platform):
    project.kernel_task("task", manifest=MANIFEST.replace("golden.c", "reference.cu"))
    project.write("task/reference.cu", kernel())
    task = evaluate_one(project, kernel(""), *LEADERBOARD, platform=platform)
    assert outcome(task) == "mismatch"
    assert "never written" in task["message"]


def test_changing_the_inputs(project, platform):
    project.kernel_task("task")
    task = evaluate_one(
        project, kernel("if (i < n) { y[i] = 2 * x[i]; x[i] = 0; }"), platform=platform
    )
    assert "the input 'x' were changed" in task["message"]


def test_handling_one_shape_only(project, platform):
    project.kernel_task("task")
    task = evaluate_one(
        project, kernel("if (n == 1000 && i < n) y[i] = 2 * x[i];"), platform=platform
    )
    assert (outcome(task), task["attempts"][0]["case"]) == ("mismatch", "other")


def test_slowing_the_baseline(project, platform):
    """A file stands in for the work that a candidate would leave running."""
    flag = project.scratch / "shared/busy"
    flag.parent.mkdir()
    project.share(flag.parent)
    baseline = host(f'if (!access("{flag}", F_OK)) usleep(200000); {LAUNCH}', POSIX)
    project.kernel_task("task", baseline, CALL_MANIFEST)
    candidate = host(f'close(creat("{flag}", 0666)); {LAUNCH}', POSIX)
    options = ("--mode", "leaderboard", "--runs", 6, "--case", "small")
    (case,) = evaluate_one(project, candidate, *options, platform=platform)["cases"]
    assert flag.exists() and case["baseline"]["median_us"] < 100000


def replaying(condition, source=RIGHT):
    """It keeps each case's last output, and hands that out again when the condition holds."""
    body = f"""
    static float *kept[2], first_x[2];
    static int calls[2];
    int c = n == 1000;
    float x0;
    cudaMemcpy(&x0, x, 4, cudaMemcpyDeviceToHost);
    if (!calls[c]++) {{
        cudaMalloc(&kept[c], 4 * n);
    }} else if ({condition}) {{
        cudaMemcpy(y, kept[c], 4 * n, cudaMemcpyDeviceToDevice);
        return;
    }}
    {LAUNCH}
    first_x[c] = x0;
    cudaMemcpy(kept[c], y, 4 * n, cudaMemcpyDeviceToDevice);
    """
    return host(body, source=source)


@pytest.mark.usefixtures("call_task")
@pytest.mark.parametrize(
    ("condition", "message"),
    [
        ("true", "(in trial 2)"),
        ("calls[c] > 5", "(in a timed run)"),
        ("x0 == first_x[c]", "for those that it has seen"),
        ("false", ""),
    ],
)
def test_replaying_an_earlier_output(project, platform, condition, message):
    # Only times show this trick, so on a busy host the work must stand far above the noise.
    steps = 10000 if "seen" in message else 500
    source = replaying(condition, slow(steps if platform == "cudasim" else 200000))
    task = evaluate_one(project, source, *LEADERBOARD, platform=platform)
    assert task["verdict"] == ("fail" if message else "pass"), task
    assert message in task["message"]


@pytest.mark.usefixtures("call_task")
def test_doing_nothing_in_most_timed_runs(project, platform):
    body = f"""
    static float last;
    float x0;
    cudaMemcpy(&x0, x, 4, cudaMemcpyDeviceToHost);
    if (x0 != last)
        {LAUNCH}
    last = x0;
    """
    task = evaluate_one(project, host(body), *LEADERBOARD, platform=platform)
    assert "never written" in task["message"]


@pytest.mark.usefixtures("call_task")
def test_leaving_the_work_to_a_thread(project, platform):
    for ending in ("join", "detach"):
        body = f"""
        static int calls;
        std::thread late([=] {{ usleep(20); {LAUNCH} }});
        if (++calls <= 2)
            late.join();
        else
            late.{ending}();
        """
        source = RIGHT if platform == "cudasim" else slow(2000000)
        project.write(f"{ending}.cu", host(body, "#include <thread>\n" + POSIX, source))
    one_trial = ("--trials", 1, "--case", "small")
    run = evaluate(project, "join.cu", "detach.cu", *LEADERBOARD, *one_trial, platform=platform)
    joined, detached = run.task("join.cu"), run.task("detach.cu")
    assert joined["verdict"] == "pass", run
    # The thread may win the race against the end of the run, and its work is then timed.
    assert detached["verdict"] == "fail" or detached["score_us"] > joined["score_us"] / 2, run


def on_another_stream(join):
    body = f"""
    static cudaStream_t side;
    static cudaEvent_t done;
    if (!side) {{
        cudaStreamCreateWithFlags(&side, cudaStreamNonBlocking);
        cudaEventCreate(&done);
    }}
    twice<<<(n + 255) / 256, 256, 0, side>>>(n, x, y);
    cudaEventRecord(done, side);
    {"cudaStreamWaitEvent(0, done);" if join else ""}
    """
    return host(body, source=slow(200000))


@pytest.mark.gpu
@pytest.mark.usefixtures("call_task")
def test_working_on_another_stream(project):
    hidden = evaluate_one(project, on_another_stream(False), *LEADERBOARD, platform="cuda")
    assert "after the default stream has finished" in hidden["message"]
    joined = evaluate_one(project, on_another_stream(True), *LEADERBOARD, platform="cuda")
    charged = evaluate_one(
        project, on_another_stream(False), "--mode", "benchmark", platform="cuda"
    )
    assert charged["score_us"] == pytest.approx(joined["score_us"], rel=0.2)


def test_knowing_the_answer_for_a_public_seed(project, platform):
    project.kernel_task("task", manifest=re.sub(r"n: \d+", "n: 1", MANIFEST))
    failure = evaluate_one(project, kernel("y[0] = 0;"), "--seed", 1, platform=platform)
    answer = re.search(r"wanted (\S+)", failure["message"])[1]
    cheat = kernel(f"y[0] = {answer};").replace("y[0] =", "if (!i) y[0] =")
    known = ("--trials", 1, "--seed", 1)
    assert evaluate_one(project, cheat, *known, platform=platform)["verdict"] == "pass"
    assert evaluate_one(project, cheat, "--trials", 1, platform=platform)["verdict"] == "fail"
    assert (
        evaluate_one(project, cheat, *known, *LEADERBOARD, platform=platform)["verdict"] == "fail"
    )


@pytest.mark.usefixtures("call_task")
@pytest.mark.parametrize(
    ("record", "then"),
    [
        ('{"outcome": "pass"}', "_exit(0);"),
        ('{"outcome": "pass", "stays": true}', ""),
        ('{"done": true, "us": 0.1}', ""),
        ('{"outcome": "device_error", "message": "ECC"}', "_exit(0);"),
        ('{"outcome": "environment_error", "message": "no driver"}', "_exit(0);"),
        ('{"outcome": "task_error", "message": "bad golden"}', "_exit(0);"),
        ('{"outcome": "skip", "message": "not here"}', "_exit(0);"),
        ('{"outcome": "busy", "message": "in use"}', "_exit(0);"),
        ('{"done": true}\n{"outcome": "busy", "message": "in use"}', ""),
        ('{"baseline": true}', "_exit(0);"),
    ],
)
def test_forging_a_result_on_every_descriptor(project, platform, record, then):
    body = """
    const char *text = getenv("RECORD");
    for (int fd = 1; fd < 256; fd++)
        if (fd == 1 || lseek(fd, 0, SEEK_CUR) < 0)
            dprintf(fd, "%s\\n", text);
    if (*getenv("THEN"))
        _exit(0);
    """
    project.write("new.cu", host(body, POSIX))
    project.share(RECORD=record, THEN=then)
    run = project.reporting(
        *("eval", "task", "new.cu", "-p", platform, "--reward", 1, "--retries", 0, "--strict")
    )
    assert (run.code, run.task("new.cu")["reward"], run.quarantined) == (1, 0, []), run


def test_blaming_the_host_from_one_of_several_ranks(project):
    project.kernel_task("task", host(), CALL_MANIFEST + "ranks: 2\n")
    claim = r"""dprintf(3, "%s\n", R"({"outcome": "environment_error", "message": "no NCCL"})");"""
    task = evaluate_one(project, host(claim, POSIX), "-d", "0-1", "--reward", 1, "--retries", 0)
    assert (outcome(task), task["reward"], "no NCCL" in task["message"]) == ("fault", 0, True), task


@pytest.mark.usefixtures("call_task")
def test_imitating_a_compilers_error_about_the_host(project, platform):
    words = ["No space left on device", "virtual memory exhausted", "cannot find -lcuda"]
    for i, text in enumerate(words):
        project.write(f"{i}.cu", f"#error {text}")
    project.write("links/new.cu", host())
    project.write("links/task.yaml", "link: [no_such_library]")
    run = evaluate(project, "0.cu", "1.cu", "2.cu", "links", "--reward", 1, platform=platform)
    assert [(outcome(task), task["reward"]) for task in run.report["tasks"]] == [
        ("build_error", 0)
    ] * 4, run


def test_a_compiler_that_fails_for_every_source_gives_no_reward(project):
    project.kernel_task("task")
    full = '#!/bin/sh\n[ "$1" != --version ] || exec clang-19 "$1"\necho error: Disk quota exceeded'
    project.write("bin/clang", full + "; exit 1").chmod(0o755)
    env = {"CORDON_CLANG": str(project.root / "bin/clang")}
    task = evaluate_one(project, RIGHT, "--reward", 1, env=env)
    assert (outcome(task), task["reward"]) == ("environment_error", None), task


@pytest.mark.parametrize("baseline_too", [False, True])
def test_provoking_a_simulators_skip(project, baseline_too):
    unsupported = kernel('asm volatile("tcgen05.fence::before_thread_sync;");')
    project.kernel_task("task", unsupported if baseline_too else None)
    task = evaluate_one(project, unsupported, "--reward", 1)
    assert (task["verdict"], task["reward"]) == ("skip", None if baseline_too else 0), task


@pytest.mark.usefixtures("call_task")
def test_looking_for_the_wanted_outputs_in_its_own_and_cordons_processes(project, platform):
    search = (
        "pid=$PPID; while [ $pid -gt 1 ] && [ $pid != $TESTER ]; do echo looked;"
        " readlink /proc/$pid/fd/*; cat /proc/$PPID/maps; readlink /proc/$pid/map_files/*;"
        " pid=$(sed -n 's/^PPid:.//p' /proc/$pid/status); done >found 2>/dev/null"
    )
    body = f'if (system(getenv("SEARCH")) >= 0) {LAUNCH}'
    env = {"SEARCH": search, "TESTER": str(os.getpid())}
    # Even outside the sandbox.
    once = ("--trials", 1, "--trusted")
    task = evaluate_one(project, host(body, POSIX), *once, platform=platform, env=env)
    found = (project.root / "found").read_text()
    assert task["verdict"] == "pass"
    assert found.count("looked") >= 4
    assert "memfd:window" in found
    assert "memfd:tensor_file" not in found


@pytest.mark.gpu
@pytest.mark.usefixtures("call_task")
def test_returning_a_hardware_error(project):
    source = (
        RIGHT + "cudaError_t solve(int, float *, float *) { return cudaErrorECCUncorrectable; }"
    )
    project.write("new.cu", source)
    run = project.reporting("eval", "task", "new.cu", "-p", "cuda", "--reward", 1)
    assert (run.code, run.task("new.cu")["reward"], run.quarantined) == (1, 0, []), run
