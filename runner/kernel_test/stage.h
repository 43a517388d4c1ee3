/* A Stage is one case's tensors in device memory, each between two guard zones. A kernel test loads
 * inputs into it, runs kernels on it and checks it. A function that returns false has set the
 * result. */
#pragma once

#include "runner/kernel_test/implementation.h"

/* The size of a guard zone. It is a multiple of every alignment that a kernel may assume of an
 * allocation. */
enum { STAGE_GUARD_BYTES = 16 * 1024 };

/* How a case is to be run. All zeros is the ordinary way. */
typedef struct {
    bool is_timed;
    Placement placement;
    int schedule; /* which of a simulator's orders of execution to use */
} StageOptions;

typedef struct {
    const Implementation *owner;
    guint plan;
    const Case *c;
    /* A buffer for each tensor. A timed stage has two more for each, which may be empty: one keeps
     * its initial values, and one gets a snapshot of it when the clock stops. The tables of the
     * launches come last. */
    Buffer *buffers;
    guint buffer_count;
    StageOptions options;
    int set;           /* of inputs that it was last given */
    void *tensor_file; /* of that set */
    Result *result;
    off_t offset; /* of `tensor_file` in the job's file */
    Launches launches, guest_launches;
} Stage;

static inline const DeviceOps *stage_device(const Stage *stage)
{
    return implementation_device(stage->owner);
}

/* `guest` is another implementation on the same device that will run here too, or NULL. Clear the
 * stage even if this fails. */
bool stage_open(Stage *stage, const Implementation *owner, const Implementation *guest, guint plan,
                StageOptions options, Result *result);
void stage_clear(Stage *stage);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Stage, stage_clear)

/* Whether any tensor has a fence. */
bool stage_is_fenced(const Stage *stage);

typedef struct {
    uint64_t address;
    size_t bytes; /* at most STAGE_GUARD_BYTES; next to a fence, there may be none */
} GuardZone;

GuardZone stage_guard_zone(const Stage *stage, guint index, bool is_after);

/* Uploads one of the job's sets of inputs, and poisons the outputs. */
bool stage_load(Stage *stage, int set);

/* Restores the initial values of every tensor that is not an input, between timed runs. */
bool stage_reset(const Stage *stage);

/* Runs the case's launches. `implementation` is the owner or the guest. Unless `sample` is NULL,
 * the run is timed. */
bool stage_run(const Stage *stage, const Implementation *implementation, TimingSample *sample);

/* The buffer that holds the values that a tensor had at the end of the last run. */
const Buffer *stage_outcome(const Stage *stage, guint index);

/* Checks everything that a run left (check.c). A JOB_REFERENCE instead stores the outputs in the
 * tensor file. */
bool stage_check(const Stage *stage);

/* Checks only the guard zones. */
bool stage_check_guards(const Stage *stage);
