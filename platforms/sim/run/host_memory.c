/* The runtime API's allocations and copies, and the streams that order them. */
#include "platforms/sim/check/global_race.h"
#include "platforms/sim/run/host.h"

#include <string.h>

enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };

static bool device_has_room(size_t bytes)
{
    double total = (double)bytes;
    for (guint i = 0; i < region_list()->len; i++)
        total += (double)((const Region *)region_list()->pdata[i])->bytes;
    return total <= (double)((size_t)CORDON_SIM_MEMORY_GIB << 30);
}

int cordon_sim_allocate(void **address, size_t bytes, CordonSimMemory memory)
{
    static const RegionKind KINDS[] = {REGION_DEVICE, REGION_MANAGED,
                                       REGION_PINNED, [CORDON_SIM_EVENT] = REGION_PINNED};
    ENTER(run);
    Region *region = memory == CORDON_SIM_REGISTERED
                         ? region_adopt(REGION_PINNED, NULL, *address, bytes)
                         : region_new(KINDS[memory], NULL, bytes, 0);
    *address = region ? (void *)region->address : NULL;
    if (!region && device_has_room(bytes)) {
        result_set(run->result, OUTCOME_ENVIRONMENT_ERROR,
                   "the host has no memory for an allocation; check `ulimit -v` and "
                   "vm.max_map_count");
        run->has_stopped = true;
    }
    if (!region)
        return host_leave(run, CORDON_SIM_NO_MEMORY, CALLER,
                          g_strdup_printf("no room for %zu bytes", bytes));
    region->owner = run->program;
    region->allocated_at = CALLER;
    if (memory == CORDON_SIM_DEVICE && run->program->has_checks)
        region_track_writes(region);
    return host_leave(run, 0, NULL, NULL);
}

/* `call` is NULL for an event. Freeing waits for the device, unless it is in a stream's order. */
int cordon_sim_free(void *address, int is_pinned, const CordonSimCall *call)
{
    /* Destructors run when the work is over, and their memory is about to be freed anyway. */
    Run *run = address ? work_enter() : NULL;
    if (!run)
        return 0;
    Region *region = region_near((uintptr_t)address);
    if (!region || region->address != (uintptr_t)address || region->is_freed || region->name ||
        (region->kind == REGION_PINNED) != is_pinned)
        return host_leave(
            run, CORDON_SIM_INVALID_VALUE, CALLER,
            g_strdup(region && region->is_freed
                         ? "the memory has been freed already"
                         : "the pointer is not one that the matching allocator gave"));
    if (call && call->is_async) {
        global_race_begin(run, (Operation){call->name, CALLER, call->stream});
        if (region->shadow)
            global_race_range(run, region->address, region->bytes, true, false);
    } else if (call) {
        streams_finish_all(run->streams);
    }
    (region->chunk_count ? region_retire : region_free)(region);
    return host_leave(run, 0, NULL, NULL);
}

CordonSimMemory cordon_sim_memory_at(const void *address)
{
    const Region *region = region_near((uintptr_t)address);
    return !region || region->is_freed      ? CORDON_SIM_PAGEABLE
           : region->kind == REGION_PINNED  ? CORDON_SIM_PINNED
           : region->kind == REGION_MANAGED ? CORDON_SIM_MANAGED
                                            : CORDON_SIM_DEVICE;
}

char *host_refuse_range(const char *what, const void *address, size_t bytes, bool is_on_device)
{
    const Region *region = region_near((uintptr_t)address);
    if (!region)
        return !address || is_on_device
                   ? g_strdup_printf("%s is not %s", what, address ? "device memory" : "given")
                   : NULL;
    if (region_holds(region, (uintptr_t)address, bytes))
        return NULL;
    g_autofree char *element =
        region_describe(region, (int64_t)((uintptr_t)address - region->address));
    g_autofree char *size = region_describe_size(region);
    return g_strdup_printf("%s is out of bounds: %zu bytes from %s, but %s", what, bytes, element,
                           size);
}

/* What has no value stays without one where it is copied to. `from` is 0 for a memset. */
static void mark_copied(uint64_t to, uint64_t from, size_t bytes)
{
    Region *target = region_near(to);
    const Region *source = region_near(from);
    if (!target || !target->written)
        return;
    region_mark(target, to - target->address, bytes, true);
    for (size_t i = 0; source && source->written && i < bytes; i++)
        if (!region_is_written(source, from - source->address + i))
            region_mark(target, to - target->address + i, 1, false);
}

/* By CUDA's account of when a copy returns. One from pageable memory may return a little before its
 * end, but too much right code counts on it not to. */
