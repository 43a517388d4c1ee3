/* Applies each kind of journal event to a Record. The same code serves a live run and the replay of
 * a journal, which may be damaged, so every field is checked. */
#include "orchestrator/journal/record.h"

/* Returns whether the event has the key. */
static bool take_text(char **field, const json_t *event, const char *key)
{
    g_free(*field);
    *field = g_strdup(json_get_text(event, key));
    return *field;
}

/* For a text that thousands of events have in common. */
static const char *find_shared(const json_t *event, const char *key)
{
    return g_intern_string(json_get_text(event, key));
}

static void *find(const GPtrArray *items, const json_t *event, const char *key)
{
    const json_t *number = json_object_get(event, key);
    json_int_t index = json_integer_value(number);
    return json_is_integer(number) && index >= 0 && index < items->len ? items->pdata[index] : NULL;
}

/* Times are added and subtracted, and must not overflow. */
static bool is_time(int64_t ms)
{
    return ms >= 0 && ms < INT64_MAX / 4;
}

static int64_t unix_us_of(const Record *record, const json_t *event)
{
    int64_t ms =
        CLAMP(json_get_int(event, "ms"), record->run_ms, record->run_ms + INT64_MAX / 4000);
    return record->run_unix_us + (ms - record->run_ms) * 1000;
}

/* A journal has one `run` event for its first start, and one for each resume. */
static bool apply_run(Record *record, const json_t *event)
{
    record->run_unix_us = json_get_int(event, "unix_us");
    record->run_ms = json_get_int(event, "ms");
    if (!is_time(record->run_unix_us) || !is_time(record->run_ms))
        return false;
    record->is_resumed = record->arguments;
    record->is_finished = false;
    record->signal = 0;
    record->is_strict = json_get_bool(event, "strict");
    record->planned = (guint)json_get_int(event, "tasks");
    g_ptr_array_set_size(record->notes, 0);
    for (guint i = 0; i < record->tasks->len; i++)
        g_clear_pointer(&((TaskRecord *)record->tasks->pdata[i])->rerun, json_decref);
    if (record->arguments)
        return true;
    record->arguments = json_dup_strv(event, "arguments");
    return take_text(&record->working_directory, event, "working_directory");
}

static bool apply_task(Record *record, const json_t *event)
{
    if (!json_get_text(event, "name") || !json_get_text(event, "platform"))
        return false;
    TaskRecord *task = g_new0(TaskRecord, 1);
    task->attempts = g_ptr_array_new();
    take_text(&task->name, event, "name");
    task->platform = find_shared(event, "platform");
    task->conditions = find_shared(event, "conditions");
    task->batch = find_shared(event, "batch");
    g_ptr_array_add(record->tasks, task);
    record->counts[VERDICT_NONE]++;
    return true;
}

/* A task that `cordon eval --remote` sends away learns its platform from the answer. */
static bool apply_platform(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task || !json_get_text(event, "platform"))
        return false;
    task->platform = find_shared(event, "platform");
    return true;
}

static bool apply_device(Record *record, const json_t *event)
{
    const char *uuid = json_get_text(event, "uuid");
    if (!uuid || !json_get_text(event, "platform") || !json_get_text(event, "id"))
        return false;
    DeviceRecord *device = NULL;
    for (guint i = 0; i < record->devices->len; i++)
        if (g_str_equal(((DeviceRecord *)record->devices->pdata[i])->uuid, uuid))
            device = record->devices->pdata[i];
    if (!device)
        g_ptr_array_add(record->devices, device = g_new0(DeviceRecord, 1));
    take_text(&device->uuid, event, "uuid");
    take_text(&device->platform, event, "platform");
    take_text(&device->id, event, "id");
    take_text(&device->model, event, "model");
    take_text(&device->reason, event, "reason");
    device->is_simulated = json_get_bool(event, "simulated");
    device->is_quarantined = json_get_bool(event, "quarantined");
    device->since_s = (double)json_get_int(event, "ms") / 1000;
    return true;
}

static bool apply_start(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task)
        return false;
    AttemptRecord *attempt = g_new(AttemptRecord, 1);
    *attempt = (AttemptRecord){.task = (int)json_get_int(event, "task"),
                               .is_cross_check = json_get_bool(event, "cross_check"),
                               .start_s = (double)json_get_int(event, "ms") / 1000};
    attempt->run_unix_us = record->run_unix_us;
    attempt->started_unix_us = unix_us_of(record, event);
    attempt->rerun = attempt->is_cross_check ? NULL : json_incref(task->rerun);
    attempt->device = find_shared(event, "device");
    take_text(&attempt->log, event, "log");
    g_ptr_array_add(record->attempts, attempt);
    g_ptr_array_add(task->attempts, attempt);
    return true;
}

