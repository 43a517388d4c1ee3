/* The clocks that cordon reads, in the units that it uses. */
#pragma once

#include <glib.h>
#include <stdint.h>
#include <time.h>

/* Milliseconds on the monotonic clock, which every process of a run shares. */
static inline int64_t clock_now_ms(void)
{
    return g_get_monotonic_time() / 1000;
}

static inline int64_t clock_unix_seconds(void)
{
    return g_get_real_time() / G_USEC_PER_SEC;
}

/* Negative, zero or positive as `a` is before, at or after `b`. */
static inline int clock_compare(struct timespec a, struct timespec b)
{
    return a.tv_sec != b.tv_sec ? (a.tv_sec < b.tv_sec ? -1 : 1) : (int)(a.tv_nsec - b.tv_nsec);
}

static inline double clock_precise_us(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}
