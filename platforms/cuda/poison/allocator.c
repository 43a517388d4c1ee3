/* poison.so, which pytest's workers load under --poison (runner/pytest/cordon_poison.py).
 *
 * It wraps PyTorch's own caching allocator: each tensor is the middle of a larger block, and is
 * filled with poison. The zones around it are checked when it is freed, and after each test.
 *
 * A pluggable allocator would be less intrusive, but PyTorch then refuses memory statistics,
 * cuDNN's benchmark mode, IPC and the CUDA graphs of torch.compile, and raises no OutOfMemoryError.
 *
 * PyTorch's methods may throw or take the GIL, so they are never called with `lock` held. */
#include "base/json.h"
#include "platforms/cuda/poison/guards.h"
#include "platforms/cuda/poison/origin.h"
#include "platforms/cuda/poison/torch.h"

#define EXPORT __attribute__((visibility("default")))

/* `extension` is the file of torch._C, and `package` the directory of torch, with its slash. */
EXPORT void cordon_poison_attach(const char *extension, const char *package);
/* To be called once a thread has changed its current stream on the device. */
EXPORT void cordon_poison_enter_stream(int device);
/* Returns a Result as JSON if the test must fail, and otherwise NULL. */
EXPORT const char *cordon_poison_end_test(void);

/* PyTorch counts memory in multiples of this. */
enum { GRANULE_BYTES = 512 };
enum { MOST_DEFERRED_BYTES = 256 << 20 };

typedef struct {
    Guarded tensor;
    TorchPointer block; /* as PyTorch made it */
    void *stream;       /* the one that it was allocated on */
    bool has_other_streams;
} Allocation;

typedef struct {
    int64_t current, peak;
} Usage;

static TorchMethods original;
static void *wrapped;
static char *torch_directory;
static Result refusal;

static GMutex lock;
#define LOCK_UNTIL_RETURN G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&lock)

static GHashTable *live; /* Allocation, by its tensor's address */
/* Allocations that PyTorch has freed, but that cannot be checked until the device is idle. */
static GSList *deferred;
static uint64_t deferred_bytes;
/* Graphs that are being captured, and other private pools that are in use. Their tensors are left
 * alone: a replay would repeat the fill, and torch.compile expects a tensor to start its block. */
static int open_pools;
/* What the tensors would take without --poison, and what their blocks take. */
static struct {
    Usage tensors, blocks;
} usages[GUARDS_MAX_DEVICES];

static uint64_t block_bytes(const Guarded *tensor)
{
    return tensor->bytes + 2 * tensor->zone_bytes;
}

static void count(Usage *usage, int sign, uint64_t bytes)
{
    usage->current += sign * (int64_t)((bytes + GRANULE_BYTES - 1) / GRANULE_BYTES * GRANULE_BYTES);
    usage->peak = MAX(usage->peak, usage->current);
}

static bool may_launch(void *stream)
{
    return !open_pools && !guards_is_capturing(stream);
}

static void give_back(void *data)
{
    Allocation *allocation = data;
    g_mutex_lock(&lock);
    count(&usages[allocation->block.device.index].blocks, -1, block_bytes(&allocation->tensor));
    g_mutex_unlock(&lock);
    allocation->block.deleter(allocation->block.context);
    g_free(allocation);
}

static void check_when_idle(const Allocation *allocation)
{
    guards_check(&allocation->tensor, allocation->block.device.index, NULL);
}

/* Checks and frees the deferred allocations, if they take more than `allowed_bytes`. */
static void settle(uint64_t allowed_bytes)
{
    GSList *settled = NULL;
    g_mutex_lock(&lock);
    if (deferred_bytes > allowed_bytes && !open_pools) {
        settled = g_steal_pointer(&deferred);
        deferred_bytes = 0;
        guards_synchronize();
        for (const GSList *link = settled; link; link = link->next)
            check_when_idle(link->data);
        guards_synchronize();
    }
    g_mutex_unlock(&lock);
    g_slist_free_full(settled, give_back);
}

