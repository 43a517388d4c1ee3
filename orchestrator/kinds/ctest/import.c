/* Turns CTest's listing into tasks. */
#include "orchestrator/kinds/ctest/ctest.h"

#include "base/text.h"
#include "runner/format/spawn.h"

static const char *const HONOURED[] = {
    "DEF_SOURCE_LINE", /* from gtest_discover_tests, and only for editors */
    "DEPENDS",
    "DISABLED",
    "ENVIRONMENT",
    "ENVIRONMENT_MODIFICATION",
    "FAIL_REGULAR_EXPRESSION",
    "FIXTURES_CLEANUP",
    "FIXTURES_REQUIRED",
    "FIXTURES_SETUP",
    "LABELS",
    "PASS_REGULAR_EXPRESSION",
    "REQUIRED_FILES",
    "RESOURCE_GROUPS",
    "RESOURCE_LOCK",
    "RUN_SERIAL",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "TIMEOUT",
    "TIMEOUT_AFTER_MATCH",
    "WILL_FAIL",
    "WORKING_DIRECTORY",
    NULL,
};

/* The file and line of its add_test, or else the file that CTest read. */
static char *find_place(const json_t *listing, const json_t *test)
{
    const json_t *graph = json_object_get(listing, "backtraceGraph");
    const json_t *node =
        json_array_get(json_object_get(graph, "nodes"), (size_t)json_get_int(test, "backtrace"));
    const json_t *file =
        json_array_get(json_object_get(graph, "files"), (size_t)json_get_int(node, "file"));
    if (!json_object_get(test, "backtrace") || !json_is_string(file))
        return g_strdup("CTestTestfile.cmake:1");
    return g_strdup_printf("%s:%" G_GINT64_FORMAT, json_string_value(file),
                           json_get_int(node, "line"));
}

static void refuse(Task *task, const char *problem, const char *text)
{
    if (!task->error)
        task->error = g_strdup_printf("%s: %s: %s", command_of(task)->where, problem, text);
}

static char *read_patterns(Task *task, const json_t *object, const char *key)
{
    g_auto(GStrv) listed = json_dup_strv(object, key);
    for (char **each = listed; *each; each++) {
        g_autofree char *pattern = ctest_translate_patterns((char *[]){*each, NULL});
        g_autoptr(GRegex) regex = spawn_byte_pattern_new(pattern);
        if (!regex || !ctest_pattern_is_valid(*each))
            refuse(task,
                   "a regular expression is not valid in CMake, so it can never match; correct it",
                   *each);
    }
    return listed[0] ? ctest_translate_patterns(listed) : NULL;
}

static int to_timeout_ms(double seconds)
{
    return (int)CLAMP(seconds * 1000, 1, G_MAXINT);
}

static void read_environment(Task *task, const json_t *properties)
{
    g_auto(GStrv) own = json_dup_strv(properties, "ENVIRONMENT");
    g_autoptr(GStrvBuilder) settings = g_strv_builder_new();
    g_strv_builder_add(settings, "CTEST_INTERACTIVE_DEBUG_MODE=1"); /* as plain `ctest` sets it */
    g_strv_builder_addv(settings, (const char **)own);
    g_auto(GStrv) base = g_strv_builder_end(settings);
    g_auto(GStrv) changes = json_dup_strv(properties, "ENVIRONMENT_MODIFICATION");
    task->environment = g_strdupv(base);
    for (char **change = changes; *change; change++)
        if (!ctest_modify_environment(&task->environment, base, *change))
            refuse(task, "write NAME=OPERATION:VALUE in ENVIRONMENT_MODIFICATION", *change);
}

static void read_command(Task *task, const json_t *test, const json_t *properties)
{
    CommandTask *command = command_of(task);
    command->argv = json_dup_strv(test, "command");
    ctest_of(task)->name = g_strdup(json_get_text(test, "name"));
    ctest_of(task)->required_files = json_dup_strv(properties, "REQUIRED_FILES");
    ctest_of(task)->will_fail = json_get_bool(properties, "WILL_FAIL");
    if (json_object_get(properties, "SKIP_RETURN_CODE"))
        command->skip_code = (int)json_get_int(properties, "SKIP_RETURN_CODE");
    command->patterns[PATTERN_PASS] = read_patterns(task, properties, "PASS_REGULAR_EXPRESSION");
    command->patterns[PATTERN_FAIL] = read_patterns(task, properties, "FAIL_REGULAR_EXPRESSION");
    command->patterns[PATTERN_SKIP] = read_patterns(task, properties, "SKIP_REGULAR_EXPRESSION");
    const json_t *after_match = json_object_get(properties, "TIMEOUT_AFTER_MATCH");
    command->patterns[PATTERN_TIMEOUT] = read_patterns(task, after_match, "regex");
    if (command->patterns[PATTERN_TIMEOUT])
        ctest_of(task)->timeout_after_match_ms =
            to_timeout_ms(json_get_real(after_match, "timeout"));
    read_environment(task, properties);
    /* A test that it follows may yet make the program. */
    if (!command->argv[0] && !task->skip_reason && !json_object_get(properties, "DEPENDS") &&
        !json_object_get(properties, "FIXTURES_REQUIRED"))
        refuse(task, "CTest finds no executable", "build it first");
}

