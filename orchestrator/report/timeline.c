#include "orchestrator/report/timeline.h"

/* The journal has starts in whole milliseconds, so neighbours may seem to overlap by this much. */
enum { ROUNDING_US = 1500 };

typedef struct {
    GPtrArray *tracks;
    GHashTable *by_name;
} Timeline;

static void track_free(void *data)
{
    Track *track = data;
    g_free(track->name);
    g_array_unref(track->bars);
    g_free(track);
}

static Track *find_track(const Timeline *timeline, const char *name)
{
    Track *track = g_hash_table_lookup(timeline->by_name, name);
    if (!track) {
        track = g_new(Track, 1);
        *track = (Track){g_strdup(name), g_array_new(FALSE, FALSE, sizeof(Bar))};
        g_ptr_array_add(timeline->tracks, track);
        g_hash_table_insert(timeline->by_name, track->name, track);
    }
    return track;
}

static Track *find_device(const Timeline *timeline, const char *platform, const char *id)
{
    g_autofree char *name = g_strconcat(platform, " device ", id, NULL);
    return find_track(timeline, name);
}

/* A damaged journal may hold any time. */
int64_t timeline_microseconds(double seconds)
{
    return (int64_t)(CLAMP(seconds, 0, G_MAXINT32) * G_USEC_PER_SEC + 0.5);
}

static void add_bar(Track *track, double start_s, double seconds, Bar bar)
{
    bar.start_us = timeline_microseconds(start_s);
    bar.length_us = timeline_microseconds(seconds);
    g_array_append_val(track->bars, bar);
}

static void add_attempt(const Timeline *timeline, const Record *record,
                        const AttemptRecord *attempt)
{
    const TaskRecord *task = record->tasks->pdata[attempt->task];
    g_auto(GStrv) ids = g_strsplit(attempt->device ? attempt->device : "", ",", 0);
    for (char **id = ids; *id; id++)
        add_bar(find_device(timeline, task->platform, *id), attempt->start_s, attempt->seconds,
                (Bar){.kind = BAR_ATTEMPT,
                      .task = attempt->task,
                      .attempt = attempt,
                      .outcome = outcome_name(attempt->result.outcome),
                      .message = attempt->result.message});
}

static int earliest_first(const void *a, const void *b)
{
    int64_t first = ((const Bar *)a)->start_us, second = ((const Bar *)b)->start_us;
    return (first > second) - (first < second);
}

/* Assigns each bar to the first row of its track in which it overlaps no other. */
static void pack(Track *track)
{
    g_array_sort(track->bars, earliest_first);
    g_autofree int64_t *ends = g_new0(int64_t, track->bars->len);
    for (guint i = 0; i < track->bars->len; i++) {
        Bar *bar = &g_array_index(track->bars, Bar, i);
        while (ends[bar->row] > bar->start_us + ROUNDING_US)
            bar->row++;
        int64_t end = MAX(bar->start_us + bar->length_us, ends[bar->row]);
        bar->start_us = MAX(bar->start_us, ends[bar->row]);
        bar->length_us = end - bar->start_us;
        ends[bar->row] = end;
        track->rows = MAX(track->rows, bar->row + 1);
    }
}

GPtrArray *timeline_new(const Record *record)
{
    g_autoptr(GHashTable) by_name = g_hash_table_new(g_str_hash, g_str_equal);
    Timeline timeline = {g_ptr_array_new_with_free_func(track_free), by_name};
    for (guint i = 0; i < record->devices->len; i++) {
        const DeviceRecord *device = record->devices->pdata[i];
        Track *track = find_device(&timeline, device->platform, device->id);
        if (device->reason)
            add_bar(track, device->since_s, record->seconds - device->since_s,
                    (Bar){.kind = BAR_RETIRED,
                          .task = -1,
                          .outcome = device->is_quarantined ? "quarantined" : "unusable",
                          .message = device->reason});
    }
    for (guint i = 0; i < record->attempts->len; i++)
        add_attempt(&timeline, record, record->attempts->pdata[i]);
    for (guint i = 0; i < record->spans->len; i++) {
        const SpanRecord *span = record->spans->pdata[i];
        add_bar(span->task < 0 ? find_device(&timeline, span->platform, span->device)
                               : find_track(&timeline, "builds"),
                span->start_s, span->seconds,
                (Bar){.kind = span->task < 0 ? BAR_PROBE : BAR_BUILD,
                      .task = span->task,
                      .outcome = outcome_name(span->result.outcome),
                      .message = span->result.message});
    }
    for (guint i = 0; i < timeline.tracks->len; i++)
        pack(timeline.tracks->pdata[i]);
    return timeline.tracks;
}

const char *timeline_kind_name(BarKind kind)
{
    static const char *const NAMES[] = {[BAR_ATTEMPT] = "attempt",
                                        [BAR_BUILD] = "build",
                                        [BAR_PROBE] = "probe",
                                        [BAR_RETIRED] = "device"};
    return NAMES[kind];
}
