/* Where GoogleTest tasks come from: --gtest, and manifests that have the key `gtest`. Both give a
 * task that stands for the program, which is replaced by the tests once it has listed them. */
#include "orchestrator/kinds/gtest/gtest.h"

static const char *const KEYS[] = {"gtest", "build", "cwd", "locks", "alone", NULL};

static void listing_free(void *data)
{
    gtest_program_unref(((GtestListing *)data)->program);
    command_free(data);
}

static GtestListing *make_listing(Task *task)
{
    task->is_suite = true;
    task->free_data = listing_free;
    return task->data = g_new0(GtestListing, 1);
}

Task *gtest_listing_new(const char *name, const char *directory, char *const *argv,
                        char *const *environment)
{
    Task *task = task_new(&GTEST_KIND, name, directory);
    GtestListing *listing = make_listing(task);
    listing->command.argv = g_strdupv((GStrv)argv);
    listing->program = gtest_program_new(argv, environment, directory);
    task->is_imported = true;
    task->tags = g_new0(char *, 1);
    return task;
}

static bool describes(const Document *manifest)
{
    return field(manifest->root, "gtest");
}

static void load(const Manifest *manifest)
{
    Task *task = manifest->task;
    GtestListing *listing = make_listing(task);
    command_read_program(manifest, "gtest");
    task->builds_in_place = task->uses_where;
    listing->program =
        gtest_program_new(listing->command.argv, task->environment, command_directory(task));
}

static GPtrArray *import(const SuiteRequest *request, GError **error)
{
    const Settings *settings = request->settings;
    g_autofree char *here = g_get_current_dir();
    g_autoptr(GPtrArray) tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    for (char **path = settings->suite_paths; *path; path++) {
        if (!g_file_test(*path, G_FILE_TEST_IS_REGULAR) ||
            !g_file_test(*path, G_FILE_TEST_IS_EXECUTABLE)) {
            error_set(error, "--gtest: %s is not a program; build it, or correct the path", *path);
            return NULL;
        }
        g_autoptr(GStrvBuilder) words = g_strv_builder_new();
        g_strv_builder_add(words, *path);
        g_strv_builder_addv(words, (const char **)settings->paths);
        g_auto(GStrv) argv = g_strv_builder_end(words);
        if (argv[1] && argv[1][0] != '-') {
            error_set(error,
                      "--gtest takes one program, and '%s' is no flag of that; repeat --gtest for "
                      "each program",
                      argv[1]);
            return NULL;
        }
        const char *name = g_str_has_prefix(*path, "./") ? *path + 2 : *path;
        g_ptr_array_add(tasks, gtest_listing_new(name, here, argv, NULL));
    }
    return g_steal_pointer(&tasks);
}

static void test_free(void *data)
{
    GtestTest *test = data;
    suite_test_clear(&test->test);
    gtest_program_unref((GtestProgram *)test->test.suite);
    g_free(test);
}

void gtest_adopt(GtestProgram *program, const ListedTest *listed, Task *task)
{
    if (task->data)
        task->free_data(task->data);
    GtestTest test = {{(Suite *)g_rc_box_acquire(program), program->suite.tests->len}, listed};
    task->kind = &GTEST_KIND;
    task->data = g_memdup2(&test, sizeof test);
    task->free_data = test_free;
    g_ptr_array_add(program->suite.tests, task);
}

static void expand(const Task *suite, GPtrArray *tests, GPtrArray *warnings)
{
    GtestProgram *program = gtest_program_of(suite);
    program->suite.ops = &GTEST_OPS;
    gtest_warn_of_ignored(command_of(suite)->argv, suite->environment, warnings);
    if (!program->has_hook)
        g_ptr_array_add(warnings,
                        g_strdup_printf("Each test of %s gets a process, because no library can be "
                                        "preloaded into it, as into a static program",
                                        suite->name));
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < program->listed->len; i++) {
        const ListedTest *listed = &g_array_index(program->listed, ListedTest, i);
        char *name = listed->name;
        if (!g_hash_table_add(seen, name))
            continue;
        Task *test = task_new_in_suite(suite, name);
        gtest_adopt(program, listed, test);
        test->batch = g_intern_string(suite->name);
        test->skip_reason =
            gtest_is_disabled(name) && !program->runs_disabled ? "it is disabled" : NULL;
        g_ptr_array_add(tests, test);
    }
}

static void prepare(PrepareRequest *request)
{
    if (request->selected->task->is_suite) {
        command_prepare(request);
    } else {
        request->preparation->did_work = false;
        prepare_finish(request);
    }
}

static void start(const AttemptRequest *request, AttemptDone done, void *data)
{
    if (request->selected->task->is_suite) {
        gtest_list(request, done, data);
        return;
    }
    gtest_abandon_workers(request);
    suite_start(request, done, data);
}

static void list_inputs(const Task *task, TaskInputs *inputs)
{
    inputs->commands[0] = gtest_program_of(task)->argv;
    inputs->directory = gtest_program_of(task)->directory;
}

const Kind GTEST_KIND = {
    .name = "gtest",
    .describes = describes,
    .keys = KEYS,
    .marked_by = "a `gtest` program",
    .load = load,
    .import = import,
    .expand = expand,
    .has_side_effects = true,
    .has_workers = true,
    .claims_followers = true,
    .start = start,
    .start_apart = suite_start_apart,
    .prepare = prepare,
    .list_inputs = list_inputs,
    .add_options = command_add_options,
};
