#include "orchestrator/kinds/gpumode/control.h"

#include "orchestrator/kinds/gpumode/transcript.h"
#include "orchestrator/kinds/gpumode/workspace.h"

#include <sys/wait.h>

#define REACHED ".reached"

/* What Python, PyTorch and Triton say of a GPU that another process holds, and of a host that lacks
 * something. A name that is missing from a file with no directory is the problem's own mistake. */
#define BUSY "busy or unavailable|out of memory"
static const char HOST[] = BUSY
    "|No module named|ImportError(?!: cannot import name .*\\([^/ ]*\\.py\\))|no NVIDIA driver|"
    "No (CUDA|HIP) GPU|not compiled with CUDA|CUDA driver|NVIDIA driver on your system|"
    "cudaGetDeviceCount|no kernel image|active drivers|C compiler|Python\\.h|libcuda\\.so|"
    "Ninja is required|CUDA_HOME environment";

/* A host must supply these to a submission that uses them. Any other import is its own risk. */
static const struct {
    const char *pattern, *code;
} NEEDS[] = {
    {"^\\s*(import|from)\\b.*\\btorch\\b", "import torch\ntorch.zeros(1, device='cuda')\n"},
    {"^\\s*(import|from)\\b.*\\btriton\\b",
     "import triton\ntriton.runtime.driver.active.get_current_target()\n"},
    {USES_EXTENSIONS,
     "import torch.utils.cpp_extension as tools\ntools.verify_ninja_availability()\n"
     "assert tools.CUDA_HOME or tools.ROCM_HOME, 'set the CUDA_HOME environment variable'\n"},
};

/* Has any function that the evaluator may ask for, and leaves a mark when one is called. */
static const char STAND_IN[] = "import pathlib\n"
                               "def _reached(*arguments, **keywords):\n"
                               "    pathlib.Path(__file__).with_name('" REACHED "').touch()\n"
                               "    raise RuntimeError('there is no submission')\n"
                               "def __getattr__(name):\n"
                               "    if name.startswith('__'):\n"
                               "        raise AttributeError(name)\n"
                               "    return _reached\n";

static GString *write_source(const Submission *submission)
{
    GString *source = g_string_new(NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(NEEDS); i++)
        if (file_mentions(submission->source, NEEDS[i].pattern))
            g_string_append(source, NEEDS[i].code);
    return g_string_append(source, STAND_IN);
}

GBytes *control_source(const Submission *submission)
{
    return g_string_free_to_bytes(write_source(submission));
}

static char *identify(const Submission *submission, const char *line)
{
    return g_string_free(g_string_append(write_source(submission), line), FALSE);
}

static bool points_at_host(const Result *result)
{
    g_autofree char *text = g_strjoin("\n", result->message, result->detail, NULL);
    g_autofree char *found = output_find(text, HOST);
    return found;
}

bool control_is_needed(const Submission *submission, const char *line, const Result *failure,
                       int wait_status)
{
    if (!outcome_is_ambiguous(failure->outcome))
        return false;
    int code = WIFEXITED(wait_status) ? WEXITSTATUS(wait_status) : -1;
    /* A CUDA control dies where it would call the submission, so any other end says nothing. */
    if (submission->problem->is_cuda)
        return code == EVALUATOR_USAGE || code == EVALUATOR_CUDA_FAILED ||
               code == EVALUATOR_NO_DESCRIPTOR || code == EVALUATOR_BAD_CASE;
    g_autofree char *identity = identify(submission, line);
    return points_at_host(failure) ||
           (failure->outcome != OUTCOME_MISMATCH &&
            !g_hash_table_contains(submission->problem->sound, identity));
}

/* Addresses and process ids differ from one run to the next. */
static bool is_alike(const Result *first, const Result *second)
{
    g_autoptr(GRegex) numbers = g_regex_new("0x[[:xdigit:]]+|\\d{4,}", G_REGEX_RAW, 0, NULL);
    g_autofree char *a = g_regex_replace_literal(numbers, first->message, -1, 0, "", 0, NULL);
    g_autofree char *b = g_regex_replace_literal(numbers, second->message, -1, 0, "", 0, NULL);
    return g_strcmp0(a, b) == 0;
}

/* A control has no submission to call, so it never passes. Its failure counts only if it resembles
 * the submission's. Returns the outcome that it then stands for, and otherwise OUTCOME_NONE. */
static Outcome classify(const Problem *problem, const Result *control, const Result *failure)
{
    bool is_same = control->message && is_alike(control, failure);
    if (problem->is_cuda ? is_same && control->outcome == OUTCOME_FAULT
                         : points_at_host(control) && points_at_host(failure)) {
        g_autofree char *busy = output_find(control->message, BUSY);
        return busy ? OUTCOME_BUSY : OUTCOME_ENVIRONMENT_ERROR;
    }
    return is_same ? failure->outcome : OUTCOME_NONE;
}

void control_apply(const Submission *submission, const char *line, const char *directory,
                   const Result *control, Result *failure)
{
    const Problem *problem = submission->problem;
    g_autofree char *mark = g_build_filename(directory, REACHED, NULL);
    if (g_file_test(mark, G_FILE_TEST_EXISTS)) {
        g_hash_table_add(problem->sound, identify(submission, line));
        return;
    }
    Outcome outcome = classify(problem, control, failure);
    if (outcome_culprit(outcome) == CULPRIT_TASK) {
        result_set(failure, OUTCOME_TASK_ERROR, "%s: the problem fails with no submission too: %s",
                   problem->where, control->message);
    } else if (outcome_culprit(outcome) == CULPRIT_OTHER) {
        result_copy(failure, control);
        result_set(failure, outcome, "with no submission too: %s%s", control->message,
                   outcome == OUTCOME_BUSY ? ""
                   : problem->is_cuda
                       ? "; check that the driver suits the CUDA Toolkit"
                       : "; name a Python that can run this on the GPU in CORDON_PYTHON");
    }
}
