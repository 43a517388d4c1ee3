#include "orchestrator/health/rates.h"

#include "base/clock.h"
#include "orchestrator/health/health.h"
#include "orchestrator/health/probes.h"
#include "orchestrator/state/rates.h"

double rate_value(const Rate *rate)
{
    return rate->comparison.second ? rate->comparison.second : rate->comparison.first;
}

static const char *name_of(const Rate *rate)
{
    return json_get_text(rate->fields, "name");
}

static bool needs_second_measurement(const Rate *rate)
{
    return rate->is_compared && rate_classify(&rate->comparison) == RATE_MEASURE_AGAIN;
}

bool rates_need_second_measurement(const CheckedDevice *checked)
{
    bool has_any = false;
    for (guint i = 0; checked_is_active(checked) && i < checked->rates->len; i++)
        has_any |= needs_second_measurement(checked->rates->pdata[i]);
    return has_any;
}

/* Returns the key of a rate's history. It names everything that changes the rate of a healthy
 * device: the driver, the library, the power limit, and ECC, which costs GDDR bandwidth. */
static char *describe_setting(const CheckedDevice *checked, const char *what, const char *library)
{
    const char *driver = json_get_text(checked->readings, "driver");
    return g_strdup_printf("%s; %s, %d units; driver %s; %s; %.0f W%s", what,
                           checked->device->model, checked->device->units,
                           driver ? driver : "unknown", library,
                           json_get_real(checked->readings, "watt_limit"),
                           json_get_real(checked->readings, "ecc") ? "; ECC" : "");
}

/* Takes ownership of the fields and the setting. */
static void record(CheckedDevice *checked, json_t *fields, char *setting, Threshold threshold,
                   double value)
{
    Rate new = {fields, setting, {.threshold = threshold, .first = value}};
    bool is_first = value > 0;
    for (guint i = 0; is_first && i < checked->rates->len; i++) {
        Rate *old = checked->rates->pdata[i];
        is_first = !g_str_equal(name_of(old), name_of(&new));
        if (!is_first && needs_second_measurement(old)) {
            old->comparison.second = value;
            json_object_update(old->fields, fields);
        }
    }
    if (is_first) {
        g_ptr_array_add(checked->rates, g_memdup2(&new, sizeof new));
    } else {
        json_decref(fields);
        g_free(setting);
    }
}

void rate_record_moves(CheckedDevice *checked, const char *kind, int64_t bytes, Threshold threshold)
{
    g_autofree char *size = g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s %s", kind, size);
    g_string_replace(name, ".0", "", 0);
    g_string_replace(name, "\u00a0", " ", 0);
    record(checked,
           json_pack("{ss ss ss sI}", "name", name->str, "kind", kind, "unit", "B/s", "bytes",
                     (json_int_t)bytes),
           describe_setting(checked, name->str, "no library"), threshold,
           json_get_real(device_benchmark_answer(checked), kind));
}

void rate_record_matmul(CheckedDevice *checked, const char *kind, Measurement *taken,
                        Threshold threshold)
{
    g_autoptr(json_t) conditions = g_steal_pointer(&taken->conditions);
    if (!taken->value)
        return;
    const Matmul *matmul = &checked->matmul;
    g_autofree char *name = g_strdup_printf("%s %s", PRECISION_NAMES[matmul->precision], kind);
    g_autofree char *shape = matmul_shape_name(matmul);
    /* The winner of the default search may differ from one check to the next, so its shape is left
     * out of the history's key. */
    const HealthSettings *health = checked->check->request->health;
    bool is_searched = health->level == LEVEL_SOAK && !shapes_are_chosen(&health->shapes);
    g_autofree char *what = g_strdup_printf("%s %s %s", LEVEL_NAMES[health->level], name,
                                            is_searched ? "at best" : shape);
    json_t *fields = json_pack("{ss ss ss}", "name", name, "kind", kind, "unit", "FLOP/s");
    json_object_update_new(fields, matmul_to_json(matmul));
    json_object_update(fields, conditions);
    if (threshold != THRESHOLD_NONE && rate_is_host_bound(matmul_flops(matmul), taken->value)) {
        health_check_note(checked->check,
                          "%s is so small that the host sets its pace, so it is not compared.",
                          shape);
        threshold = THRESHOLD_NONE;
    }
    if (json_is_false(json_object_get(fields, "steady")))
        checked_note(checked, "its %s rate did not become steady", name);
    record(checked, fields, describe_setting(checked, what, checked->library), threshold,
           taken->value);
}

GPtrArray *rates_group(const HealthCheck *check)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    FOR_EACH_DEVICE (checked, check) {
        for (guint k = 0; k < checked->rates->len; k++) {
            DeviceRate member = {checked, checked->rates->pdata[k]};
            char *key =
                g_strdup_printf("%d %s", checked->device->model_index, name_of(member.rate));
            GArray *group = g_hash_table_lookup(by_key, key);
            if (!group)
                g_ptr_array_add(groups, group = g_array_new(FALSE, FALSE, sizeof member));
            g_hash_table_insert(by_key, key, group);
            g_array_append_val(group, member);
        }
    }
    return groups;
}

/* Looks up the device's earlier rates. A device on probation that is checked alone must not pass
 * for lack of anything to be compared with, so it is compared with the stored rates of other
 * devices. */
