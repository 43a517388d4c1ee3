/* Times a matmul. One output is checked on the host, and later ones must equal it bit for bit. */
#include "golden/generate.h"
#include "runner/health/bench.h"

#include <math.h>

enum {
    SCOUTED_ALGORITHMS = 2,
    SCOUTED_SAMPLES = 16,
    FINAL_SAMPLES = 2048, /* enough to reach the work of every multiprocessor */
    TRIAL_MATMULS = 3,
    BURST_MS = 8, /* an H100 lowers its clock after about 25 ms */
    /* Resting for a multiple of the work done keeps the mean power under any cap. */
    REST_FACTOR = 2,
    LONGEST_REST_US = 500 * 1000,
    MAX_QUEUED = 2048,
};

/* The library's first choice is kept unless another is clearly faster. */
static const double CLEARLY_FASTER = 0.995;

static uint64_t output_of(const Bench *bench, int set)
{
    return bench->operands.outputs.address + (set + 1) * bench->operands.output_stride;
}

static bool multiply_next(Bench *bench)
{
    const Operands *operands = &bench->operands;
    int set = bench->turn = (bench->turn + 1) % operands->sets;
    return bench->ops->multiply(
        bench->algorithm, operands->a.area.address + set * operands->a_stride,
        operands->b.area.address + set * operands->b_stride, output_of(bench, set), bench->result);
}

/* Fills the outputs with NaNs, so that an element that is not written is wrong. */
static bool poison_outputs(Bench *bench)
{
    return bench->device->fill(output_of(bench, 0), POISON_FLOAT_BYTE,
                               bench->operands.sets * bench->operands.output_stride, bench->result);
}

static bool compare_output(Bench *bench, int set)
{
    return bench->ops->sweep(output_of(bench, set), bench->operands.outputs.address,
                             bench->operands.output_stride / sizeof(uint64_t), 0, bench->wrong,
                             bench->result);
}

/* Compares the outputs of the last `count` matmuls with the verified one, as far as they have not
 * been overwritten. */
static bool compare_latest(Bench *bench, int count)
{
    int sets = bench->operands.sets;
    bool ok = true;
    for (int i = 0; ok && i < MIN(count, sets); i++)
        ok = compare_output(bench, (bench->turn + sets - i) % sets);
    return ok && bench_settle_sweeps(bench, "when the matmul was repeated");
}

static void rest(Bench *bench)
{
    g_usleep((gulong)MIN(bench->worked_us * REST_FACTOR, LONGEST_REST_US));
    bench->worked_us = 0;
}

/* Finds the time of the fastest of `count` matmuls. They are timed one by one, but queued together
 * so that none waits for the host. */
static bool time_fastest(Bench *bench, int count, double *fastest)
{
    int64_t started_us = g_get_monotonic_time();
    bool ok = bench->ops->mark(0, bench->result);
    for (int i = 0; ok && i < count; i++)
        ok = multiply_next(bench) && bench->ops->mark(i + 1, bench->result);
    *fastest = INFINITY;
    for (int i = 0; ok && i < count; i++) {
        double seconds = 0;
        ok = bench->ops->elapsed(i, i + 1, &seconds, bench->result);
        *fastest = fmin(*fastest, seconds);
    }
    /* Take the lesser of two times: the host's includes the loading of a kernel, and a simulated
     * device's clock runs ahead of real time. */
    bench->worked_us += MIN(g_get_monotonic_time() - started_us, (int64_t)(*fastest * count * 1e6));
    return ok;
}

static bool choose_algorithm(Bench *bench, int count)
{
    int best = 0;
    bench->matmul_seconds = INFINITY;
    for (bench->algorithm = 0; bench->algorithm < count; bench->algorithm++) {
        double seconds = 0;
        rest(bench);
        if (!time_fastest(bench, TRIAL_MATMULS, &seconds))
            return false;
        if (seconds < bench->matmul_seconds * CLEARLY_FASTER) {
            best = bench->algorithm;
            bench->matmul_seconds = seconds;
        }
    }
    bench->algorithm = best;
    return true;
}

