/* Times an implementation beside its baseline, whether they are kernels or Python. The two take
 * turns, so that whatever drifts, such as the clock of a GPU that warms up, affects both alike.
 * docs/eval.md has the rules. */
#pragma once

#include "base/json.h"
#include "platforms/platform.h"
#include "runner/format/check_options.h"

/* What is timed. A function that fails sets the Result that benchmark_measure was given. */
typedef struct {
    const char *name;  /* of the case */
    const char *where; /* the file, or file:line, that a message names */
    const CheckOptions *checks;
    bool has_baseline, is_end_to_end;
    /* Gives both implementations this set of inputs. */
    bool (*load)(int set, void *data);
    bool (*run)(bool is_baseline, TimingSample *sample, void *data);
    /* Checks the outputs of the implementation's latest run. */
    bool (*check)(void *data);
    /* Untrusted code could slow the baseline, which is therefore also timed alone: afterwards if
     * `dismiss` can end that code's processes, or else beforehand, as `alone_us`. Either may be 0.
     */
    void (*dismiss)(void *data);
    double alone_us;
    /* If several processes each measure one rank: the greatest of their values. Otherwise NULL. */
    double (*agree)(double value, void *data);
    void *data;
} BenchmarkSubject;

/* Returns the case's entry for the `cases` of a result's metrics, or NULL after a failure. */
json_t *benchmark_measure(const BenchmarkSubject *subject, Result *result);

/* Returns the baseline's median on the inputs that it has, over a few runs; or 0 after a failure.
 */
double benchmark_time_baseline(const BenchmarkSubject *subject);

/* The time with which to credit a run that an untrusted process has timed itself. `outside_us` is
 * how long the request took by the checker's clock, and `overhead_us` how long an empty one takes.
 * Both are 0 if the checker did not look. */
double benchmark_limit_claim(double claimed_us, double outside_us, double overhead_us);
