#include "orchestrator/history/reuse.h"

#include "golden/digest.h"
#include "orchestrator/history/edits.h"
#include "orchestrator/history/fingerprint.h"
#include "orchestrator/kinds/kind.h"

/* A NUL ends each text, and a missing one each list, so that no two sets of conditions run together
 * alike. */
static void add_text(GString *conditions, const char *text)
{
    g_string_append(g_string_append_c(conditions, text ? '+' : '-'), text ? text : "");
    g_string_append_c(conditions, '\0');
}

static void add_list(GString *conditions, char *const *texts)
{
    for (; texts && *texts; texts++)
        add_text(conditions, *texts);
    add_text(conditions, NULL);
}

char *reuse_conditions(const Settings *settings, const SelectedTask *selected)
{
    const Task *task = selected->task;
    static char *host;
    if (!host)
        host = fingerprint_host();
    const int64_t numbers[] = {(int64_t)settings->seed, settings_timeout_ms(settings, task),
                               settings->repeat, settings->each_device,
                               task->uses_where && settings->pin_first};
    g_autoptr(GString) conditions = g_string_sized_new(256);
    if (task->kind->add_options)
        task->kind->add_options(selected, settings, conditions);
    add_text(conditions, host);
    g_string_append_len(conditions, (const char *)numbers, sizeof numbers);
    add_text(conditions, selected->sanitizer);
    add_text(conditions, task->error);
    add_text(conditions, selected->skip_reason);
    add_text(conditions, settings->each_device ? settings->devices : NULL);
    add_text(conditions, selected->checks.is_timed ? settings->baseline_directory : NULL);
    add_list(conditions, task->is_imported ? settings->paths : NULL);
    add_list(conditions, task->uses_where ? settings->pins : NULL);
    for (guint i = 0; i < selected->cases->len; i++)
        add_text(conditions, selected->cases->pdata[i]);
    return digest_bytes(conditions->str, conditions->len, 1);
}

char *reuse_digest_conditions(const HistoryCache *cache, const SelectedTask *selected)
{
    return journal_record(cache->journal)->directory ? reuse_conditions(cache->settings, selected)
                                                     : NULL;
}

static void withdraw(const HistoryCache *cache, int id, const char *conditions, const char *reason)
{
    journal_write(cache->journal, "stale",
                  json_pack("{si ss? ss}", "task", id, "conditions", conditions, "text", reason));
}

static int64_t last_end_us(const GPtrArray *attempts)
{
    int64_t end_us = 0;
    for (guint i = 0; i < attempts->len; i++)
        end_us = MAX(end_us, ((const AttemptRecord *)attempts->pdata[i])->ended_unix_us);
    return end_us;
}

/* A suite's passes that ended after `unconfirmed_us` may belong to a process that was killed. */
static void check_selected(const HistoryCache *cache, Edits *edits, const SelectedTask *selected,
                           int64_t unconfirmed_us)
{
    const TaskRecord *known = journal_record(cache->journal)->tasks->pdata[selected->id];
    g_autofree char *conditions = reuse_digest_conditions(cache, selected);
    if (g_strcmp0(conditions, known->conditions) != 0)
        withdraw(cache, selected->id, conditions,
                 "the options, the host or cordon changed before the run was resumed");
    else if (edits_concern(edits, selected->task, known))
        withdraw(cache, selected->id, conditions, "files changed before the run was resumed");
    else if (selected->task->kind->has_workers && known->verdict == VERDICT_PASS &&
             last_end_us(known->attempts) > unconfirmed_us)
        withdraw(cache, selected->id, conditions,
                 "the run was killed before its process had ended");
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

void reuse_withdraw_stale(const HistoryCache *cache, bool was_killed)
{
    /* The most work that one GoogleTest process is given. */
    const int64_t last_process_us = 60LL * G_USEC_PER_SEC;
    const Record *record = journal_record(cache->journal);
    if (!record->is_resumed)
        return;
    g_autoptr(Edits) edits = edits_new(cache);
    g_autofree bool *is_selected = g_new0(bool, record->tasks->len);
    int64_t unconfirmed_us =
        was_killed ? last_end_us(record->attempts) - last_process_us : INT64_MAX;
    for (guint i = 0; i < cache->enrolled->len; i++) {
        const SelectedTask *selected = cache->enrolled->pdata[i];
        is_selected[selected->id] = true;
        check_selected(cache, edits, selected, unconfirmed_us);
    }
    for (guint id = 0; id < record->tasks->len; id++)
        if (!is_selected[id])
            check_unselected(cache, edits, (int)id);
}
