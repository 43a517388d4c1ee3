#include "runner/kernel_test/placement.h"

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

void placement_apply(Placement placement, const Launches *launches, Buffer *buffers)
{
    for (guint i = 0; placement.kind != PLACE_ORDINARY && i < launches->plan->data.tensors->len;
         i++)
        if (placement.tensor == PLACE_EVERY_TENSOR || placement.tensor == (int)i)
            buffers[i].misalignment = placement_least_alignment(launches, i) % TENSOR_ALIGNMENT;
}
