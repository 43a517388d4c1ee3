#include "platforms/sim/check/leak.h"

#include "platforms/sim/run/trial.h"

#include <signal.h>
#include <unistd.h>

/* A pool that fills up over fewer calls than this is no leak. */
enum { FURTHER_CALLS = 8 };

typedef struct {
    const void *allocated_at;
    size_t bytes; /* for each call */
} Leak;

static bool is_held(const Region *region, const Program *program)
{
    return region->owner == program && region->allocated_at &&
           (region->kind == REGION_DEVICE || region->kind == REGION_MANAGED);
}

/* `allocated_at` is NULL for all places. */
static size_t held_from(const Program *program, const void *allocated_at)
{
    size_t bytes = 0;
    for (guint i = 0; i < region_list()->len; i++) {
        const Region *region = region_list()->pdata[i];
        if (is_held(region, program) && (!allocated_at || region->allocated_at == allocated_at))
            bytes += region->bytes;
    }
    return bytes;
}

size_t leak_held_bytes(const Program *program)
{
    return held_from(program, NULL);
}

/* The place that holds the most after all the calls, of those that hold several allocations. */
static const void *find_place(const Program *program)
{
    const void *place = NULL;
    size_t most = 0;
    for (guint i = 0; i < region_list()->len; i++) {
        const Region *region = region_list()->pdata[i];
        size_t held = is_held(region, program) ? held_from(program, region->allocated_at) : 0;
        if (held > region->bytes && held > most && region->bytes) {
            most = held;
            place = region->allocated_at;
        }
    }
    return place;
}

static Leak call_again(Run *run, bool (*call)(Run *, const KernelLaunch *),
                       const KernelLaunch *launch)
{
    if (sigsetjmp(run->end, true))
        return (Leak){0};
    size_t growth = 0;
    for (int i = 0; i < FURTHER_CALLS; i++) {
        size_t before = leak_held_bytes(run->program);
        if (!call(run, launch) || leak_held_bytes(run->program) <= before)
            return (Leak){0};
        growth = leak_held_bytes(run->program) - before;
    }
    return (Leak){find_place(run->program), growth};
}

bool leak_check(Run *run, bool (*call)(Run *, const KernelLaunch *), const KernelLaunch *launch,
                double seconds)
{
    Trial trial;
    if (!trial_start(run, &trial))
        return false;
    Leak leak = {0};
    if (!trial.copy) {
        /* The copy lacks any threads that host code has started, and may wait for them for ever. */
        (void)signal(SIGALRM, SIG_DFL);
        alarm((unsigned)(4 * FURTHER_CALLS * seconds) + 3);
        leak = call_again(run, call, launch);
        trial_answer(&trial, &leak, sizeof leak);
    }
    if (!trial_finish(&trial, &leak, sizeof leak) || !leak.allocated_at)
        return true;
    g_autofree char *place = program_host_place(run->program, leak.allocated_at);
    return result_set(run->result, OUTCOME_FAULT,
                      "%s: device memory leaks: what is allocated here is not freed, and each call "
                      "of %s leaves %zu bytes more",
                      place ? place : run->where, launch->name, leak.bytes);
}
