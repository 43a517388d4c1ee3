/* Runs `ctest --show-only` to list a build tree's tests. */
#include "orchestrator/kinds/ctest/ctest.h"

#include "orchestrator/process/children.h"

#define CONFIGURATION_VARIABLE "CMAKE_CONFIG_TYPE"

/* The text of the CMakeCache.txt at or above the directory, or NULL. */
static char *read_cache(const char *directory)
{
    g_autofree char *path = g_build_filename(directory, "CMakeCache.txt", NULL);
    g_autofree char *parent = g_path_get_dirname(directory);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) || g_str_equal(parent, directory)
               ? text
               : read_cache(parent);
}

/* Without a configuration that exists, the listing leaves tests out and does not say so. */
static bool check_configuration(const char *directory, GError **error)
{
    g_autofree char *cache = read_cache(directory);
    if (!cache || !strstr(cache, "\nCMAKE_GENERATOR:INTERNAL=Ninja Multi-Config"))
        return true;
    g_auto(GStrv) parts = g_regex_split_simple("^CMAKE_CONFIGURATION_TYPES:\\w+=(.*)$", cache,
                                               G_REGEX_RAW | G_REGEX_MULTILINE, 0);
    const char *all = parts[1] ? parts[1] : "", *wanted = g_getenv(CONFIGURATION_VARIABLE);
    g_auto(GStrv) names = g_strsplit(all, ";", 0);
    for (char **name = names; wanted && *name; name++)
        if (g_ascii_strcasecmp(*name, wanted) == 0)
            return true;
    return error_set(error,
                     "%s has several configurations; set " CONFIGURATION_VARIABLE " to one of %s",
                     directory, all);
}

/* A test file is a script that may run programs, as GoogleTest's discovery does, and so may hang.
 * Hence the supervisor. CTest's standard output goes to `outlet`. */
static bool run_listing(const CtestTree *tree, Fd outlet, GError **error)
{
    g_autofree char *hooks_file = ctest_find_hooks_file(tree->directory);
    g_autofree char *script = g_strdup_printf("%sexec ctest --show-only=json-v1 \"$@\" >&%d",
                                              hooks_file ? CTEST_HOOKS_SCRIPT : "", CHANNEL_FD);
    g_autofree char *temporary_name = hooks_file ? spawn_new_temporary_name() : NULL;
    g_autofree char *tree_setting = g_strconcat("CORDON_CTEST_TREE=", tree->directory, NULL);
    g_autofree char *file_setting = g_strconcat("CORDON_CTEST_CUSTOM=", hooks_file, NULL);
    /* CTest reads the variable only when it builds. */
    char *configuration = (char *)g_getenv(CONFIGURATION_VARIABLE);
    Spawn spawn = {.argv = (char *[]){"/bin/sh", "-c", script, "sh",
                                      configuration && *configuration ? "--build-config" : NULL,
                                      configuration, NULL},
                   .environment = (char *[]){tree_setting, file_setting, NULL},
                   .directory = tree->directory,
                   .temporary_name = temporary_name,
                   .explains_timeout = true};
    g_auto(Ending) ending = {0};
    if (!child_run(&spawn, outlet, tree->list_timeout_ms, &ending))
        return error_set(error,
                         "`ctest --show-only=json-v1` did not end within %g s in %s; find what "
                         "hangs, or raise --timeout. %s",
                         tree->list_timeout_ms / 1000.0, tree->directory,
                         ending.stall ? g_strchomp(ending.stall) : "");
    if (ending.error || ending.wait_status)
        return error_set(error, "`ctest --show-only=json-v1` fails in %s: %s", tree->directory,
                         ending.error  ? ending.error
                         : ending.tail ? g_strstrip(ending.tail)
                                       : "it printed no reason");
    return true;
}

static bool is_listing(const json_t *listing)
{
    const json_t *tests = json_object_get(listing, "tests");
    for (size_t i = 0; i < json_array_size(tests); i++)
        if (!json_get_text(json_array_get(tests, i), "name"))
            return false;
    return json_is_array(tests);
}

static bool list_tests(CtestTree *tree, GError **error)
{
    g_auto(Fd) outlet = files_in_memory("", 0);
    if (!run_listing(tree, outlet, error))
        return false;
    g_autofree char *path = files_descriptor_path(outlet), *out = NULL;
    if (!g_file_get_contents(path, &out, NULL, error))
        return false;
    /* Test files may print anything, even JSON, before the listing. Its inner lines are indented.
     */
    const char *start = g_strrstr(out, "\n{");
    g_autoptr(json_t) listing = json_loads(start ? start : out, JSON_DISABLE_EOF_CHECK, NULL);
    if (!is_listing(listing))
        return error_set(
            error,
            "`ctest --show-only=json-v1` gives no listing in %s; it needs CMake 3.14 or later",
            tree->directory);
    json_decref(tree->listing);
    tree->listing = g_steal_pointer(&listing);
    tree->may_have_changed = false;
    return true;
}

static void tree_clear(void *data)
{
    CtestTree *tree = data;
    g_free(tree->directory);
    json_decref(tree->listing);
    g_hash_table_unref(tree->temporary_names);
}

void ctest_tree_unref(CtestTree *tree)
{
    g_rc_box_release_full(tree, tree_clear);
}

CtestTree *ctest_tree_new(const Settings *settings, GError **error)
{
    const char *directory = settings->suite_directory;
    g_autofree char *test_file = g_build_filename(directory, "CTestTestfile.cmake", NULL);
    g_autofree char *program = g_find_program_in_path("ctest");
    if (!g_file_test(test_file, G_FILE_TEST_EXISTS)) {
        error_set(error,
                  "%s has no CTestTestfile.cmake; name a build tree of a project that calls "
                  "enable_testing()",
                  directory);
        return NULL;
    }
    if (!program) {
        error_set(error, "--ctest needs CMake's ctest on PATH");
        return NULL;
    }
    g_autoptr(CtestTree) tree = g_rc_box_new0(CtestTree);
    tree->directory = g_strdup(directory);
    /* A short --timeout is meant for the tests, not for listing them. */
    enum { LEAST_LIST_MS = 10000 };
    int64_t list_ms = CLAMP(settings->timeout_ms, LEAST_LIST_MS, G_MAXINT);
    tree->list_timeout_ms =
        (int)(settings->deadline_ms ? MIN(list_ms, settings->deadline_ms) : list_ms);
    tree->temporary_names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    return check_configuration(directory, error) && list_tests(tree, error) ? g_steal_pointer(&tree)
                                                                            : NULL;
}

char *ctest_find_program(CtestTest *own)
{
    CommandTask *command = &own->command;
    g_autoptr(GError) error = NULL;
    for (;;) {
        const json_t *test =
            json_array_get(json_object_get(own->tree->listing, "tests"), own->position);
        if (g_strcmp0(json_get_text(test, "name"), own->name) != 0)
            return g_strdup("an earlier test has changed CTest's list of tests; run again");
        g_strfreev(command->argv);
        command->argv = json_dup_strv(test, "command");
        if (command->argv[0])
            return NULL;
        if (!own->tree->may_have_changed)
            return g_strdup("CTest finds no executable: build it first");
        if (!list_tests(own->tree, &error))
            return g_strdup(error->message);
    }
}
