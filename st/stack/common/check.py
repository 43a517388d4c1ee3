"""`check.py NAME`: does this runner's software compute on the GPU, and rightly?

Each check returns metrics, and its task.yaml sets their limits.
"""

import copy
import importlib
import importlib.util
import json
import os
import re
import shutil
import struct
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn

Metrics = dict[str, Any]


class NoGpu(Exception):
    """The package is there, and would work on the CPU."""


def skip(what: str) -> NoReturn:
    print(f"{what} is not installed")
    sys.exit(77)


def require(name: str) -> Any:
    """Only an absent package is a skip. One that is there and will not load is broken."""
    parts = name.split(".")
    if not all(importlib.util.find_spec(".".join(parts[: i + 1])) for i in range(len(parts))):
        skip(name)
    return importlib.import_module(name)


def torch_on_gpu() -> Any:
    """ROCm's PyTorch also calls its devices `cuda`."""
    torch = require("torch")
    if not torch.cuda.is_available():
        raise NoGpu(f"PyTorch {torch.__version__} finds no GPU")
    torch.manual_seed(1)
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False
    return torch


def error(got: Any, want: Any) -> float | None:
    """The largest difference, as a share of the largest wanted value. JSON has no NaN."""
    if not got.is_cuda:
        raise NoGpu(f"a result was computed on {got.device}")
    share = (got.detach().cpu().double() - want.detach()).abs().max() / want.detach().abs().max()
    return float(share) if share.isfinite() else None


def against_cpu(tested: Callable[..., Any], plain: Callable[..., Any], *inputs: Any) -> Metrics:
    """The errors of a result and of its gradients, against the CPU in double precision."""
    exact = [x.double().requires_grad_() for x in inputs]
    on_gpu = [x.cuda().requires_grad_() for x in inputs]
    want, got = plain(*exact), tested(*on_gpu)
    weights = want.detach().clone().normal_().to(got.dtype)
    want.backward(weights.double())
    got.backward(weights.to(got.device))
    errors = [error(x.grad, y.grad) for x, y in zip(on_gpu, exact, strict=True)]
    return {
        "error": error(got, want),
        "gradient_error": None if None in errors else max(e or 0.0 for e in errors),
    }


def check_pytorch() -> Metrics:
    torch = torch_on_gpu()
    a, b, convolve = torch.randn(256, 384), torch.randn(384, 128), torch.nn.functional.conv2d
    return {
        "version": torch.__version__,
        "gemm": against_cpu(torch.matmul, torch.matmul, a, b),
        "half_gemm": against_cpu(torch.matmul, torch.matmul, a.half(), b.half()),
        "convolution": against_cpu(
            convolve, convolve, torch.randn(4, 16, 32, 32), torch.randn(32, 16, 3, 3)
        ),
    }


def against_plain_attention(torch: Any, causal_attention: Callable[..., Any]) -> Metrics:
    """Tensors are [batch, head, position, channel]."""

    def plain(q: Any, k: Any, v: Any) -> Any:
        scores = q @ k.mT / q.shape[-1] ** 0.5
        future = torch.ones_like(scores, dtype=torch.bool).triu(1)
        return scores.masked_fill(future, -torch.inf).softmax(-1) @ v

    return against_cpu(causal_attention, plain, *torch.randn(3, 2, 4, 256, 64).half())


def check_attention() -> Metrics:
    torch = torch_on_gpu()
    backends = importlib.import_module("torch.nn.attention")

    def flash(q: Any, k: Any, v: Any) -> Any:
        # With one back end allowed, PyTorch raises where it would have fallen back.
        with backends.sdpa_kernel(backends.SDPBackend.FLASH_ATTENTION):
            return torch.nn.functional.scaled_dot_product_attention(q, k, v, is_causal=True)

    return {"version": torch.__version__} | against_plain_attention(torch, flash)


def check_flash_attn() -> Metrics:
    package = require("flash_attn")
    torch = torch_on_gpu()

    def flash(*qkv: Any) -> Any:
        by_position = (x.transpose(1, 2).contiguous() for x in qkv)
        return package.flash_attn_func(*by_position, causal=True).transpose(1, 2)

    is_triton = getattr(package.flash_attn_interface, "USE_TRITON_ROCM", False)
    facts = {"version": package.__version__, "backend": "triton" if is_triton else "compiled"}
    return facts | against_plain_attention(torch, flash)


