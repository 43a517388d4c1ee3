"""Tasks for `cordon eval`, and candidates for them."""

from harness import MANIFEST, kernel

RIGHT = kernel("if (i < n) y[i] = x[i] + x[i];")
WRONG = kernel("if (i < n) y[i] = 3 * x[i];")
FAULTING = kernel("if (i < n) y[i] = x[i + (1L << 36)];")
BROKEN = kernel("if (i < n) y[i] = undefined;")

CALL = "call: {function: solve, args: [n, x, y]}\n"
CALL_MANIFEST = MANIFEST[: MANIFEST.index("launch:")] + CALL + "golden: golden.c\n"
LAUNCH = "twice<<<(n + 255) / 256, 256>>>(n, x, y);"


def slow(rounds):
    """A right kernel whose time grows with `rounds`."""
    return kernel(
        f"float sum = i; for (int k = 0; k < {rounds}; k++) sum = sum * 0.5f + k;"
        " if (i < n) y[i] = sum < 0 ? 0 : 2 * x[i];"
    )


def host(body=LAUNCH, head="", source=RIGHT):
    """A source with a host function for CALL."""
    return f"{head}\n{source}\nvoid solve(int n, float *x, float *y)\n{{\n{body}\n}}\n"


def evaluate(project, *arguments, platform="cudasim", task="task", **options):
    return project.reporting("eval", task, "-p", platform, *arguments, **options)


def evaluate_one(project, source, *arguments, **options):
    """The report on one candidate."""
    project.write("new.cu", source)
    return evaluate(project, "new.cu", *arguments, **options).task("new.cu")


def outcome(task):
    return task["attempts"][-1]["outcome"]
