/* A plan is one case of a task with every expression evaluated: its tensors and its launches.
 * Cordon makes plans from a manifest, and sends them to golden jobs and runners. */
#pragma once

#include "platforms/platform.h"
#include "runner/format/argument.h"

typedef struct {
    char *kernel;
    char *where;     /* file:line */
    char *iteration; /* the variables of the `for` that it is in, as in "i=3"; or NULL */
    uint32_t grid[3], block[3], shared_bytes;
    uint32_t cluster[3]; /* zeros if none is given */
    bool is_cooperative;
    GArray *arguments; /* Argument */
} Launch;

typedef struct {
    Case data;
    WorkKind kind;
    GArray *launches; /* Launch */
    GStrv defines;    /* NAME=VALUE; for the build, so runners are not sent them */
} Plan;

Plan *plan_new(const char *case_name);
void plan_free(Plan *plan);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Plan, plan_free)

/* The new launch is borrowed until the next one is added. */
Launch *plan_add_launch(Plan *plan, const char *kernel, const char *where);

/* A grid of no blocks, which only a case with an empty tensor can have. It is not launched. */
static inline bool launch_is_empty(const Launch *launch)
{
    return !launch->grid[0] || !launch->grid[1] || !launch->grid[2];
}

/* Whether every launch is empty, so that there is nothing to run or to time. */
bool plan_is_empty(const Plan *plan);

json_t *plan_to_json(const Plan *plan);
Plan *plan_from_json(const json_t *object);
json_t *plan_shape_to_json(const Tensor *tensor);
json_t *plan_parameters_to_json(const Case *c);
