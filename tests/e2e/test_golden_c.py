"""Goldens written in C, and the checks that follow a golden of any kind."""

import pytest
from goldens import FLOATS, INTEGERS, blames_task, c_task, copy_task, detail, passes, twice_task

Y = 'float *y = cordon_data(c, "y");'
RIGHT = f"{Y} for (int64_t i = 0; i < n; i++) y[i] = 2 * x[i];"

COPY = """\
#include <cordon/golden.h>
void compute_golden(cordon_case *c)
{
    double *x = cordon_f64(c, "x"), *y = cordon_f64(c, "y");
    for (int64_t i = 0; i < cordon_count(c, "y"); i++)
        y[i] = x[i];
    LAST
}
"""


def test_every_dtype_passes_when_right_and_fails_on_one_wrong_element(project):
    project.write("common/right.c", COPY.replace("LAST", ""))
    project.write("common/wrong.c", COPY.replace("LAST", "y[104] = y[104] > 0 ? 0 : 1;"))
    for dtype in FLOATS + INTEGERS:
        init = {"init": {"uniform": [1, 2]}} if dtype in FLOATS else None
        copy_task(project, f"right_{dtype}", dtype, "../common/right.c", x=init)
        copy_task(project, f"wrong_{dtype}", dtype, "../common/wrong.c", x=init)
    result = project.run("--retries", 0)
    for dtype in FLOATS + INTEGERS:
        assert result.verdicts[f"right_{dtype}"] == "pass", result
        assert result.outcomes(f"wrong_{dtype}")[0] == "mismatch"
        assert "1 of 105 elements of 'y' differ" in result.task(f"wrong_{dtype}")["message"]
        assert "y[2, 4, 6]" in result.task(f"wrong_{dtype}")["message"]


def test_an_output_that_no_kernel_writes_fails_in_every_dtype_though_zeros_are_wanted(project):
    project.write("common/right.c", COPY.replace("LAST", ""))
    idle = [{"kernel": "copy", "grid": 1, "block": 1, "args": [0, "x", "y"]}]
    for dtype in FLOATS + INTEGERS:
        copy_task(project, dtype, dtype, "../common/right.c", x={"init": "zeros"}, launch=idle)
    result = project.run("--retries", 0)
    for dtype in FLOATS + INTEGERS:
        assert "105 of 105" in result.task(dtype)["message"]
        assert "(never written)" in result.task(dtype)["message"]


def test_a_broken_golden_is_the_tasks_error_and_blames_no_device(project):
    c_task(project, "crash", 'puts("got here"); *(volatile int *)0 = 1;')
    c_task(project, "exit", "exit(0);")
    c_task(project, "nan", f"{RIGHT} y[7] = NAN;")
    c_task(project, "tensor", 'cordon_data(c, "yy");')
    c_task(project, "parameter", 'cordon_real(c, "m");')
    c_task(project, "fraction", 'cordon_int(c, "h");', replace=("n: 1000", "n: 1000, h: 0.5"))
    c_task(project, "unasked", "")
    c_task(project, "weak", f"{Y} y[3] = 1e-7;", more="atol: 1e-5")
    c_task(project, "loose", RIGHT, more="atol: 100")
    c_task(project, "syntax", "int = 3;")
    c_task(project, "link", "missing();", "void missing(void);")
    twice_task(project, "undefined", "int something_else;", suffix="c")
    result = project.run()
    blames_task(result, "crash", "crash/golden.c", "signal 11")
    assert "got here" in detail(result, "crash")
    blames_task(result, "exit", "exited with status 0 before it had a result")
    blames_task(result, "nan", "NaN for y[7]")
    blames_task(result, "tensor", "no tensor 'yy'; did you mean 'y'?")
    blames_task(result, "parameter", "no parameter 'm'")
    blames_task(result, "fraction", "read it with cordon_real")
    blames_task(result, "unasked", "never asks for the output 'y'")
    blames_task(result, "weak", "weak/task.yaml:7", "cannot fail")
    blames_task(result, "loose", "cannot fail")
    blames_task(result, "syntax", "syntax/golden.c:12")
    blames_task(result, "link", "does not link", "missing")
    blames_task(result, "undefined", "define `void compute_golden")


@pytest.mark.unsanitized
def test_a_golden_that_hangs_is_the_tasks_error(project):
    c_task(project, "hangs", "sleep(600);")
    blames_task(project.run("-t", 1), "hangs", "hangs/golden.c", "timed out after 10 s")


def test_generate_inputs_reaches_the_kernel_and_changes_in_compute_golden_do_not(project):
    inputs = """
        void generate_inputs(cordon_case *c)
        {
            double *x = cordon_f64(c, "x");
            for (int64_t i = 0; i < cordon_count(c, "x"); i++)
                x[i] = i + cordon_seed(c);
        }
    """
    ramp = f"{Y} for (int64_t i = 0; i < n; i++) y[i] = 2 * (i + 5);"
    c_task(project, "inputs", ramp, inputs)
    c_task(project, "scribbles", f"{RIGHT} x[0] = 100;")
    passes(project.run("--all", "--seed", 5))
    assert project.run("inputs", "--seed", 6).outcomes("inputs")[0] == "mismatch"
