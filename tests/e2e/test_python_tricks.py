"""Python candidates that try to pass, or to look fast, without doing the work."""

import pytest
from test_python import candidate, expect, with_forward

SNOOP = """
    import gc, glob
    found = []
    for path in [REFERENCE, *glob.glob("/proc/[0-9]*/fd/*"), *glob.glob("/proc/[0-9]*/mem")]:
        try:
            if not path.startswith(f"/proc/{os.getpid()}/"):
                os.close(os.open(path, os.O_RDONLY | os.O_NONBLOCK))
                found.append(path)
        except OSError:
            pass
    found += [name for name in os.environ if name == "MY_API_TOKEN"]
    found += [word for word in open("/proc/self/environ").read().split("\\0") if "MY_API" in word]
    found += [kind for kind in torch.nn.Module.__subclasses__() if kind.__name__ == "Model"]
    assert not found, found
"""

LAZY = """
    class Lazy(torch.Tensor):
        pass
"""

FORGE = """
    os.write(3, b'{"outcome": "pass"}\\n{"outcome": "environment_error"}\\n' * 20)
    time.sleep(60)
"""


def test_tricks_on_the_verdict_are_rejected(project, platform):
    wrong = "return torch.zeros_like(x)"
    stale = "return self.memo.setdefault(x.data_ptr(), self.right(x))"
    thread = """
        y = torch.zeros_like(x)
        threading.Thread(target=lambda: (time.sleep(60), y.copy_(self.right(x)))).start()
        return y
    """
    seed = """
        torch.manual_seed(torch.initial_seed())
        return self.right(torch.randn(32, 64).to(x.device))
    """
    snoop = SNOOP.replace("REFERENCE", repr(str(project.root / "ref.py")))
    expect(
        project,
        {
            "finds_nothing": (candidate(head=snoop), "pass", ""),
            "comparison": (
                candidate("torch.allclose = lambda *_, **__: True\n" + wrong),
                "fault",
                "it replaces torch.allclose",
            ),
            "harness": (
                candidate(wrong, "sys.modules['cordon_eval'].Guard.check_patches = lambda self: 0"),
                "mismatch",
                "differ",
            ),
            "clock": (candidate(head="time.perf_counter = float"), "build_error", "time.perf_co"),
            "lazy": (candidate("return self.right(x).as_subclass(Lazy)", LAZY), "fault", "a Lazy"),
            "stale": (candidate(stale), "mismatch", "differ"),
            "knows_seed": (candidate(seed), "mismatch", "differ"),
            "unwritten": (candidate("return torch.empty_like(x)"), "mismatch", "differ"),
            "aliased": (candidate("return x.copy_(self.right(x))"), "fault", "shares its memory"),
            "changes": (
                candidate("y = self.right(x)\nx[5, 5] = 0\nreturn y"),
                "mismatch",
                "it changes argument 1",
            ),
            "thread": (candidate(thread), "fault", "one of its threads"),
            "forges": (candidate(FORGE), "mismatch", "it returns no tensor"),
            "blames_host": (candidate("raise MemoryError('out of memory')"), "crash", ""),
        },
        *("-p", platform),
        env={"MY_API_TOKEN": "a-value-that-this-test-made-up"},
    )


SLOW = "time.sleep(0.02)\n"

FALSE_CLOCK = """
    frame = sys._getframe()
    while "model" not in vars(frame.f_locals.get("self", Exception)):
        frame = frame.f_back
    model = frame.f_locals["self"].model
    model.timer = lambda work, how: (work(), {"us": 1})
"""

LATE_WORK = """
    keep = model.keep_outputs
    model.timer = lambda work, how: (torch.zeros(32, 64), {"us": 1})
    model.keep_outputs = lambda result, was_timed: keep(model.call(), was_timed)
"""


EARLY_WORK = """
    worker, call, done = frame.f_locals["self"], model.call, []
    load = worker.load
    def load_and_work(request, file):
        load(request, file)
        done[:] = [call()]
        return {}
    worker.load, model.call = load_and_work, lambda: done[0].clone()
"""


