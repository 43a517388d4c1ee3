/* Has a task run built, and tells the journal and the policy how that went. */
#include "orchestrator/history/cache.h"
#include "orchestrator/history/hazards.h"

/* A task is prepared again for a cross-check, or once its failure has been excused. What its files
 * say by then must not be taken for what it was. */
static void hold_to_first_build(TaskRun *task_run, Preparation *preparation)
{
    Result *result = &preparation->result;
    if (!task_run->row->selected->plans)
        return;
    g_autofree char *keys = result->outcome == OUTCOME_PASS ? preparation_keys(preparation) : NULL;
    if (!task_run->image_keys)
        task_run->image_keys = g_steal_pointer(&keys);
    else if (result->outcome != OUTCOME_ENVIRONMENT_ERROR &&
             g_strcmp0(keys, task_run->image_keys) != 0)
        result_set(result, OUTCOME_INTERRUPTED,
                   "it was to run again, but its sources have changed since it was built");
}

static void on_prepared(Preparation *preparation, void *data)
{
    TaskRun *task_run = data;
    const Session *session = task_run->run->session;
    task_run->preparation = preparation;
    const Task *task = task_run->row->selected->task;
    if (task->kernels || task->command->build || task_problem(task))
        journal_build(session->journal, task_run->row->id, preparation->result.outcome,
                      task_run->prepare_started_us);
    if (session->loop->stop_reason)
        return;
    hold_to_first_build(task_run, preparation);
    const Result *result = &preparation->result;
    /* A row that runs on each device fails to build once. */
    for (int i = 0; result->outcome != OUTCOME_PASS && i < task_run->siblings; i++)
        task_run->build_attempt =
            MAX(task_run->build_attempt,
                ((const TaskRun *)task_run->run->task_runs->pdata[task_run->first_sibling + i])
                    ->build_attempt);
    if (result->outcome != OUTCOME_PASS && task_run->build_attempt < 0)
        task_run->build_attempt = session_attempt_without_device(
            session, task_run->row, result, preparation->case_name, task_run->build_log,
            g_get_monotonic_time() - task_run->prepare_started_us);
    g_clear_pointer(&task_run->build_log, g_free);
    if (preparation->lacks_baseline && result->outcome == OUTCOME_PASS)
        journal_note(session->journal,
                     "There is no baseline, for the task's own kernels do not build: %s.",
                     preparation->lacks_baseline);
    if (result->outcome == OUTCOME_PASS)
        changed_examine(task_run);
    else
        policy_prepared(task_run->run->policy, task_run->index, result->outcome);
}

void platform_run_prepare(PlatformRun *run, TaskRun *task_run)
{
    /* What did not build for a row's first run is not built again for each of the others. */
    int failed = ((const TaskRun *)run->task_runs->pdata[task_run->first_sibling])->build_attempt;
    g_autofree char *refusal = failed < 0 ? hazards_refusal(run->session, task_run->row) : NULL;
    if (refusal)
        failed = session_attempt_without_device(
            run->session, task_run->row, &(Result){OUTCOME_INTERRUPTED, refusal}, NULL, NULL, 0);
    if (failed >= 0) {
        const AttemptRecord *build = journal_record(run->session->journal)->attempts->pdata[failed];
        task_run->build_attempt = failed;
        policy_prepared(run->policy, task_run->index, build->result.outcome);
        return;
    }
    g_autofree const char **archs = g_new0(const char *, run->devices->len + 1);
    for (guint i = 0, count = 0; i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        if (task_run->models >> state->model & 1 &&
            !g_strv_contains(archs, state->handle->device->arch))
            archs[count++] = state->handle->device->arch;
    }
    Journal *journal = run->session->journal;
    task_run->build_log = journal_name_log(journal, task_run->row->id, "build");
    task_run->prepare_started_us = g_get_monotonic_time();
    g_autofree char *log = journal_log_path(journal, task_run->build_log);
    builder_prepare(run->session->builder, task_run->row->selected, (char *const *)archs, log,
                    on_prepared, task_run);
}
