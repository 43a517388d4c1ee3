/* The order that streams and events give to a work's launches and copies. The simulator does each
 * at once, when it is asked for, and this says which of them a device could have overlapped. All of
 * the host's threads count as one. */
#pragma once

#include "platforms/sim/check/vector_clock.h"
#include "platforms/sim/run/work.h"

/* One launch, copy, memset or call of a library. Operations are numbered as they begin. */
typedef struct {
    const char *name;   /* of the kernel or the runtime's function */
    const void *caller; /* in host code; or NULL */
    const void *stream;
    bool is_kernel;
} Operation;

typedef struct Streams {
    GArray *operations;
    /* By handle, what the next operation of each stream will follow, and what each event has
     * captured. A clock has, for each stream, the number after that of an operation. */
    GHashTable *clocks;
    VectorClock *blocking; /* what the default stream must wait for */
    VectorClock *host, *newest;
    guint settled; /* the host has waited for all operations before this one */
    guint ordered; /* and these all come before the newest */
} Streams;

/* Whether the running work has an operation that the host has not waited for. */
extern _Atomic bool streams_are_busy;

Streams *streams_new(void);
void streams_free(Streams *streams);

void streams_begin(Streams *streams, Operation operation);

static inline const Operation *streams_at(const Streams *streams, guint number)
{
    return &g_array_index(streams->operations, Operation, number);
}

/* Whether an operation ends before whatever has this clock begins. */
bool streams_precedes(const Streams *streams, guint number, const VectorClock *clock);

void streams_record(Streams *streams, const void *event, const void *stream);
void streams_wait_for_event(Streams *streams, const void *stream, const void *event);

/* The host waits. */
void streams_finish_stream(Streams *streams, const void *stream);
void streams_finish_event(Streams *streams, const void *event);
void streams_finish_all(Streams *streams);

/* "the default stream", or "stream 2" for the second that was made. */
char *streams_name(const void *stream);
