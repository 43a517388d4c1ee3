/* The probe is a known-answer test of a device, which uses integer and floating-point arithmetic,
 * shared memory and a barrier. Each platform computes it on the device, and the runner computes it
 * on the host to compare. */
#pragma once

#include <stdint.h>

enum { PROBE_BLOCK = 256, PROBE_ROUNDS = 4 };

static inline uint32_t probe_mix(uint32_t word)
{
    for (int round = 0; round < PROBE_ROUNDS; round++) {
        word = word * 1664525 + 1013904223;
        word ^= word >> 15;
        /* Every value stays below 2^24, so the result is exact with or without FMA. */
        float low = (float)(int32_t)(word & 0xfff);
        word += (uint32_t)(int32_t)(low * low + low);
    }
    return word;
}

/* Returns the probe's output at `index`. It comes from the neighbouring word, which a device must
 * pass through shared memory. */
static inline uint32_t probe_word(const uint32_t *words, uint32_t index)
{
    return probe_mix(words[index ^ 1]);
}
