/* An attempt at a kernel task, as its Exam says: trials, then timing. */
#pragma once

#include "runner/exam/contender.h"

typedef struct {
    const Channel *channel;
    const char *platform_name;
    Contender own, baseline; /* the baseline has no plans if there is none */
    bool in_baseline;        /* as cordon was last told */
    int set;                 /* the inputs that `own` was last given */
    guint plan;
} Sitting;

/* What is known of a candidate's wrong answer. */
typedef struct {
    bool is_own;      /* the baseline then passed in the same process, which is therefore sound */
    bool is_repeated; /* and the candidate was wrong once more */
} Proof;

/* `own` is the job's kernels. The baseline gets a process to itself if they have one. */
bool exam_sit(const Channel *channel, const char *platform_name, const Contender *own, Proof *proof,
              Result *result);

/* sitting.c */
void sitting_begin_case(Sitting *sitting, guint plan);

/* Says whose work follows, so that a failure of the baseline's is not charged to a candidate. */
void sitting_turn_to(Sitting *sitting, const Contender *contender);

/* One checked run of the current case and inputs. */
bool sitting_try(Sitting *sitting, const Contender *contender, Result *result);

/* timing.c: times the current case, and returns its entry for the metrics, or NULL. */
json_t *timing_measure(Sitting *sitting, Result *result);