def check_onnxruntime() -> Metrics:
    runtime, np = require("onnxruntime"), importlib.import_module("numpy")
    offered = runtime.get_available_providers()
    providers = [name for name in offered if name.startswith(("CUDA", "MIGraphX", "ROCM"))][:1]
    if not providers:
        raise NoGpu(f"onnxruntime {runtime.__version__} has only {', '.join(offered)}")
    model = importlib.import_module("onnxruntime.datasets").get_example("sigmoid.onnx")
    options = runtime.SessionOptions()
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    try:
        session = runtime.InferenceSession(model, options, providers, enable_fallback=False)
    except Exception as refusal:
        raise NoGpu(f"{providers[0]} does not take the model: {refusal}") from refusal
    if providers[0] not in session.get_providers():
        raise NoGpu(f"{providers[0]} did not load")
    (wanted,) = session.get_inputs()
    x = np.random.default_rng(1).normal(size=wanted.shape).astype(np.float32)
    (y,) = session.run(None, {wanted.name: x})
    worst = np.nan_to_num(abs(y - 1 / (1 + np.exp(-x))), nan=1).max()
    return {"version": runtime.__version__, "provider": providers[0], "error": float(worst)}


def write_llama(path: Path) -> None:
    """A model of one layer and no vocabulary, in GGUF version 3."""
    width, words = 128, 256
    square, row = (width, width), (width,)
    shapes: dict[str, tuple[int, ...]] = {"token_embd": (width, words), "output_norm": row}
    shapes |= {f"blk.0.{part}_norm": row for part in ("attn", "ffn")}
    shapes |= {f"blk.0.attn_{part}": square for part in ("q", "k", "v", "output")}
    shapes |= {f"blk.0.ffn_{part}": square for part in ("gate", "up", "down")}

    def text(value: str) -> bytes:
        return struct.pack("<Q", len(value)) + value.encode()

    sizes = {"block_count": 1, "context_length": 256, "attention.head_count": 2}
    sizes |= {"embedding_length": width, "feed_forward_length": width, "vocab_size": words}
    uint32, float32, string = (struct.pack("<I", kind) for kind in (4, 6, 8))
    keys = {f"llama.{key}": uint32 + struct.pack("<I", size) for key, size in sizes.items()} | {
        "llama.attention.layer_norm_rms_epsilon": float32 + struct.pack("<f", 1e-5),
        "general.architecture": string + text("llama"),
        "tokenizer.ggml.model": string + text("no_vocab"),
    }
    head = b"GGUF" + struct.pack("<IQQ", 3, len(shapes), len(keys))
    head += b"".join(text(key) + value for key, value in keys.items())
    weights = b""
    for name, shape in shapes.items():
        head += text(f"{name}.weight")
        head += struct.pack(f"<I{len(shape)}QIQ", len(shape), *shape, 0, len(weights))
        weights += struct.pack("<f", 0.01) * (width * (shape[1] if shape[1:] else 1))
    path.write_bytes(head + bytes(-len(head) % 32) + weights)


def check_llama_cpp() -> Metrics:
    program = shutil.which("llama-bench") or skip("llama-bench")

    def bench(*arguments: str) -> str:
        return subprocess.check_output([program, *arguments], text=True)

    # Not Vulkan's devices, which the mask of the leased GPU does not cover.
    device = re.search(r"^\s*((CUDA|ROCm)\d+):", bench("--list-devices"), re.MULTILINE)
    if not device:
        raise NoGpu("llama-bench lists no CUDA or ROCm device")
    with tempfile.TemporaryDirectory() as directory:
        write_llama(model := Path(directory, "model.gguf"))
        work = ("-ngl", "99", "-p", "0", "-n", "16", "-r", "2", "-o", "json")
        (row,) = json.loads(bench("-m", str(model), "--device", device[1], *work))
    return {"version": row["build_number"], "device": device[1], "tokens_per_s": row["avg_ts"]}


