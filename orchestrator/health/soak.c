/* `--level soak`: the best shapes are found on one device of each model, and then measured on each
 * device in turn while all the others run a load. */
#include "base/clock.h"
#include "orchestrator/health/checkup.h"
#include "orchestrator/health/search.h"

#include <string.h>

enum { CHECKED_WINDOWS = 15 };

/* A trial follows another with no rest between, so it has nothing to settle. */
static const Steadiness TRIAL = {.blocks = 2, .most_blocks = 2};
static const Steadiness STEADINESS = {
    .settling_blocks = 2, .blocks = 3, .most_blocks = 20, .tolerance = 0.015};

typedef struct {
    bool is_found;
    Candidate burst, sustained;
} Winners;

static GPtrArray *only(Subject *subject)
{
    GPtrArray *subjects = g_ptr_array_new();
    g_ptr_array_add(subjects, subject);
    return subjects;
}

static void try_candidate(Subject *subject, ShapeSearch *search, Trial trial,
                          const Candidate *candidate)
{
    g_autoptr(GPtrArray) alone = only(subject);
    bool sustains = trial == TRIAL_WARM_UP || trial == TRIAL_SUSTAIN;
    measure_prepare(subject, &candidate->matmul, sustains ? candidate->algorithm : -1,
                    trial == TRIAL_BURST);
    checkup_wait(subject->checkup);
    int algorithm = (int)json_get_int(gauge_answer(subject), "algorithm");
    Measurement taken = {json_get_real(gauge_answer(subject), "rate")};
    if (taken.value && trial == TRIAL_BURST)
        measure_bursts(alone, &taken);
    else if (taken.value && sustains)
        measure_sustained(alone, &TRIAL, &taken);
    json_decref(taken.conditions);
    if (subject_is_in(subject))
        shape_search_record(search, taken.value, algorithm);
}

static json_t *describe_leader(const Candidate *leader, double rate)
{
    json_t *fields = matmul_to_json(&leader->matmul);
    json_object_set_new(fields, "value", rate ? json_real(rate) : json_null());
    return fields;
}

/* One that is cut short is reported too. */
static void report_search(const Subject *subject, const ShapeSearch *search, int64_t ms)
{
    const Candidate *burst = shape_search_best_burst(search),
                    *sustained = shape_search_best_sustained(search);
    g_autofree char *id = g_strdup_printf("%d", subject->device->id);
    json_array_append_new(
        json_object_get(subject->checkup->report, "searches"),
        json_pack("{ss ss sb si si sf so so}", "platform", subject->checkup->platform->name,
                  "device", id, "finished", subject_is_in(subject), "shapes",
                  shape_search_count(search, true), "unsupported",
                  shape_search_count(search, false), "seconds", (double)ms / 1000, "burst",
                  describe_leader(burst, burst->burst ? burst->burst : burst->scouted), "sustained",
                  describe_leader(sustained, sustained->sustained)));
}

static void search_on(Subject *subject, Precision precision, Winners *winners)
{
    Checkup *checkup = subject->checkup;
    g_autoptr(ShapeSearch) search =
        shape_search_new(&checkup->request->health->shapes, subject->scale, precision);
    int64_t started_ms = clock_now_ms();
    const Candidate *candidate = NULL;
    checkup_say(checkup, "searching for the best %s shapes on device %d",
                PRECISION_NAMES[precision], subject->device->id);
    subject_begin_measurement(subject);
    for (Trial trial;
         subject_is_in(subject) && (trial = shape_search_next(search, clock_now_ms() - started_ms,
                                                              &candidate)) != TRIAL_NONE;)
        try_candidate(subject, search, trial, candidate);
    if (shape_search_best_burst(search))
        report_search(subject, search, clock_now_ms() - started_ms);
    else if (subject_is_in(subject))
        subject_excuse(subject, "no %s shape can run: %s", PRECISION_NAMES[precision],
                       subject->answer.message);
    if (subject_is_in(subject))
        *winners =
            (Winners){true, *shape_search_best_burst(search), *shape_search_best_sustained(search)};
}

static void prepare_all(Checkup *checkup, const Winners *by_model, bool for_bursts)
{
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        const Winners *winners = &by_model[subject->model];
        const Candidate *winner = for_bursts ? &winners->burst : &winners->sustained;
        subject_begin_measurement(subject);
        measure_prepare(subject, &winner->matmul, winner->algorithm, true);
    }
    checkup_wait(checkup);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        if (subject_is_in(subject) && !gauge_answer(subject))
            subject_excuse(subject, "%s: %s", subject->doing, subject->answer.message);
    }
}

