/* How every instruction reaches memory: find the region of each lane's address, check its bounds
 * and alignment, tell the checkers, and move the bytes. */
#pragma once

#include "platforms/sim/run/finding.h"

/* The generic address of each lane, from an operand in some space. */
void access_addresses(const Warp *warp, const Operand *operand, Space space, Values addresses);

/* The caller fills in the first part of `access`. `values` has `access->bytes` for each lane of the
 * warp, and only those of the access's lanes are touched. */
void access_read(Access *access, const Values addresses, void *values);
void access_write(Access *access, const Values addresses, const void *values);

/* The same for the usual instruction, whose address is a wide operand in the instruction's space.
 */
void access_load(Access *access, const Operand *address, void *values);
void access_store(Access *access, const Operand *address, const void *values);

/* Checks the access and gives each lane's memory, for an atomic or an asynchronous copy to use. */
void access_locate(Access *access, const Values addresses, char **memory);

/* One thread's plain read of up to 8 bytes. */
uint64_t access_read_one(Site site, uint64_t address, unsigned bytes);

/* The bytes at an address, with no checker told; NULL if they are out of bounds. */
const char *access_peek(const Warp *warp, uint64_t address, size_t bytes);

/* For an alignment that the element's type does not give. A shared array's start counts as aligned,
 * since code seldom asks for that, and a device may lay the arrays out in another order. */
bool access_is_misaligned(const Warp *warp, uint64_t address, unsigned unit);

/* The block in whose shared memory an address is, if it is in any; else the warp's own. */
Block *access_owner(const Warp *warp, uint64_t address);

/* The same place of shared memory in the block of the cluster that has this rank. */
uint64_t access_in_block(Site site, uint64_t address, unsigned rank);

/* The generic address of a position in the block's shared memory, as a device would count it. */
uint64_t access_at_position(const Warp *warp, uint32_t position);

/* A swizzle of `width` bytes permutes the 16-byte chunks of each 128 bytes, by their address. */
static inline uint64_t access_swizzle(uint64_t address, unsigned width)
{
    return address ^ (address >> 3 & (MAX(width, 16) - 16));
}

/* "s[3]", for an address that is in bounds. */
const char *access_describe(const Warp *warp, uint64_t address);

/* Reports an access at `offset` of a region that does not hold it. */
_Noreturn void access_report_outside(const Access *access, unsigned lane, const Region *region,
                                     int64_t offset, const char *space);

static inline void access_begin(Access *access, Warp *warp, const Instruction *in, Lanes lanes,
                                unsigned bytes, AccessKind kind)
{
    access->warp = warp;
    access->in = in;
    access->lanes = lanes;
    access->bytes = access->alignment = bytes;
    access->kind = kind;
    access->is_write = false;
    access->values = NULL;
}
