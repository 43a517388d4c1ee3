#include "orchestrator/journal/record.h"

static void attempt_free(void *data)
{
    AttemptRecord *attempt = data;
    result_clear(&attempt->result);
    g_free(attempt->case_name);
    g_free(attempt->log);
    g_free(attempt->evidence);
    g_free(attempt->excuse);
    json_decref(attempt->rerun);
    g_free(attempt);
}

static void task_free(void *data)
{
    TaskRecord *task = data;
    g_free(task->name);
    g_free(task->message);
    g_free(task->detail);
    g_free(task->reproduce);
    g_free(task->hazard_note);
    g_clear_pointer(&task->cases, g_array_unref);
    json_decref(task->rerun);
    json_decref(task->pinned);
    g_ptr_array_unref(task->attempts);
    g_free(task);
}

static void device_free(void *data)
{
    DeviceRecord *device = data;
    g_free(device->platform);
    g_free(device->id);
    g_free(device->uuid);
    g_free(device->model);
    g_free(device->reason);
    g_free(device);
}

static void span_free(void *data)
{
    SpanRecord *span = data;
    g_free(span->platform);
    g_free(span->device);
    result_clear(&span->result);
    g_free(span);
}

Record *record_new(const char *directory)
{
    Record *record = g_new(Record, 1);
    *record = (Record){.directory = g_strdup(directory),
                       .tasks = g_ptr_array_new_with_free_func(task_free),
                       .attempts = g_ptr_array_new_with_free_func(attempt_free),
                       .devices = g_ptr_array_new_with_free_func(device_free),
                       .spans = g_ptr_array_new_with_free_func(span_free),
                       .dependencies = json_object(),
                       .notes = g_ptr_array_new_with_free_func(g_free)};
    return record;
}

void record_free(Record *record)
{
    g_free(record->directory);
    g_strfreev(record->arguments);
    g_free(record->working_directory);
    g_ptr_array_unref(record->tasks);
    g_ptr_array_unref(record->attempts);
    g_ptr_array_unref(record->devices);
    g_ptr_array_unref(record->spans);
    g_ptr_array_unref(record->notes);
    json_decref(record->dependencies);
    json_decref(record->shard);
    json_decref(record->evaluation);
    json_decref(record->earlier_times);
    g_free(record);
}

void record_set_verdict(Record *record, TaskRecord *task, Verdict verdict)
{
    record->counts[task->verdict]--;
    record->counts[verdict]++;
    task->verdict = verdict;
}

void record_add_note(Record *record, const char *text)
{
    if (!g_ptr_array_find_with_equal_func(record->notes, text, g_str_equal, NULL))
        g_ptr_array_add(record->notes, g_strdup(text));
}

void record_conclude(Record *record)
{
    for (guint i = 0; i < record->attempts->len; i++) {
        Result *result = &((AttemptRecord *)record->attempts->pdata[i])->result;
        if (result->outcome == OUTCOME_NONE)
            result_set(result, OUTCOME_INTERRUPTED, "the run ended during this attempt");
    }
    for (guint i = 0; i < record->tasks->len; i++) {
        TaskRecord *task = record->tasks->pdata[i];
        if (task->verdict == VERDICT_NONE) {
            record_set_verdict(record, task, VERDICT_NOT_RUN);
            g_free(task->message);
            task->message = g_strdup("the journal ends before this task has a verdict");
        }
    }
    if (!record->is_finished)
        record_add_note(record, "The journal has no end: the run was killed, or is still going. "
                                "`cordon run --resume RUN_DIR` runs what is left.");
}

static bool has_failure(const Record *record)
{
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        if (record_fails_on(record, task))
            return true;
        for (guint k = 0; record->is_strict && task->cases && k < task->cases->len; k++)
            if (g_array_index(task->cases, CaseRecord, k).is_unsimulated)
                return true;
    }
    return false;
}

ExitCode record_exit_code(const Record *record)
{
    const guint *counts = record->counts;
    guint doubtful = counts[VERDICT_FLAKY] + counts[VERDICT_PINNED];
    if (record->signal)
        return EXIT_SIGNAL_BASE + record->signal;
    if (has_failure(record))
        return EXIT_TASK_FAILED;
    if (counts[VERDICT_NOT_RUN] || counts[VERDICT_NONE] || record->tasks->len < record->planned)
        return EXIT_NOT_RUN;
    for (guint i = 0; !counts[VERDICT_PASS] && i < record->tasks->len; i++)
        if (((const TaskRecord *)record->tasks->pdata[i])->is_unchanged)
            return EXIT_NOTHING_FAILED;
    /* An empty shard is not an error, as long as another shard has something to run. */
    return counts[VERDICT_PASS] + doubtful || json_get_bool(record->shard, "has_work")
               ? EXIT_NOTHING_FAILED
               : EXIT_NO_TASKS;
}

Result attempt_result_for_case(const AttemptRecord *attempt, const char *name)
{
    const json_t *own = json_object_get(attempt->result.cases, name);
    return !attempt->result.cases
               ? attempt->result
               : (Result){json_get_outcome(own), (char *)json_get_text(own, "message"),
                          (char *)json_get_text(own, "detail"), json_object_get(own, "map"),
                          .race = json_object_get(own, "race")};
}

char *record_log_path(const Record *record, const AttemptRecord *attempt)
{
    return attempt->log ? g_canonicalize_filename(attempt->log, record->directory) : NULL;
}

guint record_count_attempts(const TaskRecord *task, const AttemptRecord **last, double *seconds)
{
    guint count = 0;
    *last = NULL;
    *seconds = 0;
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        if (attempt_is_own(attempt)) {
            count++;
            *last = attempt;
            *seconds += attempt->seconds;
        }
    }
    return count;
}
