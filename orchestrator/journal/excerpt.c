#include "orchestrator/journal/excerpt.h"

#include "base/text.h"

/* The events that an excerpt may hold: those of the whole run, of a task, and of an attempt. */
static const char *const OF_RUN[] = {"eval", "device", "dependency", "note", NULL};
static const char *const OF_TASK[] = {"platform", "build", "start",   "trial", "blame",
                                      "hazard",   "cases", "verdict", NULL};
static const char *const OF_ATTEMPT[] = {"end", "evidence", "excuse", NULL};

struct Excerpts {
    const Record *record;
    json_t *of_run;
    GHashTable *of_tasks; /* an array of events, by the number of a task that has not been taken */
    int task_count;
};

static void release(void *events)
{
    json_decref(events);
}

Excerpts *excerpts_new(const Record *record)
{
    Excerpts *excerpts = g_new(Excerpts, 1);
    *excerpts = (Excerpts){record, json_array(), g_hash_table_new_full(NULL, NULL, NULL, release)};
    return excerpts;
}

void excerpts_free(Excerpts *excerpts)
{
    json_decref(excerpts->of_run);
    g_hash_table_unref(excerpts->of_tasks);
    g_free(excerpts);
}

static void add_to_task(const Excerpts *excerpts, const json_t *event, int64_t task,
                        const char *key, guint number)
{
    json_t *events = g_hash_table_lookup(excerpts->of_tasks, GINT_TO_POINTER((int)task));
    json_t *copy = events ? json_deep_copy(event) : NULL;
    json_object_set_new(copy, key, json_integer(number));
    json_array_append_new(events, copy);
}

void excerpts_add(Excerpts *excerpts, const json_t *event)
{
    const char *name = json_get_text(event, "event");
    const Record *record = excerpts->record;
    if (g_str_equal(name, "task")) {
        g_hash_table_insert(excerpts->of_tasks, GINT_TO_POINTER(excerpts->task_count++),
                            json_pack("[{ss si ss}]", "event", "platform", "task", 0, "platform",
                                      json_get_text(event, "platform")));
    } else if (text_index(OF_RUN, name) >= 0) {
        json_t *copy = json_deep_copy(event);
        json_object_del(copy, "ms");
        json_array_append_new(excerpts->of_run, copy);
    } else if (text_index(OF_TASK, name) >= 0) {
        add_to_task(excerpts, event, json_get_int(event, "task"), "task", 0);
    } else if (text_index(OF_ATTEMPT, name) >= 0) {
        const AttemptRecord *attempt = record->attempts->pdata[json_get_int(event, "attempt")];
        guint position = 0;
        g_ptr_array_find(((const TaskRecord *)record->tasks->pdata[attempt->task])->attempts,
                         attempt, &position);
        add_to_task(excerpts, event, attempt->task, "attempt", position);
    }
}

json_t *excerpts_take(Excerpts *excerpts, int task)
{
    json_t *excerpt = json_deep_copy(excerpts->of_run);
    json_array_extend(excerpt, g_hash_table_lookup(excerpts->of_tasks, GINT_TO_POINTER(task)));
    g_hash_table_remove(excerpts->of_tasks, GINT_TO_POINTER(task));
    return excerpt;
}

/* The excerpt comes from another machine, so it is tried on a record of its own first. */
static bool is_sound(const json_t *excerpt)
{
    g_autoptr(Record) record = record_new(NULL);
    g_autoptr(json_t) task = json_pack("{ss ss ss}", "event", "task", "name", "", "platform", "");
    bool ok = record_apply(record, task);
    size_t i;
    const json_t *event;
    json_array_foreach (excerpt, i, event) {
        const char *name = json_get_text(event, "event");
        ok = ok &&
             (text_index(OF_RUN, name) >= 0 || text_index(OF_ATTEMPT, name) >= 0 ||
              (text_index(OF_TASK, name) >= 0 && json_is_integer(json_object_get(event, "task")) &&
               !json_get_int(event, "task"))) &&
             json_get_int(event, "ms") >= 0 && record_apply(record, event);
    }
    return ok && !record->counts[VERDICT_NONE];
}

/* Every excerpt of a run repeats these. */
static bool is_known(const Record *record, const json_t *event, const char *name)
{
    for (guint i = 0; g_str_equal(name, "device") && i < record->devices->len; i++) {
        const DeviceRecord *device = record->devices->pdata[i];
        if (g_str_equal(device->uuid, json_get_text(event, "uuid")))
            return device->is_quarantined ||
                   !(json_get_bool(event, "quarantined") || json_get_text(event, "reason"));
    }
    return g_str_equal(name, "note") &&
           g_ptr_array_find_with_equal_func(record->notes, json_get_text(event, "text"),
                                            g_str_equal, NULL);
}

bool excerpt_copy(const json_t *excerpt, const json_t *logs, Journal *journal, int task,
                  int64_t end_ms)
{
    if (!is_sound(excerpt))
        return false;
    const Record *record = journal_record(journal);
    int64_t first_attempt = record->attempts->len, last_ms = 0;
    size_t i;
    json_t *event;
    json_array_foreach (excerpt, i, event)
        last_ms = MAX(last_ms, json_get_int(event, "ms"));
    json_array_foreach (excerpt, i, event) {
        const char *name = json_get_text(event, "event");
        if (is_known(record, event, name))
            continue;
        json_t *fields = json_copy(event);
        json_object_del(fields, "event");
        json_object_set_new(fields, "ms",
                            json_integer(MAX(0, end_ms - (last_ms - json_get_int(event, "ms")))));
        if (text_index(OF_TASK, name) >= 0)
            json_object_set_new(fields, "task", json_integer(task));
        if (text_index(OF_ATTEMPT, name) >= 0)
            json_object_set_new(fields, "attempt",
                                json_integer(first_attempt + json_get_int(event, "attempt")));
        if (!json_object_get(logs, json_get_text(event, "log")))
            json_object_del(fields, "log");
        journal_write(journal, name, fields);
    }
    return true;
}
