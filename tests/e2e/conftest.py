import contextlib
import os
import shutil
import signal
from pathlib import Path

import pytest
from harness import Project, wait_for


def pytest_configure():
    # A shell starts a background job with SIGINT ignored, which the tests' processes would inherit.
    signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and not Path("/dev/nvidiactl").exists():
        pytest.skip("no NVIDIA GPU")
    has_toolkit = shutil.which("nvcc") or Path("/usr/local/cuda/bin/nvcc").exists()
    if item.get_closest_marker("toolkit") and not has_toolkit:
        pytest.skip("no CUDA Toolkit")


@pytest.fixture(scope="session")
def cache(tmp_path_factory):
    """One compile cache for all tests and workers, which also tests it under contention."""
    base = tmp_path_factory.getbasetemp()
    return (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "cache"


@pytest.fixture
def project(request, tmp_path, cache):
    """Every test also checks that no process is left and that no sanitizer has spoken."""
    made = Project(tmp_path, cache)
    if request.node.get_closest_marker("gpu"):
        # Real GPUs are shared with the other tests, and with any other run on the host.
        made.env["CORDON_LEASES"] = os.environ.get("CORDON_LEASES", "/tmp/cordon-leases")
    yield made
    try:
        wait_for(lambda: not made.processes(), seconds=20)
    finally:
        for pid in made.processes():
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
    # A leak check that is killed half way leaves a file too, but no summary.
    reports = [path.read_text() for path in tmp_path.glob("sanitizer/*")]
    assert not [text for text in reports if "SUMMARY:" in text or "runtime error:" in text]


@pytest.fixture(params=["cudasim", pytest.param("cuda", marks=pytest.mark.gpu)])
def platform(request):
    """For what must hold on the simulator and on hardware alike."""
    return request.param
