/* The memory that a kernel may touch. Each tensor, allocation and shared array lies alone in a
 * stretch of address space, so even a wild access tells which one was meant. */
#pragma once

#include "platforms/sim/run/state.h"

typedef enum {
    SPACE_TENSOR,
    SPACE_DEVICE,
    SPACE_MANAGED,
    SPACE_PINNED,
    SPACE_SHARED,
    SPACE_PRIVATE,  /* threads' stacks, and what kernels allocate */
    SPACE_VARIABLE, /* __device__ and __constant__, which lie in the image */
} Space;

typedef struct {
    char *base;
    size_t bytes;
    Space space;
    unsigned cell_shift;
    struct Cell *cells; /* shared memory's history: see race.h */
    uint64_t *written;  /* a bit for each byte; NULL when all have a value */

    char *name;
    const void *allocated_at; /* for one without a name */
    size_t element_bytes;
    bool is_freed;
    char *reserved;
    size_t reserved_bytes;
} Region;

enum { CHUNK_SHIFT = 30, CHUNK_COUNT = 1 << (48 - CHUNK_SHIFT) };
extern Region *region_of_chunk[CHUNK_COUNT];

/* Every region but the private ones, oldest first. */
extern GPtrArray *regions;

/* Zeroed, with `guard_bytes` more on either side. NULL when the host has no room. A private region
 * is only reserved, and its owner makes writable what it needs. */
Region *region_new(Space space, const char *name, size_t bytes, size_t guard_bytes);
void region_free(Region *region);
/* Gives the memory back, but keeps the addresses, so that a later access is recognised. */
void region_retire(Region *region);

/* The region that an address is in or near, variables aside; or NULL. */
static inline Region *region_near(const void *address)
{
    return region_of_chunk[((uintptr_t)address >> CHUNK_SHIFT) % CHUNK_COUNT];
}

/* Like region_near, and finds variables too. */
Region *region_find(const void *address);

static inline bool region_holds(const Region *region, const void *address, size_t bytes)
{
    size_t offset = (uintptr_t)address - (uintptr_t)region->base;
    return offset <= region->bytes && bytes <= region->bytes - offset;
}

/* From now on, no byte has a value until it is written. */
void region_track_writes(Region *region);
void region_mark(Region *region, const void *address, size_t bytes, bool is_written);

static inline bool region_is_written(const Region *region, const void *address)
{
    size_t offset = (size_t)((const char *)address - region->base);
    return !region->written || region->written[offset / 64] >> offset % 64 & 1;
}

/* "x[12]", or for one without a name, "byte 48 of the memory allocated at main.cu:7". */
char *region_describe(const Region *region, const void *address);
/* "'x' has 10 elements" */
char *region_describe_size(const Region *region);
