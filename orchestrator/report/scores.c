/* Computes the scores, speed-ups and rewards of `cordon eval` from the times of a candidate's
 * cases. docs/eval.md describes the fields. */
#include "base/text.h"
#include "orchestrator/report/report.h"

#include <math.h>

const char *const SCORE_NAMES[] = {
    [SCORE_GEOMEAN] = "geomean", [SCORE_MEAN] = "mean", [SCORE_LAST] = "last", NULL};

/* The smallest ratio of times that is reported as faster or slower. Two copies of one kernel lie at
 * different addresses, and can differ consistently by this much. */
static const double LEAST_GPU_DIFFERENCE = 1.01, LEAST_SIMULATED_DIFFERENCE = 1.1;

/* The last of its own attempts that measured anything. */
static const AttemptRecord *find_measured(const TaskRecord *task)
{
    for (guint i = task->attempts->len; i-- > 0;) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        if (attempt_is_own(attempt) && !attempt->excuse && attempt->result.metrics)
            return attempt;
    }
    return NULL;
}

static bool is_own_failure(const Record *record, const TaskRecord *task)
{
    bool is_own = false;
    for (guint i = 0; i < task->attempts->len; i++) {
        const AttemptRecord *attempt = task->attempts->pdata[i];
        Outcome outcome = attempt->result.outcome;
        is_own |= !attempt->rerun && !attempt->excuse &&
                  (outcome_is_ambiguous(outcome) || outcome == OUTCOME_BUILD_ERROR);
    }
    return is_own && task->verdict != VERDICT_PINNED && record_fails_on(record, task);
}

/* Combines the cases' median times as --score says. Unless `factor` is NULL, each is first
 * multiplied by the case's field of that name. Returns 0 if any case lacks a value. */
static double combine(const Record *record, const json_t *cases, const char *factor)
{
    double sum = 0, logs = 0, last = 0, count = (double)json_array_size(cases);
    size_t i;
    const json_t *timed;
    json_array_foreach (cases, i, timed) {
        /* A GPU MODE evaluator gives no median, and ranks by the mean. */
        const char *key = json_object_get(timed, "median_us") ? "median_us" : "mean_us";
        last = json_get_real(timed, key) * (factor ? json_get_real(timed, factor) : 1);
        if (last <= 0)
            return 0;
        sum += last;
        logs += log(last);
    }
    int kind = text_index(SCORE_NAMES, json_get_text(record->evaluation, "score"));
    return kind == SCORE_LAST || !count ? last
           : kind == SCORE_MEAN         ? sum / count
                                        : exp(logs / count);
}

static json_t *real_or_null(double value)
{
    return value > 0 && isfinite(value) ? json_real(value) : json_null();
}

static const char *compare(double low, double high, bool on_simulator)
{
    double least = on_simulator ? LEAST_SIMULATED_DIFFERENCE : LEAST_GPU_DIFFERENCE;
    return !(low > 0) ? NULL : low > least ? "faster" : high < 1 / least ? "slower" : "same";
}

static bool is_simulated(const Record *record, const TaskRecord *task)
{
    for (guint i = 0; i < record->devices->len; i++) {
        const DeviceRecord *device = record->devices->pdata[i];
        if (g_str_equal(device->platform, task->platform))
            return device->is_simulated;
    }
    return false;
}

static json_t *find_reward(const Record *record, const TaskRecord *task, double score_us)
{
    double scale = json_get_real(record->evaluation, "reward");
    if (scale > 0 && task->verdict == VERDICT_PASS)
        return real_or_null(json_get_bool(record->evaluation, "timed") ? scale / score_us : scale);
    const AttemptRecord *skipped = task->verdict == VERDICT_SKIP ? find_measured(task) : NULL;
    bool is_own_skip = skipped && json_get_bool(skipped->result.metrics, "own_skip");
    return scale > 0 && (is_own_skip || is_own_failure(record, task)) ? json_real(0) : json_null();
}

/* A flaky candidate has no score, because its retry ran on inputs that it had already seen. */
json_t *report_score(const Record *record, const TaskRecord *task)
{
    const AttemptRecord *measured = task->verdict == VERDICT_PASS ? find_measured(task) : NULL;
    const json_t *metrics = measured ? measured->result.metrics : NULL;
    json_t *cases = json_object_get(metrics, "cases");
    double score_us = combine(record, cases, NULL);
    double low = combine(record, cases, "speedup_low") / score_us;
    double high = combine(record, cases, "speedup_high") / score_us;
    return json_pack(
        "{so so so so ss? so sO? so ss? sO* sO* sO*}", "score_us", real_or_null(score_us),
        "speedup", real_or_null(combine(record, cases, "speedup") / score_us), "speedup_low",
        real_or_null(low), "speedup_high", real_or_null(high), "comparison",
        compare(low, high, is_simulated(record, task)), "reward",
        find_reward(record, task, score_us), "cases", cases, "gpu_times",
        cases ? json_boolean(!is_simulated(record, task)) : json_null(), "profile",
        json_get_text(metrics, "profile"), "own_share", json_object_get(metrics, "own_share"),
        "warning", json_object_get(metrics, "warning"), "outputs",
        json_object_get(metrics, "outputs"));
}

