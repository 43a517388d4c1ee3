"""`cordon submit` against a real Slurm, whose nodes have the stand-in driver's GPUs."""

import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest
from cluster import NODES, Cluster
from harness import wait_for
from standins import Host, uuid_of

heavy = pytest.mark.unsanitized


@pytest.fixture
def cluster(project, request):
    made = Cluster()
    try:
        made.start(getattr(request, "param", NODES))
        theirs = ("SLURM", "SBATCH_")
        project.env = {k: v for k, v in project.env.items() if not k.startswith(theirs)} | made.env
        yield made
    finally:
        made.stop()


def install_gpus(project, **faults):
    host = Host(project, "libcuda.so.1")
    top = host.directory
    for number, node in enumerate(NODES):
        host.directory = top / node
        host.directory.mkdir()
        host.install(*({"uuid": uuid_of(2 * number + i)} | faults.get(node, {}) for i in (0, 1)))


def start(project, *arguments, platform="cudasim"):
    report = project.scratch / "report.json"
    return project.start("submit", "-p", platform, "--json", report, *arguments), report


def submit(project, *arguments, **options):
    return project.finish(*start(project, *arguments, **options))


def nodes_of(task):
    return [attempt["device"].split(":")[0] for attempt in task["attempts"]]


def has_begun(project, *names):
    return all((project.root / name / "begun").exists() for name in names)


@heavy
def test_a_clean_run_is_one_job_array_with_gpus_and_one_report(project, cluster):
    install_gpus(project)
    for i in range(7):
        project.shell_task(f"t{i}", "echo on $SLURMD_NODENAME")
    project.shell_task("wide", "true", devices=2)
    project.env["SQUEUE_PARTITION"] = "closed"  # a user's default, which must not hide the jobs
    run = submit(project, "--shards", 2, "--out", "results", "--junit=all.xml", platform="cuda")
    assert run.code == 0, run
    assert run.verdicts == {f"t{i}": "pass" for i in range(7)} | {"wide": "pass"}
    assert cluster.jobs("%F", "%K", "%T", "%b") == [
        ("1", index, "COMPLETED", "gres:gpu:2") for index in "12"
    ]
    assert {(device["id"], device["uuid"]) for device in run.report["devices"]} == {
        (f"{node}:{i}", uuid_of(2 * number + i))
        for number, node in enumerate(NODES)
        for i in (0, 1)
    }
    for task in (run.task(f"t{i}") for i in range(7)):
        assert Path(task["attempts"][0]["log"]).read_text() == f"on {nodes_of(task)[0]}\n"
    assert len(ElementTree.parse(project.root / "all.xml").findall(".//testcase")) == 8
    assert "shard 2/2 has ended" in run.err
    assert run.out.count("8 passed") == 1
    assert project.reporting("report", "results").report == run.report


@heavy
def test_a_failure_is_not_sent_again_and_arguments_arrive_as_they_are(project, cluster):
    odd = "a 'b' \"c\" $(touch pwned) `touch pwned` ;%j\\ #\n*"
    project.root = project.root.rename(project.scratch / "it's $HOME %a")
    project.shell_task("wanted", "exit 1", tags=[odd])
    project.shell_task("also", "true", tags=["--out"])
    project.shell_task("unwanted", "true", tags=["a"])
    run = submit(
        project, "--tag", odd, "--tag", "--out", "--tag", "", "--retries=0", "-t5", "--shards=9"
    )
    assert (run.code, run.verdicts) == (1, {"wanted": "fail", "also": "pass"}), run
    assert run.outcomes("wanted") == ["crash"]
    assert cluster.jobs("%K", "%b") == [("1", "N/A"), ("2", "N/A")]
    assert not list(project.scratch.rglob("pwned"))


@heavy
def test_what_a_killed_node_left_undone_runs_on_another(project, cluster):
    project.shell_task("a", "echo $SLURMD_NODENAME >> runs")
    project.shell_task(
        "b", "test -e begun && exit; echo $SLURMD_NODENAME > n; mv n begun; sleep 99"
    )
    project.shell_task("c", "true")
    process, report = start(project, "--shards", 1, "-d", 0, "--out", "results")
    wait_for(lambda: has_begun(project, "b"))
    wait_for(lambda: project.reporting("report", "results").verdicts["a"] == "pass")
    dead = (project.root / "b/begun").read_text().strip()
    (other,) = set(NODES) - {dead}
    on_node = f"SLURMD_NODENAME={dead}".encode()
    cluster.cut_power(dead, [pid for pid in project.processes() if on_node in environment(pid)])
    run = project.finish(process, report)
    assert (run.code, set(run.verdicts.values())) == (0, {"pass"}), run
    assert run.outcomes("b") == ["interrupted", "pass"]
    assert nodes_of(run.task("b")) == [dead, other]
    assert (project.root / "a/runs").read_text() == f"{dead}\n"
    assert f"Shard 1/1 did not finish on {dead}: the node failed. It was sent again." in run.out
    assert "[1/3] 0 failed" in run.err


