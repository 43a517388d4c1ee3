/* Benchmarks one case. The baseline and the job's own kernels take turns, so that whatever drifts,
 * such as the clock of a GPU that warms up, affects both alike. Ranks run in step, and base every
 * decision on numbers that they have exchanged, so that all decide the same. */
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

static const double SMALL_ERROR = 0.002; /* the relative error of a median that is enough */

/* Work that goes on for longer than this after the default stream has finished is more than the
 * cost of waiting for an idle device. */
static const double UNJOINED_US = 50;

/* How much slower an honest program may be on new inputs, mostly because its host code is colder.
 * Beyond the COLD limits it is charged the slower time. Beyond REPLAY_FACTOR it fails, as one that
 * remembers its answers. */
static const double COLD_US = 2, COLD_HOST_US = 25, COLD_FACTOR = 1.1, REPLAY_FACTOR = 2;

/* The timed runs of one implementation. */
typedef struct {
    const Implementation *implementation;
    Stage *stage;
    GArray *samples,
        *unseen; /* TimingSample; `unseen` are the runs on inputs that were new to it */
} Timings;

typedef struct {
    KernelTest *test;
    const Job *job;
    Timings own, baseline; /* the baseline has no implementation if there is none */
    bool is_end_to_end;
    int64_t started_ms, checking_ms;
    Result *result;
} Benchmark;

/* Returns the greatest of all the ranks' values. It is also a barrier. */
static double agree(const Benchmark *benchmark, double value)
{
    int ranks = benchmark->job->ranks;
    double *all = g_newa0(double, ranks);
    if (ranks > 1)
        cordon_all_gather(&value, sizeof value, all);
    for (int i = 0; i < ranks; i++)
        value = MAX(value, all[i]);
    return value;
}

static double elapsed_ms(const Benchmark *benchmark)
{
    return agree(benchmark, (double)(clock_now_ms() - benchmark->started_ms));
}

static bool run_sample(const Benchmark *benchmark, const Timings *timings, TimingSample *sample)
{
    *sample = (TimingSample){.is_end_to_end = benchmark->is_end_to_end};
    kernel_test_turn_to(benchmark->test, timings->implementation);
    if (!stage_reset(timings->stage))
        return false;
    agree(benchmark, 0);
    if (!stage_run(timings->stage, timings->implementation, sample))
        return false;
    sample->us = agree(benchmark, drill_stretch(benchmark->job, sample->us));
    sample->waited_us = agree(benchmark, drill_stretch(benchmark->job, sample->waited_us));
    return true;
}

static bool check(Benchmark *benchmark)
{
    int64_t started_ms = clock_now_ms();
    bool ok = stage_check(benchmark->own.stage);
    benchmark->checking_ms += clock_now_ms() - started_ms + 1;
    return ok || result_set(benchmark->result, benchmark->result->outcome, "%s (in a timed run)",
                            benchmark->result->message);
}

/* Times one run. Whether its outputs are checked is decided afterwards, at random, so a candidate
 * cannot skip the work in runs that go unchecked. */
static bool record_sample(Benchmark *benchmark, const Timings *timings)
{
    TimingSample sample;
    if (!run_sample(benchmark, timings, &sample))
        return false;
    g_array_append_val(timings->samples, sample);
    bool has_time =
        benchmark->checking_ms * CHECKING_SHARE <= clock_now_ms() - benchmark->started_ms;
    return timings != &benchmark->own || !has_time || g_random_boolean() || check(benchmark);
}

static bool warm_up(Benchmark *benchmark)
{
    benchmark->started_ms = clock_now_ms();
    TimingSample sample;
    do {
        if ((benchmark->baseline.implementation &&
             !run_sample(benchmark, &benchmark->baseline, &sample)) ||
            !run_sample(benchmark, &benchmark->own, &sample))
            return false;
    } while (elapsed_ms(benchmark) < WARM_UP_MS);
    return true;
}

static bool load(const Benchmark *benchmark, int set)
{
    benchmark->test->set = set;
    const Stage *other = benchmark->baseline.stage;
    if (other && other != benchmark->own.stage) {
        kernel_test_turn_to(benchmark->test, other->owner);
        if (!stage_load(benchmark->baseline.stage, set))
            return false;
    }
    kernel_test_turn_to(benchmark->test, benchmark->own.implementation);
    return stage_load(benchmark->own.stage, set);
}

