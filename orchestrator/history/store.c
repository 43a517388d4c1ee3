/* Adds a run's results to history. Each task is read again inside the transaction, so runs that
 * overlap lose nothing of each other's. */
#include "base/clock.h"
#include "orchestrator/history/cache.h"
#include "orchestrator/history/hazards.h"
#include "orchestrator/journal/tests.h"

#include <string.h>

/* What a task's own attempts showed on one model, less those that were excused. */
typedef struct {
    const char *model;
    bool has_passed, has_failed;
    int64_t microseconds;
} Showing;

typedef struct {
    const Session *session;
    const Record *record;
    int64_t now_s;
    GArray *days;        /* DeviceDay, which borrows from the record */
    GHashTable *by_id;   /* the same, by "PLATFORM ID" */
    const bool *has_run; /* by task: not only in the run that is resumed */
} Update;

static DeviceDay *find_device(const Update *update, const TaskRecord *task, const char *id)
{
    g_autofree char *key = g_strdup_printf("%s %.*s", task->platform, (int)strcspn(id, ","), id);
    return g_hash_table_lookup(update->by_id, key);
}

static void add_showing(GArray *showings, const char *model, const AttemptRecord *attempt)
{
    guint i = 0;
    while (i < showings->len && !g_str_equal(g_array_index(showings, Showing, i).model, model))
        i++;
    if (i == showings->len)
        g_array_append_vals(showings, &(Showing){.model = model}, 1);
    Showing *showing = &g_array_index(showings, Showing, i);
    showing->has_passed |= attempt->result.outcome == OUTCOME_PASS;
    showing->has_failed |= attempt_is_charged(attempt);
    if (attempt->device)
        showing->microseconds =
            MAX(showing->microseconds, (int64_t)(attempt->seconds * G_USEC_PER_SEC));
}

static GArray *find_showings(const Update *update, const TaskRecord *task)
{
    GArray *showings = g_array_new(FALSE, FALSE, sizeof(Showing));
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        /* A cross-check can show a race; otherwise it says nothing of its task. */
        bool counts = attempt->is_cross_check
                          ? task->verdict == VERDICT_FAIL && attempt_is_charged(attempt) &&
                                outcome_is_wrong_answer(outcome)
                          : !attempt->trial && (attempt_is_charged(attempt) ||
                                                outcome == OUTCOME_PASS || outcome == OUTCOME_SKIP);
        const DeviceDay *day = attempt->device ? find_device(update, task, attempt->device) : NULL;
        if (counts && !attempt->is_stale)
            add_showing(showings, day ? day->model : "", attempt);
    }
    return showings;
}

static bool has_case(const GPtrArray *plans, const char *name)
{
    for (guint i = 0; plans && i < plans->len; i++)
        if (g_strcmp0(((const Plan *)plans->pdata[i])->data.name, name) == 0)
            return true;
    return false;
}

/* The cases that failed before and still exist, but that this run did not select. A pass of other
 * cases says nothing of them. */
static GString *list_open_cases(const SelectedTask *selected, const TaskPast *past)
{
    GString *list = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(past->failed_cases ? past->failed_cases : "", "\n", 0);
    for (char **name = names; selected->plans && *name; name++)
        if (has_case(selected->task->kernels->plans, *name) && !has_case(selected->plans, *name))
            g_string_append_printf(list, "%s%s", list->len ? "\n" : "", *name);
    return list;
}

static void add_failed_cases(GString *list, const TaskRecord *task)
{
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    for (guint i = 0; task->cases && i < tests->len; i++)
        if (((const TaskRecord *)tests->pdata[i])->verdict > VERDICT_PASS)
            g_string_append_printf(list, "%s%s", list->len ? "\n" : "",
                                   g_array_index(task->cases, CaseRecord, i).name);
}

static HistoryMark choose_mark(Verdict verdict, const Showing *showing, bool passed_these_inputs)
{
    if (!showing->has_failed)
        return showing->has_passed ? HISTORY_PASS : HISTORY_SKIP;
    if (verdict != VERDICT_FAIL)
        return verdict == VERDICT_PINNED ? HISTORY_PINNED : HISTORY_FLAKY;
    return showing->has_passed || passed_these_inputs ? HISTORY_RACE : HISTORY_FAIL;
}

/* `failed_cases` starts with those that are still open. The result borrows from the arguments. */
static TaskPast merge(const Update *update, const Row *row, const Showing *showing,
                      const TaskPast *old, GString *failed_cases)
{
    const TaskRecord *task = update->record->tasks->pdata[row->id];
    const TaskHistory *known = history_cache_of(update->session->cache, row);
    char *fingerprint = known->is_inconstant ? NULL : known->fingerprint;
    TaskPast past = old ? *old : (TaskPast){.model = (char *)showing->model};
    HistoryMark mark = choose_mark(task->verdict, showing,
                                   fingerprint && g_strcmp0(fingerprint, past.fingerprint) == 0);
    size_t count = strlen(past.marks);
    if (count == HISTORY_RUNS)
        memmove(past.marks, past.marks + 1, --count);
    past.marks[count] = (char)mark;
    past.marks[count + 1] = '\0';
    past.ran_s = update->now_s;
    past.microseconds = showing->microseconds;
    if (showing->has_failed) {
        add_failed_cases(failed_cases, task);
        past.trouble = task->message;
        past.troubled_s = update->now_s;
    }
    past.is_failing = showing->has_failed || failed_cases->len;
    past.failed_cases = failed_cases->len ? failed_cases->str : NULL;
    past.fingerprint = task->verdict == VERDICT_PASS && mark == HISTORY_PASS ? fingerprint : NULL;
    return past;
}

