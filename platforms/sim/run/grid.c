#include "platforms/sim/run/grid.h"

#include "platforms/sim/run/block.h"
#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/shared.h"

#include <string.h>

enum { MAX_RESIDENT_BLOCKS = 1024 };

CordonSimIndex cordon_sim_block, cordon_sim_block_size, cordon_sim_grid_size;
SIM_EXPORT _Alignas(128) char cordon_sim_parameters[CORDON_SIM_MAX_PARAMETER_BYTES];

typedef struct {
    CordonSimKernel kernel;
    const char *name;
    size_t bytes;
    char parameters[];
} Prepared;

static GQueue prepared = G_QUEUE_INIT;
static CordonSimKernel taken;
static size_t parameter_bytes;
static GQueue spare = G_QUEUE_INIT, parked = G_QUEUE_INIT;

/* Blocks start from a random one, upwards or downwards. Once one waits for another, the rest start
 * from the lowest: kernels that wait count on a device to do the same. */
typedef struct {
    uint64_t count, started;
    uint64_t run_start, run_length; /* the blocks that started in the first way */
    bool is_downwards, is_from_lowest;
    uint64_t lowest;
} Order;

static CordonSimIndex next_block(Order *order)
{
    uint64_t rank = 0;
    order->started++;
    if (order->is_from_lowest) {
        while ((order->lowest + order->count - order->run_start) % order->count < order->run_length)
            order->lowest++;
        rank = order->lowest++;
    } else if (order->is_downwards) {
        rank = order->run_start = (order->run_start ? order->run_start : order->count) - 1;
        order->run_length++;
    } else {
        rank = (order->run_start + order->run_length++) % order->count;
    }
    CordonSimIndex size = cordon_sim_grid_size;
    return (CordonSimIndex){rank % size.x, rank / size.x % size.y, rank / size.x / size.y};
}

void cordon_sim_prepare(CordonSimKernel kernel, const char *name, const void *parameters,
                        size_t bytes)
{
    if (sim.block)
        cordon_sim_unsupported("a launch from a kernel");
    Prepared *next = g_malloc(sizeof *next + bytes);
    *next = (Prepared){kernel, name ? name : sim.kernel_name, bytes};
    memcpy(next->parameters, parameters, bytes);
    g_queue_push_head(&prepared, next);
}

void grid_take_prepared(void)
{
    g_autofree Prepared *latest = g_queue_pop_head(&prepared);
    if (!latest) {
        finding_report(NULL, "what is launched is no __global__ function");
        return;
    }
    taken = latest->kernel;
    parameter_bytes = latest->bytes;
    sim.kernel_name = latest->name;
    memcpy(cordon_sim_parameters, latest->parameters, latest->bytes);
}

#define IS_IN(address, object) ((uintptr_t)(address) - (uintptr_t) & (object) < sizeof(object))

/* The image holds device code's constants and statics beside the host's. Those of the host are
 * known by coming as a parameter. */
bool grid_may_touch(const void *address)
{
    if (!sim_in_image(address))
        return IS_IN(address, cordon_sim_parameters) || IS_IN(address, cordon_sim_thread) ||
               IS_IN(address, cordon_sim_block) || IS_IN(address, cordon_sim_block_size) ||
               IS_IN(address, cordon_sim_grid_size);
    for (size_t at = 0; at + sizeof address <= parameter_bytes; at += sizeof address)
        if (memcmp(cordon_sim_parameters + at, &address, sizeof address) == 0)
            return sim.has_unknown_symbols;
    return true;
}

void cordon_sim_bound(unsigned max_threads)
{
    CordonSimIndex size = cordon_sim_block_size;
    finding_report(NULL, "the block has %u threads, but __launch_bounds__ allows %u",
                   size.x * size.y * size.z, max_threads);
}

char *grid_refusal(CordonSimIndex grid, CordonSimIndex block, size_t shared_bytes,
                   size_t allowed_shared_bytes)
{
    double threads = (double)block.x * block.y * block.z;
    if (!threads || !grid.x || !grid.y || !grid.z)
        return g_strdup("the grid or the block is empty");
    if (threads > MAX_THREADS)
        return g_strdup_printf("the block has %.0f threads; the limit is %d", threads, MAX_THREADS);
    if (block.z > CORDON_SIM_MAX_BLOCK_Z)
        return g_strdup_printf("the block has %u threads along z; the limit is %d", block.z,
                               CORDON_SIM_MAX_BLOCK_Z);
    if (grid.x > INT32_MAX || MAX(grid.y, grid.z) > CORDON_SIM_MAX_GRID_YZ)
        return g_strdup_printf("the grid has (%u, %u, %u) blocks; the limits are (%d, %d, %d)",
                               grid.x, grid.y, grid.z, INT32_MAX, CORDON_SIM_MAX_GRID_YZ,
                               CORDON_SIM_MAX_GRID_YZ);
    if (shared_bytes > allowed_shared_bytes)
        return g_strdup_printf("it asks for %zu bytes of shared memory; the limit is %zu%s",
                               shared_bytes, allowed_shared_bytes,
                               shared_bytes <= CORDON_SIM_MAX_SHARED_BYTES
                                   ? " until cudaFuncSetAttribute raises it"
                                   : "");
    return NULL;
}

void grid_run(CordonSimIndex grid, CordonSimIndex block_size, size_t shared_bytes)
{
    cordon_sim_grid_size = grid;
    cordon_sim_block_size = block_size;
    shared_begin_launch(shared_bytes);
    Order order = {.count = (uint64_t)grid.x * grid.y * grid.z};
    order.run_start = g_rand_int(sim.random) % order.count;
    order.is_downwards = g_rand_boolean(sim.random);
    block_begin_launch(taken, order.is_downwards);
    unsigned room = MIN(MAX_WAITING_THREADS / (block_size.x * block_size.y * block_size.z),
                        MAX_RESIDENT_BLOCKS);

    sim.is_checking = sim.image->has_checks;
    Block *block = NULL;
    for (bool has_ended = true; order.started < order.count || parked.length;) {
        if (order.started < order.count && (has_ended ? !parked.length : parked.length < room)) {
            if (!block)
                block = spare.length ? g_queue_pop_head(&spare) : g_new0(Block, 1);
            block_init(block, next_block(&order));
        } else {
            if (block)
                g_queue_push_head(&spare, block);
            block = g_queue_pop_head(&parked);
            shared_resume(block);
        }
        has_ended = block_run(block);
        if (!has_ended) {
            order.is_from_lowest = true;
            shared_park(block);
            g_queue_push_tail(&parked, g_steal_pointer(&block));
        }
    }
    g_queue_push_head(&spare, block);
    sim.is_checking = false;
    sim.block = NULL;
    sim.thread = NULL;
}

static void block_free(void *data)
{
    Block *block = data;
    if (block && block->parked_shared)
        g_ptr_array_unref(block->parked_shared);
    g_free(block);
}

void grid_forget(void)
{
    if (sim.block)
        block_abandon();
    block_free(g_steal_pointer(&sim.block));
    g_queue_clear_full(&prepared, g_free);
    g_queue_clear_full(&spare, block_free);
    g_queue_clear_full(&parked, block_free);
    sim.is_checking = false;
    sim.thread = NULL;
}