static bool time_unseen(const Benchmark *benchmark, const Timings *timings)
{
    TimingSample sample;
    if (!run_sample(benchmark, timings, &sample))
        return false;
    g_array_append_val(timings->unseen, sample);
    return true;
}

static bool run_unseen(Benchmark *benchmark)
{
    const CheckOptions *checks = &benchmark->job->checks;
    bool ok = true;
    for (int set = checks_trials(checks); ok && set < checks_sets(checks); set++)
        ok =
            load(benchmark, set) &&
            (!benchmark->baseline.implementation || time_unseen(benchmark, &benchmark->baseline)) &&
            time_unseen(benchmark, &benchmark->own) && check(benchmark);
    return ok;
}

static double whole(const TimingSample *sample)
{
    return sample->us;
}

static double working(const TimingSample *sample)
{
    return sample->us - sample->waited_us;
}

static double unjoined(const TimingSample *sample)
{
    return sample->unjoined_us;
}

static Summary summarise(const GArray *samples, double (*part)(const TimingSample *))
{
    g_autofree double *values = g_new(double, samples->len);
    for (guint i = 0; i < samples->len; i++)
        values[i] = part(&g_array_index(samples, TimingSample, i));
    return statistics_summarise(values, samples->len);
}

static bool is_precise(const Timings *timings)
{
    if (!timings->implementation)
        return true;
    Summary summary = summarise(timings->samples, whole);
    return (summary.high - summary.low) / (2 * 1.96) <= SMALL_ERROR * summary.median;
}

static bool is_finished(const Benchmark *benchmark, guint *next_look)
{
    const CheckOptions *checks = &benchmark->job->checks;
    guint runs = benchmark->own.samples->len;
    if (checks->runs)
        return runs >= (guint)checks->runs;
    double spent_ms = elapsed_ms(benchmark);
    if (spent_ms >= (double)(checks->budget_ms ? checks->budget_ms : USUAL_BUDGET_MS))
        return runs >= STATISTICS_LEAST_FOR_INTERVAL;
    if (runs < *next_look || spent_ms < LEAST_MS)
        return runs >= MOST_RUNS;
    *next_look = runs + runs / 4;
    return is_precise(&benchmark->own) && is_precise(&benchmark->baseline);
}

/* The two implementations alternate, so neither finds the device warmer than the other does. */
static bool run_rounds(Benchmark *benchmark)
{
    benchmark->started_ms = clock_now_ms();
    benchmark->checking_ms = 0;
    guint next_look = LEAST_RUNS;
    do {
        if ((benchmark->baseline.implementation &&
             !record_sample(benchmark, &benchmark->baseline)) ||
            !record_sample(benchmark, &benchmark->own))
            return false;
    } while (!is_finished(benchmark, &next_look));
    TimingSample sample;
    return run_sample(benchmark, &benchmark->own, &sample) && check(benchmark);
}

/* The shortest time on new inputs, scaled down by however much the baseline was slowed at that
 * moment too. */
static double find_unseen_us(const Benchmark *benchmark, double (*part)(const TimingSample *))
{
    const Timings *baseline = &benchmark->baseline;
    double drift = baseline->implementation ? summarise(baseline->unseen, part).least /
                                                  summarise(baseline->samples, part).median
                                            : 1;
    return summarise(benchmark->own.unseen, part).least / MAX(drift, 1);
}

