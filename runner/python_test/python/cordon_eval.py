"""The fork server for Python problems. It imports PyTorch, and never loads a reference or a
candidate. Each fork is one rank of one of them, and answers the checker's requests, which
runner/python_test/team.h lists.
"""

from __future__ import annotations

import base64
import contextlib
import ctypes
import faulthandler
import importlib
import itertools
import os
import re
import shutil
import signal
import socket
import sys
import sysconfig
import tempfile
import traceback
import types
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import cordon_bundles
import torch  # type: ignore[import-not-found, unused-ignore]
from cordon_bundles import PROBLEM_MODULE, Arguments, Named, RuleError
from cordon_forks import CHANNEL_FD, Message, Server, enter_sandbox, receive, send, take_place_of
from cordon_guards import Guard, check_threads
from cordon_model import Model, seed_all
from cordon_triton import hash_compiler

PR_SET_DUMPABLE = 4
MOST_FRAMES = 20
COMPILER_ERROR = re.compile(r"^(?:\S*/)?(\S+: (?:fatal )?error\b.*)", re.MULTILINE)
MOST_CACHED_BYTES = 256 << 20


def find_callable(module: types.ModuleType, name: str) -> Any:
    if not callable(getattr(module, name, None)):
        raise RuleError(f"it has no `{name}`; define that at the top level")
    return getattr(module, name)


def describe_failure(error: BaseException, names: dict[str, str]) -> Message:
    """`names` maps the paths of the user's files to the names that messages give them."""
    frames = traceback.extract_tb(error.__traceback__)
    frames[:] = itertools.dropwhile(lambda frame: frame.filename not in names, frames)
    places = [(frame.filename, frame.lineno) for frame in frames]
    text = str(error).strip()
    if isinstance(error, SyntaxError):
        places.append((error.filename or "", error.lineno))
        text = error.msg or text
    own = [f"{names[path]}:{line}" for path, line in places if path in names]
    first, _, rest = text.partition("\n")
    if first.startswith("Error building extension") and (reason := COMPILER_ERROR.search(rest)):
        first = f"{first.partition(': ')[0]}: {reason[1]}"  # in place of the compiler's command
    elif rest and first.endswith(":"):  # Triton gives a place, the source, and then the reason.
        first += " " + rest.rpartition("\n")[2].strip()
    is_rule = isinstance(error, RuleError)
    detail = "" if is_rule else "".join(frames.format()[-MOST_FRAMES:]) + rest
    for path, name in names.items():
        detail = detail.replace(path, name)
    return {
        "error": first if is_rule else f"{type(error).__name__}: {first}".removesuffix(": "),
        "where": own[-1] if own else None,
        "detail": detail.rstrip() or None,
        "is_fault": is_rule,
    }


def put_late_pieces(request: Message, tensors: Named) -> None:
    for piece in request.get("late", ()):
        content = base64.b64decode(piece["content"])
        cordon_bundles.put_piece(tensors[piece["name"]], piece["offset"], content)


def add_device_error(failure: Message) -> None:
    """After a kernel's fault every call fails, and a library such as cuBLAS does not say why."""
    try:
        torch.cuda.current_stream().query()
    except RuntimeError as error:
        reason = str(error).partition("\n")[0]
        failure["error"] += "" if reason.rpartition(": ")[2] in failure["error"] else f"; {reason}"
        failure["is_fault"] = True


