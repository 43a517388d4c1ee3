/* How a GoogleTest program is started: its flags, its filter and its environment. */
#include "orchestrator/kinds/gtest/gtest.h"

#include "runner/format/gtest_hook.h"

#include <fcntl.h>
#include <unistd.h>

G_STATIC_ASSERT((int)HOOK_CHANNEL == (int)CHANNEL_FD);

/* What would change which tests a process runs, their order or what it prints, or make processes
 * write over each other's files. It is removed, since an old version refuses flags that it lacks.
 */
static const struct {
    const char *flag, *variable;
    const char *remedy; /* NULL if nothing is lost */
} OVERRIDDEN[] = {
    {"repeat", "GTEST_REPEAT", "use --repeat"},
    {"shuffle", "GTEST_SHUFFLE", "the tests keep their order"},
    {"fail_fast", "GTEST_FAIL_FAST", "every test runs"},
    {"output", "GTEST_OUTPUT", "use --junit or --json"},
    {NULL, "XML_OUTPUT_FILE", "use --junit"},
    {NULL, "GTEST_TOTAL_SHARDS", "every test runs; use --shard"},
    {"stream_result_to", "GTEST_STREAM_RESULT_TO", "cordon reads that stream"},
    {NULL, "GTEST_SHARD_INDEX"},
    {NULL, "TESTBRIDGE_TEST_RUNNER_FAIL_FAST"},
    {NULL, "TEST_PREMATURE_EXIT_FILE"},
    {"brief", "GTEST_BRIEF"},
    {"color", "GTEST_COLOR"},
    {"list_tests"},
};

/* The value of the flag if the word sets it, which is "1" if it has none; or NULL. */
static const char *flag_value(const char *word, const char *flag)
{
    if (!flag || !g_str_has_prefix(word, "--gtest_") ||
        !g_str_has_prefix(word += strlen("--gtest_"), flag))
        return NULL;
    word += strlen(flag);
    return !*word ? "1" : *word == '=' ? word + 1 : NULL;
}

static const char *find_variable(char *const *own, const char *name)
{
    const char *value = g_environ_getenv((GStrv)own, name);
    return value ? value : g_getenv(name);
}

void gtest_warn_of_ignored(char *const *argv, char *const *environment, GPtrArray *warnings)
{
    for (size_t i = 0; OVERRIDDEN[i].remedy; i++) {
        const char *name = OVERRIDDEN[i].variable;
        const char *found = find_variable(environment, name) ? name : NULL;
        for (char *const *word = argv; *word; word++)
            found = flag_value(*word, OVERRIDDEN[i].flag) ? *word : found;
        g_autofree char *text =
            found ? g_strdup_printf("%s is ignored: %s", found, OVERRIDDEN[i].remedy) : NULL;
        if (text && !g_ptr_array_find_with_equal_func(warnings, text, g_str_equal, NULL))
            g_ptr_array_add(warnings, g_steal_pointer(&text));
    }
}

static bool is_overridden(const char *word)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OVERRIDDEN); i++)
        if (flag_value(word, OVERRIDDEN[i].flag))
            return true;
    return false;
}

bool gtest_overrides_any(char *const *argv, char *const *environment)
{
    bool is_found = false;
    for (size_t i = 0; OVERRIDDEN[i].remedy; i++) {
        is_found |= g_environ_getenv((GStrv)environment, OVERRIDDEN[i].variable) != NULL;
        for (char *const *word = argv; *word; word++)
            is_found |= flag_value(*word, OVERRIDDEN[i].flag) != NULL;
    }
    return is_found;
}

GtestProgram *gtest_program_new(char *const *argv, char *const *environment, const char *directory)
{
    const char *variable = find_variable(environment, "GTEST_ALSO_RUN_DISABLED_TESTS");
    bool runs_disabled = variable && !g_str_equal(variable, "0");
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    for (; *argv; argv++) {
        const char *value = flag_value(*argv, "also_run_disabled_tests");
        runs_disabled = value ? !*value || !strchr("0fF", *value) : runs_disabled;
        if (!is_overridden(*argv))
            g_strv_builder_add(words, *argv);
    }
    GtestProgram *program = g_rc_box_new(GtestProgram);
    *program = (GtestProgram){suite_make(NULL), g_strv_builder_end(words),
                              g_strdupv((GStrv)environment), g_strdup(directory), runs_disabled};
    return program;
}

static void program_clear(void *data)
{
    GtestProgram *program = data;
    suite_clear(&program->suite);
    g_strfreev(program->argv);
    g_strfreev(program->environment);
    g_free(program->directory);
    g_clear_pointer(&program->listed, g_array_unref);
    g_queue_clear(&program->workers);
}

void gtest_program_unref(GtestProgram *program)
{
    g_rc_box_release_full(program, program_clear);
}

/* LD_PRELOAD cannot hold a path with a space or a colon, so the library is named by a descriptor.
 */
static char *find_hook(void)
{
    static Fd library = -1;
    g_autofree char *path = g_build_filename(files_prefix(), "lib/cordon/gtest_hook.so", NULL);
    if (library < 0)
        library = open(path, O_RDONLY | O_CLOEXEC);
    return files_descriptor_path(library);
}

static void G_GNUC_PRINTF(2, 3) add(GStrvBuilder *builder, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_strv_builder_add(builder, text);
}

GStrv gtest_environment(const SuitePlace *place)
{
    const GtestProgram *program = gtest_program_of(place->task);
    place->handles[0]->task_name = place->task->batch ? place->task->batch : place->task->name;
    g_auto(GStrv) usual = handle_environment(place->handles, place->width, program->environment,
                                             place->settings->single_stream);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)usual);
    for (size_t i = 0; OVERRIDDEN[i].variable; i++)
        g_strv_builder_add(builder, OVERRIDDEN[i].variable);
    if (!place->task->is_suite && !program->has_hook)
        return g_strv_builder_end(builder);
    const char *preload = find_variable(program->environment, "LD_PRELOAD");
    const char *options = find_variable(program->environment, "ASAN_OPTIONS");
    g_autofree char *hook = find_hook();
    add(builder, HOOK_VARIABLE "=%d", getpid());
    add(builder, "LD_PRELOAD=%s:%s", preload ? preload : "", hook);
    if (preload)
        add(builder, HOOK_PRELOAD_VARIABLE "=%s", preload);
    /* AddressSanitizer otherwise refuses any library that is loaded before its own. */
    add(builder, "ASAN_OPTIONS=verify_asan_link_order=0:%s", options ? options : "");
    return g_strv_builder_end(builder);
}

GStrv gtest_argv(const GtestProgram *program, Task *const *tests, guint count)
{
    g_autoptr(GString) filter = g_string_new("--gtest_filter=");
    for (guint i = 0; i < count; i++) {
        /* A filter has no way to quote its separators. */
        g_autofree char *pattern =
            g_strdelimit(g_strdup(gtest_listed_of(tests[i])->name), ":-", '?');
        g_string_append_printf(filter, "%s%s", i ? ":" : "", pattern);
    }
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_addv(words, (const char **)program->argv);
    g_strv_builder_add_many(words, filter->str, "--gtest_also_run_disabled_tests", NULL);
    return g_strv_builder_end(words);
}
