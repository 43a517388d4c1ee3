/* The smallest useful kind of task, which docs/architecture.md walks through. A manifest that says
 * `exists: PATH` passes if that file is there. Only the tests build it in. */
#include "orchestrator/kinds/kind.h"

static bool describes(const Document *manifest)
{
    return field(manifest->root, "exists");
}

static void load(const Manifest *manifest)
{
    const char *path = field_text(manifest->document, manifest_field(manifest, "exists"));
    manifest->task->data = g_build_filename(manifest->task->directory, path, NULL);
    manifest->task->free_data = g_free;
}

typedef struct {
    const char *path;
    AttemptDone done;
    void *data;
} Look;

static gboolean look(void *data)
{
    const Look *attempt = data;
    g_auto(Result) result = {OUTCOME_PASS};
    if (!g_file_test(attempt->path, G_FILE_TEST_EXISTS))
        result_set(&result, OUTCOME_MISMATCH, "%s does not exist", attempt->path);
    attempt->done(&(AttemptReport){.end.result = &result, .facts.culprit = -1}, attempt->data);
    return G_SOURCE_REMOVE;
}

static void start(const AttemptRequest *request, AttemptDone done, void *data)
{
    Look attempt = {request->selected->task->data, done, data};
    g_idle_add_full(G_PRIORITY_DEFAULT, look, g_memdup2(&attempt, sizeof attempt), g_free);
}

const Kind TOY_KIND = {
    .name = "toy",
    .describes = describes,
    .keys = (const char *const[]){"exists", NULL},
    .marked_by = "`exists`",
    .load = load,
    .start = start,
};
