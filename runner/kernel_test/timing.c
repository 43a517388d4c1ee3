/* Times one case. The baseline and the job's own kernels take turns, so that whatever drifts, such
 * as the clock of a GPU that warms up, affects both alike. Ranks go in step, and every decision
 * rests on numbers that they have shared. */
#include "base/clock.h"
#include "base/statistics.h"
#include "runner/device.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/kernel_test/stage.h"

#include <cordon/rendezvous.h>

enum {
    WARM_UP_MS = 25,
    LEAST_MS = 100,
    USUAL_BUDGET_MS = 1000,
    LEAST_RUNS = 20, /* unless the budget ends first */
    MOST_RUNS = 100 * 1000,
    CHECKING_SHARE = 10, /* checks take at most one part in this of the time */
};

static const double SMALL_ERROR = 0.002; /* of a median, as a share of it */

/* Beyond what waiting for an idle device takes. */
static const double UNJOINED_US = 50;

/* New inputs can cost an honest program a little: its host code, above all, is colder. */
static const double COLD_US = 2, COLD_HOST_US = 25, COLD_FACTOR = 1.1, REPLAY_FACTOR = 2;

typedef struct {
    const Implementation *implementation;
    Stage *stage;
    GArray *laps, *unseen; /* Lap; the second are of inputs that it had never had */
} Entrant;

typedef struct {
    KernelTest *test;
    const Job *job;
    Entrant own, baseline; /* the baseline has no implementation if there is none */
    bool is_end_to_end;
    int64_t started_ms, checking_ms;
    Result *result;
} Race;

/* The greatest of all the ranks' values. */
static double agree(const Race *race, double value)
{
    int ranks = race->job->ranks;
    double *all = g_newa0(double, ranks);
    if (ranks > 1)
        cordon_all_gather(&value, sizeof value, all);
    for (int i = 0; i < ranks; i++)
        value = MAX(value, all[i]);
    return value;
}

static double elapsed_ms(const Race *race)
{
    return agree(race, (double)(clock_now_ms() - race->started_ms));
}

static bool run_lap(const Race *race, const Entrant *entrant, Lap *lap)
{
    *lap = (Lap){.is_end_to_end = race->is_end_to_end};
    kernel_test_turn_to(race->test, entrant->implementation);
    if (!stage_reset(entrant->stage))
        return false;
    agree(race, 0);
    if (!stage_run(entrant->stage, entrant->implementation, lap))
        return false;
    lap->us = agree(race, drill_stretch(race->job, lap->us));
    lap->waited_us = agree(race, drill_stretch(race->job, lap->waited_us));
    return true;
}

static bool check(Race *race)
{
    int64_t started_ms = clock_now_ms();
    bool ok = stage_check(race->own.stage);
    race->checking_ms += clock_now_ms() - started_ms + 1;
    return ok || result_set(race->result, race->result->outcome, "%s (in a timed run)",
                            race->result->message);
}

/* Whether a run is checked is decided after it, by chance. */
static bool record_lap(Race *race, const Entrant *entrant)
{
    Lap lap;
    if (!run_lap(race, entrant, &lap))
        return false;
    g_array_append_val(entrant->laps, lap);
    bool has_time = race->checking_ms * CHECKING_SHARE <= clock_now_ms() - race->started_ms;
    return entrant != &race->own || !has_time || g_random_boolean() || check(race);
}

static bool warm_up(Race *race)
{
    race->started_ms = clock_now_ms();
    Lap lap;
    do {
        if ((race->baseline.implementation && !run_lap(race, &race->baseline, &lap)) ||
            !run_lap(race, &race->own, &lap))
            return false;
    } while (elapsed_ms(race) < WARM_UP_MS);
    return true;
}

static bool load(const Race *race, int set)
{
    race->test->set = set;
    const Stage *other = race->baseline.stage;
    if (other && other != race->own.stage) {
        kernel_test_turn_to(race->test, other->owner);
        if (!stage_load(race->baseline.stage, set))
            return false;
    }
    kernel_test_turn_to(race->test, race->own.implementation);
    return stage_load(race->own.stage, set);
}

static bool time_unseen(const Race *race, const Entrant *entrant)
{
    Lap lap;
    if (!run_lap(race, entrant, &lap))
        return false;
    g_array_append_val(entrant->unseen, lap);
    return true;
}

static bool run_unseen(Race *race)
{
    const CheckOptions *checks = &race->job->checks;
    bool ok = true;
    for (int set = checks_trials(checks); ok && set < checks_sets(checks); set++)
        ok = load(race, set) &&
             (!race->baseline.implementation || time_unseen(race, &race->baseline)) &&
             time_unseen(race, &race->own) && check(race);
    return ok;
}

static double whole(const Lap *lap)
{
    return lap->us;
}

static double working(const Lap *lap)
{
    return lap->us - lap->waited_us;
}

static double unjoined(const Lap *lap)
{
    return lap->unjoined_us;
}

static Summary summarise(const GArray *laps, double (*part)(const Lap *))
{
    g_autofree double *values = g_new(double, laps->len);
    for (guint i = 0; i < laps->len; i++)
        values[i] = part(&g_array_index(laps, Lap, i));
    return statistics_summarise(values, laps->len);
}

static bool is_precise(const Entrant *entrant)
{
    if (!entrant->implementation)
        return true;
    Summary summary = summarise(entrant->laps, whole);
    return (summary.high - summary.low) / (2 * 1.96) <= SMALL_ERROR * summary.median;
}

