/* Races in shared memory. Each cell of an array remembers its last write and two reads, and an
 * access races with one of those unless a barrier, a meeting of lanes or a fence lies between. */
#pragma once

#include "platforms/sim/run/region.h"

typedef enum {
    ACCESS_PLAIN,
    ACCESS_VOLATILE,
    ACCESS_ATOMIC,
    ACCESS_COMPARE, /* atomicCAS, whose loops begin with a plain read */
    ACCESS_AGREED,  /* a write of the value that was there already */
} AccessKind;

/* A cell is four bytes of the array until something touches less than that. Addresses in the image
 * are kept as their low half. */
typedef struct Cell {
    Stamp write, reads[2];
    uint32_t write_pc, read_pcs[2];
} Cell;

enum {
    WIDEST_CELL_SHIFT = 2,
    STAMP_RANK_BITS = (MAX_THREADS - 1) << STAMP_RANK_SHIFT,
    STAMP_WARP_BITS = (MAX_THREADS - WARP_SIZE) << STAMP_RANK_SHIFT,
};

/* Forgets an array's history, and makes room for that of `capacity` bytes. */
void race_reset(Region *region, size_t capacity);

void race_read(Region *region, const void *address, size_t bytes, AccessKind kind, const void *pc);
void race_write(Region *region, const void *address, size_t bytes, AccessKind kind, const void *pc);

/* A write that races is harmless if it changes nothing, which is known only once it is done. This
 * judges it, and must be called before the next write or another thread's turn. */
void race_settle(void);
extern bool race_is_pending;

/* Some lanes of a warp have met. */
void race_synchronise(Warp *warp, Lanes lanes);

/* Keeps two readers from different warps if there are any, for then every writer races with one of
 * them; else the last two threads. */
static inline void race_note_read(Cell *cell, Stamp now, const void *pc)
{
    Stamp first = cell->reads[0];
    int slot = first >= sim.synced_at && (first ^ now) & STAMP_WARP_BITS;
    if (!slot && first >= sim.synced_at && (first ^ now) & STAMP_RANK_BITS &&
        (cell->reads[1] < sim.synced_at || !((cell->reads[1] ^ now) & STAMP_WARP_BITS))) {
        cell->reads[1] = first;
        cell->read_pcs[1] = cell->read_pcs[0];
    }
    cell->reads[slot] = now;
    cell->read_pcs[slot] = (uint32_t)(uintptr_t)pc;
}

/* Deals with the usual read, of one cell that was written before the last barrier. */
static inline bool race_read_quickly(Region *region, size_t offset, size_t bytes, const void *pc)
{
    if (bytes != (size_t)1 << region->cell_shift || offset & (bytes - 1))
        return false;
    Cell *cell = &region->cells[offset / bytes];
    if (cell->write < sim.born_at || cell->write >= sim.synced_at)
        return false;
    race_note_read(cell, sim.now, pc);
    return true;
}
