#include "orchestrator/project/project.h"

#include "orchestrator/project/fields.h"
#include "orchestrator/project/markers.h"

#include <stdlib.h>

static bool holds(const char *directory, const char *name)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    return g_file_test(path, G_FILE_TEST_EXISTS | G_FILE_TEST_IS_SYMLINK);
}

/* The nearest project file at or above the directory, which then becomes the root; or an empty one.
 */
static Document *find_file(const char *directory, char **root)
{
    bool has_yaml = holds(directory, "cordon.yaml"), has_yml = holds(directory, "cordon.yml");
    if (!has_yaml && !has_yml) {
        g_autofree char *parent = g_path_get_dirname(directory);
        return g_str_equal(parent, directory) ? document_new("") : find_file(parent, root);
    }
    g_free(*root);
    *root = g_strdup(directory);
    const char *name = has_yaml ? "cordon.yaml" : "cordon.yml";
    g_autofree char *path = g_build_filename(directory, name, NULL);
    Document *document = document_load(path, name);
    if (has_yaml && has_yml)
        document_fail(document, NULL, "there is a cordon.yml too; remove one");
    return document;
}

/* A listed directory must exist; the usual one need not. */
static GStrv read_roots(Document *document, const char *root, const char *key, const char *usual)
{
    const Node *list = field(document->root, key);
    GStrv roots = g_new0(char *, field_count(list) + 2);
    for (guint i = 0; i < field_count(list); i++) {
        const char *text = field_text(document, field_at(list, i));
        roots[i] = g_canonicalize_filename(text, root);
        if (!g_file_test(roots[i], G_FILE_TEST_IS_DIR))
            document_fail(document, field_at(list, i),
                          "there is no directory '%s'; give a path from the project root", text);
    }
    g_autofree char *path = g_canonicalize_filename(usual, root);
    if (!list && g_file_test(path, G_FILE_TEST_IS_DIR))
        roots[0] = g_steal_pointer(&path);
    return roots;
}

/* `compile_commands` stands at the top of the file, but reaches the tasks as a default does. */
static const Node *read_defaults(Document *document)
{
    const Node *given = field(document->root, "defaults");
    given = field_map_size(document, given, "{timeout: 90s}") ? given : NULL;
    const Node *commands = field(document->root, "compile_commands");
    if (!field_text(document, commands) || document->error)
        return given;
    if (field(given, "compile_commands"))
        document_fail(document, commands, "`compile_commands` is in `defaults` too; remove one");
    guint at = 0;
    while (!g_str_equal(field_key(document->root, at)->text, "compile_commands"))
        at++;
    Node *defaults = document_copy_map(document, given);
    defaults->file = document->root->file;
    g_ptr_array_add(defaults->keys, (Node *)field_key(document->root, at));
    g_ptr_array_add(defaults->items, (Node *)commands);
    return defaults;
}

Project *project_load(TaskLoader load_task, GError **error)
{
    static const char *const KEYS[] = {
        "roots", "hardware_roots", "dependencies", "defaults", "compile_commands", "markers", NULL};
    g_autofree char *working_directory = realpath(".", NULL);
    if (!working_directory || !g_utf8_validate(working_directory, -1, NULL)) {
        error_set(error, "the working directory is gone, or its path is not UTF-8; use another");
        return NULL;
    }
    g_autoptr(Project) project = g_new0(Project, 1);
    project->load_task = load_task;
    project->root = g_strdup(working_directory);
    Document *document = project->document = find_file(working_directory, &project->root);
    field_check_keys(document, document->root, KEYS, "");
    project->roots = read_roots(document, project->root, "roots", ".");
    project->hardware_roots = read_roots(document, project->root, "hardware_roots", "st");
    project->dependencies = dependency_read_all(document, project->root);
    project->defaults = read_defaults(document);
    project->markers = markers_read(document, field(document->root, "markers"));
    if (document->error) {
        error_set(error, "%s", document->error);
        return NULL;
    }
    return g_steal_pointer(&project);
}

void project_free(Project *project)
{
    g_free(project->root);
    document_free(project->document);
    g_strfreev(project->roots);
    g_strfreev(project->hardware_roots);
    g_ptr_array_unref(project->dependencies);
    g_hash_table_unref(project->markers);
    g_free(project);
}