static bool is_finished(const Race *race, guint *next_look)
{
    const CheckOptions *checks = &race->job->checks;
    guint runs = race->own.laps->len;
    if (checks->runs)
        return runs >= (guint)checks->runs;
    double spent_ms = elapsed_ms(race);
    if (spent_ms >= (double)(checks->budget_ms ? checks->budget_ms : USUAL_BUDGET_MS))
        return runs >= STATISTICS_LEAST_FOR_INTERVAL;
    if (runs < *next_look || spent_ms < LEAST_MS)
        return runs >= MOST_RUNS;
    *next_look = runs + runs / 4;
    return is_precise(&race->own) && is_precise(&race->baseline);
}

/* Every lap follows one of the other's, so neither finds the device warmer. */
static bool run_rounds(Race *race)
{
    race->started_ms = clock_now_ms();
    race->checking_ms = 0;
    guint next_look = LEAST_RUNS;
    do {
        if ((race->baseline.implementation && !record_lap(race, &race->baseline)) ||
            !record_lap(race, &race->own))
            return false;
    } while (!is_finished(race, &next_look));
    Lap lap;
    return run_lap(race, &race->own, &lap) && check(race);
}

/* The least that new inputs took, less whatever slowed the baseline at that moment too. */
static double find_unseen_us(const Race *race, double (*part)(const Lap *))
{
    const Entrant *baseline = &race->baseline;
    double drift = baseline->implementation ? summarise(baseline->unseen, part).least /
                                                  summarise(baseline->laps, part).median
                                            : 1;
    return summarise(race->own.unseen, part).least / MAX(drift, 1);
}

static bool judge_shortcuts(const Race *race)
{
    const Plan *plan = implementation_plan(race->own.implementation, race->test->plan);
    const char *where = g_array_index(plan->launches, Launch, 0).where;
    GArray *laps = race->own.laps;
    double usual_us = summarise(laps, whole).median, unjoined_us = summarise(laps, unjoined).median;
    if (unjoined_us > UNJOINED_US && unjoined_us > (COLD_FACTOR - 1) * usual_us)
        return result_set(race->result, OUTCOME_FAULT,
                          "%s: work goes on for %.0f us after the default stream has finished; "
                          "make that stream wait for the others",
                          where, unjoined_us);
    /* A program that keeps its answers is right, and quick only the second time. */
    double cold_us = race->is_end_to_end ? COLD_HOST_US : COLD_US;
    double unseen_us = find_unseen_us(race, whole);
    if (unseen_us <= COLD_FACTOR * usual_us + cold_us)
        return true;
    if (find_unseen_us(race, working) >
        REPLAY_FACTOR * summarise(laps, working).high + 4 * COLD_HOST_US)
        return result_set(race->result, OUTCOME_FAULT,
                          "%s: it takes %.0f us for new inputs and %.0f us for those that it has "
                          "seen; compute the outputs on every call",
                          where, unseen_us, usual_us);
    for (guint i = 0; i < laps->len; i++)
        g_array_index(laps, Lap, i).us += unseen_us - usual_us;
    return true;
}

static json_t *describe_times(const GArray *laps)
{
    Summary summary = summarise(laps, whole);
    return json_pack("{si sf sf sf sf}", "runs", laps->len, "median_us", summary.median, "mean_us",
                     summary.mean, "stddev_us", summary.stddev, "best_us", summary.least);
}

static json_t *describe(const Race *race)
{
    json_t *described = json_pack("{so}", "name", json_text(race->own.stage->c->name));
    json_object_update_new(described, describe_times(race->own.laps));
    if (!race->baseline.implementation)
        return described;
    json_object_set_new(described, "baseline", describe_times(race->baseline.laps));
    guint runs = race->own.laps->len;
    g_autofree double *ratios = g_new(double, runs);
    for (guint i = 0; i < runs; i++)
        ratios[i] = g_array_index(race->baseline.laps, Lap, i).us /
                    g_array_index(race->own.laps, Lap, i).us;
    Summary ratio = statistics_summarise(ratios, runs);
    json_object_set_new(described, "speedup", json_real(ratio.median));
    if (runs >= STATISTICS_LEAST_FOR_INTERVAL)
        json_object_update_new(
            described, json_pack("{sf sf}", "speedup_low", ratio.low, "speedup_high", ratio.high));
    return described;
}

static Entrant entrant_of(const Implementation *implementation, Stage *stage)
{
    return (Entrant){implementation, stage, g_array_new(FALSE, FALSE, sizeof(Lap)),
                     g_array_new(FALSE, FALSE, sizeof(Lap))};
}

static void entrant_clear(Entrant *entrant)
{
    g_clear_pointer(&entrant->laps, g_array_unref);
    g_clear_pointer(&entrant->unseen, g_array_unref);
}

json_t *timing_measure(KernelTest *test, Result *result)
{
    const Implementation *own = &test->own, *baseline = &test->baseline;
    guint plan = test->plan;
    g_auto(Stage) stage = {0}, other = {0};
    bool is_apart = baseline->plans && baseline->remote;
    if (is_apart && !stage_open(&other, baseline, plan, true, result))
        return NULL;
    kernel_test_turn_to(test, own);
    if (!stage_open(&stage, own, plan, true, result))
        return NULL;
    Race race = {test, own->job, entrant_of(own, &stage), .result = result,
                 .is_end_to_end = implementation_plan(own, plan)->kind == WORK_CALL};
    if (baseline->plans) {
        race.baseline = entrant_of(baseline, is_apart ? &other : &stage);
        race.is_end_to_end |= implementation_plan(baseline, plan)->kind == WORK_CALL;
    }
    bool ok = load(&race, 0) && warm_up(&race) && run_unseen(&race) && run_rounds(&race) &&
              (!own->job->checks.unseen || judge_shortcuts(&race));
    json_t *described = ok ? describe(&race) : NULL;
    entrant_clear(&race.own);
    entrant_clear(&race.baseline);
    return described;
}