static bool apply_end(Record *record, const json_t *event)
{
    AttemptRecord *attempt = find(record->attempts, event, "attempt");
    if (!attempt)
        return false;
    json_get_result(event, &attempt->result);
    take_text(&attempt->case_name, event, "case");
    if (!json_get_bool(event, "logged"))
        g_clear_pointer(&attempt->log, g_free);
    attempt->ended_unix_us = unix_us_of(record, event);
    attempt->status = (int)json_get_int(event, "status");
    attempt->seconds = (double)json_get_int(event, "microseconds") / G_USEC_PER_SEC;
    return true;
}

static bool apply_span(Record *record, const json_t *event)
{
    bool is_build = find(record->tasks, event, "task");
    if (!is_build && !(json_get_text(event, "platform") && json_get_text(event, "device")))
        return false;
    SpanRecord *span = g_new(SpanRecord, 1);
    *span = (SpanRecord){.task = is_build ? (int)json_get_int(event, "task") : -1,
                         .seconds = (double)json_get_int(event, "microseconds") / G_USEC_PER_SEC};
    span->start_s = MAX(0, (double)json_get_int(event, "ms") / 1000 - span->seconds);
    if (!is_build) {
        take_text(&span->platform, event, "platform");
        take_text(&span->device, event, "device");
    }
    json_get_result(event, &span->result);
    g_ptr_array_add(record->spans, span);
    return true;
}

static bool apply_evidence(Record *record, const json_t *event)
{
    AttemptRecord *attempt = find(record->attempts, event, "attempt");
    return attempt && take_text(&attempt->evidence, event, "text");
}

/* With no text, it withdraws an excuse. */
static bool apply_excuse(Record *record, const json_t *event)
{
    AttemptRecord *attempt = find(record->attempts, event, "attempt");
    if (attempt)
        take_text(&attempt->excuse, event, "text");
    return attempt;
}

static void case_clear(void *data)
{
    CaseRecord *own = data;
    g_free(own->name);
    g_free(own->message);
    g_free(own->detail);
    g_free(own->reproduce);
}

static bool apply_cases(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task)
        return false;
    g_clear_pointer(&task->cases, g_array_unref);
    task->unselected_cases = (guint)json_get_int(event, "unselected");
    size_t i;
    const json_t *name;
    json_array_foreach (json_object_get(event, "names"), i, name) {
        if (!json_is_string(name))
            return false;
        if (!task->cases) {
            task->cases = g_array_new(FALSE, FALSE, sizeof(CaseRecord));
            g_array_set_clear_func(task->cases, case_clear);
        }
        g_array_append_vals(task->cases, &(CaseRecord){g_strdup(json_string_value(name))}, 1);
    }
    return true;
}

static bool apply_hazard(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task)
        return false;
    task->hazard = hazard_from_name(json_get_text(event, "kind"));
    task->is_hazard_known = json_get_bool(event, "known");
    take_text(&task->hazard_note, event, "text");
    return true;
}

static bool apply_verdict(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task)
        return false;
    record_set_verdict(record, task, verdict_from_name(json_get_text(event, "verdict")));
    take_text(&task->message, event, "message");
    take_text(&task->detail, event, "detail");
    take_text(&task->reproduce, event, "reproduce");
    task->is_unchanged = json_get_bool(event, "unchanged");
    task->is_unsimulated = json_get_bool(event, "unsimulated");
    task->flaky_fails = json_get_bool(event, "flaky_fails");
    for (guint i = 0; task->cases && i < task->cases->len; i++) {
        CaseRecord *own = &g_array_index(task->cases, CaseRecord, i);
        const json_t *fields = json_object_get(json_object_get(event, "cases"), own->name);
        own->verdict = verdict_from_name(json_get_text(fields, "verdict"));
        own->is_unsimulated = json_get_bool(fields, "unsimulated");
        take_text(&own->message, fields, "message");
        take_text(&own->detail, fields, "detail");
        take_text(&own->reproduce, fields, "reproduce");
    }
    return true;
}

/* A resume found that the task has changed, so it starts again. Its earlier attempts stay in the
 * reports, but none counts against it. */