class Worker:
    """Each public method answers the request of that name."""

    model: Model
    model_class = Model
    module: types.ModuleType
    maker: types.ModuleType  # the file that makes the inputs

    def __init__(self, channel: socket.socket, guard: Guard) -> None:
        self.channel, self.guard = channel, guard
        self.names: dict[str, str] = {}
        self.settings: Message = {}
        self.made: Named = {}  # arguments that wait to be fetched
        self.path = ""

    def start(self, request: Message, file: int) -> Message:
        self.settings = request
        sys.dont_write_bytecode = True
        if request["is_candidate"]:
            sys.pycache_prefix = None  # The sandbox hides it, since it can hold the reference.
        else:
            # Now no other process of the same user can read the answers here.
            ctypes.CDLL(None).prctl(PR_SET_DUMPABLE, 0, 0, 0, 0)
        if request["on_gpu"]:
            # Otherwise PyTorch starts NVML to count them, while other forks wait for the driver.
            vars(torch.cuda)["_cached_device_count"] = request["ranks"]
            torch.cuda.set_device(request["rank"])
        elif "OMP_NUM_THREADS" not in os.environ:
            torch.set_num_threads(1)
        torch.backends.cudnn.allow_tf32 = request["allows_tf32"]
        torch.set_grad_enabled(False)
        device = torch.device("cuda", request["rank"]) if request["on_gpu"] else torch.device("cpu")
        torch.empty(1, device=device)
        self.model = self.model_class(device, request["seed"], request["is_timed"])
        if request["store"]:
            os.environ.update(RANK=str(request["rank"]), LOCAL_RANK=str(request["rank"]))
            os.environ.update(WORLD_SIZE=str(request["ranks"]), GLOO_SOCKET_IFNAME="lo")
            os.environ.setdefault("NCCL_SOCKET_IFNAME", "lo")
            torch.distributed.init_process_group(
                "nccl" if request["on_gpu"] else "gloo",
                init_method="file://" + request["store"],
                rank=request["rank"],
                world_size=request["ranks"],
            )
        return {}

    def _import(self, module_name: str, path: str, shown: str) -> types.ModuleType:
        self.names[path] = shown
        module = sys.modules[module_name] = types.ModuleType(module_name)
        module.__file__ = path
        # Last, so that no candidate beside the reference is taken for an installed module.
        sys.path.append(os.path.dirname(path))
        seed_all(self.model.seed)
        with open(path, "rb") as source:
            exec(compile(source.read(), path, "exec", dont_inherit=True), vars(module))
        return module

    def import_reference(self, request: Message, file: int) -> Message:
        self.path = request["path"]
        self.maker = self.module = self._import(PROBLEM_MODULE, self.path, request["name"])
        if request["inputs"]:
            self.maker = self._import("cordon_inputs", request["inputs"], request["inputs_name"])
        elif hasattr(self.module, "solution") and not hasattr(self.module, "Model"):
            raise RuleError("a `solution` has no inputs of its own; give --inputs FILE")
        if not request["is_dry"]:
            find_callable(self.module, "solution" if request["inputs"] else "Model")
        return {}

    def import_candidate(self, request: Message, file: int) -> Message:
        """Triton reads a kernel's source again, so that has to be a real file."""
        os.chdir(tempfile.mkdtemp())
        self.path = os.path.abspath("cordon_candidate.py")
        with open(self.path, "wb") as copy:
            copy.write(os.pread(file, os.fstat(file).st_size, 0))
        self.module = self._import("cordon_candidate", self.path, request["name"])
        find_callable(self.module, "solution" if self.settings["store"] else "ModelNew")
        return {}

    def make(self, request: Message, file: int) -> Message:
        seed_all((request["seed"] + self.settings["rank"]) % 2**32)
        if self.settings["store"]:
            place = self.settings["rank"], self.settings["ranks"]
            made = find_callable(self.maker, "make_inputs")(*place) if request["inputs"] else []
        elif request["inputs"]:
            made = find_callable(self.maker, "get_inputs")()
        else:
            made = find_callable(self.maker, "get_init_inputs")()
        self.made = cordon_bundles.pack(list(made) if isinstance(made, (list, tuple)) else [made])
        return {"tensors": [cordon_bundles.describe(*item) for item in self.made.items()]}

    def fetch_made(self, request: Message, file: int) -> Message:
        cordon_bundles.write(self.made, file, request["offsets"])
        self.made = {}
        return {}

    def build(self, request: Message, file: int) -> Message:
        model = self.model
        if self.settings["store"]:
            model.function = self.module.solution
            return {}
        values = Arguments(file, request["places"], model.device, None).values
        seed_all(model.seed)
        made = getattr(self.module, "ModelNew" if self.settings["is_candidate"] else "Model")
        built = made(*values)
        model.function = built.to(model.device) if isinstance(built, torch.nn.Module) else built
        starts = {name: weight.flatten()[:4].tolist() for name, weight in model.weights().items()}
        return {"weights": {name: repr(start) for name, start in starts.items()}}

    def load(self, request: Message, file: int) -> Message:
        model = self.model
        earlier = getattr(model, "inputs", None)
        model.inputs = Arguments(file, request["places"], model.device, earlier)
        model.prepare_run()
        return {}

    def _show_piece(self, result: object) -> Message:
        asked = receive(self.channel)[0] or {}
        tensor = dict(cordon_bundles.flatten(result)).get(asked["name"])
        if tensor is None:
            return {}
        piece = cordon_bundles.piece_of(tensor, asked["offset"], asked["bytes"])
        return {"content": base64.b64encode(piece).decode()}

    def run(self, request: Message, file: int) -> Message:
        result = self.model.call()
        check_threads(self.path)
        tensors = self.model.keep_outputs(result, was_timed=False)
        peak_bytes = torch.cuda.max_memory_allocated() if self.model.is_gpu else 0
        return {"tensors": tensors, "peak_bytes": peak_bytes}

    def time(self, request: Message, file: int) -> Message:
        """The checker's clock stops before the last answer."""
        put_late_pieces(request, self.model.inputs.tensors)
        result, times = self.model.timer(self.model.call, request["is_end_to_end"])
        check_threads(self.path)
        send(self.channel, times)
        if request["is_end_to_end"]:
            send(self.channel, self._show_piece(result))
        answer = {"tensors": self.model.keep_outputs(result, was_timed=True)}
        put_late_pieces(request, self.model.inputs.originals)
        self.model.restore_inputs()
        self.model.prepare_run()
        return answer

    def time_nothing(self, request: Message, file: int) -> Message:
        blank = torch.zeros(64, device=self.model.device)
        result, times = self.model.timer(lambda: blank, request["is_end_to_end"])
        if not request["is_end_to_end"]:
            return times
        send(self.channel, times)
        return self._show_piece(result)

    def run_precisely(self, request: Message, file: int) -> Message:
        return {"tensors": self.model.keep_outputs(self.model.call_precisely(), was_timed=False)}

    def profile(self, request: Message, file: int) -> Message:
        """A kernel is the candidate's own unless one of PyTorch's operators has launched it."""
        kinds = torch.profiler.ProfilerActivity
        activities = [kinds.CPU, kinds.CUDA] if self.model.is_gpu else [kinds.CPU]
        with torch.profiler.profile(activities=activities, record_shapes=True) as profiler:
            self.model.call()
            self.model.wait()
        profiler.export_chrome_trace("trace.json")
        with open("trace.json", "rb") as trace, open(file, "wb", closefd=False) as copy:
            shutil.copyfileobj(trace, copy)
        all_us = theirs_us = 0.0
        for event in profiler.events():
            if event.device_type != torch.autograd.DeviceType.CPU:
                all_us += event.time_range.elapsed_us()
            elif event.name.startswith("aten::"):
                theirs_us += sum(kernel.duration for kernel in event.kernels)
        return {"all_us": all_us, "own_us": all_us - theirs_us}

    def fetch_outputs(self, request: Message, file: int) -> Message:
        model = self.model
        cordon_bundles.write(model.outputs, file, request["offsets"])
        model.outputs = {}
        changed = model.find_changed_inputs()
        model.restore_inputs()
        model.prepare_run()
        # The other side may need the memory. Freeing it waits for others who are using the driver.
        is_large = model.is_gpu and torch.cuda.memory_reserved() > MOST_CACHED_BYTES
        if is_large and not self.settings["is_timed"]:
            torch.cuda.empty_cache()
        return {"changed": changed}

    def check_host(self, request: Message, file: int) -> Message:
        """The reference tries the tools that a candidate which has failed would have needed."""
        if request["triton"]:
            triton = importlib.import_module("triton")
            if self.model.is_gpu:
                triton.runtime.driver.active.get_current_target()
        if request["extensions"]:
            tools = importlib.import_module("torch.utils.cpp_extension")
            tools.verify_ninja_availability()
            if not shutil.which(os.environ.get("CXX", "c++").split()[0]):
                raise RuleError("there is no C++ compiler")
            if not os.path.exists(os.path.join(sysconfig.get_path("include"), "Python.h")):
                raise RuleError("there is no Python.h")
            if self.model.is_gpu and not (tools.CUDA_HOME or tools.ROCM_HOME):
                raise RuleError("PyTorch finds no CUDA Toolkit or ROCm, and CUDA_HOME is not set")
        return {}

    def serve(self) -> None:
        while True:
            request, files = receive(self.channel)
            if not request:
                return
            # A timeout raises this. Between requests there is no stack worth showing.
            faulthandler.register(signal.SIGIO, all_threads=False, chain=True)
            try:
                answer = getattr(self, request["do"])(request, files[0] if files else -1)
                if self.settings["is_candidate"]:
                    self.guard.check_patches()
            except BaseException as error:
                answer = describe_failure(error, self.names)
                if torch.cuda.is_initialized():
                    add_device_error(answer)
            faulthandler.unregister(signal.SIGIO)
            for file in files:
                os.close(file)
            send(self.channel, answer)


