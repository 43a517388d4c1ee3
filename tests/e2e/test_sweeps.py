"""`matrix`, parameters that are dtypes, names and booleans, and sweeps of many cases."""

import json
import re

import pytest
from harness import MANIFEST, kernel, wait_for

SCALE = """
enum class Op { Twice, Negate };
template <class T, Op op, bool adds_one> __global__ void scale(int n, const T *x, T *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    /* more */
    if (i < n) y[i] = T((op == Op::Twice ? 2 : -1) * float(x[i]) + adds_one);
}
"""
SWEEP = """\
kernels: [kernel.cu]
matrix:
  T: [f32, f16, bf16]
  op: [Op::Twice, Op::Negate]
  one: [false, true]
  n: [33, 0]
tensors:
  x: {dtype: T, shape: [n]}
  y: {dtype: T, shape: [n], role: out}
launch:
  - kernel: scale<T, op, one>
    grid: cdiv(n, 32)
    block: "n > 16 ? 32 : 1"
    args: [n, x, y]
golden: golden.py
"""
PYTHON = """
def compute_golden(tensors, params):
    assert params["T"] in ("f32", "f16", "bf16") and isinstance(params["one"], bool)
    assert tensors["x"].max() > 0
    factor = {"Op::Twice": 2, "Op::Negate": -1}[params["op"]]
    tensors["y"] = factor * tensors["x"].astype("f4") + params["one"]
"""
C = """#include <cordon/golden.h>
#include <string.h>
void compute_golden(cordon_case *c)
{
    double *x = cordon_f64(c, "x"), *y = cordon_f64(c, "y");
    for (int i = 0; i < cordon_count(c, "y"); i++)
        y[i] = (strcmp(cordon_name(c, "op"), "Op::Twice") ? -1 : 2) * x[i] + cordon_int(c, "one");
}
"""
RIGHT = "if (i < n) y[i] = 2 * x[i];"


def write_sweep(project, manifest=SWEEP, more=""):
    project.kernel_task("t", SCALE.replace("/* more */", more), manifest, C)
    project.write("t/golden.py", PYTHON)


def over_sizes(sizes, shape="n"):
    cases = "cases:\n  small: {n: 1000}\n  other: {n: 77}\n"
    return MANIFEST.replace(cases, f"matrix: {{n: {list(sizes)}}}\n").replace("[n]", f"[{shape}]")


def verdicts(run):
    return {case["name"]: case["verdict"] for case in run.task("t")["cases"]}


def failed(run):
    return {name for name, verdict in verdicts(run).items() if verdict != "pass"}


def listed(project):
    (task,) = project.reporting("list", "-p", "cudasim", "--all").report["tasks"]
    return task["error"] or task["cases"]


def test_every_combination_is_a_case_and_all_share_one_compile(project, platform):
    write_sweep(project)
    cache = project.scratch / "own cache"
    run = project.run("--all", "--cache", cache, platform=platform)
    assert (run.code, len(verdicts(run)), failed(run)) == (0, 24, set()), run
    images = [p for p in (cache / "objects").iterdir() if b"cordon:signature" in p.read_bytes()]
    assert len(images) == 1
    assert list(verdicts(project.run(platform=platform))) == ["T=f32,op=Op::Twice,one=false,n=33"]


def test_a_wrong_instantiation_fails_its_own_cases_alone(project, platform):
    bug = "if (sizeof(T) == 2 && adds_one && op == Op::Negate && i == 32) return;"
    write_sweep(project, SWEEP.replace("golden.py", "golden.c"), bug)
    run = project.run("--all", platform=platform)
    assert failed(run) == {f"T={T},op=Op::Negate,one=true,n=33" for T in ("f16", "bf16")}, run
    name = "T=bf16,op=Op::Negate,one=true,n=33"
    assert verdicts(project.run("--case", name, platform=platform)) == {name: "fail"}


