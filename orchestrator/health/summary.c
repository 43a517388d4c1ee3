/* A checkup's part of the report. */
#include "base/statistics.h"
#include "orchestrator/health/checkup.h"

static json_t *known(double value)
{
    return value ? json_real(value) : json_null();
}

static json_t *id_of(const Subject *subject)
{
    return json_sprintf("%d", subject->device->id);
}

static json_t *describe_rate(const Rate *rate)
{
    const Comparison *comparison = &rate->comparison;
    json_t *fields = json_copy(rate->fields);
    json_object_update_new(
        fields,
        json_pack("{sf so so so sb}", "value", rate_value(rate), "first",
                  known(comparison->second ? comparison->first : 0), "peers",
                  known(comparison->peers), "history", known(comparison->history), "judged",
                  comparison->bar != BAR_NONE && (comparison->peers || comparison->history)));
    return fields;
}

static json_t *describe_subject(const Subject *subject)
{
    static const char *const STATES[] = {"healthy", "unchecked", "quarantined"};
    json_t *rates = json_array();
    for (guint i = 0; i < subject->rates->len; i++)
        json_array_append_new(rates, describe_rate(subject->rates->pdata[i]));
    const PlatformInfo *platform = subject->checkup->platform;
    return json_pack("{ss so ss so sb ss so sO so so sO? so}", "platform", platform->name, "id",
                     id_of(subject), "uuid", subject->device->uuid, "model",
                     json_text(subject->device->model), "simulated", platform->is_simulated,
                     "state", STATES[subject->standing], "reason", json_text(subject->reason),
                     "notes", subject->notes, "log", json_text(subject->log_path),
                     "memory_tested_bytes",
                     subject->tested_bytes ? json_integer(subject->tested_bytes) : json_null(),
                     "readings", subject->readings, "rates", rates);
}

/* A job that spans the node goes at the pace of its slowest device. */
static json_t *describe_group(const Checkup *checkup, const GArray *group)
{
    static const char *const SHARED[] = {"name", "kind", "unit", "bytes", "dtype", "m", "n", "k"};
    const Entrant *entrants = (const void *)group->data, *slowest = entrants;
    g_autofree double *values = g_new(double, group->len);
    for (guint i = 0; i < group->len; i++) {
        values[i] = rate_value(entrants[i].rate);
        slowest = values[i] < rate_value(slowest->rate) ? &entrants[i] : slowest;
    }
    Summary node = statistics_summarise(values, group->len);
    json_t *fields = json_pack("{ss so so}", "platform", checkup->platform->name, "model",
                               json_text(slowest->subject->device->model), "first_device",
                               id_of(subject_at(checkup->subjects, slowest->subject->model)));
    for (size_t i = 0; i < G_N_ELEMENTS(SHARED); i++)
        json_object_set(fields, SHARED[i], json_object_get(slowest->rate->fields, SHARED[i]));
    json_object_update_new(fields, json_pack("{si sf so sf sf}", "devices", group->len, "slowest",
                                             node.least, "slowest_device", id_of(slowest->subject),
                                             "median", node.median, "spread",
                                             (node.most - node.least) / node.median));
    return fields;
}

void checkup_summarise(const Checkup *checkup)
{
    for (guint i = 0; i < checkup->subjects->len; i++)
        json_array_append_new(json_object_get(checkup->report, "devices"),
                              describe_subject(subject_at(checkup->subjects, i)));
    g_autoptr(GPtrArray) groups = checkup_group_rates(checkup);
    for (guint i = 0; i < groups->len; i++)
        json_array_append_new(json_object_get(checkup->report, "node"),
                              describe_group(checkup, groups->pdata[i]));
}
