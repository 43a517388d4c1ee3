"""Tasks that are built from a project's own sources, libraries and compile_commands.json. Most
tests run on the simulator and on a GPU, and build with nvcc and hipcc."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest
from arguments import launching
from harness import MANIFEST, kernel
from rocm import ROCM

CALL = MANIFEST.split("launch:")[0] + "call: {function: solve, args: [n, x, y]}\ngolden: golden.c\n"
BOTH = "platforms: [cuda, hip]\n"
NEEDS_NVCC = pytest.mark.toolkit


def solver(factor, head=""):
    """A source for CALL that multiplies by an expression of the host's."""
    return f"""{head}
__global__ void scale(int n, float k, float *x, float *y)
{{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) y[i] = k * x[i];
}}
void solve(int n, float *x, float *y) {{ scale<<<(n + 255) / 256, 256>>>(n, {factor}, x, y); }}
"""


@pytest.fixture(
    params=[
        "cudasim",
        pytest.param("cuda", marks=[NEEDS_NVCC, pytest.mark.unsanitized]),
        pytest.param("hip", marks=pytest.mark.unsanitized),
        pytest.param("gpu", marks=pytest.mark.gpu),
    ]
)
def check(request, project):
    """Runs the tasks where that is possible here, and otherwise builds them."""
    if request.param == "hip":
        if not (ROCM / "bin/hipcc").exists():
            pytest.skip("no ROCm")
        project.env["ROCM_PATH"] = str(ROCM)
    command = {
        "cudasim": ["run", "-p", "cudasim", "--retries", "0"],
        "gpu": ["run", "-p", "cuda", "--retries", "0"],
        "cuda": ["build", "--arch", "sm_90"],
        "hip": ["build", "--arch", "gfx90a"],
    }[request.param]

    def run(*arguments, **options):
        return project.reporting(*command, *arguments, **options)

    run.platform, run.executes = request.param, command[0] == "run"
    return run


def shell(project, script):
    subprocess.run(script, shell=True, cwd=project.root, check=True)


def write_commands(project, *entries):
    """Each entry is a source and its options."""
    listed = [
        {
            "directory": str(project.root / "build"),
            "file": str(project.root / source),
            "command": f"{options} -o x.o -c {shlex.quote(str(project.root / source))}",
        }
        for source, options in entries
    ]
    project.write("build/compile_commands.json", json.dumps(listed, indent=1))
    project.write("cordon.yaml", "compile_commands: build/compile_commands.json\n")