static bool copy_waits(const void *to, const void *from, bool is_async)
{
    CordonSimMemory target = cordon_sim_memory_at(to), source = cordon_sim_memory_at(from);
    return is_async ? target == CORDON_SIM_PAGEABLE ||
                          (target == CORDON_SIM_PINNED &&
                           (source == CORDON_SIM_PINNED || source == CORDON_SIM_PAGEABLE))
                    : target != CORDON_SIM_DEVICE || source != CORDON_SIM_DEVICE;
}

int cordon_sim_copy(void *to, const void *from, size_t bytes, int direction,
                    const CordonSimCall *call)
{
    if (!bytes)
        return 0;
    ENTER(run);
    bool is_within = direction == DEVICE_TO_DEVICE;
    char *refusal =
        host_refuse_range("the destination", to, bytes, is_within || direction == HOST_TO_DEVICE);
    if (!refusal)
        refusal =
            host_refuse_range("the source", from, bytes, is_within || direction == DEVICE_TO_HOST);
    if (!refusal) {
        char *target = region_memory_at((uintptr_t)to);
        const char *source = region_memory_at((uintptr_t)from);
        global_race_begin(run, (Operation){call->name, CALLER, call->stream});
        global_race_range(run, (uintptr_t)from, bytes, false, false);
        global_race_range(run, (uintptr_t)to, bytes, true,
                          run->ledger && memcmp(target, source, bytes) == 0);
        if (copy_waits(to, from, call->is_async))
            streams_finish_stream(run->streams, call->stream);
        memmove(target, source, bytes);
        mark_copied((uintptr_t)to, (uintptr_t)from, bytes);
    }
    return host_leave(run, CORDON_SIM_INVALID_VALUE, CALLER, refusal);
}

int cordon_sim_set(void *to, int byte, size_t bytes, const CordonSimCall *call)
{
    if (!bytes)
        return 0;
    ENTER(run);
    char *refusal = host_refuse_range("the destination", to, bytes, true);
    if (!refusal) {
        global_race_begin(run, (Operation){call->name, CALLER, call->stream});
        global_race_range(run, (uintptr_t)to, bytes, true, false);
        if (!call->is_async && cordon_sim_memory_at(to) != CORDON_SIM_DEVICE)
            streams_finish_stream(run->streams, call->stream);
        memset(region_memory_at((uintptr_t)to), byte, bytes);
        mark_copied((uintptr_t)to, 0, bytes);
    }
    return host_leave(run, CORDON_SIM_INVALID_VALUE, CALLER, refusal);
}

int cordon_sim_symbol(const volatile void *stand_in, void **address, size_t *bytes)
{
    ENTER(run);
    const Symbol *symbol = program_symbol_at(run->program, (const void *)stand_in);
    if (!symbol || symbol->kind != SYMBOL_GLOBAL)
        return host_leave(run, CORDON_SIM_INVALID_SYMBOL, CALLER,
                          g_strdup("name the __device__ or __constant__ variable itself"));
    *address = (void *)symbol->address;
    *bytes = symbol->declaration.bytes;
    return host_leave(run, 0, NULL, NULL);
}

void *cordon_sim_new_stream(unsigned flags)
{
    static uintptr_t count;
    return (void *)(__atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) * CORDON_SIM_STREAM_SPACING +
                    (flags & CORDON_SIM_NON_BLOCKING));
}

int cordon_sim_order(CordonSimOrder order, const void *stream, const void *event)
{
    /* Destructors run when the work is over. */
    Run *run = work_enter();
    if (!run)
        return 0;
    if (order == CORDON_SIM_RECORD)
        streams_record(run->streams, event, stream);
    else if (order == CORDON_SIM_WAIT_FOR_EVENT && event)
        streams_wait_for_event(run->streams, stream, event);
    else if (order == CORDON_SIM_FINISH_STREAM)
        streams_finish_stream(run->streams, stream);
    else if (order == CORDON_SIM_FINISH_EVENT && event)
        streams_finish_event(run->streams, event);
    else if (order == CORDON_SIM_FINISH_ALL)
        streams_finish_all(run->streams);
    return host_leave(run, 0, NULL, NULL);
}

/* This comes before most of the loads and stores of host code, so it takes the lock only if it
 * must.
 */
void cordon_sim_host_access(const void *address, size_t bytes, int is_write, int is_strong)
{
    if (!streams_are_busy || !region_may_be_at((uintptr_t)address))
        return;
    Run *run = work_enter();
    if (!run)
        return;
    global_race_host(run, (uintptr_t)address, bytes, is_write, is_strong);
    work_leave(run);
}
