/* One line of standard input: a candidate, by its path or with its source. */
#pragma once

#include "base/json.h"

typedef struct {
    json_t *id; /* whatever the line gave, or NULL */
    char *name; /* for reports */
    char *path; /* NULL after an error */
    char *error;
} CandidateRequest;

/* `line` is as in LineEvents. A source is saved below `directory` in a file of `file_name`. */
void request_read(CandidateRequest *request, const char *line, int number, const char *directory,
                  const char *file_name);
void request_clear(CandidateRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CandidateRequest, request_clear)