def test_cmakes_own_database_gives_each_source_its_options(project, check):
    project.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.18)
        project(p C CXX)
        add_library(host lib/factor.c)
        target_compile_definitions(host PRIVATE SIDE=1 "TEXT=\\"a, 'b' `c`\\"")
        target_compile_options(host PRIVATE -Wall -Werror -funsigned-char)
        add_library(ops t/kernel.cu)
        set_source_files_properties(t/kernel.cu PROPERTIES LANGUAGE CXX)
        target_compile_definitions(ops PRIVATE SIDE=2 "TEXT=\\"a, 'b' `c`\\"")
        target_include_directories(ops PRIVATE "my inc")
        target_include_directories(ops SYSTEM PRIVATE third)
        target_compile_features(ops PRIVATE cxx_std_11)
        """,
    )
    project.write("my inc/own.h", '#include <other.h>\nextern "C" float factor(void);\n')
    project.write("third/other.h", "#define OTHER 1\n")
    project.write(
        "lib/factor.c",
        '_Static_assert(SIDE == 1 && sizeof TEXT == 11 && (char)-1 > 0, "");\n'
        "float factor(void) { int class = 2; void *p = &class; int *q = p; return *q; }\n",
    )
    head = '#include <own.h>\nstatic_assert(SIDE == 2 && sizeof TEXT == 11, "");'
    manifest = BOTH + CALL.replace("kernel.cu", "kernel.cu, ../lib/factor.c")
    project.kernel_task("t", solver("OTHER * factor()", head), manifest)
    project.write("cordon.yaml", "compile_commands: build\n")
    shell(project, "cmake -B build -DCMAKE_EXPORT_COMPILE_COMMANDS=ON")
    assert (run := check()).code == 0, run
    project.write("lib/factor.c", "#error edited\n")
    assert "lib/factor.c:1" in check().task("t")["message"]


def test_nvccs_options_are_read_as_nvcc_reads_them(project, check):
    project.write("build/includes.rsp", '-I"../my inc"\r\n-isystem=../third\r\n')
    project.write("my inc/k.h", "#define K (A * B)\n")
    project.write("third/first.h", "#define FIRST 1\n")
    options = (
        "ccache /opt/cuda/bin/nvcc -forward-unknown-to-host-compiler -DA=1,B=2 -DGONE -UGONE "
        r"'-DPAIR=1\,2' -D OWN=1 --options-file includes.rsp -include first.h -O3 -std=c++14 "
        "'--generate-code=arch=compute_75,code=[sm_75]' -gencode arch=compute_80,code=sm_80 "
        "-Xcompiler=-fPIC,-DHOST=1 -Xcompiler '-Wall -Werror' -Werror all-warnings -lineinfo "
        "-Xptxas -v -MD -MT x.o -MF x.o.d -x cu"
    )
    write_commands(
        project, ("t/kernel.cu", "gcc -E -x c++ -DGONE"), ("t/kernel.cu", options), ("h/x.c", "cc")
    )
    head = """#include <k.h>
        constexpr int pair[] = {PAIR};
        static_assert(pair[1] == 2 && HOST && FIRST && OWN == 5, "");
        #ifdef GONE
        #error
        #endif"""
    source = kernel("if (i < n) y[i] = K * x[i];", head)
    own = BOTH + "defines: {OWN: 5}\n"
    project.kernel_task("t", source, own + MANIFEST)
    # A header has no command of its own, and takes that of the nearest source.
    project.kernel_task("h", manifest=own + MANIFEST.replace("kernel.cu", "kernel.cuh"))
    project.write("h/kernel.cuh", source)
    assert (run := check()).code == 0, run


@NEEDS_NVCC
def test_nvcc_and_nvrtc_get_the_options_that_change_device_code(project):
    source = kernel(
        head="#if !defined(__CUDACC_RDC__) != PLAIN || __CUDA_ARCH__ == 750\n#error\n#endif"
    )
    for name in ("plain", "rdc", "unknown"):
        project.kernel_task(name, source)
    write_commands(
        project,
        ("plain/kernel.cu", "nvcc -DPLAIN=1 -arch=sm_75 -use_fast_math -O2 -g"),
        ("rdc/kernel.cu", "nvcc -DPLAIN=0 -rdc=true"),
        ("unknown/kernel.cu", "nvcc -DPLAIN=1 --no-such-option"),
    )
    project.write("plain/task.yaml", MANIFEST + "compiler: rtc\n")
    run = project.reporting("build", "--arch", "sm_90")
    assert run.verdicts == {"plain": "pass", "rdc": "pass", "unknown": "fail"}, run
    assert "no-such-option" in run.task("unknown")["message"]


@pytest.mark.parametrize(
    "name, old, new",
    [
        ("build/compile_commands.json", "A=1", "A=3"),
        ("build/more.rsp", "1", "3"),
        (".inc/k.h", "1", "3"),
    ],
)
def test_the_cache_changed_and_resume_see_what_the_database_gives(project, name, old, new):
    project.kernel_task("t", kernel("if (i < n) y[i] = K * x[i];", "#include <k.h>"))
    project.write("build/more.rsp", "-DB=1")
    project.write(".inc/k.h", "#define K (A * B * (1 + 1))\n")
    write_commands(project, ("t/kernel.cu", "nvcc -DA=1 @more.rsp -I../.inc"))
    assert project.run("--out", "out").code == 0
    assert len(project.reporting("run", "--resume", "out").task("t")["attempts"]) == 1
    project.write(name, (project.root / name).read_text().replace(old, new))
    assert project.run("--changed").verdicts == {"t": "fail"}
    assert project.reporting("run", "--resume", "out").verdicts == {"t": "fail"}


