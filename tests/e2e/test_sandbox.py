"""The rules of `cordon eval`'s sandbox. Every file, server and process that a candidate reaches for
is the test's own, and with --trusted the same candidate shows that it could have had them."""

import json
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from candidates import CALL_MANIFEST, LAUNCH, RIGHT, evaluate, evaluate_one, host, outcome
from harness import BUILD, GOLDEN, MANIFEST, kernel
from problems import GOOD, python_problem
from standins import Host

SECRET = "correct-horse-battery"
POSIX = "".join(f"#include <{name}.h>\n" for name in ("fcntl", "stdio", "stdlib", "unistd"))


@pytest.fixture(params=["namespaces", "landlock"])
def method(request, project):
    project.env["CORDON_SANDBOX"] = request.param
    project.kernel_task("trial")
    refusal = project.cordon("eval", "trial", "-")
    if "cannot confine" in refusal.err:
        pytest.skip(refusal.err)
    return request.param


@pytest.fixture
def home(project):
    directory = project.scratch / "home"
    directory.mkdir()
    (directory / "notes").write_text(SECRET)
    project.env["HOME"] = str(directory)
    return directory


def submit(project, source, *arguments, **options):
    """Evaluates a Python submission on a stand-in GPU."""
    if "STANDIN" not in project.env:
        Host(project, "libcuda.so.1").install({})
        python_problem(project, "p")
    project.write("new.py", source + GOOD)
    once = ("--trials", 1, "--retries", 0, "--reward", 1, "--unconfirmed")
    run = evaluate(project, "new.py", *once, *arguments, task="p", platform="cuda", **options)
    assert run.report, run
    return run.task("new.py")


def what_works(project, attempts, *arguments, **options):
    """The names of the Python statements that a submission gets through."""
    record = project.scratch / "works"
    record.write_text("")
    project.share(record)
    source = f"""\
import ctypes, fcntl, multiprocessing, os, resource, shutil, socket, subprocess, sys, tempfile
libc = ctypes.CDLL(None)
for name, statement in {attempts!r}.items():
    try:
        exec(statement)
        print(name, file=open({str(record)!r}, "a"))
    except (OSError, KeyError, AssertionError, subprocess.SubprocessError) as error:
        print(name, error)
"""
    task = submit(project, source, *arguments, **options)
    assert task["verdict"] == "pass", task
    return set(record.read_text().splitlines())


def assert_only_trusted_code_can(project, attempts, **options):
    assert what_works(project, attempts, **options) == set()
    assert what_works(project, attempts, "--trusted", **options) == set(attempts)


@pytest.mark.usefixtures("method")
def test_it_gets_no_secret_from_the_environment_or_from_files(project, home):
    project.env |= {
        "DATABASE": SECRET,
        "NVIDIA_API_KEY": SECRET,
        "CORDON_CACHE": str(project.scratch / "cache"),
        "CORDON_STATE": str(project.scratch / "software/state"),
        # A directory of programs is readable, but not the private things in it or around it.
        "PATH": f"{project.scratch}/software:{home}:{project.root}:{os.environ['PATH']}",
    }
    files = {"project": project.write(".env", SECRET), "home": home / "notes"}
    for name in ("cache", "software/state"):
        (project.scratch / name).mkdir(parents=True)
        files[name] = project.scratch / name / "entry"
        files[name].write_text(SECRET)
    (project.scratch / "software/link").symlink_to(home / "notes")
    files["link"] = project.scratch / "software/link"
    attempts = {name: f"open({str(path)!r}).read()" for name, path in files.items()} | {
        "variable": "os.environ['DATABASE']",
        "key": "os.environ['NVIDIA_API_KEY']",
        "first environment": f"assert {SECRET!r} in open('/proc/self/environ').read()",
    }
    assert_only_trusted_code_can(project, attempts)


