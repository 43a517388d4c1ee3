"""The driver opens while the tasks are being found."""

import signal
from pathlib import Path

import pytest
from harness import wait_for
from standins import Host


@pytest.fixture
def host(project):
    return Host(project, "libcuda.so.1")


def test_the_driver_opens_beside_a_slow_listing_which_a_signal_still_ends(project, host):
    host.install({})
    project.write("build/CTestTestfile.cmake", "")
    project.write("bin/ctest", "#!/bin/sh\ntouch began\nuntil [ -e go ]; do sleep 0.01; done\n")
    (project.root / "bin/ctest").chmod(0o755)
    path = {"PATH": f"{project.root}/bin:{project.env['PATH']}"}
    run = project.start("run", "-p", "cuda", "--ctest", "build", env=path)

    def has_driver(pid):
        try:
            return "libcuda" in Path(f"/proc/{pid}/maps").read_text()
        except OSError:
            return False

    wait_for((project.root / "build/began").exists)
    wait_for(lambda: any(map(has_driver, project.processes())))
    run.send_signal(signal.SIGINT)
    assert run.wait(60) == -signal.SIGINT
    project.write("build/go", "")
    project.finish(run)


@pytest.mark.parametrize(
    ("arguments", "code"),
    [(["absent"], 2), (["--cache", "/proc/none"], 2), (["-k", "none"], 4), (["-p", "hipsim"], 0)],
    ids=["no such path", "no cache", "no task", "no task for it"],
)
def test_a_driver_that_hangs_is_not_waited_for_when_nothing_needs_it(
    project, host, arguments, code
):
    host.install({}, init_hangs=1)
    project.shell_task("simulated", "true", platforms=["hip"])
    assert project.cordon("run", "-p", "cuda", *arguments).code == code
    assert not project.processes()
