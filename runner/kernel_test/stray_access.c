/* Finds the tensor whose fence a kernel has run into. A GPU does not say at which address it
 * faulted, and the process can do nothing more with it. So the run is repeated in a fresh device
 * worker: first with no fence, which must not fault, and then with one fence at a time, until it
 * faults again. Wrong outputs do not matter here. Nothing else may use the device meanwhile. */
#include "base/clock.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/kernel_test/stage.h"

#include <string.h>

/* No further run begins after this time. */
enum { SEARCH_MS = 10000 };

static bool run_again(Stage *stage, const Implementation *fresh, const FaultedRun *run, guint index,
                      Fence fence, Result *result)
{
    StageOptions options = {.placement = run->placement};
    options.placement.lone_fence = (LoneFence){true, (int)index, fence};
    return stage_open(stage, fresh, NULL, run->plan, options, result) &&
           stage_load(stage, run->set) && stage_run(stage, fresh, NULL);
}

/* Returns false if the run fails even so. Otherwise `*message` is set if a guard zone shows a stray
 * write, which tells its index too. */
static bool run_unfenced(const Implementation *fresh, const FaultedRun *run, char **message)
{
    g_auto(Result) result = {0};
    g_auto(Stage) stage = {0};
    if (!run_again(&stage, fresh, run, 0, FENCE_NONE, &result))
        return false;
    if (!stage_check_guards(&stage) && result.outcome == OUTCOME_FAULT)
        *message = g_steal_pointer(&result.message);
    return true;
}

/* Returns a message to take the place of the run's own, or NULL. */
static char *search(const Implementation *fresh, const FaultedRun *run)
{
    int64_t until_ms = clock_now_ms() + SEARCH_MS;
    char *message = NULL;
    if (!run_unfenced(fresh, run, &message) || message)
        return message;
    const Case *c = &implementation_plan(fresh, run->plan)->data;
    guint count = c->tensors->len;
    for (guint i = 0; i < 2 * count && clock_now_ms() < until_ms; i++) {
        /* The side that had the fence comes first. The other had unmapped memory further away. */
        bool is_before = (i < count) == (run->placement.kind == PLACE_START_AT_FENCE);
        guint index = i < count ? i : i - count;
        const Tensor *tensor = case_tensor(c, index);
        g_auto(Result) result = {0};
        g_auto(Stage) stage = {0};
        if (run_again(&stage, fresh, run, index, is_before ? FENCE_BEFORE : FENCE_AFTER, &result))
            continue;
        if (!result_is_illegal_access(&result))
            return NULL;
        return g_strdup_printf("%s; it read or wrote %s of '%s', which has %" G_GINT64_FORMAT
                               " elements",
                               result.message, is_before ? "before the start" : "past the end",
                               tensor->name, tensor_count(tensor));
    }
    return NULL;
}

void stray_access_explain(const KernelTest *test, Result *result)
{
    const Implementation *own = &test->own;
    const FaultedRun *run = own->faulted;
    if (!run->message || result->outcome != OUTCOME_FAULT ||
        !g_str_has_prefix(result->message, run->message))
        return;
    /* The fault stands even if the search crashes or hangs. */
    channel_send(test->channel, json_from_result(result), NULL, 0);
    channel_send(test->channel, json_pack("{sb}", "vacate", true), NULL, 0);
    g_autoptr(json_t) answer = channel_receive(test->channel);
    if (!json_get_bool(answer, "vacant"))
        return;
    g_auto(Result) unused = {0};
    g_autoptr(Remote) remote =
        remote_start(test->platform_name, own->job, REMOTE_CANDIDATE, &unused);
    g_autofree char *message =
        remote ? search(&(Implementation){own->job, own->plans, own->images, .remote = remote}, run)
               : NULL;
    if (message)
        result_set(result, OUTCOME_FAULT, "%s%s", message, result->message + strlen(run->message));
}
