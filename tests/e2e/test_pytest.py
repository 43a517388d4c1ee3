"""`cordon run --pytest`: each test gets plain pytest's result, and is blamed on its own."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
from xml.etree import ElementTree

import pytest
from harness import wait_for
from test_history import sql
from test_python import PYTHON
from upstreams import Upstream

HEAD = "import ctypes, os, sys, time, pytest\nDEVICES = os.environ.get('CORDON_DEVICE', '0,1')\n"


def write(project, name, source):
    project.write(f"tests/{name}.py", HEAD + textwrap.dedent(source))


def run(project, *arguments, devices="0-1", after=(), **options):
    report = project.scratch / "report.json"
    words = ["run", "--pytest", "tests", "-d", devices, "--json", report, *arguments, "--", *after]
    return project.finish(project.start(*words, **options), report)


def short(verdicts):
    return {name.rpartition("::")[2]: verdict for name, verdict in verdicts.items()}


def plain_verdicts(project):
    command = [sys.executable, "-m", "pytest", "--junit-xml=plain.xml", "tests"]
    subprocess.run(command, cwd=project.root, capture_output=True, check=False)
    verdicts = {}
    for case in ElementTree.parse(project.root / "plain.xml").iter("testcase"):
        tags = {child.tag for child in case}
        verdict = "fail" if tags & {"failure", "error"} else "skip" if "skipped" in tags else "pass"
        verdicts[case.get("name")] = min(verdict, verdicts.get(case.get("name"), verdict))
    return verdicts


EVERY_RESULT = """
    import unittest
    @pytest.fixture
    def bad_setup(): raise RuntimeError("no data")
    @pytest.fixture
    def bad_teardown():
        yield
        raise RuntimeError("still open")
    @pytest.fixture(scope="module")
    def bad_at_the_end():
        yield
        raise RuntimeError("leaked")
    def test_passes(tmp_path, bad_at_the_end): assert tmp_path.exists()
    def test_fails(): print("my output"); assert 1 + 1 == 3
    @pytest.mark.parametrize("word", {"a b", "ü", "[*]"})
    def test_ids(word): assert word != "[*]"
    def test_setup(bad_setup): pass
    def test_teardown(bad_teardown): pass
    @pytest.mark.skip(reason="not today")
    def test_skips(): pass
    def test_skips_itself(): pytest.skip("no reason")
    @pytest.mark.xfail
    def test_xfails(): assert False
    @pytest.mark.xfail
    def test_xpasses(): pass
    @pytest.mark.xfail(strict=True)
    def test_xpasses_strictly(): pass
    @pytest.mark.timeout(0.1)
    def test_too_slow(): time.sleep(300)
    class TestOld(unittest.TestCase):
        def test_unittest(self): self.assertEqual(1, 1)
    def test_last(): pass
