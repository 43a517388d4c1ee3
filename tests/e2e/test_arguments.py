"""A kernel's arguments: structs, vectors, constants, defaults, offsets, arrays and tensor maps."""

import json
import re

import pytest
from arguments import EVERYTHING, EVERYTHING_CALLED, HOST_SOURCE, SOURCE, launching
from candidates import CALL_MANIFEST, evaluate, outcome
from harness import MANIFEST, kernel
from rocm import RocmHost

BOTH = "platforms: [cuda, hip]\n"


@pytest.mark.parametrize("on", ["cudasim", "hipsim", pytest.param("cuda", marks=pytest.mark.gpu)])
def test_every_kind_of_argument_arrives(project, on):
    project.kernel_task("launch", SOURCE, EVERYTHING + BOTH)
    project.kernel_task("call", HOST_SOURCE, EVERYTHING_CALLED + BOTH)
    project.kernel_task("changed", SOURCE, EVERYTHING.replace("[[1, 2]", "[[1, 5]") + BOTH)
    project.kernel_task("graph", SOURCE, EVERYTHING + BOTH + "runtime: graph\n")
    project.kernel_task("nvcc", SOURCE, EVERYTHING + BOTH + "compiler: nvcc\n" * (on == "cuda"))
    run = project.run("--all", platform=on)
    passing = dict.fromkeys(("launch", "call", "graph", "nvcc"), "pass")
    assert run.verdicts == passing | {"changed": "fail"}, run
    line = SOURCE[: SOURCE.index("EXPECT(p.shape.sides")].count("\n") + 1
    assert f"got {line}," in run.task("changed")["message"]


def signatures(cache):
    """What the compilers have written into the cache's images, without the names of types."""
    texts = {
        text
        for path in (cache / "objects").iterdir()
        for text in re.findall(rb"cordon:signature:0:(\{[ -~]*)\0", path.read_bytes())
    }
    unnamed = (re.sub(r',"(name|trivial)":("[^"]*"|\d)', "", text.decode()) for text in texts)
    return [json.loads(text) for text in unnamed]


@pytest.mark.parametrize(
    ("arch", "compiler"),
    [
        pytest.param("sm_90", "rtc", marks=pytest.mark.toolkit),
        pytest.param("sm_90", "nvcc", marks=pytest.mark.toolkit),
        pytest.param("sm_90", "call", marks=pytest.mark.toolkit),
        ("gfx90a", "rtc"),
        ("gfx90a", "hipcc"),
    ],
)
def test_the_vendors_compilers_report_what_the_simulators_does(project, arch, compiler):
    if arch == "gfx90a":
        RocmHost(project)
    if compiler == "call":
        project.kernel_task("t", HOST_SOURCE, EVERYTHING_CALLED + BOTH)
    else:
        project.kernel_task("t", SOURCE, EVERYTHING + BOTH + f"compiler: {compiler}\n")
    theirs, ours = project.scratch / "theirs", project.scratch / "ours"
    run = project.reporting("build", "--arch", arch, "--cache", theirs)
    assert run.verdicts == {"t": "pass"}, run
    assert project.cordon("build", "-p", "cudasim", "--cache", ours).code == 0
    assert signatures(theirs)[0] == signatures(ours)[0]


# What to replace, with what, and what the message says about the line that is changed.
MISTAKES = {
    "misspelt_field": ("stride:", "strid:", "no field 'strid' .*; did you mean 'stride'"),
    "nested_field": ("tag:", "tags:", "shape in argument 1 .*Shape has no field 'tags'"),
    "static_member": ("gain:", "LIMIT:", "no field 'LIMIT' that can be set; use one of: in, cols,"),
    "keyword": ("gain:", "default:", "no field 'default'"),
    "missing_nested": ("tag: -1, ", "", "Shape is missing 'tag'; give each field"),
    "missing_from_text": (", ...: 0", "", "no field is given for bytes 4 to 15 of ops::Opaque"),
    "field_of_wrong_type": ("in: x", "in: 3", "in in argument 1 .* a number, .* takes a pointer"),
    "field_too_narrow": ("tag: -1", "tag: 300", "shape.tag in argument 1 .* i8, which cannot hold"),
    "too_many_elements": ("[3]]", "[3, 4, 5]]", r"shape.sides\[1\] .* 3 elements, .* holds 2"),
    "short_vector": ("[1, 2, SCALE]", "[1, 2]", "argument 2 .* 2 elements, but uint3 has 3"),
    "list_for_struct": ("{first: 9, ...: 0}", "[9]", "Opaque is not a vector; give its fields"),
    "number_for_struct": ("{first: 9, ...: 0}", "9", "a number, but .* the class ops::Opaque"),
    "struct_for_number": ("ops::GELU", "{a: 1}", "a struct, but the kernel takes i32"),
    "misspelt_enum": ("ops::Mode::Fast", "ops::Mode::Fsat", "did you mean 'ops::Mode::Fast'"),
    "unqualified_enum": ("ops::Mode::Fast", "Mode::Fast", "did you mean 'ops::Mode::Fast'"),
    "other_enum": (
        "ops::Mode::Fast",
        "ops::Other::Fast",
        "a value of ops::Other, but .* ops::Mode",
    ),
    "not_a_value": ("ops::GELU", "ops::Shape", "'ops::Shape' is no tensor, no parameter and no"),
    "tensor_for_pointers": ("[x, nullptr, x + n - 1]", "x", "takes an array of pointers; list"),
    "number_among_pointers": ("nullptr", "0", r"\[1\] in argument 8 .* a number"),
    "stream_for_pointer": ("in: x", "in: stream", "it is a stream, but the kernel takes a pointer"),
}


