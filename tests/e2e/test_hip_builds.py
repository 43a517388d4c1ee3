"""Real AMD code objects from hipRTC and hipcc, and the stand-in runtime launching them."""

import re
import shutil
import struct
import subprocess

import pytest
from harness import BUILD, MANIFEST, REPOSITORY, kernel
from rocm import RocmHost
from standins import Host

LAUNCH = "  - {kernel: twice, grid: (n + 255) / 256, block: 256, args: [n, x, y]}\n"
CALL = MANIFEST.replace("launch:\n" + LAUNCH, "call: {function: solve, args: [n, x, y]}\n")
SOLVE = "void solve(int n, float *x, float *y) { twice<<<4, 256>>>(n, x, y); %s }\n"
EM_AMDGPU = 224
MACHINES = {"gfx90a": 0x3F, "gfx1030": 0x36}


@pytest.fixture
def host(project):
    made = RocmHost(project)
    made.install({})
    return made


def build(project, *arguments, arch="gfx90a", **options):
    return project.reporting("build", "--arch", arch, *arguments, **options)


def code_objects(cache):
    """The cache's entries that are for an AMD GPU, with the flags of their ELF headers."""
    entries = [path.read_bytes() for path in (cache / "objects").iterdir()]
    return [
        (entry, struct.unpack_from("<I", entry, 48)[0])
        for entry in entries
        if struct.unpack_from("<H", entry, 18) == (EM_AMDGPU,)
    ]


def first_outcomes(result):
    return {name: result.outcomes(name)[0] for name in result.verdicts}


@pytest.mark.unsanitized
@pytest.mark.parametrize(("compiler", "arch"), [("rtc", "gfx90a"), ("hipcc", "gfx1030")])
def test_every_portable_example_compiles_to_a_code_object(project, host, compiler, arch):
    del project.env["ROCM_PATH"]
    shutil.copytree(REPOSITORY / "examples", project.root / "examples")
    portable = {}
    for manifest in project.root.glob("examples/*/task.yaml"):
        text = manifest.read_text()
        if re.search(r"^platforms:.*hip|^kernels:.*\.hip", text, re.M) and "\nlaunch:" in text:
            portable[f"examples/{manifest.parent.name}"] = re.findall(
                r"kernel: (?:\w+::)*(\w+)", text
            )
            manifest.write_text(f"{text}compiler: {compiler}\n")
    cache = project.scratch / "cache"
    result = build(project, "--all", "--cache", cache, arch=arch)
    assert result.code == 0, result
    assert len(portable) >= 8
    assert {result.verdicts[name] for name in portable} == {"pass"}
    built = code_objects(cache)
    assert {flags & 0xFF for _, flags in built} == {MACHINES[arch]}
    for names in portable.values():
        descriptors = [re.compile(name.encode() + rb"\w*\.kd") for name in names]
        assert any(all(d.search(entry) for d in descriptors) for entry, _ in built), names


def test_kernels_of_any_cpp_name_are_found_and_their_types_checked(host):
    template = "namespace ops { template <class T> static __global__ void scale(int, T *, T *) {} }"
    half = "#include <hip/hip_fp16.h>\n__global__ void twice(int, __half *, float *) {}"
    bfloat = "#include <hip/hip_bfloat16.h>\n__global__ void twice(int, hip_bfloat16 *, float *) {}"
    host.task("template", template, MANIFEST.replace("twice", "ops::scale<float>"))
    host.task("header", kernel(head="#include <hip/hip_runtime.h>"), keys="compiler: rtc\n")
    host.task("hipcc", kernel(head="#include <vector>"))
    host.task("half", half)
    host.task("bfloat", bfloat)
    host.task("device_function", "__device__ void twice(int, float *, float *) {}")
    host.task("typo", kernel("y[i] = z;"))
    host.task("wide_block", manifest=MANIFEST.replace("block: 256", "block: [64, 32]"))
    result = host.run("--retries", "0")
    assert first_outcomes(result) == {
        "template": "pass",
        "header": "pass",
        "hipcc": "pass",
        "half": "task_error",
        "bfloat": "task_error",
        "device_function": "build_error",
        "typo": "build_error",
        "wide_block": "fault",
    }, result
    for name, words in {
        "half": " f16",
        "bfloat": " bf16",
        "device_function": "task.yaml:9: 'twice' is not a kernel",
        "typo": "typo/kernel.cu:5:",
    }.items():
        assert words in result.task(name)["message"]


