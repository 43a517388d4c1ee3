/* Has a unit built, and tells the journal and the policy how that went. */
#include "orchestrator/run/hazards.h"
#include "orchestrator/run/memory.h"

/* A task is prepared again for a cross-check, or once its failure has been excused. What its files
 * say by then must not be taken for what it was. */
static void hold_to_first_build(Unit *unit, Preparation *preparation)
{
    Result *result = &preparation->result;
    if (!unit->row->entry->plans)
        return;
    g_autofree char *keys = result->outcome == OUTCOME_PASS ? preparation_keys(preparation) : NULL;
    if (!unit->image_keys)
        unit->image_keys = g_steal_pointer(&keys);
    else if (result->outcome != OUTCOME_ENVIRONMENT_ERROR && g_strcmp0(keys, unit->image_keys) != 0)
        result_set(result, OUTCOME_INTERRUPTED,
                   "it was to run again, but its sources have changed since it was built");
}

static void on_prepared(Preparation *preparation, void *data)
{
    Unit *unit = data;
    const Session *session = unit->lane->session;
    unit->preparation = preparation;
    const Task *task = unit->row->entry->task;
    if (task->kernels || task->command->build || task_problem(task))
        journal_build(session->journal, unit->row->id, preparation->result.outcome,
                      unit->prepare_started_us);
    if (session->loop->stop_reason)
        return;
    hold_to_first_build(unit, preparation);
    const Result *result = &preparation->result;
    /* A row that runs on each device fails to build once. */
    for (int i = 0; result->outcome != OUTCOME_PASS && i < unit->siblings; i++)
        unit->build_attempt =
            MAX(unit->build_attempt,
                ((const Unit *)unit->lane->units->pdata[unit->first_sibling + i])->build_attempt);
    if (result->outcome != OUTCOME_PASS && unit->build_attempt < 0)
        unit->build_attempt = session_attempt_without_device(
            session, unit->row, result, preparation->case_name, unit->build_log,
            g_get_monotonic_time() - unit->prepare_started_us);
    g_clear_pointer(&unit->build_log, g_free);
    if (preparation->lacks_baseline && result->outcome == OUTCOME_PASS)
        journal_note(session->journal,
                     "There is no baseline, for the task's own kernels do not build: %s.",
                     preparation->lacks_baseline);
    if (result->outcome == OUTCOME_PASS)
        changed_examine(unit);
    else
        policy_prepared(unit->lane->policy, unit->index, result->outcome);
}

void lane_prepare(Lane *lane, Unit *unit)
{
    /* What did not build for a row's first run is not built again for each of the others. */
    int failed = ((const Unit *)lane->units->pdata[unit->first_sibling])->build_attempt;
    g_autofree char *refusal = failed < 0 ? hazards_refusal(lane->session, unit->row) : NULL;
    if (refusal)
        failed = session_attempt_without_device(
            lane->session, unit->row, &(Result){OUTCOME_INTERRUPTED, refusal}, NULL, NULL, 0);
    if (failed >= 0) {
        const AttemptRecord *build =
            journal_record(lane->session->journal)->attempts->pdata[failed];
        unit->build_attempt = failed;
        policy_prepared(lane->policy, unit->index, build->result.outcome);
        return;
    }
    g_autofree const char **archs = g_new0(const char *, lane->slots->len + 1);
    for (guint i = 0, count = 0; i < lane->slots->len; i++) {
        const Slot *slot = lane->slots->pdata[i];
        if (unit->models >> slot->model & 1 && !g_strv_contains(archs, slot->station->device->arch))
            archs[count++] = slot->station->device->arch;
    }
    Journal *journal = lane->session->journal;
    unit->build_log = journal_name_log(journal, unit->row->id, "build");
    unit->prepare_started_us = g_get_monotonic_time();
    g_autofree char *log = journal_log_path(journal, unit->build_log);
    builder_prepare(lane->session->builder, unit->row->entry, (char *const *)archs, log,
                    on_prepared, unit);
}
