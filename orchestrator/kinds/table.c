/* The table of kinds, and the calls that choose among them. */
#include "base/text.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/defaults.h"
#include "orchestrator/project/paths.h"

/* A manifest is of the first kind that describes it. */
#define KINDS(ROW)                                                                                 \
    ROW(GPUMODE_KIND)                                                                              \
    ROW(CTEST_KIND)                                                                                \
    ROW(PYTEST_KIND)                                                                               \
    ROW(GTEST_KIND)                                                                                \
    ROW(PYTHON_KIND)                                                                               \
    ROW(COMMAND_KIND)                                                                              \
    ROW(KERNEL_KIND)

#define DECLARE(kind) extern const Kind kind;
#define ADDRESS(kind) &(kind),
KINDS(DECLARE)
static const Kind *const TABLE[] = {KINDS(ADDRESS) NULL};

static void check_keys(Document *document, const Node *defaults, const Kind *own)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    for (const Kind *const *kind = TABLE; *kind; kind++)
        if ((*kind)->keys)
            g_strv_builder_addv(builder, (const char **)(*kind)->keys);
    g_strv_builder_addv(builder, (const char **)MANIFEST_COMMON_KEYS);
    g_auto(GStrv) all = g_strv_builder_end(builder);
    field_check_keys(document, document->root, (const char *const *)all, "");
    field_check_keys(document, defaults, (const char *const *)all, "");
    for (guint i = 0; document->root && i < document->root->keys->len; i++) {
        const Node *key = field_key(document->root, i);
        for (const Kind *const *kind = TABLE; text_index(own->keys, key->text) < 0 && *kind; kind++)
            if ((*kind)->keys && text_index((*kind)->keys, key->text) >= 0)
                document_fail(document, key, "`%s` is for a task with %s; remove it", key->text,
                              (*kind)->marked_by);
    }
}

static const Kind *find_kind(Document *document, const Node *defaults)
{
    const Kind *const *kind = TABLE;
    while (kind[1] && !((*kind)->describes && (*kind)->describes(document)))
        kind++;
    if (kind[1] || !defaults || field(document->root, "kernels"))
        return *kind;
    /* The manifest does not say what its work is, so the defaults may. */
    const Node *own = document->root;
    defaults_apply(document, defaults, NULL);
    const Kind *inherited = find_kind(document, NULL);
    document->root = own;
    return inherited;
}

Task *kinds_load_task(const char *root, const Node *defaults, const char *directory,
                      const char *file_name)
{
    g_autofree char *path = g_build_filename(directory, file_name, NULL);
    g_autofree char *name = paths_from_root(root, directory), *shown = paths_from_root(root, path);
    g_autoptr(Document) document = document_load(path, shown);
    if (!g_utf8_validate(path, -1, NULL))
        document_fail(document, NULL, "the path is not UTF-8; rename the directory");
    const Kind *kind = find_kind(document, defaults);
    Manifest manifest = {document, root, task_new(kind, name, directory)};
    manifest.task->manifest = g_strdup(path);
    if (kind->keys) {
        check_keys(document, defaults, kind);
        defaults_apply(document, defaults, kind->keys);
        defaults_apply(document, defaults, MANIFEST_COMMON_KEYS);
        manifest.task->defaults_file = defaults ? g_intern_string(defaults->file) : NULL;
        manifest_read_common(&manifest);
    }
    kind->load(&manifest);
    if (manifest.task->is_suite && manifest.task->builds_in_place)
        document_fail(document, manifest_field(&manifest, "uses"),
                      "a suite that has to be built cannot be rerun at a dependency's pin; remove "
                      "`uses`, or run the suite as a `command`");
    if (kind->keys)
        manifest_read_platforms(&manifest);
    manifest.task->error = g_strdup(document->error);
    return manifest.task;
}

Task *kinds_load_file(const char *path)
{
    for (const Kind *const *kind = TABLE; *kind; kind++)
        if ((*kind)->suffix && g_str_has_suffix(path, (*kind)->suffix) &&
            !g_file_test(path, G_FILE_TEST_IS_DIR))
            return (*kind)->load_file(path);
    return NULL;
}

GPtrArray *kinds_import_suite(const SuiteRequest *request, GError **error)
{
    for (const Kind *const *kind = TABLE; *kind; kind++)
        if (g_str_equal((*kind)->name, request->settings->suite_kind))
            return (*kind)->import(request, error);
    g_assert_not_reached();
}

TaskNeeds kind_needs(const SelectedTask *selected)
{
    const Kind *kind = selected->task->kind;
    return kind->needs ? kind->needs(selected) : (TaskNeeds){0};
}

TaskInputs kind_list_inputs(const Task *task)
{
    TaskInputs inputs = {g_strv_builder_new(), g_strv_builder_new(), .built = g_strv_builder_new()};
    for (const char *const *name = MANIFEST_NAMES; *name; name++) {
        g_autofree char *path = g_build_filename(task->directory, *name, NULL);
        g_strv_builder_add(inputs.sources, path);
    }
    if (task->defaults_file)
        g_strv_builder_add(inputs.sources, task->defaults_file);
    if (task->kind && !task->error && task->kind->list_inputs)
        task->kind->list_inputs(task, &inputs);
    return inputs;
}

void task_inputs_clear(TaskInputs *inputs)
{
    g_strv_builder_unref(inputs->sources);
    g_strv_builder_unref(inputs->includes);
    g_strv_builder_unref(inputs->built);
}
