"""GPU MODE problems of our own, whose evaluators speak the protocol and need no GPU."""

import json

EVALUATOR = """\
import os, sys
out = open(int(os.environ["POPCORN_FD"]), "w", buffering=1)
mode, lines = sys.argv[1], open(sys.argv[2]).read().splitlines()
with open(os.environ["CALLS"], "a") as calls:
    print((mode, lines, os.environ.get("POPCORN_SEED"), os.environ["POPCORN_GPUS"]), file=calls)
from reference import expect, make
from submission import custom_kernel
topic, good = "test" if mode == "test" else "benchmark", True
print(f"{topic}-count: {len(lines)}", file=out)
for i, line in enumerate(lines):
    def say(key, value):
        print(f"{topic}.{i}.{key}: {value}", file=out)
    say("spec", line)
    case = dict(part.split(": ") for part in line.split("; "))
    got, want = custom_kernel(make(case)), expect(make(case))
    if got != want:
        good = False
        say("status", "fail")
        say("error", f"wrong sum\\ngot {got}")
    elif mode == "test":
        say("status", "pass")
    else:
        for key, value in dict(runs=7, mean=1000.0 * int(case["size"]), std=500, best=900).items():
            say(key, value)
print("check:", "pass" if good else "fail", file=out)
sys.exit(0 if good else 112)
"""

REFERENCE = """\
import random
def make(case):
    return random.Random(int(case["seed"])).choices(range(10**6), k=int(case["size"]))
expect = sum
"""

GOOD = "custom_kernel = sum\n"

TESTS = ["size: 3; seed: 11", "size: 5; seed: 12"]
BENCHMARKS = ["size: 2; seed: 21", "size: 8; seed: 22"]

CASES = {
    "tests": [{"size": 3, "seed": 11}, {"size": 5, "seed": 12}],
    "benchmarks": [{"size": 2, "seed": 21}, {"size": 8, "seed": 22}],
}

CUDA_EVALUATOR = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int twice(int);
int main(int argc, char **argv)
{
    FILE *out = fdopen(atoi(getenv("POPCORN_FD")), "w"), *cases = fopen(argv[2], "r");
    int count = 0, size = 0, good = 1;
    for (char line[99]; fgets(line, sizeof line, cases); count++) {
        if (sscanf(line, "size: %d", &size) != 1)
            return 113;
        bool is_right = twice(size) == FACTOR * size;
        good &= is_right;
        fprintf(out, "test.%d.spec: %s", count, line);
        fprintf(out, "test.%d.status: %s\n", count, is_right ? "pass" : "fail");
    }
    fprintf(out, "test-count: %d\ncheck: %s\n", count, good ? "pass" : "fail");
    return good ? 0 : 112;
}
"""


def write_problem(project, name, files, submission_name, submission, keys):
    listed = [{"name": file, "source": f"parts/{file}"} for file in files]
    listed.append({"name": submission_name, "source": "@SUBMISSION@"})
    for file, text in files.items():
        project.write(f"{name}/parts/{file}", text)
    if submission is not None:
        project.write(f"{name}/{submission_name}", submission)
    manifest = {"files": listed, "description": "Ours."} | CASES | keys
    project.write(f"{name}/task.yml", json.dumps(manifest, indent=1))


def python_problem(
    project, name, submission=GOOD, reference=REFERENCE, evaluator=EVALUATOR, **keys
):
    if "CALLS" not in project.env:
        (project.scratch / "calls").touch()
        project.share(project.scratch / "calls", CALLS=str(project.scratch / "calls"))
    files = {"eval.py": evaluator, "reference.py": reference}
    usual = {"lang": "py", "config": {"main": "eval.py"}}
    write_problem(project, name, files, "submission.py", submission, usual | keys)


def cuda_problem(project, name, submission, evaluator=CUDA_EVALUATOR, **keys):
    config = {"sources": ["eval.cu", "submission.cu"], "defines": {"FACTOR": 2}}
    usual = {"lang": "cu", "config": config}
    write_problem(project, name, {"eval.cu": evaluator}, "submission.cu", submission, usual | keys)
