/* Puts the policy's judgements into words. */
#include "orchestrator/run/inquest.h"
#include "orchestrator/run/repeat.h"

/* One sentence however many devices share a reason: a fault of the host is said once. */
static char *explain_no_device(const Lane *lane)
{
    if (lane->inventory->problem)
        return g_strdup_printf("no %s device can be used: %s", lane->platform->name,
                               lane->inventory->problem);
    const char *shared = NULL;
    guint quarantined = 0;
    for (guint i = 0; i < lane->slots->len; i++) {
        const Slot *slot = lane->slots->pdata[i];
        quarantined += slot->is_quarantined;
        if (!slot->is_quarantined && slot->retirement)
            shared = slot->retirement;
    }
    if (shared)
        return g_strdup_printf("no %s device can be used, by a fault of the environment: %s",
                               lane->platform->name, shared);
    return g_strdup_printf("no healthy %s device is left for it: %u of %u are quarantined",
                           lane->platform->name, quarantined, lane->slots->len);
}

static const char *remark_on(const Lane *lane, const Judgement *judgement)
{
    if (judgement->ground == GROUND_REQUEUED)
        return "no attempt could begin";
    if (judgement->verdict == VERDICT_FLAKY)
        return "a retry passed";
    if (judgement->ground != GROUND_RACE)
        return NULL;
    return policy_attempt(lane->policy, judgement->attempt)->is_cross_check
               ? "it had passed, then failed as a cross-check of a healthy device: suspect a race"
               : "a retry passed, but the device is healthy: suspect a race";
}

int lane_cause(const Unit *unit)
{
    int attempt = unit->judgement.attempt;
    return unit->judgement.ground == GROUND_PREPARATION ? unit->build_attempt
           : attempt < 0                                ? -1
                         : g_array_index(unit->lane->attempts, int, attempt);
}

uint64_t lane_failed_models(const Unit *unit)
{
    if (unit->judgement.attempt < 0)
        return unit->models;
    int device = policy_attempt(unit->lane->policy, unit->judgement.attempt)->devices[0];
    return (uint64_t)1 << ((const Slot *)unit->lane->slots->pdata[device])->model;
}

static void write_unchanged(const Unit *unit)
{
    g_autofree char *time = quarantine_format_time(unit->unchanged_since_s);
    g_autofree char *message = g_strconcat("unchanged since it passed at ", time, NULL);
    journal_write(unit->lane->session->journal, "verdict",
                  json_pack("{si ss ss sb}", "task", unit->row->id, "verdict",
                            verdict_name(VERDICT_SKIP), "message", message, "unchanged", true));
}

static void write_verdict(const Lane *lane, const Unit *unit)
{
    const Session *session = lane->session;
    const Judgement *judgement = &unit->judgement;
    if (judgement->verdict == VERDICT_SKIP && unit->unchanged_since_s) {
        write_unchanged(unit);
        return;
    }
    g_autofree char *reason = NULL, *repeats = repeat_remark(unit);
    switch (judgement->ground) {
    case GROUND_ATTEMPT:
    case GROUND_RACE:
    case GROUND_REQUEUED:
    case GROUND_PREPARATION:
        session_verdict_from(session, unit->row, judgement->verdict, lane_cause(unit),
                             repeats ? repeats : remark_on(lane, judgement));
        return;
    case GROUND_NO_DEVICE:
        reason = explain_no_device(lane);
        break;
    case GROUND_NO_SETUP:
        reason = g_strdup("the test that sets up its fixture did not pass");
        break;
    case GROUND_TOO_LATE:
        reason = g_strdup("its device was found bad after the tests that follow it had run");
        break;
    case GROUND_STOPPED:
        reason = g_strdup(session->loop->stop_reason);
        break;
    }
    journal_verdict(session->journal, unit->row->id, judgement->verdict, reason, NULL, NULL);
}

const Unit *lane_worst_sibling(const Unit *unit, bool must_be_settled)
{
    const Unit *worst = unit;
    /* From the last, which is the likeliest to have no verdict yet. */
    for (int i = unit->siblings; i-- > 0;) {
        const Unit *sibling = unit->lane->units->pdata[unit->first_sibling + i];
        const Judgement *judgement = &sibling->judgement;
        if (judgement->verdict == VERDICT_NONE || (must_be_settled && !judgement->settled))
            return NULL;
        worst = judgement->verdict >= worst->judgement.verdict ? sibling : worst;
    }
    return worst;
}

/* A row that runs several times gets the worst of its verdicts, once it has them all. */
void lane_announce(Lane *lane, Unit *unit, Judgement judgement)
{
    Judgement old = unit->judgement;
    unit->judgement = judgement;
    if (lane_worst_sibling(unit, false))
        repeat_find_races(unit);
    if (unit->row->trial && !inquest_hear(unit, old.verdict))
        return;
    Journal *journal = lane->session->journal;
    const TaskRecord *task = journal_record(journal)->tasks->pdata[unit->row->id];
    const Unit *worst = lane_worst_sibling(unit, false);
    bool is_new = old.verdict != judgement.verdict || old.ground != judgement.ground ||
                  old.attempt != judgement.attempt;
    if (is_new && worst)
        write_verdict(lane, worst);
    else if (is_new && task->verdict != VERDICT_NONE)
        journal_verdict(journal, unit->row->id, VERDICT_NONE, NULL, NULL, NULL);
    if (lane->session->feed && lane_worst_sibling(unit, true))
        session_settle(lane->session, unit->row);
}

void lane_excuse(const Lane *lane, const Action *action)
{
    const Slot *slot = lane->slots->pdata[action->device];
    int id = slot->station->device->id;
    bool was_shared = policy_attempt(lane->policy, action->attempt)->is_shared;
    g_autofree char *text =
        slot->is_quarantined ? g_strdup_printf("device %d is quarantined", id)
        : was_shared         ? g_strdup_printf("it shared device %d, and so runs again alone", id)
                             : g_strdup_printf("device %d: %s", id,
                                       slot->finding ? slot->finding : "it left the run");
    journal_write(lane->session->journal, "excuse",
                  json_pack("{si so}", "attempt",
                            g_array_index(lane->attempts, int, action->attempt), "text",
                            json_text(text)));
}
