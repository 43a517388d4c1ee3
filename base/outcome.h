/* How a piece of work ended: a compile, a golden, an attempt or a probe. A failing kernel is
 * reported as a Result. A GError means that cordon could not do its own job. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef enum {
    OUTCOME_NONE, /* nothing was reported, which is never a pass */
    OUTCOME_PASS,
    OUTCOME_MISMATCH,
    OUTCOME_FAULT,
    OUTCOME_CRASH,
    OUTCOME_TIMEOUT,
    OUTCOME_SLOWDOWN, /* it is right, but slower than in the run that --baseline names */
    OUTCOME_BUILD_ERROR,
    OUTCOME_TASK_ERROR,
    OUTCOME_DEVICE_ERROR,
    OUTCOME_ENVIRONMENT_ERROR,
    OUTCOME_SKIP,
    OUTCOME_INTERRUPTED,
    OUTCOME_BUSY, /* somebody else has the device or its memory; reported as `interrupted` */
} Outcome;

typedef struct {
    Outcome outcome;
    char *message;          /* one line: the cause, with file:line where one is known */
    char *detail;           /* further lines, or NULL */
    struct json_t *map;     /* of where in a tensor a mismatch lies, as in docs/runs.md; or NULL */
    struct json_t *metrics; /* what was measured: any object, or NULL */
    /* The Result of each case of a kernel task, by name. A case that is missing was not reached.
     * NULL means that this Result speaks for every case. */
    struct json_t *cases;
    struct json_t *race; /* the two sides of a race, as in docs/runs.md; or NULL */
} Result;

static inline bool outcome_is_wrong_answer(Outcome outcome)
{
    return outcome == OUTCOME_MISMATCH || outcome == OUTCOME_FAULT;
}

/* The failures that a task and a device can both cause. */
static inline bool outcome_is_ambiguous(Outcome outcome)
{
    return outcome_is_wrong_answer(outcome) || outcome == OUTCOME_CRASH ||
           outcome == OUTCOME_TIMEOUT || outcome == OUTCOME_SLOWDOWN;
}

/* Whether outcome `a` is more serious than `b`. A task takes the outcome of its worst case. */
bool outcome_is_worse(Outcome a, Outcome b);

/* A candidate's failure is not believed at once. The same work is first run again on the same
 * device without the candidate's code, as a control: with the task's own kernels, or for a GPU MODE
 * problem with no submission. The control's outcome says whose the failure is. */
typedef enum {
    CULPRIT_CANDIDATE, /* the control passed, or cannot run here: the failure stands */
    CULPRIT_TASK,      /* the control failed as kernels do: the attempt is a `task_error` */
    CULPRIT_OTHER,     /* the control's own result names the cause, and replaces the failure */
} Culprit;

Culprit outcome_culprit(Outcome control);

const char *outcome_name(Outcome outcome);
Outcome outcome_from_name(const char *name);

/* Replaces the outcome and message. Returns false, for `return result_set(...)` on failure. */
bool result_set(Result *result, Outcome outcome, const char *format, ...) G_GNUC_PRINTF(3, 4);
void result_add_detail(Result *result, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Whether it is a fault that CUDA describes as an access to unmapped memory. */
bool result_is_illegal_access(const Result *result);
void result_copy(Result *to, const Result *from);
void result_clear(Result *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Result, result_clear)

/* The code of such an error is the exit code that it calls for, or 0 for that of a usage error. */
#define CORDON_ERROR (g_quark_from_static_string("cordon"))

/* Sets a GError in cordon's domain. Returns false, like result_set. */
bool error_set(GError **error, const char *format, ...) G_GNUC_PRINTF(2, 3);
