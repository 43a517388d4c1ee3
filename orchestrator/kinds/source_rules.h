/* Checks a candidate's code against the patterns that it must and must not have: a task's
 * `require_regex` and `forbid_regex`, and the options --require and --forbid. */
#pragma once

#include <glib.h>

typedef enum { COMMENTS_NONE, COMMENTS_C, COMMENTS_PYTHON } CommentStyle;

/* An empty list of sources. */
GArray *source_rules_new(void);

/* Adds a source under the name that messages show. Its comments are left out, so that one neither
 * meets a rule nor breaks it. */
void source_rules_add(GArray *sources, const char *name, const char *bytes, size_t size,
                      CommentStyle comments);

/* Describes the first rule that the sources break, or returns NULL. The lists may be NULL. */
char *source_rules_check(const GArray *sources, const char *candidate_name, char *const *required,
                         char *const *forbidden);