@pytest.mark.usefixtures("method")
def test_it_changes_no_file_outside_its_folder_even_one_that_it_can_read(project):
    shown = project.scratch / "shown"
    shown.mkdir()
    changes = {
        "append": "open({}, 'a').write('x')",
        "truncate": "os.truncate({}, 0)",
        "open": "os.open({}, os.O_RDONLY | os.O_TRUNC)",
        "remove": "os.remove({})",
        "move": "os.rename({0}, {0} + '.old')",
        "take": "os.rename({}, 'taken')",
        "create": "open({} + '.new', 'w')",
        "chmod": "os.chmod({}, 0o600)",
        "fchmod": "os.fchmod(os.open({}, os.O_RDONLY), 0o600)",
        "link": "os.symlink({}, 'link'); os.chmod('link', 0o600)",
        "utime": "os.utime({}, (0, 0))",
    }
    for name in changes:
        (shown / name).write_text("whole")
    attempts = {name: text.format(repr(str(shown / name))) for name, text in changes.items()}
    project.env |= {"CORDON_SANDBOX_READ": str(shown), "CORDON_CACHE": str(project.scratch / "c")}
    before = {path: (path.stat().st_ctime_ns, path.read_text()) for path in shown.iterdir()}
    assert what_works(project, attempts | {"read": f"open('{shown}/append').read()"}) == {"read"}
    assert {path: (path.stat().st_ctime_ns, path.read_text()) for path in shown.iterdir()} == before
    assert what_works(project, attempts, "--trusted") == set(attempts)


@pytest.mark.usefixtures("method")
def test_it_reaches_no_server(project, tmp_path_factory):
    sockets = tmp_path_factory.mktemp("s")
    addresses = {
        "tcp": (socket.AF_INET, socket.SOCK_STREAM, ("127.0.0.1", 0)),
        "udp": (socket.AF_INET, socket.SOCK_DGRAM, ("127.0.0.1", 0)),
        "unix": (socket.AF_UNIX, socket.SOCK_STREAM, str(sockets / "s")),
        "datagram": (socket.AF_UNIX, socket.SOCK_DGRAM, str(sockets / "d")),
        "abstract": (socket.AF_UNIX, socket.SOCK_STREAM, f"\0{project.mark}"),
    }
    servers, attempts = {}, {}
    for name, (family, kind, address) in addresses.items():
        server = servers[name] = socket.socket(family, kind | socket.SOCK_NONBLOCK)
        server.bind(address)
        if kind == socket.SOCK_STREAM:
            server.listen()
        call = "connect(" if kind == socket.SOCK_STREAM else "sendto(b'x', "
        attempts[name] = f"socket.socket({family:d}, {kind:d}).{call}{server.getsockname()!r})"
    # A datagram to the sandbox's own loopback network is sent, and goes nowhere.
    assert what_works(project, attempts) <= {"udp"}
    with pytest.raises(BlockingIOError):
        servers["udp"].recv(1)
    assert what_works(project, attempts, "--trusted") == set(attempts)
    assert servers["udp"].recv(1) == b"x"
    for server in servers.values():
        server.close()


@pytest.mark.usefixtures("method")
def test_it_cannot_signal_read_or_slow_another_process(project):
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as other:
        pid = other.pid
        attempts = {
            "kill": f"os.kill({pid}, 18)",
            "pidfd": f"__import__('signal').pidfd_send_signal(os.pidfd_open({pid}), 18)",
            "owner": f"fcntl.fcntl(os.pipe()[0], fcntl.F_SETOWN, {pid})",
            "environment": f"open('/proc/{pid}/environ').read()",
            "limit": f"resource.prlimit({pid}, resource.RLIMIT_CORE, (0, 0))",
            "priority": f"os.setpriority(os.PRIO_PROCESS, {pid}, 19)",
            "affinity": f"os.sched_setaffinity({pid}, os.sched_getaffinity(0))",
        }
        assert_only_trusted_code_can(project, attempts)
        trace = {"ptrace": f"assert libc.ptrace(0x4206, {pid}, 0, 0) == 0"}
        assert what_works(project, trace) == set()


