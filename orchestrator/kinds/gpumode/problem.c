#include "orchestrator/kinds/gpumode/problem.h"

#include "base/files.h"
#include "base/text.h"
#include "orchestrator/project/fields.h"

#include <glib/gstdio.h>
#include <string.h>

enum {
    USUAL_TIMEOUT_S = 180,
    MAX_TIMEOUT_S = 24 * 60 * 60,
    MAX_CASES = 1000,
    MAX_DEVICES = 64,
};

bool problem_is_described_by(const Document *document)
{
    const Node *root = document->root;
    return (field(root, "lang") || field(root, "files")) && !field(root, "kernels") &&
           !field(root, "command");
}

GHashTable *problem_files_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
}

GBytes *problem_read_file(Document *document, const Node *node, const char *path, int64_t *room)
{
    GStatBuf info;
    g_autoptr(GError) error = NULL;
    if (g_stat(path, &info) == 0 && (!S_ISREG(info.st_mode) || (*room -= info.st_size) < 0)) {
        document_fail(document, node,
                      "%s is no file, or exceeds the 64 MiB for a problem's files; replace it",
                      path);
        return NULL;
    }
    GBytes *content = files_read(path, &error);
    if (!content)
        document_fail(document, node, "%s; check the path", error->message);
    return content;
}

static void read_files(Document *document, const char *directory, Submission *own)
{
    static const char *const KEYS[] = {"name", "source", NULL};
    Problem *problem = own->problem;
    const Node *list = field(document->root, "files");
    int64_t room = PROBLEM_MAX_BYTES;
    for (guint i = 0; i < field_count(list) && !document->error; i++) {
        const Node *entry = field_at(list, i);
        field_check_keys(document, entry, KEYS, "{name: eval.py, source: ../eval.py}");
        const char *name = field_text(document, field(entry, "name"));
        const char *source = field_text(document, field(entry, "source"));
        if (!name || !source || !g_regex_match_simple("^\\w[\\w.+-]*\\z", name, 0, 0)) {
            document_fail(
                document, entry,
                "the file is incomplete; give it a `source`, and a plain `name` such as eval.py");
            return;
        }
        bool is_submission = g_str_equal(source, "@SUBMISSION@");
        g_autofree char *path = g_canonicalize_filename(is_submission ? name : source, directory);
        if (g_hash_table_contains(problem->files, name) ||
            (problem->submission_name &&
             (is_submission || g_str_equal(name, problem->submission_name))))
            document_fail(document, entry, "'%s' repeats a name or @SUBMISSION@; remove one", name);
        else if (!is_submission)
            g_hash_table_insert(problem->files, g_strdup(name),
                                problem_read_file(document, entry, path, &room));
        else
            problem->submission_name = g_strdup(name);
        if (is_submission && !document->error && g_file_test(path, G_FILE_TEST_EXISTS))
            own->source = problem_read_file(document, entry, path, &room);
    }
    if (!problem->submission_name)
        document_fail(document, list,
                      "`files` has no place for a submission; add one whose source is "
                      "\"@SUBMISSION@\"");
}

static void require_file(Document *document, const Node *node, const Problem *problem,
                         const char *name)
{
    if (!g_hash_table_contains(problem->files, name))
        document_fail(document, node, "'%s' is not one of the problem's `files`; list it there",
                      name);
}

static void read_python(Document *document, const Node *config, Problem *problem)
{
    field_check_keys(document, config, (const char *[]){"main", NULL}, "{main: eval.py}");
    problem->main = g_strdup(field_text(document, field(config, "main")));
    if (problem->main)
        require_file(document, field(config, "main"), problem, problem->main);
    else
        document_fail(document, config, "no evaluator is named; write `config: {main: eval.py}`");
}

static void read_cuda(Document *document, const Node *config, const char *directory,
                      Problem *problem)
{
    static const char *const KEYS[] = {"sources", "include_dirs", "defines", "compile_flags", NULL};
    field_check_keys(document, config, KEYS, "{sources: [eval.cu, submission.cu]}");
    problem->sources = field_texts(document, field(config, "sources"));
    int own_sources = 0;
    for (char **name = problem->sources; *name; name++) {
        if (g_strcmp0(*name, problem->submission_name) == 0)
            continue;
        require_file(document, field(config, "sources"), problem, *name);
        own_sources++;
    }
    if (!own_sources)
        document_fail(document, config, "no evaluator is named; list it under `config: sources`");

    g_auto(GStrv) given = field_texts(document, field(config, "compile_flags"));
    g_auto(GStrv) includes = field_texts(document, field(config, "include_dirs"));
    g_autoptr(GStrvBuilder) flags = g_strv_builder_new();
    g_strv_builder_addv(flags, (const char **)given);
    for (char **include = includes; *include; include++) {
        g_autofree char *path = g_canonicalize_filename(*include, directory);
        if (!g_file_test(path, G_FILE_TEST_IS_DIR))
            document_fail(document, field(config, "include_dirs"),
                          "there is no directory %s; install what belongs there", path);
        g_strv_builder_add_many(flags, "-I", path, NULL);
    }
    const Node *defines = field(config, "defines");
    for (guint i = 0; i < field_map_size(document, defines, "{TILE: 32}"); i++) {
        const char *name = field_name(document, field_key(defines, i));
        const char *value = field_text(document, field(defines, name));
        g_autofree char *flag = g_strconcat("-D", name, value ? "=" : NULL, value, NULL);
        g_strv_builder_add(flags, flag);
    }
    problem->flags = g_strv_builder_end(flags);
    problem->libraries = field_texts(document, field(document->root, "libraries"));
    for (char **library = problem->libraries; *library; library++) {
        g_autofree char *name = *library;
        *library = g_strconcat("-l", name, NULL);
    }
}