def test_an_instantiation_that_does_not_build_hides_no_other(project, platform):
    manifest = SWEEP.replace("f32, f16, bf16", "f32")
    write_sweep(project, manifest, "static_assert(op == Op::Twice || !adds_one);")
    run = project.run("--all", platform=platform)
    assert failed(run) == {f"T=f32,op=Op::Negate,one=true,n={n}" for n in (33, 0)}, run
    assert run.outcomes("t")[-1] == "build_error"
    project.write("t/kernel.cu", SCALE + "not C++")
    assert len(failed(project.run("--all", platform=platform))) == 8


def test_parameters_can_name_a_kernel_and_stand_in_defines(project, platform):
    source = """template <class A, int N> struct Pack { A items[N]; };
    static_assert(sizeof(PACK) == BYTES);
    __global__ void add(int n, TYPE *x, TYPE *y) { y[0] = float(x[0]) + float(x[0]); }
    __global__ void square(int n, TYPE *x, TYPE *y) { y[0] = float(x[0]) * float(x[0]); }
    """
    manifest = over_sizes([1]).replace("{n:", "{T: [f16], K: [add, square], n:")
    manifest = manifest.replace("f32", "T").replace("twice", "K").replace("block: 256", "block: 1")
    manifest += 'defines: {TYPE: T, PACK: "Pack<T, n + 3>", BYTES: 4 * sizeof(T)}'
    project.kernel_task("t", source, manifest)
    run = project.run("--all", platform=platform)
    assert verdicts(run) == {"T=f16,K=add,n=1": "pass", "T=f16,K=square,n=1": "fail"}, run


def test_a_matrix_is_crossed_with_cases_and_has_exclusions(project):
    matrix = """matrix:
      T: [f32, half]
      k: [1, 1 << 3]
      w: [8, k * 8]
      exclude: [{T: f16, k: [1, 2]}, "n < 100 && T == float"]
    """
    project.kernel_task("t", manifest=MANIFEST.replace("77", "k + 1") + matrix)
    assert listed(project) == [
        "small,T=f32,k=1,w=8",
        "small,T=f32,k=1<<3,w=8",
        "small,T=f32,k=1<<3,w=64",
        "small,T=half,k=1<<3,w=8",
        "small,T=half,k=1<<3,w=64",
        "other,T=half,k=1<<3,w=8",
        "other,T=half,k=1<<3,w=64",
    ]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("[33, 0]", "[]", "6: 'n' has no values"),
        ("f16,", "f61,", "8: unknown dtype 'f61'"),
        ("[33, 0]", "[33, big]", "8: .*'n' is the name 'big', not a number"),
        ("[33, 0]", "[1]\n  exclude: [{m: 1}]", "7: undefined name 'm' in `exclude`"),
        ("[33, 0]", "[1]\n  exclude: [{T: f61}]", "7: .*'f61' is not a dtype"),
        ("[33, 0]", "[1]\n  exclude: n == 1", "7: `exclude` leaves no case"),
        ("[33, 0]", "[0]", "8: nothing to compare in any case"),
        ("[33, 0]", "[1]\ncases: {a: {n: 2}}", "7: `matrix` defines 'n'; remove it"),
        ("cdiv(n, 32)", "n / 64", "12: grid is 0 in case 'T=f32.*n=33'"),
        ("cdiv(n, 32)", "[cdiv(n, 32)]", "12: .*holds a comma in quotes"),
    ],
)
def test_a_mistake_gets_its_line_and_a_remedy(project, old, new, message):
    write_sweep(project, SWEEP.replace(old, new))
    assert re.match(f"t/task.yaml:{message}", listed(project))


def test_a_write_in_a_case_with_empty_tensors_is_a_fault(project, platform):
    manifest = over_sizes([0, 1]).replace("(n + 255) / 256", "1")
    project.kernel_task("t", kernel("if (i == 0) y[0] = n ? 2 * x[0] : 0;"), manifest)
    run = project.run("--all", platform=platform)
    assert (verdicts(run), run.outcomes("t")[0]) == ({"n=0": "fail", "n=1": "pass"}, "fault"), run


