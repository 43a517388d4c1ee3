#include "base/clock.h"
#include "runner/device.h"
#include "runner/health/bench.h"
#include "runner/modes.h"

#include <poll.h>

static const struct {
    const char *name;
    bool (*serve)(Bench *bench, const json_t *request);
} REQUESTS[] = {
    {"memory", bench_test_memory}, {"copy", bench_copy},   {"transfer", bench_transfer},
    {"prepare", bench_prepare},    {"burst", bench_burst}, {"window", bench_window},
};

static bool open_bench(Bench *bench, const Platform *platform)
{
    Result *result = bench->result;
    bench->ops = platform->device_benchmark ? platform->device_benchmark : &simulated_benchmark;
    bench->device = platform->device_benchmark ? platform->device : &simulated_transfers;
    if (!platform->device->open(result) || !bench->ops->describe(&bench->facts, result) ||
        !bench->ops->allocate(&bench->wrong, sizeof(uint64_t), result))
        return false;
    result->metrics = json_pack("{sI si}", "memory_bytes", (json_int_t)bench->facts.memory_bytes,
                                "units", bench->facts.units);
    return bench->device->fill(bench->wrong, 0, sizeof(uint64_t), result);
}

/* Sends the result to cordon, and returns whether to take another request. */
static bool answer(const Channel *channel, Result *result, bool ok)
{
    if (ok)
        result->outcome = OUTCOME_PASS;
    ok |= result->outcome == OUTCOME_SKIP;
    channel_send(channel, json_from_result(result), NULL, 0);
    result_clear(result);
    return ok;
}

/* Runs matmuls until cordon sends a request or closes the channel. A simulated window ends early,
 * and sleeps for the rest of its time so that many such loads leave the CPUs free. */
static bool load(Bench *bench, const Channel *channel)
{
    g_autoptr(json_t) request = json_pack("{sb}", "checks_all", true);
    struct pollfd next = {.fd = channel->fd, .events = POLLIN};
    int64_t until_ms = 0;
    do {
        until_ms = clock_now_ms() + BENCHMARK_WINDOW_MS / 2;
        if (!bench_window(bench, request))
            return false;
        result_clear(bench->result);
        channel_send(channel, json_pack("{sb}", "loaded", true), NULL, 0);
    } while (!channel->pending->len && poll(&next, 1, (int)MAX(until_ms - clock_now_ms(), 0)) == 0);
    return true;
}

static bool serve(Bench *bench, const Channel *channel, const json_t *request)
{
    const char *name = json_get_text(request, "do");
    Job drilled = {.drill = (Drill)json_get_int(request, "drill")};
    bench->seed = (uint64_t)json_get_int(request, "seed");
    simulated_set_drill(drilled.drill);
    if (drilled.drill != DRILL_SLOW && !drill_begin(&drilled, bench->result))
        return answer(channel, bench->result, false);
    for (size_t i = 0; i < G_N_ELEMENTS(REQUESTS); i++)
        if (g_str_equal(name, REQUESTS[i].name))
            return answer(channel, bench->result, REQUESTS[i].serve(bench, request));
    return load(bench, channel) || answer(channel, bench->result, false);
}

void device_benchmark_main(Channel *channel, const char *platform_name)
{
    g_auto(Result) result = {0};
    Bench bench = {.result = &result};
    const Platform *platform = runner_load_platform(platform_name, &result);
    bool goes_on = answer(channel, &result, platform && open_bench(&bench, platform));
    for (json_t *request; goes_on && (request = channel_receive(channel)); json_decref(request))
        goes_on = serve(&bench, channel, request);
    if (!platform || platform->device_benchmark)
        runner_exit_quickly();
    operands_clear(&bench);
    simulated_benchmark.release(bench.wrong);
}
