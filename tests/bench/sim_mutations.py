"""Removes or weakens each wait, fence and barrier that a task executes, one at a time, and shows on
how many seeds the task then fails, and why. The task must be a `call` with one source and one case,
and pass as it is. Only the sources and headers inside its directory are changed, in a copy, so put
there any library that is to be studied. Further options go to `cordon run`, as in `-p cuda` for a
GPU. There a change can fault or wait for ever, so bound each spin by the clock and run nothing else
on the device. docs/races.md describes the tasks of the study."""

import argparse
import json
import re
import shutil
import subprocess
import sys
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
# Each change is a branch, and a case of the task. Case 0 changes nothing, and lists the branches
# that it reaches. With FIXED_MUTATION each case has its own build, in which no branch is left.
HEADER = """#pragma once
#include <cstdio>
__constant__ int chosen_mutation;
__device__ int reached_mutations[COUNT];
inline __host__ __device__ bool is_mutated(int number)
{
#ifdef __CUDA_ARCH__
#ifdef FIXED_MUTATION
    const int chosen_mutation = FIXED_MUTATION;
#endif
    if (chosen_mutation == 0)
        reached_mutations[number] = 1;
    return chosen_mutation == number;
#else
    return false;
#endif
}
struct Mutation {
    Mutation(int number) { cudaMemcpyToSymbol(chosen_mutation, &number, sizeof number); }
    ~Mutation()
    {
        int reached[COUNT] = {};
        cudaDeviceSynchronize();
        cudaMemcpyFromSymbol(reached, reached_mutations, sizeof reached);
        for (int number = 0; number < COUNT; number++)
            if (reached[number])
                printf("reached %d\\n", number);
        fflush(stdout);
    }
};
"""
Result = tuple[str, str]  # an outcome and its message


def mutate(task: Path, rebuilds: bool) -> list[str]:
    """Rewrites the task, and returns a description of each change, by its number."""
    changes = ["no change"]

    def branch(path: Path, templates: list[str], match: re.Match[str]) -> str:
        line, text = match.string.count("\n", 0, match.start()) + 1, ""
        for changed in map(match.expand, templates):
            text += f"if (is_mutated({len(changes)})) {{ {' '.join(changed.split())}; }} else "
            changes.append(f"{path.name}:{line}: {match[0].strip(' ;')} -> {changed or 'nothing'}")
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
    manifest = re.sub(r"\bargs: *\[", r"\g<0>mutation, ", manifest)
    (task / "task.yaml").write_text(manifest + "\ndefines: {FIXED_MUTATION: mutation}" * rebuilds)
    (task / "mutation.h").write_text(HEADER.replace("COUNT", str(len(changes))))
    text = re.sub(
        rf"(\b{function}\s*\()([^()]*\)\s*{{)",
        r"\1int mutation, \2 Mutation chosen(mutation);",
        source.read_text(),
    )
    source.write_text('#include "mutation.h"\n#line 1\n' + text)
    return changes


def run(
    task: Path, numbers: list[int], seed: int, options: list[str]
) -> tuple[dict[int, Result], str]:
    """The result of each of these changes, and the log."""
    with tempfile.TemporaryDirectory() as directory:
        own = Path(directory)
        with (shutil.copytree(task, own / "task") / "task.yaml").open("a") as manifest:
            manifest.write(f"\nmatrix: {{mutation: {numbers}}}\n")
        command = [str(CORDON), "run", "task", "--all", "--seed", str(seed), "--retries", "0"]
        command += ["--out", "out", *(options or ["-p", "cudasim"])]
        done = subprocess.run(command, cwd=own, capture_output=True, text=True, check=False)
        if not (own / "out/journal.jsonl").exists():
            sys.exit(done.stderr)
        results = dict.fromkeys(numbers, ("not_run", done.stdout))
        for event in map(json.loads, (own / "out/journal.jsonl").read_text().splitlines()):
            if event["event"] == "cases":
                names = event["names"]
            if event["event"] == "end":
                for name, case in event.get("cases", dict.fromkeys(names, event)).items():
                    results[int(name.split("=")[-1])] = case["outcome"], case.get("message") or ""
        return results, "".join(path.read_text() for path in own.glob("out/**/*.log"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("task", type=Path)
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--changes", help="only these, by their numbers, as in 0,4,7")
    parser.add_argument(
        "--rebuild",
        action="store_true",
        help="compile each change by itself: a branch near a wgmma makes ptxas wait for it at once",
    )
    own, options = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as directory:
        task = shutil.copytree(own.task, Path(directory, "task"))
        changes = mutate(task, own.rebuild)
        if own.changes:
            numbers = list(map(int, own.changes.split(",")))
        else:
            unchanged, log = run(task, [0], 1, options)
            if unchanged[0][0] != "pass":
                sys.exit("with no change, the outcome is {}: {}".format(*unchanged[0]))
            numbers = sorted(map(int, re.findall(r"reached (\d+)", log)))
        runs = [run(task, numbers, seed + 1, options)[0] for seed in range(own.seeds)]
    totals: Counter[str] = Counter()
    for number in numbers:
        results = [each[number] for each in runs]
        counts = Counter(outcome for outcome, _ in results)
        totals[next(iter(counts)) if len(counts) == 1 else "depends on the seed"] += 1
        message = max((message for _, message in results), key=len)[:300]
        print(f"{number} {changes[number]}: {dict(counts)}\n    {message}")
    print(dict(totals))


if __name__ == "__main__":
    main()
