/* A vector clock: a time for each of very many keys, nearly all of which are 0. A clock never
 * changes once it is made, and shares its parts with those that it was made from, so that the
 * thousands of blocks that pass through one counter cost little. NULL is the clock of zeros. */
#pragma once

#include <stdint.h>

typedef struct VectorClock VectorClock;

/* The keys that one call of vector_clock_raise can set. */
enum { CLOCK_ROW = 32 };

uint32_t vector_clock_get(const VectorClock *clock, uint64_t key);

/* Each of these replaces `*clock`, which holds a reference, by one with the later of two times. */
void vector_clock_join(VectorClock **clock, VectorClock *other);
void vector_clock_raise(VectorClock **clock, uint64_t key, uint32_t time);
/* `first` is a multiple of CLOCK_ROW. */
void vector_clock_raise_row(VectorClock **clock, uint64_t first, const uint32_t times[CLOCK_ROW]);

void vector_clock_clear(VectorClock **clock);