def test_doing_nothing_is_right_only_where_a_tensor_has_become_empty(project):
    manifest = over_sizes([0, 5]).replace("[n], role: out", "1, role: inout")
    manifest = manifest.replace("tensors:\n", "tensors:\n  unused: {dtype: u8, shape: 0}\n")
    project.kernel_task("t", kernel(""), manifest.replace("golden.c", "golden.py"))
    project.write("t/golden.py", 'def compute_golden(t, p): t["y"] += 0')
    run = project.run("--all")
    assert verdicts(run) == {"n=0": "pass", "n=5": "fail"}, run
    assert "cannot fail" in run.task("t")["message"]


def test_dtypes_are_spelled_as_hips_types_for_a_hip_source(project):
    write_sweep(project, SWEEP.replace("kernel.cu", "kernel.hip"))
    project.write("t/kernel.hip", SCALE)
    run = project.run("--all", platform="hipsim")
    assert (run.code, len(verdicts(run)), failed(run)) == (0, 24, set()), run


def test_a_sweep_that_is_interrupted_leaves_its_later_cases_unrun(project):
    """The signal comes during the attempt, while the golden of a later batch is running."""
    manifest = over_sizes(range(1, 31)).replace("golden.c", "golden.py")
    manifest = manifest.replace(
        "tensors:\n", "tensors:\n  big: {dtype: u8, shape: 15 << 20, init: zeros}\n"
    )
    project.kernel_task("t", manifest=manifest)
    project.write(
        "t/golden.py",
        """import signal
def compute_golden(t, p):
    t["y"] = 2 * t["x"]
    if p["n"] == 30:
        open("reached", "w")
        signal.pause()
""",
    )
    report = project.scratch / "report.json"
    process = project.start("run", "-p", "cudasim", "--all", "--json", report)
    wait_for((project.root / "t/reached").exists)
    process.terminate()
    run = project.finish(process, report)
    assert run.code and (run.verdicts, verdicts(run)["n=30"]) == ({"t": "not_run"}, "not_run"), run


def test_no_candidate_passes_on_empty_outputs_alone(project):
    project.kernel_task("t", manifest=over_sizes([0, 5]))
    arguments = ("eval", "t", "t/kernel.cu", "-p", "cudasim")
    assert project.cordon(*arguments).code == 0
    run = project.cordon(*arguments, "--case", "n=0")
    assert run.code and "any candidate would pass" in run.out + run.err, run


def test_failures_in_any_batch_of_a_long_sweep_are_found(project, platform):
    bugs = " if (n % 130 == 0 && !i) y[0] = 9; if (n == 200) y[n * (1LL << 36)] = 0;"
    project.kernel_task("t", kernel(RIGHT + bugs), over_sizes(range(1, 401)))
    run = project.run("--all", platform=platform)
    assert (len(verdicts(run)), failed(run)) == (400, {"n=130", "n=200", "n=260", "n=390"}), run


@pytest.mark.parametrize(
    ("head", "body"),
    [
        ("__device__ int runs;", ""),
        ("namespace { __device__ int runs = 1 - 1; }", ""),
        ("", "static __device__ int runs;"),
        ("__managed__ int runs;", ""),
    ],
)
def test_variables_are_reset_between_cases_that_share_an_image(project, platform, head, body):
    body += "if (i == 0) y[0] = 2 * x[0] + atomicAdd(&runs, 1);"
    project.kernel_task("t", kernel(body, head), over_sizes([1, 2, 3], shape=1))
    run = project.run("--all", platform=platform)
    assert (run.code, failed(run)) == (0, set()), run


def test_a_golden_that_is_wrong_for_one_case_hides_no_other(project):
    manifest = over_sizes([1, 2, 3, 4]).replace("golden.c", "golden.py")
    project.kernel_task("t", kernel(RIGHT + " if (n == 4 && !i) y[0] = 9;"), manifest)
    project.write(
        "t/golden.py", 'def compute_golden(t, p): t["y"] = t["x"] * [0, 2, "a", 2, 2][p["n"]]'
    )
    run = project.run("--all")
    assert failed(run) == {"n=2", "n=4"}, run
    assert "the golden raised" in run.task("t")["cases"][1]["message"]
    assert "elements of 'y' differ" in run.task("t")["cases"][3]["message"]