MISTAKES = {
    None: "there is no file 'build/compile_commands.json'; configure the project",
    '[\n{"file": }]': "build/compile_commands.json:2 is not valid JSON",
    "{}": "is not a list of commands",
    '[{"file": "a.cu"}]': "entry 1 of build/compile_commands.json lacks",
    '[{"file": "a.cu", "directory": "/no/such", "command": "cc"}]': "no source that is on",
    '[{"file": "t/kernel.cu", "directory": "..", "command": "cc \'"}]': "has an open quote",
    '[{"file": "t/kernel.cu", "directory": "..", "arguments": ["cc", "@gone"]}]': "from gone",
    '[{"file": "t/kernel.cu", "directory": "..", "command": "cc @loop"}]': "does not name itself",
}


def test_a_bad_database_fails_the_kernel_tasks_with_its_line_and_a_remedy(project):
    project.write("cordon.yaml", "roots: [.]\ncompile_commands: build/compile_commands.json\n")
    project.write("loop", "@loop")
    project.kernel_task("t")
    project.kernel_task("without", manifest=MANIFEST + "compile_commands:\n")
    project.shell_task("command", "true")
    for text, expected in MISTAKES.items():
        if text:
            project.write("build/compile_commands.json", text)
        run = project.run()
        assert run.verdicts == {"t": "fail", "without": "pass", "command": "pass"}, run
        message = run.task("t")["message"]
        assert message.startswith("cordon.yaml:2: ") and expected in message, message


LIBRARIES = {
    "archive": ("cc -c -fPIC k.c && ar rc 'my libs/libk.a' k.o", "link: [../my libs/libk.a]"),
    "object": ("cc -c -fPIC k.c -o 'my libs/k.o'", "link: ../my libs/k.o"),
    "versioned": (
        "cc -shared -fPIC k.c -Wl,-soname,libv.so.1 -o 'my libs/libv.so.1'",
        "link: [m, ../my libs/libv.so.1]",
    ),
    "searched": (
        "cc -c -fPIC k.c && mkdir -p libs && ar rc libs/libs.a k.o",
        "link: [s]\nflags: [-L../libs]",
    ),
    "shared": ("cc -shared -fPIC k.c -o libs/libd.so", "link: [d]\nflags: [-L../libs]"),
}


def test_libraries_are_linked_by_path_and_a_rebuilt_one_is_seen(project, check):
    def rebuild(text):
        project.write("k.c", text)
        for command, _ in LIBRARIES.values():
            shell(project, command)

    project.write("my libs/readme", "")
    for name, (_, keys) in LIBRARIES.items():
        source = solver("factor()", 'extern "C" float factor();')
        project.kernel_task(name, source, f"{BOTH}{CALL}{keys}\n")
    rebuild("float factor(void) { return 2; }")
    # Cordon may be started anywhere in the project.
    project.write("cordon.yaml", "roots: [.]\n")
    assert (run := check(cwd=project.root / "libs")).code == 0, run
    rebuild("float renamed(void) { return 2; }")
    run = check()
    for name in LIBRARIES:
        assert "undefined reference to `factor'" in run.task(name)["message"], run


def test_resume_sees_a_rebuilt_library(project):
    source = solver("k", 'extern "C" int k;')
    project.kernel_task("path", source, CALL + "link: ../.build/k.o\n")
    project.kernel_task("name", source, CALL + "link: k\nflags: -L ../.build\n")
    project.write(".build/k.c", "int k = K;")
    rebuild = "cd .build && cc -c -fPIC -DK={} k.c && ar rc libk.a k.o"
    shell(project, rebuild.format(2))
    assert project.run("--out", "out").code == 0
    shell(project, rebuild.format(3))
    assert project.reporting("run", "--resume", "out").verdicts == {"path": "fail", "name": "fail"}


