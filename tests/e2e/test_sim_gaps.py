"""The simulator blames a task neither for what it lacks itself, nor for what the host does."""

import fnmatch
import re
import resource
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import MANIFEST, REPOSITORY, kernel
from test_sim_language import CALL, TWICE, check, host_code

HIP = "platforms: [hip]\n"
LAUNCH = "twice<<<4, 256>>>(n, x, y);"
SIM = REPOSITORY / "platforms/sim/include"


@pytest.fixture
def no_toolkits(project):
    project.env |= dict.fromkeys(("CUDA_HOME", "ROCM_PATH"), str(project.scratch))


@pytest.mark.usefixtures("no_toolkits")
def test_the_vendors_names_are_skipped_wherever_they_stand(project):
    cuda = {
        "parameter": (1, kernel(head="__global__ void look(cudaResourceDesc image) {}")),
        "error": (9, host_code("return cudaErrorMpsRpcFailure;")),
        "member": (9, host_code("cudaDeviceProp all; return all.persistingL2CacheMaxSize;")),
        "tag": (9, host_code("struct cudaMemPoolProps all;")),
    }
    hip = {
        "copy": (9, host_code("hipMemcpyDtoD(y, x, 4);")),
        "intrinsic": (5, kernel("y[i] = __smid();")),
        "library": (5, kernel("y[i] = __ocml_exp_f32(1);")),
        "assembly": (5, kernel('asm("v_mov_b32 %0, 0" : "=v"(i));')),
    }
    for platform, sources, more in ("cudasim", cuda, ""), ("hipsim", hip, HIP):
        for name, (_, source) in sources.items():
            manifest = CALL if "solve" in source else MANIFEST
            project.kernel_task(name, source, manifest + more)
        run = project.run(*sources, platform=platform)
        check(run, {name: ("skip", line, "cannot run") for name, (line, _) in sources.items()})


@pytest.mark.usefixtures("no_toolkits")
def test_a_mistake_that_looks_like_a_vendors_name_fails(project):
    sources = {
        "own_function": ("y[i] = norm(1, 2);", "__device__ float norm(float a) { return a; }"),
        "own_prefix": ("y[i] = cuScale(1);", ""),
        "own_member": ("y[i] = Thing().uuid;", "struct Thing {};"),
        "other_vendor": ("hipDeviceptr_t pointer;", ""),
        "invented": ("y[i] = cudaMemcpyDtoH;", ""),
        "quoted_error": ('printf("No space left on device", j);', ""),
    }
    for name, source in sources.items():
        project.kernel_task(name, kernel(*source))
    check(project.run(), {name: ("build_error", 5, "error") for name in sources})


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("vendor", "header"),
    [("cuda", "/usr/local/cuda/include/cuda_runtime.h"), ("hip", "/usr/include/hip/hip_runtime.h")],
)
def test_each_name_of_the_runtime_api_is_there_or_known_to_be_lacking(vendor, header):
    def names(*arguments):
        command = ["clang-19", "-xc++", "-E", "-P", "-dD", *arguments]
        text = subprocess.run(command, capture_output=True, text=True, check=True).stdout
        return set(re.findall(rf"\b{vendor}[A-Z]\w+\b(?<!_spt)(?<!_st)(?<!_enum)", text))

    if not Path(header).exists():
        pytest.skip(f"no {header}")
    theirs = names("-D__HIP_PLATFORM_AMD__", header)
    width = f"-DCORDON_SIM_WARP_SIZE={32 if vendor == 'cuda' else 64}"
    ours = names(width, f"-I{SIM}/cordon/sim/cuda-libraries", SIM / "cordon/sim/prelude.h")
    lines = (SIM / "cordon/sim/lacking.txt").read_text().replace("@", vendor).splitlines()
    globs = [
        word for line in lines if line.startswith((vendor, "both")) for word in line.split()[1:]
    ]
    assert len(theirs) > 500
    listed = {name for glob in globs for name in fnmatch.filter(theirs, glob)}
    parameters = {"cudaVersion", "hipDeviceCount"}
    assert " ".join(sorted(theirs - ours - listed - parameters)) == ""


@pytest.mark.usefixtures("no_toolkits")
def test_hip_vectors_and_a_projects_own_shims_for_cuda_run(project):
    head = "__device__ int __dp4a(int a, int b, int c) { return c; } __device__ void __trap() {}"
    body = """int2 two = (int2(5, 9) % 4 << 1) >> int2(0); float4 in(i < n ? x[i] : 0);
        if (i < n && two == make_int2(2, 2) && ~two != two) y[i] = __dp4a(0, 0, two.y) * in.w;"""
    project.kernel_task("t", kernel(body, head), MANIFEST + HIP)
    run = project.run(platform="hipsim")
    assert run.verdicts == {"t": "pass"}, run


