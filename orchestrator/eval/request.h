/* One line of standard input: a candidate, by its path or with its source. */
#pragma once

#include "base/json.h"

typedef struct {
    json_t *id; /* whatever the line gave, or NULL */
    char *name; /* for reports */
    char *path; /* NULL after an error, or if it is `unsaved` */
    char *error;
    json_t *unsaved;  /* the line's `source` and the keys that go with it, or NULL */
    bool is_uploaded; /* `path` is a server's, and its client knows the candidate as `name` */
} CandidateRequest;

/* `line` is as in LineEvents. A source is saved below `directory` with the last part of
 * `file_name`, unless `directory` is NULL. */
void request_read(CandidateRequest *request, const char *line, int number, const char *directory,
                  const char *file_name);
void request_clear(CandidateRequest *request);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(CandidateRequest, request_clear)