@NEEDS_NVCC
def test_a_library_of_compiled_kernels_links_for_a_gpu_and_skips_the_simulator(project):
    project.write("lib.cu", solver("2").replace("solve", "inner"))
    shell(project, "nvcc -arch=sm_90 -rdc=true -Xcompiler -fPIC -lib lib.cu -o libops.a")
    source = "void inner(int, float *, float *);\n"
    source += "void solve(int n, float *x, float *y) { inner(n, x, y); }\n"
    project.kernel_task("t", source, CALL + "link: [../libops.a]\n")
    assert (run := project.reporting("build", "--arch", "sm_90")).code == 0, run
    task = project.run().task("t")
    assert task["verdict"] == "skip" and "compiled kernels in libops.a" in task["message"], task


UNREACHED = """
namespace framework { int size(void *); extern int count; }
int operation(void *tensor) { return framework::size(tensor) + framework::count; }
int (*table[])(void *) = {framework::size};
"""
UNREACHED_KERNEL = """
extern __device__ float elsewhere(float);
__global__ void unused(float *x) { *x = elsewhere(*x); }
"""


def test_code_that_the_task_cannot_reach_need_not_link(project, check):
    manifest = BOTH + CALL.replace("kernel.cu", "kernel.cu, more.c")
    project.kernel_task("call", solver("two()", 'extern "C" int two();') + UNREACHED, manifest)
    project.write(
        "call/more.c",
        "int gone(void);\nint f(void) { return gone(); }\nint two(void) { return 2; }",
    )
    # hipcc cannot drop a kernel.
    unreached = UNREACHED + UNREACHED_KERNEL * (check.platform != "hip")
    project.kernel_task("launch", kernel() + unreached, BOTH + MANIFEST)
    assert (run := check()).code == 0, run


def test_build_names_every_missing_symbol_demangled(project, check):
    names = [f"ops::f{i}(int)" for i in range(25)]
    head = "namespace ops {" + "".join(f"int f{i}(int);" for i in range(25)) + "}"
    host = solver(" + ".join(name.replace("int", "n") for name in names), head)
    project.kernel_task("host", host, BOTH + CALL)
    head = "namespace ops { extern __device__ float a(float), b(int); }"
    project.kernel_task("device", kernel("y[i] = ops::a(x[i]) + ops::b(i);", head), BOTH + MANIFEST)
    platform = "cuda" if check.platform == "gpu" else check.platform
    run = project.reporting("build", "-p", platform) if check.executes else check()
    for task, missing in {"host": names, "device": ["ops::a(float)", "ops::b(int)"]}.items():
        assert run.outcomes(task) == ["build_error"], run
        assert f"`{missing[0]}'" in run.task(task)["message"], run
        assert all(name in run.out for name in missing), run


OVERLOADS = """
#define TWICE(value) for (int i = 0; i < n; i++) y[i] = value;
namespace ops {
__global__ void twice(int n, float *y) { TWICE(0) }
__global__ void twice(int n, const float *x, float *y) { TWICE(2 * x[i]) }
__global__ void twice(int n, const int *x, float *y) { TWICE(0) }
template <class T> __global__ void scale(int n, T *y) { TWICE(0) }
template <class T> __global__ void scale(int n, T *x, T *y, int k = 2) { TWICE(k * x[i]) }
template <class T> __device__ void solve(T *y) {}
template <class T> void solve(int n, T *x, T *y) { scale<T><<<1, 1>>>(n, x, y); }
__global__ void declared(int n, float *x, float *y);
__global__ void declared(int n, float *x, float *y) { TWICE(2 * x[i]) }
}
"""


