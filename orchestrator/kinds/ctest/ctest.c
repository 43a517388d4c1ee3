/* How a CTest test is started and judged, so that it gets the verdict that CTest would give it. The
 * rules are those of CMake's cmCTestRunTest.cxx and cmProcess.cxx. */
#include "orchestrator/kinds/ctest/ctest.h"
#include "base/text.h"

#include <sys/wait.h>

/* An earlier test may make the files, or the program, so neither is looked for before its turn. */
static char *find_missing(const Task *task)
{
    for (char **file = ctest_of(task)->required_files; *file; file++) {
        g_autofree char *path = g_canonicalize_filename(*file, task->directory);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            return g_strdup_printf("there is no '%s', which is among its REQUIRED_FILES", *file);
    }
    return command_of(task)->argv[0] ? NULL : ctest_find_program(ctest_of(task));
}

static char *prepare(const Task *task, Spawn *spawn)
{
    const CtestTest *test = ctest_of(task);
    char *missing = find_missing(task);
    spawn->argv = command_of(task)->argv;
    spawn->task_directory = test->tree->directory;
    spawn->task_name = task->name;
    spawn->reads_as_ctest = true;
    spawn->output_wait_ms = -1;
    spawn->timeout_after_match_ms = test->timeout_after_match_ms;
    spawn->keep_as = test->has_followers ? task->name : NULL;
    /* Tests that depend on each other may pass files through TMPDIR. */
    if (task->family) {
        GHashTable *names = test->tree->temporary_names;
        if (!g_hash_table_contains(names, task->family))
            g_hash_table_insert(names, g_strdup(task->family), spawn_new_temporary_name());
        spawn->temporary_name = g_hash_table_lookup(names, task->family);
        spawn->shares_temporary = true;
    }
    return missing;
}

/* In CTest a skip wins over other results, a pass pattern replaces the exit status, and a signal
 * always fails. */
static void judge(const Task *task, const Ending *ending, Result *result)
{
    const CommandTask *command = command_of(task);
    int status = ending->wait_status;
    g_autofree char *how = text_wait_status(status);
    if (WIFSIGNALED(status)) {
        result_set(result, OUTCOME_CRASH, "the command %s", how);
        return;
    }
    if (WEXITSTATUS(status) == command->skip_code ||
        command_matched(command, ending, PATTERN_SKIP)) {
        result_set(result, OUTCOME_SKIP, "its SKIP_RETURN_CODE or SKIP_REGULAR_EXPRESSION applies");
        return;
    }
    if (command_matched(command, ending, PATTERN_FAIL))
        result_set(result, OUTCOME_MISMATCH, "the output matches FAIL_REGULAR_EXPRESSION");
    else if (command->patterns[PATTERN_PASS] && !command_matched(command, ending, PATTERN_PASS))
        result_set(result, status ? OUTCOME_CRASH : OUTCOME_MISMATCH,
                   "the output does not match PASS_REGULAR_EXPRESSION, and the command %s", how);
    else if (!command->patterns[PATTERN_PASS] && status)
        result_set(result, OUTCOME_CRASH, "the command %s", how);
    bool has_failed = result->outcome != OUTCOME_NONE;
    if (has_failed == ctest_of(task)->will_fail) {
        result_clear(result);
        result->outcome = OUTCOME_PASS;
    } else if (ctest_of(task)->will_fail) {
        result_set(result, OUTCOME_MISMATCH, "the command succeeded, though it has WILL_FAIL");
    }
}

static bool is_cleaned_up(const CtestTest *setup)
{
    for (guint i = 0; setup->cleanups && i < setup->cleanups->len; i++)
        if (!ctest_of(setup->cleanups->pdata[i])->has_passed)
            return false;
    return setup->cleanups && !setup->lacks_cleanup;
}

/* What a set-up has started is ended once its clean-ups have passed. One that has failed may yet be
 * retried, so then the processes live until the run ends. */
static void conclude(const Task *task, const Ending *ending, Children *children, Result *result)
{
    CtestTest *test = ctest_of(task);
    if (result->outcome == OUTCOME_TIMEOUT &&
        command_matched(command_of(task), ending, PATTERN_TIMEOUT))
        result_set(result, OUTCOME_TIMEOUT,
                   "timed out %g s after its output matched TIMEOUT_AFTER_MATCH",
                   test->timeout_after_match_ms / 1000.0);
    test->has_passed = result->outcome == OUTCOME_PASS;
    test->tree->may_have_changed |= test->has_followers;
    for (guint i = 0; task->after && i < task->after->len; i++) {
        const Task *earlier = task->after->pdata[i];
        if (is_cleaned_up(ctest_of(earlier)))
            children_release(children, earlier->name);
    }
}

static void start(const AttemptRequest *request, AttemptDone done, void *data)
{
    static const CommandRules RULES = {prepare, judge, conclude};
    command_start(request, &RULES, done, data);
}

static void list_inputs(const Task *task, TaskInputs *inputs)
{
    inputs->commands[0] = command_of(task)->argv;
    inputs->directory = task->directory;
}

const Kind CTEST_KIND = {
    .name = "ctest",
    .import = ctest_import,
    .has_side_effects = true,
    .start = start,
    .list_inputs = list_inputs,
    .add_options = command_add_options,
};
