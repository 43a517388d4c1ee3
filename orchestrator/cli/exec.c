/* `cordon exec` is a run of one command task that keeps our streams and is never repeated. */
#include "orchestrator/cli/commands.h"
#include "orchestrator/kinds/command/command.h"
#include "orchestrator/triage/triage.h"

enum { EXIT_TIMED_OUT = 124, EXIT_NOT_FOUND = 127 }; /* as timeout(1) and the shell have them */

static const PlatformInfo *choose_platform(unsigned platforms, GError **error)
{
    if (platforms & (platforms - 1)) {
        error_set(error, "a command runs on one platform; give -p once");
        return NULL;
    }
    const PlatformInfo *platform = PLATFORMS;
    while (platforms ? !(platforms >> (platform - PLATFORMS) & 1) : !platform->is_simulated)
        platform++;
    if (!platforms)
        command_say("no GPU is used; add -p cuda for one");
    return platform;
}

static void on_event(const json_t *event, void *unused)
{
    if (g_str_equal(json_get_text(event, "event"), "note"))
        command_say("%s", json_get_text(event, "text"));
    else if (json_get_bool(event, "quarantined"))
        command_say("%s device %s is quarantined: %s", json_get_text(event, "platform"),
                    json_get_text(event, "id"), json_get_text(event, "reason"));
}

static int exit_code(const Record *record)
{
    const TaskRecord *task = record->tasks->pdata[0];
    if (record->signal || task->verdict == VERDICT_PASS)
        return record_exit_code(record);
    const AttemptRecord *attempt = task->attempts->len ? task->attempts->pdata[0] : NULL;
    if (!attempt || task->verdict != VERDICT_FAIL) {
        command_say("%s", attempt && attempt->excuse
                              ? "the command failed, but its device was at fault"
                              : task->message);
        return EXIT_NOT_RUN;
    }
    if (attempt->result.outcome != OUTCOME_CRASH || attempt->evidence)
        command_say("%s", task->message);
    if (attempt->result.outcome == OUTCOME_TIMEOUT && attempt->result.detail)
        command_say("%s", attempt->result.detail);
    return attempt->result.outcome == OUTCOME_TIMEOUT      ? EXIT_TIMED_OUT
           : attempt->result.outcome == OUTCOME_TASK_ERROR ? EXIT_NOT_FOUND
                                                           : MAX(attempt->status, EXIT_TASK_FAILED);
}

static int exec_main(Options *options, GError **error)
{
    Settings *settings = &options->settings;
    for (char **word = settings->paths; *word; word++)
        if (!g_utf8_validate(*word, -1, NULL))
            return error_set(error, "an argument is not UTF-8; pass it through a script");
    if (!settings->paths[0])
        return error_set(error, "name a command: cordon exec -p cuda -- ./test");
    const PlatformInfo *platform = choose_platform(settings->selection.platforms, error);
    if (!platform)
        return EXIT_USAGE;
    settings->retries = 0;
    settings->only_once = settings->ignores_history = true;
    settings->timeout_ms = options->settings.has_timeout ? settings->timeout_ms : 0;

    g_autoptr(Task) task = command_task_new(settings->paths);
    task->devices = MAX(options->exec_devices, 1);
    g_autoptr(GPtrArray) no_cases = g_ptr_array_new();
    SelectedTask selected = {task, platform, no_cases};
    g_autoptr(GPtrArray) selected_tasks = g_ptr_array_new();
    g_ptr_array_add(selected_tasks, &selected);
    g_autoptr(Journal) journal = journal_create(NULL, error);
    journal_listen(journal, on_event, NULL);
    RunRequest request = {.settings = settings,
                          .root = task->directory,
                          .selected_tasks = selected_tasks,
                          .journal = journal,
                          .triage = &DEPENDENCY_TRIAGE};
    return run_tasks(&request, error) ? exit_code(journal_record(journal)) : EXIT_USAGE;
}

const Command COMMAND_EXEC = {
    .name = "exec",
    .arguments = "-- COMMAND...",
    .summary = "Run one command on a leased, healthy device",
    .examples = "  cordon exec -p cuda -- python train.py --steps 10\n"
                "  cordon exec -p cuda --devices 2 -- torchrun --nproc-per-node 2 train.py\n",
    .groups = OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_LIMIT | OPTIONS_PLACES | OPTIONS_EXEC,
    .main = exec_main,
};
