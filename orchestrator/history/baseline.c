#include "orchestrator/history/baseline.h"

#include "orchestrator/journal/journal.h"

static char *key_of(const char *platform, const char *task, const char *model, const json_t *timed)
{
    return g_strjoin("\n", platform, task, model ? model : "", json_get_text(timed, "name"), NULL);
}

static const char *find_model(const Record *record, const char *platform, const char *devices)
{
    g_autofree char *first = g_strndup(devices, strcspn(devices, ","));
    for (guint i = 0; i < record->devices->len; i++) {
        const DeviceRecord *device = record->devices->pdata[i];
        if (g_str_equal(device->platform, platform) && g_str_equal(device->id, first))
            return device->model;
    }
    return NULL;
}

static void add_pass(json_t *times, const Record *record, const AttemptRecord *attempt)
{
    const TaskRecord *task = record->tasks->pdata[attempt->task];
    const char *model = find_model(record, task->platform, attempt->device);
    size_t i;
    const json_t *timed;
    json_array_foreach (json_object_get(attempt->result.metrics, "cases"), i, timed) {
        g_autofree char *key = key_of(task->platform, task->name, model, timed);
        json_object_set(times, key, json_object_get(timed, "median_us"));
    }
}

/* A task that did not pass keeps the time that it was held to, so that no failure lets a slowdown
 * become normal. */
json_t *baseline_read(const char *run_directory, GError **error)
{
    g_autoptr(Record) record = journal_read(run_directory, error);
    if (!record) {
        g_prefix_error(error, "--baseline: ");
        return NULL;
    }
    g_autoptr(json_t) times = json_object();
    json_object_update(times, record->earlier_times);
    for (guint i = 0; i < record->attempts->len; i++) {
        const AttemptRecord *attempt = record->attempts->pdata[i];
        if (attempt->device && attempt_is_own(attempt) && attempt->result.outcome == OUTCOME_PASS)
            add_pass(times, record, attempt);
    }
    if (json_object_size(times))
        return g_steal_pointer(&times);
    error_set(error,
              "--baseline: the run in %s timed no task; give tasks `timing: true` and make "
              "that run again",
              run_directory);
    return NULL;
}

bool baseline_judge(const json_t *times, const SelectedTask *selected, const char *model,
                    const Result *pass, Result *slower)
{
    const Task *task = selected->task;
    g_autoptr(json_t) cases = pass->cases ? json_copy(pass->cases) : json_object();
    bool has_all = true;
    size_t i;
    json_t *timed;
    json_array_foreach (json_object_get(pass->metrics, "cases"), i, timed) {
        g_autofree char *key = key_of(selected->platform->name, selected->task->name, model, timed);
        const char *name = json_get_text(timed, "name");
        json_object_set_new(cases, name, json_from_result(&(Result){OUTCOME_PASS}));
        double earlier_us = json_get_real(times, key);
        has_all &= earlier_us > 0;
        if (earlier_us <= 0)
            continue;
        json_object_set_new(timed, "earlier_us", json_real(earlier_us));
        double us = json_get_real(timed, "median_us");
        if (us <= earlier_us * (1 + task->margin))
            continue;
        g_auto(Result) slow = {0};
        result_set(&slow, OUTCOME_SLOWDOWN,
                   "%s: case %s has become %.1f%% slower, %.1f us against %.1f in the baseline "
                   "run; the margin is %g%%",
                   task->timing_where, name, (us / earlier_us - 1) * 100, us, earlier_us,
                   task->margin * 100);
        json_object_set_new(cases, name, json_from_result(&slow));
        if (!slower->outcome)
            result_copy(slower, &slow);
    }
    slower->cases = json_object_size(cases) > 1 ? json_incref(cases) : NULL;
    slower->metrics = json_incref(pass->metrics);
    return has_all;
}
