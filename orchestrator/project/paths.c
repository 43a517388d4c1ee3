#include "orchestrator/project/paths.h"

#include "base/files.h"
#include "orchestrator/project/fields.h"

#include <string.h>

const char *const MANIFEST_NAMES[] = {"task.yaml", "task.yml", NULL};

char *paths_from_root(const char *root, const char *absolute)
{
    return g_strdup(files_below(root, absolute) ? files_below(root, absolute) : absolute);
}

char *paths_read_one(Document *document, const char *root, const char *directory, const Node *node,
                     const char *text, GFileTest kind)
{
    bool is_default = document_inherits(document, node);
    g_autofree char *path = g_canonicalize_filename(text, is_default ? root : directory);
    if (!g_file_test(path, kind))
        document_fail(document, node, "there is no %s '%s'; give a path from the %s",
                      kind == G_FILE_TEST_IS_DIR ? "directory" : "file", text,
                      is_default ? "project root" : "task's directory");
    if (strpbrk(path, "\"\n") || !g_utf8_validate(path, -1, NULL))
        document_fail(document, node,
                      "compilers cannot take a path with a double quote or newline, or one that is "
                      "not UTF-8; rename it");
    return paths_from_root(root, path);
}

GStrv paths_read(Document *document, const char *root, const char *directory, const Node *list,
                 GFileTest kind)
{
    GStrv paths = g_new0(char *, field_count(list) + 1);
    for (guint i = 0; i < field_count(list); i++)
        paths[i] = paths_read_one(document, root, directory, field_at(list, i),
                                  field_text(document, field_at(list, i)), kind);
    return paths;
}
