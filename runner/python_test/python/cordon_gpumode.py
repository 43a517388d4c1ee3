"""The fork server that confirms a GPU MODE problem's verdicts. Its forks answer the same requests
as those of cordon_eval.py. The reference is the problem's reference.py, which makes the inputs and
judges the outputs, and the candidate is the submission.
"""

from __future__ import annotations

import ast
import json
import mmap
import os
import sys
from typing import Any

import cordon_bundles
import cordon_eval
import torch  # type: ignore[import-not-found, unused-ignore]
from cordon_bundles import RuleError
from cordon_eval import Worker, find_callable
from cordon_forks import Message
from cordon_model import Model, seed_all

# Problems add to a seed, and give it to generators that take 32 bits.
SEEDS = 1 << 30


def parse_case(line: str) -> dict[str, Any]:
    """As in the public evaluators, a word stays a string even if it is True or False."""
    case: dict[str, Any] = {}
    for part in line.split("; "):
        key, _, text = part.partition(": ")
        try:
            value = text if text.isidentifier() else ast.literal_eval(text)
        except (ValueError, SyntaxError):
            value = text
        case[key] = tuple(value) if isinstance(value, list) else value
    return case


def outline(value: Any, tensors: list[torch.Tensor]) -> list[Any]:
    """Describes a result in JSON, and adds its tensors to the list. The reference must not unpickle
    anything of a submission's."""
    kind = type(value)
    if issubclass(kind, dict):
        items = dict.items(value)
        return ["dict", [[outline(part, tensors) for part in item] for item in items]]
    for base in (tuple, list):
        if issubclass(kind, base):
            return [base.__name__, [outline(item, tensors) for item in base.__iter__(value)]]
    if value is None or kind in (bool, int, float, str):
        return ["plain", value]
    tensors += dict(cordon_bundles.flatten(value)).values()
    dtype = cordon_bundles.dtype_name(value)
    return ["tensor", [len(tensors) - 1, dtype, list(value.shape), value.device.type]]


def assemble(form: list[Any], contents: list[torch.Tensor]) -> Any:
    """The reverse of `outline`, given the bytes of each tensor."""
    kind, parts = form
    if kind == "plain":
        return parts
    if kind == "tensor":
        index, dtype, shape, device = parts
        tensor = torch.empty(shape, dtype=getattr(torch, dtype), device=device)
        cordon_bundles.bytes_of(tensor).copy_(contents[index])
        return tensor
    if kind == "dict":
        return {assemble(key, contents): assemble(item, contents) for key, item in parts}
    items = [assemble(item, contents) for item in parts]
    return tuple(items) if kind == "tuple" else items


def take_apart(result: object) -> tuple[object, list[Any]]:
    """Returns the result's one tensor or a list of its tensors, and its outline."""
    tensors: list[torch.Tensor] = []
    form = outline(result, tensors)
    return result if form[0] == "tensor" else tensors, form


class ProblemModel(Model):
    form = ""  # the outline of its latest result, as text

    def keep_outputs(self, result: object, was_timed: bool) -> list[Message]:
        tensors, form = take_apart(result)
        self.form = json.dumps(form)
        return super().keep_outputs(tensors, was_timed)

    def restore_inputs(self) -> None:
        """A submission may also change the objects around the tensors, such as a cache's length."""
        super().restore_inputs()
        self.inputs.unpack()


class ProblemWorker(Worker):
    model: ProblemModel
    model_class = ProblemModel

    def start(self, request: Message, file: int) -> Message:
        """The problem itself chooses the device of each tensor, and PyTorch keeps its defaults, as
        it does under the evaluator."""
        on_gpu = torch.cuda.is_available()
        super().start(request | {"on_gpu": on_gpu, "allows_tf32": True}, file)
        torch.set_grad_enabled(True)
        return {}

    def _enter(self, path: str, shown: str) -> None:
        """The problem's files import each other by their bare names."""
        directory, name = os.path.split(path)
        os.chdir(directory)
        sys.path.insert(0, directory)
        self.path = path
        self.module = self._import(name.removesuffix(".py"), path, shown)

    def import_reference(self, request: Message, file: int) -> Message:
        self._enter(request["path"], request["name"])
        return {}

    def import_candidate(self, request: Message, file: int) -> Message:
        self._enter(request["path"], request["name"])
        self.model.function = find_callable(self.module, "custom_kernel")
        return {}

    def build(self, request: Message, file: int) -> Message:
        if not self.settings["is_candidate"]:
            self.model.function = lambda data: self.module.ref_kernel(data)
        return {}

    def make(self, request: Message, file: int) -> Message:
        arguments = []
        if request["inputs"]:
            case = parse_case(request["case"])
            if request["is_secret"] and "seed" in case:
                case["seed"] = request["seed"] % SEEDS
            if self.settings["store"]:
                case["rank"] = self.settings["rank"]
            seed_all(request["seed"])
            arguments.append(self.module.generate_input(**case))
        self.made = cordon_bundles.pack(arguments, keeps_devices=True)
        return {"tensors": [cordon_bundles.describe(*item) for item in self.made.items()]}

    def _show_piece(self, result: object) -> Message:
        return super()._show_piece(take_apart(result)[0])

    def run(self, request: Message, file: int) -> Message:
        if not self.settings["is_candidate"] and not hasattr(self.module, "ref_kernel"):
            return {}
        return super().run(request, file) | {"form": self.model.form}

    def time(self, request: Message, file: int) -> Message:
        return super().time(request, file) | {"form": self.model.form}

    def judge(self, request: Message, file: int) -> Message:
        """A check returns a verdict and a message or, in older problems, only a complaint."""
        memory = cordon_bundles.map_file(file, mmap.ACCESS_COPY)
        contents = [cordon_bundles.slice_file(memory, *at) for at in request["places"].values()]
        output = assemble(json.loads(request["form"]), contents)
        said = self.module.check_implementation(*self.model.inputs.values, output)
        if isinstance(said, bool):
            said = said, ""
        is_right, complaint = said if isinstance(said, tuple) else (not said, said)
        if not is_right:
            raise RuleError(complaint or "check_implementation rejects the output")
        return {}


def main() -> None:
    cordon_eval.main(ProblemWorker)
