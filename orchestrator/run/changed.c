/* Takes the fingerprints of prepared units, and with --changed skips those that have passed. */
#include "orchestrator/run/inquest.h"
#include "orchestrator/run/memory.h"
#include "orchestrator/run/reuse.h"

/* A larger sheet takes too long to read for a run that has not asked for --changed. */
enum { UNASKED_BYTES = 1 << 20 };

static bool wants_fingerprint(const Unit *unit)
{
    const Session *session = unit->lane->session;
    const Row *row = unit->row;
    return session->memory->history && fingerprint_is_possible(row->entry) &&
           !row->entry->exam.is_timed && (!row->trial || row->trial->purpose == TRIAL_OWN) &&
           (session->settings->only_changed ||
            job_sheet_bytes(row->entry->plans, &row->entry->exam) <= UNASKED_BYTES);
}

static json_t *gather_facts(const Unit *unit)
{
    const Lane *lane = unit->lane;
    const Settings *settings = lane->session->settings;
    const Task *task = unit->row->entry->task;
    json_t *facts = json_pack("[o]", reuse_conditions(lane->session, unit->row->entry));
    for (int i = 0; unit->row->trial && task->uses[i]; i++)
        json_array_append_new(
            facts, json_text(json_get_text(version_upstream(unit->row->trial->version, i)->current,
                                           "id")));
    /* A pass on one device does not stand for a pass on each. */
    for (guint i = 0; settings->each_device && i < lane->slots->len; i++)
        json_array_append_new(
            facts, json_text(((const Slot *)lane->slots->pdata[i])->station->device->uuid));
    return facts;
}

void changed_examine(Unit *unit)
{
    if (!wants_fingerprint(unit)) {
        policy_prepared(unit->lane->policy, unit->index, OUTCOME_PASS);
        return;
    }
    unit->fingerprint = fingerprint_new(unit->row->entry, unit->preparation, gather_facts(unit),
                                        unit->lane->session->settings->limits.cpus);
    g_queue_push_tail(&unit->lane->examined, unit);
}

/* When it passed with these inputs, if it did so on every model that it could be given; else 0. */
static int64_t find_pass(const Unit *unit, const Recollection *known)
{
    int64_t passed_s = 0;
    for (guint i = 0; i < unit->lane->slots->len; i++) {
        const Slot *slot = unit->lane->slots->pdata[i];
        const TaskPast *past = history_find(known->pasts, slot->station->device->model);
        if (!(unit->models >> slot->model & 1))
            continue;
        if (!past || g_strcmp0(past->fingerprint, known->fingerprint) != 0)
            return 0;
        passed_s = MAX(passed_s, past->ran_s);
    }
    return passed_s;
}

static void conclude(Unit *unit, const char *digest)
{
    const Session *session = unit->lane->session;
    Recollection *known = memory_of(session->memory, unit->row);
    if (!known->fingerprint)
        known->fingerprint = g_strdup(digest);
    known->is_inconstant |= !digest || !g_str_equal(digest, known->fingerprint);
    /* An attempt from before a resume may have failed, and a skip would hide that. */
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[unit->row->id];
    if (session->settings->only_changed && !known->is_inconstant && !task->attempts->len)
        unit->unchanged_since_s = find_pass(unit, known);
    policy_prepared(unit->lane->policy, unit->index,
                    unit->unchanged_since_s ? OUTCOME_SKIP : OUTCOME_PASS);
}

bool changed_advance(Lane *lane)
{
    Unit *unit = g_queue_peek_head(&lane->examined);
    if (!unit || lane->session->loop->stop_reason || !fingerprint_advance(unit->fingerprint))
        return false;
    g_queue_pop_head(&lane->examined);
    conclude(unit, fingerprint_digest(unit->fingerprint));
    g_clear_pointer(&unit->fingerprint, fingerprint_free);
    return true;
}
