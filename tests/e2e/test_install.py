"""Each way to install cordon, used by a stranger who is not root and has odd paths."""

import json
import os
import pwd
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from pathlib import Path

import pytest
from harness import BUILD, MANIFEST, REPOSITORY, kernel

pytestmark = [
    pytest.mark.unsanitized,
    pytest.mark.skipif(not (BUILD / "CMakeCache.txt").exists(), reason="needs a build tree"),
]

NOBODY = pwd.getpwnam("nobody")
AS_USER = {"user": NOBODY.pw_uid, "group": NOBODY.pw_gid, "extra_groups": []}


def check(*command, **options):
    done = subprocess.run(command, capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


class Stranger:
    """Has a home, an ASCII locale and the system's PATH, and nothing else."""

    def __init__(self, place, mark):
        self.place, self.home = place, place / "home of José"
        self.home.mkdir()
        self.home.chmod(0o777)
        self.env = {"HOME": self.home, "PATH": "/usr/bin:/bin", "LC_ALL": "C", "TEST_MARK": mark}

    def check(self, *command, cwd=None, **variables):
        identity = AS_USER if os.geteuid() == 0 else {}
        return check(*command, cwd=cwd or self.home, env=self.env | variables, **identity)

    def freeze(self, directory):
        check("chmod", "-R", "a+rX,a-w", directory)
        return directory


@pytest.fixture
def stranger(project):
    # Only its owner can enter pytest's own directory.
    with tempfile.TemporaryDirectory() as place:
        os.chmod(place, 0o755)
        yield Stranger(Path(place), project.mark)


def run_the_main_job(stranger, project, prefix):
    """Every program of the installation has a part: a kernel that needs the C++ library and a
    git dependency, an example on both simulators, and a golden in Python."""
    project.kernel_task(
        "tâche un",
        kernel("if (i < n) y[i] = FACTOR * x[i];", head="#include <cstdlib>\n#include <two.h>"),
        MANIFEST.replace("golden.c", "golden.py") + "uses: [two]\n",
    )
    project.write("tâche un/golden.py", "def compute_golden(t, p):\n    t['y'][:] = 2 * t['x']\n")
    for name in ("axpy", "common"):
        shutil.copytree(prefix / "share/cordon/examples" / name, project.root / name)
    stranger.check(
        "sh",
        "-ec",
        "git init -q dépôt; cd dépôt; echo '#define FACTOR 2' >two.h; git add two.h;"
        "git -c user.name=test -c user.email=test@example.org commit -qm two",
    )
    project.write("cordon.yaml", f"dependencies: {{two: {{url: {stranger.home}/dépôt}}}}\n")
    root = stranger.freeze(shutil.copytree(project.root, stranger.place / "projet d'été"))
    link = stranger.place / "cordon"
    link.symlink_to(stranger.freeze(prefix) / "bin/cordon")

    report = json.loads(stranger.check(link, "run", "--json", "-", cwd=root))
    assert [(t["name"], t["platform"]) for t in report["tasks"] if t["verdict"] == "pass"] == [
        ("axpy", "cudasim"),
        ("axpy", "hipsim"),
        ("tâche un", "cudasim"),
    ]
    assert not (root / ".cordon").exists()
    assert list((stranger.home / ".cache/cordon").rglob("journal*"))
    return root


def assert_carries_the_client(prefix, *python, **environment):
    """It needs no other package, and finds the program without PATH to pack a problem."""
    code = (
        "import cordon.worker, pathlib; print(cordon.__path__[0]);"
        "cordon.client._pack_problem(pathlib.Path('share/cordon/examples/axpy'), None)"
    )
    package = Path(check(*python, "-c", code, cwd=prefix, env=environment).strip())
    assert prefix in package.parents and (package / "py.typed").exists()
    assert (prefix / "lib/cordon/client/remote.py").exists()
    assert (prefix / "share/cordon/deploy/modal_app.py").exists()


def assert_carries_its_libraries(prefix, libraries, licences):
    programs = [prefix / "bin/cordon", *prefix.glob("libexec/*"), *prefix.glob("lib/cordon/*.so")]
    found = [line.split() for line in check("ldd", *programs).splitlines() if "=>" in line]
    outside = {words[0].split(".")[0] for words in found if str(prefix) not in " ".join(words)}
    assert outside <= {"libc", "libm", "libresolv", "libdl", "libpthread", "librt"}
    packages = dict(
        row.split()[:2] for row in (licences / "libraries.txt").read_text().splitlines()
    )
    assert set(packages) == {library.name for library in libraries.glob("*.so*")}
    assert all((licences / name / "copyright").stat().st_size for name in packages.values())
    assert "GNU LESSER" in (licences / "common-licenses/LGPL-2.1").read_text()


def test_the_tarball_runs_from_anywhere_on_its_own_libraries(stranger, project):
    tarball = check(REPOSITORY / "packaging/tarball", BUILD, project.scratch / "out dir").strip()
    prefix = stranger.place / "déballé ici"
    prefix.mkdir()
    check("tar", "-xzf", tarball, "-C", prefix, "--strip-components=1")
    run_the_main_job(stranger, project, prefix)
    assert_carries_its_libraries(prefix, prefix / "lib", prefix / "share/licenses")
    client = prefix / "lib/cordon/client"
    assert_carries_the_client(prefix, sys.executable, "-BS", PYTHONPATH=client)


def test_the_debian_package_holds_all_and_names_what_it_needs(stranger, project):
    check("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", project.scratch)
    (package,) = project.scratch.glob("*.deb")
    needs = {item.split()[0] for item in check("dpkg-deb", "-f", package, "Depends").split(",")}
    assert {"gcc", "clang-19", "libyaml-0-2", "libsqlite3-0"} < needs
    assert any(name.startswith("libgit2") for name in needs)
    check("dpkg-deb", "-x", package, stranger.place / "racine à part")
    prefix = stranger.place / "racine à part/usr"
    for path in (
        "share/man/man1/cordon.1.gz",
        "share/bash-completion/completions/cordon",
        "share/zsh/vendor-completions/_cordon",
        "share/cordon/templates/github.yml",
        "share/cordon/schemas/task.schema.json",
        "share/doc/cordon/docs/commands.md",
    ):
        assert (prefix / path).stat().st_size, path
    # /usr/include holds others' headers too, and must not be put first for any compiler.
    (prefix / "include/cstdlib").write_text("#error this is not the compiler's own\n")
    run_the_main_job(stranger, project, prefix)


def commit_working_tree(origin):
    """So that edits are tested before they are committed. Returns the commit."""
    check("git", "init", "-q", "--bare", origin)
    git = ["git", "--git-dir", origin, "--work-tree", REPOSITORY]
    files = check("git", "ls-files", "-zco", "--exclude-standard", cwd=REPOSITORY)
    check(*git, "update-index", "--add", "--remove", "-z", "--stdin", cwd=REPOSITORY, input=files)
    check(*git, "-c", "user.name=test", "-c", "user.email=test@example.org", "commit", "-qm", "all")
    return check(*git, "rev-parse", "HEAD").strip()


def test_a_read_only_clone_is_configured_and_cmake_installs_a_build(stranger, project):
    origin, source = stranger.place / "origine à nous.git", stranger.place / "clone en lecture é"
    commit_working_tree(origin)
    check("git", "clone", "-q", origin.as_uri(), source)
    stranger.freeze(source)

    stranger.check("cmake", "-S", source, "-B", "bâti ici", "-GNinja")
    stranger.check("cmake", "--build", "bâti ici", "--target", "gtest_hook")
    prefix = stranger.place / "installé là"
    check("cmake", "--install", BUILD, "--prefix", prefix)
    assert not [path for path in prefix.rglob("*") if path.is_symlink()]
    run_the_main_job(stranger, project, prefix)


def make_venv(prefix):
    """Returns the command of a pip that installs into it. It borrows pytest and NumPy from ours."""
    check(sys.executable, "-m", "venv", "--without-pip", prefix)
    (packages,) = prefix.glob("lib/*/site-packages")
    (packages / "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    return [prefix / "bin/python", "-m", "pip", "--disable-pip-version-check"]


def run_from_venv(project, prefix):
    """The venv is not activated, and no other Python is named."""
    project.write(
        "test_own.py", f"import sys\ndef test_own(): assert sys.prefix == {str(prefix)!r}"
    )
    project.kernel_task("t", manifest=MANIFEST.replace("golden.c", "golden.py"))
    golden = "def compute_golden(t, p):\n    test_own()\n    t['y'][:] = 2 * t['x']\n"
    project.write("t/golden.py", f"{(project.root / 'test_own.py').read_text()}\n{golden}")
    project.env.pop("CORDON_PYTHON", None)
    program = prefix / "bin/cordon"
    assert program.read_bytes().startswith(b"\x7fELF") and (prefix / "lib/cordon/cuda.so").exists()
    result = project.run("--pytest", "test_own.py", program=program)
    assert result.verdicts == {"test_own.py::test_own": "pass"}, result
    result = project.run("t", program=program)
    assert result.verdicts == {"t": "pass"}, result


def test_pip_installs_a_git_url_and_a_wheel_that_carries_its_libraries(project):
    origin, first, second = (project.scratch / name for name in ("origin.git", "one", "à deux"))
    url = f"git+{origin.as_uri()}@{commit_working_tree(origin)}"
    # One build serves both, for pip keeps the wheel of a commit in its cache. It also tests that
    # clang builds cordon. Optimisation would make it take twice as long.
    offline = ["--no-index", "--find-links", REPOSITORY / ".tools/wheels"]
    settings = {"SKBUILD_CMAKE_BUILD_TYPE": "None", "PIP_CACHE_DIR": str(project.scratch / "pip")}
    (project.scratch / "bâti là").mkdir()
    settings |= {
        "CC": "clang",
        "CMAKE_ARGS": "-DCORDON_WERROR=ON",
        "TMPDIR": str(project.scratch / "bâti là"),
    }
    environment = {k: v for k, v in os.environ.items() if not k.startswith("PIP_")} | settings
    check(*make_venv(first), "install", *offline, url, env=environment)
    run_from_venv(project, first)

    (built,) = project.scratch.glob("pip/**/*.whl")
    wheel = check(REPOSITORY / "packaging/wheel", built, project.scratch / "out dir").strip()
    assert "-py3-none-manylinux_2_" in wheel
    pip = make_venv(second)
    check(*pip, "install", "--no-index", wheel)
    run_from_venv(project, second)
    libraries, licences = second / "lib/cordon/libraries", second / "share/licenses/cordon"
    assert_carries_its_libraries(second, libraries, licences)
    assert_carries_the_client(second, second / "bin/python")
    check(*pip, "uninstall", "-y", "cordon")
    assert not [path for path in second.rglob("*cordon*") if path.is_file()]


@pytest.mark.toolkit
@pytest.mark.parametrize("compiler", ["rtc", "nvcc"])
def test_cudas_compilers_take_the_odd_paths_too(stranger, project, compiler):
    prefix = stranger.place / "installé, n'est-ce pas"
    check("cmake", "--install", BUILD, "--prefix", prefix)
    project.kernel_task("t", kernel(head="#include <stdint.h>"), f"{MANIFEST}compiler: {compiler}")
    (prefix / "include/stdint.h").write_text("#error this is not the compiler's own\n")
    root = stranger.freeze(shutil.copytree(project.root, stranger.place / "projet d'été"))
    toolkit = {name: os.environ[name] for name in ("CUDA_HOME",) if name in os.environ}
    command = [stranger.freeze(prefix) / "bin/cordon", "build", "--arch", "sm_90"]
    assert "1 passed" in stranger.check(*command, cwd=root, **toolkit)
