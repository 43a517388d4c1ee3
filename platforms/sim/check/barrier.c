/* Divergent barriers: threads that wait at different calls of __syncthreads, or a thread that gets
 * to the end of the kernel around one. A thread that leaves by `return` has said that it means to.
 */
#include "platforms/sim/run/finding.h"

typedef struct {
    const Block *block;
    Site first;                /* to wait at the next barrier; it has no warp until one does */
    Lanes returned[MAX_WARPS]; /* since their last barrier */
    int absentee;              /* the rank of a thread that ran off the end, or -1 */
} State;

static void *watch(Block *block)
{
    return block->grid->launch.kernel->has_barriers ? g_memdup2(&(State){block}, sizeof(State))
                                                    : NULL;
}

/* A barrier is known by its own line, since unrolling and inlining make copies of it. */
static bool is_same_barrier(Site a, Site b)
{
    const Program *program = run_of(a.warp)->program;
    const char *library = a.in == b.in ? NULL : program_library_line(program, a.in->place);
    return a.in == b.in || g_str_equal(finding_place(a), finding_place(b)) ||
           (library && g_strcmp0(library, program_library_line(program, b.in->place)) == 0);
}

static void note_arrival(State *state, Site site)
{
    const Site *first = &state->first;
    if (!first->warp)
        state->first = site;
    else if (!is_same_barrier(site, *first))
        finding_report(
            site, "divergent barrier: %s waits at another one, at %s",
            finding_who(state->block->grid, first->warp->index * WARP_SIZE + first->lane, NULL),
            finding_place(*first));
}

static void on_event(void *data, const Event *event)
{
    State *state = data;
    Lanes *returned = state->returned;
    if (event->kind != EVENT_START && event->kind != EVENT_BARRIER)
        returned += event->warp->index;
    if (event->kind == EVENT_START) {
        *state = (State){state->block, .absentee = -1};
    } else if (event->kind == EVENT_RETURN) {
        *returned |= event->lanes;
    } else if (event->kind == EVENT_EXIT && event->lanes & ~*returned) {
        state->absentee = event->warp->index * WARP_SIZE + lowest_lane(event->lanes & ~*returned);
    } else if (event->kind == EVENT_ARRIVAL) {
        *returned &= ~event->lanes;
        note_arrival(state, site_of(event->warp, event->in, lowest_lane(event->lanes)));
    } else if (event->kind == EVENT_BARRIER && state->first.warp &&
               event->warps >> state->first.warp->index & 1) {
        if (state->absentee >= 0)
            finding_report(state->first,
                           "divergent barrier: %s reaches the end of the kernel without it",
                           finding_who(state->block->grid, (unsigned)state->absentee, NULL));
        state->first.warp = NULL;
    }
}

const Checker barrier_checker = {watch, g_free, .on_event = on_event,
                                 .events = 1U << EVENT_START | 1U << EVENT_ARRIVAL |
                                           1U << EVENT_BARRIER | 1U << EVENT_RETURN |
                                           1U << EVENT_EXIT};
