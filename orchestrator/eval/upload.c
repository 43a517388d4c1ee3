#include "orchestrator/eval/upload.h"

#include "base/files.h"

#include <errno.h>

enum { MAX_NAME_BYTES = 1024 };

bool upload_is_name(const char *name)
{
    if (!name || !*name || strlen(name) > MAX_NAME_BYTES)
        return false;
    g_auto(GStrv) parts = g_strsplit(name, "/", 0);
    for (char **part = parts; *part; part++)
        if (!**part || g_str_equal(*part, ".") || g_str_equal(*part, "..") ||
            strlen(*part) > NAME_MAX)
            return false;
    for (; *name; name++)
        if (g_ascii_iscntrl(*name))
            return false;
    return true;
}

bool upload_is_place(const char *name)
{
    return g_strcmp0(name, ".") == 0 || upload_is_name(name);
}

static bool is_content(const json_t *file)
{
    const json_t *encoded = json_object_get(file, "base64");
    const char *text = json_string_value(encoded);
    if (!text)
        return json_is_string(file);
    /* `base64` and Python's encodebytes break their lines. */
    size_t digits = strspn(text, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "+/\r\n"), breaks = 0;
    size_t padding = strspn(text + digits, "=\r\n"), size = json_string_length(encoded);
    for (size_t i = 0; i < size; i++)
        breaks += text[i] == '\r' || text[i] == '\n';
    return json_object_size(file) == 1 && digits + padding == size && (size - breaks) % 4 == 0 &&
           !strstr(text, "===");
}

bool upload_check(const json_t *files, GError **error)
{
    if (!json_is_object(files) || json_object_size(files) > UPLOAD_MAX_FILES)
        return error_set(error, "`files` must be an object of at most %d files, by their names",
                         UPLOAD_MAX_FILES);
    const char *key;
    json_t *file;
    json_object_foreach ((json_t *)files, key, file) {
        g_autofree char *name = g_strndup(key, strlen(key) - g_str_has_suffix(key, "/"));
        if (!upload_is_name(name))
            return error_set(error,
                             "'%.200s' is not a file's name; write a relative one, with no "
                             "`.` or `..` among its parts",
                             key);
        if (!is_content(file))
            return error_set(error, "the file '%s' must be text, or {\"base64\": TEXT}", key);
        if (g_str_has_suffix(key, "/") && json_object_get(files, name))
            return error_set(error, "'%s' is both a file and a directory; rename one", name);
        for (char *slash; (slash = strrchr(name, '/'));) {
            *slash = '\0';
            if (json_object_get(files, name))
                return error_set(error, "'%s' is both a file and a directory; rename one", name);
        }
    }
    return true;
}

bool upload_has(const json_t *files, const char *name)
{
    const char *key;
    json_t *file;
    json_object_foreach ((json_t *)files, key, file)
        if (g_str_equal(name, ".") || files_below(name, key))
            return true;
    return false;
}

GBytes *upload_decode(const json_t *file)
{
    if (json_is_string(file))
        return g_bytes_new(json_string_value(file), json_string_length(file));
    size_t size = 0;
    guchar *bytes = g_base64_decode(json_get_text(file, "base64"), &size);
    return g_bytes_new_take(bytes, size);
}

json_t *upload_encode(GBytes *content)
{
    g_autofree char *text =
        g_base64_encode(g_bytes_get_data(content, NULL), g_bytes_get_size(content));
    return json_pack("{ss}", "base64", text);
}

bool upload_unpack(const json_t *files, const char *directory, GError **error)
{
    const char *name;
    json_t *file;
    json_object_foreach ((json_t *)files, name, file) {
        g_autofree char *path = g_build_filename(directory, name, NULL);
        g_autofree char *parent = g_path_get_dirname(path);
        if (g_mkdir_with_parents(parent, 0777) != 0)
            return error_set(error, "cannot create %s: %s", parent, g_strerror(errno));
        g_autoptr(GBytes) content = upload_decode(file);
        size_t size = 0;
        const char *bytes = g_bytes_get_data(content, &size);
        if (!g_str_has_suffix(name, "/") &&
            !files_write(path, size ? bytes : "", (gssize)size, 0666, error))
            return false;
    }
    return true;
}
