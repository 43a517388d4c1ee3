"""What a dependency costs: a green run beside one with no dependency, and a bisect.

Usage: tests/bench/bisect_cost.py [BUILD_DIR]. It needs git, and no GPU."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

COMMITS, FIRST_BAD, REPEATS = 1000, 617, 20
BUILD = Path(sys.argv[1] if len(sys.argv) > 1 else "build").resolve()

MANIFEST = """\
kernels: [kernel.cu]
tensors:
  y: {dtype: i32, shape: [1], role: out}
launch:
  - {kernel: fill, grid: 1, block: 1, args: [y]}
golden: golden.c
"""
KERNEL = "#include <tiles.h>\n__global__ void fill(int *y) { *y = VALUE; }\n"
GOLDEN = """\
#include <cordon/golden.h>
void compute_golden(cordon_case *c) { *cordon_f64(c, "y") = 2; }
"""


def make_upstream(path: Path) -> None:
    """The tag `pin`, then commits that all change the header. The branch `good` ends in time."""
    stream = ""
    for i in range(COMMITS + 1):
        header = f"#define VALUE {2 if i < FIRST_BAD else 3} /* {i} */\n"
        stream += (
            f"commit refs/heads/main\nmark :{i + 1}\ncommitter A <a@example.org> {i} +0000\n"
            f"data <<END\nChange {i}\nEND\nM 644 inline tiles.h\ndata <<END\n{header}END\n"
        )
    stream += f"reset refs/tags/pin\nfrom :1\nreset refs/heads/good\nfrom :{FIRST_BAD}\n"
    subprocess.run(["git", "init", "-q", "--bare", path], check=True)
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=stream.encode(), check=True)


def run(root: Path, *arguments: str) -> tuple[float, int, str]:
    """Seconds, kernel builds and the summary."""
    (root / "builds").write_text("")
    places = {"CXX": "count", "CORDON_CACHE": ".cache", "XDG_STATE_HOME": ".state"}
    start = time.perf_counter()
    done = subprocess.run(
        [str(BUILD / "bin/cordon"), "run", *arguments],
        cwd=root,
        env=os.environ | {name: str(root / place) for name, place in places.items()},
        capture_output=True,
        text=True,
        check=True,
    )
    return time.perf_counter() - start, len((root / "builds").read_text()), done.stdout


def measure(root: Path) -> None:
    make_upstream(root / "tiles.git")
    (root / "count").write_text(
        f'#!/bin/sh\ncase "$*" in *-shared*) echo >>{root}/builds;; esac\nexec c++ "$@"\n'
    )
    (root / "count").chmod(0o755)
    for name, last_line in (("user", "uses: [tiles]\n"), ("vendored", "include: [.]\n")):
        (root / name).mkdir()
        (root / name / "task.yaml").write_text(MANIFEST + last_line)
        (root / name / "kernel.cu").write_text(KERNEL)
        (root / name / "golden.c").write_text(GOLDEN)
    (root / "vendored/tiles.h").write_text("#define VALUE 2\n")
    project = "dependencies:\n  tiles: {url: tiles.git, ref: %s, pin: pin}\n"

    (root / "cordon.yaml").write_text(project % "main")
    for which in ("first", "second"):
        seconds, builds, summary = run(root, "user", "--bisect")
        assert f'"Change {FIRST_BAD}"' in summary
        print(f"{which} --bisect of {COMMITS} commits: {seconds:.2f} s, {builds} kernel builds")

    (root / "cordon.yaml").write_text(project % "good")
    pairs = [(run(root, "user")[0], run(root, "vendored")[0]) for _ in range(REPEATS)]
    used, vendored = (1000 * min(times) for times in zip(*pairs, strict=True))
    print(
        f"green run, best of {REPEATS}: {used:.0f} ms; with the header vendored {vendored:.0f} ms"
    )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as directory:
        measure(Path(directory))
