#include "platforms/sim/run/host.h"

#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/grid.h"
#include "platforms/sim/run/region.h"

#include <string.h>
#include <sys/mman.h>

enum { HOST_TO_HOST, HOST_TO_DEVICE, DEVICE_TO_HOST, DEVICE_TO_DEVICE };
enum { HEAP_BYTES = 1 << 30, HEAP_ALIGNMENT = 16 };

#define ERROR_NAME(cuda, hip) (IS_CUDA ? "cudaError" cuda : "hipError" hip)
static const struct {
    int error;
    const char *name, *text;
} ERRORS[] = {
    {0, IS_CUDA ? "cudaSuccess" : "hipSuccess", "no error"},
    {CORDON_SIM_INVALID_VALUE, ERROR_NAME("InvalidValue", "InvalidValue"), "invalid argument"},
    {CORDON_SIM_NO_MEMORY, ERROR_NAME("MemoryAllocation", "OutOfMemory"), "out of memory"},
    {CORDON_SIM_INVALID_CONFIGURATION, ERROR_NAME("InvalidConfiguration", "InvalidConfiguration"),
     "invalid configuration argument"},
    {CORDON_SIM_INVALID_SYMBOL, ERROR_NAME("InvalidSymbol", "InvalidSymbol"),
     "invalid device symbol"},
    {CORDON_SIM_INVALID_DEVICE, ERROR_NAME("InvalidDevice", "InvalidDevice"),
     "invalid device ordinal"},
    {CORDON_SIM_INVALID_HANDLE, ERROR_NAME("InvalidResourceHandle", "InvalidHandle"),
     "invalid resource handle"},
    {-1, ERROR_NAME("Unknown", "Unknown"), "unknown error"},
};

static struct {
    int last_error;
    /* The newest error, which outlasts a call for the last one. */
    int error;
    char *reason;
    const void *pc;
    size_t allowed_shared_bytes;
    Region *heap;
    size_t heap_used;
} host;

static int fail(int error, const void *pc, char *reason)
{
    g_free(host.reason);
    host.reason = reason;
    host.pc = pc;
    return host.error = host.last_error = error;
}

int cordon_sim_error(int error, const char *reason)
{
    return fail(error, CALLER, g_strdup(reason));
}

int cordon_sim_last_error(int clears)
{
    int error = host.last_error;
    if (clears)
        host.last_error = 0;
    return error;
}

const char *cordon_sim_error_text(int error, int wants_name)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(ERRORS) && ERRORS[i].error != error)
        i++;
    return wants_name ? ERRORS[i].name : ERRORS[i].text;
}

bool host_report(int error, Result *result)
{
    const char *name = cordon_sim_error_text(error, true);
    if (error != host.error)
        return result_set(result, OUTCOME_FAULT, "%s: the function returned error %d (%s)",
                          sim.where, error, name);
    g_autofree char *place = finding_place(host.pc);
    return result_set(result, OUTCOME_FAULT, "%s: %s: %s", place, name, host.reason);
}

void host_forget(void)
{
    g_free(host.reason);
    if (host.heap)
        region_free(host.heap);
    memset(&host, 0, sizeof host);
}

int cordon_sim_allow_shared(int bytes)
{
    if (bytes < 0 || bytes > CORDON_SIM_MAX_SHARED_BYTES)
        return fail(CORDON_SIM_INVALID_VALUE, CALLER,
                    g_strdup_printf("a block cannot have %d bytes of shared memory", bytes));
    host.allowed_shared_bytes = MAX(host.allowed_shared_bytes, (size_t)bytes);
    return 0;
}

void cordon_sim_launch(CordonSimIndex grid, CordonSimIndex block, size_t shared_bytes)
{
    grid_take_prepared();
    size_t allowed = MAX(host.allowed_shared_bytes, CORDON_SIM_DEFAULT_SHARED_BYTES);
    char *refusal = grid_refusal(grid, block, shared_bytes, allowed);
    if (!refusal) {
        grid_run(grid, block, shared_bytes);
        return;
    }
    fail(shared_bytes > allowed ? CORDON_SIM_INVALID_VALUE : CORDON_SIM_INVALID_CONFIGURATION,
         CALLER, g_strdup_printf("%s cannot be launched: %s", sim.kernel_name, refusal));
    g_free(refusal);
}

static bool device_has_room(size_t bytes)
{
    double total = (double)bytes;
    for (guint i = 0; regions && i < regions->len; i++)
        total += (double)((const Region *)regions->pdata[i])->bytes;
    return total <= (double)((size_t)CORDON_SIM_MEMORY_GIB << 30);
}