def environment(pid):
    try:
        return Path(f"/proc/{pid}/environ").read_bytes().split(b"\0")
    except OSError:
        return []


def test_a_node_whose_devices_all_fail_loses_its_shard_to_another(project, cluster):
    install_gpus(project, n1={"error": 214, "probe_too": 1})
    for i in range(4):
        project.shell_task(f"t{i}", "true")
    run = submit(project, "--shards", 2, "--gpus", 2, "--sbatch=--exclusive", platform="cuda")
    assert (run.code, list(run.verdicts.values())) == (0, ["pass"] * 4), run
    assert all(nodes_of(task) == ["n2"] for task in run.report["tasks"])
    assert run.quarantined == ["n1:0", "n1:1"]
    assert [device["id"] for device in run.report["devices"]].count("n2:0") == 1
    assert ("n2", "n1") in cluster.jobs("%N", "%x")
    assert "did not finish on n1" in run.out


@heavy
def test_with_no_good_node_left_it_is_exit_3_and_an_excluded_node_stays_so(project, cluster):
    install_gpus(project, n1={"error": 214, "probe_too": 1})
    project.shell_task("t", "true")
    run = submit(project, "--sbatch=--exclude=n2", platform="cuda")
    assert (run.code, run.verdicts) == (3, {"t": "not_run"}), run
    assert "No other node took it" in run.out
    assert [node for (node,) in cluster.jobs("%N") if node] == ["n1"]


@heavy
@pytest.mark.parametrize("cluster", [("n1", "n2", "n3", "n4")], indirect=True)
def test_a_shard_that_kills_every_job_is_tried_three_times(project, cluster):
    project.shell_task("t", "kill -KILL $SLURM_TASK_PID; sleep 99")
    run = submit(project)
    assert (run.code, run.outcomes("t")) == (3, ["interrupted"] * 3), run
    assert len(set(cluster.jobs("%N"))) == len(cluster.jobs("%N")) == 3
    assert "That was the last of 3 tries" in run.out


@heavy
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_cancels_running_and_waiting_jobs_and_no_others(project, cluster, number):
    for name in "abc":
        project.shell_task(name, "touch begun; sleep 99")
    cluster.say("sbatch", "--hold", "--wrap=true")
    process, report = start(project, "--shards", 3, "--sbatch=--exclusive")
    wait_for(lambda: has_begun(project, "a", "b"))
    process.send_signal(number)
    run = project.finish(process, report)
    assert (run.code, set(run.verdicts.values())) == (128 + number, {"not_run"}), run
    assert run.report["exit_code"] == run.code
    assert [run.outcomes(name) for name in "abc"] == [["interrupted"], ["interrupted"], []]
    wait_for(lambda: cluster.jobs("%T") == [("PENDING",)] + [("CANCELLED",)] * 3)
    wait_for(lambda: not project.processes())


@heavy
def test_jobs_that_cannot_be_cancelled_are_named(project, cluster):
    project.shell_task("t", "true")
    process, report = start(project, "--sbatch=--partition=closed")
    wait_for(lambda: cluster.jobs("%j"))
    ((name,),) = cluster.jobs("%j")
    cluster.daemons["controller"].send_signal(signal.SIGSTOP)
    process.send_signal(signal.SIGINT)
    run = project.finish(process, report)
    assert run.code == 130 and f"End them with `scancel --name {name}`" in run.out, run


@heavy
def test_a_job_that_somebody_cancels_is_not_sent_again(project, cluster):
    project.shell_task("t", "touch begun; sleep 99")
    process, report = start(project)
    wait_for(lambda: has_begun(project, "t"))
    cluster.say("scancel", "1")
    run = project.finish(process, report)
    assert (run.code, cluster.jobs("%T")) == (3, [("CANCELLED",)]), run


@heavy
def test_the_deadline_covers_the_queue_and_a_refusal_is_quoted(project, cluster):
    project.shell_task("t", "true")
    (project.scratch / "report.json").write_text('{"exit_code": 0}')
    run = submit(project, "--sbatch=--partition=nowhere")
    assert run.code == 2 and "invalid partition" in run.err and not run.report, run
    run = submit(project, "--sbatch=--partition=closed", "--deadline", 2)
    assert (run.code, run.verdicts) == (3, {"t": "not_run"}), run
    assert cluster.jobs("%T") == [("CANCELLED",)]
    assert "The jobs were cancelled: the run reached its deadline." in run.out