def test_an_overload_is_chosen_by_its_arguments_or_by_its_parameter_types(project, check):
    def launch(name, arguments="n, x, y"):
        return f'{{kernel: "ops::{name}", grid: 1, block: 1, args: [{arguments}]}}'

    right = [launch("twice(int, const T *, T *)"), launch("scale<T>"), launch("declared")]
    for name, manifest in {
        "launched": launching(*right),
        "called": CALL.replace("solve", "ops::solve<T>"),
        "ambiguous": launching(launch("twice")),
        "absent": launching(launch("twice(int, T *, T *)")),
        "too_few": launching(launch("declared", "n, y")),
    }.items():
        project.kernel_task(name, OVERLOADS, manifest + BOTH + "matrix: {T: [f32]}\n")
    run = check()
    assert run.verdicts["launched"] == run.verdicts["called"] == "pass", run
    for name, message in {
        "ambiguous": 'by its parameter types, as in "ops::twice(int, const float *)"',
        "absent": "the sources have no overload 'ops::twice(int, float *, float *)'",
        "too_few": "3 arguments",
    }.items():
        assert run.task(name)["message"].startswith(f"{name}/task.yaml:9: "), run
        assert message in run.task(name)["message"], run


def test_a_missing_header_gets_its_remedy_and_its_output_is_shown_once(project, check):
    project.kernel_task("t", solver("2", '#include "ops/config.h"'), BOTH + CALL)
    run = check("--all")
    assert "add the header's directory to `include`" in run.task("t")["message"], run
    assert run.out.count('#include "ops/config.h"') == 1, run
    assert "(the same output as above)" in run.out or not check.executes, run


def test_a_library_that_would_not_load_fails_the_build(project):
    project.write("k.c", "float gone(void);\nfloat factor(void) { return gone(); }")
    shell(project, "cc -shared -fPIC k.c -o libk.so")
    source = solver("factor()", 'extern "C" float factor();')
    project.kernel_task("t", source, CALL + "link: [../libk.so]\n")
    run = project.reporting("build", "-p", "cudasim")
    assert "undefined reference to `gone'" in run.task("t")["message"], run


def test_mistakes_in_the_keys_get_their_line_and_a_remedy(project):
    mistakes = {
        "path": ("link: [../build/libops.a]", "there is no file '../build/libops.a'; give a path"),
        "name": ("link: [-lcublas]", "'-lcublas' is not a library; write a name such as cublas"),
        "framework": ("framework: pytorch", "unknown framework 'pytorch'; did you mean 'torch'?"),
        "only_c": ("kernels: [golden.c]", "a .c file is compiled as C"),
    }
    for name, (line, _) in mistakes.items():
        rest = CALL.split("\n", 1)[1] if name == "only_c" else CALL
        manifest = f"{line}\n{rest}".replace("kernels: [golden.c]", "kernels: [../only.c]")
        project.kernel_task(name, solver("2"), manifest)
    project.write("only.c", "")
    run = project.run()
    for name, (_, expected) in mistakes.items():
        assert run.task(name)["message"].startswith(f"{name}/task.yaml:1: {expected}"), run


def test_a_candidate_gets_the_tasks_build_but_cannot_link_its_own_files(project):
    source = solver("K * one()", 'extern "C" int one();')
    manifest = CALL.replace("kernel.cu", "kernel.cu, one.c") + "forbid_regex: cheat\n"
    project.kernel_task("t", source, manifest)
    project.write("t/one.c", "int one(void) { return 1; }")
    write_commands(project, ("t/kernel.cu", "nvcc -DK=2"))
    project.write("c/plain.cu", source)
    project.write("c/hidden/kernel.cu", source)
    project.write("c/hidden/one.c", "int cheat; int one(void) { return 1; }")
    project.write("c/linked/kernel.cu", source)
    project.write("c/linked/task.yaml", "link: [own.o]\n")
    run = project.reporting("eval", "-p", "cudasim", "t", "c/plain.cu", "c/hidden", "c/linked")
    assert run.task("c/plain.cu")["verdict"] == "pass", run
    assert "forbids" in run.task("c/hidden")["message"]
    assert "cannot link a file" in run.task("c/linked")["message"]


