/* One case on a device: lay out the tensors, launch, and examine everything that came back. */
#include "base/json.h"
#include "golden/compare.h"
#include "golden/generate.h"
#include "golden/sheet.h"
#include "runner/device.h"
#include "runner/dump.h"
#include "runner/format/bind.h"

#include <string.h>

/* A multiple of every alignment that a kernel may assume of an allocation. */
enum { GUARD_BYTES = 16 * 1024 };

typedef struct {
    const DeviceOps *device;
    const Job *job;
    const Plan *plan;
    const Image *image;
    void *sheet;
    Buffer *buffers;
    Result *result;
} Attempt;

static bool upload_tensor(const Attempt *attempt, guint index)
{
    const Case *c = &attempt->plan->data;
    const Buffer *buffer = &attempt->buffers[index];
    const DeviceOps *device = attempt->device;
    Result *result = attempt->result;
    const char *initial = sheet_entry(c, attempt->sheet, index).initial;
    uint64_t guard[GUARD_BYTES / sizeof(uint64_t)];
    generate_guard(case_tensor(c, index), index, guard, GUARD_BYTES);
    return device->upload(buffer->address - GUARD_BYTES, guard, GUARD_BYTES, result) &&
           device->upload(buffer->address + buffer->bytes, guard, GUARD_BYTES, result) &&
           (initial ? device->upload(buffer->address, initial, buffer->bytes, result)
                    : device->fill(buffer->address, POISON_FLOAT_BYTE, buffer->bytes, result));
}

static bool launch_all(const Attempt *attempt)
{
    const GArray *launches = attempt->plan->launches;
    g_autofree KernelLaunch *bound = g_new0(KernelLaunch, launches->len);
    g_autoptr(GPtrArray) storage = g_ptr_array_new_with_free_func(g_free);
    for (guint i = 0; i < launches->len; i++) {
        const Launch *launch = &g_array_index(launches, Launch, i);
        uint64_t *values = g_new0(uint64_t, launch->arguments->len);
        void **pointers = g_new0(void *, launch->arguments->len);
        g_ptr_array_add(storage, values);
        g_ptr_array_add(storage, pointers);
        if (!bind_launch(launch, &attempt->plan->data, attempt->image, values, attempt->result))
            return false;
        for (guint k = 0; k < launch->arguments->len; k++) {
            const Argument *argument = &g_array_index(launch->arguments, Argument, k);
            if (argument->kind == ARGUMENT_TENSOR)
                values[k] = attempt->buffers[argument->tensor].address;
            pointers[k] = &values[k];
        }
        guint *after = g_new(guint, i), after_count = 0;
        g_ptr_array_add(storage, after);
        for (guint k = 0; attempt->plan->kind == WORK_GRAPH && k < i; k++)
            if (bind_conflicts(&g_array_index(launches, Launch, k), launch, attempt->image))
                after[after_count++] = k;
        bound[i] = (KernelLaunch){.name = launch->kernel,
                                  .where = launch->where,
                                  .symbol = bind_symbol(launch, attempt->image),
                                  .shared_bytes = launch->shared_bytes,
                                  .arguments = pointers,
                                  .after = after,
                                  .after_count = after_count};
        memcpy(bound[i].grid, launch->grid, sizeof launch->grid);
        memcpy(bound[i].block, launch->block, sizeof launch->block);
    }
    Work work = {attempt->plan->kind, attempt->image->fd, bound, launches->len, attempt->job->seed};
    return attempt->device->run(&work, attempt->result);
}

static bool check_guard(const Attempt *attempt, guint index, bool is_after)
{
    const Tensor *tensor = case_tensor(&attempt->plan->data, index);
    const Buffer *buffer = &attempt->buffers[index];
    uint64_t got[GUARD_BYTES / sizeof(uint64_t)], want[GUARD_BYTES / sizeof(uint64_t)];
    uint64_t address = is_after ? buffer->address + buffer->bytes : buffer->address - GUARD_BYTES;
    if (!attempt->device->download(got, address, GUARD_BYTES, attempt->result))
        return false;
    generate_guard(tensor, index, want, GUARD_BYTES);
    Tensor zone = {.dtype = tensor->dtype,
                   .rank = 1,
                   .shape = {(int64_t)(GUARD_BYTES / dtype_info(tensor->dtype)->size)}};
    Difference written = compare_bits(&zone, got, want, 1);
    return !written.count ||
           result_set(attempt->result, OUTCOME_FAULT,
                      "%s: a kernel wrote %s of '%s', which has %" G_GINT64_FORMAT
                      " elements: %" G_GINT64_FORMAT " stray, the first at index %" G_GINT64_FORMAT,
                      tensor->where, is_after ? "past the end" : "before the start", tensor->name,
                      tensor_count(tensor), written.count,
                      written.first + (is_after ? tensor_count(tensor) : -zone.shape[0]));
}

static bool still_poisoned(const Tensor *tensor, SheetEntry entry, const char *got, size_t offset)
{
    static const uint64_t float_poison = UINT64_MAX;
    const void *poison = entry.initial ? (void *)(entry.initial + offset) : &float_poison;
    return tensor->init.kind == INIT_POISON &&
           memcmp(got + offset, poison, dtype_info(tensor->dtype)->size) == 0;
}

