/* The memory that a kernel may touch. Each tensor, allocation and variable lies alone in a stretch
 * of device addresses, so even a wild access tells which one was meant. The host has nothing at
 * those addresses, unless a device would share that memory with it too. */
#pragma once

#include "platforms/sim/ptx/instruction.h"

typedef enum {
    REGION_TENSOR,
    REGION_DEVICE,
    REGION_MANAGED,
    REGION_PINNED,
    REGION_VARIABLE, /* __device__ and __constant__ */
    REGION_HEAP,     /* what kernels allocate */
    REGION_SHARED,   /* a shared array, whose memory is each block's own */
} RegionKind;

typedef struct Region {
    uint64_t address;
    size_t bytes;
    char *memory;
    uint64_t *written; /* a bit for each byte; NULL when all have a value */
    RegionKind kind;

    const char *name; /* interned */
    size_t element_bytes;
    const struct Program *owner; /* NULL for a tensor */
    const void *allocated_at;    /* in the owner's host code, for one without a name */
    bool is_freed;
    struct ShadowPage *shadow; /* see check/shadow.h; or NULL */

    char *mapping;
    size_t mapping_bytes, first_chunk, chunk_count;
} Region;

/* Linux puts nothing between these addresses, and nor does AddressSanitizer. */
#define DEVICE_BASE 0x200000000000ULL
enum { CHUNK_SHIFT = 30, CHUNK_COUNT = 48 * 1024 };
extern Region *region_of_chunk[CHUNK_COUNT];

/* Zeroed, with `guard_bytes` more on either side. NULL when the host has no room. */
Region *region_new(RegionKind kind, const char *name, size_t bytes, size_t guard_bytes);
/* Lets kernels use some of the host's own memory, at its own address. */
Region *region_adopt(RegionKind kind, const char *name, void *memory, size_t bytes);
void region_free(Region *region);
/* Gives the memory back, but keeps the addresses, so that a later access is recognised. */
void region_retire(Region *region);

/* Every region, oldest first. */
const GPtrArray *region_list(void);

Region *region_find_adopted(uint64_t address);

/* The region that an address is in or near; or NULL. */
static inline Region *region_near(uint64_t address)
{
    uint64_t chunk = (address - DEVICE_BASE) >> CHUNK_SHIFT;
    return G_LIKELY(chunk < CHUNK_COUNT) ? region_of_chunk[chunk] : region_find_adopted(address);
}

/* Needs no lock, and rules out nearly all of the host's own memory. */
bool region_may_be_at(uint64_t address);

static inline bool region_holds(const Region *region, uint64_t address, size_t bytes)
{
    size_t offset = address - region->address;
    return offset <= region->bytes && bytes <= region->bytes - offset;
}

/* Where the host finds a device address, or one of its own. */
static inline char *region_memory_at(uint64_t address)
{
    const Region *region = region_near(address);
    return region ? region->memory + (int64_t)(address - region->address) : (char *)address;
}

/* From now on, no byte has a value until it is written. */
void region_track_writes(Region *region);
void region_mark(Region *region, size_t offset, size_t bytes, bool is_written);

static inline bool region_is_written(const Region *region, size_t offset)
{
    return !region->written || region->written[offset / 64] >> offset % 64 & 1;
}

/* "x[12]", or for one without a name, "byte 48 of the memory allocated at main.cu:7". */
char *region_describe(const Region *region, int64_t offset);
/* "'x' has 10 elements" */
char *region_describe_size(const Region *region);
