/* With --isolation worker, the tests that gtest_discover_tests has registered share processes. Each
 * keeps its name and its properties, and becomes a task of the GoogleTest kind. A test stays as it
 * is if one of its properties needs a process of its own. */
#include "orchestrator/kinds/ctest/ctest.h"
#include "orchestrator/kinds/gtest/gtest.h"

#define FILTER "--gtest_filter="

/* The tests of one program that have the same surroundings. */
typedef struct {
    Task *listing;
    GPtrArray *tests; /* the Tasks, borrowed */
} Batch;

static void batch_free(void *data)
{
    Batch *batch = data;
    task_free(batch->listing);
    g_ptr_array_unref(batch->tests);
    g_free(batch);
}

static bool can_share_process(const Task *task)
{
    g_autofree char *usual_skip = ctest_translate_patterns((char *[]){"\\[  SKIPPED \\]", NULL});
    const CtestTest *test = ctest_of(task);
    char *const *patterns = test->command.patterns;
    return !task->error && !task->family && !test->will_fail && test->command.skip_code < 0 &&
           !test->required_files[0] && !patterns[PATTERN_PASS] && !patterns[PATTERN_FAIL] &&
           !patterns[PATTERN_TIMEOUT] &&
           (!patterns[PATTERN_SKIP] || g_str_equal(patterns[PATTERN_SKIP], usual_skip));
}

/* The test's filter, or NULL if it has none or several, or writes a report of its own. */
static const char *find_filter(const Task *task)
{
    const char *filter = NULL;
    for (char **word = command_of(task)->argv; *word; word++) {
        if (g_str_has_prefix(*word, FILTER) && filter)
            return NULL;
        filter = g_str_has_prefix(*word, FILTER) ? *word + strlen(FILTER) : filter;
    }
    return gtest_overrides_any(command_of(task)->argv, task->environment) ? NULL : filter;
}

static Batch *find_batch(GHashTable *batches, const Task *task, GPtrArray *listings)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (char **word = command_of(task)->argv; *word; word++)
        if (!g_str_has_prefix(*word, FILTER))
            g_strv_builder_add(words, *word);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autoptr(json_t) facts =
        json_pack("[o o o o i b]", json_from_strv(argv), json_text(task->directory),
                  json_from_strv(task->environment), json_from_strv(task->locks), task->devices,
                  task->runs_alone);
    g_autoptr(GString) key = json_line(facts);
    Batch *batch = g_hash_table_lookup(batches, key->str);
    if (batch)
        return batch;
    /* The batch is shown by its program's name, and must differ from the others. */
    g_autofree char *program = g_path_get_basename(argv[0]);
    g_autofree char *name = g_strdup(program);
    for (guint i = 0, count = 1; i < listings->len; i++) {
        if (g_str_equal(((const Task *)listings->pdata[i])->name, name)) {
            g_free(name);
            name = g_strdup_printf("%s#%u", program, ++count);
        }
    }
    batch = g_new(Batch, 1);
    *batch = (Batch){gtest_listing_new(name, task->directory, argv, task->environment),
                     g_ptr_array_new()};
    batch->listing->devices = task->devices;
    batch->listing->locks = g_strdupv(task->locks);
    g_hash_table_insert(batches, g_strdup(key->str), batch);
    g_ptr_array_add(listings, batch->listing);
    return batch;
}

static void convert(const Batch *batch)
{
    GtestProgram *program = gtest_program_of(batch->listing);
    if (batch->listing->listing_failure || !program->has_hook || batch->tests->len < 2)
        return;
    program->suite.ops = &GTEST_CTEST_OPS;
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < program->listed->len; i++) {
        ListedTest *listed = &g_array_index(program->listed, ListedTest, i);
        g_hash_table_insert(by_name, listed->name, listed);
    }
    for (guint i = 0; i < batch->tests->len; i++) {
        Task *task = batch->tests->pdata[i];
        const ListedTest *listed = g_hash_table_lookup(by_name, find_filter(task));
        /* Such a command runs nothing, unless it asks for disabled tests. */
        if (!listed || (gtest_is_disabled(listed->name) && !program->runs_disabled))
            continue;
        gtest_adopt(program, listed, task);
        task->batch = g_intern_string(batch->listing->name);
    }
}

bool ctest_batch_gtests(const SuiteRequest *request, const GPtrArray *tasks, GError **error)
{
    g_autoptr(GHashTable) batches =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, batch_free);
    g_autoptr(GPtrArray) listings = g_ptr_array_new();
    g_autoptr(GPtrArray) selected = selection_apply(&request->settings->selection, tasks);
    for (guint i = 0; i < selected->len; i++) {
        const Task *task = ((const SelectedTask *)selected->pdata[i])->task;
        if (can_share_process(task) && find_filter(task))
            g_ptr_array_add(find_batch(batches, task, listings)->tests, (void *)task);
    }
    g_autoptr(GList) all = g_hash_table_get_values(batches);
    for (const GList *link = all; link; link = link->next)
        if (((const Batch *)link->data)->tests->len < 2)
            g_ptr_array_remove(listings, ((const Batch *)link->data)->listing);
    if (!request->list_all(listings, request->data, error))
        return false;
    for (const GList *link = all; link; link = link->next)
        convert(link->data);
    return true;
}