int cordon_sim_allocate(void **address, size_t bytes, CordonSimMemory memory)
{
    static const Space SPACES[] = {SPACE_DEVICE, SPACE_MANAGED, SPACE_PINNED};
    Region *region = region_new(SPACES[memory], NULL, bytes, 0);
    *address = region ? region->base : NULL;
    if (!region && device_has_room(bytes))
        finding_blame_host("an allocation");
    if (!region)
        return fail(CORDON_SIM_NO_MEMORY, CALLER, g_strdup_printf("no room for %zu bytes", bytes));
    region->allocated_at = CALLER;
    if (memory == CORDON_SIM_DEVICE && sim.image && sim.image->has_checks)
        region_track_writes(region);
    return 0;
}

int cordon_sim_free(void *address, int is_pinned)
{
    Region *region = region_near(address);
    if (!address)
        return 0;
    if (!region || region->base != address || region->is_freed || region->name ||
        (region->space == SPACE_PINNED) != is_pinned)
        return fail(CORDON_SIM_INVALID_VALUE, CALLER,
                    g_strdup(region && region->is_freed
                                 ? "the memory has been freed already"
                                 : "the pointer is not one that the matching allocator gave"));
    region_retire(region);
    return 0;
}

/* What is wrong with one end of a copy, or NULL. */
static char *refuse_end(const char *end, const void *address, size_t bytes, bool is_on_device)
{
    const Region *region = region_find(address);
    if (!region)
        return !address || (is_on_device && !sim_in_image(address))
                   ? g_strdup_printf("the %s is not %s", end, address ? "device memory" : "given")
                   : NULL;
    if (region_holds(region, address, bytes))
        return NULL;
    g_autofree char *element = region_describe(region, address);
    g_autofree char *size = region_describe_size(region);
    return g_strdup_printf("the %s is out of bounds: %zu bytes from %s, but %s", end, bytes,
                           element, size);
}

int cordon_sim_copy(void *to, const void *from, size_t bytes, int direction)
{
    if (!bytes)
        return 0;
    bool is_within = direction == DEVICE_TO_DEVICE;
    char *refusal = refuse_end("destination", to, bytes, is_within || direction == HOST_TO_DEVICE);
    if (refusal ||
        (refusal = refuse_end("source", from, bytes, is_within || direction == DEVICE_TO_HOST)))
        return fail(CORDON_SIM_INVALID_VALUE, CALLER, refusal);
    memmove(to, from, bytes);
    Region *target = region_near(to);
    const Region *source = region_near(from);
    if (target)
        region_mark(target, to, bytes, true);
    for (size_t i = 0; target && target->written && source && source->written && i < bytes; i++)
        if (!region_is_written(source, (const char *)from + i))
            region_mark(target, (char *)to + i, 1, false);
    return 0;
}

int cordon_sim_set(void *to, int byte, size_t bytes)
{
    if (!bytes)
        return 0;
    char *refusal = refuse_end("destination", to, bytes, true);
    if (refusal)
        return fail(CORDON_SIM_INVALID_VALUE, CALLER, refusal);
    memset(to, byte, bytes);
    if (region_near(to))
        region_mark(region_near(to), to, bytes, true);
    return 0;
}

int cordon_sim_symbol(const volatile void *symbol, size_t offset, void **address)
{
    if (!sim_in_image((const void *)symbol))
        return fail(CORDON_SIM_INVALID_SYMBOL, CALLER,
                    g_strdup("name the __device__ or __constant__ variable itself"));
    sim.has_unknown_symbols |= !region_find((const void *)symbol);
    *address = (char *)symbol + offset;
    return 0;
}

int cordon_sim_is_in_kernel(void)
{
    return sim.block != NULL;
}

/* A kernel's own allocations come from one stretch of memory, which is never reused. */
HOOK(void *, hook_malloc, "__wrap_malloc", size_t bytes)
{
    if (!sim.block)
        return malloc(bytes);
    if (!host.heap && (host.heap = region_new(SPACE_PRIVATE, "heap", HEAP_BYTES, 0)))
        mprotect(host.heap->base, HEAP_BYTES, PROT_READ | PROT_WRITE);
    if (!host.heap || bytes > HEAP_BYTES - host.heap_used)
        return NULL;
    char *address = host.heap->base + host.heap_used;
    host.heap_used += (bytes + HEAP_ALIGNMENT - 1) / HEAP_ALIGNMENT * HEAP_ALIGNMENT;
    return address;
}

HOOK(void, hook_free, "__wrap_free", void *address)
{
    const Region *region = region_near(address);
    if (!region)
        free(address);
    else if (region != host.heap)
        finding_report(NULL, "free() of %s, which malloc() did not give",
                       finding_keep(region_describe(region, address)));
}
