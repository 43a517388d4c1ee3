/* How a manifest's `command`, or that of `cordon exec`, is started and judged. */
#include "orchestrator/kinds/command/command.h"
#include "base/text.h"

#include <sys/wait.h>

/* Output may pass through another process, such as tee, which needs a moment after the command. */
enum { OUTPUT_WAIT_MS = 1000 };

static char *prepare(const Task *task, Spawn *spawn)
{
    spawn->output_wait_ms = spawn->patterns[0] ? OUTPUT_WAIT_MS : 0;
    /* The command of `cordon exec` is the user's own job, not a test. What it writes to TMPDIR may
     * be wanted afterwards, and its MASTER_PORT may have been agreed with other hosts. */
    if (command_of(task)->uses_our_streams) {
        spawn->temporary_name = NULL;
        spawn->needs_port = !g_getenv("MASTER_PORT");
    } else {
        spawn->task_directory = task->directory;
        spawn->task_name = TASK_OF_DIRECTORY;
    }
    return NULL;
}

/* A sign of failure wins over a skip, and both win over a sign of success. */
static void judge(const Task *task, const Ending *ending, Result *result)
{
    const CommandTask *command = command_of(task);
    int status = ending->wait_status;
    char *const *patterns = command->patterns;
    g_autofree char *how = text_wait_status(status);
    if (command_matched(command, ending, PATTERN_FAIL))
        result_set(result, OUTCOME_MISMATCH, "the output matches fail_regex '%s'",
                   patterns[PATTERN_FAIL]);
    else if (WIFEXITED(status) && WEXITSTATUS(status) == command->skip_code)
        result_set(result, OUTCOME_SKIP, "the command %s, its skip_code", how);
    else if (status == 0 && command_matched(command, ending, PATTERN_SKIP))
        result_set(result, OUTCOME_SKIP, "the output matches skip_regex '%s'",
                   patterns[PATTERN_SKIP]);
    else if (status != 0)
        result_set(result, OUTCOME_CRASH, "the command %s", how);
    else if (patterns[PATTERN_PASS] && !command_matched(command, ending, PATTERN_PASS))
        result_set(result, OUTCOME_MISMATCH, "the output does not match pass_regex '%s'",
                   patterns[PATTERN_PASS]);
    else
        result->outcome = OUTCOME_PASS;
}

static void start(const AttemptRequest *request, AttemptDone done, void *data)
{
    static const CommandRules RULES = {prepare, judge};
    command_start(request, &RULES, done, data);
}

static bool describes(const Document *manifest)
{
    return field(manifest->root, "command");
}

/* Only its scripts are certain to be inputs. Its other files may be what it builds or writes, and a
 * `build` may even write the script that the command runs. */
static void list_inputs(const Task *task, TaskInputs *inputs)
{
    const CommandTask *command = command_of(task);
    for (char **word = command->build ? command->build : command->argv; word && *word; word++) {
        g_autofree char *path = g_canonicalize_filename(*word, task->directory);
        if (g_str_has_suffix(path, ".sh") || g_str_has_suffix(path, ".py"))
            g_strv_builder_add(inputs->sources, path);
    }
    inputs->commands[0] = command->build;
    inputs->commands[1] = command->argv;
    inputs->directory = command_directory(task);
}

void command_add_options(const SelectedTask *selected, const Settings *settings, GString *command)
{
    if (settings->single_stream)
        g_string_append(command, " --single-stream");
}

Task *command_task_new(char *const *argv)
{
    g_autofree char *here = g_get_current_dir();
    Task *task = task_new(&COMMAND_KIND, argv[0], here);
    CommandTask command = {g_strdupv((GStrv)argv), .skip_code = -1, .uses_our_streams = true};
    task->data = g_memdup2(&command, sizeof command);
    task->free_data = command_free;
    return task;
}

const Kind COMMAND_KIND = {
    .name = "command",
    .describes = describes,
    .keys = COMMAND_KEYS,
    .marked_by = "a `command`",
    .load = command_load,
    .has_side_effects = true,
    .start = start,
    .prepare = command_prepare,
    .list_inputs = list_inputs,
    .add_options = command_add_options,
};