static bool is_usual_search(const Checkup *checkup)
{
    return !shapes_are_chosen(&checkup->request->health->shapes);
}

static void take_turn(Subject *subject)
{
    Checkup *checkup = subject->checkup;
    g_autoptr(GPtrArray) alone = only(subject);
    Measurement taken;
    checkup_say(checkup, "measuring device %d", subject->device->id);
    subject_begin_measurement(subject);
    measure_sustained(alone, &STEADINESS, &taken);
    json_object_set_new(taken.conditions, "loaded_siblings", json_integer(checkup->loaded));
    rate_record_matmul(subject, "sustained", &taken, BAR_DEVICE, is_usual_search(checkup));
    gauges_ask(alone, "load", NULL);
}

static void say_who_sat_idle(Checkup *checkup)
{
    g_autoptr(GString) ids = g_string_new(NULL);
    for (guint i = 0; i < checkup->subjects->len; i++)
        if (!subject_at(checkup->subjects, i)->is_loaded)
            g_string_append_printf(ids, "%s%d", ids->len ? ", " : "",
                                   subject_at(checkup->subjects, i)->device->id);
    if (ids->len && checkup->loaded && !checkup->loop->stop_reason)
        checkup_note(checkup,
                     "%s %s %s sat idle for some or all of the others' turns, whose rates may "
                     "be higher than on a loaded node.",
                     checkup->platform->name, strchr(ids->str, ',') ? "devices" : "device",
                     ids->str);
}

static void take_turns(Checkup *checkup, const void *is_again)
{
    gauges_ask(checkup->subjects, "load", NULL);
    /* The second time they are hot already. */
    int64_t duration_ms = is_again ? 0 : checkup->request->health->duration_ms;
    int64_t until_ms = clock_now_ms() + duration_ms;
    if (duration_ms)
        checkup_say(checkup, "running the load for %g s", (double)duration_ms / 1000);
    while (checkup->loaded && clock_now_ms() < until_ms && !checkup->loop->stop_reason)
        loop_wait(checkup->loop, until_ms);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        if (is_again ? subject_is_suspect(subject) : subject_is_in(subject))
            take_turn(subject);
    }
    say_who_sat_idle(checkup);
    measure_under_load(checkup->subjects, is_again ? 1 : CHECKED_WINDOWS);
}

static void soak(Checkup *checkup, Precision precision)
{
    GPtrArray *subjects = checkup->subjects;
    g_autofree Winners *by_model = g_new0(Winners, subjects->len);
    for (guint i = 0; i < subjects->len; i++) {
        Subject *subject = subject_at(subjects, i);
        if (subject_is_in(subject) && !by_model[subject->model].is_found)
            search_on(subject, precision, &by_model[subject->model]);
    }
    /* Bursts draw little power on the whole, so all can have them at once. */
    g_autofree Measurement *each = g_new(Measurement, subjects->len);
    prepare_all(checkup, by_model, true);
    measure_bursts(subjects, each);
    for (guint i = 0; i < subjects->len; i++)
        rate_record_matmul(subject_at(subjects, i), "burst", &each[i], BAR_NONE,
                           is_usual_search(checkup));
    prepare_all(checkup, by_model, false);
    take_turns(checkup, NULL);
    checkup_judge(checkup, take_turns, "again");
}

static void say_who_is_left_out(Checkup *checkup)
{
    int on_host = 0;
    for (guint i = 0; i < checkup->subjects->len; i++)
        on_host = MAX(on_host, (int)json_get_real(subject_at(checkup->subjects, i)->readings,
                                                  "host_devices"));
    if (on_host > (int)checkup->subjects->len)
        checkup_note(checkup,
                     "%d of the host's %d GPUs ran no load, being outside the mask or not "
                     "selected; the rates may be higher than on a loaded node.",
                     on_host - (int)checkup->subjects->len, on_host);
}

void checkup_soak(Checkup *checkup)
{
    say_who_is_left_out(checkup);
    for (int i = 0; i < PRECISION_COUNT; i++)
        if (checkup_tests(checkup, (Precision)i))
            soak(checkup, (Precision)i);
}