/* `seen` counts each name, and returns how often it has come up now. */
static json_int_t count(json_t *seen, const char *name)
{
    json_int_t times = json_get_int(seen, name) + 1;
    json_object_set_new(seen, name, json_integer(times));
    return times;
}

static void test_free(void *data)
{
    CtestTest *test = data;
    ctest_tree_unref(test->tree);
    g_free(test->name);
    g_strfreev(test->required_files);
    g_clear_pointer(&test->cleanups, g_ptr_array_unref);
    command_free(test);
}

/* `ignored` counts what is not honoured. */
static Task *read_test(CtestTree *tree, size_t position, json_t *properties, const char *name,
                       json_t *ignored)
{
    const json_t *test = json_array_get(json_object_get(tree->listing, "tests"), position);
    const char *directory = json_get_text(properties, "WORKING_DIRECTORY");
    g_autofree char *absolute =
        g_canonicalize_filename(directory ? directory : ".", tree->directory);
    Task *task = task_new(&CTEST_KIND, name, absolute);
    CtestTest own = {{.skip_code = -1, .where = find_place(tree->listing, test)},
                     g_rc_box_acquire(tree),
                     .position = position};
    task->data = g_memdup2(&own, sizeof own);
    task->free_data = test_free;
    task->is_imported = true;
    task->tags = json_dup_strv(properties, "LABELS");
    task->locks = json_dup_strv(properties, "RESOURCE_LOCK");
    task->runs_alone = json_get_bool(properties, "RUN_SERIAL");
    task->skip_reason = json_get_bool(properties, "DISABLED") ? "it is disabled" : NULL;
    /* To CTest a timeout of 0 is none, and one below 0 is as if it were not given. */
    double seconds = json_get_real(properties, "TIMEOUT");
    if (json_object_get(properties, "TIMEOUT") && seconds >= 0)
        task->timeout_ms = seconds > 0 ? to_timeout_ms(seconds) : G_MAXINT;
    read_command(task, test, properties);
    if (!ctest_assign_resources(json_object_get(properties, "RESOURCE_GROUPS"), task))
        count(ignored, "RESOURCE_GROUPS of other things than GPUs");
    const char *key;
    json_t *value;
    json_object_foreach (properties, key, value)
        if (text_index(HONOURED, key) < 0)
            count(ignored, key);
    return task;
}

static json_t *read_properties(const json_t *test)
{
    json_t *properties = json_object(), *property;
    size_t i;
    json_array_foreach (json_object_get(test, "properties"), i, property)
        json_object_set(properties, json_get_text(property, "name"),
                        json_object_get(property, "value"));
    return properties;
}

GPtrArray *ctest_import(const SuiteRequest *request, GError **error)
{
    const Settings *settings = request->settings;
    GPtrArray *warnings = request->warnings;
    g_autoptr(CtestTree) tree = ctest_tree_new(settings, error);
    if (!tree)
        return NULL;
    GPtrArray *tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    g_autoptr(json_t) all = json_array(), names = json_object(), ignored = json_object();
    const char *key;
    json_t *test, *value;
    size_t i;
    const json_t *tests = json_object_get(tree->listing, "tests");
    json_array_foreach (tests, i, test)
        json_array_append_new(all, read_properties(test));
    ctest_link_hooks(tree->directory, tests, all);
    int64_t usual_ms = settings->has_timeout ? 0 : ctest_default_timeout_ms(tree->directory);
    json_array_foreach (tests, i, test) {
        json_t *properties = json_array_get(all, i);
        /* Tests of different directories may share a name. */
        const char *name = json_get_text(test, "name");
        json_int_t times = count(names, name);
        g_autofree char *unique =
            times > 1 ? g_strdup_printf("%s#%d", name, (int)times) : g_strdup(name);
        Task *task = read_test(tree, i, properties, unique, ignored);
        task->timeout_ms = task->timeout_ms ? task->timeout_ms : usual_ms;
        g_ptr_array_add(tasks, task);
        json_object_set_new(properties, "NAME", json_string(name));
    }
    json_object_foreach (ignored, key, value)
        g_ptr_array_add(
            warnings,
            g_strdup_printf("The CTest property %s is not honoured; %d of the tests set it", key,
                            (int)json_integer_value(value)));
    if (!tasks->len)
        g_ptr_array_add(warnings, g_strdup("CTest lists no test"));
    ctest_order_tasks(tasks, all);
    if (settings->reuses_runners && !ctest_batch_gtests(request, tasks, error))
        g_clear_pointer(&tasks, g_ptr_array_unref);
    return tasks;
}
