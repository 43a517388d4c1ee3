#include "runner/kernel_test/wire.h"

#include <string.h>

const Field BUFFER_FIELDS[] = {FIELD(Buffer, name),          FIELD(Buffer, bytes),
                               FIELD(Buffer, element_bytes), FIELD(Buffer, guard_bytes),
                               FIELD(Buffer, is_poisoned),   FIELD(Buffer, misalignment),
                               FIELD(Buffer, fence),         {0}};

const Field PLACE_FIELDS[] = {FIELD(Buffer, address), FIELD(Buffer, is_fenced), {0}};

/* The seed is not among these: see wire_work. */
static const Field WORK_FIELDS[] = {
    FIELD(Work, kind), FIELD(Work, image_fd), FIELD(Work, count), FIELD(Work, instance), {0}};

static const Field LAUNCH_FIELDS[] = {FIELD(KernelLaunch, name),
                                      FIELD(KernelLaunch, where),
                                      FIELD(KernelLaunch, symbol),
                                      FIELD(KernelLaunch, grid),
                                      FIELD(KernelLaunch, block),
                                      FIELD(KernelLaunch, shared_bytes),
                                      FIELD(KernelLaunch, cluster),
                                      FIELD(KernelLaunch, is_cooperative),
                                      {0}};

static const Field COPY_FIELDS[] = {
    FIELD(DeviceCopy, to), FIELD(DeviceCopy, from), FIELD(DeviceCopy, bytes), {0}};

static json_t *wire_launch(const KernelLaunch *launch)
{
    json_t *object = fields_to_json(LAUNCH_FIELDS, launch);
    json_t *arguments = json_array(), *after = json_array();
    for (size_t i = 0; i < launch->argument_count; i++) {
        g_autofree char *text = g_base64_encode(launch->arguments[i], launch->argument_bytes[i]);
        json_array_append_new(arguments, json_string(text));
    }
    for (size_t i = 0; i < launch->after_count; i++)
        json_array_append_new(after, json_integer(launch->after[i]));
    json_object_set_new(object, "arguments", arguments);
    json_object_set_new(object, "after", after);
    return object;
}

static json_t *wire_sample(const TimingSample *sample)
{
    return json_pack("{sb so}", "end_to_end", sample->is_end_to_end, "snapshots",
                     fields_array_to_json(COPY_FIELDS, sample->snapshots, sample->snapshot_count,
                                          sizeof(DeviceCopy)));
}

/* Only the low byte of the simulator's seed is sent, so that the candidate cannot work out the seed
 * of the inputs from it. */
json_t *wire_work(const Work *work)
{
    json_t *launches = json_array();
    for (size_t i = 0; i < work->count; i++)
        json_array_append_new(launches, wire_launch(&work->launches[i]));
    json_t *object = json_pack("{so si so*}", "launches", launches, "seed", (uint8_t)work->seed,
                               "sample", work->sample ? wire_sample(work->sample) : NULL);
    json_object_update_new(object, fields_to_json(WORK_FIELDS, work));
    return object;
}

static void *keep(GPtrArray *storage, void *memory)
{
    g_ptr_array_add(storage, memory);
    return memory;
}

static void read_launch(const json_t *object, KernelLaunch *launch, GPtrArray *storage)
{
    const json_t *arguments = json_object_get(object, "arguments");
    const json_t *after = json_object_get(object, "after");
    *launch = (KernelLaunch){.argument_count = json_array_size(arguments),
                             .after_count = json_array_size(after)};
    fields_from_json(LAUNCH_FIELDS, object, launch);
    size_t *sizes = keep(storage, g_new(size_t, launch->argument_count));
    launch->argument_bytes = sizes;
    launch->arguments = keep(storage, g_new0(void *, launch->argument_count + 1));
    for (size_t i = 0; i < launch->argument_count; i++) {
        g_autofree guchar *bytes =
            g_base64_decode(json_string_value(json_array_get(arguments, i)), &sizes[i]);
        char *room = keep(storage, g_malloc(sizes[i] + ARGUMENT_ALIGNMENT));
        launch->arguments[i] =
            memcpy(room + (-(uintptr_t)room % ARGUMENT_ALIGNMENT), bytes, sizes[i]);
    }
    guint *earlier = keep(storage, g_new0(guint, launch->after_count + 1));
    for (size_t i = 0; i < launch->after_count; i++)
        earlier[i] = (guint)json_integer_value(json_array_get(after, i));
    launch->after = earlier;
}

Work wire_read_work(const json_t *object, TimingSample *sample, GPtrArray *storage)
{
    const json_t *timing = json_object_get(object, "sample");
    const json_t *copies = json_object_get(timing, "snapshots");
    *sample = (TimingSample){
        json_get_bool(timing, "end_to_end"),
        keep(storage, fields_array_from_json(COPY_FIELDS, copies, sizeof(DeviceCopy))),
        json_array_size(copies)};
    Work work = {.seed = (uint64_t)json_get_int(object, "seed"), .sample = timing ? sample : NULL};
    fields_from_json(WORK_FIELDS, object, &work);
    KernelLaunch *launches = keep(storage, g_new0(KernelLaunch, work.count + 1));
    for (size_t i = 0; i < work.count; i++)
        read_launch(json_array_get(json_object_get(object, "launches"), i), &launches[i], storage);
    work.launches = launches;
    return work;
}
