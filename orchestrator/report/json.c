/* `--json`. docs/runs.md describes the fields. */
#include "orchestrator/report/report.h"

enum { SCHEMA = 1, SIGNIFICANT_DIGITS = 9 };

static json_t *attempt_to_json(const Record *record, const AttemptRecord *attempt)
{
    g_autofree char *log = record_log_path(record, attempt);
    return json_pack("{ss? ss sf ss? ss? so ss? ss? sO*}", "device", attempt->device, "outcome",
                     outcome_name(attempt->result.outcome), "seconds", attempt->seconds, "message",
                     attempt->result.message, "case", attempt->case_name, "log", json_text(log),
                     "evidence", attempt->evidence, "excuse", attempt->excuse, "metrics",
                     attempt->result.metrics);
}

static json_t *cases_to_json(const TaskRecord *task)
{
    json_t *cases = json_array();
    g_autoptr(GPtrArray) tests = tests_of_task(task);
    for (guint i = 0; i < tests->len; i++) {
        const TaskRecord *test = tests->pdata[i];
        json_array_append_new(cases, json_pack("{ss ss ss ss* ss*}", "name",
                                               g_array_index(task->cases, CaseRecord, i).name,
                                               "verdict", verdict_name(test->verdict), "message",
                                               test->message ? test->message : "", "detail",
                                               test->detail, "reproduce", test->reproduce));
    }
    return cases;
}

json_t *report_task(const Record *record, const TaskRecord *task)
{
    json_t *attempts = json_array(), *cross_checks = json_array(), *reruns = json_array();
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        json_t *described = attempt_to_json(record, attempt);
        if (attempt->rerun)
            json_object_update(described, attempt->rerun);
        json_array_append_new(attempt->rerun            ? reruns
                              : attempt->is_cross_check ? cross_checks
                                                        : attempts,
                              described);
    }
    json_t *whole = json_pack(
        "{ss ss ss ss ss? ss? so so so sO? sb}", "name", task->name, "platform", task->platform,
        "verdict", verdict_name(task->verdict), "message", task->message ? task->message : "",
        "detail", task->detail, "reproduce", task->reproduce, "attempts", attempts, "cross_checks",
        cross_checks, "trials", reruns, "pinned",
        task->verdict == VERDICT_PINNED ? task->pinned : NULL, "unchanged", task->is_unchanged);
    if (task->cases)
        json_object_set_new(whole, "cases", cases_to_json(task));
    if (task->hazard != HAZARD_NONE)
        json_object_set_new(whole, "hazard", json_string(hazard_name(task->hazard)));
    if (record->evaluation)
        json_object_update_new(whole, report_score(record, task));
    return whole;
}

static json_t *task_to_json(const Record *record, const void *task)
{
    return report_task(record, task);
}

static json_t *device_to_json(const Record *record, const void *item)
{
    const DeviceRecord *device = item;
    return json_pack("{ss ss ss ss? ss ss?}", "platform", device->platform, "id", device->id,
                     "uuid", device->uuid, "model", device->model, "state",
                     device->is_quarantined ? "quarantined" : "healthy", "reason", device->reason);
}

static json_t *note_to_json(const Record *record, const void *note)
{
    return json_text(note);
}

static json_t *dependency_to_json(const Record *record, const void *dependency)
{
    return json_incref((json_t *)dependency);
}

/* Appends an array with one item on each line. Items are converted one at a time, so that a large
 * run never needs its whole JSON tree in memory. */
static void add_array(GString *text, const char *key, const Record *record, const GPtrArray *items,
                      json_t *(*convert)(const Record *, const void *))
{
    g_string_append_printf(text, ",\n \"%s\": [", key);
    for (guint i = 0; i < items->len; i++) {
        g_autoptr(json_t) item = convert(record, items->pdata[i]);
        g_string_append(text, i ? ",\n  " : "\n  ");
        json_append(text, item, JSON_ENCODE_ANY | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    }
    g_string_append_c(text, ']');
}

GString *report_json(const Record *record)
{
    GString *text = g_string_new(NULL);
    g_autoptr(json_t) head =
        json_pack("{si si sf so}", "schema", SCHEMA, "exit_code", record_exit_code(record),
                  "seconds", record->seconds, "directory", json_text(record->directory));
    json_t *fast_p = report_fast_p(record, &(guint){0});
    if (fast_p)
        json_object_set_new(head, "fast_p", fast_p);
    g_string_append_c(text, '{');
    json_append(text, head, JSON_EMBED | JSON_REAL_PRECISION(SIGNIFICANT_DIGITS));
    add_array(text, "tasks", record, record->tasks, task_to_json);
    add_array(text, "devices", record, record->devices, device_to_json);
    g_autoptr(GPtrArray) dependencies = g_ptr_array_new();
    const char *name;
    json_t *dependency;
    json_object_foreach (record->dependencies, name, dependency)
        g_ptr_array_add(dependencies, dependency);
    add_array(text, "dependencies", record, dependencies, dependency_to_json);
    add_array(text, "notes", record, record->notes, note_to_json);
    return g_string_append(text, "}\n");
}
