/* Where pytest tasks come from: --pytest, and manifests that have the key `pytest`. Both give a
 * task that stands for the suite, which is replaced by the tests once it has listed them. */
#include "orchestrator/kinds/pytest/pytest.h"

#include "golden/digest.h"

#include <glib/gstdio.h>

/* pytest-timeout's own report is the better one, so it gets this long to make it. */
enum { TIMEOUT_SLACK_MS = 3000 };

static const char *const KEYS[] = {"pytest", "build", "cwd", "locks", "alone", NULL};

static void clear_suite(void *data)
{
    PytestSuite *suite = data;
    g_clear_pointer(&suite->own_servers.children, children_free);
    workers_clear(&suite->own_servers);
    if (suite->new_imports)
        g_unlink(suite->new_imports);
    g_free(suite->root);
    g_free(suite->directory);
    g_strfreev(suite->arguments);
    g_free(suite->bytecode);
    g_free(suite->kept_imports);
    g_free(suite->unsafe_imports);
    g_free(suite->new_imports);
    json_decref(suite->listing);
    g_strfreev(suite->trees);
    g_clear_pointer(&suite->sources, pytest_sources_free);
    suite_clear(&suite->suite);
}

static void suite_unref(PytestSuite *suite)
{
    g_rc_box_release_full(suite, clear_suite);
}

/* `servers` may be NULL. */
static void make_suite(const Task *task, const Settings *settings, const char *root,
                       WorkerPool *servers)
{
    PytestListing *listing = task->data;
    if (listing->suite)
        return;
    g_autofree char *cache = g_build_filename(settings->cache_directory, "pytest", NULL);
    g_mkdir_with_parents(cache, 0777);
    g_autofree char *python = g_find_program_in_path("python3");
    g_autoptr(json_t) facts =
        json_pack("[o o o o i]", json_text(command_directory(task)),
                  json_from_strv(listing->command.argv), json_text(python),
                  json_text(g_getenv("CORDON_PYTHON")), (int)settings->selection.platforms);
    g_autoptr(GString) line = json_line(facts);
    g_autofree char *key = digest_bytes(line->str, line->len, 1);
    PytestSuite *suite = listing->suite = g_rc_box_new(PytestSuite);
    *suite =
        (PytestSuite){.suite = suite_make(&PYTEST_OPS),
                      .root = g_strdup(root),
                      .directory = g_strdup(command_directory(task)),
                      .arguments = g_strdupv(listing->command.argv),
                      .worker_bytes = settings->limits.memory_bytes / 2 / settings->limits.cpus,
                      .servers = servers ? servers : &suite->own_servers,
                      .own_servers.children = servers ? NULL : children_new(),
                      .bytecode = python_bytecode_directory(settings->cache_directory),
                      .kept_imports = g_strdup_printf("%s/%s.imports", cache, key),
                      .unsafe_imports = g_strdup_printf("%s/%s.unsafe", cache, key)};
}

static void listing_free(void *data)
{
    g_clear_pointer(&((PytestListing *)data)->suite, suite_unref);
    command_free(data);
}

static PytestListing *make_listing(Task *task)
{
    task->is_suite = task->takes_all_devices = task->has_markers = true;
    task->free_data = listing_free;
    return task->data = g_new0(PytestListing, 1);
}

static bool describes(const Document *manifest)
{
    return field(manifest->root, "pytest");
}

static void load(const Manifest *manifest)
{
    const PytestListing *listing = make_listing(manifest->task);
    command_read_program(manifest, "pytest");
    manifest->task->builds_in_place = listing->command.build && manifest->task->uses_where;
}

static void test_free(void *data)
{
    PytestTest *test = data;
    suite_test_clear(&test->test);
    suite_unref((PytestSuite *)test->test.suite);
    g_free(test);
}

static Task *add_task(const Task *listing, const char *name, int job, GPtrArray *tests)
{
    PytestSuite *suite = pytest_suite_of(listing);
    Task *task = task_new_in_suite(listing, name);
    PytestTest test = {{(Suite *)g_rc_box_acquire(suite), suite->suite.tests->len}, job};
    task->data = g_memdup2(&test, sizeof test);
    task->free_data = test_free;
    g_ptr_array_add(suite->suite.tests, task);
    g_ptr_array_add(tests, task);
    return task;
}

