#include "orchestrator/project/ctest.h"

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
    "RESOURCE_GROUPS",
    "RESOURCE_LOCK",
    "RUN_SERIAL",
    "SKIP_REGULAR_EXPRESSION",
    "SKIP_RETURN_CODE",
    "TIMEOUT",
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
        task->error = g_strdup_printf("%s: %s: %s", task->command->where, problem, text);
}

static char *read_patterns(Task *task, const json_t *properties, const char *name)
{
    g_auto(GStrv) listed = json_dup_strv(properties, name);
    char *pattern = listed[0] ? ctest_translate_patterns(listed) : NULL;
    g_autoptr(GRegex) regex = pattern ? spawn_pattern_new(pattern, NULL) : NULL;
    if (pattern && !regex)
        refuse(task, "a regular expression is not valid; correct it", name);
    return pattern;
}

static void read_environment(Task *task, const json_t *properties)
{
    g_auto(GStrv) base = json_dup_strv(properties, "ENVIRONMENT");
    g_auto(GStrv) changes = json_dup_strv(properties, "ENVIRONMENT_MODIFICATION");
    task->environment = g_strdupv(base);
    for (char **change = changes; *change; change++)
        if (!ctest_modify_environment(&task->environment, base, *change))
            refuse(task, "write NAME=OPERATION:VALUE in ENVIRONMENT_MODIFICATION", *change);
}

static void read_command(Task *task, const json_t *test, const json_t *properties)
{
    CommandTask *command = task->command;
    command->argv = json_dup_strv(test, "command");
    command->will_fail = json_get_bool(properties, "WILL_FAIL");
    if (json_object_get(properties, "SKIP_RETURN_CODE"))
        command->skip_code = (int)json_get_int(properties, "SKIP_RETURN_CODE");
    command->patterns[PATTERN_PASS] = read_patterns(task, properties, "PASS_REGULAR_EXPRESSION");
    command->patterns[PATTERN_FAIL] = read_patterns(task, properties, "FAIL_REGULAR_EXPRESSION");
    command->patterns[PATTERN_SKIP] = read_patterns(task, properties, "SKIP_REGULAR_EXPRESSION");
    read_environment(task, properties);
    if (!command->argv[0] && !task->is_disabled)
        refuse(task, "CTest finds no executable", "build it first");
}

/* Only CTest can tell, when the test's turn has come, whether an earlier one has made its files or
 * its program. But it would drop our resources, and let the test's own mask replace ours. */
static bool needs_ctest(const json_t *test, const json_t *properties)
{
    bool follows_others =
        json_object_get(properties, "DEPENDS") || json_object_get(properties, "FIXTURES_REQUIRED");
    if (!json_object_get(properties, "REQUIRED_FILES") &&
        !json_object_get(properties, "TIMEOUT_AFTER_MATCH") &&
        (json_object_get(test, "command") || !follows_others))
        return false;
    g_autoptr(GString) text = json_line(properties);
    return !g_regex_match_simple(
        "\"RESOURCE_GROUPS\"|(_VISIBLE_DEVICES|GPU_DEVICE_ORDINAL)=", text->str, 0, 0);
}

/* `seen` counts each name, and returns how often it has come up now. */
static json_int_t count(json_t *seen, const char *name)
{
    json_int_t times = json_get_int(seen, name) + 1;
    json_object_set_new(seen, name, json_integer(times));
    return times;
}

/* `ignored` counts what is not honoured. */
static Task *read_test(const json_t *listing, const json_t *test, json_t *properties,
                       const char *name, const char *build_directory, json_t *ignored)
{
    bool is_delegated = needs_ctest(test, properties);
    const char *directory = json_get_text(properties, "WORKING_DIRECTORY");
    g_autofree char *absolute =
        g_canonicalize_filename(directory && !is_delegated ? directory : ".", build_directory);
    Task *task = task_new(name, absolute);
    task->command = g_new(CommandTask, 1);
    *task->command =
        (CommandTask){.skip_code = -1, .where = find_place(listing, test), .is_ctest = true};
    task->tags = json_dup_strv(properties, "LABELS");
    task->locks = json_dup_strv(properties, "RESOURCE_LOCK");
    task->is_serial = json_get_bool(properties, "RUN_SERIAL");
    task->is_disabled = json_get_bool(properties, "DISABLED");
    /* To CTest a timeout of 0 is none. It keeps the time itself for a test that it runs. */
    double seconds = is_delegated ? 0 : json_get_real(properties, "TIMEOUT");
    if (json_object_get(properties, "TIMEOUT"))
        task->timeout_ms = seconds > 0 ? (int64_t)CLAMP(seconds * 1000, 1, G_MAXINT) : G_MAXINT;
    if (is_delegated) {
        task->environment = g_new0(char *, 1);
        ctest_delegate(task->command, json_get_text(test, "name"));
        return task;
    }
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

GPtrArray *ctest_import(const char *build_directory, GPtrArray *warnings, GError **error)
{
    g_autoptr(json_t) listing = ctest_list(build_directory, error);
    if (!listing)
        return NULL;
    GPtrArray *tasks = g_ptr_array_new_with_free_func((GDestroyNotify)task_free);
    g_autoptr(json_t) all = json_array(), names = json_object(), ignored = json_object();
    const char *key;
    json_t *test, *value;
    size_t i;
    json_array_foreach (json_object_get(listing, "tests"), i, test) {
        json_t *properties = read_properties(test);
        json_array_append_new(all, properties);
        /* Tests of different directories may share a name. */
        const char *name = json_get_text(test, "name");
        json_int_t times = count(names, name);
        g_autofree char *unique =
            times > 1 ? g_strdup_printf("%s#%d", name, (int)times) : g_strdup(name);
        g_ptr_array_add(tasks,
                        read_test(listing, test, properties, unique, build_directory, ignored));
        json_object_set_new(properties, "NAME", json_string(name));
    }
    json_object_foreach (ignored, key, value)
        g_ptr_array_add(
            warnings,
            g_strdup_printf("The CTest property %s is not honoured; %d of the tests set it", key,
                            (int)json_integer_value(value)));
    ctest_order_tasks(tasks, all);
    return tasks;
}
