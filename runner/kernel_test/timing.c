/* Benchmarks one case of a kernel task. Ranks run in step, and base every decision on numbers that
 * they have exchanged, so that all decide the same. */
#include "runner/benchmark.h"
#include "runner/device.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/kernel_test/stage.h"

#include <cordon/rendezvous.h>

typedef struct {
    KernelTest *test;
    Stage *own, *baseline; /* the same one, unless the baseline has a process of its own */
} Stages;

/* Returns the greatest of all the ranks' values. It is also a barrier. */
static double agree(double value, void *data)
{
    int ranks = ((const Stages *)data)->test->own.job->ranks;
    double *all = g_newa0(double, ranks);
    if (ranks > 1)
        cordon_all_gather(&value, sizeof value, all);
    for (int i = 0; i < ranks; i++)
        value = MAX(value, all[i]);
    return value;
}

static bool run(bool is_baseline, TimingSample *sample, void *data)
{
    const Stages *stages = data;
    KernelTest *test = stages->test;
    const Implementation *implementation = is_baseline ? &test->baseline : &test->own;
    Stage *stage = is_baseline ? stages->baseline : stages->own;
    kernel_test_turn_to(test, implementation);
    if (!stage_reset(stage))
        return false;
    agree(0, data);
    if (!stage_run(stage, implementation, sample))
        return false;
    sample->us = agree(drill_stretch(test->own.job, sample->us), data);
    sample->waited_us = agree(drill_stretch(test->own.job, sample->waited_us), data);
    return true;
}

static bool check(void *stages)
{
    return stage_check(((const Stages *)stages)->own);
}

static bool load(int set, void *data)
{
    const Stages *stages = data;
    stages->test->set = set;
    if (stages->baseline != stages->own) {
        kernel_test_turn_to(stages->test, stages->baseline->owner);
        if (!stage_load(stages->baseline, set))
            return false;
    }
    kernel_test_turn_to(stages->test, &stages->test->own);
    return stage_load(stages->own, set);
}

static bool is_end_to_end(const KernelTest *test)
{
    return implementation_plan(&test->own, test->plan)->kind == WORK_CALL ||
           (test->baseline.plans &&
            implementation_plan(&test->baseline, test->plan)->kind == WORK_CALL);
}

double timing_measure_baseline(KernelTest *test, Result *result)
{
    g_auto(Stage) stage = {0};
    if (!stage_open(&stage, &test->baseline, NULL, test->plan, (StageOptions){.is_timed = true},
                    result) ||
        !stage_load(&stage, 0))
        return 0;
    return benchmark_time_baseline(&(BenchmarkSubject){
        .is_end_to_end = is_end_to_end(test), .run = run, .data = &(Stages){test, NULL, &stage}});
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
    const Plan *own_plan = implementation_plan(own, plan);
    BenchmarkSubject subject = {.name = stage.c->name,
                                .where = g_array_index(own_plan->launches, Launch, 0).where,
                                .checks = &own->job->checks,
                                .has_baseline = baseline->plans,
                                .is_end_to_end = is_end_to_end(test),
                                .alone_us = test->alone_us ? test->alone_us[plan] : 0,
                                .load = load,
                                .run = run,
                                .check = check,
                                .agree = agree,
                                .data = &(Stages){test, &stage, is_apart ? &other : &stage}};
    return benchmark_measure(&subject, result);
}
