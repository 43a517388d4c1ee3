/* `--trace`, in the Trace Event Format that Perfetto opens. A track is a process, and each of its
 * rows a thread, whose slices must not overlap. */
#include "orchestrator/report/timeline.h"
#include "orchestrator/report/words.h"

static void add_name(GString *text, const char *what, guint process, guint thread, const char *name)
{
    words_add_item(text, json_pack("{ss ss si si s{so}}", "ph", "M", "name", what, "pid", process,
                                   "tid", thread, "args", "name", json_text(name)));
}

static void add_slice(GString *text, const Record *record, const Bar *bar, guint process)
{
    const TaskRecord *task = bar->task < 0 ? NULL : record->tasks->pdata[bar->task];
    const char *kind = timeline_kind_name(bar->kind);
    const AttemptRecord *attempt = bar->attempt;
    g_autofree char *purpose = attempt && !attempt_is_own(attempt) ? words_purpose(attempt) : NULL;
    const char *name = task ? task->name : bar->kind == BAR_RETIRED ? bar->outcome : kind;
    json_t *arguments =
        json_pack("{ss ss* ss* ss* ss*}", "outcome", bar->outcome, "message", bar->message,
                  "platform", bar->kind == BAR_BUILD && task ? task->platform : NULL, "purpose",
                  purpose, "excuse", attempt ? attempt->excuse : NULL);
    words_add_item(text, json_pack("{ss ss ss si si sI sI so*}", "ph", "X", "cat", kind, "name",
                                   name, "pid", process, "tid", process + bar->row, "ts",
                                   (json_int_t)bar->start_us, "dur", (json_int_t)bar->length_us,
                                   "args", arguments));
}

GString *report_trace(const Record *record)
{
    g_autoptr(GPtrArray) tracks = timeline_new(record);
    GString *text = g_string_new("{\"traceEvents\":[");
    /* As on Linux, a process has the number of its first thread, and no two threads share one. */
    for (guint i = 0, process = 1; i < tracks->len; i++) {
        const Track *track = tracks->pdata[i];
        add_name(text, "process_name", process, process, track->name);
        for (guint row = 0; row < track->rows; row++)
            add_name(text, "thread_name", process, process + row, track->name);
        for (guint k = 0; k < track->bars->len; k++)
            add_slice(text, record, &g_array_index(track->bars, Bar, k), process);
        process += MAX(track->rows, 1);
    }
    return g_string_append(text, "\n]}\n");
}
