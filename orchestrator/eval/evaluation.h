/* Turns candidates into the selected tasks of a run. */
#pragma once

#include "orchestrator/eval/request.h"
#include "orchestrator/project/eval_settings.h"
#include "orchestrator/project/project.h"
#include "orchestrator/run/run.h"

typedef struct Evaluation Evaluation;

/* Loads a task whose code candidates can replace. */
Task *evaluation_load_task(const Project *project, const char *path, GError **error);

/* Loads the task, and fits the settings to it: a seed that was not given is drawn at random. */
Evaluation *evaluation_new(const Project *project, const char *task_path, const EvalSettings *asked,
                           Settings *settings, GError **error);
void evaluation_free(Evaluation *evaluation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluation, evaluation_free)

/* Returns the feed of the run, which is closed and has no `on_settled`. */
Feed *evaluation_start(Evaluation *evaluation);

/* Returns how many tasks that adds to the feed, which is one for each platform. The journal numbers
 * tasks in the order in which they were added. */
guint evaluation_add(Evaluation *evaluation, const CandidateRequest *request);

/* The name under which a candidate that came as text is saved. */
const char *evaluation_file_name(const Evaluation *evaluation);
