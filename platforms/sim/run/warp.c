#include "platforms/sim/run/warp.h"

#include "platforms/sim/run/block.h"
#include "platforms/sim/run/finding.h"

enum {
    MAX_DEPTH = 4096,
    /* In a row, of the address that the instruction read last time too. Code for AMD counts on
     * lanes that stay in step, so it must be surer that they are waiting. */
    REPEATED_POLLS_PER_TURN = IS_CUDA ? 4 : 32,
    POLLS_PER_TURN = 4096,
};

#define FOUR_BITS(first) 1ULL << (first), 2ULL << (first), 4ULL << (first), 8ULL << (first)
#define SIXTEEN_BITS(first)                                                                        \
    FOUR_BITS(first), FOUR_BITS(first + 4), FOUR_BITS(first + 8), FOUR_BITS(first + 12)
const Lanes LANE_BITS[WARP_SIZE] = {
    SIXTEEN_BITS(0),
    SIXTEEN_BITS(16),
#if CORDON_SIM_WARP_SIZE == 64
    SIXTEEN_BITS(32),
    SIXTEEN_BITS(48),
#endif
};

VECTORISED void warp_read(const Warp *warp, const Operand *operand, Values values)
{
    if (operand->width == WIDTH_WIDE) {
        memcpy(values, wide(warp, operand), sizeof(Values));
    } else if (operand->width == WIDTH_NARROW) {
        const uint32_t *from = narrow(warp, operand);
        EACH_LANE_AT_ONCE (lane)
            values[lane] = from[lane];
    } else {
        Lanes set = operand->width ? read_predicate(warp, operand) : 0;
        EACH_LANE_AT_ONCE (lane)
            values[lane] = (set & LANE_BITS[lane]) != 0;
    }
}

VECTORISED void warp_write(const Warp *warp, const Operand *operand, Lanes lanes,
                           const Values values)
{
    if (operand->width == WIDTH_WIDE) {
        uint64_t *to = wide(warp, operand);
        EACH_LANE_AT_ONCE (lane)
            to[lane] ^= (to[lane] ^ values[lane]) & -(uint64_t)((lanes & LANE_BITS[lane]) != 0);
    } else if (operand->width == WIDTH_NARROW) {
        uint32_t *to = narrow(warp, operand);
        EACH_LANE_AT_ONCE (lane)
            to[lane] ^=
                (to[lane] ^ (uint32_t)values[lane]) & -(uint32_t)((lanes & LANE_BITS[lane]) != 0);
    } else if (operand->width == WIDTH_PREDICATE) {
        Lanes set = 0;
        EACH_LANE_AT_ONCE (lane)
            set |= LANE_BITS[lane] & -(Lanes)(values[lane] & 1);
        write_predicate(warp, operand, lanes, set);
    }
}

VECTORISED void warp_write_all(const Warp *warp, const Operand *operand, Lanes lanes,
                               uint64_t value)
{
    Values values;
    EACH_LANE_AT_ONCE (lane)
        values[lane] = value;
    warp_write(warp, operand, lanes, values);
}

void warp_send(Warp *warp, Lanes lanes, const Instruction *to, Frame *frame)
{
    g_assert(warp->path_count < WARP_SIZE);
    warp->paths[warp->path_count++] = (Path){to, frame, lanes};
    warp->active &= ~lanes;
    warp->must_switch = true;
}

void warp_block(Warp *warp, const Instruction *in, Lanes lanes)
{
    warp->waiters[warp->waiter_count++] = (Path){in, warp->frame, lanes};
    warp->blocked |= lanes;
    warp->must_switch = true;
}

void warp_unblock(Warp *warp, Lanes lanes)
{
    for (unsigned i = warp->waiter_count; i-- > 0;)
        if (!(warp->waiters[i].lanes &= ~lanes))
            warp->waiters[i] = warp->waiters[--warp->waiter_count];
    warp->blocked &= ~lanes;
    warp->meeting &= ~lanes;
    warp->at_barrier &= ~lanes;
    warp->must_switch = true;
}

void warp_yield(Warp *warp, Lanes lanes)
{
    warp->yielded |= lanes;
    warp->must_switch = true;
    warp->polls = warp->repeated_polls = 0;
}

void warp_retry(Warp *warp, const Instruction *in, Lanes lanes)
{
    warp_send(warp, lanes, in, warp->frame);
    warp_yield(warp, lanes);
}

void warp_poll(Warp *warp, const Instruction *in, Lanes lanes, uint64_t address)
{
    uint64_t *last = &warp->polled[(uintptr_t)in / sizeof *in % POLL_SLOTS];
    uint64_t mark = address ^ (uintptr_t)in << 16;
    warp->repeated_polls = *last == mark ? warp->repeated_polls + 1 : 0;
    *last = mark;
    Cluster *cluster = warp->block->cluster;
    cluster->may_wait_for_others |= address >> 32 != SHARED_WINDOW >> 32;
    cluster->idle_polls = address == SHARED_WINDOW ? cluster->idle_polls : 0;
    if (warp->repeated_polls >= REPEATED_POLLS_PER_TURN || ++warp->polls >= POLLS_PER_TURN)
        warp_yield(warp, warp->active);
}

