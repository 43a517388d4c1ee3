#include "golden/pages.h"

#include "golden/parallel.h"

#include <glib.h>
#include <stdatomic.h>
#include <stdbool.h>

/* madvise's MADV_POPULATE_WRITE (Linux 5.14) and MADV_COLLAPSE (6.1), which older C libraries do
 * not define. */
enum { POPULATE_WRITE = 23, COLLAPSE = 25 };

/* A collapse waits for every CPU once, so each should cover many pages. */
enum { HUGE_BYTES = 2 << 20, COLLAPSE_BYTES = 16 * HUGE_BYTES };

static void *advise(char *memory, size_t bytes)
{
    size_t skipped = -(uintptr_t)memory % HUGE_BYTES;
    if (bytes >= skipped + HUGE_BYTES)
        madvise(memory + skipped, (bytes - skipped) / HUGE_BYTES * HUGE_BYTES, MADV_HUGEPAGE);
    return memory;
}

void *pages_new(size_t bytes)
{
    return advise(g_malloc0(bytes + 1), bytes);
}

void *pages_new_unset(size_t bytes)
{
    return advise(g_malloc(bytes + 1), bytes);
}

void *pages_map(size_t bytes, int protection, int flags, int fd, off_t offset)
{
    /* The address is only a hint, so it does no harm if another thread takes it meanwhile. */
    size_t room = bytes + HUGE_BYTES;
    char *vacant = mmap(NULL, room, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (vacant == MAP_FAILED)
        return MAP_FAILED;
    munmap(vacant, room);
    size_t skipped = ((uintptr_t)offset - (uintptr_t)vacant) % HUGE_BYTES;
    return mmap(vacant + skipped, bytes, protection, flags, fd, offset);
}

typedef struct {
    char *mapping;
    /* a collapse has failed, so more would search the host's memory in vain */
    atomic_bool is_refused;
} Reservation;

/* Turns a range into huge pages. In-memory files get them in no other way, unless the host is
 * configured for it. */
static bool collapse(char *start, size_t bytes)
{
    /* MADV_COLLAPSE needs at least one existing page in each huge page, so touch one. */
    for (size_t at = 0; at < bytes; at += HUGE_BYTES)
        (void)*(volatile char *)(start + at);
    return madvise(start, bytes, COLLAPSE) == 0;
}

static void reserve_range(int64_t begin, int64_t end, void *data)
{
    Reservation *reservation = data;
    size_t bytes = (size_t)(end - begin);
    if (bytes == COLLAPSE_BYTES && !reservation->is_refused &&
        !collapse(reservation->mapping + begin, bytes))
        reservation->is_refused = true;
    madvise(reservation->mapping + begin, bytes, POPULATE_WRITE);
}

void pages_reserve(void *mapping, size_t bytes, int threads)
{
    parallel_ranges((int64_t)bytes, COLLAPSE_BYTES, threads, reserve_range,
                    &(Reservation){mapping});
}