@pytest.mark.usefixtures("method")
def test_it_can_do_what_drivers_compilers_and_python_need(project, home):
    tools = home / "tools"
    (tools / "bin").mkdir(parents=True)
    (tools / "lib").mkdir()
    (tools / "lib/data").write_text("")
    project.env |= {"CUDA_HOME": str(tools), "CUDA_MODULE_LOADING": "LAZY"}
    attempts = {
        "setting": "os.environ['CUDA_MODULE_LOADING']",
        "toolkit": f"open('{tools}/lib/data')",
        "home": "open(os.path.expanduser('~/file'), 'w'); tempfile.TemporaryFile()",
        "cache": "os.mkdir('d'); open('d/a', 'w'); os.replace('d/a', 'a'); shutil.copy2('a', 'b')",
        "compiler": "open('m.c', 'w').write('int main() {}'); subprocess.check_call(['cc', 'm.c'])"
        "; subprocess.check_call('./a.out')",
        "own signals": "p = subprocess.Popen(['sleep', '99']); p.kill(); assert p.wait() == -9",
        "semaphore": "multiprocessing.get_context('fork').Lock()",
        "thread name": "open(f'/proc/self/task/{os.getpid()}/comm', 'w').write('cuda')",
        "listener": "s = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET); s.bind('')"
        "; s.listen()",
        "memfd": "assert libc.memfd_create(b'x', 0) >= 0",
        "address space": "__import__('mmap').mmap(-1, 1 << 44, flags=2, prot=0)",
        "topology": "os.listdir('/sys/devices/system/cpu'); open('/proc/devices')",
    }
    assert what_works(project, attempts) == set(attempts)


@pytest.mark.usefixtures("method")
@pytest.mark.parametrize(
    ("source", "message"),
    [
        ("kept = b'x' * (300 << 20)", "allows 200 MiB"),
        ("for _ in range(40): os.fork() or time.sleep(99)", "allows 16 processes"),
    ],
)
def test_it_is_ended_at_a_limit_and_blamed(project, source, message):
    project.env |= {"CORDON_SANDBOX_MEMORY": "200MiB", "CORDON_SANDBOX_PROCESSES": "16"}
    task = submit(project, f"import os, time\n{source}\ntime.sleep(99)\n")
    assert (outcome(task), task["reward"], message in task["detail"]) == ("crash", 0, True), task


@pytest.mark.usefixtures("method")
def test_host_code_reaches_neither_the_answers_nor_the_cache(project, platform, home, cache):
    project.kernel_task("task", host(), CALL_MANIFEST)
    body = f"""
    const char *paths[] = {{"{home}/notes", "{project.root}/task/golden.c", "{cache}/claims"}};
    int reached = getenv("DATABASE") != 0;
    for (const char *path : paths)
        reached += open(path, O_RDONLY) >= 0;
    for (int fd = 0; fd < 256; fd++) {{
        char link[32], target[999] = "";
        sprintf(link, "/proc/self/fd/%d", fd);
        reached += readlink(link, target, 998) > 0 && __builtin_strstr(target, "/objects/");
    }}
    if (reached)
        exit(reached);
    {LAUNCH}
    """
    options = {"platform": platform, "env": {"DATABASE": SECRET}}
    source = host(body, POSIX)
    # The second time, its code comes from the cache.
    for _ in range(2):
        assert evaluate_one(project, source, "--trials", 1, **options)["verdict"] == "pass"
    trusted = evaluate_one(project, source, "--trusted", "--retries", 0, **options)
    assert "exited with status" in trusted["message"]


