#include "runner/kernel_test/launches.h"

#include "runner/format/tensor_map.h"

#include <string.h>

enum { TABLE_GUARD_BYTES = 1024 };

static void *keep(const Launches *launches, void *memory)
{
    g_ptr_array_add(launches->storage, memory);
    return memory;
}

/* Whether two launches must keep their order: one may write a tensor that the other uses. Sets
 * `*writes` if the earlier one may write it. */
static bool conflicts(const BoundLaunch *earlier, const Relocation *use, bool *writes)
{
    bool uses = false;
    for (guint i = 0; i < earlier->relocations->len; i++) {
        const Relocation *other = &g_array_index(earlier->relocations, Relocation, i);
        if (other->argument && other->argument->tensor == use->argument->tensor) {
            uses = true;
            *writes |= other->may_write;
        }
    }
    return uses && (*writes || use->may_write);
}

/* Lists the launches that a graph's last one must wait for. The search for each tensor ends at its
 * latest writer, which waits for the launches before it. */
static void find_dependencies(const Launches *launches, KernelLaunch *launch)
{
    const BoundLaunch *all = (BoundLaunch *)launches->bound->data;
    guint last = launches->bound->len - 1;
    g_autofree bool *is_needed = g_new0(bool, last + 1);
    for (guint i = 0; i < all[last].relocations->len; i++) {
        const Relocation *use = &g_array_index(all[last].relocations, Relocation, i);
        bool writes = false;
        for (guint k = last; use->argument && !writes && k-- > 0;)
            is_needed[k] |= conflicts(&all[k], use, &writes);
    }
    GArray *after = g_array_new(FALSE, FALSE, sizeof(guint));
    for (guint k = 0; k < last; k++)
        if (is_needed[k])
            g_array_append_val(after, k);
    launch->after_count = after->len;
    launch->after = keep(launches, g_array_free(after, FALSE));
}

static void add_launch(const Launches *launches, const Launch *launch, const BoundLaunch *bound)
{
    size_t *sizes = keep(launches, g_new(size_t, bound->parameter_count));
    KernelLaunch added = {
        .name = launch->iteration
                    ? keep(launches, g_strdup_printf("%s (%s)", launch->kernel, launch->iteration))
                    : launch->kernel,
        .where = launch->where,
        .symbol = bound->symbol,
        .shared_bytes = launch->shared_bytes,
        .is_cooperative = launch->is_cooperative,
        .arguments = keep(launches, g_new(void *, bound->parameter_count)),
        .argument_bytes = sizes,
        .argument_count = bound->parameter_count};
    for (guint i = 0; i < bound->parameter_count; i++) {
        added.arguments[i] = g_array_index(bound->values, BoundValue, i).bytes;
        sizes[i] = g_array_index(bound->values, BoundValue, i).size;
    }
    memcpy(added.grid, launch->grid, sizeof launch->grid);
    memcpy(added.block, launch->block, sizeof launch->block);
    memcpy(added.cluster, launch->cluster, sizeof launch->cluster);
    if (launches->plan->kind == WORK_GRAPH)
        find_dependencies(launches, &added);
    g_array_append_val(launches->launches, added);
}

static void add_tables(const BoundLaunch *bound, GArray *buffers)
{
    for (guint i = bound->parameter_count; i < bound->values->len; i++) {
        const BoundValue *table = &g_array_index(bound->values, BoundValue, i);
        Buffer buffer = {table->name, table->size, sizeof(uint64_t), TABLE_GUARD_BYTES};
        g_array_append_val(buffers, buffer);
    }
}

bool launches_bind(Launches *launches, const Plan *plan, const Image *image, GArray *buffers,
                   Result *result)
{
    *launches = (Launches){plan, g_array_new(FALSE, TRUE, sizeof(BoundLaunch)),
                           g_array_new(FALSE, FALSE, sizeof(KernelLaunch)),
                           g_ptr_array_new_with_free_func(g_free), buffers->len};
    g_array_set_clear_func(launches->bound, (GDestroyNotify)bound_launch_clear);
    for (guint i = 0, count = 0; i < plan->launches->len; i++) {
        const Launch *launch = &g_array_index(plan->launches, Launch, i);
        if (launch_is_empty(launch))
            continue;
        g_array_set_size(launches->bound, ++count);
        BoundLaunch *bound = &g_array_index(launches->bound, BoundLaunch, count - 1);
        if (!bind_launch(launch, &plan->data, image, bound, result))
            return false;
        add_launch(launches, launch, bound);
        add_tables(bound, buffers);
    }
    return true;
}

void launches_clear(Launches *launches)
{
    g_clear_pointer(&launches->bound, g_array_unref);
    g_clear_pointer(&launches->launches, g_array_unref);
    g_clear_pointer(&launches->storage, g_ptr_array_unref);
}

static uint64_t address_in(const Tensor *tensor, const Buffer *buffer, int64_t element)
{
    return buffer->address +
           (uint64_t)element * buffer->element_bytes / (tensor->is_packed ? 2 : 1);
}

/* The device and its buffers, for one launch. */
typedef struct {
    const Case *c;
    const Buffer *tensors, *tables;
    const DeviceOps *device;
    const char *where;
} Target;

static bool apply(const Target *target, const BoundLaunch *bound, const Relocation *relocation,
                  Result *result)
{
    char *place =
        g_array_index(bound->values, BoundValue, relocation->value).bytes + relocation->offset;
    const Argument *argument = relocation->argument;
    const Tensor *tensor = argument ? case_tensor(target->c, argument->tensor) : NULL;
    uint64_t address =
        argument ? address_in(tensor, &target->tensors[argument->tensor], argument->number.integer)
                 : target->tables[relocation->table - bound->parameter_count].address;
    if (!argument || argument->kind == ARGUMENT_TENSOR)
        return memcpy(place, &address, sizeof address);
    TensorMap map = tensor_map_describe(argument, tensor, address);
    /* No driver encodes the map of an empty tensor, and no kernel can use one. */
    return !tensor_count(tensor) || target->device->encode_tensor_map(&map, place, result) ||
           result_set(result, result->outcome, "%s: %s", target->where, result->message);
}

bool launches_relocate(const Launches *launches, const Buffer *buffers, const DeviceOps *device,
                       Result *result)
{
    Target target = {&launches->plan->data, buffers, buffers + launches->first_table, device};
    for (guint i = 0; i < launches->bound->len; i++) {
        const BoundLaunch *bound = &g_array_index(launches->bound, BoundLaunch, i);
        target.where = g_array_index(launches->launches, KernelLaunch, i).where;
        for (guint k = 0; k < bound->relocations->len; k++)
            if (!apply(&target, bound, &g_array_index(bound->relocations, Relocation, k), result))
                return false;
        for (guint k = bound->parameter_count; k < bound->values->len; k++) {
            const BoundValue *table = &g_array_index(bound->values, BoundValue, k);
            if (!device->upload(target.tables++->address, table->bytes, table->size, result))
                return false;
        }
    }
    return true;
}