"""


def test_every_result_is_plain_pytests(project):
    write(project, "test_all", EVERY_RESULT)
    result = run(project, "--out", "out", "--per-device", "1", devices="0")
    assert (result.code, short(result.verdicts)) == (1, plain_verdicts(project)), result
    assert set(result.verdicts.values()) == {"pass", "fail", "skip"}
    failure = result.task("tests/test_all.py::test_fails")
    assert failure["message"].startswith("tests/test_all.py:16: assert")
    assert "my output" in (project.root / "out" / failure["attempts"][0]["log"]).read_text()
    assert "the set-up failed" in result.task("tests/test_all.py::test_setup")["message"]
    assert result.outcomes("tests/test_all.py::test_too_slow")[0] == "timeout"
    assert "5 passed, 3 skipped" in result.out
    assert "test_unittest" not in result.out

    odd = result.task("tests/test_all.py::test_ids[[*]]")
    again = project.reporting(*shlex.split(odd["reproduce"])[1:])
    assert again.verdicts == {odd["name"]: "fail"}


def test_a_file_that_fails_or_skips_on_import_is_one_test(project):
    write(project, "test_broken", "import no_such_module")
    write(project, "test_optional", "pytest.importorskip('no_such_module')")
    write(project, "test_good", "def test_good(): pass")
    result = run(project)
    wanted = {"tests/test_broken.py": "fail", "tests/test_optional.py": "skip", "test_good": "pass"}
    assert short(result.verdicts) == wanted
    assert "No module named 'no_such_module'" in result.task("tests/test_broken.py")["message"]


def test_a_crash_and_a_hang_fail_alone_and_with_their_stacks(project):
    source = """
        def test_before(): pass
        def test_segfault(): ctypes.string_at(0)
        def test_between(): pass
        def test_hang(): ctypes.PyDLL(None).pause()
        def test_after(): pass
    """
    write(project, "test_a", source)
    result = run(project, "-t", "2", devices="0")
    failed = [name for name, verdict in short(result.verdicts).items() if verdict != "pass"]
    assert (failed, result.quarantined) == (["test_segfault", "test_hang"], []), result
    assert "line 5 in test_segfault" in result.task("tests/test_a.py::test_segfault")["detail"]
    assert "line 7 in test_hang" in result.task("tests/test_a.py::test_hang")["detail"]


@pytest.mark.gpu
def test_an_illegal_access_is_the_fault_of_the_test_that_made_it(project):
    pytest.importorskip("torch")
    source = """
        import torch
        def test_before(): assert torch.ones(4, device="cuda").sum() == 4
        def test_illegal(): torch.ones(4, device="cuda")[torch.tensor([1 << 30], device="cuda")]
        def test_after(): assert torch.ones(4, device="cuda").sum() == 4
    """
    write(project, "test_a", source)
    result = run(project, "-p", "cuda", devices="0")
    wanted = {"test_before": "pass", "test_illegal": "fail", "test_after": "pass"}
    assert (short(result.verdicts), result.quarantined) == (wanted, []), result
    assert result.outcomes("tests/test_a.py::test_illegal")[0] == "fault"


def test_a_test_that_skips_for_lack_of_devices_gets_them_all(project):
    source = """
        @pytest.mark.skipif(len(DEVICES) < 3, reason="needs two GPUs")
        def test_marked(): assert False
        def test_inside():
            if len(DEVICES) < 3: pytest.skip("needs two GPUs")
        @pytest.mark.parametrize("rank", range(len(DEVICES.split(","))))
        def test_each(rank): pass
    """
    write(project, "test_a", source)
    wanted = {"test_marked": "fail", "test_inside": "pass", "test_each[0]": "pass"}
    assert short(run(project).verdicts) == wanted | {"test_each[1]": "pass"}
    alone = run(project, "-k", "*marked", devices="0")
    assert (list(alone.verdicts.values()), alone.code != 0) == (["skip"], True)


POLLUTED = """
    STATE = []
    def test_one(): pass
    def test_polluter(): STATE.append(1)
    def test_two(): pass
    def test_three(): pass
    def test_victim(): assert not STATE
