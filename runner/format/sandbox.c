#include "runner/format/sandbox.h"

#include "base/files.h"
#include "base/text.h"

#include <stdlib.h>
#include <sys/wait.h>

#define HEADER "\\.(h|hh|hpp|hxx|cuh|inc|inl|ipp|tcc|tpp|def)$"

const Field SANDBOX_FIELDS[] = {FIELD(Sandbox, method),
                                FIELD(Sandbox, readable),
                                FIELD(Sandbox, writable),
                                FIELD(Sandbox, hidden),
                                FIELD(Sandbox, variables),
                                FIELD(Sandbox, directory),
                                FIELD(Sandbox, has_gpus),
                                FIELD(Sandbox, group),
                                FIELD(Sandbox, memory_bytes),
                                FIELD(Sandbox, processes),
                                {0}};

Sandbox sandbox_copy(const Sandbox *sandbox)
{
    g_autoptr(json_t) described = fields_to_json(SANDBOX_FIELDS, sandbox);
    Sandbox copy = {0};
    fields_from_json(SANDBOX_FIELDS, described, &copy);
    return copy;
}

void sandbox_clear(Sandbox *sandbox)
{
    fields_clear(SANDBOX_FIELDS, sandbox);
}

/* The path is not simplified, because `..` after a symbolic link does not undo it. */
void sandbox_add_path(GStrv *list, const char *path, const char *base)
{
    if (!path || !*path)
        return;
    g_autofree char *start = base ? g_strdup(base) : g_get_current_dir();
    guint count = *list ? g_strv_length(*list) : 0;
    *list = g_renew(char *, *list, count + 2);
    (*list)[count] =
        g_path_is_absolute(path) ? g_strdup(path) : g_build_filename(start, path, NULL);
    (*list)[count + 1] = NULL;
}

void sandbox_add_paths(GStrv *list, char *const *paths, const char *base)
{
    for (; paths && *paths; paths++)
        sandbox_add_path(list, *paths, base);
}

/* Headers may come from anywhere in the project, but other sources only from beside the task's own
 * or the candidate's, since elsewhere they may be another task's golden. */
bool sandbox_may_include(const Sandbox *sandbox, const char *real, const char *root,
                         char *const *directories)
{
    for (char **path = sandbox->hidden; path && *path; path++) {
        g_autofree char *hidden = realpath(*path, NULL);
        if (hidden && g_str_equal(hidden, real))
            return false;
    }
    g_autofree char *real_root = realpath(root, NULL), *beside = g_path_get_dirname(real);
    bool is_header = g_regex_match_simple(HEADER, real, G_REGEX_RAW, 0);
    bool is_source = g_regex_match_simple(SANDBOX_SOURCE, real, G_REGEX_RAW, 0);
    bool may_read = is_header && real_root && files_below(real_root, real);
    for (; directories && *directories; directories++)
        may_read |= is_header ? files_below(*directories, real) != NULL
                              : is_source && g_str_equal(*directories, beside);
    return may_read;
}

bool sandbox_inherit(Sandbox *sandbox)
{
    const char *text = g_getenv(SANDBOX_VARIABLE);
    g_autoptr(json_t) described = text ? json_loads(text, 0, NULL) : NULL;
    fields_from_json(SANDBOX_FIELDS, described, sandbox);
    return text;
}

bool sandbox_explain_end(int wait_status, const char *output, Result *result)
{
    bool has_status = output && wait_status == W_EXITCODE(SANDBOX_EXIT_STATUS, 0);
    g_autofree char *line =
        has_status ? text_find("the sandbox (cannot|allows) .*$", output) : NULL;
    if (line)
        result_set(result,
                   g_str_has_prefix(line, "the sandbox cannot") ? OUTCOME_ENVIRONMENT_ERROR
                                                                : OUTCOME_BUILD_ERROR,
                   "%s (while compiling)", line);
    return line;
}

GStrv sandbox_wrap(const Sandbox *sandbox, char *const *argv)
{
    g_autofree char *runner = g_build_filename(files_prefix(), "libexec/cordon-runner", NULL);
    g_autoptr(json_t) described = fields_to_json(SANDBOX_FIELDS, sandbox);
    g_autoptr(GString) text = json_line(described);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, runner, "sandbox", text->str, NULL);
    g_strv_builder_addv(words, (const char **)argv);
    return g_strv_builder_end(words);
}