def check_vllm() -> Metrics:
    vllm = require("vllm")
    platform = importlib.import_module("vllm.platforms").current_platform
    if not platform.is_cuda_alike():
        raise NoGpu(f"vLLM {vllm.__version__} chose the platform {type(platform).__name__}")
    sizes = {"hidden_size": 128, "intermediate_size": 256, "vocab_size": 256}
    sizes |= {"num_hidden_layers": 1, "num_attention_heads": 2}
    with tempfile.TemporaryDirectory() as model:
        config = {"architectures": ["LlamaForCausalLM"], "model_type": "llama"}
        Path(model, "config.json").write_text(json.dumps(config | sizes))
        engine = vllm.LLM(
            model,
            load_format="dummy",
            skip_tokenizer_init=True,
            dtype="float16",
            max_model_len=64,
            enforce_eager=True,
            gpu_memory_utilization=0.3,
        )
        sampling = vllm.SamplingParams(max_tokens=16, ignore_eos=True, detokenize=False)
        (answer,) = engine.generate({"prompt_token_ids": [3, 4, 5]}, sampling)
    return {"version": vllm.__version__, "tokens": len(answer.outputs[0].token_ids)}


def join_group_of_one(torch: Any) -> None:
    """A store in memory needs no port, so checks on several GPUs cannot collide."""
    os.environ.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1")
    store = torch.distributed.HashStore()
    torch.distributed.init_process_group("nccl", store=store, rank=0, world_size=1)


def check_deepspeed() -> Metrics:
    deepspeed = require("deepspeed")
    accelerator = deepspeed.get_accelerator().device_name()
    if accelerator != "cuda":
        raise NoGpu(f"DeepSpeed {deepspeed.__version__} chose the accelerator {accelerator}")
    torch = torch_on_gpu()
    join_group_of_one(torch)
    nn = torch.nn
    model = nn.Sequential(nn.Linear(32, 64), nn.Tanh(), nn.Linear(64, 8))
    twin = copy.deepcopy(model).double()
    plain, wrapped = (torch.optim.Adam(m.parameters(), lr=0.01) for m in (twin, model))
    config = {"train_batch_size": 16, "zero_optimization": {"stage": 2}, "gradient_clipping": 0}
    engine = deepspeed.initialize(model=model, optimizer=wrapped, config=config)[0]
    x, y = torch.randn(16, 32), torch.randn(16, 8)
    for _ in range(5):
        engine.backward(nn.functional.mse_loss(engine(x.cuda()), y.cuda()))
        engine.step()
        nn.functional.mse_loss(twin(x.double()), y.double()).backward()
        plain.step()
        plain.zero_grad()
    worst = error(engine(x.cuda()), twin(x.double()))
    torch.distributed.destroy_process_group()
    return {"version": deepspeed.__version__, "error": worst}


def check_megatron() -> Metrics:
    core = require("megatron.core")
    torch = torch_on_gpu()
    join_group_of_one(torch)
    core.parallel_state.initialize_model_parallel()
    core.tensor_parallel.model_parallel_cuda_manual_seed(1)
    gpt = importlib.import_module("megatron.core.models.gpt")
    specs = importlib.import_module("megatron.core.models.gpt.gpt_layer_specs")
    config = core.transformer.TransformerConfig(num_layers=2, hidden_size=64, num_attention_heads=4)
    length = 32
    model = gpt.GPTModel(config, specs.get_gpt_layer_local_spec(), 128, length).cuda()
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01)
    words = torch.randint(128, (2, length + 1), device="cuda")
    positions = torch.arange(length, device="cuda").expand(2, -1)
    future = torch.ones(1, 1, length, length, dtype=torch.bool, device="cuda").triu(1)
    losses = []
    for _ in range(40):
        loss = model(words[:, :-1], positions, future, labels=words[:, 1:]).mean()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        losses.append(loss.detach())
    left = losses[-1] / losses[0]
    torch.distributed.destroy_process_group()
    return {"version": core.__version__, "loss_left": float(left) if left.isfinite() else None}


def main() -> None:
    # Before a package can hand it on to processes of its own.
    descriptor = int(os.environ["CORDON_METRICS_FD"])
    os.set_inheritable(descriptor, False)
    try:
        metrics = {"on_gpu": 1} | globals()[f"check_{sys.argv[1]}"]()
    except NoGpu as reason:
        print(reason)
        metrics = {"on_gpu": 0}
    with open(descriptor, "w") as report:
        json.dump(metrics, report)


if __name__ == "__main__":
    main()
