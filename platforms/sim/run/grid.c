#include "platforms/sim/run/grid.h"

#include "platforms/sim/check/global_race.h"
#include "platforms/sim/run/block.h"

#include <string.h>

/* Clusters start from a random one, upwards or downwards. Once one waits for another, the rest
 * start from the lowest: kernels that wait count on a device to do the same. */
typedef struct {
    uint64_t count, started;
    uint64_t run_start, run_length; /* those that started in the first way */
    bool is_from_lowest;
    uint64_t lowest;
} Sequence;

static uint64_t next_cluster(const Grid *grid, Sequence *order)
{
    uint64_t rank = 0;
    order->started++;
    if (order->is_from_lowest) {
        while ((order->lowest + order->count - order->run_start) % order->count < order->run_length)
            order->lowest++;
        rank = order->lowest++;
    } else if (grid->is_downwards) {
        rank = order->run_start = (order->run_start ? order->run_start : order->count) - 1;
        order->run_length++;
    } else {
        rank = (order->run_start + order->run_length++) % order->count;
    }
    return rank;
}

CordonSimIndex grid_block_index(const GridLaunch *launch, uint64_t serial)
{
    CordonSimIndex size = launch->size, part = launch->cluster_size;
    uint64_t count = index_volume(part);
    if (count == 1)
        return index_at(size, serial);
    CordonSimIndex within = index_at(part, serial % count);
    CordonSimIndex cluster = index_at(
        (CordonSimIndex){size.x / part.x, size.y / part.y, size.z / part.z}, serial / count);
    return (CordonSimIndex){cluster.x * part.x + within.x, cluster.y * part.y + within.y,
                            cluster.z * part.z + within.z};
}

unsigned grid_occupancy(const Program *program, const Kernel *kernel, unsigned threads,
                        size_t shared_bytes)
{
    size_t warps = (MAX(threads, 1) + WARP_SIZE - 1) / WARP_SIZE;
    size_t reserved = CORDON_SIM_RESERVED_SHARED_BYTES(program->arch);
    size_t by_memory = (CORDON_SIM_MAX_SHARED_BYTES(program->arch) + reserved) /
                       MAX(kernel->static_shared_bytes + shared_bytes + reserved, 1);
    size_t by_threads = CORDON_SIM_THREADS_PER_UNIT(program->arch) / WARP_SIZE / warps;
    return MIN(CORDON_SIM_BLOCKS_PER_UNIT(program->arch), MIN(by_memory, by_threads));
}

static char *refuse_memory(const Program *program, const GridLaunch *launch, size_t allowed)
{
    const Kernel *kernel = launch->kernel;
    size_t fixed = kernel->static_shared_bytes, most = CORDON_SIM_MAX_SHARED_BYTES(program->arch);
    if (fixed > CORDON_SIM_DEFAULT_SHARED_BYTES)
        return g_strdup_printf("it has %zu bytes of static shared memory; the limit is %d", fixed,
                               CORDON_SIM_DEFAULT_SHARED_BYTES);
    if (launch->shared_bytes > MIN(allowed, most - fixed)) {
        bool is_possible = launch->shared_bytes <= most - fixed;
        return g_strdup_printf("it asks for %zu bytes of shared memory; the limit is %zu%s",
                               launch->shared_bytes + fixed, is_possible ? allowed + fixed : most,
                               is_possible ? " until cudaFuncSetAttribute raises it" : "");
    }
    if (kernel->entry->stack_bytes > MAX_STACK_BYTES)
        return g_strdup_printf("each thread needs %zu bytes for its stack; the limit is %d",
                               kernel->entry->stack_bytes, MAX_STACK_BYTES);
    if (kernel->parameter_bytes > CORDON_SIM_MAX_PARAMETER_BYTES)
        return g_strdup_printf("its parameters have %zu bytes; the limit is %d",
                               kernel->parameter_bytes, CORDON_SIM_MAX_PARAMETER_BYTES);
    return NULL;
}

static char *choose_cluster(const Program *program, GridLaunch *launch)
{
    const json_t *sides = json_object_get(json_object_get(program->description, "clusters"),
                                          launch->kernel->entry->symbol->declaration.name);
    unsigned own[3];
    for (size_t axis = 0; axis < 3; axis++)
        own[axis] = MAX(json_integer_value(json_array_get(sides, axis)), 1);
    CordonSimIndex *size = &launch->cluster_size, grid = launch->size;
    if (!index_volume(*size))
        *size = (CordonSimIndex){own[0], own[1], own[2]};
    if (json_array_size(sides) && (size->x != own[0] || size->y != own[1] || size->z != own[2]))
        return g_strdup_printf("its __cluster_dims__ are (%u, %u, %u)", own[0], own[1], own[2]);
    if (index_volume(*size) > 1 && (!IS_CUDA || program->arch < 90))
        return g_strdup("clusters need sm_90");
    if (index_volume(*size) > MAX_CLUSTER_BLOCKS || grid.x % size->x || grid.y % size->y ||
        grid.z % size->z)
        return g_strdup_printf(
            "the cluster has (%u, %u, %u) blocks; each must divide the grid's, and "
            "the limit is %d in all",
            size->x, size->y, size->z, MAX_CLUSTER_BLOCKS);
    return NULL;
}

