"""Asks a model for a faster kernel, scores its answers with cordon, and keeps the best.

    python improve.py ../gemm ../gemm/gemm.cu --remote unix:cordon.sock --model MODEL

OPENAI_BASE_URL and OPENAI_API_KEY name any OpenAI-compatible endpoint. Every answer and score is
saved in --out, so the same command goes on from where it stopped.
"""

from __future__ import annotations

import argparse
import asyncio
import json
import os
import urllib.request
from http.client import HTTPException
from pathlib import Path
from typing import Any

import cordon

Attempt = dict[str, Any]

PROMPT = """Make this GPU kernel faster. The problem is:

{problem}

The best code so far takes {best[score_us]:.1f} us:

```
{best[code]}
```

{feedback}

Rules:
- Keep its names and parameters. The output must be right for every case, on inputs you never see.
- Compute the output on each call. Do not keep results between calls or change the inputs.
- End your answer with the whole file, in one fenced block."""


def ask(model: str, prompt: str) -> str:
    request = urllib.request.Request(
        os.environ["OPENAI_BASE_URL"].rstrip("/") + "/chat/completions",
        json.dumps({"model": model, "messages": [{"role": "user", "content": prompt}]}).encode(),
        {
            "Authorization": f"Bearer {os.environ.get('OPENAI_API_KEY', 'none')}",
            "Content-Type": "application/json",
            "User-Agent": "cordon-improve",
        },
    )
    with urllib.request.urlopen(request, timeout=1800) as response:
        return json.load(response)["choices"][0]["message"]["content"] or ""


def save(path: Path, text: str) -> None:
    """A kill leaves the old file or the new one, never a part."""
    path.with_suffix(".new").write_text(text, errors="replace")
    path.with_suffix(".new").replace(path)


async def attempt(args: argparse.Namespace, name: str, prompt: str | None) -> Attempt:
    """Does whichever of asking and scoring has not been done. With no prompt, scores the start."""
    path = args.out / f"{name}.json"
    saved: Attempt = json.loads(path.read_text()) if path.exists() else {}
    if "code" not in saved:
        try:
            answer = await asyncio.to_thread(ask, args.model, prompt) if prompt else None
        except (OSError, HTTPException, LookupError, ValueError) as error:
            print(f"{name}: The model did not answer: {error}", flush=True)
            return saved
        saved["code"] = args.start.read_text() if answer is None else cordon.last_code_block(answer)
        save(path, json.dumps(saved))
    if "message" not in saved:
        client = cordon.AsyncClient(args.remote)
        result = await client.reward(args.problem, saved["code"], name=name)
        print(f"{name}: {result.message.splitlines()[0]}", flush=True)
        # The service's failure says nothing of the code, so the next run scores it again.
        if result.reward is not None:
            saved |= {"score_us": result.score_us, "message": result.message}
            save(path, json.dumps(saved))
    return saved


async def improve(args: argparse.Namespace) -> str | None:
    """Returns the reason if it has to stop early."""
    # A task is described by its manifest, and a Python problem by its reference.
    described = sorted(args.problem.glob("task.y*ml")) or [args.problem]
    problem = described[0].read_text()
    best = await attempt(args, "start", None)
    if best["code"] != args.start.read_text():
        return f"{args.out} holds a search from other code. Remove it, or give another --out."
    if not best.get("score_us"):
        return "The starting code could not be timed."
    latest: list[Attempt] = []
    for number in range(1, args.rounds + 1):
        feedback = "\n\n".join(
            f"This attempt was no better:\n```\n{each['code']}\n```\n{each['message']}"
            for each in latest
            if each is not best
        )
        prompt = PROMPT.format(problem=problem, best=best, feedback=feedback)
        names = [f"round{number}-{sample}" for sample in range(1, args.samples + 1)]
        latest = await asyncio.gather(*(attempt(args, name, prompt) for name in names))
        timed = [each for each in (best, *latest) if each.get("score_us")]
        best = min(timed, key=lambda each: each["score_us"])
        save(args.out / f"best{args.start.suffix}", best["code"])
        print(f"After round {number} the best takes {best['score_us']:.1f} us.", flush=True)
        latest = [each for each in latest if "message" in each]
        if not latest:
            return "No answer of this round could be scored. Run this again to go on."
    return None


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("problem", type=Path, help="a task's directory, or a Python reference")
    parser.add_argument("start", type=Path, help="the code to start from")
    parser.add_argument("--remote", required=True, help="as for `cordon eval --remote`")
    parser.add_argument("--model", required=True)
    parser.add_argument("--rounds", type=int, default=10)
    parser.add_argument("--samples", type=int, default=4, help="answers in each round")
    parser.add_argument("--out", type=Path, default=Path("improved"))
    arguments = parser.parse_args()
    if "OPENAI_BASE_URL" not in os.environ:
        parser.error("set OPENAI_BASE_URL, for example to http://localhost:8000/v1")
    arguments.out.mkdir(parents=True, exist_ok=True)
    try:
        raise SystemExit(asyncio.run(improve(arguments)))
    except (OSError, cordon.RefusedError) as error:
        raise SystemExit(f"improve.py: {error}") from None