void warp_reserve_stack(Warp *warp, size_t bytes)
{
    if (bytes <= warp->stack_bytes)
        return;
    bytes = MAX(bytes, 2 * warp->stack_bytes);
    char *larger = g_malloc0(bytes * WARP_SIZE);
    for (size_t lane = 0; warp->stack && lane < WARP_SIZE; lane++)
        memcpy(larger + lane * bytes, warp->stack + lane * warp->stack_bytes, warp->stack_bytes);
    g_free(warp->stack);
    warp->stack = larger;
    warp->stack_bytes = bytes;
}

Frame *warp_push_frame(Warp *warp, const Instruction *call, const Function *function, Lanes lanes)
{
    Frame *caller = warp->frame;
    size_t end = caller->stack_end + function->stack_bytes;
    if (end > MAX_STACK_BYTES || caller->depth == MAX_DEPTH)
        finding_report(site_of(warp, call, lowest_lane(lanes)), "the thread overflowed its stack");
    warp_reserve_stack(warp, end);
    /* The registers follow the frame, aligned for vectors. */
    enum { HEADER_BYTES = 64 };
    G_STATIC_ASSERT(sizeof(Frame) <= HEADER_BYTES);
    Frame *frame = g_aligned_alloc(1, HEADER_BYTES + function->register_bytes, HEADER_BYTES);
    *frame = (Frame){function,
                     (char *)frame + HEADER_BYTES,
                     caller->stack_end,
                     end,
                     caller->depth + 1,
                     lanes,
                     caller,
                     call};
    g_ptr_array_add(warp->frames, frame);
    return frame;
}

void warp_leave_frame(Warp *warp, Frame *frame, Lanes lanes)
{
    if (!(frame->lanes &= ~lanes))
        g_ptr_array_remove_fast(warp->frames, frame);
}

void warp_exit(Warp *warp, const Instruction *in, Lanes lanes)
{
    warp->alive &= ~lanes;
    warp->active &= ~lanes;
    warp->must_switch = true;
    block_note_exit(warp, in, lanes);
    for (Frame *frame = warp->frame, *caller; (caller = frame->caller); frame = caller)
        warp_leave_frame(warp, frame, lanes);
}

/* Lanes inside a call count as being at that call. */
static bool is_earlier(Path a, Path b)
{
    while (a.frame != b.frame) {
        Path *deeper = a.frame->depth > b.frame->depth ? &a : &b;
        *deeper = (Path){deeper->frame->call, deeper->frame->caller};
    }
    return a.at < b.at;
}

/* Makes the earliest lanes that can run the active ones, and returns where they are, or NULL.
 * `*join` is where they must stop for others, or NULL. */
ALWAYS_INLINE const Instruction *take_path(Warp *warp, const Instruction **join)
{
    Lanes ready = ~(warp->blocked | warp->yielded);
    Path first = {0};
    for (const Path *path = warp->paths; path < warp->paths + warp->path_count; path++)
        if (path->lanes & ready && (!first.at || is_earlier(*path, first)))
            first = *path;
    if (!first.at)
        return NULL;
    warp->active = 0;
    *join = NULL;
    for (Path *path = warp->paths + warp->path_count; path-- > warp->paths;) {
        if (path->frame != first.frame || !(path->lanes & ready))
            continue;
        if (path->at != first.at) {
            *join = *join && *join < path->at ? *join : path->at;
            continue;
        }
        warp->active |= path->lanes & ready;
        if (path->lanes & ~ready)
            path->lanes &= ~ready;
        else if (path != &warp->paths[--warp->path_count])
            *path = warp->paths[warp->path_count];
    }
    warp_use_frame(warp, first.frame);
    warp->must_switch = false;
    return first.at;
}

ALWAYS_INLINE void run_keeping_inactive(Warp *warp, const Instruction *in, Lanes lanes)
{
    if (in->operands->width == WIDTH_NARROW) {
        uint32_t before[WARP_SIZE], *result = narrow(warp, in->operands);
        EACH_LANE_AT_ONCE (lane)
            before[lane] = result[lane];
        in->run(warp, in, lanes);
        EACH_LANE_AT_ONCE (lane)
            result[lane] = lanes & LANE_BITS[lane] ? result[lane] : before[lane];
    } else {
        uint64_t before[WARP_SIZE], *result = wide(warp, in->operands);
        EACH_LANE_AT_ONCE (lane)
            before[lane] = result[lane];
        in->run(warp, in, lanes);
        EACH_LANE_AT_ONCE (lane)
            result[lane] = lanes & LANE_BITS[lane] ? result[lane] : before[lane];
    }
}

VECTORISED void warp_run(Warp *warp)
{
    for (const Instruction *in, *join = NULL; (in = take_path(warp, &join));) {
        const Instruction *code = (const Instruction *)warp->frame->function->code->data;
        const Lanes active = warp->active, alive = warp->alive;
        for (; in != join && !warp->must_switch; in++) {
            Lanes lanes = in->guard.width ? active & read_predicate(warp, &in->guard) : active;
            if (!lanes)
                continue;
            if (G_LIKELY(in->run)) {
                if (G_UNLIKELY(lanes != alive) && in->is_unmasked)
                    run_keeping_inactive(warp, in, lanes);
                else
                    in->run(warp, in, lanes);
            } else if (lanes == active && (!join || code + in->target <= join)) {
                in = code + in->target - 1;
            } else {
                warp_send(warp, lanes, code + in->target, warp->frame);
            }
        }
        if (warp->active)
            warp_send(warp, warp->active, in, warp->frame);
    }
}
