#include "orchestrator/kinds/gpumode/workspace.h"

#include "base/files.h"
#include "base/text.h"

#include <errno.h>
#include <stdlib.h>

char *workspace_new(const char *parent, Result *result)
{
    g_autofree char *absolute = g_canonicalize_filename(parent, NULL);
    g_autofree char *path = g_build_filename(absolute, FILES_SCRATCH_TEMPLATE, NULL);
    if (g_mkdtemp(path))
        return g_steal_pointer(&path);
    result_set(result, OUTCOME_ENVIRONMENT_ERROR,
               "cannot create a directory in %s: %s; name another with --cache", parent,
               g_strerror(errno));
    return NULL;
}

bool workspace_write(const char *directory, const char *name, GBytes *content, Result *result)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autoptr(GError) error = NULL;
    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    /* Some of the files are programs. */
    return files_write(path, bytes, (gssize)size, 0700, &error) ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                      "%s; make room, or name another directory with --cache", error->message);
}

bool workspace_write_all(const char *directory, GHashTable *files, Result *result)
{
    GHashTableIter at;
    g_hash_table_iter_init(&at, files);
    for (void *name, *content; g_hash_table_iter_next(&at, &name, &content);)
        if (!workspace_write(directory, name, content, result))
            return false;
    return true;
}

void workspace_remove(char **directory)
{
    if (*directory)
        files_remove_tree(*directory);
    g_clear_pointer(directory, g_free);
}

void workspace_shorten_paths(const char *directory, char **text)
{
    g_autofree char *real = realpath(directory, NULL);
    if (!real || !*text)
        return;
    g_autofree char *prefix = g_strconcat(real, "/", NULL), *old = *text;
    GString *shorter = g_string_new(old);
    g_string_replace(shorter, prefix, "", 0);
    *text = g_string_free(shorter, FALSE);
}

char *workspace_python(const Problem *problem)
{
    const char *name =
        problem->confined_python ? problem->confined_python : g_getenv("CORDON_PYTHON");
    return g_strdup(name && *name ? name : "python3");
}

json_t *workspace_sandbox(const Sandbox *common, const char *readable, char *const *writable,
                          bool has_gpus)
{
    if (!common)
        return NULL;
    g_auto(Sandbox) sandbox = sandbox_copy(common);
    sandbox_add_path(&sandbox.readable, readable, NULL);
    sandbox_add_paths(&sandbox.writable, writable, NULL);
    sandbox.has_gpus = has_gpus;
    return fields_to_json(SANDBOX_FIELDS, &sandbox);
}

bool file_mentions(GBytes *content, const char *pattern)
{
    size_t size = 0;
    const char *bytes = g_bytes_get_data(content, &size);
    g_autofree char *text = g_strndup(bytes, size), *found = output_find(text, pattern);
    return found;
}

char *output_find(const char *text, const char *pattern)
{
    g_autofree char *by_line = g_strconcat("(?m)", pattern, NULL);
    return text ? text_find(by_line, text) : NULL;
}
