#include "orchestrator/history/reuse.h"

#include "golden/digest.h"
#include "orchestrator/history/edits.h"
#include "orchestrator/history/fingerprint.h"

json_t *reuse_conditions(const Settings *settings, const SelectedTask *selected)
{
    const Task *task = selected->task;
    static char *host;
    if (!host)
        host = fingerprint_host();
    g_autoptr(GString) options = g_string_new(NULL);
    if (task->kind->add_options)
        task->kind->add_options(selected, settings, options);
    json_t *conditions = json_pack(
        "{ss so sI sI ss si so so}", "host", host, "cases", selection_list_cases(selected), "seed",
        (json_int_t)settings->seed, "timeout", (json_int_t)settings_timeout_ms(settings, task),
        "options", options->str, "repeat", settings->repeat, "error", json_text(task->error),
        "skip", json_text(selected->skip_reason));
    if (settings->each_device)
        json_object_set_new(conditions, "each_device", json_text(settings->devices));
    if (task->is_imported)
        json_object_set_new(conditions, "arguments", json_from_strv(settings->paths));
    if (task->uses_where)
        json_object_set_new(
            conditions, "pins",
            json_pack("[o b]", json_from_strv(settings->pins), settings->pin_first));
    if (selected->checks.is_timed)
        json_object_set_new(conditions, "baseline", json_text(settings->baseline_directory));
    return conditions;
}

char *reuse_digest_conditions(const HistoryCache *cache, const SelectedTask *selected)
{
    if (!journal_record(cache->journal)->directory)
        return NULL;
    g_autoptr(json_t) conditions = reuse_conditions(cache->settings, selected);
    g_autoptr(GString) line = json_line(conditions);
    return digest_bytes(line->str, line->len, 1);
}

static void withdraw(const HistoryCache *cache, int id, const char *conditions, const char *reason)
{
    journal_write(cache->journal, "stale",
                  json_pack("{si ss? ss}", "task", id, "conditions", conditions, "text", reason));
}

static void check_selected(const HistoryCache *cache, Edits *edits, const SelectedTask *selected)
{
    const TaskRecord *known = journal_record(cache->journal)->tasks->pdata[selected->id];
    g_autofree char *conditions = reuse_digest_conditions(cache, selected);
    if (g_strcmp0(conditions, known->conditions) != 0)
        withdraw(cache, selected->id, conditions,
                 "the options, the host or cordon changed before the run was resumed");
    else if (edits_concern(edits, selected->task, known))
        withdraw(cache, selected->id, conditions, "files changed before the run was resumed");
    /* Such a skip rests on the devices or the history, which cost little to ask again. */
    else if (known->verdict == VERDICT_SKIP && !known->attempts->len)
        journal_verdict(cache->journal, selected->id, VERDICT_NONE, NULL, NULL, NULL);
}

/* Of a task that the resumed run does not select, only the directory is known. */
static void check_unselected(const HistoryCache *cache, Edits *edits, int id)
{
    const TaskRecord *known = journal_record(cache->journal)->tasks->pdata[id];
    const char *suite = cache->settings->suite_kind ? cache->root : NULL;
    suite = cache->settings->suite_directory ? cache->settings->suite_directory : suite;
    g_autofree char *directory = g_canonicalize_filename(suite ? suite : known->name, cache->root);
    if (known->conditions && !edits_concern(edits, &(Task){.directory = directory}, known))
        return;
    withdraw(cache, id, NULL, "it changed before the run was resumed");
    journal_verdict(cache->journal, id, VERDICT_NOT_RUN,
                    "it has changed or gone, and the resumed run did not select it", NULL, NULL);
}

void reuse_withdraw_stale(const HistoryCache *cache)
{
    const Record *record = journal_record(cache->journal);
    if (!record->is_resumed)
        return;
    g_autoptr(Edits) edits = edits_new(cache);
    g_autofree bool *is_selected = g_new0(bool, record->tasks->len);
    for (guint i = 0; i < cache->enrolled->len; i++) {
        const SelectedTask *selected = cache->enrolled->pdata[i];
        is_selected[selected->id] = true;
        check_selected(cache, edits, selected);
    }
    for (guint id = 0; id < record->tasks->len; id++)
        if (!is_selected[id])
            check_unselected(cache, edits, (int)id);
}
