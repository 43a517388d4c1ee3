/* Keeps the cache directory (runner/compile/cache.h, runner/golden/saved.h) within its size limit.
 * The pool of CPU jobs calls it after the cache has grown. */
#pragma once

#include "base/outcome.h"

#include <stdint.h>

/* Reads the limit from CORDON_CACHE_LIMIT. */
bool trim_read_limit(int64_t *bytes, GError **error);

/* Removes the entries that were used longest ago, and what killed compilers left behind. Files that
 * cordon did not make are neither counted nor removed. Other runs may be using the cache meanwhile.
 */
void trim_cache(const char *directory, int64_t limit_bytes);
