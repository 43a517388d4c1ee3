#include "orchestrator/serve/metrics.h"

static void add_heading(GString *text, const char *name, const char *type, const char *help)
{
    g_string_append_printf(text, "# HELP cordon_serve_%s %s.\n# TYPE cordon_serve_%s %s\n", name,
                           help, name, type);
}

static void add_sample(GString *text, const char *name, const char *label, const char *which,
                       int64_t value)
{
    g_string_append_printf(text, "cordon_serve_%s", name);
    if (label)
        g_string_append_printf(text, "{%s=\"%s\"}", label, which);
    g_string_append_printf(text, " %" G_GINT64_FORMAT "\n", value);
}

static void add_single(GString *text, const char *name, int64_t value, const char *help)
{
    add_heading(text, name, g_str_has_suffix(name, "_total") ? "counter" : "gauge", help);
    add_sample(text, name, NULL, NULL, value);
}

static void add_answers(GString *text, const QueueFigures *figures)
{
    int64_t count = 0;
    add_heading(text, "final_total", "counter", "Requests that have had their final status");
    for (int state = 0; state < FINAL_COUNT; state++) {
        add_sample(text, "final_total", "state", FINAL_STATE_NAMES[state], figures->final[state]);
        count += figures->final[state];
    }
    add_heading(text, "verdicts_total", "counter", "The same requests, by their verdicts");
    for (int verdict = 0; verdict < VERDICT_COUNT; verdict++)
        if (verdict != VERDICT_NONE)
            add_sample(text, "verdicts_total", "verdict", verdict_name(verdict),
                       figures->verdicts[verdict]);
    add_heading(text, "request_seconds", "summary", "From acceptance to the final status");
    g_string_append_printf(text, "cordon_serve_request_seconds_sum %.3f\n",
                           (double)figures->answer_ms / 1000);
    add_sample(text, "request_seconds_count", NULL, NULL, count);
}

GString *metrics_format(const QueueFigures *figures, const Host *host, const json_t *rejected,
                        bool is_draining)
{
    GString *text = g_string_new(NULL);
    add_single(text, "queued", figures->queued, "Requests that wait for a run");
    add_single(text, "running", figures->running, "Requests that runs have taken");
    add_single(text, "queue_limit", host->config->asked.queue, "The most of both together");
    add_single(text, "queue_bytes", figures->bytes, "The size of both together");
    add_single(text, "draining", is_draining, "1 once the server takes no more requests");
    add_single(text, "accepted_total", figures->accepted, "Requests that were accepted");
    add_answers(text, figures);
    add_heading(text, "rejected_total", "counter", "Calls that got an error");
    const char *code;
    json_t *count, *device;
    json_object_foreach ((json_t *)rejected, code, count)
        add_sample(text, "rejected_total", "code", code, json_integer_value(count));
    add_single(text, "runs", figures->runs, "Runs that are up");
    add_single(text, "runs_started_total", figures->runs_started, "Runs that were started");
    add_single(text, "runs_lost_total", figures->runs_lost, "Runs that died with requests");
    add_heading(text, "device_healthy", "gauge", "1 unless the device is in quarantine");
    size_t i;
    json_array_foreach (host->devices, i, device)
        add_sample(text, "device_healthy", "uuid", json_get_text(device, "uuid"),
                   g_strcmp0(json_get_text(device, "state"), "healthy") == 0);
    return text;
}