def test_batches_share_a_process(project):
    source = (
        kernel(RIGHT)
        + """#include <stdio.h>
    #include <unistd.h>
    void solve(int n, float *x, float *y)
    {
        FILE *file = fopen(getenv("PIDS"), "a");
        fprintf(file, "%d\\n", getpid());
        fclose(file);
        twice<<<1, 256>>>(n, x, y);
    }"""
    )
    manifest = re.sub(
        "launch:\n.*", "call: {function: solve, args: [n, x, y]}", over_sizes(range(1, 131))
    )
    project.kernel_task("t", "#include <stdlib.h>" + source, manifest)
    pids = project.scratch / "pids"
    assert project.run("--all", env={"PIDS": str(pids)}).code == 0
    assert (len(pids.read_text().split()), len(set(pids.read_text().split()))) == (130, 1)


def test_a_reference_kernel_and_ranks_work_in_every_batch(project):
    manifest = over_sizes(range(1, 71)).replace("golden.c", "reference.cu") + "ranks: 2"
    project.kernel_task("t", kernel(RIGHT + " if (n == 69 && !i) y[0] = 9;"), manifest)
    project.write("t/reference.cu", kernel())
    run = project.run("--all", "-d", "0-1")
    assert (len(verdicts(run)), failed(run)) == (70, {"n=69"}), run


@pytest.mark.unsanitized
def test_a_sweep_holds_only_some_of_its_tensors_and_reports_a_late_golden(project):
    """The cases have 900 MiB. A late case's golden measures what cordon holds, and then fails."""
    golden = f"""
import os, pathlib
def compute_golden(tensors, params):
    if params["n"] == 58:
        pid = pathlib.Path({json.dumps(str(project.scratch / "pid"))}).read_text()
        held = 0
        for link in pathlib.Path(f"/proc/{{pid}}/fd").iterdir():
            try:
                held += link.stat().st_size if "tensor_file" in os.readlink(link) else 0
            except OSError:
                pass
        raise ValueError(f"held {{held >> 20}} MiB")
    tensors["y"][:] = 2 * tensors["x"]
"""
    manifest = over_sizes(range(1, 61)).replace("golden.c", "golden.py")
    manifest = manifest.replace(
        "tensors:\n", "tensors:\n  big: {dtype: u8, shape: 15 << 20, init: zeros}\n"
    )
    project.kernel_task("t", manifest=manifest)
    project.write("t/golden.py", golden)
    report = project.scratch / "report.json"
    process = project.start(
        "run", "-p", "cudasim", "--all", "--sim-checks", "off", "--json", report
    )
    (project.scratch / "pid").write_text(str(process.pid))
    run = project.finish(process, report)
    assert (run.code, run.outcomes("t")) == (1, ["task_error"]), run
    assert 256 < int(re.search(r"held (\d+) MiB", run.task("t")["message"])[1]) <= 512
    assert failed(run) == {"n=58"}

    project.write("t/golden.py", golden.replace("pid = ", "os._exit(3); pid = "))
    run = project.run("--all", "--sim-checks", "off")
    assert (run.code, run.outcomes("t")) == (1, ["task_error"]), run
    assert list(verdicts(run).values())[55:] == ["pass", "not_run", "fail", "not_run", "not_run"]


@pytest.mark.unsanitized
def test_a_candidate_is_checked_in_every_batch_of_a_large_sweep(project):
    """Sixteen cases have 1 GiB, so the last is in a second batch, and in a new process."""
    big = "tensors:\n  big: {dtype: u8, shape: 62 << 20, init: zeros}\n"
    project.kernel_task("t", manifest=over_sizes(range(1, 18)).replace("tensors:\n", big))
    project.write("new.cu", kernel(RIGHT + ' if (n == 17 && !i) y[0] = printf("last\\n");'))
    out = project.scratch / "out"
    run = project.reporting("eval", "t", "new.cu", "--trials", 1, "--retries", 0, "--out", out)
    (attempt,) = run.task("new.cu")["attempts"]
    assert (attempt["outcome"], attempt["case"]) == ("mismatch", "n=17"), run
    (log,) = out.rglob("*.process2")
    assert "last" in log.read_text()
