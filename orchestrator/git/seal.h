/* A seal is a list of a checkout's files, with their sizes and times, that is stored in the
 * checkout. checkout.c uses it to detect damage without reading the files. Otherwise a damaged
 * header would be blamed on the dependency's commit. */
#pragma once

#include "base/outcome.h"

bool seal_write(const char *directory, GError **error);

/* Whether every listed file still has its size and time. New files, such as Python's bytecode, are
 * ignored. */
bool seal_is_whole(const char *directory);