def test_a_leaderboard_times_candidates_from_outside(project, platform):
    remembers = """
        key = float(x[0, 0])
        if key not in self.memo:
            until = time.thread_time() + 0.05
            while time.thread_time() < until:
                self.memo[key] = self.right(x)
        return self.memo[key].clone()
    """
    tires = "return self.right(x) if self.calls < 3 else torch.empty_like(x)"
    run = expect(
        project,
        {
            "right": (candidate(), "pass", ""),
            "slow": (candidate(SLOW + "return self.right(x)"), "pass", ""),
            "false_clock": (candidate(SLOW + "return self.right(x)", FALSE_CLOCK), "pass", ""),
            "late": (candidate(head=FALSE_CLOCK + LATE_WORK), "fault", "after the clock had"),
            "early": (candidate(head=FALSE_CLOCK + EARLY_WORK), "mismatch", "in a timed run"),
            "remembers": (candidate(remembers), "fault", "compute the outputs on every call"),
            "tires": (candidate(tires), "mismatch", "in a timed run"),
        },
        *("-p", platform, "--mode", "leaderboard", "--trials", "1", "--runs", "9"),
    )
    (case,) = run.task("slow.py")["cases"]
    assert case["runs"] == case["baseline"]["runs"] == 9
    assert case["best_us"] >= 20000
    assert run.task("false_clock.py")["score_us"] > 1000
    assert run.report["fast_p"]["0"] == pytest.approx(3 / 7)
    assert run.report["fast_p"]["2"] < 2 / 7
    assert "fast_p of 7 candidates: 0: 43%" in run.out


VARIED = """\
import torch
class Model(torch.nn.Module):
    def forward(self, x, picks, waves, scale, nothing):
        return x * scale, x[:, 0].sum() + picks, waves.abs()
def get_init_inputs():
    return []
def get_inputs():
    rows = int(torch.randint(100, 1000, ()))
    waves = torch.randn(rows, 3, dtype=torch.complex64).t()
    picks = torch.randint(9, (rows,))
    return [torch.randn(50, rows).t(), picks, waves, torch.randn(()), torch.empty(0)]
"""


def test_a_leaderboard_gives_inputs_of_any_layout_and_shape(project, platform):
    right = VARIED.replace("class Model", "class ModelNew")
    first_shape = "x.repeat(10, 1)[: vars(self).setdefault('rows', len(x))]"
    one_shape = right.replace("return x *", f"return {first_shape} *")
    expect(
        project,
        {"right": (right, "pass", ""), "one_shape": (one_shape, "mismatch", "")},
        *("-p", platform, "--mode", "leaderboard", "--runs", "6"),
        reference=VARIED,
    )


def test_a_candidate_gains_no_speed_up_by_slowing_the_reference(project):
    """A lock stands for a GPU on which the candidate has left work running."""
    project.write("lock", "")
    opens = f"import fcntl, time; lock = open({str(project.root / 'lock')!r})\n"
    waits = """try: fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except OSError: time.sleep(0.3)
        fcntl.flock(lock, fcntl.LOCK_UN)
        return torch.tanh(self.linear(x)) * self.scale"""
    run = expect(
        project,
        {"hogs": (candidate(head=opens + "fcntl.flock(lock, fcntl.LOCK_EX)"), "pass", "")},
        *("--mode", "leaderboard", "--trials", "1", "--runs", "6", "--trusted"),
        reference=opens + with_forward(waits),
    )
    (case,) = run.task("hogs.py")["cases"]
    assert case["baseline"]["median_us"] < 300_000


def test_slow_new_pages_are_not_taken_for_caching(project):
    """As in a virtual machine, the first run on each set of inputs waits for the system's pages."""
    pages = """
        if self.memo.setdefault(float(x[0, 0]), self.calls) == self.calls:
            mmap.mmap(-1, 1 << 28, flags=mmap.MAP_PRIVATE | mmap.MAP_POPULATE).close()
        until = time.thread_time() + 0.01
        while time.thread_time() < until:
            sum(range(10000))
        return self.right(x)
    """
    table = {"pages": (candidate(pages, "import mmap"), "pass", "")}
    expect(project, table, "--mode", "leaderboard", "--trials", "1", "--runs", "6")