def warm_triton() -> None:
    """Does once what would take each fork a second: Triton hashes its compiler, and builds its
    binding to the driver. Neither opens the driver. In a Triton that has these functions elsewhere,
    the forks do the work."""

    def bind_driver() -> None:
        driver = importlib.import_module("triton.backends.nvidia.driver").CudaDriver()
        sys.modules["triton"].runtime.driver.set_active(driver)

    for name in ("compiler.code_generator", "experimental.gluon", "language.extra.libdevice"):
        with contextlib.suppress(ImportError):
            importlib.import_module(f"triton.{name}")
    with tempfile.TemporaryDirectory() as cache, ThreadPoolExecutor() as threads:
        os.environ["TRITON_CACHE_DIR"] = cache
        threads.submit(hash_compiler)
        threads.submit(lambda: sys.modules["triton"].knobs.nvidia.ptxas)
        threads.submit(bind_driver)


def main(worker_class: type[Worker] = Worker) -> None:
    # A candidate that needs one of these will meet the error itself.
    for name in ("numpy.random", "triton", "triton.language"):
        with contextlib.suppress(Exception):
            importlib.import_module(name)
    if "triton" in sys.modules and torch.version.cuda and not os.environ.get("TRITON_INTERPRET"):
        warm_triton()
    guard = Guard()

    def serve(job: socket.socket, trace: int) -> None:
        if not take_place_of(job, trace):
            return
        job.close()
        faulthandler.unregister(signal.SIGIO)
        os.close(trace)
        enter_sandbox()
        # Triton's default is in the home of the server, which imported it.
        os.environ.setdefault("TRITON_CACHE_DIR", os.path.join(tempfile.gettempdir(), "triton"))
        faulthandler.enable(all_threads=False)
        sys.argv = sys.argv[:1]
        worker_class(socket.socket(fileno=CHANNEL_FD), guard).serve()

    Server(serve).run("eval")
    # Unloading PyTorch in good order takes most of a second.
    os._exit(0)
