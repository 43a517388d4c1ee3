"""Removes or weakens each wait, fence and barrier that a task executes, one at a time, and shows on
how many seeds the task then fails, and why. The task must be a `call` with one source, and pass as
it is. Only the sources and headers inside its directory are changed, in a copy, so put there any
library that is to be studied. Further options go to `cordon run`, as in `-p cuda` for a GPU."""

import argparse
import json
import os
import re
import shutil
import subprocess
import tempfile
from collections import Counter
from functools import partial
from pathlib import Path

from bench import CORDON

ARGUMENTS = r"\(((?:[^();]|\([^();]*\))*)\)"
# A statement, and what it is changed to besides being removed.
RULES = {
    r"__syncthreads\(\)": ["__syncwarp()"],
    r"__syncwarp" + ARGUMENTS: [],
    r"__threadfence\(\)": ["__threadfence_block()"],
    r"cluster_sync\(\)": ["__syncthreads()"],
    r"(cp_async_wait|warpgroup_wait)<([^<>;]*)>\(\)": [r"\1<\2 + 1>()"],
    r"(CP_ASYNC_WAIT_GROUP|__pipeline_wait_prior)" + ARGUMENTS: [r"\1(\2 + 1)"],
    r"(cp_async_fence|CP_ASYNC_COMMIT_GROUP|__pipeline_commit)\(\)": [],
    r"warpgroup_(arrive|commit_batch)\(\)": [],
    r"(\w+BarType::wait)" + ARGUMENTS: [r"\1(\2 ^ 1)"],
    r"(\w+BarType::arrive_and_expect_tx)" + ARGUMENTS: [r"\1(\2 / 2)"],
    r"\w+BarType::arrive" + ARGUMENTS: [],
}
# These are only weakened, since they also move data.
WEAKENINGS = {
    r"(detail::store)_release" + ARGUMENTS: [r"\1_relaxed(\2)"],
}
# One build serves for all changes: each is a branch, which MUTATION chooses. -1 lists them.
HEADER = """#pragma once
#include <cstdio>
#include <cstdlib>
__device__ int chosen_mutation, printed_mutations[10000];
inline __host__ __device__ bool is_mutated(int number)
{
#ifdef __CUDA_ARCH__
    if (chosen_mutation < 0 && !atomicExch(&printed_mutations[number], 1))
        printf("reached %d\\n", number);
    return chosen_mutation == number;
#else
    return false;
#endif
}
static void choose_mutation()
{
    int number = atoi(getenv("MUTATION"));
    cudaMemcpyToSymbol(chosen_mutation, &number, sizeof number);
}
"""


def mutate(task: Path) -> list[str]:
    """Rewrites the task, and returns a description of each change, by its number less one."""
    changes = []

    def branch(path: Path, templates: list[str], match: re.Match[str]) -> str:
        line, text = match.string.count("\n", 0, match.start()) + 1, ""
        for changed in map(match.expand, templates):
            changes.append(f"{path.name}:{line}: {match[0].strip(' ;')} -> {changed or 'nothing'}")
            text += f"if (is_mutated({len(changes)})) {{ {' '.join(changed.split())}; }} else "
        return f"do {{ {text}{match[0]} }} while (false);"

    rules = {pattern: ["", *more] for pattern, more in RULES.items()} | WEAKENINGS
    for path in sorted(each for each in task.rglob("*") if each.suffix in (".cu", ".cuh", ".h")):
        text = path.read_text()
        for pattern, templates in rules.items():
            statement = re.compile(rf"^ *{pattern};", re.M)
            text = statement.sub(partial(branch, path, templates), text)
        path.write_text(text)
    manifest = (task / "task.yaml").read_text()
    source = task / re.findall(r"kernels\W+([\w./]+)", manifest)[0]
    function = re.findall(r"function\W+(\w+)", manifest)[0]
    (task / "mutation.h").write_text(HEADER)
    text, body = source.read_text(), rf"(\b{function}\s*\([^()]*\)\s*{{)"
    source.write_text(
        '#include "mutation.h"\n#line 1\n' + re.sub(body, r"\1 choose_mutation();", text)
    )
    return changes


def run(task: Path, mutation: int, seed: int, options: list[str]) -> tuple[str, str, str]:
    """The outcome, the message and the log."""
    out = task.parent / "out"
    shutil.rmtree(out, ignore_errors=True)
    command = [str(CORDON), "run", task.name, "--seed", str(seed), "--retries", "0"]
    command += ["--out", str(out), "--json", "report.json", *(options or ["-p", "cudasim"])]
    environment = os.environ | {"MUTATION": str(mutation)}
    subprocess.run(command, cwd=task.parent, env=environment, capture_output=True, check=False)
    result = json.loads((task.parent / "report.json").read_text())["tasks"][0]
    log = "".join(path.read_text() for path in out.glob("**/*.log"))
    outcome = result["attempts"][-1]["outcome"] if result["attempts"] else result["verdict"]
    return outcome, result["message"] or "", log


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("task", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    own, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        task = shutil.copytree(own.task, Path(directory, "task"))
        changes = mutate(task)
        outcome, message, log = run(task, -1, 1, options)
        if outcome != "pass":
            raise SystemExit(f"with no change, the outcome is {outcome}: {message}")
        totals: Counter[str] = Counter()
        for number in sorted(map(int, re.findall(r"reached (\d+)", log))):
            results = [run(task, number, seed + 1, options) for seed in range(own.seeds)]
            counts = Counter(outcome for outcome, _, _ in results)
            totals[next(iter(counts)) if len(counts) == 1 else "depends on the seed"] += 1
            print(f"{changes[number - 1]}: {dict(counts)}\n    {max(results)[1][:200]}", flush=True)
        print(dict(totals))


if __name__ == "__main__":
    main()
