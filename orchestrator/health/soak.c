/* `--level soak`: the best shapes are found on one device of each model, and then measured on each
 * device in turn while all the others run a load. */
#include "base/clock.h"
#include "orchestrator/health/levels.h"
#include "orchestrator/health/rates.h"
#include "orchestrator/health/search.h"

#include <string.h>

enum { CHECKED_WINDOWS = 15 };

/* The steps of the search follow each other with no rest, so the clocks need no time to settle. */
static const Steadiness SEARCH_STEADINESS = {.blocks = 2, .most_blocks = 2};
static const Steadiness STEADINESS = {
    .settling_blocks = 2, .blocks = 3, .most_blocks = 20, .tolerance = 0.015};

/* The shapes that the search chose for one model. */
typedef struct {
    bool is_found;
    Candidate burst, sustained;
} Winners;

static void try_candidate(CheckedDevice *checked, ShapeSearch *search, SearchStep step,
                          const Candidate *candidate)
{
    const GPtrArray alone = {(void **)&checked, 1};
    bool sustains = step == SEARCH_WARM_UP || step == SEARCH_SUSTAIN;
    measure_prepare(checked, &candidate->matmul, sustains ? candidate->algorithm : -1,
                    step == SEARCH_BURST);
    health_check_wait(checked->check);
    int algorithm = (int)json_get_int(device_benchmark_answer(checked), "algorithm");
    Measurement taken = {json_get_real(device_benchmark_answer(checked), "rate")};
    if (taken.value && step == SEARCH_BURST)
        measure_bursts(&alone, &taken);
    else if (taken.value && sustains)
        measure_sustained(&alone, &SEARCH_STEADINESS, &taken);
    json_decref(taken.conditions);
    if (checked_is_active(checked))
        shape_search_record(search, taken.value, algorithm);
}

static json_t *describe_leader(const Candidate *leader, double rate)
{
    json_t *fields = matmul_to_json(&leader->matmul);
    json_object_set_new(fields, "value", rate ? json_real(rate) : json_null());
    return fields;
}

/* Adds the search to the report, even if it was cut short. */
static void report_search(const CheckedDevice *checked, const ShapeSearch *search, int64_t ms)
{
    const Candidate *burst = shape_search_best_burst(search),
                    *sustained = shape_search_best_sustained(search);
    g_autofree char *id = g_strdup_printf("%d", checked->device->id);
    json_array_append_new(
        json_object_get(checked->check->report, "searches"),
        json_pack("{ss ss sb si si sf so so}", "platform", checked->check->platform->name, "device",
                  id, "finished", checked_is_active(checked), "shapes",
                  shape_search_count(search, true), "unsupported",
                  shape_search_count(search, false), "seconds", (double)ms / 1000, "burst",
                  describe_leader(burst, burst->burst ? burst->burst : burst->scouted), "sustained",
                  describe_leader(sustained, sustained->sustained)));
}

static void search_on(CheckedDevice *checked, Precision precision, Winners *winners)
{
    HealthCheck *check = checked->check;
    g_autoptr(ShapeSearch) search =
        shape_search_new(&check->request->health->shapes, checked->scale, precision);
    int64_t started_ms = clock_now_ms();
    const Candidate *candidate = NULL;
    checked_announce(check, "searching for the best %s shapes on device %d",
                     PRECISION_NAMES[precision], checked->device->id);
    checked_begin_measurement(checked);
    for (SearchStep step; checked_is_active(checked) &&
                          (step = shape_search_next(search, clock_now_ms() - started_ms,
                                                    &candidate)) != SEARCH_DONE;)
        try_candidate(checked, search, step, candidate);
    if (shape_search_best_burst(search))
        report_search(checked, search, clock_now_ms() - started_ms);
    else if (checked_is_active(checked))
        checked_skip(checked, "no %s shape can run: %s", PRECISION_NAMES[precision],
                     checked->answer.message);
    if (checked_is_active(checked))
        *winners =
            (Winners){true, *shape_search_best_burst(search), *shape_search_best_sustained(search)};
}

