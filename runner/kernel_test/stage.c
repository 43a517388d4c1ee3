#include "runner/kernel_test/stage.h"

#include "golden/generate.h"
#include "golden/layout.h"
#include "golden/pages.h"
#include "golden/tensor_file.h"
#include "runner/kernel_test/transfer.h"

#include <errno.h>

enum { ROW_TENSORS, ROW_FIRST_VALUES, ROW_SNAPSHOTS, ROW_COUNT };

static bool bind_launches(Launches *launches, const Implementation *implementation, guint plan,
                          GArray *buffers, Result *result)
{
    return launches_bind(launches, implementation_plan(implementation, plan),
                         implementation->images->pdata[plan], buffers, result);
}

static bool runs_under(const Job *job, const char *tool)
{
    return g_strcmp0(job->sanitizer, tool) == 0;
}

bool stage_open(Stage *stage, const Implementation *owner, const Implementation *guest, guint plan,
                StageOptions options, Result *result)
{
    bool is_timed = options.is_timed;
    const Case *c = &implementation_plan(owner, plan)->data;
    *stage = (Stage){owner, plan, c, .options = options, .result = result};
    guint count = c->tensors->len;
    g_autoptr(GArray) all = g_array_new(FALSE, TRUE, sizeof(Buffer));
    g_array_set_size(all, is_timed ? ROW_COUNT * count : count);
    if (!bind_launches(&stage->launches, owner, plan, all, result) ||
        (guest && !bind_launches(&stage->guest_launches, guest, plan, all, result)))
        return false;
    Buffer *buffers = (Buffer *)all->data;
    for (guint i = 0; i < count; i++) {
        const Tensor *tensor = case_tensor(c, i);
        buffers[i] = (Buffer){.name = tensor->name,
                              .bytes = layout_bytes(tensor),
                              .element_bytes = dtype_info(tensor->dtype)->size,
                              .guard_bytes = STAGE_GUARD_BYTES,
                              .is_poisoned = tensor->init.kind == INIT_POISON};
        if (!is_timed)
            continue;
        Buffer *first = &buffers[ROW_FIRST_VALUES * count + i];
        Buffer *snapshot = &buffers[ROW_SNAPSHOTS * count + i];
        *first = *snapshot = buffers[i];
        first->bytes *= tensor->role != ROLE_IN &&
                        (tensor_file_has_initial(tensor) || !layout_is_plain(tensor));
        /* Untrusted host code could leave the work to a thread that finishes after the clock has
         * stopped, so a snapshot is checked. */
        snapshot->bytes *= owner->remote && tensor_is_compared(tensor);
    }
    placement_apply(options.placement, owner->job->has_fences && !is_timed, &stage->launches,
                    buffers);
    for (guint i = 0; i < count && runs_under(owner->job, "memcheck"); i++)
        buffers[i].fence = buffers[i].bytes ? FENCE_MEMCHECK : FENCE_NONE;
    if (!implementation_device(owner)->allocate(buffers, all->len, result))
        return false;
    stage->buffer_count = all->len;
    stage->buffers = g_array_steal(all, NULL);
    return true;
}

static void unmap_tensor_file(Stage *stage)
{
    if (stage->tensor_file)
        munmap(g_steal_pointer(&stage->tensor_file), tensor_file_bytes(stage->c));
}

void stage_clear(Stage *stage)
{
    if (stage->buffers)
        stage_device(stage)->release(stage->buffers, stage->buffer_count);
    unmap_tensor_file(stage);
    g_free(stage->buffers);
    launches_clear(&stage->launches);
    launches_clear(&stage->guest_launches);
}

/* Returns NULL if the tensor has no buffer in that row. */
static const Buffer *find_buffer(const Stage *stage, guint row, guint index)
{
    guint at = row * stage->c->tensors->len + index;
    return stage->options.is_timed && stage->buffers[at].bytes ? &stage->buffers[at] : NULL;
}

const Buffer *stage_outcome(const Stage *stage, guint index)
{
    const Buffer *snapshot = find_buffer(stage, ROW_SNAPSHOTS, index);
    return snapshot ? snapshot : &stage->buffers[index];
}

static void ask_for_snapshots(const Stage *stage, TimingSample *sample, GPtrArray *storage)
{
    DeviceCopy *copies = g_new(DeviceCopy, stage->c->tensors->len);
    g_ptr_array_add(storage, copies);
    sample->snapshots = copies;
    for (guint i = 0; i < stage->c->tensors->len; i++) {
        const Buffer *to = find_buffer(stage, ROW_SNAPSHOTS, i);
        if (to)
            copies[sample->snapshot_count++] =
                (DeviceCopy){to->address, stage->buffers[i].address, to->bytes};
    }
}

bool stage_is_fenced(const Stage *stage)
{
    bool is_fenced = false;
    for (guint i = 0; i < stage->c->tensors->len; i++)
        is_fenced |= stage->buffers[i].is_fenced;
    return is_fenced;
}

GuardZone stage_guard_zone(const Stage *stage, guint index, bool is_after)
{
    const Buffer *buffer = &stage->buffers[index];
    size_t bytes = buffer->is_fenced && buffer->fence == FENCE_MEMCHECK ? 0 : STAGE_GUARD_BYTES;
    if (buffer->is_fenced && buffer->fence == (is_after ? FENCE_AFTER : FENCE_BEFORE))
        bytes = is_after ? -(buffer->misalignment + buffer->bytes) % BUFFER_ALIGNMENT
                         : buffer->misalignment;
    return (GuardZone){is_after ? buffer->address + buffer->bytes : buffer->address - bytes, bytes};
}

