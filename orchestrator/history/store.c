/* Adds a run's results to history. Each task is read again inside the transaction, so runs that
 * overlap lose nothing of each other's. */
#include "base/clock.h"
#include "base/text.h"
#include "orchestrator/history/hazards.h"
#include "orchestrator/journal/tests.h"

#include <string.h>

/* What a task's own attempts showed on one model, less those that were excused. */
typedef struct {
    const char *model;
    bool has_passed, has_failed;
    int64_t microseconds;
} ModelResult;

typedef struct {
    const HistoryCache *cache;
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

static void add_result(GArray *results, const char *model, const AttemptRecord *attempt)
{
    guint i = 0;
    while (i < results->len && !g_str_equal(g_array_index(results, ModelResult, i).model, model))
        i++;
    if (i == results->len)
        g_array_append_vals(results, &(ModelResult){.model = model}, 1);
    ModelResult *result = &g_array_index(results, ModelResult, i);
    result->has_passed |= attempt->result.outcome == OUTCOME_PASS;
    result->has_failed |= attempt_is_charged(attempt);
    if (attempt->device)
        result->microseconds =
            MAX(result->microseconds, (int64_t)(attempt->seconds * G_USEC_PER_SEC));
}

static GArray *find_results(const Update *update, const TaskRecord *task)
{
    GArray *results = g_array_new(FALSE, FALSE, sizeof(ModelResult));
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        /* A cross-check can show a race; otherwise it says nothing of its task. */
        bool counts = attempt->is_cross_check
                          ? task->verdict == VERDICT_FAIL && attempt_is_charged(attempt) &&
                                outcome_is_wrong_answer(outcome)
                          : !attempt->rerun && (attempt_is_charged(attempt) ||
                                                outcome == OUTCOME_PASS || outcome == OUTCOME_SKIP);
        const DeviceDay *day = attempt->device ? find_device(update, task, attempt->device) : NULL;
        if (counts && !attempt->is_stale)
            add_result(results, day ? day->model : "", attempt);
    }
    return results;
}

/* The cases that failed before and still exist, but that this run did not select. A pass of other
 * cases says nothing of them. */
static GString *list_open_cases(const SelectedTask *selected, const TaskPast *past)
{
    GString *list = g_string_new(NULL);
    g_auto(GStrv) names = g_strsplit(past->failed_cases ? past->failed_cases : "", "\n", 0);
    for (char **name = names; selected->cases->len && *name; name++)
        if (text_index((const char *const *)selected->task->cases, *name) >= 0 &&
            !g_ptr_array_find_with_equal_func(selected->cases, *name, g_str_equal, NULL))
            g_string_append_printf(list, "%s%s", list->len ? "\n" : "", *name);
    return list;
}

static void add_failed_cases(GString *list, const TaskRecord *task)
{
    g_autoptr(GPtrArray) tests = task->cases ? tests_of_task(task) : NULL;
    for (guint i = 0; tests && i < tests->len; i++)
        if (((const TaskRecord *)tests->pdata[i])->verdict > VERDICT_PASS)
            g_string_append_printf(list, "%s%s", list->len ? "\n" : "",
                                   g_array_index(task->cases, CaseRecord, i).name);
}

static HistoryMark choose_mark(Verdict verdict, const ModelResult *result, bool passed_these_inputs)
{
    if (!result->has_failed)
        return result->has_passed ? HISTORY_PASS : HISTORY_SKIP;
    if (verdict != VERDICT_FAIL)
        return verdict == VERDICT_PINNED ? HISTORY_PINNED : HISTORY_FLAKY;
    return result->has_passed || passed_these_inputs ? HISTORY_RACE : HISTORY_FAIL;
}

/* `failed_cases` starts with those that are still open. The result borrows from the arguments. */
static TaskPast merge(const Update *update, const SelectedTask *selected, const TaskRecord *task,
                      const ModelResult *result, const TaskPast *old, GString *failed_cases)
{
    const TaskHistory *known = history_cache_of(update->cache, selected);
    char *fingerprint = known->is_inconstant ? NULL : known->fingerprint;
    TaskPast past = old ? *old : (TaskPast){.model = (char *)result->model};
    HistoryMark mark = choose_mark(task->verdict, result,
                                   fingerprint && g_strcmp0(fingerprint, past.fingerprint) == 0);
    size_t count = strlen(past.marks);
    if (count == HISTORY_RUNS)
        memmove(past.marks, past.marks + 1, --count);
    past.marks[count] = (char)mark;
    past.marks[count + 1] = '\0';
    past.ran_s = update->now_s;
    past.microseconds = result->microseconds;
    if (result->has_failed) {
        add_failed_cases(failed_cases, task);
        past.trouble = task->message;
        past.troubled_s = update->now_s;
    }
    past.is_failing = result->has_failed || failed_cases->len;
    past.failed_cases = failed_cases->len ? failed_cases->str : NULL;
    past.fingerprint = task->verdict == VERDICT_PASS && mark == HISTORY_PASS ? fingerprint : NULL;
    return past;
}