"""


def test_a_test_that_an_earlier_one_breaks_is_reported_with_that_one(project):
    write(project, "test_a", POLLUTED)
    result = run(project, devices="0")
    victim = result.task("tests/test_a.py::test_victim")
    assert victim["verdict"] == "fail"
    assert "passes alone, but fails after tests/test_a.py::test_polluter" in victim["message"]


def test_a_test_that_needs_the_earlier_ones_of_its_file_passes_wherever_it_lands(project):
    write(project, "test_a", POLLUTED.replace("not STATE", "STATE"))
    result = run(project, "-k", "*victim")
    assert (result.code, short(result.verdicts)) == (0, {"test_victim": "pass"}), result
    assert "passes only after the earlier tests of its file" in result.out


def test_a_session_fixture_that_fails_in_its_teardown_fails_the_run(project):
    source = """
        @pytest.fixture(scope="session")
        def server():
            yield
            raise RuntimeError("it would not stop")
        def test_a(server): pass
    """
    write(project, "test_a", source)
    result = run(project)
    assert result.code == 1
    assert "it would not stop" in result.task("tests/test_a.py::test_a")["message"]


def test_a_resume_after_a_kill_does_not_skip_that_teardown(project):
    source = """
        @pytest.fixture(scope="session")
        def server():
            yield
            raise RuntimeError("leaked")
        def test_a(server): pass
        def test_b():
            if "HANGS" in os.environ:
                open(os.environ["HANGS"], "w").close()
                time.sleep(300)
    """
    write(project, "test_a", source)
    hangs, out = project.scratch / "hangs", project.scratch / "out"
    words = ["run", "--pytest", "tests", "-d", "0", "--per-device", "1", "--out", out]
    process = project.start(*words, env={"HANGS": os.fspath(hangs)})
    wait_for(hangs.exists)
    process.kill()
    project.finish(process)
    resumed = project.finish(project.start("run", "--resume", out))
    assert resumed.code == 1 and "leaked" in resumed.out, resumed


def test_a_list_leaves_no_temporary_file(project):
    write(project, "test_a", "def test_a(): pass")
    env = {"TMPDIR": os.fspath(project.scratch)}
    listed = project.finish(project.start("list", "--pytest", "tests", env=env))
    assert "test_a" in listed.out and not list(project.scratch.glob("cordon-*"))


def test_only_a_flaky_marker_keeps_a_flaky_test_green(project):
    source = """
        @pytest.mark.flaky(reruns=2)
        def test_marked(): assert os.path.exists("a") or open("a", "w").close()
        def test_unmarked(): assert os.path.exists("b") or open("b", "w").close()
    """
    write(project, "test_a", source)
    marked = run(project, "--tag", "flaky")
    assert (marked.code, short(marked.verdicts)) == (0, {"test_marked": "flaky"}), marked
    assert run(project, "-k", "*unmarked").code == 1


def test_a_test_that_lacks_memory_in_company_runs_alone_from_then_on(project):
    source = """
        HELD = []
        def test_small(): HELD.append(1)
        def test_large():
            if HELD: raise RuntimeError("CUDA out of memory")
        def test_too_large(): raise RuntimeError("CUDA out of memory")
    """
    write(project, "test_a", source)
    wanted = {"test_small": "pass", "test_large": "pass", "test_too_large": "fail"}
    first, second = run(project, devices="0"), run(project, devices="0")
    assert short(first.verdicts) == short(second.verdicts) == wanted, first
    assert first.outcomes("tests/test_a.py::test_large") == ["interrupted", "pass"]
    assert second.outcomes("tests/test_a.py::test_large") == ["pass"]


def test_a_long_file_is_shared_out_and_a_bad_device_fails_no_test(project):
    write(project, "test_a", "@pytest.mark.parametrize('n', range(200))\ndef test_n(n): pass")
    result = run(project, "--sim-fault", "1:ecc,after=3", devices="0-2")
    assert (set(result.verdicts.values()), result.quarantined) == ({"pass"}, ["1"]), result
    assert len(result.verdicts) == 200


def test_idle_workers_end_while_the_last_test_runs(project):
    write(
        project,
        "test_a",
        "def test_a(request): request.config.add_cleanup(lambda: os.mkdir('ended'))",
    )
    source = """
        def test_b():
            while not os.path.exists("ended"): time.sleep(0.01)
    """
    write(project, "test_b", source)
    assert run(project, "--per-device", "2", "-t", "60", "--retries", "0", devices="0").code == 0


def test_a_long_test_does_not_wait_for_the_rest_of_its_file(project):
    source = """
        @pytest.mark.parametrize("n", range(8))
        def test_NAME(n): print(f"NAME{n}", file=open("order", "a"))
    """
    for name in "ab":
        write(project, f"test_{name}", source.replace("NAME", name))
    run(project)
    sql(
        project,
        "UPDATE tasks SET microseconds = 3e6 * (name GLOB '*_a*') + 9e6 * (name GLOB '*b?6?')",
    )
    order = project.write("order", "")
    assert run(project, "--per-device", "1", devices="0").code == 0
    assert order.read_text().split().index("b6") < 2


def test_failed_shards_and_pytests_own_arguments_select(project):
    write(project, "test_a", "@pytest.mark.parametrize('n', range(6))\ndef test_n(n): assert n")
    project.write("pytest.ini", "[pytest]\naddopts = -n 2\n")
    shares = [run(project, "--shard", f"{i}/2").verdicts for i in (1, 2)]
    assert len(shares[0]) + len(shares[1]) == len(shares[0] | shares[1]) == 6
    assert short(run(project, "--failed").verdicts) == {"test_n[0]": "fail"}
    assert short(run(project, after=["-k", "5"]).verdicts) == {"test_n[5]": "pass"}


def test_a_mistake_in_pytests_arguments_is_shown(project):
    write(project, "test_a", "def test_a(): pass")
    result = run(project, after=["--no-such-option"])
    assert (result.code, result.outcomes("pytest's collection")) == (1, ["task_error"]), result
    assert "unrecognized arguments: --no-such-option" in result.out


def test_coverage_is_combined_and_survives_a_crash(project):
    project.write("lib.py", "def early():\n    return 1\ndef late():\n    return 2\n")
    source = """
        import lib
        def test_early(): lib.early()
        def test_crash(): os.abort()
    """
    write(project, "test_a", source)
    result = run(project, after=["--cov=lib", "--cov-fail-under=80", "--cov-report=xml"])
    assert "the coverage is 75.00%, which is below 80%" in result.task("coverage")["message"]
    assert ElementTree.parse(project.root / "coverage.xml").getroot().get("lines-covered") == "3"


def test_installed_modules_load_once_unless_a_fork_cannot_have_them(project):
    note = "import os\nprint(__name__, file=open('loads', 'a'))\n"
    project.write("site-packages/heavy.py", note + "MODE = dict(os.environ).get('MODE')")
    project.write(
        "site-packages/masked.py", note + "import heavy\nMINE = os.environ.get('CORDON_DEVICE')"
    )
    source = """
        os.environ["MODE"] = "%s"
        import masked, heavy
        def test_a(): assert (heavy.MODE, masked.MINE) == (os.environ["MODE"], DEVICES)
    """
    env = {"PYTHONPATH": os.fspath(project.root / "site-packages")}
    for mode in ("first", "second"):
        write(project, "test_a", source % mode)
        write(project, "test_b", source % mode)
        assert run(project, env=env).code == 0
        (project.root / "loads").unlink()
        assert run(project, env=env).code == 0
        loads = (project.root / "loads").read_text().split()
        assert (loads.count("heavy"), loads.count("masked")) == (1, 3)


def test_changed_skips_only_the_tests_that_no_change_can_reach(project):
    project.write("one.py", "import os\nN = int(os.environ.get('SIZE', 1))")
    project.write("two.py", "N = 1")
    project.write("fixtures.py", "")
    project.write("tests/conftest.py", "import fixtures")
    project.write("../elsewhere/far.py", "")
    write(project, "test_a", "import one\ndef test_a(): assert one.N")
    write(project, "test_b", "import two, far\ndef test_b(): assert two.N")
    write(project, "test_c", "def test_c(): assert __import__('t' + 'wo').N")
    env = {"PYTHONPATH": str(project.scratch / "elsewhere")}

    def ran(**more):
        result = run(project, "--changed", devices="0", env=env | more)
        assert result.code == 0, result
        return "".join(t["name"][-1] for t in result.report["tasks"] if not t["unchanged"])

    assert run(project, devices="0", env=env).code == 0
    assert ran(UNRELATED="1") == ""
    for name, wanted in [
        ("two.py", "bc"),
        ("tests/test_a.py", "a"),
        ("../elsewhere/far.py", "bc"),
        ("fixtures.py", "abc"),
        ("data.bin", "abc"),
    ]:
        with (project.root / name).open("a") as file:
            file.write("\n# edited\n")
        assert ran() == wanted, name
    assert ran(SIZE="2") == "ac"


def test_a_manifest_builds_its_suite_and_gives_it_its_settings(project):
    for name in ("first", "second"):
        manifest = f"""
            pytest: [tests, -m, not slow]
            build: [cp, built.in, built.py]
            env: {{NAME: {name}}}
            tags: [{name}]
        """
        project.write(f"{name}/built.in", f"NAME = {name!r}")
        project.write(f"{name}/task.yaml", textwrap.dedent(manifest))
        source = f"""
            import built, os, pytest
            def test_both(): assert built.NAME == os.environ["NAME"] == "first"
            def test_{name}(): assert os.getcwd().endswith("{name}")
            @pytest.mark.slow
            def test_slow(): assert False
        """
        project.write(f"{name}/tests/test_a.py", textwrap.dedent(source))
    project.shell_task("command", "true")
    project.write("broken/task.yaml", "pytest: [nowhere]")
    result = project.run("-d", "0-1")
    assert result.verdicts == {
        "broken": "fail",
        "command": "pass",
        "first/tests/test_a.py::test_both": "pass",
        "second/tests/test_a.py::test_both": "fail",
        "tests/test_a.py::test_first": "pass",
        "tests/test_a.py::test_second": "pass",
    }, result
    assert "not found: nowhere" in result.task("broken")["detail"]
    failure = result.task("second/tests/test_a.py::test_both")
    again = project.reporting(*shlex.split(failure["reproduce"])[1:])
    assert again.verdicts == {"tests/test_a.py::test_both": "fail"}
    assert len(project.run("--tag", "first", "first", "second").verdicts) == 2


def test_markers_in_the_project_file_give_devices_solitude_and_time(project):
    markers = "markers: {pair: {devices: 2}, huge: {devices: 9}, quick: {timeout: 0.2}, %s}\n"
    project.write("cordon.yaml", markers % "serial: {alone: true}")
    source = """
        @pytest.mark.pair
        def test_pair(): assert len(DEVICES.split(",")) == 2
        @pytest.mark.huge
        def test_huge(): assert False
        @pytest.mark.quick
        def test_quick(): time.sleep(300)
        @pytest.mark.serial
        def test_serial(): pass
        def test_plain(): assert "," not in DEVICES
    """
    write(project, "test_a", source)
    result = run(project, "--out", "out", devices="0-2")
    wanted = {"pair": "pass", "huge": "skip", "quick": "fail", "serial": "pass", "plain": "pass"}
    assert short(result.verdicts) == {f"test_{name}": wanted[name] for name in wanted}, result
    assert result.outcomes("tests/test_a.py::test_quick")[0] == "timeout"
    project.write("cordon.yaml", markers % "serial: {alon: true}")
    assert "cordon.yaml:1" in run(project).err


def test_a_test_that_a_dependency_has_broken_is_pinned(project):
    upstream = Upstream(project.scratch / "tiles")
    pin = upstream.commit("Change", {"python/tiles.py": "SIZE = 16\nOLD = 1\n"})
    upstream.commit("Change", {"README": "harmless"})
    bad = upstream.commit("Change", {"python/tiles.py": "SIZE = 17\n"})
    dependency = {"url": os.fspath(upstream.path), "pin": pin, "include": ["python"]}
    project.write("cordon.yaml", json.dumps({"dependencies": {"tiles": dependency}}))
    project.write("task.yaml", "pytest: [tests]\nuses: [tiles]\n")
    source = """
        import tiles
        def test_upstreams(): assert tiles.SIZE == 16
        def test_ours(): assert tiles.SIZE == 0
        def test_good(): assert tiles.SIZE
    """
    write(project, "test_a", source)
    write(project, "test_b", "from tiles import OLD\ndef test_b(): pass")
    result = project.run("-d", "0-1", "--bisect")
    wanted = {"test_upstreams": "pinned", "test_ours": "fail", "test_good": "pass"}
    assert short(result.verdicts) == wanted | {"tests/test_b.py": "pinned"}, result
    assert bad[:12] in result.out


def test_an_unsafe_module_does_not_make_the_server_repeat_its_earlier_imports(project):
    note = "import os, threading, time\nprint(__name__, file=open('loads', 'a'))\n"
    project.write("site-packages/slow.py", note + "time.sleep(0.3)")
    thread = "threading.Thread(target=time.sleep, args=[300], name=__name__, daemon=True).start()"
    for name in ("one", "two"):
        project.write(f"site-packages/{name}.py", note + thread)
    project.write("site-packages/last.py", note)
    source = """
        import threading, slow, one, two, last
        def test_a(): assert {"one", "two"} <= {each.name for each in threading.enumerate()}
    """
    write(project, "test_a", source)
    assert run(project, env={"PYTHONPATH": os.fspath(project.root / "site-packages")}).code == 0
    loads = (project.root / "loads").read_text().split()
    # The listing and the server load each, and the worker loads the unsafe ones.
    assert [loads.count(name) for name in ("slow", "one", "two", "last")] == [2, 3, 3, 2]


def test_the_jit_cache_moves_only_from_a_home_that_cannot_hold_it(project):
    write(
        project,
        "test_a",
        "def test_a(): print(os.environ.get('TRITON_CACHE_DIR'), file=open('seen', 'w'))",
    )
    for home, wanted in [(".", "None"), ("none", f"{project.scratch}/cordon-triton-{os.getuid()}")]:
        env = {"HOME": os.fspath(project.scratch / home), "TMPDIR": os.fspath(project.scratch)}
        assert run(project, env=env).code == 0
        assert (project.root / "seen").read_text().strip() == wanted


def test_bytecode_is_added_to_a_prefix_that_has_only_some(project):
    project.write("site-packages/late.py", "")
    prefix = project.scratch / "bytecode"
    env = {"PYTHONPYCACHEPREFIX": os.fspath(prefix), "PYTHONDONTWRITEBYTECODE": "1"}
    env["PYTHONPATH"] = os.fspath(project.root / "site-packages")
    subprocess.run(
        [sys.executable, "-c", "import pytest"], env={"PYTHONPYCACHEPREFIX": prefix}, check=True
    )
    write(project, "test_a", "import late\ndef test_a(): pass")
    assert run(project, env=env).code == 0
    assert list(prefix.rglob("late.*.pyc"))


# Triton's own autotuner, with a driver whose kernels take 0.1 ms and that counts their launches.
AUTOTUNED = """
    import triton, triton.testing
    from unittest.mock import Mock
    driver = Mock(get_benchmarker=lambda: triton.testing.do_bench)
    driver.get_device_interface().Event().elapsed_time.return_value = 0.5
    triton.runtime.driver.set_active(driver)
    def count_launches(**options):
        kernel = Mock(fn=lambda: None, arg_names=[])
        configs = [triton.Config({"n": n}) for n in (1, 2)]
        triton.autotune(configs, [], **options)(kernel).run()
        return kernel.run.call_count
    def test_a():
        direct = Mock()
        triton.testing.do_bench(direct)
        named = count_launches(do_bench=triton.testing.do_bench)
        print(count_launches(), named, direct.call_count, file=open("counts", "w"))
"""


@pytest.mark.parametrize(("per_device", "usual"), [("2", 263), ("1", 2513)])
def test_autotuning_is_short_on_a_shared_device_unless_the_kernel_says_how(
    project, per_device, usual
):
    if subprocess.run([PYTHON, "-c", "import triton, pytest"], capture_output=True).returncode:
        pytest.skip("no Triton")
    write(project, "test_a", AUTOTUNED)
    result = run(project, "--per-device", per_device, env={"CORDON_PYTHON": PYTHON})
    assert result.code == 0, result
    assert (project.root / "counts").read_text().split() == [str(usual), "2513", "1256"]