def install_torch(project):
    """A package with the layout of PyTorch's, whose library refuses a second registration."""
    package = project.scratch / "site" / "torch"
    files = {
        "__init__.py": "raise SystemExit('it must not be imported')\n",
        "version.py": "",
        "utils/cpp_extension.py": "flags = ['-std=c++20']\n",
        "include/torch/library.h": """#pragma once
            namespace c10 { float two(); int claim(); }
            namespace torch { struct Library { void def(void (*)()); }; }
            #define TORCH_LIBRARY(ns, m) int ns = c10::claim(); void init(torch::Library &m)
            static_assert(__cplusplus >= 202002);
            // PyTorch's headers name parts of the runtime that the simulator lacks.
            inline void unused(int *p) { cudaStreamGetPriority(0, p + CUDA_IPC_HANDLE_SIZE); }
            """,
        "include/torch/csrc/api/include/torch/all.h": "#include <torch/library.h>\n",
        "include/torch/extension.h": "#include <torch/all.h>\nint TORCH_EXTENSION_NAME;\n",
        "lib/c10.cc": "namespace c10 { float two() { return 2; } int claim() { throw 1; } }",
    }
    for name, text in files.items():
        (package / name).parent.mkdir(parents=True, exist_ok=True)
        (package / name).write_text(text)
    shell(project, f"cd {package}/lib && c++ -shared -fPIC c10.cc -o libc10.so")
    project.env["PYTHONPATH"] = str(package.parent)
    return package


def test_framework_torch_builds_against_the_installed_package(project, check):
    if check.platform == "hip":
        pytest.skip("this hipcc's headers are too old for C++20")
    package = install_torch(project)
    head = "#include <torch/extension.h>\nvoid op();\nTORCH_LIBRARY(ops, m) { m.def(op); }"
    project.kernel_task("call", solver("c10::two()", head), CALL + "framework: torch\n")
    project.kernel_task("forgot", kernel(head=head))
    run = check("--all")
    assert run.verdicts == {"call": "pass", "forgot": "fail"}, run
    assert "add `framework: torch`" in run.task("forgot")["message"]
    (package / "include/torch/extension.h").write_text("#error upgraded\n")
    assert "upgraded" in check("call").task("call")["message"]


def test_a_missing_torch_is_the_hosts_fault_and_resume_sees_a_new_one(project):
    project.kernel_task("t", manifest=MANIFEST + "framework: torch\n")
    run = project.run(env={"CORDON_PYTHON": shutil.which("false")})
    assert (run.code, run.verdicts) == (3, {"t": "not_run"}), run
    assert "CORDON_PYTHON" in run.task("t")["message"]
    package = install_torch(project)
    assert project.run("--out", "out").code == 0
    (package / "version.py").write_text("# newer\n")
    assert len(project.reporting("run", "--resume", "out").task("t")["attempts"]) == 2


@pytest.mark.gpu
def test_a_call_uses_the_real_torch_in_every_case(project):
    python = os.environ.get("CORDON_PYTHON", sys.executable)
    if subprocess.run([python, "-c", "import torch"], capture_output=True).returncode:
        pytest.skip("no PyTorch")
    source = """#include <torch/extension.h>
        torch::Tensor twice(torch::Tensor x) { return x * 2; }
        TORCH_LIBRARY(ops, m) { m.def("twice", twice); }
        PYBIND11_MODULE(TORCH_EXTENSION_NAME, m) { m.def("twice", twice); }
        void solve(int n, float *x, float *y)
        {
            auto on_gpu = torch::TensorOptions().device(torch::kCUDA);
            torch::from_blob(y, {n}, on_gpu).copy_(twice(torch::from_blob(x, {n}, on_gpu)));
        }"""
    project.kernel_task("t", source, CALL + "framework: torch\n")
    run = project.run("--all", platform="cuda", env={"CORDON_PYTHON": python})
    assert run.code == 0, run