static void consult_history(CheckedDevice *checked, Rate *rate)
{
    HealthCheck *check = checked->check;
    const char *uuid = checked->device->uuid;
    Comparison *comparison = &rate->comparison;
    GError *error = NULL;
    if (!check->quarantine || comparison->threshold == THRESHOLD_NONE)
        return;
    if (!check->request->health->forgets_rates)
        rates_find(&check->history, rate->setting, uuid, false, &comparison->history, &error);
    if (!error && checked->on_probation && !comparison->peers)
        rates_find(&check->history, rate->setting, uuid, true, &comparison->peers, &error);
    if (checked->was_slow && comparison->threshold == THRESHOLD_DEVICE && !comparison->peers &&
        !comparison->history && !check->request->health->forgets_rates)
        checked_skip(checked,
                     "its %s rate has nothing to be compared with; check it beside others of "
                     "its model, or accept its rates with --forget-rates",
                     name_of(rate));
    health_check_add_problem(check, error);
}

/* Gives each rate of the group its peers and its history. Returns whether any is low. */
static bool compare_group(const GArray *group)
{
    const DeviceRate *members = (const void *)group->data;
    if (members->rate->is_compared)
        return false;
    g_autofree double *rates = g_new(double, group->len), *peers = g_new(double, group->len);
    for (guint i = 0; i < group->len; i++)
        rates[i] = members[i].rate->comparison.first;
    rate_peer_medians(rates, group->len, peers);
    bool is_any_low = false;
    for (guint i = 0; i < group->len; i++) {
        Rate *rate = members[i].rate;
        rate->comparison.peers = peers[i];
        consult_history(members[i].checked, rate);
        rate->is_compared = true;
        is_any_low |= needs_second_measurement(rate) && checked_is_active(members[i].checked);
    }
    return is_any_low;
}

static void add_shortfall(GString *text, const Rate *rate, double value, double standard,
                          const char *whose)
{
    if (!rate_is_low(rate->comparison.threshold, value, standard))
        return;
    g_autofree char *figure = health_format_rate(standard, json_get_text(rate->fields, "unit"));
    g_string_append_printf(text, ", %.0f%% under %s %s", 100 * (1 - value / standard), whose,
                           figure);
}

static char *describe_low(const Rate *rate, double value)
{
    g_autofree char *figure = health_format_rate(value, json_get_text(rate->fields, "unit"));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s was %s", name_of(rate), figure);
    add_shortfall(text, rate, value, rate->comparison.peers, "its peers'");
    add_shortfall(text, rate, value, rate->comparison.history, "its own earlier");
    return g_string_free(text, FALSE);
}

static void report_if_low(CheckedDevice *checked, Rate *rate)
{
    RateClass class = rate_classify(&rate->comparison);
    if (rate->is_reported || class == RATE_NORMAL || !checked_is_active(checked))
        return;
    rate->is_reported = true;
    g_autofree char *finding =
        describe_low(rate, class == RATE_SLOW ? rate_value(rate) : rate->comparison.first);
    switch (class) {
    case RATE_NORMAL:
        break;
    case RATE_MEASURE_AGAIN:
        checked_skip(checked, "%s, and could not be measured again", finding);
        break;
    case RATE_RECOVERED:
        checked_note(checked, "%s, but not when it was measured again", finding);
        break;
    case RATE_INCONCLUSIVE:
        checked_note(checked, "%s; the slot or the host may be the cause", finding);
        break;
    case RATE_SLOW:
        if (checked_is_alone(checked, finding))
            checked_quarantine(checked, true, FOUND_SLOW "%s", finding);
        break;
    }
}

void rates_compare(HealthCheck *check, void (*measure_again)(HealthCheck *check, const void *data),
                   const void *data)
{
    g_autoptr(GPtrArray) groups = rates_group(check);
    bool is_any_low = false;
    for (guint i = 0; i < groups->len; i++)
        is_any_low |= compare_group(groups->pdata[i]);
    if (is_any_low)
        measure_again(check, data);
    FOR_EACH_DEVICE (checked, check) {
        for (guint k = 0; k < checked->rates->len; k++)
            report_if_low(checked, checked->rates->pdata[k]);
    }
}

static bool store(const HealthCheck *check, const CheckedDevice *checked, const Rate *rate,
                  GError **error)
{
    const char *uuid = checked->device->uuid;
    return rate->comparison.threshold == THRESHOLD_NONE ||
           ((!check->request->health->forgets_rates ||
             rates_forget(&check->history, rate->setting, uuid, error)) &&
            rates_add(&check->history, rate->setting, uuid, rate_value(rate), clock_unix_seconds(),
                      error));
}

void rates_store(HealthCheck *check)
{
    GError *error = NULL;
    if (!check->quarantine)
        return;
    bool began = database_execute(&check->history, "BEGIN IMMEDIATE", &error), ok = began;
    FOR_EACH_DEVICE (checked, check) {
        for (guint k = 0; ok && checked_is_active(checked) && k < checked->rates->len; k++)
            ok = store(check, checked, checked->rates->pdata[k], &error);
    }
    if (began && !(ok && database_execute(&check->history, "COMMIT", &error)))
        database_execute(&check->history, "ROLLBACK", NULL);
    health_check_add_problem(check, error);
}
