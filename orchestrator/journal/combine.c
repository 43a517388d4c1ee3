#include "orchestrator/journal/combine.h"

#include <string.h>

void combine_note(Record *merged, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    g_autofree char *text = g_strdup_vprintf(format, args);
    va_end(args);
    g_autoptr(json_t) event = json_pack("{ss so}", "event", "note", "text", json_text(text));
    record_apply(merged, event);
}

static void replace(char **text, char *with)
{
    g_free(*text);
    *text = with;
}

/* Returns an unused name for a device in the merged record. Ids count from 0 in every job, so one
 * host can have several devices with the same id. */
static char *free_name(const Record *merged, const Part *part, const DeviceRecord *device)
{
    g_autofree char *name = g_strdup_printf("%s:%s", part->place, device->id);
    size_t length = strlen(name);
    guint namesakes = 0;
    for (guint i = 0; i < merged->devices->len; i++) {
        const DeviceRecord *other = merged->devices->pdata[i];
        namesakes += g_str_equal(other->platform, device->platform) &&
                     g_str_has_prefix(other->id, name) &&
                     (!other->id[length] || other->id[length] == '#');
    }
    return namesakes ? g_strdup_printf("%s#%u", name, namesakes + 1) : g_steal_pointer(&name);
}

/* Finds the same physical device in the merged record, or returns NULL. A simulated device is
 * private to its run, so it never matches. */
static DeviceRecord *find_twin(const Record *merged, const Part *part, const DeviceRecord *device)
{
    g_autofree char *host = g_strconcat(part->place, ":", NULL);
    for (guint i = 0; !device->is_simulated && i < merged->devices->len; i++) {
        DeviceRecord *other = merged->devices->pdata[i];
        if (g_str_equal(other->uuid, device->uuid) && g_str_has_prefix(other->id, host))
            return other;
    }
    return NULL;
}

/* A later run can mark a device as bad, but cannot clear it. */
static void update_twin(DeviceRecord *twin, DeviceRecord *device)
{
    if (!device->reason || twin->is_quarantined)
        return;
    twin->is_quarantined = device->is_quarantined;
    twin->since_s = device->since_s;
    replace(&twin->reason, g_steal_pointer(&device->reason));
}

/* Returns the devices' new names, by "PLATFORM ID". */
static GHashTable *move_devices(Record *merged, const Part *part)
{
    GHashTable *names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GPtrArray *devices = part->record->devices;
    for (guint i = 0; i < devices->len;) {
        DeviceRecord *device = devices->pdata[i], *twin = find_twin(merged, part, device);
        char *key = g_strconcat(device->platform, " ", device->id, NULL);
        device->since_s += part->offset_s;
        if (!twin) {
            replace(&device->id, free_name(merged, part, device));
            g_ptr_array_add(merged->devices, twin = g_ptr_array_steal_index(devices, i));
        } else {
            update_twin(twin, device);
            i++;
        }
        g_hash_table_insert(names, key, twin->id);
    }
    return names;
}

static char *rename_devices(GHashTable *names, const char *platform, const char *list)
{
    if (!list)
        return NULL;
    g_auto(GStrv) ids = g_strsplit(list, ",", 0);
    for (char **id = ids; *id; id++) {
        g_autofree char *key = g_strconcat(platform, " ", *id, NULL);
        const char *name = g_hash_table_lookup(names, key);
        if (name)
            replace(id, g_strdup(name));
    }
    return g_strjoinv(",", ids);
}

static void move_attempts(Record *merged, const Part *part, const guint *rows, GHashTable *names)
{
    const Record *record = part->record;
    for (guint i = 0; i < record->attempts->len; i++) {
        AttemptRecord *attempt = record->attempts->pdata[i];
        attempt->task = (int)rows[attempt->task];
        TaskRecord *task = merged->tasks->pdata[attempt->task];
        attempt->start_s += part->offset_s;
        g_autofree char *device = rename_devices(names, task->platform, attempt->device);
        attempt->device = g_intern_string(device);
        replace(&attempt->log, record_log_path(record, attempt));
        g_ptr_array_add(task->attempts, attempt);
        g_ptr_array_add(merged->attempts, attempt);
    }
    g_ptr_array_set_free_func(record->attempts, NULL);
}

static void move_spans(Record *merged, const Part *part, const guint *rows, GHashTable *names)
{
    GPtrArray *spans = part->record->spans;
    for (guint i = 0; i < spans->len; i++) {
        SpanRecord *span = spans->pdata[i];
        span->task = span->task < 0 ? span->task : (int)rows[span->task];
        span->start_s += part->offset_s;
        replace(&span->device, rename_devices(names, span->platform, span->device));
        g_ptr_array_add(merged->spans, span);
    }
    g_ptr_array_set_free_func(spans, NULL);
}

/* Ranks the verdicts that different tries gave a task; the highest is kept. Any verdict beats
 * `not_run`, and a later try never hides a failure. A failure whose reruns at a pin were cut short
 * ranks below `pinned` and `fail`, but above a pass. */
static int weight(const TaskRecord *task)
{
    return task->verdict == VERDICT_NOT_RUN ? VERDICT_NONE
           : task->is_unfinished            ? 2 * VERDICT_PINNED - 1
                                            : 2 * (int)task->verdict;
}

/* The merged task keeps its list of attempts, which is of every try. */
static void take_verdict(TaskRecord *known, TaskRecord *task)
{
    if (weight(task) < weight(known))
        return;
    for (guint i = 0; known->verdict == VERDICT_NOT_RUN && i < known->attempts->len; i++) {
        AttemptRecord *attempt = known->attempts->pdata[i];
        if (!attempt->excuse && outcome_is_ambiguous(attempt->result.outcome))
            attempt->excuse = g_strdup("its run ended before it was judged");
    }
    TaskRecord loser = *known, winner = *task;
    winner.attempts = known->attempts;
    loser.attempts = task->attempts;
    *known = winner;
    *task = loser;
}

static void add_dependencies(Record *merged, const Record *record)
{
    const char *name;
    json_t *used;
    json_object_foreach (record->dependencies, name, used) {
        const char *current = json_get_text(used, "current");
        const char *known = json_get_text(json_object_get(merged->dependencies, name), "current");
        if (!known)
            json_object_set(merged->dependencies, name, used);
        else if (current && !g_str_equal(current, known))
            combine_note(merged, "%s used %s at " SHORT_ID ", not at " SHORT_ID ".",
                         record->directory, name, current, known);
    }
}

void combine(Record *merged, const Part *part, const guint *rows)
{
    const Record *record = part->record;
    for (guint i = 0; i < record->tasks->len; i++)
        take_verdict(merged->tasks->pdata[rows[i]], record->tasks->pdata[i]);
    g_autoptr(GHashTable) names = move_devices(merged, part);
    move_attempts(merged, part, rows, names);
    move_spans(merged, part, rows, names);
    add_dependencies(merged, record);
    merged->is_strict |= record->is_strict;
    merged->seconds = MAX(merged->seconds, part->offset_s + record->seconds);
}
