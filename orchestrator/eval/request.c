#include "orchestrator/eval/request.h"

#include "base/files.h"
#include "base/text.h"
#include "orchestrator/eval/lines.h"

#include <errno.h>

static bool check_keys(json_t *object, GError **error)
{
    static const char *const KEYS[] = {"id",   "path", "source",  "launch",
                                       "call", "link", "defines", NULL};
    const char *key;
    json_t *value;
    json_object_foreach (object, key, value) {
        g_autofree char *remedy = text_index(KEYS, key) < 0 ? text_suggest(KEYS, key) : NULL;
        if (remedy)
            return error_set(error, "unknown key '%s'; %s", key, remedy);
    }
    bool has_path = json_get_text(object, "path") && json_object_size(object) == 1;
    bool has_source = json_get_text(object, "source") && !json_object_get(object, "path");
    return has_path || has_source ||
           error_set(error, "write {\"path\": FILE_OR_DIRECTORY} or {\"source\": TEXT}; only the "
                            "second takes `launch`, `call`, `link` and `defines`");
}

/* What is left of the object becomes the candidate's manifest, since JSON is YAML. */
static char *save(json_t *object, const char *directory, const char *original, GError **error)
{
    const json_t *source = json_object_get(object, "source");
    g_autofree char *file_name = g_path_get_basename(original);
    g_autofree char *path = g_build_filename(directory, file_name, NULL);
    g_mkdir_with_parents(directory, 0777);
    if (!files_write(path, json_string_value(source), (gssize)json_string_length(source), 0666,
                     error))
        return NULL;
    json_object_del(object, "source");
    if (!json_object_size(object))
        return g_steal_pointer(&path);
    json_object_set_new(object, "kernels", json_string(file_name));
    g_autoptr(GString) text = json_line(object);
    g_autofree char *manifest = g_build_filename(directory, "task.yaml", NULL);
    return files_write(manifest, text->str, -1, 0666, error) ? g_strdup(directory) : NULL;
}

static char *find_path(json_t *object, const char *directory, const char *file_name, GError **error)
{
    const char *path = json_get_text(object, "path");
    if (!check_keys(object, error))
        return NULL;
    if (!path)
        return directory ? save(object, directory, file_name, error) : NULL;
    if (access(path, R_OK) == 0)
        return g_strdup(path);
    error_set(error, "%s: %s; name a source file or a directory", path, g_strerror(errno));
    return NULL;
}

void request_read(CandidateRequest *request, const char *line, int number, const char *directory,
                  const char *file_name)
{
    g_autoptr(GError) error = NULL;
    json_error_t syntax;
    line += line && g_str_has_prefix(line, "\ufeff") ? strlen("\ufeff") : 0;
    g_autoptr(json_t) object = line ? json_loads(line, JSON_ALLOW_NUL, &syntax) : NULL;
    *request = (CandidateRequest){json_incref(json_object_get(object, "id"))};
    json_object_del(object, "id");
    const char *name = json_get_text(object, "path");
    name = name ? name : json_string_value(request->id);
    request->name = name ? g_strdup(name) : g_strdup_printf("stdin:%d", number);
    g_autofree char *own = directory ? g_strdup_printf("%s/%d", directory, number) : NULL;
    if (!line)
        error_set(&error, "the line is longer than %d MiB; give a `path`", LINES_MAX_MIB);
    else if (!object)
        error_set(&error, "%s; write one JSON object to a line", syntax.text);
    else
        request->path = find_path(object, own, file_name, &error);
    request->error = error ? g_strdup_printf("stdin:%d: %s", number, error->message) : NULL;
    request->unsaved = error || request->path ? NULL : g_steal_pointer(&object);
}

void request_clear(CandidateRequest *request)
{
    json_decref(request->id);
    json_decref(request->unsaved);
    g_free(request->name);
    g_free(request->path);
    g_free(request->error);
}
