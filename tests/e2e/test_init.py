"""`cordon init --from`: a task from a kernel's signature."""

import json
import re

import pytest
from arguments import SOURCE
from harness import kernel


def fill_in(project, task, code):
    golden = project.root / task / "golden.c"
    golden.write_text(re.sub(r"cordon_fail.*", code, golden.read_text()))


def test_an_elementwise_kernel_needs_only_its_golden_filled_in(project):
    source = project.write("my src/k.cu", kernel().replace("\n", "\r\n").encode("utf-8-sig"))
    made = project.cordon("init", "tests/twice", "--from", source)
    assert made.code == 0, made
    assert "../../my src/k.cu" in (project.root / "tests/twice/task.yaml").read_text()
    unfilled = project.run()
    assert unfilled.outcomes("tests/twice") == ["task_error"]
    assert "replace this line with code that computes y" in unfilled.task("tests/twice")["message"]
    fill_in(project, "tests/twice", "for (int i = 0; i < n; i++) y[i] = 2 * x[i];")
    assert project.run().verdicts == {"tests/twice": "pass"}


HEADER = """
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#include <stdint.h>
#define RESTRICT __restrict__
#define INDEX unsigned short
#if defined(SINGLE)
typedef float real;
#else
typedef __nv_bfloat16 real;
#endif
using Input = const real *;
typedef struct __align__(16) { int n, sides[2][3]; union { int i; float f; }; } Shape;
typedef enum { LOW, HIGH } Level;
template <class Element> struct View { Element *data; struct { long step; } inner; };
"""

KERNELS = """
#include "types.h"
// __global__ void commented(int *x) {}
#if 0
__global__ void disabled(int *x) {
#endif
template <class T> __device__ T same(T v) { return v; }
template <> __device__ int same<int>(int v) { return v; }
struct Braced { Braced() : a{0}, b{1} {} int a, b; };
__device__ float name_a_function(float v) { return v; }
const char *text = "__global__ void quoted(int *x) {";
__global__ void aliases(Input, real *, INDEX, size_t);
extern "C" {
__launch_bounds__(256) static __global__ void in_c(const float4 *RESTRICT in, half2 *c, bool on,
                                                   unsigned long long seed, dim3 d, double eps) {}
}
template <float (*op)(float)> __global__ void apply(Braced braced) {}
__global__ void aliases(Input in, real *out, INDEX index, size_t n) {}
namespace a { namespace { inline namespace b {
template <typename T, typename IdType, int BLOCK, Level LEVEL, bool FAST = (1 > 0)>
__global__ void __launch_bounds__(BLOCK)
templated(View<T> view, View<const IdType> ids, Shape shape, Level level, const T *const *parts,
          void *raw, int8_t bytes[], float scale = 1) {}
}}}
"""


def test_the_compiler_accepts_the_arguments_written_for_each_kernel(project):
    project.write("types.h", HEADER)
    project.write("all.cu", KERNELS)
    project.write("structs.cu", SOURCE.replace("DECLARE_HIDDEN(double)", "double hidden;"))
    first = project.cordon("init", "aliases", "--from", "all.cu")
    assert "add --kernel with one of: in_c, apply, a::b::templated\n" in first.out
    for name in ("in_c", "apply", "templated"):
        assert project.cordon("init", name, "--from", "all.cu", "--kernel", name).code == 0
    assert project.cordon("init", "structs", "--from", "structs.cu").code == 0
    run = project.reporting("build", "-p", "cudasim")
    tasks = ("aliases", "in_c", "apply", "templated", "structs")
    assert run.verdicts == dict.fromkeys(tasks, "pass"), run
    for task, lines in {
        "aliases": ["in: {dtype: bf16, shape: [n]}", "out: {dtype: bf16, shape: [n], role: out}"],
        "in_c": ["in: {dtype: f32, shape: [n, 4]}", "c: {dtype: f16, shape: [n, 2], role: out}"],
        "templated": ["<T, IdType, BLOCK, LEVEL>", "data2: {dtype: IdType,", "level: LOW"],
    }.items():
        manifest = (project.root / task / "task.yaml").read_text()
        assert all(line in manifest for line in lines), manifest


LAUNCHER = """
#include "ops/types.h"
__global__ void divide_kernel(int n, Divisor by, const float *x, float *y, Sign sign)
{
    for (int i = 0; i < n; i++)
        y[i] = (sign == Sign::Minus ? -x[i] : x[i]) / by.get();
}
__device__ void divide(float *only_on_the_device) {}
template <class T> void divide(int n, Divisor by, const T *x, T *y, Sign sign, cudaStream_t queue);
template <class T> void divide(int n, Divisor by, const T *x, T *y, Sign sign, cudaStream_t queue)
{
    divide_kernel<<<1, 1, 0, queue>>>(n, by, x, y, sign);
}
"""

LAUNCHER_TYPES = """
enum class Sign { Minus, Plus };
class Divisor {
    int doubled;
public:
    Divisor() = default;
    Divisor(int value) : doubled(2 * value) {}
    __device__ int get() const { return doubled / 2; }
};
"""


@pytest.mark.parametrize("setting", ["defaults: {include: [inc]}", "compile_commands: ."])
def test_a_host_function_with_types_from_the_projects_headers(project, setting):
    project.write("cordon.yaml", setting)
    entry = {"directory": str(project.root), "file": "k.cu", "command": "nvcc -Iinc -c k.cu"}
    project.write("compile_commands.json", json.dumps([entry]))
    project.write("inc/ops/types.h", LAUNCHER_TYPES)
    project.write("k.cu", LAUNCHER)
    assert project.cordon("init", "launched", "--from", "k.cu").code == 0
    assert project.cordon("init", "called", "--from", "k.cu", "--kernel", "divide").code == 0
    assert "args: [n, by, x, y, sign, stream]" in (project.root / "called/task.yaml").read_text()
    fill_in(project, "called", "for (int i = 0; i < n; i++) y[i] = -x[i] / by;")
    assert project.run("called").verdicts == {"called": "pass"}
    run = project.reporting("build", "-p", "cudasim", "launched")
    assert run.verdicts == {"launched": "pass"}, run


def test_a_file_that_includes_pytorch_gets_the_framework(project):
    for name, header in {"bound": "torch/extension.h", "plain": "blowtorch/flame.h"}.items():
        project.write(f"{name}.cu", f"#include <{header}>\n{kernel()}")
        assert project.cordon("init", name, "--from", f"{name}.cu").code == 0
        manifest = (project.root / name / "task.yaml").read_text()
        assert ("framework: torch" in manifest) == (name == "bound")


def test_a_mistake_writes_nothing(project):
    project.write("k.cu", kernel())
    project.write("host.cu", "int main() {}")
    project.write("taken/golden.c", "mine")
    for arguments, message in {
        ("t", "--from", "absent.cu"): "cannot read the file",
        ("t", "--from", "taken"): "cannot read the file",
        ("t", "--from", "host.cu"): "declares no __global__ function",
        ("t", "--from", "k.cu", "--kernel", "twise"): "did you mean 'twice'?",
        ("t", "--kernel", "twice"): "name the file with --from",
        ("taken", "--from", "k.cu"): "golden.c exists",
    }.items():
        run = project.cordon("init", *arguments)
        assert (run.code, message in run.err) == (2, True), run
    assert not list(project.root.rglob("task.yaml"))
    assert (project.root / "taken/golden.c").read_text() == "mine"
