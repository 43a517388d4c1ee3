/* Reads a candidate for a task's kernels. */
#include "base/files.h"
#include "base/text.h"
#include "orchestrator/kinds/kernel/cases.h"
#include "orchestrator/kinds/kernel/rules.h"
#include "orchestrator/project/fields.h"
#include "orchestrator/project/paths.h"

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

typedef struct {
    Document *document;
    const char *root, *path; /* both absolute */
    const Task *base;
} Reader;

/* Where the candidate would have its own copy of a path of the task's; NULL if it has none. */
static char *find_copy(const Reader *reader, const char *original)
{
    g_autofree char *absolute = g_canonicalize_filename(original, reader->root);
    const char *below = files_below(reader->base->directory, absolute);
    g_autofree char *copy = below ? g_canonicalize_filename(below, reader->path) : NULL;
    return copy && g_file_test(copy, G_FILE_TEST_EXISTS) ? g_steal_pointer(&copy) : NULL;
}

static void add_source(const Reader *reader, const char *path, GPtrArray *sources)
{
    g_ptr_array_add(sources, paths_read_one(reader->document, reader->root, reader->path, NULL,
                                            path, G_FILE_TEST_IS_REGULAR));
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* Returns whether the directory holds anything besides a manifest. */
static bool add_top_sources(const Reader *reader, GPtrArray *sources)
{
    g_autofree char *golden = find_copy(reader, kernels_of(reader->base)->golden);
    g_autoptr(GDir) listing = g_dir_open(reader->path, 0, NULL);
    bool has_files = false;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = g_build_filename(reader->path, name, NULL);
        if (name[0] == '.' || g_str_has_prefix(name, "task.y"))
            continue;
        has_files = true;
        if (platform_vendors_of(name) && g_strcmp0(path, golden) != 0)
            add_source(reader, path, sources);
    }
    g_ptr_array_sort(sources, by_name);
    return has_files;
}

/* Of a directory that does not list them. The task's own serve only one that has no files, or a
 * candidate could pass without any of its code being run. */
static GStrv find_sources(const Reader *reader)
{
    char *const *originals = kernels_of(reader->base)->sources;
    GPtrArray *sources = g_ptr_array_new();
    bool has_files = add_top_sources(reader, sources), has_none = !sources->len;
    for (char *const *original = originals; has_none && *original; original++) {
        g_autofree char *copy = find_copy(reader, *original);
        if (copy)
            add_source(reader, copy, sources);
        else if (!has_files && reader->document->root)
            g_ptr_array_add(sources, g_strdup(*original));
    }
    if (!sources->len)
        document_fail(reader->document, NULL,
                      "the directory has no .cu or .hip file at its top; list its `kernels` in a "
                      "task.yaml");
    for (char **original = kernels_of(reader->base)->build.c_sources; *original; original++) {
        g_autofree char *copy = find_copy(reader, *original);
        if (copy)
            add_source(reader, copy, sources);
        else
            g_ptr_array_add(sources, g_strdup(*original));
    }
    g_ptr_array_add(sources, NULL);
    return (GStrv)g_ptr_array_free(sources, FALSE);
}

/* Its own copies of the task's `include`, then the directories of the sources that it replaces. */
static GStrv list_includes(const Reader *reader)
{
    const KernelTask *base = kernels_of(reader->base);
    g_autoptr(GStrvBuilder) includes = g_strv_builder_new();
    for (char **include = base->includes; *include; include++) {
        g_autofree char *copy = find_copy(reader, *include);
        g_autofree char *shown = copy ? paths_from_root(reader->root, copy) : NULL;
        if (shown && g_file_test(copy, G_FILE_TEST_IS_DIR))
            g_strv_builder_add(includes, shown);
    }
    for (char **source = base->sources; *source; source++) {
        g_autofree char *directory = g_path_get_dirname(*source);
        g_strv_builder_add(includes, directory);
    }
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

static void add_patterns(GStrv *patterns, char *const *more)
{
    g_autoptr(GStrvBuilder) all = g_strv_builder_new();
    g_strv_builder_addv(all, (const char **)*patterns);
    if (more)
        g_strv_builder_addv(all, (const char **)more);
    g_strfreev(*patterns);
    *patterns = g_strv_builder_end(all);
}

/* The options mean what the same keys do at the top of a manifest, but replace a tensor's own. */
static void state_tolerances(Tensor *tensor, const EvalSettings *asked)
{
    if (!dtype_info(tensor->dtype)->is_float || (asked->atol < 0 && asked->rtol < 0))
        return;
    tensor->atol = asked->atol < 0 ? tensor->atol : asked->atol;
    tensor->rtol = asked->rtol < 0 ? tensor->rtol : asked->rtol;
    tensor->rule = asked->atol >= 0 || tensor->rule == TOLERANCE_STATED ? TOLERANCE_STATED
                                                                        : TOLERANCE_STATED_RTOL;
    tensor->skips_elements = false;
}

bool kernel_accept_eval(Task *task, const EvalSettings *asked, GError **error)
{
    KernelTask *kernels = task->data;
    add_patterns(&kernels->required, asked->required);
    add_patterns(&kernels->forbidden, asked->forbidden);
    for (guint i = 0; i < kernels->plans->len; i++) {
        const Case *c = &((const Plan *)kernels->plans->pdata[i])->data;
        for (guint k = 0; k < c->tensors->len; k++)
            state_tolerances((Tensor *)case_tensor(c, k), asked);
    }
    return true;
}

Task *kernel_load_candidate(const Task *base, const CandidateSource *source)
{
    const char *root = source->root, *path = source->path;
    g_autofree char *here = realpath(".", NULL), *absolute = g_canonicalize_filename(path, here);
    g_autoptr(Document) document = load_manifest(root, absolute);
    const Node *listed = field(document->root, "kernels");
    check_keys(document, base);
    Reader reader = {document, root, absolute, base};
    KernelTask *kernels = g_memdup2(kernels_of(base), sizeof *kernels);
    if (listed) {
        kernels->sources = paths_read(document, root, absolute, listed, G_FILE_TEST_IS_REGULAR);
    } else if (g_file_test(absolute, G_FILE_TEST_IS_DIR)) {
        kernels->sources = find_sources(&reader);
    } else {
        kernels->sources = g_new0(char *, 2);
        *kernels->sources =
            paths_read_one(document, root, here, NULL, path, G_FILE_TEST_IS_REGULAR);
    }
    if (!kernels->sources[0])
        document_fail(document, listed, "`kernels` is empty; list the sources");
    kernels->path = g_strdup(absolute);
    kernels->own_includes = list_includes(&reader);
    build_inputs_override(document, &kernels_of(base)->build, kernels_of(base)->sources,
                          &kernels->sources, &kernels->build);
    kernels->plans =
        cases_override(document, kernels_of(base)->plans, kernel_launch_style(base, kernels));
    if (g_str_equal(kernels->compiler, "rtc"))
        kernels->compiler = "auto";
    Task *task = g_memdup2(base, sizeof *base);
    task->base = base;
    task->name = g_strdup(source->name);
    task->data = kernels;
    task->free_data = kernel_candidate_free;
    task->error = document->error ? g_strdup(document->error) : rules_check(root, task);
    return task;
}