def line_of(text, manifest=EVERYTHING):
    return manifest[: manifest.index(text)].count("\n") + 1


def test_a_mistake_gets_its_line_and_a_remedy(project):
    project.write("kernel.cu", SOURCE)
    manifest = EVERYTHING.replace("kernel.cu", "../kernel.cu")
    for name, (old, new, _) in MISTAKES.items():
        project.kernel_task(name, manifest=manifest.replace(old, new))
    # Its bytes could be padding, for all that the other fields' offsets show.
    project.kernel_task("missing", manifest=manifest.replace("        stride: n + 8\n", ""))
    project.kernel_task("union", manifest=manifest.replace("gain: 0.1", "whole: 1"))
    run = project.run()
    others = {
        "missing": ("- cols", "", "Params<double> is missing 'stride'; give each"),
        "union": ("- cols", "", "'whole' and 'real' share their bytes"),
    }
    for name, (old, _, message) in (MISTAKES | others).items():
        assert run.outcomes(name) == ["task_error"], run.task(name)["message"]
        assert re.match(f"{name}/task.yaml:{line_of(old)}: .*{message}", run.task(name)["message"])


# In each, the three bytes after `tag` could be padding.
HIDING = """
struct Private { int n; char tag; private: bool size; };
class Unlabelled { char mode; public: char tag; int n; };
struct Bits { int n; char tag; unsigned char wide : 1; };
struct Base { int n; char tag; protected: char depth; };
struct Derived : Base {};
struct Count { int n; };
struct Methods : Count { char tag; __device__ int size() const; static const int mode = 1; };
struct Overloads { int n; char tag; __device__ int size() const; __device__ int size(); };
template <class T> __global__ void twice(T p, const float *x, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < p.n) y[i] = p.tag * x[i];
}
"""


@pytest.mark.parametrize(
    "compiler",
    ["cudasim", *(pytest.param(name, marks=pytest.mark.toolkit) for name in ("rtc", "nvcc"))],
)
def test_a_field_that_cannot_be_set_is_not_taken_for_padding(project, compiler):
    hidden = {"Private": "size", "Unlabelled": "mode", "Bits": "wide", "Derived": "depth"}
    launch = "{kernel: twice<T>, grid: 4, block: 256, args: [{n: n, tag: 2%s}, x, y]}"
    keys = f"matrix: {{T: [{', '.join(hidden)}, Methods, Overloads]}}\n"
    keys += f"compiler: {compiler}\n" * (compiler != "cudasim")
    project.kernel_task("omitted", HIDING, launching(launch % "") + keys)
    project.kernel_task("zeroed", HIDING, launching(launch % ", ...: 0") + keys)
    target = ("-p", "cudasim") if compiler == "cudasim" else ("--arch", "sm_90")
    run = project.reporting("build", "--all", *target)
    assert run.verdicts == {"omitted": "fail", "zeroed": "pass"}, run
    refused = re.findall(r"'(\w+)' of (\w+) is private or a bit-field", str(run.task("omitted")))
    assert {name: field for field, name in refused} == hidden, run


