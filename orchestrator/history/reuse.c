#include "orchestrator/history/reuse.h"

#include "golden/digest.h"
#include "orchestrator/history/edits.h"
#include "orchestrator/history/fingerprint.h"

json_t *reuse_conditions(const Session *session, const SelectedTask *selected)
{
    const Settings *settings = session->settings;
    const Task *task = selected->task;
    static char *host;
    if (!host)
        host = fingerprint_host();
    json_t *cases = json_array();
    for (guint i = 0; selected->plans && i < selected->plans->len; i++)
        json_array_append_new(cases,
                              json_text(((const Plan *)selected->plans->pdata[i])->data.name));
    json_t *conditions =
        json_pack("{ss so sI sI sb sb si so so}", "host", host, "cases", cases, "seed",
                  (json_int_t)settings->seed, "timeout",
                  (json_int_t)settings_timeout_ms(settings, task), "checks", settings->sim_checks,
                  "worker", settings->reuses_runners, "repeat", settings->repeat, "error",
                  json_text(task->error), "skip", json_text(selected->skip_reason));
    if (settings->each_device)
        json_object_set_new(conditions, "each_device", json_text(settings->devices));
    if (task->command)
        json_object_set_new(conditions, "single_stream", json_boolean(settings->single_stream));
    if (task->uses_where)
        json_object_set_new(
            conditions, "pins",
            json_pack("[o b]", json_from_strv(settings->pins), settings->pin_first));
    if (selected->checks.is_timed)
        json_object_set_new(conditions, "baseline", json_text(settings->baseline_directory));
    return conditions;
}

char *reuse_digest_conditions(const Session *session, const SelectedTask *selected)
{
    if (session->feed || !journal_record(session->journal)->directory)
        return NULL;
    g_autoptr(json_t) conditions = reuse_conditions(session, selected);
    g_autoptr(GString) line = json_line(conditions);
    return digest_bytes(line->str, line->len, 1);
}

static void withdraw(const Session *session, int id, const char *conditions, const char *reason)
{
    journal_write(session->journal, "stale",
                  json_pack("{si ss? ss}", "task", id, "conditions", conditions, "text", reason));
}

static void check_row(const Session *session, Edits *edits, const Row *row)
{
    const TaskRecord *known = journal_record(session->journal)->tasks->pdata[row->id];
    g_autofree char *conditions = reuse_digest_conditions(session, row->selected);
    if (g_strcmp0(conditions, known->conditions) != 0)
        withdraw(session, row->id, conditions,
                 "the options, the host or cordon changed before the run was resumed");
    else if (edits_concern(edits, row->selected->task, known))
        withdraw(session, row->id, conditions, "files changed before the run was resumed");
    /* Such a skip rests on the devices or the history, which cost little to ask again. */
    else if (known->verdict == VERDICT_SKIP && !known->attempts->len)
        journal_verdict(session->journal, row->id, VERDICT_NONE, NULL, NULL, NULL);
}

/* Of a task that the resumed run does not select, only the directory is known. */
static void check_unselected(const Session *session, Edits *edits, int id)
{
    const TaskRecord *known = journal_record(session->journal)->tasks->pdata[id];
    const char *suite = session->settings->ctest_directory;
    g_autofree char *directory =
        g_canonicalize_filename(suite ? suite : known->name, session->root);
    if (known->conditions && !edits_concern(edits, &(Task){.directory = directory}, known))
        return;
    withdraw(session, id, NULL, "it changed before the run was resumed");
    journal_verdict(session->journal, id, VERDICT_NOT_RUN,
                    "it has changed or gone, and the resumed run did not select it", NULL, NULL);
}

void reuse_withdraw_stale(const Session *session)
{
    const Record *record = journal_record(session->journal);
    if (!record->is_resumed)
        return;
    g_autoptr(Edits) edits = edits_new(session);
    g_autofree bool *is_selected = g_new0(bool, record->tasks->len);
    for (guint i = 0; i < session->enrolled->len; i++) {
        const Row *row = &g_array_index(session->enrolled, Row, i);
        is_selected[row->id] = true;
        check_row(session, edits, row);
    }
    for (guint id = 0; id < record->tasks->len; id++)
        if (!is_selected[id])
            check_unselected(session, edits, (int)id);
}