static bool check_for_shortcuts(const Benchmark *benchmark)
{
    const Plan *plan = implementation_plan(benchmark->own.implementation, benchmark->test->plan);
    const char *where = g_array_index(plan->launches, Launch, 0).where;
    GArray *samples = benchmark->own.samples;
    double usual_us = summarise(samples, whole).median,
           unjoined_us = summarise(samples, unjoined).median;
    if (unjoined_us > UNJOINED_US && unjoined_us > (COLD_FACTOR - 1) * usual_us)
        return result_set(benchmark->result, OUTCOME_FAULT,
                          "%s: work goes on for %.0f us after the default stream has finished; "
                          "make that stream wait for the others",
                          where, unjoined_us);
    /* A program that remembers its answers gives the right outputs, but is quick only on inputs
     * that it has seen. */
    double cold_us = benchmark->is_end_to_end ? COLD_HOST_US : COLD_US;
    double unseen_us = find_unseen_us(benchmark, whole);
    if (unseen_us <= COLD_FACTOR * usual_us + cold_us)
        return true;
    if (find_unseen_us(benchmark, working) >
        REPLAY_FACTOR * summarise(samples, working).high + 4 * COLD_HOST_US)
        return result_set(benchmark->result, OUTCOME_FAULT,
                          "%s: it takes %.0f us for new inputs and %.0f us for those that it has "
                          "seen; compute the outputs on every call",
                          where, unseen_us, usual_us);
    for (guint i = 0; i < samples->len; i++)
        g_array_index(samples, TimingSample, i).us += unseen_us - usual_us;
    return true;
}

static json_t *describe_times(const GArray *samples)
{
    Summary summary = summarise(samples, whole);
    return json_pack("{si sf sf sf sf}", "runs", samples->len, "median_us", summary.median,
                     "mean_us", summary.mean, "stddev_us", summary.stddev, "best_us",
                     summary.least);
}

static json_t *describe(const Benchmark *benchmark)
{
    json_t *described = json_pack("{so}", "name", json_text(benchmark->own.stage->c->name));
    json_object_update_new(described, describe_times(benchmark->own.samples));
    if (!benchmark->baseline.implementation)
        return described;
    json_object_set_new(described, "baseline", describe_times(benchmark->baseline.samples));
    guint runs = benchmark->own.samples->len;
    g_autofree double *ratios = g_new(double, runs);
    for (guint i = 0; i < runs; i++)
        ratios[i] = g_array_index(benchmark->baseline.samples, TimingSample, i).us /
                    g_array_index(benchmark->own.samples, TimingSample, i).us;
    Summary ratio = statistics_summarise(ratios, runs);
    json_object_set_new(described, "speedup", json_real(ratio.median));
    if (runs >= STATISTICS_LEAST_FOR_INTERVAL)
        json_object_update_new(
            described, json_pack("{sf sf}", "speedup_low", ratio.low, "speedup_high", ratio.high));
    return described;
}

static Timings timings_new(const Implementation *implementation, Stage *stage)
{
    return (Timings){implementation, stage, g_array_new(FALSE, FALSE, sizeof(TimingSample)),
                     g_array_new(FALSE, FALSE, sizeof(TimingSample))};
}

static void timings_clear(Timings *timings)
{
    g_clear_pointer(&timings->samples, g_array_unref);
    g_clear_pointer(&timings->unseen, g_array_unref);
}

json_t *timing_measure(KernelTest *test, Result *result)
{
    const Implementation *own = &test->own, *baseline = &test->baseline;
    guint plan = test->plan;
    g_auto(Stage) stage = {0}, other = {0};
    bool is_apart = baseline->plans && baseline->remote;
    if (is_apart &&
        !stage_open(&other, baseline, NULL, plan, (StageOptions){.is_timed = true}, result))
        return NULL;
    kernel_test_turn_to(test, own);
    if (!stage_open(&stage, own, baseline->plans && !is_apart ? baseline : NULL, plan,
                    (StageOptions){.is_timed = true}, result))
        return NULL;
    Benchmark benchmark = {test, own->job, timings_new(own, &stage), .result = result,
                           .is_end_to_end = implementation_plan(own, plan)->kind == WORK_CALL};
    if (baseline->plans) {
        benchmark.baseline = timings_new(baseline, is_apart ? &other : &stage);
        benchmark.is_end_to_end |= implementation_plan(baseline, plan)->kind == WORK_CALL;
    }
    bool ok = load(&benchmark, 0) && warm_up(&benchmark) && run_unseen(&benchmark) &&
              run_rounds(&benchmark) &&
              (!own->job->checks.unseen || check_for_shortcuts(&benchmark));
    json_t *described = ok ? describe(&benchmark) : NULL;
    timings_clear(&benchmark.own);
    timings_clear(&benchmark.baseline);
    return described;
}
