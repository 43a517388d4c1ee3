/* The measurements of a matmul. */
#include "base/statistics.h"
#include "orchestrator/health/checkup.h"

#include <math.h>

enum { BURSTS = 7 };

void measure_prepare(Subject *subject, const Matmul *matmul, int algorithm, bool is_final)
{
    json_t *fields = matmul_to_json(matmul);
    json_object_set_new(fields, "is_final", json_boolean(is_final));
    if (algorithm >= 0)
        json_object_set_new(fields, "algorithm", json_integer(algorithm));
    subject->matmul = *matmul;
    gauge_ask(subject, "prepare", fields);
}

/* What one subject gave, and its readings at the same moments. */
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

static void take_round(const GPtrArray *subjects, const char *request, Series *all)
{
    for (guint i = 0; i < subjects->len; i++) {
        gauge_ask(subject_at(subjects, i), request, NULL);
        subject_read(subject_at(subjects, i));
    }
    for (guint i = 0; i < subjects->len; i++) {
        Subject *subject = subject_at(subjects, i);
        checkup_wait(subject->checkup);
        if (json_get_real(subject->readings, "processes") > 1)
            subject_excuse(subject, "another process began to use it");
        Window window = {json_get_real(gauge_answer(subject), "rate"),
                         json_get_real(subject->readings, "mhz")};
        g_array_append_val(all[i].windows, window);
        json_array_append(all[i].readings, subject->readings);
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

/* Every one that was seen. */
static json_t *throttles_of(const json_t *readings, size_t first)
{
    json_t *seen = json_null();
    for (size_t i = first; i < json_array_size(readings); i++) {
        const json_t *names = json_object_get(json_array_get(readings, i), "throttles");
        seen = names && json_is_null(seen) ? json_array() : seen;
        for (size_t k = 0; k < json_array_size(names); k++)
            checkup_add_once(seen, json_string_value(json_array_get(names, k)));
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
void measure_bursts(const GPtrArray *subjects, Measurement *each)
{
    Series *all = series_new(subjects->len);
    for (int burst = 0; burst < BURSTS; burst++)
        take_round(subjects, "burst", all);
    for (guint i = 0; i < subjects->len; i++) {
        double rates[BURSTS];
        for (int burst = 0; burst < BURSTS; burst++)
            rates[burst] = g_array_index(all[i].windows, Window, burst).rate;
        each[i] = (Measurement){
            subject_is_in(subject_at(subjects, i)) ? statistics_summarise(rates, BURSTS).median : 0,
            json_pack("{so}", "mhz", mean_of(all[i].readings, 1, "mhz"))};
    }
    series_free(all, subjects->len);
}

/* Those that are done keep working until all are, so that the load on the node stays the same. */
void measure_sustained(const GPtrArray *subjects, const Steadiness *steadiness, Measurement *each)
{
    Series *all = series_new(subjects->len);
    for (guint i = 0; i < subjects->len; i++)
        each[i] = (Measurement){0};
    for (bool goes_on = true; goes_on;) {
        take_round(subjects, "window", all);
        goes_on = false;
        for (guint i = 0; i < subjects->len; i++) {
            if (each[i].value || !subject_is_in(subject_at(subjects, i)))
                continue;
            Plateau plateau =
                judge_plateau((const void *)all[i].windows->data, all[i].windows->len, steadiness);
            goes_on |= !plateau.is_done;
            if (!plateau.is_done)
                continue;
            each[i] =
                (Measurement){plateau.rate, describe_conditions(all[i].readings, plateau.first)};
            json_object_set_new(each[i].conditions, "steady", json_boolean(plateau.is_steady));
        }
    }
    series_free(all, subjects->len);
}

void measure_under_load(const GPtrArray *subjects, int windows)
{
    for (int i = 0; i < windows; i++)
        gauges_ask(subjects, "window", json_pack("{sb}", "checks_all", true));
}
