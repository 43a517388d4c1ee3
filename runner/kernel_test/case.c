/* The steps of a kernel test that checking (kernel_test.c) and timing (timing.c) share. */
#include "runner/golden/varied.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/kernel_test/stage.h"

void kernel_test_begin_case(KernelTest *test, guint plan)
{
    test->plan = plan;
    channel_send(test->channel,
                 json_pack("{ss}", "case", implementation_plan(&test->own, plan)->data.name), NULL,
                 0);
}

void kernel_test_turn_to(KernelTest *test, const Implementation *implementation)
{
    bool is_baseline = implementation == &test->baseline;
    if (is_baseline != test->in_baseline)
        channel_send(test->channel, json_pack("{sb}", "baseline", is_baseline), NULL, 0);
    test->in_baseline = is_baseline;
}

bool kernel_test_end_circumstance(const KernelTest *test, const char *circumstance, bool has_passed,
                                  Result *result)
{
    if (!circumstance)
        return has_passed;
    varied_announce(test->channel, NULL);
    return has_passed ||
           result_set(result, result->outcome, "%s (%s)", result->message, circumstance);
}

bool kernel_test_try(KernelTest *test, const Implementation *implementation, Result *result)
{
    kernel_test_turn_to(test, implementation);
    g_auto(Stage) stage = {0};
    return stage_open(&stage, implementation, NULL, test->plan, (StageOptions){0}, result) &&
           stage_load(&stage, test->set) && stage_run(&stage, implementation, NULL) &&
           stage_check(&stage);
}
