#include "orchestrator/kinds/command/metrics.h"

#include "base/json.h"
#include "orchestrator/project/fields.h"

#include <math.h>
#include <string.h>

/* Far less than Jansson reads, since the journal nests the object deeper still. */
enum { MAX_DEPTH = 32 };

static void limit_clear(void *data)
{
    MetricLimit *limit = data;
    g_free(limit->name);
    g_free(limit->where);
}

static double read_bound(Document *document, const Node *node, double usual)
{
    return node ? number_real(field_number(document, node, NULL)) : usual;
}

GArray *metrics_read_limits(Document *document, const Node *map)
{
    static const char *const KEYS[] = {"min", "max", NULL};
    static GArray *none;
    if (g_once_init_enter(&none))
        g_once_init_leave(&none, g_array_new(FALSE, FALSE, sizeof(MetricLimit)));
    if (!map)
        return g_array_ref(none);
    GArray *limits = g_array_new(FALSE, FALSE, sizeof(MetricLimit));
    g_array_set_clear_func(limits, limit_clear);
    for (guint i = 0; i < field_map_size(document, map, "{tflops: {min: 600}}"); i++) {
        const Node *key = field_key(map, i), *bounds = field_value(map, i);
        field_check_keys(document, bounds, KEYS, "{min: 1, max: 2}");
        for (guint k = 0; k < field_map_size(document, bounds, ""); k++)
            if (field_value(bounds, k)->kind == NODE_NULL)
                document_fail(document, key, "a bound of '%s' needs a number; give one", key->text);
        MetricLimit limit = {g_strdup(key->text), document_place(document, key),
                             read_bound(document, field(bounds, "min"), -INFINITY),
                             read_bound(document, field(bounds, "max"), INFINITY)};
        if (limit.min > limit.max)
            document_fail(document, key, "the `min` of '%s' is above its `max`; swap them",
                          limit.name);
        g_array_append_val(limits, limit);
    }
    return limits;
}

static bool is_deeper_than(json_t *value, int depth)
{
    bool is_deeper = depth == 0 && (json_is_object(value) || json_is_array(value));
    for (size_t i = 0; !is_deeper && i < json_array_size(value); i++)
        is_deeper = is_deeper_than(json_array_get(value, i), depth - 1);
    for (void *at = json_object_iter(value); at && !is_deeper;
         at = json_object_iter_next(value, at))
        is_deeper = is_deeper_than(json_object_iter_value(at), depth - 1);
    return is_deeper;
}

static json_t *parse(const GString *written, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) metrics =
        json_loadb(written->str, written->len, JSON_REJECT_DUPLICATES | JSON_DECODE_ANY, &problem);
    if (written->len > METRICS_MAX_BYTES)
        error_set(error, "are over 1 MiB; write fewer");
    else if (!metrics)
        error_set(error, "are not valid JSON: line %d: %s; write one object, with finite numbers",
                  problem.line, problem.text);
    else if (!json_is_object(metrics))
        error_set(error, "are not a JSON object; write one such as {\"tflops\": 612.5}");
    else if (is_deeper_than(metrics, MAX_DEPTH))
        error_set(error, "are nested more than %d deep; flatten them", MAX_DEPTH);
    else
        return g_steal_pointer(&metrics);
    return NULL;
}

/* A key may itself hold dots. */
static const json_t *find(const json_t *object, const char *name)
{
    const json_t *value = json_object_get(object, name);
    for (const char *dot = name; object && !value && (dot = strchr(dot, '.')); dot++) {
        g_autofree char *outer = g_strndup(name, (size_t)(dot - name));
        value = find(json_object_get(object, outer), dot + 1);
    }
    return value;
}

static char *describe_breach(const MetricLimit *limit, const json_t *value)
{
    double number = json_number_value(value);
    if (!value)
        return g_strdup("was not reported; write it to CORDON_METRICS_FD, or remove its limit");
    if (!json_is_number(value))
        return g_strdup("is not a number, so its limit cannot be checked");
    if (number < limit->min)
        return g_strdup_printf("is %.15g, below its min of %.15g", number, limit->min);
    if (number > limit->max)
        return g_strdup_printf("is %.15g, above its max of %.15g", number, limit->max);
    return NULL;
}

void metrics_judge(const GArray *limits, const char *where, const GString *written, Result *result)
{
    g_autoptr(GError) error = NULL;
    result->metrics = written->len ? parse(written, &error) : NULL;
    /* A command that skips need not report anything, but what it does report must be in bounds. */
    bool is_skip = result->outcome == OUTCOME_SKIP;
    if (result->outcome != OUTCOME_PASS && !is_skip)
        return;
    if (error) {
        result_set(result, OUTCOME_MISMATCH, "%s: the command's metrics %s", where, error->message);
        return;
    }
    for (guint i = 0; i < limits->len; i++) {
        const MetricLimit *limit = &g_array_index(limits, MetricLimit, i);
        const json_t *value = find(result->metrics, limit->name);
        g_autofree char *breach =
            is_skip && !json_is_number(value) ? NULL : describe_breach(limit, value);
        if (breach && result->outcome != OUTCOME_MISMATCH)
            result_set(result, OUTCOME_MISMATCH, "%s: the metric '%s' %s", limit->where,
                       limit->name, breach);
        else if (breach && value) /* A metric that is out of bounds is also named after a failure,
                                     because a command often gives up at its first bad figure. */
            result_add_detail(result, "%s: the metric '%s' %s", limit->where, limit->name, breach);
    }
}