static void release(void *data)
{
    g_mutex_lock(&lock);
    Allocation *allocation = g_hash_table_lookup(live, data);
    g_mutex_unlock(&lock);
    if (!allocation) {
        original.raw_deleter(wrapped)(data);
        return;
    }
    int device = (uint8_t)allocation->block.device.index;
    void *stream = allocation->stream;
    /* PyTorch reuses a block only on its own stream, and so after a check that is queued there. But
     * another stream may yet write, and a stream that is not current may have been destroyed. */
    bool is_in_order =
        !allocation->has_other_streams && (!stream || stream == torch_current_stream(device));
    g_mutex_lock(&lock);
    g_hash_table_remove(live, data);
    count(&usages[device].tensors, -1, allocation->tensor.bytes);
    bool is_checked = is_in_order && may_launch(stream);
    if (is_checked) {
        guards_check(&allocation->tensor, device, stream);
    } else {
        deferred = g_slist_prepend(deferred, allocation);
        deferred_bytes += block_bytes(&allocation->tensor);
    }
    g_mutex_unlock(&lock);
    if (is_checked)
        give_back(allocation);
}

static TorchDeleter raw_deleter(void *self)
{
    return release;
}

/* PyTorch expects the deleter of all its tensors to be raw_deleter's. */
static TorchPointer *adopt(TorchPointer *pointer, void *self)
{
    if (pointer->deleter == original.raw_deleter(self))
        pointer->deleter = release;
    return pointer;
}

static TorchPointer *allocate_plainly(TorchPointer *made, void *self, size_t bytes)
{
    return adopt(original.allocate(made, self, bytes), self);
}

/* torch.compile brings the tensors of a graph's pool back this way. */
static TorchDelta *set_checkpoint(TorchDelta *made, void *self, int8_t device, void *state)
{
    original.set_checkpoint(made, self, device, state);
    for (TorchPointer *pointer = made->allocated; pointer != made->allocated_end; pointer++)
        adopt(pointer, self);
    return made;
}

static TorchPointer *allocate(TorchPointer *made, void *self, size_t bytes)
{
    /* An absurd size must reach PyTorch's own check without wrapping around. */
    if (!bytes || bytes > G_MAXSSIZE)
        return allocate_plainly(made, self, bytes);
    void *stream = torch_current_stream(-1);
    g_mutex_lock(&lock);
    bool is_guarded = may_launch(stream);
    g_mutex_unlock(&lock);
    if (!is_guarded)
        return allocate_plainly(made, self, bytes);

    settle(MOST_DEFERRED_BYTES);
    Allocation allocation = {guards_plan(bytes, origin_find(torch_directory)), .stream = stream};
    original.allocate(&allocation.block, self, block_bytes(&allocation.tensor));
    allocation.tensor.base = (uintptr_t)allocation.block.data;
    void *data = (char *)allocation.block.data + allocation.tensor.zone_bytes;
    int device = (uint8_t)allocation.block.device.index;
    g_mutex_lock(&lock);
    guards_fill(&allocation.tensor, device, stream);
    g_hash_table_insert(live, data, g_memdup2(&allocation, sizeof allocation));
    count(&usages[device].tensors, 1, bytes);
    count(&usages[device].blocks, 1, block_bytes(&allocation.tensor));
    g_mutex_unlock(&lock);
    *made = (TorchPointer){data, release, data, allocation.block.device};
    return made;
}

static void record_stream(void *self, const TorchPointer *pointer, TorchStream stream)
{
    TorchPointer block = *pointer;
    if (pointer->deleter == release) {
        block.deleter = original.raw_deleter(self);
        g_mutex_lock(&lock);
        Allocation *allocation = g_hash_table_lookup(live, pointer->context);
        if (allocation) {
            allocation->has_other_streams = true;
            block = allocation->block;
        }
        g_mutex_unlock(&lock);
    }
    original.record_stream(self, &block, stream);
}

/* How far into its block a tensor starts. */
static ptrdiff_t find_offset(const void *data)
{
    LOCK_UNTIL_RETURN;
    const Allocation *allocation = g_hash_table_lookup(live, data);
    return allocation ? (ptrdiff_t)allocation->tensor.zone_bytes : 0;
}

static void *get_base_allocation(void *self, void *data, size_t *bytes)
{
    return original.get_base_allocation(self, (char *)data - find_offset(data), bytes);
}