@pytest.mark.toolkit
@pytest.mark.parametrize("compiler", ["rtc", "nvcc"])
def test_a_misspelt_enum_is_explained_with_the_vendors_compiler_too(project, compiler):
    manifest = EVERYTHING.replace("Mode::Fast", "Mode::Fsat") + f"compiler: {compiler}\n"
    project.kernel_task("t", SOURCE, manifest)
    message = project.reporting("build", "--arch", "sm_90").task("t")["message"]
    assert re.match(f"t/task.yaml:{line_of('Mode::Fast')}: .*mean 'ops::Mode::Fast'", message)


FORMS = {
    "offset_too_far": ("x + n + 1", "the offset into 'x' is 1001 .* from 0 to 1000"),
    "offset_negative": ("x - 1", "the offset into 'x' is -1"),
    "offset_fraction": ("x + 0.5", "the offset into 'x' is 0.5"),
    "two_tensors": ("x + y", "'y' is a tensor; only add a number"),
    "misspelt_tensor": ("xx", "undefined name 'xx' .* did you mean 'x'"),
    "wrong_case": ("N", "undefined name 'N'"),
    "lower_case_constant": ("relu", "undefined name 'relu' .* put its enum or :: before it"),
    "no_value": ("{cols, in: x}", "'cols' has no value"),
    "rest_not_zero": ("{...: 1}", "write `...: 0`"),
    "box_rank": ("{tensor_map: x, box: [4, 4]}", "'x' has 1 axes, and `box` has 2 sides"),
    "box_too_large": ("{tensor_map: x, box: 512}", "a side of `box` is 512"),
    "box_unaligned": ("{tensor_map: x, box: 3}", "12 bytes .* a multiple of 16"),
    "box_over_swizzle": ("{tensor_map: x, box: 64, swizzle: 128}", "at most the `swizzle`"),
    "odd_swizzle": ("{tensor_map: x, box: 4, swizzle: 48}", "make it 0, 32, 64 or 128"),
    "map_of_number": ("{tensor_map: n, box: 4}", "takes a whole tensor"),
}


def test_a_mistake_of_form_is_found_without_a_compile(project):
    for name, (argument, _) in FORMS.items():
        project.kernel_task(name, manifest=MANIFEST.replace("n, x, y", f"n, {argument}, y"))
    errors = {task["name"]: task["error"] for task in project.reporting("list").report["tasks"]}
    for name, (_, message) in FORMS.items():
        assert re.match(f"{name}/task.yaml:9: .*{message}", errors[name])


MODES = """
enum class Mode { Sum, Product };
enum { plain = 2 };
__global__ void twice(int n, Mode mode, int factor, const float *x, const float *zero, float *y)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n && (mode == Mode::Sum) == !zero) y[i] = zero ? factor * x[i] : x[i] + x[i];
}
"""


def test_enums_sweep_in_one_build_and_a_misspelt_one_fails_only_its_cases(project, platform):
    args = '[n, mode, "::plain", x, "mode == Mode::Sum ? nullptr : x", y]'
    matrix = "matrix: {mode: [Mode::Sum, Mode::Prodcut, Mode::Product]}\n"
    project.kernel_task("t", MODES, MANIFEST.replace("[n, x, y]", args) + matrix)
    cache = project.scratch / "cache"
    run = project.run("--all", "--cache", cache, platform=platform)
    assert [case["verdict"] for case in run.task("t")["cases"]] == ["pass", "fail", "pass"] * 2, run
    assert len(signatures(cache)) == 1


def test_each_instantiation_of_a_call_has_its_own_defaults_and_constructors(project, platform):
    source = (
        kernel()
        + """
    struct Count { explicit Count(int value) : negated(-value) {} int negated; };
    template <int BLOCK> void solve(Count n, float *x, float *y, int2 grid = make_int2(64 / 2, 1))
    { twice<<<grid.x * grid.y, BLOCK>>>(-n.negated, x, y); }"""
    )
    manifest = CALL_MANIFEST.replace("solve", "solve<block>") + "matrix: {block: [32, 64]}\n"
    project.kernel_task("t", source, manifest)
    run = project.run("--all", platform=platform)
    assert [case["verdict"] for case in run.task("t")["cases"]] == ["pass"] * 4, run