/* Evaluators expect values as Python prints them. */
static void add_value(Document *document, const Node *node, GString *line)
{
    static const char *const YAML[] = {"true", "false", NULL}, *const PYTHON[] = {"True", "False"};
    if (node->kind == NODE_LIST) {
        g_string_append_c(line, '[');
        for (guint i = 0; i < field_count(node); i++)
            add_value(document, field_at(node, i), g_string_append(line, i ? ", " : ""));
        g_string_append_c(line, ']');
        return;
    }
    const char *text = node->kind == NODE_NULL ? "None" : field_text(document, node);
    if (!*text || strpbrk(text, ";\r\n"))
        document_fail(document, node,
                      "a case's value cannot be empty or hold ';' or a newline; change it");
    g_string_append(line, text_index(YAML, text) < 0 ? text : PYTHON[text_index(YAML, text)]);
}

static GStrv read_cases(Document *document, const char *key, Problem *problem)
{
    const Node *list = field(document->root, key);
    if (field_count(list) > MAX_CASES)
        document_fail(document, list, "more than %d `%s`; split the problem", MAX_CASES, key);
    GStrv lines = g_new0(char *, field_count(list) + 1);
    for (guint i = 0; i < field_count(list) && !document->error; i++) {
        const Node *map = field_at(list, i), *ranks = field(map, "world_size");
        GString *line = g_string_new(NULL);
        for (guint k = 0; k < field_map_size(document, map, "{size: 128, seed: 1}"); k++) {
            g_string_append_printf(line, "%s%s: ", k ? "; " : "",
                                   field_name(document, field_key(map, k)));
            add_value(document, field_value(map, k), line);
        }
        if (!line->len || (problem->is_multi_gpu && !ranks))
            document_fail(document, map, "the case has no %s; add one",
                          line->len ? "`world_size`, which `multi_gpu` needs" : "parameter");
        lines[i] = g_string_free(line, FALSE);
        if (problem->is_multi_gpu && ranks) {
            int devices = (int)field_integer(document, ranks, NULL, "world_size", 1, MAX_DEVICES);
            problem->devices = MAX(problem->devices, devices);
        }
    }
    return lines;
}

static void read_evaluation(Document *document, Problem *problem)
{
    static const char *const RANKINGS[] = {"last", "mean", "geom", NULL};
    static const char *const TIMEOUTS[] = {"test_timeout", "benchmark_timeout", "ranked_timeout"};
    const Node *root = document->root, *seed = field(root, "seed");
    problem->is_multi_gpu = field_flag(document, field(root, "multi_gpu"), false);
    problem->tests = read_cases(document, "tests", problem);
    problem->benchmarks = read_cases(document, "benchmarks", problem);
    if (!problem->tests[0])
        document_fail(document, field(root, "tests"), "nothing would be checked; list `tests`");
    problem->ranking = field_choice(document, field(root, "ranking_by"), "ranking", RANKINGS, 0);
    for (int i = 0; i < PROBLEM_MODES; i++) {
        const Node *given = field(root, TIMEOUTS[i]);
        problem->timeouts_ms[i] =
            1000 * (given ? field_integer(document, given, NULL, TIMEOUTS[i], 1, MAX_TIMEOUT_S)
                          : USUAL_TIMEOUT_S);
    }
    if (seed)
        problem->seed = g_strdup_printf("%" G_GINT64_FORMAT,
                                        field_integer(document, seed, NULL, "seed", 0, INT64_MAX));
}

Submission *problem_read(Document *document, const char *directory)
{
    static const char *const KEYS[] = {
        "files",          "lang",       "config",       "libraries",
        "tests",          "benchmarks", "test_timeout", "benchmark_timeout",
        "ranked_timeout", "ranking_by", "seed",         "multi_gpu",
        "description",    "templates",  "gpus",         NULL};
    static const char *const LANGUAGES[] = {"py", "cu", NULL};
    const Node *root = document->root, *language = field(root, "lang");
    Problem *problem = g_rc_box_new(Problem);
    *problem = (Problem){.where = document_place(document, field(root, "config")),
                         .files = problem_files_new(),
                         .devices = 1,
                         .built = g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                        (GDestroyNotify)g_hash_table_unref),
                         .sound = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL)};
    Submission *own = g_new(Submission, 1);
    *own = (Submission){.problem = problem, .mode = PROBLEM_TEST, .trials = 1};
    field_check_keys(document, root, KEYS, "");
    if (!language)
        document_fail(document, NULL, "a GPU MODE problem needs a `lang`; write py or cu");
    problem->is_cuda = field_choice(document, language, "language", LANGUAGES, 0);
    read_files(document, directory, own);
    if (problem->is_cuda)
        read_cuda(document, field(root, "config"), directory, problem);
    else
        read_python(document, field(root, "config"), problem);
    read_evaluation(document, problem);
    return own;
}

static void problem_clear(void *data)
{
    Problem *problem = data;
    g_free(problem->where);
    g_hash_table_unref(problem->files);
    g_free(problem->submission_name);
    g_free(problem->main);
    g_strfreev(problem->sources);
    g_strfreev(problem->flags);
    g_strfreev(problem->libraries);
    g_strfreev(problem->tests);
    g_strfreev(problem->benchmarks);
    g_free(problem->seed);
    g_free(problem->confined_python);
    g_hash_table_unref(problem->built);
    g_hash_table_unref(problem->sound);
}

void submission_free(Submission *submission)
{
    g_rc_box_release_full(submission->problem, problem_clear);
    g_bytes_unref(submission->source);
    g_free(submission);
}
