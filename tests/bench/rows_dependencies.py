"""What a dependency costs: a bisect, and a green run beside one that has no dependency."""

import shutil
import subprocess
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from bench import Bench, Row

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


def make_upstream(path: Path, commits: int, first_bad: int) -> None:
    """The tag `pin`, then commits that all change the header. The branch `good` ends in time."""
    stream = ""
    for i in range(commits + 1):
        header = f"#define VALUE {2 if i < first_bad else 3} /* {i} */\n"
        stream += (
            f"commit refs/heads/main\nmark :{i + 1}\ncommitter A <a@example.org> {i} +0000\n"
            f"data <<END\nChange {i}\nEND\nM 644 inline tiles.h\ndata <<END\n{header}END\n"
        )
    stream += f"reset refs/tags/pin\nfrom :1\nreset refs/heads/good\nfrom :{first_bad}\n"
    subprocess.run(["git", "init", "-q", "--bare", path], check=True)
    subprocess.run(["git", "-C", path, "fast-import", "--quiet"], input=stream.encode(), check=True)


def bisect(bench: Bench) -> Iterator[Row]:
    for name, last_line in (("user", "uses: [tiles]\n"), ("vendored", "include: [.]\n")):
        files = {"task.yaml": MANIFEST + last_line, "kernel.cu": KERNEL, "golden.c": GOLDEN}
        bench.write(name, files)
    bench.write("vendored", {"tiles.h": "#define VALUE 2\n"})

    def depend(commits: int, ref: str) -> None:
        entry = f"tiles: {{url: {commits}.git, ref: {ref}, pin: pin}}"
        bench.write(".", {"cordon.yaml": f"dependencies:\n  {entry}\n"})

    def cold(*arguments: str) -> float:
        shutil.rmtree(bench.root / ".cache", ignore_errors=True)
        return bench.cordon("run", *arguments)

    def search(commits: int, first_bad: int) -> float:
        depend(commits, "main")
        seconds = cold("user", "--bisect")
        assert f'"Change {first_bad}"' in bench.output
        return seconds

    for commits in map(bench.size, (1000, 10000)):
        first_bad = commits * 617 // 1000
        make_upstream(bench.root / f"{commits}.git", commits, first_bad)
        once, ours = bench.best(partial(cold, "vendored"), partial(search, commits, first_bad))
        runs = commits.bit_length() + 2
        work = f"`--bisect`, {commits:,} commits to a header, empty cache"
        yield Row(work, ours, f"{runs} runs with an empty cache", runs * once)

    depend(commits, "good")
    used, vendored = bench.best(
        *(partial(bench.cordon, "run", name) for name in ("user", "vendored")), times=7
    )
    yield Row("a green run with that dependency", used, "its header in the project", vendored)
