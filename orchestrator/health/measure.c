#include "orchestrator/health/measure.h"

#include "base/statistics.h"

#include <math.h>

enum { BURSTS = 7 };

void measure_prepare(CheckedDevice *checked, const Matmul *matmul, int algorithm, bool is_final)
{
    json_t *fields = matmul_to_json(matmul);
    json_object_set_new(fields, "is_final", json_boolean(is_final));
    if (algorithm >= 0)
        json_object_set_new(fields, "algorithm", json_integer(algorithm));
    checked->matmul = *matmul;
    device_benchmark_ask(checked, "prepare", fields);
}

/* One device's rates over time, and the sensor readings that were taken with each. */
typedef struct {
    GArray *windows;
    json_t *readings;
} Series;

static Series *series_new(guint count)
{
    Series *all = g_new(Series, count);
    for (guint i = 0; i < count; i++)
        all[i] = (Series){g_array_new(FALSE, FALSE, sizeof(Window)), json_array()};
    return all;
}

static void series_free(Series *all, guint count)
{
    for (guint i = 0; i < count; i++) {
        g_array_unref(all[i].windows);
        json_decref(all[i].readings);
    }
    g_free(all);
}

static void take_round(const GPtrArray *devices, const char *request, Series *all)
{
    for (guint i = 0; i < devices->len; i++) {
        device_benchmark_ask(checked_at(devices, i), request, NULL);
        checked_read(checked_at(devices, i));
    }
    for (guint i = 0; i < devices->len; i++) {
        CheckedDevice *checked = checked_at(devices, i);
        health_check_wait(checked->check);
        if (json_get_real(checked->readings, "processes") > 1)
            checked_skip(checked, "another process began to use it");
        Window window = {json_get_real(device_benchmark_answer(checked), "rate"),
                         json_get_real(checked->readings, "mhz")};
        g_array_append_val(all[i].windows, window);
        json_array_append(all[i].readings, checked->readings);
    }
}

static json_t *mean_of(const json_t *readings, size_t first, const char *name)
{
    double sum = 0, count = 0;
    for (size_t i = first; i < json_array_size(readings); i++) {
        const json_t *value = json_object_get(json_array_get(readings, i), name);
        sum += json_number_value(value);
        count += value != NULL;
    }
    return count ? json_integer(lround(sum / count)) : json_null();
}

/* Returns every throttle reason that appears in the readings from `first` on. */
static json_t *throttles_of(const json_t *readings, size_t first)
{
    json_t *seen = json_null();
    for (size_t i = first; i < json_array_size(readings); i++) {
        const json_t *names = json_object_get(json_array_get(readings, i), "throttles");
        seen = names && json_is_null(seen) ? json_array() : seen;
        for (size_t k = 0; k < json_array_size(names); k++)
            health_add_once(seen, json_string_value(json_array_get(names, k)));
    }
    return seen;
}

static json_t *describe_conditions(const json_t *readings, size_t first)
{
    return json_pack("{so so so so}", "watts", mean_of(readings, first, "watts"), "mhz",
                     mean_of(readings, first, "mhz"), "celsius",
                     mean_of(readings, first, "celsius"), "throttles",
                     throttles_of(readings, first));
}

/* A burst is too short for the sensors, which show only the clock that it started from. */
void measure_bursts(const GPtrArray *devices, Measurement *each)
{
    Series *all = series_new(devices->len);
    for (int burst = 0; burst < BURSTS; burst++)
        take_round(devices, "burst", all);
    for (guint i = 0; i < devices->len; i++) {
        double rates[BURSTS];
        for (int burst = 0; burst < BURSTS; burst++)
            rates[burst] = g_array_index(all[i].windows, Window, burst).rate;
        each[i] = (Measurement){checked_is_active(checked_at(devices, i))
                                    ? statistics_summarise(rates, BURSTS).median
                                    : 0,
                                json_pack("{so}", "mhz", mean_of(all[i].readings, 1, "mhz"))};
    }
    series_free(all, devices->len);
}

/* Devices whose rate is known keep working until all are, so that the load on the node stays the
 * same. */
void measure_sustained(const GPtrArray *devices, const Steadiness *steadiness, Measurement *each)
{
    Series *all = series_new(devices->len);
    for (guint i = 0; i < devices->len; i++)
        each[i] = (Measurement){0};
    for (bool goes_on = true; goes_on;) {
        take_round(devices, "window", all);
        goes_on = false;
        for (guint i = 0; i < devices->len; i++) {
            if (each[i].value || !checked_is_active(checked_at(devices, i)))
                continue;
            Plateau plateau = rate_find_plateau((const void *)all[i].windows->data,
                                                all[i].windows->len, steadiness);
            goes_on |= !plateau.is_done;
            if (!plateau.is_done)
                continue;
            each[i] =
                (Measurement){plateau.rate, describe_conditions(all[i].readings, plateau.first)};
            json_object_set_new(each[i].conditions, "steady", json_boolean(plateau.is_steady));
        }
    }
    series_free(all, devices->len);
}

void measure_under_load(const GPtrArray *devices, int windows)
{
    for (int i = 0; i < windows; i++)
        device_benchmark_ask_all(devices, "window", json_pack("{sb}", "checks_all", true));
}
