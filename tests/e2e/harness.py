"""Throw-away projects, and cordon run on them as a user would run it."""

import json
import os
import shutil
import subprocess
import sys
import time
import uuid
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
BUILD = (REPOSITORY / os.environ.get("CORDON_BUILD", "build")).resolve()
CORDON = BUILD / "bin" / "cordon"

MANIFEST = """\
kernels: [kernel.cu]
cases:
  small: {n: 1000}
  other: {n: 77}
tensors:
  x: {dtype: f32, shape: [n]}
  y: {dtype: f32, shape: [n], role: out}
launch:
  - {kernel: twice, grid: (n + 255) / 256, block: 256, args: [n, x, y]}
golden: golden.c
"""

GOLDEN = """\
#include <cordon/golden.h>
void compute_golden(cordon_case *c)
{
    const double *x = cordon_f64(c, "x");
    double *y = cordon_f64(c, "y");
    for (int64_t i = 0; i < cordon_count(c, "y"); i++)
        y[i] = 2 * x[i];
}
"""


def kernel(body="if (i < n) y[i] = 2 * x[i];", head=""):
    """A kernel for MANIFEST. With a head of at most one line, its body is on line 5."""
    return f"""{head}
__global__ void twice(int n, float *x, float *y)
{{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    {body}
}}
"""


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "the condition never came true"
        time.sleep(0.005)


def until(condition):
    """The same in a task's script, for a condition in the shell's language."""
    return f"until {condition}; do sleep 0.01; done"


def journal_has(count, pattern):
    """Such a condition, for a task at the top of a project that is run with `--out out`."""
    return f"[ $(grep -c '{pattern}' ../out/journal.jsonl) -ge {count} ]"


class Run:
    """What one cordon command did."""

    def __init__(self, code, out, err, report):
        self.code, self.out, self.err, self.report = code, out, err, report

    def task(self, name, platform=None):
        (found,) = (
            task
            for task in self.report["tasks"]
            if task["name"] == name and platform in (None, task["platform"])
        )
        return found

    def outcomes(self, name):
        return [attempt["outcome"] for attempt in self.task(name)["attempts"]]

    @property
    def verdicts(self):
        return {task["name"]: task["verdict"] for task in self.report["tasks"]}

    @property
    def quarantined(self):
        return [d["id"] for d in self.report["devices"] if d["state"] == "quarantined"]

    def __repr__(self):
        return f"exit {self.code}\n{self.out}\n{self.err}"


class Project:
    """A directory of tasks, with a state directory, leases and an environment of its own."""

    def __init__(self, directory, cache):
        self.scratch = directory
        self.root = directory / "project"
        self.root.mkdir()
        (directory / "sanitizer").mkdir()
        self.mark = uuid.uuid4().hex
        self.env = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith(("CORDON_", "GITHUB_")) and name != "NO_COLOR"
        } | {
            "CORDON_CACHE": str(cache),
            "CORDON_PYTHON": sys.executable,
            "CORDON_LEASES": str(directory / "host" / "leases"),
            "XDG_STATE_HOME": str(directory / "state"),
            # Every process of a run inherits these: its mark, and where a sanitizer complains.
            "TEST_MARK": self.mark,
            "ASAN_OPTIONS": f"log_path={directory}/sanitizer/log:verify_asan_link_order=0"
            ":handle_segv=0:handle_abort=0:allow_user_segv_handler=1",
            "UBSAN_OPTIONS": f"log_path={directory}/sanitizer/log:print_stacktrace=1",
            "CORDON_SANDBOX_ENV": "TEST_MARK,ASAN_OPTIONS,UBSAN_OPTIONS,LSAN_OPTIONS",
            "CORDON_SANDBOX_WRITE": str(directory / "sanitizer"),
        }

    def share(self, path=None, **variables):
        """Lets candidates in the sandbox write to a path and see these variables."""
        self.env |= variables
        self.env["CORDON_SANDBOX_ENV"] += "".join(f",{name}" for name in variables)
        self.env["CORDON_SANDBOX_WRITE"] += f":{path}" if path else ""

    def write(self, name, text):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    def kernel_task(self, name, source=None, manifest=MANIFEST, golden=GOLDEN):
        self.write(f"{name}/task.yaml", manifest)
        self.write(f"{name}/kernel.cu", source or kernel())
        self.write(f"{name}/golden.c", golden)

    def good_tasks(self, count):
        """Kernel tasks good0, good1 and so on, which share one compile."""
        self.write("common/kernel.cu", kernel())
        self.write("common/golden.c", GOLDEN)
        manifest = MANIFEST.replace("kernel.cu", "../common/kernel.cu")
        for i in range(count):
            self.write(f"good{i}/task.yaml", manifest.replace("golden.c", "../common/golden.c"))

    def shell_task(self, name, script, **keys):
        self.write(f"{name}/task.yaml", json.dumps({"command": ["sh", "-c", script]} | keys))

    def copy(self, source, name):
        shutil.copytree(REPOSITORY / source, self.root / name)

    def start(self, *arguments, env=None, cwd=None, prefix=(), program=CORDON, **popen):
        streams = {
            "stdin": subprocess.DEVNULL,
            "stdout": subprocess.PIPE,
            "stderr": subprocess.PIPE,
        }
        return subprocess.Popen(
            [*prefix, program, *map(str, arguments)],
            cwd=cwd or self.root,
            env=self.env | (env or {}),
            text=True,
            **(streams | popen),
        )

    def finish(self, process, report=None):
        try:
            out, err = process.communicate(timeout=300)
        finally:
            process.kill()
        has_report = report and Path(report).exists()
        parsed = json.loads(Path(report).read_bytes()) if has_report else None
        return Run(process.returncode, out, err, parsed)

    def cordon(self, *arguments, **options):
        """Any command, as typed."""
        return self.finish(self.start(*arguments, **options))

    def reporting(self, *arguments, **options):
        """A command that takes --json."""
        report = self.scratch / f"{uuid.uuid4().hex}.json"
        return self.finish(self.start(*arguments, "--json", report, **options), report)

    def run(self, *arguments, platform="cudasim", **options):
        return self.reporting("run", *(("-p", platform) if platform else ()), *arguments, **options)

    def processes(self):
        """The live processes that descend from this project's runs."""
        found = []
        for entry in Path("/proc").glob("[0-9]*"):
            try:
                if self.mark.encode() in (entry / "environ").read_bytes():
                    found.append(int(entry.name))
            except OSError:
                continue
        return found
