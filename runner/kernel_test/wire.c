#include "runner/kernel_test/wire.h"

json_t *wire_buffers(const Buffer *buffers, size_t count)
{
    json_t *array = json_array();
    for (const Buffer *buffer = buffers; buffer < buffers + count; buffer++)
        json_array_append_new(array, json_pack("{ss sI sI sI sb}", "name", buffer->name, "bytes",
                                               (json_int_t)buffer->bytes, "element",
                                               (json_int_t)buffer->element_bytes, "guard",
                                               (json_int_t)buffer->guard_bytes, "poisoned",
                                               buffer->is_poisoned));
    return array;
}

Buffer *wire_read_buffers(const json_t *array)
{
    Buffer *buffers = g_new(Buffer, json_array_size(array));
    size_t i;
    const json_t *item;
    json_array_foreach (array, i, item)
        buffers[i] = (Buffer){json_get_text(item, "name"), (size_t)json_get_int(item, "bytes"),
                              (size_t)json_get_int(item, "element"),
                              (size_t)json_get_int(item, "guard"), json_get_bool(item, "poisoned")};
    return buffers;
}

static json_t *wire_launch(const KernelLaunch *launch)
{
    json_t *arguments = json_array(), *after = json_array();
    for (size_t i = 0; i < launch->argument_count; i++)
        json_array_append_new(arguments, json_integer(*(const int64_t *)launch->arguments[i]));
    for (size_t i = 0; i < launch->after_count; i++)
        json_array_append_new(after, json_integer(launch->after[i]));
    const uint32_t *grid = launch->grid, *block = launch->block;
    return json_pack("{ss ss ss s[iiiiiii] so so}", "name", launch->name, "where", launch->where,
                     "symbol", launch->symbol, "sizes", grid[0], grid[1], grid[2], block[0],
                     block[1], block[2], launch->shared_bytes, "arguments", arguments, "after",
                     after);
}

static json_t *wire_lap(const Lap *lap)
{
    json_t *snapshots = json_array();
    for (size_t i = 0; i < lap->snapshot_count; i++) {
        DeviceCopy copy = lap->snapshots[i];
        json_array_append_new(snapshots,
                              json_pack("{sI sI sI}", "to", (json_int_t)copy.to, "from",
                                        (json_int_t)copy.from, "bytes", (json_int_t)copy.bytes));
    }
    return json_pack("{sb so}", "end_to_end", lap->is_end_to_end, "snapshots", snapshots);
}

/* A simulator's seed is cut down, so that it does not give that of the inputs away. */
json_t *wire_work(const Work *work)
{
    json_t *launches = json_array();
    for (size_t i = 0; i < work->count; i++)
        json_array_append_new(launches, wire_launch(&work->launches[i]));
    return json_pack("{si si si so si so*}", "kind", work->kind, "instance", work->instance,
                     "image", work->image_fd, "launches", launches, "seed", (uint8_t)work->seed,
                     "lap", work->lap ? wire_lap(work->lap) : NULL);
}

static void *keep(GPtrArray *storage, size_t count, size_t size)
{
    g_ptr_array_add(storage, g_malloc0_n(count + 1, size));
    return storage->pdata[storage->len - 1];
}

static KernelLaunch read_launch(const json_t *object, GPtrArray *storage)
{
    const json_t *arguments = json_object_get(object, "arguments");
    const json_t *after = json_object_get(object, "after");
    KernelLaunch launch = {json_get_text(object, "name"), json_get_text(object, "where"),
                           json_get_text(object, "symbol"),
                           .argument_count = json_array_size(arguments),
                           .after_count = json_array_size(after)};
    uint32_t *grid = launch.grid, *block = launch.block;
    json_unpack(json_object_get(object, "sizes"), "[iiiiiii]", &grid[0], &grid[1], &grid[2],
                &block[0], &block[1], &block[2], &launch.shared_bytes);
    int64_t *values = keep(storage, launch.argument_count, sizeof *values);
    launch.arguments = keep(storage, launch.argument_count, sizeof(void *));
    for (size_t i = 0; i < launch.argument_count; i++) {
        values[i] = json_integer_value(json_array_get(arguments, i));
        launch.arguments[i] = &values[i];
    }
    guint *earlier = keep(storage, launch.after_count, sizeof *earlier);
    for (size_t i = 0; i < launch.after_count; i++)
        earlier[i] = (guint)json_integer_value(json_array_get(after, i));
    launch.after = earlier;
    return launch;
}

static Lap read_lap(const json_t *object, GPtrArray *storage)
{
    const json_t *described = json_object_get(object, "snapshots"), *copy;
    DeviceCopy *snapshots = keep(storage, json_array_size(described), sizeof *snapshots);
    size_t i;
    json_array_foreach (described, i, copy)
        snapshots[i] =
            (DeviceCopy){(uint64_t)json_get_int(copy, "to"), (uint64_t)json_get_int(copy, "from"),
                         (size_t)json_get_int(copy, "bytes")};
    return (Lap){json_get_bool(object, "end_to_end"), snapshots, json_array_size(described)};
}

Work wire_read_work(const json_t *object, Lap *lap, GPtrArray *storage)
{
    const json_t *described = json_object_get(object, "launches");
    size_t count = json_array_size(described);
    KernelLaunch *launches = keep(storage, count, sizeof *launches);
    for (size_t i = 0; i < count; i++)
        launches[i] = read_launch(json_array_get(described, i), storage);
    *lap = read_lap(json_object_get(object, "lap"), storage);
    return (Work){.kind = (WorkKind)json_get_int(object, "kind"),
                  .image_fd = (int)json_get_int(object, "image"),
                  .launches = launches,
                  .count = count,
                  .seed = (uint64_t)json_get_int(object, "seed"),
                  .instance = (guint)json_get_int(object, "instance"),
                  .lap = json_object_get(object, "lap") ? lap : NULL};
}
