"""Prints cordon's speed as Markdown, each row beside a peer or a floor from the same run.

With no name it runs all that this machine can; `cpu`, `gpu` and `eval` are sections.
CORDON_BUILD names the build or installation. The interpreter needs NumPy and pytest."""

import argparse
import os
import re
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import rows_dependencies
import rows_elements
import rows_eval
import rows_gpu
import rows_gtest
import rows_health
import rows_kernels
import rows_pytest
import rows_python
import rows_reports
import rows_serve
import rows_suites
import rows_sweeps
from bench import Bench, Row, UnavailableError, make_parser, scratch, two_cores

Benchmark = Callable[[Bench], Iterator[Row]]

CPU: list[Benchmark] = [
    rows_suites.commands,
    rows_suites.ctest,
    rows_pytest.trivial_tests,
    rows_gtest.gtest,
    rows_suites.devices,
    rows_suites.listing,
    rows_suites.history,
    rows_suites.submit,
    rows_reports.report,
    rows_elements.compare,
    rows_elements.generate,
    rows_kernels.edit,
    rows_kernels.goldens,
    rows_dependencies.bisect,
    rows_eval.simulated_candidates,
    rows_python.interpreted_triton,
    rows_health.simulated_health,
]
GPU: list[Benchmark] = [
    rows_gpu.small_tests,
    rows_gpu.fences,
    rows_sweeps.sweep,
    rows_gpu.ctest_suite,
    rows_pytest.planted_faults,
    rows_gtest.cuda_gtest,
    rows_gpu.driver_floor,
    rows_gpu.gpu_edit,
    rows_gpu.large_task,
    rows_gpu.idle,
    rows_health.quick_health,
]
EVAL: list[Benchmark] = [
    rows_eval.candidates,
    rows_serve.service,
    rows_eval.agreement,
    rows_eval.discernment,
    rows_python.triton_candidates,
    rows_python.triton_times,
]


def describe_host() -> str:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    cores = len(os.sched_getaffinity(0))
    return f"{cores} cores of {model[1] if model else os.uname().machine}"


def describe_gpu() -> str:
    query = ["nvidia-smi", "-i", "0", "--query-gpu=name,driver_version", "--format=csv,noheader"]
    name, driver = subprocess.check_output(query, text=True).strip().split(", ")
    return f"{name} with driver {driver}, and {describe_host()}"


def print_section(benchmarks: list[Benchmark], machine: str, options: argparse.Namespace) -> bool:
    """Returns whether no command failed. One that does must not cost the rows after it."""
    is_whole = True
    print(f"On {machine}{', in CPU time' if options.cpu_time else ''}:\n")
    print("| work | cordon | beside | which takes | ratio | aim |")
    print("| --- " * 6 + "|")
    for benchmark in benchmarks:
        start = time.monotonic()
        try:
            with scratch(options) as bench:
                for row in benchmark(bench):
                    print(row, flush=True)
        except UnavailableError as lack:
            print(f"| `{benchmark.__name__}` | not run: it needs {lack} | | | | |")
        except SystemExit as failure:
            print(f"| `{benchmark.__name__}` | **failed** | | | | |")
            print(failure, file=sys.stderr)
            is_whole = False
        print(f"{benchmark.__name__}: {time.monotonic() - start:.0f} s", file=sys.stderr)
    print()
    return is_whole


def main() -> None:
    sections = {"cpu": CPU, "gpu": GPU, "eval": EVAL}
    known = [*sections, *(benchmark.__name__ for benchmark in CPU + GPU + EVAL)]
    parser = make_parser(__doc__)
    parser.add_argument("names", nargs="*", help=", ".join(known))
    parser.add_argument("--scale", type=float, default=1, help="multiplies the amount of work")
    options = parser.parse_args()
    if unknown := set(options.names) - set(known):
        parser.error(f"there is no benchmark {unknown.pop()}; use any of {', '.join(known)}")
    names = set(options.names or (sections if Path("/dev/nvidiactl").exists() else ["cpu"]))
    is_whole = True
    for section, benchmarks in sections.items():
        chosen = [benchmark for benchmark in benchmarks if names & {section, benchmark.__name__}]
        if chosen and benchmarks is CPU:
            with two_cores():
                is_whole &= print_section(chosen, describe_host(), options)
        elif chosen:
            is_whole &= print_section(chosen, describe_gpu(), options)
    sys.exit(not is_whole)


if __name__ == "__main__":
    main()