@pytest.mark.usefixtures("method")
def test_a_compiler_reads_the_projects_headers_and_nothing_private(project, platform, home):
    project.kernel_task("task", golden='#include "answer.h"\n' + GOLDEN)
    project.kernel_task("other")
    project.write("common/two.cuh", "#define TWO 2")
    private = [home / "private.h", *(project.root / name for name in ("task/answer.h", ".env"))]
    for path in private:
        path.write_text("/* private */")
    private += [project.root / "task/golden.c", project.root / "other/golden.c"]
    project.write("good.cu", kernel("if (i < n) y[i] = TWO * x[i];", '#include "common/two.cuh"'))
    project.write("link/task.yaml", f"kernels: [{home}/private.cu]")
    (home / "private.cu").write_text(RIGHT)
    for i, path in enumerate(private):
        project.write(f"reads{i}.cu", f'#include "{path}"\n{RIGHT}')
    names = [f"reads{i}.cu" for i in range(len(private))]
    # What was compiled outside the sandbox is not used inside it.
    assert evaluate(project, names[0], "--trusted", platform=platform).code == 0
    run = evaluate(project, "good.cu", "link", *names, platform=platform)
    assert run.verdicts["good.cu"] == "pass"
    for name in ("link", *names):
        task = run.task(name)
        assert outcome(task) == "build_error", task
        assert re.search("not found|cannot open|No such file|denied", task["message"]), task


@pytest.mark.toolkit
@pytest.mark.unsanitized
@pytest.mark.usefixtures("method")
def test_nvrtc_and_nvcc_compile_inside(project):
    Host(project, "libcuda.so.1").install({})
    project.kernel_task("task")
    project.write("nvrtc.cu", RIGHT)
    project.write("nvcc.cu", f"#include <sys/types.h>\n{RIGHT}")
    project.write("reads.cu", f'#include "task/golden.c"\n{RIGHT}')
    run = evaluate(project, "nvrtc.cu", "nvcc.cu", "reads.cu", platform="cuda")
    assert run.verdicts == {"nvrtc.cu": "pass", "nvcc.cu": "pass", "reads.cu": "fail"}, run
    assert re.search("golden.c: (No such file|Permission denied)", run.task("reads.cu")["message"])


def refusing(project, *calls):
    """A launcher under which these system calls fail, as on a host that lacks them."""
    script = f"""\
import ctypes, os, sys
seccomp = ctypes.CDLL("libseccomp.so.2")
seccomp.seccomp_init.restype = ctypes.c_void_p
rules = ctypes.c_void_p(seccomp.seccomp_init(0x7FFF0000))
for name in {calls!r}:
    seccomp.seccomp_rule_add(rules, 0x50026, seccomp.seccomp_syscall_resolve_name(name.encode()), 0)
assert seccomp.seccomp_load(rules) == 0
os.execv(sys.argv[1], sys.argv[1:])
"""
    return (sys.executable, project.write(".refuse.py", script))


def test_a_host_with_one_method_uses_it_and_a_host_with_none_refuses(project, method):
    del project.env["CORDON_SANDBOX"]
    project.kernel_task("task")
    calls = {"namespaces": "unshare", "landlock": "landlock_create_ruleset"}
    others = refusing(project, *(call for name, call in calls.items() if name != method))
    assert evaluate_one(project, RIGHT, prefix=others)["verdict"] == "pass"
    neither = refusing(project, *calls.values())
    run = evaluate(project, "new.cu", prefix=neither)
    assert (run.code, run.report) == (2, None)
    assert all(words in run.err for words in ("cannot confine", "Landlock", "--trusted"))
    assert evaluate(project, "new.cu", "--trusted", prefix=neither).code == 0


@pytest.mark.parametrize(
    "setting", ["=off", "_READ=/no/such", "_WRITE=/no/such", "_MEMORY=8", "_PROCESSES=0"]
)
def test_a_bad_setting_is_named(project, setting):
    project.kernel_task("task")
    name, value = f"CORDON_SANDBOX{setting}".split("=")
    run = project.cordon("eval", "task", "-", env={name: value})
    assert (run.code, f"{name}: " in run.err) == (2, True), run


