/* A Stage is one case's tensors in device memory, each between two guard zones. A kernel test loads
 * inputs into it, runs kernels on it and checks it. A function that returns false has set the
 * result. */
#pragma once

#include "runner/kernel_test/implementation.h"

/* The size of a guard zone. It is a multiple of every alignment that a kernel may assume of an
 * allocation. */
enum { STAGE_GUARD_BYTES = 16 * 1024 };

typedef struct {
    const Implementation *owner;
    guint plan;
    const Case *c;
    /* A buffer for each tensor. A timed stage has two more for each, which may be empty: one keeps
     * its initial values, and one gets a snapshot of it when the clock stops. */
    Buffer *buffers;
    guint buffer_count;
    void *tensor_file; /* of the inputs that it was last given */
    Result *result;
    off_t offset; /* of `tensor_file` in the job's file */
} Stage;

static inline const DeviceOps *stage_device(const Stage *stage)
{
    return implementation_device(stage->owner);
}

bool stage_open(Stage *stage, const Implementation *owner, guint plan, bool is_timed,
                Result *result);
void stage_clear(Stage *stage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

/* Uploads one of the job's sets of inputs, and poisons the outputs. */
bool stage_load(Stage *stage, int set);

/* Restores the initial values of every tensor that is not an input, between timed runs. */
bool stage_reset(const Stage *stage);

/* Runs the case's launches. `implementation` is the owner, or another one on the same device.
 * Unless `sample` is NULL, the run is timed. */
bool stage_run(const Stage *stage, const Implementation *implementation, TimingSample *sample);

/* The buffer that holds the values that a tensor had at the end of the last run. */
const Buffer *stage_outcome(const Stage *stage, guint index);

/* Checks everything that a run left (check.c). A JOB_REFERENCE instead stores the outputs in the
 * tensor file. */
bool stage_check(const Stage *stage);
