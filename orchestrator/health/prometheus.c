/* Formats the JSON report of a health check as Prometheus gauges. A value that is not known gets no
 * sample. */
#include "orchestrator/health/health.h"

typedef enum { OF_REPORT, OF_DEVICES, OF_READINGS, OF_RATES, OF_NODE } Source;

typedef struct {
    const char *name;
    Source source;
    const char *key;
    const char *unit; /* only rates in this unit count; NULL for any */
    double scale;
    const char *help;
} Metric;

/* clang-format off */
static const Metric METRICS[] = {
    {"exit_code", OF_REPORT, "exit_code", NULL, 1, "0 when every device was checked and is healthy"},
    {"start_time_seconds", OF_REPORT, "started", NULL, 1, "When the check began"},
    {"duration_seconds", OF_REPORT, "seconds", NULL, 1, "How long it took"},
    {"device_healthy", OF_DEVICES, "healthy", NULL, 1, "1 when it passed every check"},
    {"device_quarantined", OF_DEVICES, "quarantined", NULL, 1, "1 when it is in quarantine"},
    {"device_unchecked", OF_DEVICES, "unchecked", NULL, 1, "1 when a check could not run"},
    {"temperature_celsius", OF_READINGS, "celsius", NULL, 1, "At the end of the check"},
    {"ecc_corrected_errors", OF_READINGS, "ecc_corrected", NULL, 1, "As the driver counts them"},
    {"ecc_uncorrected_errors", OF_READINGS, "ecc_uncorrected", NULL, 1, "As the driver counts them"},
    {"flops_per_second", OF_RATES, "value", "FLOP/s", 1, "The rate of a matmul"},
    {"bytes_per_second", OF_RATES, "value", "B/s", 1, "The rate of a copy or transfer"},
    {"power_watts", OF_RATES, "watts", NULL, 1, "The mean during a test"},
    {"clock_hertz", OF_RATES, "mhz", NULL, 1e6, "The mean during a test"},
    {"node_flops_per_second", OF_NODE, "slowest", "FLOP/s", 1, "Of a model's slowest device"},
    {"node_median_flops_per_second", OF_NODE, "median", "FLOP/s", 1, "Of a model's devices"},
    {"node_spread_ratio", OF_NODE, "spread", NULL, 1, "Fastest less slowest, over the median"},
};
/* clang-format on */

typedef struct {
    GString *text;
    const json_t *report;
    const Metric *metric;
    bool has_heading;
} Writer;

static void add_label(GString *text, const char *label, const json_t *object, const char *key)
{
    if (!json_get_text(object, key))
        return;
    g_autoptr(GString) value = g_string_new(json_get_text(object, key));
    g_string_replace(value, "\\", "\\\\", 0);
    g_string_replace(value, "\"", "\\\"", 0);
    g_string_replace(value, "\n", "\\n", 0);
    g_string_append_printf(text, "%s%s=\"%s\"", text->str[text->len - 1] == '{' ? "" : ",", label,
                           value->str);
}

/* `owner` and `test` give the labels, and may be NULL. */
static void add_sample(Writer *writer, const json_t *owner, const json_t *test, const json_t *value)
{
    const Metric *metric = writer->metric;
    GString *text = writer->text;
    if (!json_is_number(value) ||
        (metric->unit && !g_str_equal(metric->unit, json_get_text(test, "unit"))))
        return;
    if (!writer->has_heading)
        g_string_append_printf(text, "# HELP cordon_health_%s %s.\n# TYPE cordon_health_%s gauge\n",
                               metric->name, metric->help, metric->name);
    writer->has_heading = true;
    g_string_append_printf(text, "cordon_health_%s{", metric->name);
    add_label(text, "level", writer->report, "level");
    add_label(text, "platform", owner, "platform");
    add_label(text, "device", owner, "id");
    add_label(text, "uuid", owner, "uuid");
    add_label(text, "model", owner, "model");
    add_label(text, "test", test, "name");
    /* Models with the same name can differ in their memory, so this label tells them apart. */
    add_label(text, "first_device", owner, "first_device");
    g_string_append_printf(text, "} %.12g\n", json_number_value(value) * metric->scale);
}

static void add_of_device(Writer *writer, const json_t *device)
{
    const Metric *metric = writer->metric;
    const json_t *rates = json_object_get(device, "rates");
    g_autoptr(json_t) has_state =
        json_integer(g_str_equal(json_get_text(device, "state"), metric->key));
    if (metric->source == OF_DEVICES)
        add_sample(writer, device, NULL, has_state);
    if (metric->source == OF_READINGS)
        add_sample(writer, device, NULL,
                   json_object_get(json_object_get(device, "readings"), metric->key));
    for (size_t i = 0; metric->source == OF_RATES && i < json_array_size(rates); i++)
        add_sample(writer, device, json_array_get(rates, i),
                   json_object_get(json_array_get(rates, i), metric->key));
}

GString *health_prometheus(const json_t *report)
{
    const json_t *devices = json_object_get(report, "devices"),
                 *node = json_object_get(report, "node");
    GString *text = g_string_new(NULL);
    for (const Metric *metric = METRICS; metric < METRICS + G_N_ELEMENTS(METRICS); metric++) {
        Writer writer = {text, report, metric};
        if (metric->source == OF_REPORT)
            add_sample(&writer, NULL, NULL, json_object_get(report, metric->key));
        for (size_t i = 0; i < json_array_size(devices); i++)
            add_of_device(&writer, json_array_get(devices, i));
        for (size_t i = 0; metric->source == OF_NODE && i < json_array_size(node); i++) {
            const json_t *group = json_array_get(node, i);
            add_sample(&writer, group, group, json_object_get(group, metric->key));
        }
    }
    return text;
}
