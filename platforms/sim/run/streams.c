#include "platforms/sim/run/streams.h"

_Atomic bool streams_are_busy;

typedef struct {
    VectorClock *clock;
    guint ordered; /* as in Streams, for the stream's last operation */
} Position;

static void position_free(void *data)
{
    vector_clock_clear(&((Position *)data)->clock);
    g_free(data);
}

Streams *streams_new(void)
{
    Streams streams = {g_array_new(FALSE, FALSE, sizeof(Operation)),
                       g_hash_table_new_full(NULL, NULL, NULL, position_free)};
    return g_memdup2(&streams, sizeof streams);
}

void streams_free(Streams *streams)
{
    g_array_unref(streams->operations);
    g_hash_table_unref(streams->clocks);
    vector_clock_clear(&streams->blocking);
    vector_clock_clear(&streams->host);
    vector_clock_clear(&streams->newest);
    g_free(streams);
    streams_are_busy = false;
}

static uint64_t key_of(const void *stream)
{
    return (uintptr_t)stream / CORDON_SIM_STREAM_SPACING;
}

char *streams_name(const void *stream)
{
    return stream ? g_strdup_printf("stream %" G_GUINT64_FORMAT, key_of(stream))
                  : g_strdup("the default stream");
}

static bool is_blocking(const void *stream)
{
    return !((uintptr_t)stream & CORDON_SIM_NON_BLOCKING);
}

static Position *position_of(const Streams *streams, const void *handle)
{
    Position *position = g_hash_table_lookup(streams->clocks, handle);
    if (!position)
        g_hash_table_insert(streams->clocks, (void *)handle, position = g_new0(Position, 1));
    return position;
}

/* Where something that is queued now will stand. The default stream and the blocking ones wait for
 * each other. */
static Position *enqueue(Streams *streams, const void *stream)
{
    Position *position = position_of(streams, stream);
    vector_clock_join(&position->clock, streams->host);
    if (is_blocking(stream))
        vector_clock_join(&position->clock,
                          stream ? position_of(streams, NULL)->clock : streams->blocking);
    return position;
}

bool streams_precedes(const Streams *streams, guint number, const VectorClock *clock)
{
    return number < vector_clock_get(clock, key_of(streams_at(streams, number)->stream));
}

static guint count_preceding(const Streams *streams, guint from, const VectorClock *clock)
{
    while (from < streams->operations->len && streams_precedes(streams, from, clock))
        from++;
    return from;
}

void streams_begin(Streams *streams, Operation operation)
{
    Position *position = enqueue(streams, operation.stream);
    streams->ordered = position->ordered =
        count_preceding(streams, MAX(position->ordered, streams->settled), position->clock);
    vector_clock_clear(&streams->newest);
    vector_clock_join(&streams->newest, position->clock);
    g_array_append_val(streams->operations, operation);
    streams_are_busy = true;
    vector_clock_raise(&position->clock, key_of(operation.stream), streams->operations->len);
    if (is_blocking(operation.stream))
        vector_clock_join(&streams->blocking, position->clock);
}

void streams_record(Streams *streams, const void *event, const void *stream)
{
    Position *captured = position_of(streams, event);
    vector_clock_clear(&captured->clock);
    vector_clock_join(&captured->clock, enqueue(streams, stream)->clock);
}

void streams_wait_for_event(Streams *streams, const void *stream, const void *event)
{
    Position *position = enqueue(streams, stream);
    vector_clock_join(&position->clock, position_of(streams, event)->clock);
    if (is_blocking(stream))
        vector_clock_join(&streams->blocking, position->clock);
}

static void finish(Streams *streams, const Position *position)
{
    vector_clock_join(&streams->host, position->clock);
    streams->settled = count_preceding(streams, streams->settled, streams->host);
    streams_are_busy = streams->settled < streams->operations->len;
}

void streams_finish_stream(Streams *streams, const void *stream)
{
    finish(streams, enqueue(streams, stream));
}

void streams_finish_event(Streams *streams, const void *event)
{
    finish(streams, position_of(streams, event));
}

void streams_finish_all(Streams *streams)
{
    while (streams->settled < streams->operations->len)
        streams_finish_stream(streams, streams_at(streams, streams->settled)->stream);
}
