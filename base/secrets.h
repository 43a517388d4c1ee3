/* Keeps secrets out of what cordon stores: the values of variables that look like credentials, and
 * the credentials in URLs. docs/limits.md has the rules. This process's environment is read at the
 * first call.
 *
 * All output passes through secrets_pass on its way to a log, and all other text through
 * secrets_hide_json on its way to the journal, from which the reports and the history are made.
 * Part of a secret cannot be recognised, so code that shortens foreign text before that point must
 * do so with secrets_head or secrets_tail. */
#pragma once

#include "base/json.h"

#include <stdbool.h>

#define SECRETS_MASK "***"

/* Applies the rules to more variables, such as those of a manifest's `env`. Each is NAME=VALUE, and
 * the list may be NULL. */
void secrets_learn(char *const *variables);

/* Returns a copy with *** in place of each secret. */
char *secrets_hide(const char *text);

/* Return the first, or the last, `most_bytes` of that copy, without splitting a UTF-8 character. */
char *secrets_head(const char *text, size_t most_bytes);
char *secrets_tail(const char *text, size_t most_bytes);

/* A new reference to the value with *** for each secret in its strings and keys, at any depth. The
 * value itself is left as it is. */
json_t *secrets_hide_json(const json_t *value);

/* Hides secrets in a stream. Moves the text from `unseen` to the end of `shown`, with *** for each
 * secret. Unless `is_last`, an ending that could be the start of a secret stays in `unseen` for the
 * next call. */
void secrets_pass(GString *unseen, bool is_last, GString *shown);
