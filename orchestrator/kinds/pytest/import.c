/* Lists a pytest suite. Suites open the GPU as they are imported, and what they collect can depend
 * on it. So the listing is itself a task, which gets all the run's devices, leased and checked. */
#include "orchestrator/kinds/pytest/pytest.h"

#include "golden/digest.h"

#include <glib/gstdio.h>

/* pytest-timeout's own report is the better one, so it gets this long to make it. */
enum { TIMEOUT_SLACK_MS = 3000 };

static void suite_clear(void *data)
{
    PytestSuite *suite = data;
    children_free(suite->children);
    workers_clear(&suite->servers);
    if (suite->new_imports)
        g_unlink(suite->new_imports);
    g_clear_pointer(&suite->listing_task, task_free);
    g_strfreev(suite->arguments);
    g_strfreev(suite->environment);
    g_free(suite->bytecode);
    g_free(suite->kept_imports);
    g_free(suite->unsafe_imports);
    g_free(suite->new_imports);
    json_decref(suite->listing);
    g_ptr_array_unref(suite->suite.tests);
}

static void suite_unref(PytestSuite *suite)
{
    g_rc_box_release_full(suite, suite_clear);
}
G_DEFINE_AUTOPTR_CLEANUP_FUNC(PytestSuite, suite_unref)

static void test_free(void *data)
{
    PytestTest *test = data;
    suite_test_clear(&test->test);
    if (test->job != JOB_LISTING)
        suite_unref((PytestSuite *)test->test.suite);
    g_free(test);
}

static Task *make_task(PytestSuite *suite, const char *name, const char *directory, int job)
{
    Task *task = task_new(&PYTEST_KIND, name, directory);
    PytestTest test = {{job == JOB_LISTING ? &suite->suite : (Suite *)g_rc_box_acquire(suite),
                        suite->suite.tests->len},
                       job};
    task->data = g_memdup2(&test, sizeof test);
    task->free_data = test_free;
    task->is_imported = true;
    if (job != JOB_LISTING)
        g_ptr_array_add(suite->suite.tests, task);
    return task;
}

static GStrv make_environment(void)
{
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    /* Parameters that come from a set must have the same ids in every worker, shard and run. */
    if (!g_getenv("PYTHONHASHSEED"))
        g_strv_builder_add(builder, "PYTHONHASHSEED=0");
    return g_strv_builder_end(builder);
}

static PytestSuite *suite_new(const Settings *settings)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_addv(arguments, (const char **)settings->suite_paths);
    g_strv_builder_addv(arguments, (const char **)settings->paths);
    g_autofree char *here = g_get_current_dir();
    g_autofree char *directory = g_build_filename(settings->cache_directory, "pytest", NULL);
    g_mkdir_with_parents(directory, 0777);
    PytestSuite *suite = g_rc_box_new(PytestSuite);
    *suite =
        (PytestSuite){.suite = {&PYTEST_OPS, g_ptr_array_new()},
                      .children = children_new(),
                      .arguments = g_strv_builder_end(arguments),
                      .environment = make_environment(),
                      .bytecode = g_build_filename(directory, "bytecode", NULL),
                      .worker_bytes = settings->limits.memory_bytes / 2 / settings->limits.cpus};
    suite->servers.children = suite->children;
    suite->listing_task = make_task(suite, "pytest's collection", here, JOB_LISTING);
    suite->listing_task->takes_all_devices = true;

    g_autofree char *python = g_find_program_in_path("python3");
    g_autoptr(json_t) facts = json_pack(
        "[o o o o i]", json_text(here), json_from_strv(suite->arguments), json_text(python),
        json_text(g_getenv("CORDON_PYTHON")), (int)settings->selection.platforms);
    g_autoptr(GString) line = json_line(facts);
    g_autofree char *key = digest_bytes(line->str, line->len, 1);
    suite->kept_imports = g_strdup_printf("%s/%s.imports", directory, key);
    suite->unsafe_imports = g_strdup_printf("%s/%s.unsafe", directory, key);
    return suite;
}

/* With a list of imports from an earlier run, one server does for the listing and for the tests.
 * Otherwise the listing gets a bare one, while the tests' server imports what the listing does. */
static bool list(PytestSuite *suite, const SuiteRequest *request, GError **error)
{
    if (suite->new_imports)
        g_unlink(suite->new_imports);
    g_clear_pointer(&suite->new_imports, g_free);
    g_auto(Fd) file = g_file_open_tmp("cordon-imports-XXXXXX", &suite->new_imports, error);
    if (file < 0)
        return false;
    bool is_learning = !g_file_test(suite->kept_imports, G_FILE_TEST_EXISTS);
    suite->preloads = is_learning ? suite->new_imports : suite->kept_imports;
    pytest_start_server(suite);
    if (is_learning) {
        suite->preloads = "";
        pytest_start_server(suite);
    }
    if (!request->run(suite->listing_task, request->data, error))
        return false;
    if (is_learning && json_get_bool(suite->listing, "may_preload"))
        suite->preloads = suite->new_imports;
    return true;
}

static void add_test(PytestSuite *suite, const json_t *entry)
{
    const char *name = json_get_text(entry, "name");
    Task *task = make_task(suite, name, json_get_text(suite->listing, "root"), JOB_TEST);
    const json_t *error = json_object_get(entry, "error");
    task->error = g_strdup(json_get_text(error, "message"));
    task->error_detail = g_strdup(json_get_text(error, "detail"));
    task->skip_reason = g_intern_string(json_get_text(entry, "skip"));
    g_autofree char *file =
        g_strndup(name, strstr(name, "::") ? (size_t)(strstr(name, "::") - name) : strlen(name));
    task->batch = g_intern_string(file);
    g_strfreev(task->tags);
    task->tags = json_dup_strv(entry, "markers");
    int reruns = (int)json_get_int(entry, "reruns");
    task->retries = reruns > 0 ? 1 : -1;
    double seconds = MIN(json_get_real(entry, "timeout") * (MAX(reruns, 0) + 1), G_MAXINT);
    task->timeout_ms = seconds > 0 ? (int64_t)(seconds * 1000) + TIMEOUT_SLACK_MS : 0;
}

static GPtrArray *import(const SuiteRequest *request, GError **error)
{
    g_autoptr(PytestSuite) suite = suite_new(request->settings);
    if (!list(suite, request, error) ||
        (json_get_bool(suite->listing, "is_stale") && !list(suite, request, error)))
        return NULL;
    size_t i;
    const json_t *entry;
    json_array_foreach (json_object_get(suite->listing, "tests"), i, entry)
        add_test(suite, entry);
    if (!suite->suite.tests->len)
        g_ptr_array_add(request->warnings, g_strdup("pytest collects no test"));
    else if (json_get_bool(suite->listing, "has_coverage"))
        make_task(suite, "coverage", suite->listing_task->directory, JOB_COVERAGE)->runs_last =
            true;
    g_clear_pointer(&suite->listing, json_decref);
    GPtrArray *tasks = g_ptr_array_copy(suite->suite.tests, NULL, NULL);
    g_ptr_array_set_free_func(tasks, (GDestroyNotify)task_free);
    return tasks;
}

const Kind PYTEST_KIND = {
    .name = "pytest",
    .import = import,
    .has_side_effects = true,
    .has_workers = true,
    .start = suite_start,
};