static TorchShared *share_ipc_handle(TorchShared *made, void *self, void *data)
{
    ptrdiff_t offset = find_offset(data);
    original.share_ipc_handle(made, self, (char *)data - offset);
    made->offset += offset;
    return made;
}

static void count_pools(int change)
{
    LOCK_UNTIL_RETURN;
    open_pools = MAX(open_pools + change, 0);
}

static void begin_allocate_to_pool(void *self, int8_t device, TorchPool pool, void *filter)
{
    original.begin_allocate_to_pool(self, device, pool, filter);
    count_pools(1);
}

static void end_allocate_to_pool(void *self, int8_t device, TorchPool pool)
{
    original.end_allocate_to_pool(self, device, pool);
    count_pools(-1);
}

static void empty_cache(void *self, TorchPool pool)
{
    settle(0);
    original.empty_cache(self, pool);
}

/* Tests compare these totals with the sizes of their tensors, so the zones are left out. */
static TorchStats *get_device_stats(TorchStats *made, void *self, int8_t device)
{
    original.get_device_stats(made, self, device);
    LOCK_UNTIL_RETURN;
    Usage tensors = usages[device].tensors, blocks = usages[device].blocks;
    TorchStat *totals[] = {&made->allocated_bytes, &made->active_bytes, &made->requested_bytes};
    for (size_t i = 0; i < G_N_ELEMENTS(totals); i++) {
        (*totals[i])->current = MAX((*totals[i])->current - (blocks.current - tensors.current), 0);
        (*totals[i])->peak =
            MAX((*totals[i])->peak - (blocks.peak - tensors.peak), (*totals[i])->current);
    }
    return made;
}

static void reset_peak_stats(void *self, int8_t device)
{
    original.reset_peak_stats(self, device);
    LOCK_UNTIL_RETURN;
    usages[device].tensors.peak = usages[device].tensors.current;
    usages[device].blocks.peak = usages[device].blocks.current;
}

void cordon_poison_attach(const char *extension, const char *package)
{
    static const TorchMethods REPLACEMENTS = {.allocate = allocate,
                                              .raw_deleter = raw_deleter,
                                              .record_stream = record_stream,
                                              .get_base_allocation = get_base_allocation,
                                              .share_ipc_handle = share_ipc_handle,
                                              .begin_allocate_to_pool = begin_allocate_to_pool,
                                              .end_allocate_to_pool = end_allocate_to_pool,
                                              .set_checkpoint = set_checkpoint,
                                              .empty_cache = empty_cache,
                                              .get_device_stats = get_device_stats,
                                              .reset_peak_stats = reset_peak_stats};
    live = g_hash_table_new(NULL, NULL);
    torch_directory = g_strdup(package);
    wrapped = torch_replace_methods(extension, &REPLACEMENTS, &original, &refusal);
}

/* A test may allocate on one stream and write on another without a wait between, since it knows of
 * no work there. The fill must not overtake that write. */
void cordon_poison_enter_stream(int device)
{
    if (!wrapped)
        return;
    void *stream = torch_current_stream(device);
    LOCK_UNTIL_RETURN;
    if (may_launch(stream))
        guards_order(device, stream);
}

static void check_all(Result *result)
{
    /* A capture that failed may never have closed its pool. */
    count_pools(-G_MAXINT);
    settle(0);
    LOCK_UNTIL_RETURN;
    guards_synchronize();
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, live);
    for (void *allocation; g_hash_table_iter_next(&iterator, NULL, &allocation);)
        check_when_idle(allocation);
    guards_report(result);
}

const char *cordon_poison_end_test(void)
{
    static GString *answer;
    g_auto(Result) result = {0};
    if (!wrapped)
        result_copy(&result, &refusal);
    else if (torch_allocator() != wrapped)
        result_set(&result, OUTCOME_TASK_ERROR,
                   "--poison needs PyTorch's own allocator, which these tests have replaced; run "
                   "them without the option");
    else
        check_all(&result);
    if (!result.outcome)
        return NULL;
    g_autoptr(json_t) json = json_from_result(&result);
    if (answer)
        g_string_free(answer, TRUE);
    answer = json_line(json);
    return answer->str;
}
