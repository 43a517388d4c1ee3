/* Reads a candidate for a task's kernels. */
#include "base/text.h"
#include "orchestrator/project/cases.h"
#include "orchestrator/project/fields.h"
#include "orchestrator/project/paths.h"
#include "orchestrator/project/task.h"

#include <stdlib.h>

static bool are_equal(const Node *a, const Node *b)
{
    if (!a || !b || a->kind != b->kind || g_strcmp0(a->text, b->text) != 0)
        return a == b;
    guint count = a->items ? a->items->len : 0;
    bool is_equal = count == (b->items ? b->items->len : 0);
    for (guint i = 0; is_equal && i < count; i++)
        is_equal = are_equal(a->items->pdata[i], b->items->pdata[i]) &&
                   (a->kind != NODE_MAP || are_equal(field_key(a, i), field_key(b, i)));
    return is_equal;
}

/* People copy a task's directory and edit that, so any key may be there if it says the same. */
static void check_keys(Document *document, const Task *base)
{
    static const char *const KEYS[] = {"kernels", "launch", "call", "link", "defines", NULL};
    g_autoptr(Document) original = NULL;
    for (guint i = 0; document->root && i < document->root->keys->len; i++) {
        const Node *key = field_key(document->root, i);
        if (text_index(KEYS, key->text) >= 0 || field_holds_anchors(key))
            continue;
        original = original ? original : document_load(base->manifest, "");
        if (!are_equal(field(document->root, key->text), field(original->root, key->text)))
            document_fail(document, key,
                          "`%s` is not as the task has it; a candidate may change only `kernels`, "
                          "`launch`, `call`, `link` and `defines`",
                          key->text);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* A directory that does not list its kernels has them as its only sources. */
static GStrv find_sources(Document *document, const char *root, const char *directory,
                          const Task *base)
{
    g_autoptr(GStrvBuilder) found = g_strv_builder_new();
    g_autoptr(GDir) listing = g_dir_open(directory, 0, NULL);
    g_autofree char *golden = g_path_get_basename(base->kernels->golden);
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path =
            platform_vendors_of(name) && name[0] != '.' && !g_str_equal(name, golden)
                ? paths_read_one(document, root, directory, NULL, name, G_FILE_TEST_IS_REGULAR)
                : NULL;
        if (path)
            g_strv_builder_add(found, path);
    }
    GStrv sources = g_strv_builder_end(found);
    qsort(sources, g_strv_length(sources), sizeof *sources, by_name);
    if (sources[0])
        return sources;
    if (!document->root)
        document_fail(document, NULL,
                      "the directory has no .cu or .hip file and no task.yaml; add one");
    g_free(sources);
    return g_strdupv(base->kernels->sources);
}

/* A candidate finds the headers that lie beside the sources that it replaces. */
static GStrv list_includes(const KernelTask *base)
{
    g_autoptr(GStrvBuilder) includes = g_strv_builder_new();
    for (char **source = base->sources; *source; source++) {
        g_autofree char *directory = g_path_get_dirname(*source);
        g_strv_builder_add(includes, directory);
    }
    g_strv_builder_addv(includes, (const char **)base->includes);
    return g_strv_builder_end(includes);
}

static Document *load_manifest(const char *root, const char *path)
{
    for (const char *const *name = MANIFEST_NAMES; *name; name++) {
        g_autofree char *manifest = g_build_filename(path, *name, NULL);
        g_autofree char *shown = paths_from_root(root, manifest);
        if (g_file_test(manifest, G_FILE_TEST_EXISTS))
            return document_load(manifest, shown);
    }
    g_autofree char *shown = paths_from_root(root, path);
    return document_new(shown);
}

Task *task_load_candidate(const char *root, const Task *base, const char *name, const char *path)
{
    g_autofree char *here = realpath(".", NULL), *absolute = g_canonicalize_filename(path, here);
    g_autoptr(Document) document = load_manifest(root, absolute);
    const Node *listed = field(document->root, "kernels"), *link = field(document->root, "link");
    check_keys(document, base);
    KernelTask *kernels = g_memdup2(base->kernels, sizeof *kernels);
    if (listed) {
        kernels->sources = paths_read(document, root, absolute, listed, G_FILE_TEST_IS_REGULAR);
    } else if (g_file_test(absolute, G_FILE_TEST_IS_DIR)) {
        kernels->sources = find_sources(document, root, absolute, base);
    } else {
        kernels->sources = g_new0(char *, 2);
        *kernels->sources =
            paths_read_one(document, root, here, NULL, path, G_FILE_TEST_IS_REGULAR);
    }
    if (!kernels->sources[0])
        document_fail(document, listed, "`kernels` is empty; list the sources");
    kernels->includes = list_includes(base->kernels);
    kernels->libraries = link ? field_texts(document, link) : g_strdupv(base->kernels->libraries);
    kernels->plans = cases_override(document, base->kernels->plans,
                                    base->runtime == RUNTIME_GRAPH ? WORK_GRAPH : WORK_STREAM);
    if (g_str_equal(kernels->compiler, "rtc"))
        kernels->compiler = "auto";
    Task *task = g_memdup2(base, sizeof *base);
    task->base = base;
    task->name = g_strdup(name);
    task->error = g_strdup(document->error);
    task->kernels = kernels;
    return task;
}
