#include "orchestrator/history/hazards.h"

#include "base/clock.h"
#include "orchestrator/history/cache.h"
#include "orchestrator/state/hazards.h"

static const KnownHazard *find_known(const Session *session, const Row *row)
{
    GHashTable *all = session->cache->hazards;
    if (!all || !g_hash_table_size(all))
        return NULL;
    g_autofree char *key =
        g_strconcat(row->selected->platform->name, " ", row->selected->task->name, NULL);
    return g_hash_table_lookup(all, key);
}

/* When this changes, the user has applied the remedy, and the task gets a new chance. */
static char *describe_locks(const Task *task)
{
    g_autofree char *locks = task->locks ? g_strjoinv("\n", task->locks) : NULL;
    return g_strconcat(task->is_serial ? "alone\n" : "\n", locks, NULL);
}

static void write_event(const Session *session, const Row *row, Hazard kind, const char *note,
                        bool is_known)
{
    journal_write(session->journal, "hazard",
                  json_pack("{si ss so sb}", "task", row->id, "kind", hazard_name(kind), "text",
                            json_text(note), "known", is_known));
}

bool hazards_keep_apart(const Session *session, const Row *row)
{
    const KnownHazard *known = find_known(session, row);
    if (!known || known->kind != HAZARD_COLLIDES)
        return false;
    g_autofree char *locks = describe_locks(row->selected->task);
    if (g_strcmp0(locks, known->locks) != 0)
        return false;
    write_event(session, row, HAZARD_COLLIDES, known->note, true);
    return true;
}

char *hazards_refusal(const Session *session, const Row *row)
{
    const KnownHazard *known = find_known(session, row);
    if (!known || known->kind != HAZARD_KILLS_DEVICES || session->settings->allows_killers)
        return NULL;
    g_autofree char *time = quarantine_format_time(known->since_s);
    return g_strdup_printf("%s left %s dead at %s; add --allow-killers to run it again",
                           row->selected->task->name, known->note, time);
}

void hazards_journal(const Session *session, const Row *row, Hazard kind, const char *note)
{
    write_event(session, row, kind, note, false);
}

bool hazards_remember(const Session *session, const Row *row, GError **error)
{
    const TaskRecord *task = journal_record(session->journal)->tasks->pdata[row->id];
    bool is_new = task->hazard != HAZARD_NONE && !task->is_hazard_known;
    bool is_over =
        task->hazard == HAZARD_NONE && task->verdict == VERDICT_PASS && find_known(session, row);
    if (!is_new && !is_over)
        return true;
    g_autofree char *locks = describe_locks(row->selected->task);
    return hazards_store(
        session->cache->history, row->selected->task->name, task->platform,
        &(KnownHazard){task->hazard, clock_unix_seconds(), locks, task->hazard_note}, error);
}