/* A failure anywhere means that the task must run again everywhere. One from before it took a
 * device is forgotten once it has got further. */
static bool revise(const SelectedTask *selected, Verdict verdict, TaskPast *past)
{
    g_autoptr(GString) open_cases = list_open_cases(selected, past);
    if (!*past->model && !open_cases->len)
        *past->marks = '\0';
    else if (verdict > VERDICT_PASS && past->fingerprint)
        past->fingerprint = NULL;
    else
        return false;
    return true;
}

/* Stores a task, or one of its cases, over the TaskPasts that it has had. */
static bool store_test(const Update *update, const SelectedTask *selected, const TaskRecord *test,
                       const char *name, const GArray *pasts, GError **error)
{
    History *history = update->cache->history;
    g_autoptr(GArray) results = find_results(update, test);
    bool ok = true;
    for (guint i = 0; ok && i < pasts->len; i++) {
        TaskPast past = g_array_index(pasts, TaskPast, i);
        ok = !revise(selected, test->verdict, &past) ||
             history_store(history, name, test->platform, &past, error);
    }
    for (guint i = 0; ok && i < results->len; i++) {
        const ModelResult *result = &g_array_index(results, ModelResult, i);
        const TaskPast *old = history_find(pasts, result->model);
        g_autoptr(GString) cases = list_open_cases(selected, old ? old : &(TaskPast){0});
        TaskPast past = merge(update, selected, test, result, old, cases);
        ok = history_store(history, name, test->platform, &past, error);
    }
    return ok;
}

/* A case has a history of its own from its first failure on. Until then its task's stands for it,
 * so that a sweep of thousands of passing cases costs one row. */
static bool store_cases(const Update *update, const SelectedTask *selected, const TaskRecord *task,
                        GError **error)
{
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    bool ok = true;
    for (guint i = 0; ok && i < task->cases->len; i++) {
        const TaskRecord *test = tests->pdata[i];
        g_autofree char *name = g_strdup_printf("%s[%s]", selected->task->name,
                                                g_array_index(task->cases, CaseRecord, i).name);
        g_autoptr(GArray) pasts =
            history_recall(update->cache->history, name, task->platform, error);
        ok = pasts &&
             (test->verdict == VERDICT_NOT_RUN || (!pasts->len && test->verdict <= VERDICT_PASS) ||
              store_test(update, selected, test, name, pasts, error));
    }
    return ok;
}

static bool store_task(const Update *update, const SelectedTask *selected, GError **error)
{
    const TaskRecord *task = update->record->tasks->pdata[selected->id];
    const char *name = selected->task->name;
    if (!update->has_run[selected->id] || task->verdict == VERDICT_NONE ||
        task->verdict == VERDICT_NOT_RUN)
        return true;
    g_autoptr(GArray) pasts = history_recall(update->cache->history, name, task->platform, error);
    if (!pasts || !store_test(update, selected, task, name, pasts, error))
        return false;
    bool has_several_cases = task->cases && selected->cases->len && selected->task->cases[1];
    return !has_several_cases || (task->verdict <= VERDICT_PASS && !history_has_trouble(pasts)) ||
           store_cases(update, selected, task, error);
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
    for (char **id = ids; *id && !attempt->rerun; id++) {
        DeviceDay *day = find_device(update, update->record->tasks->pdata[attempt->task], *id);
        day->attempts++;
        day->failed += attempt_is_charged(attempt);
        day->excused += attempt->excuse != NULL;
    }
}

static bool store_all(const Update *update, bool is_hurried, GError **error)
{
    const HistoryCache *cache = update->cache;
    History *history = cache->history;
    bool ok = history_begin_writing(history, is_hurried, error);
    for (guint i = 0; ok && i < cache->enrolled->len; i++)
        ok = store_task(update, cache->enrolled->pdata[i], error) &&
             hazards_remember(cache, cache->enrolled->pdata[i], error);
    for (guint i = 0; ok && i < update->days->len; i++) {
        const DeviceDay *day = &g_array_index(update->days, DeviceDay, i);
        ok = (!day->attempts && !day->quarantine) || history_add_device(history, day, error);
    }
    return ok && history_commit(history, error);
}

void history_cache_store(HistoryCache *cache, bool is_hurried)
{
    if (!cache->history || cache->settings->drills)
        return;
    g_autoptr(GArray) days = g_array_new(FALSE, FALSE, sizeof(DeviceDay));
    g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const Record *record = journal_record(cache->journal);
    g_autofree bool *has_run = g_new0(bool, record->tasks->len);
    Update update = {cache, record, clock_unix_seconds(), days, by_id, has_run};
    list_devices(&update);
    for (guint i = cache->earlier_attempts; i < record->attempts->len; i++) {
        const AttemptRecord *attempt = record->attempts->pdata[i];
        has_run[attempt->task] |= !attempt->is_cross_check;
        count_attempt(&update, attempt);
    }
    g_autoptr(GError) error = NULL;
    if (!store_all(&update, is_hurried, &error))
        history_cache_give_up(cache, error);
}
