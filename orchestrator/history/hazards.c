#include "orchestrator/history/hazards.h"

#include "base/clock.h"
#include "orchestrator/device/quarantine.h"
#include "orchestrator/state/hazards.h"

static const KnownHazard *find_known(const HistoryCache *cache, const SelectedTask *selected)
{
    GHashTable *all = cache->hazards;
    if (!all || !g_hash_table_size(all))
        return NULL;
    g_autofree char *key = g_strconcat(selected->platform->name, " ", selected->task->name, NULL);
    return g_hash_table_lookup(all, key);
}

/* When this changes, the user has applied the remedy, and the task gets a new chance. */
static char *describe_locks(const Task *task)
{
    g_autofree char *locks = task->locks ? g_strjoinv("\n", task->locks) : NULL;
    return g_strconcat(task->runs_alone ? "alone\n" : "\n", locks, NULL);
}

static void write_event(const HistoryCache *cache, const SelectedTask *selected, Hazard kind,
                        const char *note, bool is_known)
{
    journal_write(cache->journal, "hazard",
                  json_pack("{si ss so sb}", "task", selected->id, "kind", hazard_name(kind),
                            "text", json_text(note), "known", is_known));
}

bool hazards_keep_apart(const HistoryCache *cache, const SelectedTask *selected)
{
    const KnownHazard *known = find_known(cache, selected);
    if (!known || known->kind != HAZARD_COLLIDES)
        return false;
    g_autofree char *locks = describe_locks(selected->task);
    if (g_strcmp0(locks, known->locks) != 0)
        return false;
    write_event(cache, selected, HAZARD_COLLIDES, known->note, true);
    return true;
}

char *hazards_refusal(const HistoryCache *cache, const SelectedTask *selected)
{
    const KnownHazard *known = find_known(cache, selected);
    if (!known || known->kind != HAZARD_KILLS_DEVICES || cache->settings->allows_killers)
        return NULL;
    g_autofree char *time = quarantine_format_time(known->since_s);
    return g_strdup_printf("%s left %s dead at %s; add --allow-killers to run it again",
                           selected->task->name, known->note, time);
}

void hazards_journal(const HistoryCache *cache, const SelectedTask *selected, Hazard kind,
                     const char *note)
{
    write_event(cache, selected, kind, note, false);
}

bool hazards_remember(const HistoryCache *cache, const SelectedTask *selected, GError **error)
{
    const TaskRecord *task = journal_record(cache->journal)->tasks->pdata[selected->id];
    bool is_new = task->hazard != HAZARD_NONE && !task->is_hazard_known;
    bool is_over =
        task->hazard == HAZARD_NONE && task->verdict == VERDICT_PASS && find_known(cache, selected);
    if (!is_new && !is_over)
        return true;
    g_autofree char *locks = describe_locks(selected->task);
    return hazards_store(
        cache->history, selected->task->name, task->platform,
        &(KnownHazard){task->hazard, clock_unix_seconds(), locks, task->hazard_note}, error);
}