char *grid_refusal(const Program *program, GridLaunch *launch, size_t allowed_shared_bytes)
{
    CordonSimIndex grid = launch->size, block = launch->block_size;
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
    if (launch->kernel->max_threads && threads > launch->kernel->max_threads)
        return g_strdup_printf("the block has %.0f threads, but __launch_bounds__ allows %u",
                               threads, launch->kernel->max_threads);
    unsigned room = CORDON_SIM_UNITS * grid_occupancy(program, launch->kernel, (unsigned)threads,
                                                      launch->shared_bytes);
    if (launch->is_cooperative && room && (double)grid.x * grid.y * grid.z > room)
        return g_strdup_printf("it is cooperative, and only %u of its blocks fit on the device",
                               room);
    char *refusal = refuse_memory(program, launch, allowed_shared_bytes);
    return refusal ? refusal : choose_cluster(program, launch);
}

static void describe_shared_arrays(Grid *grid)
{
    const GArray *arrays = grid->launch.kernel->shared_arrays;
    grid->shared_arrays = g_new0(Region, arrays->len);
    grid->shared_count = arrays->len;
    for (guint i = 0; i < arrays->len; i++) {
        const SharedArray *array = &g_array_index(arrays, SharedArray, i);
        const json_t *facts = program_facts(grid->run->program, array->symbol);
        size_t bytes =
            array->symbol->is_extern ? grid->launch.shared_bytes : array->symbol->declaration.bytes;
        grid->shared_arrays[i] =
            (Region){SHARED_WINDOW + array->address, bytes, .kind = REGION_SHARED,
                     .name = facts ? json_get_text(facts, "name") : array->symbol->declaration.name,
                     .element_bytes = MAX(json_get_int(facts, "element_bytes"), 1)};
        grid->shared_bytes = array->position + bytes;
    }
}

static void prepare(Grid *grid)
{
    const GridLaunch *launch = &grid->launch;
    CordonSimIndex size = launch->block_size;
    grid->thread_count = size.x * size.y * size.z;
    grid->warp_count = (grid->thread_count + WARP_SIZE - 1) / WARP_SIZE;
    for (unsigned rank = 0; rank < grid->warp_count * WARP_SIZE; rank++) {
        grid->thread_index[0][rank] = rank % size.x;
        grid->thread_index[1][rank] = rank / size.x % size.y;
        grid->thread_index[2][rank] = rank / size.x / size.y;
    }
    grid->parameters = g_malloc0(launch->kernel->parameter_bytes + 1);
    const GArray *parameters = launch->kernel->entry->parameters;
    for (guint i = 0; i < parameters->len; i++) {
        Parameter parameter = g_array_index(parameters, Parameter, i);
        memcpy(grid->parameters + parameter.offset, launch->arguments[i], parameter.bytes);
    }
    grid->constants = kernel_spread_constants(launch->kernel, grid->parameters);
    describe_shared_arrays(grid);
    GRand *random = grid->run->random;
    grid->first_warp = g_rand_int(random) % grid->warp_count;
    grid->lane_flips = g_rand_int(random) % WARP_SIZE;
    grid->is_downwards = g_rand_boolean(random);
}

/* The waiting clusters are the first `waiting` of the grid's list, and the rest are spare. */
static void run_clusters(Grid *grid)
{
    unsigned members = (unsigned)index_volume(grid->launch.cluster_size);
    Sequence order = {.count = index_volume(grid->launch.size) / members};
    order.run_start = g_rand_int(grid->run->random) % order.count;
    unsigned room = CORDON_SIM_UNITS *
                    grid_occupancy(grid->run->program, grid->launch.kernel, grid->thread_count,
                                   grid->launch.shared_bytes) /
                    members;
    GPtrArray *clusters = grid->clusters;
    guint waiting = 0, turn = 0;
    for (bool has_ended = true; order.started < order.count || waiting;) {
        guint index = waiting;
        if (order.started < order.count && (has_ended ? !waiting : waiting < room)) {
            if (waiting++ == clusters->len)
                g_ptr_array_add(clusters, cluster_new(grid));
            cluster_start(clusters->pdata[index], next_cluster(grid, &order));
        } else {
            index = turn = turn + 1 < waiting ? turn + 1 : 0;
        }
        Cluster *cluster = clusters->pdata[index];
        has_ended = cluster_run(cluster);
        order.is_from_lowest |= !has_ended;
        if (has_ended) {
            clusters->pdata[index] = clusters->pdata[--waiting];
            clusters->pdata[waiting] = cluster;
        }
    }
}

bool grid_run(Run *run, const GridLaunch *launch)
{
    Grid *grid = g_new0(Grid, 1);
    grid->launch = *launch;
    grid->run = run;
    grid->clusters = g_ptr_array_new_with_free_func((GDestroyNotify)cluster_free);
    prepare(grid);
    global_race_begin(run, (Operation){launch->name, launch->caller, launch->stream, true});
    if (!setjmp(grid->end))
        run_clusters(grid);
    g_ptr_array_unref(grid->clusters);
    g_clear_pointer(&grid->signals, g_hash_table_unref);
    g_free(grid->shared_arrays);
    g_free(grid->parameters);
    g_aligned_free(grid->constants);
    g_free(grid);
    return !run->has_stopped;
}
