/* What a simulated kernel and the simulator's runtime know of each other. This is C and C++. */
#pragma once

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct {
    unsigned x, y, z;
} CordonSimIndex;

/* The thread that is running. */
typedef struct {
    CordonSimIndex thread, block, block_size, grid_size;
    unsigned lane;
} CordonSimPlace;

extern CordonSimPlace cordon_sim_place;
extern char cordon_sim_dynamic_shared[];

void cordon_sim_barrier(void);

/* Meets the lanes in `mask`, and returns the value that `source_lane` brought. */
unsigned long long cordon_sim_shuffle(unsigned long long mask, unsigned long long value,
                                      unsigned source_lane);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