static bool apply_stale(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task || !json_get_text(event, "text"))
        return false;
    for (guint i = 0; i < task->attempts->len; i++) {
        AttemptRecord *attempt = task->attempts->pdata[i];
        if (!attempt->excuse)
            take_text(&attempt->excuse, event, "text");
        attempt->is_stale = true;
    }
    task->conditions = find_shared(event, "conditions");
    g_clear_pointer(&task->pinned, json_decref);
    task->is_unfinished = false;
    /* The event has none of a verdict's fields, which clears them. */
    return apply_verdict(record, event);
}

/* The event's values for these keys, with null for those that it lacks. */
static json_t *pick(const json_t *event, const char *const *keys)
{
    json_t *picked = json_object();
    for (; *keys; keys++) {
        json_t *value = json_object_get(event, *keys);
        json_object_set(picked, *keys, value ? value : json_null());
    }
    return picked;
}

static bool apply_dependency(Record *record, const json_t *event)
{
    static const char *const KEYS[] = {"name", "url",          "ref",     "current",
                                       "pin",  "working_copy", "offline", NULL};
    return json_object_set_new(record->dependencies, json_get_text(event, "name"),
                               pick(event, KEYS)) == 0;
}

/* A `trial` event starts a rerun in dependency triage. One with no purpose ends the reruns, so the
 * attempts that follow are the task's own. */
static bool apply_rerun(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task)
        return false;
    json_decref(task->rerun);
    task->rerun = json_get_text(event, "purpose")
                      ? pick(event, (const char *[]){"purpose", "commits", NULL})
                      : NULL;
    if (!task->rerun && task->is_unfinished) {
        task->is_unfinished = false;
        record_set_verdict(record, task, VERDICT_NONE);
    }
    return true;
}

static bool apply_blame(Record *record, const json_t *event)
{
    TaskRecord *task = find(record->tasks, event, "task");
    if (!task)
        return false;
    json_decref(task->pinned);
    task->pinned = json_incref(json_object_get(event, "pinned"));
    task->is_unfinished = json_get_bool(event, "unfinished");
    return true;
}

static bool apply_shard(Record *record, const json_t *event)
{
    json_decref(record->shard);
    record->shard = json_incref((json_t *)event);
    return is_time(json_get_int(event, "unix_ms")) && is_time(json_get_int(event, "ms"));
}

static bool apply_baseline(Record *record, const json_t *event)
{
    json_decref(record->earlier_times);
    record->earlier_times = json_incref(json_object_get(event, "times"));
    return true;
}

static bool apply_eval(Record *record, const json_t *event)
{
    json_decref(record->evaluation);
    record->evaluation = json_incref((json_t *)event);
    return true;
}

static bool apply_note(Record *record, const json_t *event)
{
    if (json_get_text(event, "text"))
        record_add_note(record, json_get_text(event, "text"));
    return json_get_text(event, "text");
}

static bool apply_finish(Record *record, const json_t *event)
{
    record->is_finished = true;
    int64_t signal = json_get_int(event, "signal");
    record->signal = (int)signal;
    /* The exit code is 128 plus the signal, so a number outside this range could make it 0. */
    return signal >= 0 && signal < EXIT_SIGNAL_BASE;
}

bool record_apply(Record *record, const json_t *event)
{
    static const struct {
        const char *name;
        bool (*apply)(Record *, const json_t *);
    } EVENTS[] = {
        {"start", apply_start},       {"end", apply_end},
        {"verdict", apply_verdict},   {"task", apply_task},
        {"build", apply_span},        {"probe", apply_span},
        {"device", apply_device},     {"excuse", apply_excuse},
        {"evidence", apply_evidence}, {"note", apply_note},
        {"stale", apply_stale},       {"run", apply_run},
        {"finish", apply_finish},     {"dependency", apply_dependency},
        {"trial", apply_rerun},       {"blame", apply_blame},
        {"shard", apply_shard},       {"eval", apply_eval},
        {"baseline", apply_baseline}, {"cases", apply_cases},
        {"hazard", apply_hazard},     {"platform", apply_platform},
    };
    record->seconds = MAX(record->seconds, (double)json_get_int(event, "ms") / 1000);
    for (size_t i = 0; i < G_N_ELEMENTS(EVENTS); i++)
        if (g_strcmp0(json_get_text(event, "event"), EVENTS[i].name) == 0)
            return EVENTS[i].apply(record, event);
    return false;
}
