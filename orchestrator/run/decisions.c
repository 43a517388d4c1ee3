/* Puts the policy's verdicts and excuses into words, and writes them to the journal. */
#include "orchestrator/history/hazards.h"
#include "orchestrator/run/platform_run.h"
#include "orchestrator/run/verdicts.h"

/* One sentence however many devices share a reason: a fault of the host is said once. */
static char *explain_no_device(const PlatformRun *run)
{
    if (run->inventory->problem)
        return g_strdup_printf("no %s device can be used: %s", run->platform->name,
                               run->inventory->problem);
    const char *shared = NULL;
    guint quarantined = 0;
    for (guint i = 0; i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        quarantined += state->is_quarantined;
        if (!state->is_quarantined && state->retirement)
            shared = state->retirement;
    }
    if (shared)
        return g_strdup_printf("no %s device can be used, by a fault of the environment: %s",
                               run->platform->name, shared);
    return g_strdup_printf("no healthy %s device is left for it: %u of %u are quarantined",
                           run->platform->name, quarantined, run->devices->len);
}

static const char *remark_on(const PlatformRun *run, const Decision *decision)
{
    if (decision->reason == REASON_REQUEUED)
        return "no attempt could begin";
    if (decision->verdict == VERDICT_FLAKY &&
        policy_attempt(run->policy, decision->attempt)->facts.passed_on_rerun)
        return "a rerun passed";
    if (decision->verdict == VERDICT_FLAKY)
        return policy_attempt(run->policy, decision->attempt)->was_shared
                   ? "it shared its device or process with other tasks, and a retry alone passed"
                   : "a retry passed";
    if (decision->reason != REASON_RACE)
        return NULL;
    return policy_attempt(run->policy, decision->attempt)->purpose != PURPOSE_OWN
               ? "it had passed, then failed as a cross-check of a healthy device: suspect a race"
               : "a retry passed, but the device is healthy: suspect a race";
}

static void write_unchanged(const TaskRun *task_run)
{
    g_autofree char *time = quarantine_format_time(task_run->unchanged_since_s);
    g_autofree char *message = g_strconcat("unchanged since it passed at ", time, NULL);
    journal_write(task_run->run->session->journal, "verdict",
                  json_pack("{si ss ss sb}", "task", task_run->selected->id, "verdict",
                            verdict_name(VERDICT_SKIP), "message", message, "unchanged", true));
}

static void write_excuse(const PlatformRun *run, int attempt, const char *text)
{
    journal_write(run->session->journal, "excuse",
                  json_pack("{si so}", "attempt", g_array_index(run->attempts, int, attempt),
                            "text", json_text(text)));
}

/* The attempts that killed the devices were excused as each device went, and are now charged. */
static void write_killer(const PlatformRun *run, const TaskRun *task_run)
{
    g_autoptr(GString) devices = g_string_new("devices");
    for (int i = 0, count = 0; i < (int)run->devices->len; i++) {
        int attempt = policy_fatal_attempt(run->policy, i, task_run->index);
        if (attempt < 0)
            continue;
        g_string_append_printf(devices, "%s %d", count++ ? " and" : "",
                               ((const DeviceState *)run->devices->pdata[i])->handle->device->id);
        if (task_run->decision.verdict == VERDICT_FAIL)
            write_excuse(run, attempt, NULL);
    }
    hazards_journal(&run->session->cache, task_run->selected, HAZARD_KILLS_DEVICES, devices->str);
    g_autofree char *remark = g_strdup_printf(
        "it left %s dead, so no run tries it again without --allow-killers", devices->str);
    session_verdict_from(run->session, task_run->selected, task_run->decision.verdict,
                         task_run_cause(task_run), remark);
}

