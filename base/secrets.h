/* Keeps secrets out of logs and reports: the values of this process's variables that look like
 * credentials, and the credentials in URLs. docs/limits.md has the rules. The environment is read
 * at the first call. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A copy with *** for each secret. */
char *secrets_hide(const char *text);

/* For a stream. Moves `unseen` to the end of `shown` with *** for each secret, but leaves an end
 * that more bytes could make into one. */
void secrets_pass(GString *unseen, bool is_last, GString *shown);
