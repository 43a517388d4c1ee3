/* An attempt at a kernel task, as its CheckOptions says: trials, then timing. */
#pragma once

#include "runner/kernel_test/implementation.h"

typedef struct {
    const Channel *channel;
    const char *platform_name;
    Implementation own, baseline; /* the baseline has no plans if there is none */
    bool in_baseline;             /* as cordon was last told */
    int set;                      /* the inputs that `own` was last given */
    guint plan;
} KernelTest;

/* What is known of a candidate's wrong answer. */
typedef struct {
    bool is_own;      /* the baseline then passed in the same process, which is therefore sound */
    bool is_repeated; /* and the candidate was wrong once more */
} Proof;

/* `own` is the job's kernels. The baseline gets a process to itself if they have one. */
bool kernel_test_run(const Channel *channel, const char *platform_name, const Implementation *own,
                     Proof *proof, Result *result);

/* sitting.c */
void kernel_test_begin_case(KernelTest *test, guint plan);

/* Says whose work follows, so that a failure of the baseline's is not charged to a candidate. */
void kernel_test_turn_to(KernelTest *test, const Implementation *implementation);

/* One checked run of the current case and inputs. */
bool kernel_test_try(KernelTest *test, const Implementation *implementation, Result *result);

/* timing.c: times the current case, and returns its entry for the metrics, or NULL. */
json_t *timing_measure(KernelTest *test, Result *result);