/* A failure anywhere means that the task must run again everywhere. One from before it took a
 * device is forgotten once it has got further. */
static bool revise(const Update *update, const Row *row, TaskPast past, GError **error)
{
    const TaskRecord *task = update->record->tasks->pdata[row->id];
    g_autoptr(GString) open_cases = list_open_cases(row->selected, &past);
    if (!*past.model && !open_cases->len)
        *past.marks = '\0';
    else if (task->verdict > VERDICT_PASS && past.fingerprint)
        past.fingerprint = NULL;
    else
        return true;
    return history_store(update->session->cache->history, row->selected->task->name, task->platform,
                         &past, error);
}

static bool store_row(const Update *update, const Row *row, GError **error)
{
    History *history = update->session->cache->history;
    const TaskRecord *task = update->record->tasks->pdata[row->id];
    const char *name = row->selected->task->name;
    if (!update->has_run[row->id] || task->verdict == VERDICT_NONE ||
        task->verdict == VERDICT_NOT_RUN)
        return true;
    g_autoptr(GArray) showings = find_showings(update, task);
    g_autoptr(GArray) pasts = history_recall(history, name, task->platform, error);
    bool ok = pasts;
    for (guint i = 0; ok && i < pasts->len; i++)
        ok = revise(update, row, g_array_index(pasts, TaskPast, i), error);
    for (guint i = 0; ok && i < showings->len; i++) {
        const Showing *showing = &g_array_index(showings, Showing, i);
        const TaskPast *old = history_find(pasts, showing->model);
        g_autoptr(GString) cases = list_open_cases(row->selected, old ? old : &(TaskPast){0});
        TaskPast past = merge(update, row, showing, old, cases);
        ok = history_store(history, name, task->platform, &past, error);
    }
    return ok;
}

static void list_devices(const Update *update)
{
    g_array_set_size(update->days, update->record->devices->len);
    for (guint i = 0; i < update->days->len; i++) {
        const DeviceRecord *device = update->record->devices->pdata[i];
        DeviceDay *day = &g_array_index(update->days, DeviceDay, i);
        *day = (DeviceDay){update->now_s - update->now_s % HISTORY_DAY_S, device->uuid,
                           device->platform, device->model,
                           .quarantine = device->is_quarantined ? device->reason : NULL};
        g_hash_table_insert(update->by_id, g_strconcat(device->platform, " ", device->id, NULL),
                            day);
    }
}

/* An attempt on several devices counts for each. */
static void count_attempt(const Update *update, const AttemptRecord *attempt)
{
    g_auto(GStrv) ids = g_strsplit(attempt->device ? attempt->device : "", ",", 0);
    for (char **id = ids; *id && !attempt->trial; id++) {
        DeviceDay *day = find_device(update, update->record->tasks->pdata[attempt->task], *id);
        day->attempts++;
        day->failed += attempt_is_charged(attempt);
        day->excused += attempt->excuse != NULL;
    }
}

static bool store_all(const Update *update, GError **error)
{
    const Session *session = update->session;
    History *history = session->cache->history;
    bool ok = history_begin_writing(history, session->loop->stop_reason, error);
    for (guint i = 0; ok && i < session->enrolled->len; i++)
        ok = store_row(update, &g_array_index(session->enrolled, Row, i), error) &&
             hazards_remember(session, &g_array_index(session->enrolled, Row, i), error);
    for (guint i = 0; ok && i < update->days->len; i++) {
        const DeviceDay *day = &g_array_index(update->days, DeviceDay, i);
        ok = (!day->attempts && !day->quarantine) || history_add_device(history, day, error);
    }
    return ok && history_commit(history, error);
}

void history_cache_store(const Session *session)
{
    if (!session->cache->history || session->settings->drills)
        return;
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(DeviceDay));
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Record *record = journal_record(session->journal);
    g_autofree bool *has_run = g_new0(bool, record->tasks->len);
    Update update = {session, record, clock_unix_seconds(), days, by_id, has_run};
    list_devices(&update);
    for (guint i = session->earlier_attempts; i < record->attempts->len; i++) {
        const AttemptRecord *attempt = record->attempts->pdata[i];
        has_run[attempt->task] |= !attempt->is_cross_check;
        count_attempt(&update, attempt);
    }
    g_autoptr(GError) error = NULL;
    if (!store_all(&update, &error))
        history_cache_give_up(session, error);
}