def test_a_graph_keeps_its_order_and_is_left_to_another_runner_by_an_old_rocm(project, host):
    manifest = MANIFEST.replace(
        LAUNCH, LAUNCH.replace("x, y", "x, t") + LAUNCH.replace("x, y", "t, y")
    )
    manifest = manifest.replace(
        "tensors:\n", "tensors:\n  t: {dtype: f32, shape: [n], role: scratch}\n"
    )
    host.task("graph", manifest=manifest, keys="runtime: graph\n")
    golden = project.root / "graph/golden.c"
    golden.write_text(golden.read_text().replace("2 *", "4 *"))
    assert host.run().verdicts == {"graph": "pass"}
    assert host.heard(0, "edges") == ["0", "1"]
    host.install({}, version=50221153)
    old = host.run()
    assert (old.code, old.outcomes("graph")) == (3, ["environment_error"])
    assert "ROCm 5.6" in old.task("graph")["message"]


@pytest.mark.unsanitized
def test_a_host_function_launches_and_only_its_own_errors_count(host):
    host.install({"memory_mib": 8, "held_mib": 8, "held_refusals": 1})
    host.task("a_plain", kernel() + SOLVE % "", CALL)
    assert first_outcomes(host.run()) == {"a_plain": "pass"}
    host.task("failed_launch", kernel() + SOLVE % "twice<<<1, 4096>>>(n, x, y);", CALL)
    host.task("undefined", "void missing();" + kernel() + SOLVE % "missing();", CALL)
    host.task("no_library", kernel() + SOLVE % "", CALL, "link: [no_such_library]\n")
    assert first_outcomes(host.run("--retries", "0")) == {
        "a_plain": "pass",
        "failed_launch": "fault",
        "undefined": "build_error",
        "no_library": "environment_error",
    }


@pytest.mark.unsanitized
def test_sources_are_compiled_apart_and_linked(project, host):
    private = "static __device__ float part() { return 1; } "
    source = kernel(
        "if (i < n) y[i] = (part() + rest()) * x[i];", private + "__device__ float rest();"
    )
    for name, manifest, extra in (("launch", MANIFEST, ""), ("call", CALL, SOLVE % "")):
        host.task(name, source + extra, manifest.replace("[kernel.cu]", "[other.hip, kernel.cu]"))
        project.write(f"{name}/other.hip", private + "__device__ float rest() { return part(); }")
    result = host.run()
    assert result.verdicts == {"launch": "pass", "call": "pass"}, result


def test_what_the_compilers_lack_is_the_environments_fault(project, host):
    host.task("auto")
    host.task("rtc", keys="compiler: rtc\n")
    unknown = build(project, arch="gfx9ff")
    assert set(first_outcomes(unknown).values()) == {"environment_error"}, unknown
    assert all("gfx9ff" in task["message"] for task in unknown.report["tasks"])
    host.remove("bin")
    host.task("host_header", kernel(head="#include <vector>"))
    host.task("call", kernel() + SOLVE % "", CALL)
    host.task("typo", kernel("y[i] = z;"))
    result = build(project, "host_header", "call", "typo")
    assert first_outcomes(result) == {
        "host_header": "environment_error",
        "call": "environment_error",
        "typo": "build_error",
    }
    assert "install hipcc" in result.task("host_header")["message"]


def test_of_a_projects_targets_only_this_one_counts_with_its_features(project, host):
    host.task("t", keys="flags: ['--offload-arch=gfx90a:xnack+', --offload-arch=gfx1030]\n")
    assert build(project, "--cache", project.scratch / "cache").code == 0
    ((_, flags),) = code_objects(project.scratch / "cache")
    assert (flags & 0xFF, flags & 0x300) == (MACHINES["gfx90a"], 0x300)