static bool upload_guard(const Stage *stage, guint index, bool is_after)
{
    GuardZone zone = stage_guard_zone(stage, index, is_after);
    uint64_t values[STAGE_GUARD_BYTES / sizeof(uint64_t)];
    generate_guard(case_tensor(stage->c, index), index, values, STAGE_GUARD_BYTES);
    return !zone.bytes ||
           stage_device(stage)->upload(zone.address, values, zone.bytes, stage->result);
}

static bool upload_tensor(const Stage *stage, guint index)
{
    const Case *c = stage->c;
    const Buffer *buffer = &stage->buffers[index];
    const DeviceOps *device = stage_device(stage);
    Result *result = stage->result;
    const char *initial = tensor_file_entry(c, stage->tensor_file, index).initial;
    const Tensor *tensor = case_tensor(c, index);
    g_autofree char *laid_out =
        layout_is_plain(tensor) ? NULL : layout_to_device(tensor, index, initial);
    initial = laid_out ? laid_out : initial;
    if (!upload_guard(stage, index, false) || !upload_guard(stage, index, true))
        return false;
    const Buffer *copy = find_buffer(stage, ROW_FIRST_VALUES, index);
    if (initial && stage->options.is_timed && stage->owner->remote)
        return remote_upload_input(stage->owner->remote, buffer, copy ? copy->address : 0, initial,
                                   result);
    if (initial || !buffer->bytes)
        return transfer_upload(stage, buffer, initial);
    /* To initcheck, poison would count as written. An output needs it, for cordon reads that. */
    return (tensor->role == ROLE_SCRATCH && runs_under(stage->owner->job, "initcheck")) ||
           device->fill(buffer->address, POISON_FLOAT_BYTE, buffer->bytes, result);
}

bool stage_load(Stage *stage, int set)
{
    const Job *job = stage->owner->job;
    unmap_tensor_file(stage);
    /* A reader maps the file privately, because old Linux kernels refuse any shared mapping of a
     * sealed file. */
    bool writes = job->kind == JOB_REFERENCE;
    stage->set = set;
    stage->offset = job_tensor_file_offset(job, set, stage->plan);
    void *tensor_file = pages_map(
        tensor_file_bytes(stage->c), PROT_READ | (writes ? PROT_WRITE : 0),
        (writes ? MAP_SHARED : MAP_PRIVATE) | MAP_POPULATE, job->tensor_file, stage->offset);
    if (tensor_file == MAP_FAILED)
        return result_set(stage->result, OUTCOME_ENVIRONMENT_ERROR, "cannot map the tensors: %s",
                          g_strerror(errno));
    stage->tensor_file = tensor_file;
    bool ok = true;
    for (guint i = 0; ok && i < stage->c->tensors->len; i++) {
        const Buffer *copy = find_buffer(stage, ROW_FIRST_VALUES, i);
        ok = upload_tensor(stage, i) &&
             (!copy || stage_device(stage)->copy(copy->address, stage->buffers[i].address,
                                                 copy->bytes, stage->result));
    }
    return ok;
}

bool stage_reset(const Stage *stage)
{
    bool ok = true;
    for (guint i = 0; ok && i < stage->c->tensors->len; i++) {
        const Buffer *buffer = &stage->buffers[i], *copy = find_buffer(stage, ROW_FIRST_VALUES, i);
        if (copy)
            ok = stage_device(stage)->copy(buffer->address, copy->address, copy->bytes,
                                           stage->result);
        else if (case_tensor(stage->c, i)->role != ROLE_IN)
            ok = stage_device(stage)->fill(buffer->address, POISON_FLOAT_BYTE, buffer->bytes,
                                           stage->result);
    }
    return ok;
}

/* The first schedule of the first repeat is that of the seed itself. */
static uint64_t schedule_seed(const Job *job, int schedule)
{
    return job->seed + ((uint64_t)job->repeat << 8 | (uint64_t)schedule) * 0x9e3779b97f4a7c15;
}

bool stage_run(const Stage *stage, const Implementation *implementation, TimingSample *sample)
{
    const Job *job = implementation->job;
    const Image *image = implementation->images->pdata[stage->plan];
    const Launches *own =
        implementation == stage->owner ? &stage->launches : &stage->guest_launches;
    if (!own->launches->len)
        return true;
    if (!launches_relocate(own, stage->buffers, stage_device(stage), stage->result))
        return false;
    g_autoptr(GPtrArray) storage = g_ptr_array_new_with_free_func(g_free);
    if (sample)
        ask_for_snapshots(stage, sample, storage);
    Work work = {.kind = own->plan->kind,
                 .image_fd = image->fd,
                 .launches = (const KernelLaunch *)own->launches->data,
                 .count = own->launches->len,
                 .seed = schedule_seed(job, stage->options.schedule),
                 .instance = job->checks.is_candidate || job->checks.is_timed ? stage->plan + 1 : 0,
                 .sample = sample};
    if (stage_device(stage)->run(&work, stage->result))
        return true;
    FaultedRun *faulted = implementation->faulted;
    if (faulted && !faulted->message && job->has_fences && stage_is_fenced(stage) &&
        result_is_illegal_access(stage->result))
        *faulted = (FaultedRun){g_strdup(stage->result->message), stage->plan, stage->set,
                                stage->options.placement};
    return false;
}