static bool make_checked_output(Bench *bench, int samples, double *error)
{
    const Operands *operands = &bench->operands;
    return poison_outputs(bench) && multiply_next(bench) &&
           bench->ops->copy(operands->outputs.address, output_of(bench, bench->turn),
                            operands->output_stride, bench->result) &&
           operands_verify(bench, samples, error);
}

/* Checks that the matmul gives the same bits again. A library that does not promise that may add in
 * any order, so a difference is then no fault of the device. */
static bool check_repeats(Bench *bench, const Algorithms *algorithms)
{
    bool ok = true;
    for (int i = 0; ok && !algorithms->must_repeat && i < TRIAL_MATMULS; i++)
        ok = multiply_next(bench) && compare_latest(bench, 1);
    if (bench->result->outcome == OUTCOME_MISMATCH)
        result_set(bench->result, OUTCOME_ENVIRONMENT_ERROR,
                   "repeats differ even before any load, as %s allows, so they cannot be checked",
                   algorithms->library);
    return ok;
}

static json_t *rate_of(const Bench *bench, int count, double seconds)
{
    return json_pack("{sf}", "rate", matmul_flops(&bench->operands.matmul) * count / seconds);
}

bool bench_prepare(Bench *bench, const json_t *request)
{
    Matmul matmul = matmul_from_json(request);
    bool is_final = json_get_bool(request, "is_final");
    Algorithms algorithms = {0};
    double error = 0;
    if (!bench->ops->plan(&matmul, &algorithms, bench->result) || !operands_lay_out(bench, &matmul))
        return false;
    bool ok = false;
    if (json_object_get(request, "algorithm")) {
        bench->algorithm = (int)MIN(json_get_int(request, "algorithm"), algorithms.count - 1);
        ok = time_fastest(bench, TRIAL_MATMULS, &bench->matmul_seconds);
    } else {
        int most = is_final ? BENCHMARK_MAX_ALGORITHMS : SCOUTED_ALGORITHMS;
        ok = choose_algorithm(bench, MIN(algorithms.count, most));
    }
    if (!ok || !make_checked_output(bench, is_final ? FINAL_SAMPLES : SCOUTED_SAMPLES, &error) ||
        !check_repeats(bench, &algorithms))
        return false;
    bench->result->metrics = rate_of(bench, 1, bench->matmul_seconds);
    json_object_update_new(bench->result->metrics,
                           json_pack("{ss si sf}", "library", algorithms.library, "algorithm",
                                     bench->algorithm, "error", error));
    return true;
}

bool bench_burst(Bench *bench, const json_t *request)
{
    int count =
        (int)CLAMP(BURST_MS / 1e3 / bench->matmul_seconds, TRIAL_MATMULS, BENCHMARK_MARKS - 1);
    double seconds = 0;
    rest(bench);
    if (!poison_outputs(bench) || !time_fastest(bench, count, &seconds) ||
        !compare_latest(bench, count))
        return false;
    bench->result->metrics = rate_of(bench, 1, seconds);
    return true;
}

bool bench_window(Bench *bench, const json_t *request)
{
    int count = (int)CLAMP(BENCHMARK_WINDOW_MS / 1e3 / bench->matmul_seconds, 1, MAX_QUEUED);
    bool checks_all = json_get_bool(request, "checks_all");
    int64_t started_us = g_get_monotonic_time();
    double seconds = 0;
    bool ok = poison_outputs(bench) && bench->ops->mark(0, bench->result);
    for (int i = 0; ok && i < count; i++)
        ok = multiply_next(bench) && (!checks_all || compare_output(bench, bench->turn));
    if (!ok || !bench->ops->mark(1, bench->result) ||
        !bench->ops->elapsed(0, 1, &seconds, bench->result) ||
        !compare_latest(bench, checks_all ? 0 : count))
        return false;
    bench->worked_us += g_get_monotonic_time() - started_us;
    bench->result->metrics = rate_of(bench, count, seconds);
    return true;
}
