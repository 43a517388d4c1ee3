/* A list of a checkout's files, kept in it, by which damage shows without reading them. A damaged
 * header would otherwise be blamed on the dependency's commit. */
#pragma once

#include "base/outcome.h"

bool seal_write(const char *directory, GError **error);

/* Whether every file has the size and time that it had. New ones, such as Python's, are no harm. */
bool seal_is_whole(const char *directory);
