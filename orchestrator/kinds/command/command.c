/* How a manifest's `command`, or that of `cordon exec`, is started and judged. */
#include "base/text.h"
#include "orchestrator/kinds/command/attempt.h"

#include <sys/wait.h>

/* Output may pass through another process, such as tee, which needs a moment after the command. */
enum { OUTPUT_WAIT_MS = 1000 };

static char *prepare(const Task *task, Spawn *spawn)
{
    spawn->output_wait_ms = spawn->patterns[0] ? OUTPUT_WAIT_MS : 0;
    /* The command of `cordon exec` is the user's own job, not a test. What it writes to TMPDIR may
     * be wanted afterwards, and its MASTER_PORT may have been agreed with other hosts. */
    if (task->command->uses_our_streams) {
        spawn->temporary_name = NULL;
        spawn->needs_port = !g_getenv("MASTER_PORT");
    } else {
        spawn->task_directory = task->directory;
        spawn->task_name = TASK_OF_DIRECTORY;
    }
    return NULL;
}

/* A sign of failure wins over a skip, and both win over a sign of success. */
static void judge(const CommandTask *command, const Ending *ending, Result *result)
{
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

const CommandRules PLAIN_COMMAND_RULES = {prepare, judge};
