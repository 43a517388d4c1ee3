#include "runner/kernel_test/placement.h"

/* The size of a wide guard zone, and the most that those of a case take together. */
enum { WIDE_GUARD_BYTES = 32 << 20, ALL_WIDE_GUARDS_BYTES = 1 << 30 };

G_STATIC_ASSERT((int)TENSOR_ALIGNMENT == BUFFER_ALIGNMENT);

size_t placement_least_alignment(const Launches *launches, guint index)
{
    const Tensor *tensor = case_tensor(&launches->plan->data, index);
    size_t needed = 0;
    for (guint i = 0; i < launches->bound->len; i++) {
        const GArray *relocations = g_array_index(launches->bound, BoundLaunch, i).relocations;
        for (guint k = 0; k < relocations->len; k++) {
            const Relocation *use = &g_array_index(relocations, Relocation, k);
            if (use->argument && use->argument->tensor == index)
                needed = MAX(needed, use->alignment);
        }
    }
    /* A workspace is allocated for the kernel, and is never a view. */
    if (!needed || !tensor_count(tensor) || (tensor->role == ROLE_SCRATCH && !tensor->alignment))
        return TENSOR_ALIGNMENT;
    needed = MAX(needed, MAX(dtype_info(tensor->dtype)->size, (size_t)tensor->alignment));
    return MIN(needed, TENSOR_ALIGNMENT);
}

static size_t misalignment_for(PlaceKind kind, const Launches *launches, guint index, size_t bytes)
{
    if (kind != PLACE_LEAST_ALIGNED && kind != PLACE_END_AT_FENCE)
        return 0;
    size_t least = placement_least_alignment(launches, index);
    return (kind == PLACE_LEAST_ALIGNED ? least : -bytes / least * least) % TENSOR_ALIGNMENT;
}

void placement_apply(Placement placement, bool has_fences, const Launches *launches,
                     Buffer *buffers)
{
    guint count = launches->plan->data.tensors->len;
    LoneFence lone = placement.lone_fence;
    for (guint i = 0; i < count; i++) {
        Buffer *buffer = &buffers[i];
        bool is_moved = placement.tensor == PLACE_EVERY_TENSOR || placement.tensor == (int)i;
        PlaceKind kind = is_moved ? placement.kind : PLACE_ORDINARY;
        buffer->misalignment = misalignment_for(kind, launches, i, buffer->bytes);
        buffer->fence = kind == PLACE_START_AT_FENCE ? FENCE_BEFORE : FENCE_AFTER;
        if (lone.is_used) {
            size_t share =
                ALL_WIDE_GUARDS_BYTES / (2 * count) / TENSOR_ALIGNMENT * TENSOR_ALIGNMENT;
            buffer->guard_bytes = CLAMP(share, buffer->guard_bytes, WIDE_GUARD_BYTES);
            buffer->fence = lone.tensor == (int)i ? lone.fence : FENCE_NONE;
        }
        /* Host code may ask the driver about an empty tensor's address, so that is mapped. */
        if (!has_fences || (!buffer->bytes && launches->plan->kind == WORK_CALL))
            buffer->fence = FENCE_NONE;
    }
}
