/* Has a task prepared, and tells the journal and the policy how that went. */
#include "orchestrator/history/hazards.h"
#include "orchestrator/run/platform_run.h"
#include "orchestrator/run/verdicts.h"

/* A task is prepared again for a cross-check, or once its failure has been excused. If its files
 * have been edited meanwhile, it is no longer the task that the earlier attempts ran. */
static void hold_to_first_build(TaskRun *task_run, Preparation *preparation)
{
    Result *result = &preparation->result;
    const char *identity = result->outcome == OUTCOME_PASS ? preparation->identity : NULL;
    if (!task_run->identity) {
        task_run->identity = g_strdup(identity);
    } else if (result->outcome != OUTCOME_ENVIRONMENT_ERROR &&
               g_strcmp0(identity, task_run->identity) != 0) {
        g_autofree char *reason =
            g_strdup(identity ? "its sources have changed since it was built" : result->message);
        result_set(result, OUTCOME_INTERRUPTED, "it was to run again, but %s%s",
                   identity ? "" : "it no longer builds: ", reason);
    }
}

static void on_prepared(Preparation *preparation, void *data)
{
    TaskRun *task_run = data;
    const Session *session = task_run->run->session;
    task_run->preparation = preparation;
    if (preparation->did_work)
        journal_build(session->journal, task_run->selected->id, preparation->result.outcome,
                      task_run->prepare_started_us);
    if (session->loop->stop_reason)
        return;
    hold_to_first_build(task_run, preparation);
    const Result *result = &preparation->result;
    /* A task that runs on each device fails to build only once. */
    for (int i = 0; result->outcome != OUTCOME_PASS && i < task_run->siblings; i++)
        task_run->build_attempt =
            MAX(task_run->build_attempt, task_run_sibling(task_run, i)->build_attempt);
    if (result->outcome != OUTCOME_PASS && task_run->build_attempt < 0)
        task_run->build_attempt = session_attempt_without_device(
            session, task_run->selected, result, preparation->case_name, task_run->build_log,
            g_get_monotonic_time() - task_run->prepare_started_us);
    g_clear_pointer(&task_run->build_log, g_free);
    if (preparation->note && result->outcome == OUTCOME_PASS)
        journal_note(session->journal, "%s", preparation->note);
    if (result->outcome == OUTCOME_PASS)
        changed_examine(task_run);
    else
        policy_prepared(task_run->run->policy, task_run->index, result->outcome);
}

void platform_run_prepare(PlatformRun *run, TaskRun *task_run)
{
    /* What did not build for a task's first run is not built again for each of the others. */
    int failed = task_run_sibling(task_run, 0)->build_attempt;
    g_autofree char *refusal =
        failed < 0 ? hazards_refusal(&run->session->cache, task_run->selected) : NULL;
    if (refusal)
        failed =
            session_attempt_without_device(run->session, task_run->selected,
                                           &(Result){OUTCOME_INTERRUPTED, refusal}, NULL, NULL, 0);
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
    task_run->build_log = journal_name_log(journal, task_run->selected->id, "build");
    task_run->prepare_started_us = g_get_monotonic_time();
    g_autofree char *log = journal_log_path(journal, task_run->build_log);
    prepare_start(&run->session->builder, task_run->selected, (char *const *)archs, log,
                  on_prepared, task_run);
}