def test_defines_meant_for_hips_headers_reach_them_and_others_do_not(project, host):
    source = kernel(head='static_assert(sizeof(hipDeviceProp_t) > size, "");')
    host.task("other", source, keys="compiler: hipcc\ndefines: {size: 8}\n")
    host.task("theirs", keys="compiler: hipcc\ndefines: {HIP_INCLUDE_HIP_HIP_RUNTIME_H: 1}\n")
    assert first_outcomes(build(project)) == {"other": "pass", "theirs": "build_error"}


def test_a_header_found_through_cpath_is_watched_by_the_cache(project, host):
    header = project.write("far/factor.h", "#define FACTOR 2\n")
    host.task("t", kernel("y[i] = FACTOR;", "#include <factor.h>"), keys="compiler: rtc\n")
    project.env["CPATH"] = str(header.parent)
    assert build(project).code == 0
    header.write_text("#error edited\n")
    assert first_outcomes(build(project)) == {"t": "build_error"}


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("vendor", "arch"),
    [("hip", "gfx90a"), pytest.param("cuda", "sm_90", marks=pytest.mark.toolkit)],
)
def test_a_header_that_only_the_device_pass_reads_is_watched_by_the_cache(
    project, host, vendor, arch
):
    # A macro names the header, so only the compiler can say that it was read.
    head = """
#if defined(__HIP_DEVICE_COMPILE__) || defined(__CUDA_ARCH__)
#define NAME "device é.h"
#include NAME
#endif
"""
    project.kernel_task("t", kernel(head=head) + SOLVE % "", CALL + f"platforms: [{vendor}]\n")
    header = project.write("t/device é.h", "\n")
    assert first_outcomes(build(project, arch=arch)) == {"t": "pass"}
    header.write_text("#error edited\n")
    assert first_outcomes(build(project, arch=arch)) == {"t": "build_error"}


def test_paths_stay_text_although_hipcc_uses_a_shell(project, host):
    name = "a b$(touch hit)`touch hit`'"
    host.task(name, keys="compiler: hipcc\ninclude: [.]\n")
    result = build(project, "--cache", project.scratch / name)
    assert result.code == 0, result
    assert not (project.root / "hit").exists()


def entries(cache):
    return {path.name: path.stat().st_ino for path in (cache / "objects").iterdir()}


@pytest.mark.unsanitized
@pytest.mark.parametrize(
    ("vendor", "arch", "offline"),
    [("hip", "gfx90a", "hipcc"), pytest.param("cuda", "sm_90", "nvcc", marks=pytest.mark.toolkit)],
)
def test_a_cache_built_with_no_gpu_serves_a_runner_at_other_paths(project, vendor, arch, offline):
    building = dict(project.env)
    (RocmHost(project) if vendor == "hip" else Host(project, "libcuda.so.1")).install({})
    project.write("common/factor.h", "#include <stdint.h>\n#define FACTOR 2\n")
    source = kernel("if (i < n) y[i] = FACTOR * x[i];", '#include "factor.h"')
    for name in ("auto", offline):
        keys = f"platforms: [{vendor}]\ninclude: [../common]\ncompiler: {name}\n"
        project.kernel_task(name, source, MANIFEST + keys)
    if vendor == "hip":
        building["ROCM_PATH"] = project.env["ROCM_PATH"]
    running, project.env = project.env, building
    assert build(project, "--cache", project.scratch / "built", arch=arch).code == 0

    there = project.scratch / "runner"
    for part in ("bin", "libexec", "lib"):
        shutil.copytree(BUILD / part, there / "cordon" / part)
    shutil.copytree(project.root, there / "checkout")
    shutil.copytree(project.scratch / "built", there / "cache")
    shutil.rmtree(project.root)
    command = [there / "cordon/bin/cordon", "run", "-p", vendor, "--cache", there / "cache"]

    def run_there():
        done = subprocess.run(command, cwd=there / "checkout", env=running, capture_output=True)
        assert b"2 passed" in done.stdout, done
        return entries(there / "cache")

    before = entries(there / "cache")
    assert run_there() == before
    (there / "checkout/common/factor.h").write_text("#define FACTOR (1 + 1)\n")
    assert len(run_there()) == len(before) + 2


def test_a_projects_compressed_bundles_are_built_plain(project, host):
    host.task("t", keys="compiler: hipcc\nflags: [--offload-compress]\n")
    result = host.run("t")
    assert result.verdicts == {"t": "pass"}, result
