#include "runner/benchmark.h"

#include "base/clock.h"
#include "base/statistics.h"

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

/* How far the checker's clock may exceed a true time, because the checker was woken late. */
static const double CLOCK_SLACK_US = 250, CLOCK_SLACK_SHARE = 0.02;

/* How much slower than alone a baseline may be because the device is warmer, or its caches colder.
 */
static const double COMPANY_FACTOR = 1.25;

/* Reported times are clamped to this range, since a zero or a huge one would spoil every
 * statistic. */
static const double LEAST_SAMPLE_US = 0.001, MOST_SAMPLE_US = 1e12;

/* The timed runs of one implementation. */
typedef struct {
    GArray *samples; /* TimingSample */
    GArray *unseen;  /* likewise: the runs on inputs that were new to it */
} Timings;

typedef struct {
    const BenchmarkSubject *subject;
    Timings own, baseline;
    int64_t started_ms, checking_ms;
    Result *result;
} Benchmark;

double benchmark_limit_claim(double claimed_us, double outside_us, double overhead_us)
{
    double least_us = outside_us * (1 - CLOCK_SLACK_SHARE) - overhead_us - CLOCK_SLACK_US;
    return CLAMP(MAX(claimed_us, least_us), LEAST_SAMPLE_US, MOST_SAMPLE_US);
}

static double elapsed_ms(const Benchmark *benchmark)
{
    const BenchmarkSubject *subject = benchmark->subject;
    double own_ms = (double)(clock_now_ms() - benchmark->started_ms);
    return subject->agree ? subject->agree(own_ms, subject->data) : own_ms;
}

static bool run_sample(const Benchmark *benchmark, const Timings *timings, TimingSample *sample)
{
    const BenchmarkSubject *subject = benchmark->subject;
    *sample = (TimingSample){.is_end_to_end = subject->is_end_to_end};
    return subject->run(timings == &benchmark->baseline, sample, subject->data);
}

static bool check(Benchmark *benchmark)
{
    int64_t started_ms = clock_now_ms();
    bool ok = benchmark->subject->check(benchmark->subject->data);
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
        if ((benchmark->subject->has_baseline &&
             !run_sample(benchmark, &benchmark->baseline, &sample)) ||
            !run_sample(benchmark, &benchmark->own, &sample))
            return false;
    } while (elapsed_ms(benchmark) < WARM_UP_MS);
    return true;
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
    const CheckOptions *checks = benchmark->subject->checks;
    bool ok = true;
    for (int set = checks_trials(checks); ok && set < checks_sets(checks); set++)
        ok = benchmark->subject->load(set, benchmark->subject->data) &&
             (!benchmark->subject->has_baseline || time_unseen(benchmark, &benchmark->baseline)) &&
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
    if (!timings->samples->len)
        return true;
    Summary summary = summarise(timings->samples, whole);
    return (summary.high - summary.low) / (2 * 1.96) <= SMALL_ERROR * summary.median;
}

static bool is_finished(const Benchmark *benchmark, guint *next_look)
{
    const CheckOptions *checks = benchmark->subject->checks;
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
        if ((benchmark->subject->has_baseline && !record_sample(benchmark, &benchmark->baseline)) ||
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
    double drift = benchmark->subject->has_baseline ? summarise(baseline->unseen, part).least /
                                                          summarise(baseline->samples, part).median
                                                    : 1;
    return summarise(benchmark->own.unseen, part).least / MAX(drift, 1);
}

static bool check_for_shortcuts(const Benchmark *benchmark)
{
    const char *where = benchmark->subject->where;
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
    double cold_us = benchmark->subject->is_end_to_end ? COLD_HOST_US : COLD_US;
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

double benchmark_time_baseline(const BenchmarkSubject *subject)
{
    Benchmark benchmark = {subject};
    TimingSample sample;
    double times_us[STATISTICS_LEAST_FOR_INTERVAL];
    for (size_t i = 0; i < G_N_ELEMENTS(times_us); i++) {
        if (!run_sample(&benchmark, &benchmark.baseline, &sample))
            return 0;
        times_us[i] = sample.us;
    }
    return MAX(statistics_summarise(times_us, G_N_ELEMENTS(times_us)).median, LEAST_SAMPLE_US);
}

/* A candidate that leaves work running slows the baseline, which would raise its speed-up. */
static bool discount_interference(Benchmark *benchmark)
{
    const BenchmarkSubject *subject = benchmark->subject;
    double alone_us = subject->alone_us;
    if (subject->dismiss) {
        subject->dismiss(subject->data);
        if ((alone_us = benchmark_time_baseline(subject)) == 0)
            return false;
    }
    double most_us = COMPANY_FACTOR * alone_us + CLOCK_SLACK_US;
    for (guint i = 0; alone_us > 0 && i < benchmark->baseline.samples->len; i++) {
        TimingSample *in_turn = &g_array_index(benchmark->baseline.samples, TimingSample, i);
        in_turn->us = MIN(in_turn->us, most_us);
    }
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
    json_t *described = json_pack("{so}", "name", json_text(benchmark->subject->name));
    json_object_update_new(described, describe_times(benchmark->own.samples));
    if (!benchmark->subject->has_baseline)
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

static Timings timings_new(void)
{
    return (Timings){g_array_new(FALSE, FALSE, sizeof(TimingSample)),
                     g_array_new(FALSE, FALSE, sizeof(TimingSample))};
}

static void timings_clear(Timings *timings)
{
    g_clear_pointer(&timings->samples, g_array_unref);
    g_clear_pointer(&timings->unseen, g_array_unref);
}

json_t *benchmark_measure(const BenchmarkSubject *subject, Result *result)
{
    Benchmark benchmark = {subject, timings_new(), timings_new(), .result = result};
    bool ok = subject->load(0, subject->data) && warm_up(&benchmark) && run_unseen(&benchmark) &&
              run_rounds(&benchmark) &&
              (!subject->checks->unseen || check_for_shortcuts(&benchmark));
    if (ok && subject->checks->unseen)
        ok = discount_interference(&benchmark);
    json_t *described = ok ? describe(&benchmark) : NULL;
    timings_clear(&benchmark.own);
    timings_clear(&benchmark.baseline);
    return described;
}
