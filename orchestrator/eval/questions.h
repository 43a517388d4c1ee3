/* The candidates on standard input. Each line asks for one, and gets a line on standard output for
 * each verdict. */
#pragma once

#include "orchestrator/eval/request.h"
#include "orchestrator/journal/journal.h"
#include "orchestrator/run/feed.h"

typedef struct {
    Journal *journal;
    Feed *feed;            /* it is open until the input ends, and gets an `on_settled` */
    guint first_task;      /* the number that the journal will give the first line's task */
    const char *file_name; /* for request_read; NULL if sources are not to be saved */
    /* Returns the number of tasks that the candidate has added. */
    guint (*add)(const CandidateRequest *request, void *data);
    void *data;
} QuestionsConfig;

typedef struct Questions Questions;

Questions *questions_new(const QuestionsConfig *config);

/* Answers the lines that have no answer yet. */
void questions_free(Questions *questions);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Questions, questions_free)