def test_less_usual_ways_to_write_it_pass(project, platform):
    kernels = {
        "leaves_by_a_call": (
            "if (i >= n) return nothing(); __syncthreads(); y[i] = 2 * x[i];",
            "__device__ void nothing() {}",
        ),
        "pointer_to_a_function": (
            "__builtin_assume(n > 0); if (i < n) y[i] = pointer(x[i]);",
            "__device__ float f(float a) { return 2 * a; } __device__ float (*pointer)(float) = f;",
        ),
    }
    hosts = {
        "size_of_a_constant": (
            "size_t size = 0; cudaGetSymbolSize(&size, two); if (size == 8)" + LAUNCH,
            "__constant__ const float two[2] = {1, 2};",
        ),
        "launch_for_a_size": (
            "twice<<<count(), 256>>>(n, x, y);",
            "__global__ void other() {} int count() { other<<<1, 1>>>(); return 4; }",
        ),
    }
    for name, source in kernels.items():
        project.kernel_task(name, kernel(*source))
    for name, source in hosts.items():
        project.kernel_task(name, host_code(*source), CALL)
    run = project.run(platform=platform)
    assert list(run.verdicts.values()) == ["pass"] * 4, run


def test_a_function_that_returns_no_value_and_a_launch_of_no_kernel_are_named(project):
    project.kernel_task("value", kernel("f();" + TWICE, "__device__ int f() {}"))
    project.kernel_task("launch", host_code(LAUNCH + "f<<<1, 1>>>();", "void f() {}"), CALL)
    expected = {"value": ("fault", 1, "without returning"), "launch": ("build_error", 9, "'f'")}
    check(project.run("--retries", 0), expected)


def test_flags_are_taken_in_each_of_their_spellings(project):
    for name in "abcd":
        project.write(f"t/{name}/{name}.h", f"#define {name.upper()} 1\n")
    flags = "-isystem=a, --include-path, b, --pre-include=c/c.h, -isystemd, --define-macro=E=2"
    head = "".join(f"#include <{name}.h>\n" for name in "abd")
    source = kernel(TWICE.replace("2", "A * B * C * D * E"), head)
    project.kernel_task("t", source, MANIFEST + f"flags: [{flags}]\n")
    run = project.run()
    assert run.verdicts == {"t": "pass"}, run


# The C++ library binds to these instances of its templates, and so could keep the image loaded.
LINGERS = """#include <sstream>
#include <string>
#ifndef __CUDA_ARCH__
template class std::basic_string<char>;
template class std::basic_stringbuf<char>;
#endif
thread_local std::string text = "long enough to be allocated, and to need its destructor";
__device__ int calls;
__global__ void count(float *y) { __shared__ int seen; seen = calls++; if (seen) *y = 0; }"""


def test_each_case_and_task_gets_a_fresh_image(project):
    for name, factor in ("a_right", "2"), ("b_wrong", "3"):
        source = host_code(f'text += "."; {LAUNCH} count<<<1, 1>>>(y);', LINGERS)
        project.kernel_task(name, source.replace("2 * x", f"{factor} * x"), CALL)
    for cases in [], ["--all"]:
        run = project.run(*cases, "-d", 0, "--isolation", "worker", "--retries", 0)
        assert run.verdicts == {"a_right": "pass", "b_wrong": "fail"}, run
        assert run.outcomes("b_wrong")[0] == "mismatch"


@pytest.mark.unsanitized
def test_an_allocation_that_only_the_host_refuses_is_the_hosts_fault(project):
    def limit():
        resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))

    many = "float *d; for (int k = 0; k < 8; k++) cudaMalloc(&d, 1 << 30);"
    huge = "float *d; if (cudaMalloc(&d, 1ULL << 40) && cudaGetLastError())"
    project.kernel_task("many", host_code(many), CALL)
    project.kernel_task("huge", host_code(huge + LAUNCH), CALL)
    run = project.run(preexec_fn=limit)
    assert run.verdicts == {"huge": "pass", "many": "not_run"}, run
    assert "ulimit -v" in run.task("many")["message"]


@pytest.mark.unsanitized
@pytest.mark.skipif(not shutil.which("hipcc"), reason="no hipcc")
def test_what_only_the_vendors_compiler_accepts_is_skipped(project):
    for name, member in ("valid", "data"), ("invalid", "date"):
        project.kernel_task(name, kernel(f"y[i] = make_float2(1, 2).{member}[0];"), MANIFEST + HIP)
    run = project.run(platform="hipsim")
    check(run, {"valid": ("skip", 5, "data"), "invalid": ("build_error", 5, "date")})