/* Candidates whose failure is not their own count on neither side. */
json_t *report_fast_p(const Record *record, guint *count)
{
    static const char *const THRESHOLDS[] = {"0", "0.5", "1", "1.5", "2"};
    guint faster[G_N_ELEMENTS(THRESHOLDS)] = {0};
    *count = 0;
    if (!json_get_bool(record->evaluation, "timed"))
        return NULL;
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        g_autoptr(json_t) score = report_score(record, task);
        double speedup = json_get_real(score, "speedup");
        if (task->verdict == VERDICT_PASS && !speedup)
            return NULL;
        *count += task->verdict == VERDICT_PASS || is_own_failure(record, task);
        for (size_t k = 0; k < G_N_ELEMENTS(THRESHOLDS); k++)
            faster[k] += speedup > g_ascii_strtod(THRESHOLDS[k], NULL);
    }
    json_t *shares = *count ? json_object() : NULL;
    for (size_t k = 0; shares && k < G_N_ELEMENTS(THRESHOLDS); k++)
        json_object_set_new(shares, THRESHOLDS[k], json_real((double)faster[k] / *count));
    return shares;
}

static void print_fast_p(const Record *record, Terminal *terminal)
{
    guint count = 0;
    g_autoptr(json_t) shares = report_fast_p(record, &count);
    if (!shares || count < 2)
        return;
    g_autoptr(GString) line = g_string_new(NULL);
    const char *threshold;
    json_t *share;
    json_object_foreach (shares, threshold, share)
        g_string_append_printf(line, "%s%s: %.0f%%", line->len ? ", " : "", threshold,
                               100 * json_real_value(share));
    terminal_add_line(terminal, STYLE_PLAIN, "fast_p of %u candidates: %s", count, line->str);
}

static void add_time(Table *table, const json_t *object, const char *key)
{
    double us = json_get_real(object, key);
    if (!json_is_number(json_object_get(object, key)))
        table_add(table, STYLE_PLAIN, "-");
    else
        table_add(table, STYLE_PLAIN, us < 1e3 ? "%.2f us" : "%.3f ms", us < 1e3 ? us : us / 1e3);
}

static void add_speedup(Table *table, const json_t *object)
{
    double speedup = json_get_real(object, "speedup"), low = json_get_real(object, "speedup_low");
    double high = json_get_real(object, "speedup_high");
    const char *word = json_get_text(object, "comparison");
    if (low > 0)
        table_add(table, STYLE_PLAIN, "%.3fx (%.3f to %.3f)%s%s", speedup, low, high,
                  word ? " " : "", word ? word : "");
    else
        table_add(table, STYLE_PLAIN, speedup > 0 ? "%.3fx" : "-", speedup);
}

static void add_cases(Table *table, const TaskRecord *task, const json_t *cases)
{
    size_t i;
    const json_t *timed;
    json_array_foreach (cases, i, timed) {
        const json_t *baseline = json_object_get(timed, "baseline");
        table_add(table, STYLE_PLAIN, "%s", i ? "" : task->name);
        table_add(table, STYLE_PLAIN, "%s", json_get_text(timed, "name"));
        table_add(table, STYLE_PLAIN, "%" G_GINT64_FORMAT, json_get_int(timed, "runs"));
        for (const char *const *key =
                 (const char *[]){"median_us", "mean_us", "stddev_us", "best_us", NULL};
             *key; key++)
            add_time(table, timed, *key);
        add_time(table, baseline ? baseline : timed, baseline ? "median_us" : "earlier_us");
        add_speedup(table, timed);
    }
}

static void add_score(Table *table, const TaskRecord *task, const json_t *score)
{
    table_add(table, STYLE_PLAIN, "%s", task->name);
    add_time(table, score, "score_us");
    add_speedup(table, score);
    table_add(table, STYLE_PLAIN, json_is_real(json_object_get(score, "reward")) ? "%.6g" : "-",
              json_get_real(score, "reward"));
}

static void print_table(Table *table, Terminal *terminal)
{
    if (!table)
        return;
    table_print(table, terminal);
    terminal_end_line(terminal);
}

void report_scores(const Record *record, Terminal *terminal)
{
    static const char *const TIMES[] = {"TIMED",   "CASE",  ">RUNS",     ">MEDIAN",  ">MEAN",
                                        ">STDDEV", ">BEST", ">BASELINE", "SPEED-UP", NULL};
    static const char *const SCORES[] = {"CANDIDATE", ">SCORE", "SPEED-UP", ">REWARD", NULL};
    Table *times = NULL, *scores = NULL;
    bool any_simulated = false;
    const char *warning = NULL;
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        const AttemptRecord *measured = find_measured(task);
        const json_t *metrics = measured ? measured->result.metrics : NULL;
        const json_t *cases = json_object_get(metrics, "cases");
        if (json_get_text(json_array_get(cases, 0), "name")) {
            add_cases(times = times ? times : table_new(TIMES), task, cases);
            any_simulated |= is_simulated(record, task);
        }
        g_autoptr(json_t) score = record->evaluation ? report_score(record, task) : NULL;
        if (json_is_real(json_object_get(score, "score_us")) ||
            json_is_real(json_object_get(score, "reward")))
            add_score(scores = scores ? scores : table_new(SCORES), task, score);
        if (json_get_text(score, "profile")) {
            terminal_add_line(terminal, STYLE_PLAIN, "Profile of %s: %s", task->name,
                              json_get_text(score, "profile"));
        }
        if (json_get_text(score, "outputs"))
            terminal_add_line(terminal, STYLE_PLAIN, "Outputs of %s: %s", task->name,
                              json_get_text(score, "outputs"));
        if (json_object_get(score, "own_share"))
            terminal_add_line(terminal, STYLE_PLAIN,
                              "  %.0f%% of the GPU's time is in its own kernels",
                              100 * json_get_real(score, "own_share"));
        if (json_get_text(score, "warning"))
            warning = json_get_text(metrics, "warning");
    }
    print_table(times, terminal);
    print_table(scores, terminal);
    print_fast_p(record, terminal);
    if (warning)
        terminal_add_line(terminal, STYLE_DOUBTFUL, "%s", warning);
    if (any_simulated) {
        terminal_add_line(terminal, STYLE_DOUBTFUL,
                          "These are a simulator's times, not GPU times.");
    }
}