NORM = """
#include <array>
#include <cuda_fp16.h>
enum class Mode { Exact, Fast };
#pragma pack(push, 1)
struct Packed { char tag; double weight; std::array<short, 2> pair; };
#pragma pack(pop)
template <class T> struct Params { int cols, stride; const T *in; };
template <class T> __global__ void norm(Params<T> p, Mode mode, T *y, Packed packed, __half2 h)
{
    short pair[2];
    memcpy(pair, (char *)&packed + 9, sizeof pair);
    float factor = mode == Mode::Fast ? packed.weight * pair[1] + float(h.y) : 0;
    for (int i = threadIdx.x; i < p.cols; i += blockDim.x)
        y[blockIdx.x * p.cols + i] = T(factor * float(p.in[blockIdx.x * p.stride + i]));
}
"""
NORM_MANIFEST = """\
kernels: [kernel.cu]
matrix:
  T: [f32, f16, bf16]
  n: [0, 33, 4096]
tensors:
  x: {dtype: T, shape: [4, n], strides: [n + 8, 1]}
  y: {dtype: T, shape: [4, n], role: out, nmse: 1e-6}
launch:
  - kernel: norm<T>
    grid: 4
    block: "n > 256 ? 256 : 32"
    args: [{cols: n, stride: n + 8, in: x}, Mode::Fast, y,
           {tag: 0, weight: 0.5, pair: [9, 3]}, [7, 0.5]]
golden: golden.c
"""


def test_a_struct_follows_the_dtype_of_a_sweep(project, platform):
    project.kernel_task("t", NORM, NORM_MANIFEST)
    run = project.run("--all", platform=platform)
    assert [case["verdict"] for case in run.task("t")["cases"]] == ["pass"] * 9, run


def test_a_default_is_never_guessed(project):
    declared = "template <int FACTOR> __global__ void twice(int n, float *x, float *y, int f = %s);"
    body = kernel("if (i < n) y[i] = f * x[i];").replace("*y)", "*y, int f)")
    body = body.replace("__global__", "template <int FACTOR> __global__")
    heads = {
        "prototype": declared % "(1 < 2) + 1",
        "shadowed": "constexpr int FACTOR = 3;\n" + declared % "FACTOR",
        "conditional": f"#ifdef OLD\n{declared % 3}\n#else\n{declared % 2}\n#endif",
        "computed": "int count();\n" + declared % "count()",
    }
    for name, head in heads.items():
        project.kernel_task(name, head + body, MANIFEST.replace("twice", "twice<2>"))
    run = project.run()
    assert run.outcomes("prototype") == ["pass"], run
    for name in heads.keys() - {"prototype"}:
        assert run.outcomes(name) == ["task_error"]
        assert "argument 4 has no default that is a constant" in run.task(name)["message"]


PARTS = """
struct Out { float *y; };
__global__ void twice(int n, const float *const *parts, Out out)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) out.y[i] = parts[0][i] + parts[%s][i];
}
"""
PARTS_LAUNCH = "{kernel: twice, grid: 4, block: 256, args: [n, [x, x], {y: y}]}"


def test_the_simulator_sees_a_read_past_an_array_of_pointers(project):
    project.kernel_task("t", PARTS % 2, launching(PARTS_LAUNCH))
    run = project.run()
    assert run.outcomes("t")[0] == "fault"
    assert re.search("kernel.cu:6: out-of-bounds read .*argument 2", run.task("t")["message"])


def test_a_candidate_gets_its_own_layout_and_is_timed_beside_the_baseline(project, platform):
    project.kernel_task("task", PARTS % 1, launching(PARTS_LAUNCH))
    project.write("aligned.cu", (PARTS % 0).replace("struct", "struct alignas(16)"))
    project.write("renamed.cu", (PARTS % 0).replace("*y;", "*z;").replace("out.y", "out.z"))
    project.write("host/kernel.cu", HOST_SOURCE)
    project.write("host/task.yaml", EVERYTHING_CALLED[EVERYTHING_CALLED.index("call:") :])
    arguments = ("aligned.cu", "renamed.cu", "host", "--mode", "benchmark", "--runs", 3)
    run = evaluate(project, *arguments, platform=platform)
    outcomes = [outcome(task) for task in run.report["tasks"]]
    assert outcomes == ["pass", "build_error", "pass"], run
    assert "has no field 'y'" in run.task("renamed.cu")["message"]


def test_a_forged_signature_cannot_make_cordon_write_outside_an_argument(project):
    project.kernel_task("task", PARTS % 1, launching(PARTS_LAUNCH))
    head = "#include <cordon/gpu_kernel.h>\n#undef CORDON_OFFSET\n#define CORDON_OFFSET(...) 4096\n"
    project.write("forged.cu", head + PARTS % 1)
    task = evaluate(project, "forged.cu").task("forged.cu")
    assert outcome(task) == "build_error"
    assert "outside its struct" in task["message"]
