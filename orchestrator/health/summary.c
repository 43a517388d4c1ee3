#include "orchestrator/health/summary.h"

#include "base/statistics.h"
#include "orchestrator/health/rates.h"

static json_t *known(double value)
{
    return value ? json_real(value) : json_null();
}

static json_t *id_of(const CheckedDevice *checked)
{
    return json_sprintf("%d", checked->device->id);
}

static json_t *describe_rate(const Rate *rate)
{
    const Comparison *comparison = &rate->comparison;
    json_t *fields = json_copy(rate->fields);
    json_object_update_new(fields, json_pack("{sf so so so sb}", "value", rate_value(rate), "first",
                                             known(comparison->second ? comparison->first : 0),
                                             "peers", known(comparison->peers), "history",
                                             known(comparison->history), "judged",
                                             comparison->threshold != THRESHOLD_NONE &&
                                                 (comparison->peers || comparison->history)));
    return fields;
}

static json_t *describe_device(const CheckedDevice *checked)
{
    static const char *const STATES[] = {"healthy", "unchecked", "quarantined"};
    json_t *rates = json_array();
    for (guint i = 0; i < checked->rates->len; i++)
        json_array_append_new(rates, describe_rate(checked->rates->pdata[i]));
    const PlatformInfo *platform = checked->check->platform;
    return json_pack("{ss so ss so sb ss so sO so so sO? so}", "platform", platform->name, "id",
                     id_of(checked), "uuid", checked->device->uuid, "model",
                     json_text(checked->device->model), "simulated", platform->is_simulated,
                     "state", STATES[checked->state], "reason", json_text(checked->reason), "notes",
                     checked->notes, "log", json_text(checked->log_path), "memory_tested_bytes",
                     checked->tested_bytes ? json_integer(checked->tested_bytes) : json_null(),
                     "readings", checked->readings, "rates", rates);
}

/* Describes one rate across the devices of a model. The node's rate is the slowest device's,
 * because a job that spans the node goes at that pace. */
static json_t *describe_group(const HealthCheck *check, const GArray *group)
{
    static const char *const SHARED[] = {"name", "kind", "unit", "bytes", "dtype", "m", "n", "k"};
    const DeviceRate *members = (const void *)group->data, *slowest = members;
    g_autofree double *values = g_new(double, group->len);
    for (guint i = 0; i < group->len; i++) {
        values[i] = rate_value(members[i].rate);
        slowest = values[i] < rate_value(slowest->rate) ? &members[i] : slowest;
    }
    const CheckedDevice *first = checked_at(check->devices, 0);
    while (first->device->model_index != slowest->checked->device->model_index)
        first = checked_at(check->devices, first->index + 1);
    Summary node = statistics_summarise(values, group->len);
    json_t *fields =
        json_pack("{ss so so}", "platform", check->platform->name, "model",
                  json_text(slowest->checked->device->model), "first_device", id_of(first));
    for (size_t i = 0; i < G_N_ELEMENTS(SHARED); i++)
        json_object_set(fields, SHARED[i], json_object_get(slowest->rate->fields, SHARED[i]));
    json_object_update_new(fields, json_pack("{si sf so sf sf}", "devices", group->len, "slowest",
                                             node.least, "slowest_device", id_of(slowest->checked),
                                             "median", node.median, "spread",
                                             (node.most - node.least) / node.median));
    return fields;
}

void health_check_summarise(const HealthCheck *check)
{
    FOR_EACH_DEVICE (checked, check)
        json_array_append_new(json_object_get(check->report, "devices"), describe_device(checked));
    g_autoptr(GPtrArray) groups = rates_group(check);
    for (guint i = 0; i < groups->len; i++)
        json_array_append_new(json_object_get(check->report, "node"),
                              describe_group(check, groups->pdata[i]));
}