@heavy
@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_resume_watches_live_jobs_and_sends_again_what_ended_ones_left(project, cluster, number):
    project.shell_task("a", "echo ran >> runs")
    project.shell_task("b", "echo ran >> runs; touch begun; until [ -e go ]; do sleep 0.05; done")
    process, report = start(project, "--shards", 2, "--out", "results")
    wait_for(lambda: has_begun(project, "b") and ("COMPLETED",) in cluster.jobs("%T"))
    process.send_signal(number)
    project.finish(process)
    assert "`cordon submit --resume`" in project.cordon("run", "--resume", "results").err
    manifest = project.root / "a/task.yaml"
    manifest.write_text(manifest.read_text() + "\n")
    assert "sources differ" in project.cordon("submit", "--resume", "results").err
    manifest.write_text(manifest.read_text().strip())

    process = project.start("submit", "--resume", project.root / "results", cwd=project.scratch)
    assert any("shard 2/2 runs on" in line for line in process.stderr)
    wait_for(lambda: number == signal.SIGKILL or (project.root / "b/runs").stat().st_size > 4)
    project.write("b/go", "")
    run = project.finish(process, report)
    assert (run.code, run.verdicts) == (0, {"a": "pass", "b": "pass"}), run
    runs = [len((project.root / name / "runs").read_text().split()) for name in "ab"]
    assert runs == [1, 1 if number == signal.SIGKILL else 2]
    assert len(cluster.jobs("%T")) == sum(runs)


@heavy
def test_a_task_that_vanishes_while_its_job_waits_is_not_lost(project, cluster):
    project.shell_task("kept", "true")
    project.shell_task("gone", "true")
    process, report = start(project, "--shards", 1, "--sbatch=-pclosed", "--sbatch=-xn2")
    wait_for(lambda: cluster.jobs("%T"))
    (project.root / "gone/task.yaml").unlink()
    cluster.say("scontrol", "update", "partition=closed", "state=up")
    run = project.finish(process, report)
    assert (run.code, run.verdicts["gone"]) == (3, "not_run"), run
    assert "gone on cudasim was submitted, but is not in the project here" in run.out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "sbatch is not on PATH"),
        (["--shard", "1/2"], "give their number with --shards"),
        (["--resume", "results", "--all"], "with the shards and options that it had"),
        (["--sbatch", "gpu"], "'gpu' is not an option"),
        (["--shards", "1001"], "from 1 to 1000"),
    ],
)
def test_what_cannot_be_submitted_is_refused(project, arguments, message):
    project.shell_task("t", "true")
    run = project.cordon("submit", *arguments, env={"PATH": str(project.root)})
    assert run.code == 2 and message in run.err


@pytest.mark.parametrize("own", ["--gpus-per-node=2", "--gpus=2", "-G2", "--partition=gpu"])
def test_a_users_own_request_for_gpus_replaces_ours(project, own):
    project.shell_task("t", "true")
    project.write("bin/sbatch", f'#!/bin/sh\necho "$@" > {project.root}/words\nexit 1\n')
    (project.root / "bin/sbatch").chmod(0o755)
    path = f"{project.root}/bin:{project.env['PATH']}"
    project.cordon("submit", "-p", "cuda", f"--sbatch={own}", env={"PATH": path})
    words = (project.root / "words").read_text().split()
    assert own in words
    assert ("--gres=gpu:1" in words) == (own == "--partition=gpu")


@heavy
def test_a_suite_runs_the_tests_that_the_nodes_collect(project, cluster):
    install_gpus(project)
    head = "import os, pytest\nHAS_GPU = os.environ['CORDON_PLATFORM'] == 'cuda'\n"
    project.write("tests/test_a.py", head + "def test_a(): pass\ndef test_b(): pass\n")
    needs_gpu = "if not HAS_GPU: pytest.skip('no GPU', allow_module_level=True)\n"
    project.write("tests/test_gpu.py", head + needs_gpu + "def test_gpu(): assert False\n")
    here = project.reporting("list", "--pytest", "tests", "-p", "cuda").report["tasks"]
    assert "tests/test_gpu.py" in {task["name"] for task in here}
    run = submit(project, "--pytest", "tests", "--shards", 2, platform="cuda")
    wanted = {"a.py::test_a": "pass", "a.py::test_b": "pass", "gpu.py::test_gpu": "fail"}
    assert run.verdicts == {f"tests/test_{name}": wanted[name] for name in wanted}, run
    assert run.code == 1
