/* Puts the policy's decisions into words. */
#include "orchestrator/run/hazards.h"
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

static const char *remark_on(const Lane *lane, const Decision *decision)
{
    if (decision->reason == REASON_REQUEUED)
        return "no attempt could begin";
    if (decision->verdict == VERDICT_FLAKY)
        return policy_attempt(lane->policy, decision->attempt)->was_shared
                   ? "it shared its device or process with other tasks, and a retry alone passed"
                   : "a retry passed";
    if (decision->reason != REASON_RACE)
        return NULL;
    return policy_attempt(lane->policy, decision->attempt)->purpose != PURPOSE_OWN
               ? "it had passed, then failed as a cross-check of a healthy device: suspect a race"
               : "a retry passed, but the device is healthy: suspect a race";
}

int lane_cause(const Unit *unit)
{
    int attempt = unit->decision.attempt;
    return unit->decision.reason == REASON_PREPARATION ? unit->build_attempt
           : attempt < 0                               ? -1
                         : g_array_index(unit->lane->attempts, int, attempt);
}

uint64_t lane_failed_models(const Unit *unit)
{
    if (unit->decision.attempt < 0)
        return unit->models;
    int device = policy_attempt(unit->lane->policy, unit->decision.attempt)->devices[0];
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

static void write_excuse(const Lane *lane, int attempt, const char *text)
{
    journal_write(lane->session->journal, "excuse",
                  json_pack("{si so}", "attempt", g_array_index(lane->attempts, int, attempt),
                            "text", json_text(text)));
}

/* The attempts that killed the devices were excused as each device went, and are now charged. */
static void write_killer(const Lane *lane, const Unit *unit)
{
    g_autoptr(GString) devices = g_string_new("devices");
    for (int i = 0, count = 0; i < (int)lane->slots->len; i++) {
        int attempt = policy_fatal_attempt(lane->policy, i, unit->index);
        if (attempt < 0)
            continue;
        g_string_append_printf(devices, "%s %d", count++ ? " and" : "",
                               ((const Slot *)lane->slots->pdata[i])->station->device->id);
        if (unit->decision.verdict == VERDICT_FAIL)
            write_excuse(lane, attempt, NULL);
    }
    hazards_journal(lane->session, unit->row, HAZARD_KILLS_DEVICES, devices->str);
    g_autofree char *remark = g_strdup_printf(
        "it left %s dead, so no run tries it again without --allow-killers", devices->str);
    session_verdict_from(lane->session, unit->row, unit->decision.verdict, lane_cause(unit),
                         remark);
}

static void write_verdict(const Lane *lane, const Unit *unit)
{
    const Session *session = lane->session;
    const Decision *decision = &unit->decision;
    if (decision->verdict == VERDICT_SKIP && unit->unchanged_since_s) {
        write_unchanged(unit);
        return;
    }
    g_autofree char *reason = NULL, *repeats = repeat_remark(unit);
    switch (decision->reason) {
    case REASON_ATTEMPT:
    case REASON_RACE:
    case REASON_REQUEUED:
    case REASON_PREPARATION:
        session_verdict_from(session, unit->row, decision->verdict, lane_cause(unit),
                             repeats ? repeats : remark_on(lane, decision));
        return;
    case REASON_KILLS_DEVICES:
        write_killer(lane, unit);
        return;
    case REASON_NO_DEVICE:
        reason = explain_no_device(lane);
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
    journal_verdict(session->journal, unit->row->id, decision->verdict, reason, NULL, NULL);
}

const Unit *lane_worst_sibling(const Unit *unit, bool must_be_settled)
{
    const Unit *worst = unit;
    /* From the last, which is the likeliest to have no verdict yet. */
    for (int i = unit->siblings; i-- > 0;) {
        const Unit *sibling = unit->lane->units->pdata[unit->first_sibling + i];
        const Decision *decision = &sibling->decision;
        if (decision->verdict == VERDICT_NONE || (must_be_settled && !decision->settled))
            return NULL;
        worst = decision->verdict >= worst->decision.verdict ? sibling : worst;
    }
    return worst;
}

/* A row that runs several times gets the worst of its verdicts, once it has them all. */
void lane_announce(Lane *lane, Unit *unit, Decision decision)
{
    Decision old = unit->decision;
    unit->decision = decision;
    if (lane_worst_sibling(unit, false))
        repeat_find_races(unit);
    if (unit->row->trial && !inquest_hear(unit, old.verdict))
        return;
    Journal *journal = lane->session->journal;
    const TaskRecord *task = journal_record(journal)->tasks->pdata[unit->row->id];
    const Unit *worst = lane_worst_sibling(unit, false);
    bool is_new = old.verdict != decision.verdict || old.reason != decision.reason ||
                  old.attempt != decision.attempt;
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
    const AttemptFacts *facts = &policy_attempt(lane->policy, action->attempt)->facts;
    g_autofree char *text =
        slot->is_quarantined ? g_strdup_printf("device %d is quarantined", id)
        : facts->in_used_process && facts->in_trusted_code
            ? g_strdup("an earlier task had damaged its process: the baseline failed there too")
            : g_strdup_printf("device %d: %s", id,
                              slot->finding ? slot->finding : "it left the run");
    write_excuse(lane, action->attempt, text);
}

void lane_excuse_collision(const Lane *lane, const Action *action)
{
    const Collision *collision = &action->collision;
    const char *companion =
        collision->companion < 0
            ? NULL
            : ((const Unit *)lane->units->pdata[collision->companion])->row->entry->task->name;
    g_autofree char *text = g_strdup_printf(
        "it collides with other tasks: it passed all %d runs alone, and failed %d of %d beside %s",
        collision->passes_alone, collision->failures_beside, collision->runs_beside,
        companion ? companion : "them");
    write_excuse(lane, action->attempt, text);
    hazards_journal(lane->session, ((const Unit *)lane->units->pdata[action->task])->row,
                    HAZARD_COLLIDES, companion);
}
