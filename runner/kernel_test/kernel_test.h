/* A kernel test is the runner's side of an attempt at a kernel task. It runs each case on each set
 * of inputs, checks the outputs, and then times the kernels if the job's CheckOptions ask for
 * that. */
#pragma once

#include "runner/kernel_test/implementation.h"

typedef struct {
    Channel *channel;
    const char *platform_name;
    Implementation own, baseline; /* the baseline has no plans if there is none */
    bool in_baseline;             /* what cordon was last told: see kernel_test_turn_to */
    int set;                      /* the set of inputs that `own` was last given */
    guint plan;
    double *alone_us; /* for each plan, the baseline's time before `own` had run; or NULL */
    bool has_run;     /* `own` has, so it may hold memory or have taken over its process */
} KernelTest;

/* What rerunning has shown about a candidate's wrong answer. */
typedef struct {
    bool is_own;      /* the baseline then passed in the same process, which is therefore sound */
    bool is_repeated; /* and the candidate was wrong once more */
} Proof;

/* Runs the test. `own` is the job's kernels. If they run in a device worker, the baseline gets
 * another. */
bool kernel_test_run(Channel *channel, const char *platform_name, const Implementation *own,
                     Proof *proof, Result *result);

/* Makes this plan the current case, and tells cordon. */
void kernel_test_begin_case(KernelTest *test, guint plan);

/* Tells cordon whose kernels run next, so that a crash or a hang of the baseline is not charged to
 * the candidate. */
void kernel_test_turn_to(KernelTest *test, const Implementation *implementation);

/* Runs the current case once, on the current inputs, and checks the outputs. */
bool kernel_test_try(KernelTest *test, const Implementation *implementation, Result *result);

/* Ends a run that varied_announce has announced, and adds its circumstance to the message of a
 * failure. Returns `has_passed`. */
bool kernel_test_end_circumstance(const KernelTest *test, const char *circumstance, bool has_passed,
                                  Result *result);

/* rerun.c: as kernel_test_try for the job's own kernels, but under several schedules if the case
 * or the job asks for that. */
bool kernel_test_try_schedules(KernelTest *test, Result *result);

/* stress.c: runs the current case with the placements and values of --stress. A JOB_REFERENCE
 * computes the outputs for those values. */
bool kernel_test_stress(KernelTest *test, Result *result);

/* stray_access.c: if the result is that of a FaultedRun, tries to add the tensor's name to it. */
void stray_access_explain(const KernelTest *test, Result *result);

/* timing.c: times the current case, and returns its entry for the metrics, or NULL. */
json_t *timing_measure(KernelTest *test, Result *result);

/* Times the current case's baseline, which has a process of its own. Returns 0 after a failure. */
double timing_measure_baseline(KernelTest *test, Result *result);
