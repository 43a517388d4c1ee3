/* One case's tensors on a device. A function that returns false has set the result. */
#pragma once

#include "runner/kernel_test/implementation.h"

/* A multiple of every alignment that a kernel may assume of an allocation. */
enum { STAGE_GUARD_BYTES = 16 * 1024 };

typedef struct {
    const Implementation *owner;
    guint plan;
    const Case *c;
    /* The tensors'. A timed stage has two more for each, which may be empty: one that keeps its
     * first values, and one for what it held when the clock stopped. */
    Buffer *buffers;
    guint buffer_count;
    void *tensor_file; /* of the inputs that it was last given */
    Result *result;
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

/* Gives all but the inputs their first values again. */
bool stage_reset(const Stage *stage);

/* `implementation` is the owner, or another on its device. `lap` may be NULL. */
bool stage_run(const Stage *stage, const Implementation *implementation, Lap *lap);

/* Where the values are that a tensor had at the end of the last run. */
const Buffer *stage_outcome(const Stage *stage, guint index);

/* check.c: examines everything that a run left. A JOB_REFERENCE stores the outputs in the tensor
 * file. */
bool stage_check(const Stage *stage);
