/* What is asked of the ctest program. */
#include "orchestrator/project/ctest.h"

#include "base/secrets.h"

#define CONFIGURATION_VARIABLE "CMAKE_CONFIG_TYPE"

/* CTest reads the variable only when it builds. */
static GStrvBuilder *start_command(void)
{
    const char *configuration = g_getenv(CONFIGURATION_VARIABLE);
    GStrvBuilder *words = g_strv_builder_new();
    g_strv_builder_add(words, "ctest");
    if (configuration && *configuration)
        g_strv_builder_add_many(words, "--build-config", configuration, NULL);
    return words;
}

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

json_t *ctest_list(const char *directory, GError **error)
{
    g_autofree char *test_file = g_build_filename(directory, "CTestTestfile.cmake", NULL);
    if (!g_file_test(test_file, G_FILE_TEST_EXISTS)) {
        error_set(error,
                  "%s has no CTestTestfile.cmake; name a build tree of a project that calls "
                  "enable_testing()",
                  directory);
        return NULL;
    }
    if (!check_configuration(directory, error))
        return NULL;
    g_autoptr(GStrvBuilder) words = start_command();
    g_strv_builder_add(words, "--show-only=json-v1");
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_autofree char *out = NULL, *err = NULL;
    int status = 0;
    if (!g_spawn_sync(directory, argv, NULL, G_SPAWN_SEARCH_PATH, NULL, NULL, &out, &err, &status,
                      error)) {
        g_prefix_error(error, "--ctest needs CMake's ctest on PATH: ");
        return NULL;
    }
    /* Test files are scripts, and may print before the listing begins. */
    const char *start = g_str_has_prefix(out, "{") ? out : strstr(out, "\n{");
    json_t *listing = status || !start ? NULL : json_loads(start, JSON_DISABLE_EOF_CHECK, NULL);
    g_autofree char *complaint = secrets_head(g_strstrip(err), 500);
    if (!listing)
        error_set(error, "`ctest --show-only=json-v1` fails in %s: %s", directory, complaint);
    return listing;
}

void ctest_delegate(CommandTask *command, const char *name)
{
    g_autofree char *escaped = g_regex_escape_string(name, -1);
    g_autofree char *whole_name = g_strconcat("^", escaped, "$", NULL);
    g_autoptr(GStrvBuilder) words = start_command();
    g_strv_builder_add_many(words, "--verbose", "--no-tests=error", "--fixture-exclude-any", ".",
                            "--tests-regex", whole_name, NULL);
    command->argv = g_strv_builder_end(words);
    command->patterns[PATTERN_SKIP] = g_strdup("^1/1 Test +#\\d+: .*\\*\\*\\*Skipped ");
}
