/* Turns candidates into the selected tasks of a run, and for those of standard input writes a line
 * as each gets its verdict. */
#pragma once

#include "orchestrator/project/eval_settings.h"
#include "orchestrator/project/project.h"
#include "orchestrator/run/run.h"

typedef struct Evaluation Evaluation;

/* Loads the task, and fits the settings to it: a seed that was not given is drawn at random. */
Evaluation *evaluation_new(const Project *project, const char *task_path, const EvalSettings *asked,
                           Settings *settings, GError **error);

/* Answers the lines that have no answer yet. */
void evaluation_free(Evaluation *evaluation);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Evaluation, evaluation_free)

/* The feed of the run that will write to this journal. `paths` exist. */
Feed *evaluation_start(Evaluation *evaluation, Journal *journal, char *const *paths,
                       bool reads_lines);
