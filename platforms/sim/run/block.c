#include "platforms/sim/run/block.h"

#include "platforms/sim/instructions/waits.h"
#include "platforms/sim/run/finding.h"

enum { POISON_BYTE = 0xff }; /* NaN in every floating-point format */

/* The checkers of races ask the first one, which must hear of each event before they do. */
static const Checker *const CHECKERS[] = {&order_checker, &barrier_checker, &shared_race_checker,
                                          &global_race_checker, &unwritten_checker};
G_STATIC_ASSERT(G_N_ELEMENTS(CHECKERS) <= MAX_CHECKERS);

Block *block_new(Grid *grid, Cluster *cluster, unsigned rank)
{
    const Kernel *kernel = grid->launch.kernel;
    Block *block = g_new0(Block, 1);
    block->grid = grid;
    block->cluster = cluster;
    block->rank = rank;
    block->shared = memset(g_aligned_alloc(1, grid->shared_bytes + NARROW_BYTES, 64), POISON_BYTE,
                           grid->shared_bytes);
    block->warps = g_new0(Warp, grid->warp_count);
    for (unsigned i = 0; i < grid->warp_count; i++) {
        Warp *warp = &block->warps[i];
        warp->block = block;
        warp->index = i;
        warp->bases[1] = grid->constants;
        warp->root =
            (Frame){kernel->entry, g_aligned_alloc0(1, kernel->entry->register_bytes + 1, 64),
                    .stack_end = kernel->entry->stack_bytes};
        warp->frames = g_ptr_array_new_with_free_func(g_aligned_free);
        warp_reserve_stack(warp, kernel->entry->stack_bytes);
    }
    for (size_t i = 0; grid->run->program->has_checks && i < G_N_ELEMENTS(CHECKERS); i++) {
        Watcher watcher = {CHECKERS[i]};
        if (!watcher.checker->watch || (watcher.state = watcher.checker->watch(block)))
            block->watchers[block->watcher_count++] = watcher;
    }
    Watcher *on_global = block->on_global, *on_shared = block->on_shared;
    for (const Watcher *at = block->watchers; at < block->watchers + block->watcher_count; at++) {
        for (int kind = 0; kind < EVENT_KIND_COUNT; kind++)
            block->listeners[kind] |= (at->checker->events >> kind & 1) << (at - block->watchers);
        if (at->checker->on_global)
            *on_global++ = (Watcher){at->checker, at->state, at->checker->on_global};
        if (at->checker->on_shared)
            *on_shared++ = (Watcher){at->checker, at->state, at->checker->on_shared};
    }
    return block;
}

void block_free(Block *block)
{
    for (unsigned i = 0; i < block->watcher_count; i++)
        if (block->watchers[i].checker->free)
            block->watchers[i].checker->free(block->watchers[i].state);
    for (Warp *warp = block->warps; warp < block->warps + block->grid->warp_count; warp++) {
        async_forget(warp);
        g_free(warp->queues.origins);
        g_aligned_free(warp->root.registers);
        g_ptr_array_unref(warp->frames);
        g_free(warp->stack);
    }
    g_free(block->warps);
    g_aligned_free(block->shared);
    g_free(block);
}

void block_start(Block *block, uint64_t serial)
{
    const Grid *grid = block->grid;
    block->serial = serial;
    block->index = grid_block_index(&grid->launch, serial);
    block->has_met_cluster = false;
    block->live_warps = UINT32_MAX >> (32 - grid->warp_count);
    block->grid_syncs = 0;
    memset(block->barriers, 0, block->barrier_count * sizeof *block->barriers);
    for (unsigned i = 0; i < grid->warp_count; i++) {
        Warp *warp = &block->warps[i];
        g_assert(!warp->blocked && !warp->path_count && !warp->frames->len);
        warp->alive = ALL_LANES >> (WARP_SIZE - MIN(grid->thread_count - i * WARP_SIZE, WARP_SIZE));
        warp->polls = warp->repeated_polls = 0;
        if (warp->copies)
            async_forget(warp);
        if (warp->queues.origins)
            g_free(warp->queues.origins);
        warp->queues = (WarpQueues){0};
        warp_send(warp, warp->alive, (const Instruction *)warp->root.function->code->data,
                  &warp->root);
    }
    block_tell(block, (Event){EVENT_START});
}

void block_note_exit(Warp *warp, const Instruction *in, Lanes lanes)
{
    block_tell(warp->block, (Event){EVENT_EXIT, warp, in, lanes});
    if (!warp->alive)
        warp->block->live_warps &= ~(1U << warp->index);
    if (warp->meeting)
        meeting_settle(warp);
    barrier_note_exit(warp);
    if (!warp->block->live_warps)
        block_tell(warp->block, (Event){EVENT_END, warp, in, lanes});
}