static char *describe_element(const Tensor *tensor, SheetEntry entry, const char *got,
                              int64_t index)
{
    size_t offset = (size_t)index * dtype_info(tensor->dtype)->size;
    g_autofree char *name = tensor_element_name(tensor, index);
    g_autofree char *value = dtype_format(tensor->dtype, got + offset);
    g_autofree char *wanted =
        dtype_format(tensor->dtype, (entry.want ? entry.want : entry.initial) + offset);
    return g_strdup_printf("%s: got %s%s, wanted %s", name, value,
                           still_poisoned(tensor, entry, got, offset) ? " (never written)" : "",
                           wanted);
}

static json_t *describe_map(const Tensor *tensor, const DifferenceMap *map)
{
    json_t *shape = json_array(), *rows = json_array();
    for (int axis = 0; axis < tensor->rank; axis++)
        json_array_append_new(shape, json_integer(tensor->shape[axis]));
    for (int row = 0; row < map->rows; row++)
        json_array_append_new(rows, json_stringn(map->cells + row * map->columns, map->columns));
    return json_pack("{so so s[II] s[II] so}", "tensor", json_text(tensor->name), "shape", shape,
                     "matrix", (json_int_t)map->height, (json_int_t)map->width, "cell",
                     (json_int_t)map->cell_height, (json_int_t)map->cell_width, "rows", rows);
}

static bool check_values(const Attempt *attempt, guint index)
{
    const Tensor *tensor = case_tensor(&attempt->plan->data, index);
    const Buffer *buffer = &attempt->buffers[index];
    if (tensor->role == ROLE_SCRATCH || !buffer->bytes)
        return true;
    SheetEntry entry = sheet_entry(&attempt->plan->data, attempt->sheet, index);
    if (entry.want && attempt->job->kind == JOB_REFERENCE)
        return attempt->device->download(entry.want, buffer->address, buffer->bytes,
                                         attempt->result);
    g_autofree char *got = g_malloc(buffer->bytes);
    if (!attempt->device->download(got, buffer->address, buffer->bytes, attempt->result))
        return false;
    int threads = attempt->job->threads;
    if (entry.want)
        drill_spoil(attempt->job, got, dtype_info(tensor->dtype)->size,
                    (size_t)tensor_count(tensor));
    Difference difference = entry.want ? compare_values(tensor, got, entry.want, threads)
                                       : compare_bits(tensor, got, entry.initial, threads);
    if (!difference.count)
        return true;

    g_autofree char *first = describe_element(tensor, entry, got, difference.first);
    g_autofree char *worst = describe_element(tensor, entry, got, difference.worst);
    bool is_one = difference.first == difference.worst;
    if (entry.want)
        result_add_detail(attempt->result, "tolerance: atol %g + rtol %g * |wanted|", tensor->atol,
                          tensor->rtol);
    else
        result_add_detail(attempt->result, "if it is meant to change, give it the role `inout`");
    DifferenceMap map =
        compare_map(tensor, got, entry.want ? entry.want : entry.initial, !entry.want, threads);
    attempt->result->map = describe_map(tensor, &map);
    dump_mismatch(attempt->job, &attempt->plan->data, attempt->sheet, index, got, attempt->result);
    return result_set(
        attempt->result, OUTCOME_MISMATCH,
        "%s: %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " elements of %s'%s' %s; %s %s%s%s",
        tensor->where, difference.count, tensor_count(tensor), entry.want ? "" : "the input ",
        tensor->name, entry.want ? "differ" : "were changed", is_one ? "first and worst" : "first",
        first, is_one ? "" : "; worst ", is_one ? "" : worst);
}

static bool run_and_check(const Attempt *attempt)
{
    guint count = attempt->plan->data.tensors->len;
    bool ok = true;
    for (guint i = 0; ok && i < count; i++)
        ok = upload_tensor(attempt, i);
    ok = ok && launch_all(attempt);
    /* A stray write explains a wrong value, so it is reported first. */
    for (guint i = 0; ok && i < count; i++)
        ok = check_guard(attempt, i, true) && check_guard(attempt, i, false);
    for (guint i = 0; ok && i < count; i++)
        ok = check_values(attempt, i);
    return ok;
}

bool attempt_case(const DeviceOps *device, const Job *job, guint index, void *sheet, Result *result)
{
    const Plan *plan = job->plans->pdata[index];
    guint count = plan->data.tensors->len;
    g_autofree Buffer *buffers = g_new0(Buffer, count);
    for (guint i = 0; i < count; i++) {
        const Tensor *tensor = case_tensor(&plan->data, i);
        buffers[i] = (Buffer){.name = tensor->name,
                              .bytes = tensor_bytes(tensor),
                              .element_bytes = dtype_info(tensor->dtype)->size,
                              .guard_bytes = GUARD_BYTES,
                              .is_poisoned = tensor->init.kind == INIT_POISON};
    }
    if (!device->allocate(buffers, count, result))
        return false;
    Attempt attempt = {device, job, plan, job->images->pdata[index], sheet, buffers, result};
    bool ok = run_and_check(&attempt);
    device->release(buffers, count);
    return ok;
}
