/* The two kernels of --poison. Each takes one Guarded by value, and `check` also takes the address
 * of a table of DAMAGE_SLOTS Damages that starts as zeros. */
#pragma once

#include <stdint.h>

/* As any floating-point type of 8 to 64 bits this is NaN, and as an integer of 16 bits or more it
 * is close to the largest value. */
enum { POISON_WORD = 0x7fff7fff };

enum { DAMAGE_SLOTS = 64 };

/* A tensor's memory, with a guard zone on each side. */
typedef struct {
    uint64_t base; /* where the first zone starts; aligned to 16 bytes, as is `zone_bytes` */
    uint64_t zone_bytes;
    uint64_t bytes;   /* the tensor's own */
    uint64_t serial;  /* from 1, in the order of allocation */
    uint32_t pattern; /* what each aligned word of the zones holds */
    uint32_t origin;  /* the GQuark of origin_find */
} Guarded;

/* What `check` has found of one tensor. It takes the slot `serial % DAMAGE_SLOTS` if that is free.
 */
typedef struct {
    uint64_t serial, zone_bytes, bytes, origin;
    /* For the zones before and after the tensor: the offset from `base` after the last changed
     * byte, and the complement of the offset of the first. Both are 0 for an intact zone. */
    struct {
        uint64_t end, not_start;
    } zones[2];
} Damage;

/* `fill` writes the poison and the zones, and `check` compares the zones. They need 16 threads or
 * more. */
extern const char POISON_PTX[];
