/* An attempt at a task that stands for a program. It lists the tests, with the devices that they
 * will have, and learns whether the preloaded library works in the program. */
#include "orchestrator/kinds/gtest/gtest.h"

#include "base/text.h"

#include <sys/wait.h>

/* A short --timeout is meant for the tests, not for listing them. */
enum { LEAST_TIMEOUT_MS = 10000 };

typedef struct {
    const Task *task;
    int64_t timeout_ms;
    Fd text, json; /* files in memory, for the two forms of the list */
    AttemptDone done;
    void *data;
} Running;

static void on_written(const char *bytes, size_t size, void *data)
{
    gtest_program_of(((Running *)data)->task)->has_hook = true;
}

static char *take_text(Fd *file)
{
    g_autofree char *path = files_descriptor_path(*file);
    char *text = NULL;
    g_file_get_contents(path, &text, NULL, NULL);
    files_close(file);
    return text ? text : g_strdup("");
}

/* A main function may return a failure because no test has run, so a list outweighs the status. */
static void judge(GtestProgram *program, int status, const char *json, const char *text,
                  Result *result)
{
    g_clear_pointer(&program->listed, g_array_unref);
    program->listed = gtest_read_json_list(json);
    if (!program->listed)
        program->listed = gtest_read_text_list(WIFEXITED(status) ? text : "");
    g_autofree char *how = text_wait_status(status);
    if (program->listed->len)
        result->outcome = OUTCOME_PASS;
    else if (status)
        result_set(result, OUTCOME_CRASH, "%s %s when it was to list its tests", program->argv[0],
                   how);
    else if (program->has_hook || *json)
        result_set(result, OUTCOME_SKIP, "%s lists no test", program->argv[0]);
    else
        result_set(result, OUTCOME_TASK_ERROR,
                   "%s lists no test for --gtest_list_tests; name a GoogleTest program whose main "
                   "function calls InitGoogleTest",
                   program->argv[0]);
}

static void on_end(const Ending *ending, StopReason reason, void *data)
{
    g_autofree Running *running = data;
    g_autofree char *json = take_text(&running->json), *text = take_text(&running->text);
    g_auto(Result) result = {0};
    if (ending->error && !ending->error_is_ours && !reason)
        result_set(&result, OUTCOME_TASK_ERROR, "%s", ending->error);
    else if (!child_explain_end(ending, reason, running->timeout_ms, &result))
        judge(gtest_program_of(running->task), ending->wait_status, json, text, &result);
    if (result.outcome == OUTCOME_TIMEOUT)
        result_set(&result, result.outcome, "listing the tests %s", result.message);
    if (result.outcome != OUTCOME_PASS && command_of(running->task)->where)
        result_set(&result, result.outcome, "%s: %s", command_of(running->task)->where,
                   result.message);
    g_autofree char *last_lines =
        text_find("(?:.{1,400}\n){1,10}\\z", text + MAX((long)strlen(text) - 4000, 0));
    if (result.outcome != OUTCOME_PASS && (last_lines || ending->tail))
        result_add_detail(&result, "%s%s", last_lines ? last_lines : "",
                          ending->tail ? ending->tail : "");
    running->done(&(AttemptReport){.end = {.result = &result, .logged = ending->tail},
                                   .facts = {.culprit = -1, .is_stuck = ending->stuck}},
                  running->data);
}

/* A bare name means a file in the directory if there is one, as a build has just made it. */
static bool find_program(GtestProgram *program)
{
    g_autofree char *local = g_canonicalize_filename(program->argv[0], program->directory);
    if (strchr(program->argv[0], '/') || g_file_test(local, G_FILE_TEST_IS_REGULAR)) {
        g_free(program->argv[0]);
        program->argv[0] = g_steal_pointer(&local);
    }
    g_autofree char *found = g_find_program_in_path(program->argv[0]);
    return found;
}

void gtest_list(const AttemptRequest *request, AttemptDone done, void *data)
{
    static const ChildEvents EVENTS = {.on_end = on_end, .on_written = on_written};
    const Task *task = request->selected->task;
    GtestProgram *program = gtest_program_of(task);
    Children *children = request->handles[0]->children;
    Running *running = g_new(Running, 1);
    *running = (Running){task,
                         MAX(settings_timeout_ms(request->settings, task), LEAST_TIMEOUT_MS),
                         files_in_memory("", 0),
                         files_in_memory("", 0),
                         done,
                         data};
    if (!find_program(program)) {
        g_autofree char *refusal = g_strdup_printf(
            "there is no program %s; build it, or correct the path", program->argv[0]);
        child_refuse(children, refusal, &EVENTS, running);
        return;
    }
    g_autofree char *text = files_descriptor_path(running->text),
                    *json = files_descriptor_path(running->json),
                    *flag = g_strconcat("--gtest_output=json:", json, NULL);
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_strv_builder_add_many(words, "/bin/sh", "-c", "exec \"$@\" >\"$0\"", text, NULL);
    g_strv_builder_addv(words, (const char **)program->argv);
    g_strv_builder_add_many(words, "--gtest_list_tests", flag, NULL);
    g_auto(GStrv) argv = g_strv_builder_end(words);
    g_auto(GStrv) environment = gtest_environment(
        &(SuitePlace){task, request->settings, request->handles, request->attempt->width});
    g_autofree char *temporary_name = spawn_new_temporary_name();
    Spawn spawn = {argv,
                   environment,
                   program->directory,
                   (char *)request->log,
                   .explains_timeout = true,
                   .needs_port = true,
                   .temporary_name = temporary_name};
    child_set_timeout(child_start(children, &spawn, &EVENTS, running), running->timeout_ms);
}
