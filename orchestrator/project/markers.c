#include "orchestrator/project/markers.h"

#include "orchestrator/project/fields.h"
#include "orchestrator/project/units.h"

typedef struct {
    int devices;        /* or 0 */
    int64_t timeout_ms; /* or 0 */
    bool runs_alone;
} Marker;

static Marker read_marker(Document *document, const Node *map)
{
    static const char *const KEYS[] = {"devices", "alone", "timeout", NULL};
    field_check_keys(document, map, KEYS, "{devices: 2, alone: true, timeout: 20m}");
    const Node *devices = field(map, "devices"), *timeout = field(map, "timeout");
    Marker marker = {.runs_alone = field_flag(document, field(map, "alone"), false)};
    if (devices)
        marker.devices =
            (int)field_integer(document, devices, NULL, "devices", 1, TASK_MAX_DEVICES);
    g_autoptr(GError) error = NULL;
    if (timeout && !units_parse_duration(field_text(document, timeout), &marker.timeout_ms, &error))
        document_fail(document, timeout, "%s", error->message);
    return marker;
}

GHashTable *markers_read(Document *document, const Node *map)
{
    GHashTable *markers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    for (guint i = 0; i < field_map_size(document, map, "{multi_gpu: {devices: 2}}"); i++) {
        const char *name = field_name(document, field_key(map, i));
        Marker marker = read_marker(document, field_value(map, i));
        g_hash_table_insert(markers, g_strdup(name), g_memdup2(&marker, sizeof marker));
    }
    return markers;
}

void markers_apply(GHashTable *markers, Task *task)
{
    int64_t timeout_ms = 0;
    for (char **tag = task->tags; *tag; tag++) {
        const Marker *marker = g_hash_table_lookup(markers, *tag);
        if (!marker)
            continue;
        task->devices = MAX(task->devices, marker->devices);
        task->runs_alone |= marker->runs_alone;
        timeout_ms = MAX(timeout_ms, marker->timeout_ms);
    }
    task->timeout_ms = timeout_ms ? timeout_ms : task->timeout_ms;
}