static void prepare_all(HealthCheck *check, const Winners *by_model, bool for_bursts)
{
    FOR_EACH_DEVICE (checked, check) {
        const Winners *winners = &by_model[checked->device->model_index];
        const Candidate *winner = for_bursts ? &winners->burst : &winners->sustained;
        checked_begin_measurement(checked);
        measure_prepare(checked, &winner->matmul, winner->algorithm, true);
    }
    health_check_wait(check);
    FOR_EACH_DEVICE (checked, check)
        if (checked_is_active(checked) && !device_benchmark_answer(checked))
            checked_skip(checked, "%s: %s", checked->doing, checked->answer.message);
}

/* Measures one device while the others run their load, and then puts it back under load. */
static void take_turn(CheckedDevice *checked)
{
    HealthCheck *check = checked->check;
    const GPtrArray alone = {(void **)&checked, 1};
    Measurement taken;
    checked_announce(check, "measuring device %d", checked->device->id);
    checked_begin_measurement(checked);
    measure_sustained(&alone, &STEADINESS, &taken);
    json_object_set_new(taken.conditions, "loaded_siblings", json_integer(check->loaded));
    rate_record_matmul(checked, "sustained", &taken, THRESHOLD_DEVICE);
    device_benchmark_ask_all(&alone, "load", NULL);
}

static void say_who_sat_idle(HealthCheck *check)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    FOR_EACH_DEVICE (checked, check)
        if (!checked->is_loaded)
            g_string_append_printf(ids, "%s%d", ids->len ? ", " : "", checked->device->id);
    if (ids->len && check->loaded && !check->loop->stop_reason)
        health_check_note(check,
                          "%s %s %s sat idle for some or all of the others' turns, whose rates may "
                          "be higher than on a loaded node.",
                          check->platform->name, strchr(ids->str, ',') ? "devices" : "device",
                          ids->str);
}

static void take_turns(HealthCheck *check, const void *is_again)
{
    device_benchmark_ask_all(check->devices, "load", NULL);
    /* A second measurement skips --duration, because the devices are hot already. */
    int64_t duration_ms = is_again ? 0 : check->request->health->duration_ms;
    int64_t until_ms = clock_now_ms() + duration_ms;
    if (duration_ms)
        checked_announce(check, "running the load for %g s", (double)duration_ms / 1000);
    while (check->loaded && clock_now_ms() < until_ms && !check->loop->stop_reason)
        loop_wait(check->loop, until_ms);
    FOR_EACH_DEVICE (checked, check)
        if (is_again ? rates_need_second_measurement(checked) : checked_is_active(checked))
            take_turn(checked);
    say_who_sat_idle(check);
    measure_under_load(check->devices, is_again ? 1 : CHECKED_WINDOWS);
}

static void soak(HealthCheck *check, Precision precision)
{
    g_autofree Winners *by_model = g_new0(Winners, check->devices->len);
    FOR_EACH_DEVICE (checked, check)
        if (checked_is_active(checked) && !by_model[checked->device->model_index].is_found)
            search_on(checked, precision, &by_model[checked->device->model_index]);
    /* Bursts draw little power on average, so all devices can be measured at once. */
    g_autofree Measurement *each = g_new(Measurement, check->devices->len);
    prepare_all(check, by_model, true);
    measure_bursts(check->devices, each);
    FOR_EACH_DEVICE (checked, check)
        rate_record_matmul(checked, "burst", &each[checked->index], THRESHOLD_NONE);
    prepare_all(check, by_model, false);
    take_turns(check, NULL);
    rates_compare(check, take_turns, "again");
}

static void say_who_is_left_out(HealthCheck *check)
{
    int on_host = 0;
    FOR_EACH_DEVICE (checked, check)
        on_host = MAX(on_host, (int)json_get_real(checked->readings, "host_devices"));
    if (on_host > (int)check->devices->len)
        health_check_note(check,
                          "%d of the host's %d GPUs ran no load, being outside the mask or not "
                          "selected; the rates may be higher than on a loaded node.",
                          on_host - (int)check->devices->len, on_host);
}

void health_check_soak(HealthCheck *check)
{
    say_who_is_left_out(check);
    for (int i = 0; i < PRECISION_COUNT; i++)
        if (health_check_tests(check, (Precision)i))
            soak(check, (Precision)i);
}