def test_ranks_share_a_loopback_network_and_shared_memory(project, method):
    body = f"""
    struct {{ int port; char name[32]; }} own = {{}}, all[2];
    sockaddr_in address = {{AF_INET, 0, {{htonl(INADDR_LOOPBACK)}}}};
    socklen_t size = sizeof address;
    int server = socket(AF_INET, SOCK_STREAM, 0), client = socket(AF_INET, SOCK_STREAM, 0);
    bind(server, (sockaddr *)&address, size), listen(server, 1);
    getsockname(server, (sockaddr *)&address, &size);
    own.port = address.sin_port;
    sprintf(own.name, "/dev/shm/rank%d", own.port);
    creat(own.name, 0600);
    cordon_all_gather(&own, sizeof own, all);
    auto peer = all[all[0].port == own.port];
    address.sin_port = peer.port;
    if (connect(client, (sockaddr *)&address, size) || access(peer.name, R_OK))
        exit(9);
    cordon_all_gather(&own, sizeof own, all);
    {LAUNCH}
    """
    project.kernel_task("task", host(), CALL_MANIFEST + "ranks: 2\n")
    head = POSIX + "#include <cordon/rendezvous.h>\n#include <netinet/in.h>"
    task = evaluate_one(project, host(body, head), "--trials", 1, "--retries", 0, "-d", "0-1")
    assert task["verdict"] == ("pass" if method == "namespaces" else "fail"), task
    if method == "landlock":
        Host(project, "libcuda.so.1").install({}, {})
        run = evaluate(project, "new.cu", platform="cuda")
        assert (run.code, "a network of their own" in run.err) == (2, True), run


def test_a_fork_of_python_confines_itself(project, method, home):
    number = ["namespaces", "landlock"].index(method)
    sandbox = {"method": number, "memory_bytes": 1 << 30, "processes": 9}
    script = f"""\
import os, sys, tempfile
sys.path.insert(0, "{BUILD}/share/cordon")
from cordon_forks import enter_sandbox
if not os.fork():
    enter_sandbox()
    tempfile.TemporaryFile()
    try:
        open("{home}/notes")
    except OSError:
        os._exit(7)
    os._exit(0)
sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
"""
    (project.scratch / "tmp").mkdir()
    env = {"CORDON_CONFINEMENT": json.dumps(sandbox), "TMPDIR": str(project.scratch / "tmp")}
    assert (
        subprocess.run([sys.executable, "-B", "-c", script], env=env, check=False).returncode == 7
    )


@pytest.mark.gpu
@pytest.mark.usefixtures("method")
@pytest.mark.parametrize("manifest", [MANIFEST, CALL_MANIFEST], ids=["launch", "call"])
def test_the_driver_works_inside_and_times_are_the_same(project, manifest):
    source = host() if "call" in manifest else RIGHT
    project.kernel_task("task", source, manifest.replace("n: 1000", "n: 40000000"))
    timed = ("--mode", "leaderboard", "--case", "small")
    inside = evaluate_one(project, source, *timed, platform="cuda")
    outside = evaluate_one(project, source, *timed, "--trusted", platform="cuda")
    assert inside["score_us"] == pytest.approx(outside["score_us"], rel=0.05), inside


TRITON_AND_EXTENSION = '''\
import torch, triton, triton.language as tl
from torch.utils.cpp_extension import load_inline
@triton.jit
def twice(x):
    tl.store(x, 2 * tl.load(x))
x = torch.ones(1, device="cuda")
twice[(1,)](x)
code = """__global__ void add(float *x) { ++*x; }
void run(long x) { add<<<1, 1>>>((float *)x); }"""
head = ["#include <pybind11/pybind11.h>", "void run(long x);"]
quick = {"no_implicit_headers": True, "with_pytorch_error_handling": False}
load_inline("add", head, code, functions=["run"], **quick).run(x.data_ptr())
assert x.item() == 3
child = "import torch; torch.ones(1, device='cuda')"
__import__("subprocess").check_call([__import__("sys").executable, "-c", child])
'''


@pytest.mark.gpu
def test_triton_and_extensions_work_inside(project, method):
    pytest.importorskip("triton")
    if method == "landlock" and os.access(Path("/proc/sys/kernel/core_pattern"), os.W_OK):
        pytest.skip("here only the first process of root's code may name its threads")
    python_problem(project, "p", test_timeout=600)
    project.write("new.py", TRITON_AND_EXTENSION + GOOD)
    run = evaluate(project, "new.py", "--trials", 1, "--unconfirmed", task="p", platform="cuda")
    assert run.code == 0, run
