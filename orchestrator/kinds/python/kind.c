/* Loads a reference and its candidates. Neither is parsed here: Python reports their mistakes. */
#include "orchestrator/build/interpreter.h"
#include "orchestrator/kinds/python/python.h"
#include "orchestrator/kinds/source_rules.h"

#include <errno.h>

enum { MOST_SOURCE_MIB = 16 };

extern const Kind PYTHON_KIND;

static void problem_clear(void *data)
{
    PythonProblem *problem = data;
    g_free(problem->path);
    g_free(problem->name);
    g_free(problem->inputs);
    g_free(problem->warning);
    g_hash_table_unref(problem->kept);
}

static void code_free(void *data)
{
    PythonCode *code = data;
    g_rc_box_release_full(code->problem, problem_clear);
    g_bytes_unref(code->source);
    g_free(code);
}

static PythonProblem *problem_of(const Task *task)
{
    return ((const PythonCode *)task->data)->problem;
}

static Task *new_task(PythonProblem *problem, const char *name)
{
    g_autofree char *directory = g_path_get_dirname(problem->path);
    Task *task = task_new(&PYTHON_KIND, name, directory);
    task->data = g_memdup2(&(PythonCode){problem}, sizeof(PythonCode));
    task->free_data = code_free;
    task->tags = g_new0(char *, 1);
    return task;
}

/* Returns why the file cannot be used, or NULL. */
static char *check_file(const char *path, const char *name)
{
    struct stat info;
    if (stat(path, &info) != 0 || access(path, R_OK) != 0)
        return g_strdup_printf("%s: %s; name a Python file", name, g_strerror(errno));
    if (!S_ISREG(info.st_mode))
        return g_strdup_printf("%s is not a file; name one Python file, with no task.yaml", name);
    if (info.st_size > (off_t)MOST_SOURCE_MIB << 20)
        return g_strdup_printf("%s is larger than %d MiB; name a Python file", name,
                               MOST_SOURCE_MIB);
    g_autofree char *absolute = g_canonicalize_filename(path, NULL);
    return g_utf8_validate(absolute, -1, NULL)
               ? NULL
               : g_strdup_printf("%s: the path is not UTF-8; rename the file", name);
}

static Task *load_reference(const char *path)
{
    PythonProblem *problem = g_rc_box_new0(PythonProblem);
    problem->path = g_canonicalize_filename(path, NULL);
    problem->name = g_strdup(path);
    problem->kept =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)kept_trials_free);
    Task *task = new_task(problem, path);
    task->error = check_file(path, path);
    return task;
}

static bool accept_eval(Task *task, const EvalSettings *asked, GError **error)
{
    PythonProblem *problem = problem_of(task);
    problem->asked = asked;
    if (asked->is_dry && (asked->mode == MODE_BENCHMARK || asked->mode == MODE_LEADERBOARD ||
                          asked->reward > 0 || asked->trials))
        return error_set(
            error,
            "a dry run checks nothing, so it has no time, reward or trials; remove --dry-run");
    if (asked->ranks && !asked->inputs)
        return error_set(error, "--ranks needs the inputs of each rank; add --inputs FILE");
    g_autofree char *trouble = asked->inputs ? check_file(asked->inputs, asked->inputs) : NULL;
    if (trouble)
        return error_set(error, "%s", trouble);
    problem->inputs = asked->inputs ? g_canonicalize_filename(asked->inputs, NULL) : NULL;
    task->devices = MAX(asked->ranks, 1);
    return true;
}

static char *read_candidate(PythonCode *code, const CandidateSource *source)
{
    char *trouble = check_file(source->path, source->name);
    g_autoptr(GError) error = NULL;
    if (trouble || !(code->source = files_read(source->path, &error)))
        return trouble ? trouble : g_strdup(error->message);
    size_t size = 0;
    const char *bytes = g_bytes_get_data(code->source, &size);
    const char *text = size ? bytes : "";
    code->uses_triton = g_regex_match_simple("^[ \\t]*(import|from) triton\\b", text,
                                             G_REGEX_RAW | G_REGEX_MULTILINE, 0);
    code->uses_extensions = g_regex_match_simple("^[^#\\n]*\\bcpp_extension\\b", text,
                                                 G_REGEX_RAW | G_REGEX_MULTILINE, 0);
    code->uses_streams = g_regex_match_simple("(?i)stream|graph|compile", text, G_REGEX_RAW, 0);
    const EvalSettings *asked = code->problem->asked;
    if (!asked->required && !asked->forbidden)
        return NULL;
    g_autoptr(GArray) sources = source_rules_new();
    source_rules_add(sources, source->name, bytes, size, COMMENTS_PYTHON);
    return source_rules_check(sources, source->name, asked->required, asked->forbidden);
}

static Task *load_candidate(const Task *base, const CandidateSource *source)
{
    Task *task = new_task(g_rc_box_acquire(problem_of(base)), source->name);
    task->devices = base->devices;
    task->error = read_candidate(task->data, source);
    return task;
}

static const char *candidate_file_name(const Task *task)
{
    return "candidate.py";
}

/* A candidate comes to its process as a descriptor, so it needs no file of the user's. */
static void confine(const Task *task, const char *root, Sandbox *sandbox)
{
    sandbox_add_path(&sandbox->hidden, problem_of(task)->path, NULL);
    sandbox_add_path(&sandbox->hidden, problem_of(task)->inputs, NULL);
    g_free(interpreter_allow(python_program(task), sandbox));
}

static void add_options(const SelectedTask *selected, const Settings *settings, GString *command)
{
    if (!selected->checks.unseen)
        g_string_append_printf(command, " --seed %" G_GUINT64_FORMAT, settings->seed);
}

const Kind PYTHON_KIND = {
    .name = "python",
    .suffix = ".py",
    .load_file = load_reference,
    .shares_if_small = true,
    .start = python_start,
    .prepare = python_prepare,
    .add_options = add_options,
    .candidates = &(const CandidateOps){accept_eval, load_candidate, candidate_file_name, confine,
                                        .has_python_options = true, .has_profiler = true},
};