static void add_test(const Task *listing, const json_t *entry, GPtrArray *tests)
{
    const char *name = json_get_text(entry, "name");
    Task *task = add_task(listing, name, JOB_TEST, tests);
    /* If a dependency may have broken the file, a worker must find so, and try it at the pin. */
    const json_t *error = task->uses_where ? NULL : json_object_get(entry, "error");
    task->error = g_strdup(json_get_text(error, "message"));
    task->error_detail = g_strdup(json_get_text(error, "detail"));
    task->skip_reason = g_intern_string(json_get_text(entry, "skip"));
    g_autofree char *file =
        g_strndup(name, strstr(name, "::") ? (size_t)(strstr(name, "::") - name) : strlen(name));
    task->batch = g_intern_string(file);
    task->fills_jit_cache = json_get_bool(pytest_suite_of(listing)->listing, "is_jit_cache_empty");

    g_auto(GStrv) markers = json_dup_strv(entry, "markers"), inherited = task->tags;
    g_autoptr(GStrvBuilder) tags = g_strv_builder_new();
    g_strv_builder_addv(tags, (const char **)inherited);
    g_strv_builder_addv(tags, (const char **)markers);
    task->tags = g_strv_builder_end(tags);
    int reruns = (int)json_get_int(entry, "reruns");
    task->retries = reruns > 0 ? MAX(task->retries, 1) : task->retries;
    double seconds = MIN(json_get_real(entry, "timeout") * (MAX(reruns, 0) + 1), G_MAXINT);
    task->timeout_ms =
        seconds > 0 ? (int64_t)(seconds * 1000) + TIMEOUT_SLACK_MS : task->timeout_ms;
}

static void expand(const Task *listing, GPtrArray *tests, GPtrArray *warnings)
{
    PytestSuite *suite = pytest_suite_of(listing);
    size_t i;
    const json_t *entry;
    json_array_foreach (json_object_get(suite->listing, "tests"), i, entry)
        add_test(listing, entry, tests);
    if (!suite->suite.tests->len)
        g_ptr_array_add(warnings,
                        g_strdup_printf("pytest collects no test in %s", suite->directory));
    else if (json_get_bool(suite->listing, "has_coverage"))
        add_task(listing, "coverage", JOB_COVERAGE, tests)->runs_last = true;
    json_object_del(suite->listing, "tests");
    suite->trees = json_dup_strv(suite->listing, "trees");
}

static GPtrArray *import(const SuiteRequest *request, GError **error)
{
    const Settings *settings = request->settings;
    g_autofree char *here = g_get_current_dir();
    Task *task = task_new(&PYTEST_KIND, "pytest's collection", here);
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new();
    g_strv_builder_addv(arguments, (const char **)settings->suite_paths);
    g_strv_builder_addv(arguments, (const char **)settings->paths);
    make_listing(task)->command.argv = g_strv_builder_end(arguments);
    task->is_imported = true;
    task->tags = g_new0(char *, 1);
    make_suite(task, settings, here, request->servers);
    pytest_begin_listing(task);
    GPtrArray *tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    g_ptr_array_add(tasks, task);
    return tasks;
}

static void read_sources(PytestSuite *suite, const Settings *settings)
{
    suite->has_read_sources = true;
    /* A report on coverage needs every test to run. */
    if (json_get_bool(suite->listing, "has_coverage"))
        return;
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    const char *last = NULL;
    for (guint i = 0; i < suite->suite.tests->len; i++) {
        const char *file = ((const Task *)suite->suite.tests->pdata[i])->batch;
        if (file != last)
            g_strv_builder_add(builder, last = file);
    }
    g_auto(GStrv) files = g_strv_builder_end(builder),
                  plugins = json_dup_strv(suite->listing, "plugins");
    suite->sources = pytest_sources_read(settings, suite->trees, files, plugins);
}

static void prepare(PrepareRequest *request)
{
    const Task *task = request->selected->task;
    const Builder *builder = request->builder;
    if (task->is_suite) {
        make_suite(task, builder->settings, builder->root, builder->kept_servers);
        command_prepare(request);
        return;
    }
    if (!pytest_suite_of(task)->has_read_sources)
        read_sources(pytest_suite_of(task), builder->settings);
    request->preparation->did_work = false;
    prepare_finish(request);
}

static void start(const AttemptRequest *request, AttemptDone done, void *data)
{
    (request->selected->task->is_suite ? pytest_list : suite_start)(request, done, data);
}

static void list_inputs(const Task *task, TaskInputs *inputs)
{
    inputs->trees = pytest_suite_of(task) ? pytest_suite_of(task)->trees : NULL;
}

static json_t *fingerprint(const Task *task, const Preparation *preparation, GArray *spans)
{
    const PytestSuite *suite = pytest_suite_of(task);
    if (task->is_suite || !suite->sources)
        return NULL;
    return json_pack("[I O o]", (json_int_t)pytest_sources_digest(suite->sources, task->batch),
                     json_object_get(suite->listing, "installation"),
                     json_from_strv(suite->arguments));
}

static void add_options(const SelectedTask *selected, const Settings *settings, GString *command)
{
    if (settings->poisons)
        g_string_append(command, " --poison");
}

const Kind PYTEST_KIND = {
    .name = "pytest",
    .describes = describes,
    .keys = KEYS,
    .marked_by = "a `pytest` suite",
    .load = load,
    .import = import,
    .expand = expand,
    .has_side_effects = true,
    .has_workers = true,
    .start = start,
    .start_apart = suite_start_apart,
    .prepare = prepare,
    .list_inputs = list_inputs,
    .fingerprint = fingerprint,
    .add_options = add_options,
};