static void write_verdict(const PlatformRun *run, const TaskRun *task_run)
{
    const Session *session = run->session;
    const Decision *decision = &task_run->decision;
    if (decision->verdict == VERDICT_SKIP && task_run->unchanged_since_s) {
        write_unchanged(task_run);
        return;
    }
    for (int i = 0; decision->verdict != VERDICT_FAIL && i < task_run->siblings; i++) {
        int late = task_run_sibling(task_run, i)->late_attempt;
        if (late >= 0) {
            const AttemptRecord *attempt = journal_record(session->journal)->attempts->pdata[late];
            session_verdict_from(session, task_run->selected,
                                 verdict_of_final(attempt->result.outcome), late, NULL);
            return;
        }
    }
    g_autofree char *reason = NULL, *repeats = task_run_describe_repeats(task_run);
    switch (decision->reason) {
    case REASON_ATTEMPT:
    case REASON_RACE:
    case REASON_REQUEUED:
    case REASON_PREPARATION:
        session_verdict_from(session, task_run->selected, decision->verdict,
                             task_run_cause(task_run),
                             repeats ? repeats : remark_on(run, decision));
        return;
    case REASON_KILLS_DEVICES:
        write_killer(run, task_run);
        return;
    case REASON_NO_DEVICE:
        reason = explain_no_device(run);
        break;
    case REASON_NO_SETUP:
        reason = g_strdup("the test that sets up its fixture did not pass");
        break;
    case REASON_TOO_LATE:
        reason = g_strdup("its device was found bad after the tests that follow it had run");
        break;
    case REASON_STOPPED:
        reason = g_strdup(session->loop->stop_reason);
        break;
    }
    journal_verdict(session->journal, task_run->selected->id, decision->verdict, reason, NULL,
                    NULL);
}

/* A task that runs several times gets the worst of its verdicts, once it has them all. */
void platform_run_announce(PlatformRun *run, TaskRun *task_run, Decision decision)
{
    Decision old = task_run->decision;
    task_run->decision = decision;
    if (task_run_worst_sibling(task_run, false))
        task_run_find_races(task_run);
    if (task_run->selected->triage && !run->session->triage->hear(task_run, old.verdict))
        return;
    Journal *journal = run->session->journal;
    const TaskRecord *task = journal_record(journal)->tasks->pdata[task_run->selected->id];
    const TaskRun *worst = task_run_worst_sibling(task_run, false);
    bool is_new = old.verdict != decision.verdict || old.reason != decision.reason ||
                  old.attempt != decision.attempt;
    if (is_new && worst)
        write_verdict(run, worst);
    else if (is_new && task->verdict != VERDICT_NONE)
        journal_verdict(journal, task_run->selected->id, VERDICT_NONE, NULL, NULL, NULL);
    if (run->session->feed && task_run_worst_sibling(task_run, true))
        session_settle(run->session, task_run->selected);
}

void platform_run_fail_late(const Result *result, const DeviceHandle *handle, void *data)
{
    TaskRun *task_run = data;
    const PlatformRun *run = task_run->run;
    for (guint i = 0; i < run->devices->len; i++) {
        const DeviceState *state = run->devices->pdata[i];
        if (state->handle == handle && state->retirement)
            return;
    }
    if (task_run->late_attempt >= 0 && result->outcome == OUTCOME_INTERRUPTED)
        return;
    task_run->late_attempt =
        session_attempt_without_device(run->session, task_run->selected, result, NULL, NULL, 0);
    const TaskRun *worst = task_run_worst_sibling(task_run, false);
    if (worst)
        write_verdict(run, worst);
}

void platform_run_excuse(const PlatformRun *run, const Action *action)
{
    if (action->device < 0) {
        const TaskRun *task_run =
            run->task_runs->pdata[policy_attempt(run->policy, action->attempt)->task];
        write_excuse(run, action->attempt, task_run->excuse);
        journal_note(run->session->journal, "%s: %s.", task_run->selected->task->name,
                     task_run->excuse);
        return;
    }
    const DeviceState *state = run->devices->pdata[action->device];
    int id = state->handle->device->id;
    const AttemptFacts *facts = &policy_attempt(run->policy, action->attempt)->facts;
    g_autofree char *text =
        state->is_quarantined ? g_strdup_printf("device %d is quarantined", id)
        : facts->in_used_process && facts->in_trusted_code
            ? g_strdup("an earlier task had damaged its process: the baseline failed there too")
            : g_strdup_printf("device %d: %s", id,
                              state->finding ? state->finding : "it left the run");
    write_excuse(run, action->attempt, text);
}

void platform_run_excuse_collision(const PlatformRun *run, const Action *action)
{
    const Collision *collision = &action->collision;
    const char *companion =
        collision->companion < 0
            ? NULL
            : ((const TaskRun *)run->task_runs->pdata[collision->companion])->selected->task->name;
    g_autofree char *text = g_strdup_printf(
        "it collides with other tasks: it passed all %d runs alone, and failed %d of %d beside %s",
        collision->passes_alone, collision->failures_beside, collision->runs_beside,
        companion ? companion : "them");
    write_excuse(run, action->attempt, text);
    hazards_journal(&run->session->cache,
                    ((const TaskRun *)run->task_runs->pdata[action->task])->selected,
                    HAZARD_COLLIDES, companion);
}
