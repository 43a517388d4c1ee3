/* A cache directory holds entries that concurrent runs share, each itself a directory: the clones,
 * checkouts and copies of dependencies. An entry is added or removed by a single rename, so a
 * killed run never leaves half of one. What it does leave is in CACHE/scratch, which is trimmed. */
#pragma once

#include "base/files.h"
#include "base/outcome.h"

#include <stdint.h>

/* The path of the entry for `key` in the cache directory `parent`. Its name has the key's last
 * component, to make it recognisable, and the key's hash. */
char *cache_entry_path(const char *parent, const char *key);

typedef bool (*CacheEntryFill)(const char *empty_directory, const void *data, GError **error);

/* Creates the entry with `fill` if it is missing, and marks it as just used. Returns a locked
 * descriptor, or -1. The entry is not trimmed while any process has that descriptor open. */
Fd cache_entry_take(const char *cache, const char *path, CacheEntryFill fill, const void *data,
                    GError **error);

/* Removes an entry, unless a process holds its descriptor. Returns whether it was removed. */
bool cache_entry_discard(const char *cache, const char *path);

/* Removes the entries of `parent` that have not been used for `idle_s`, except the `kept` most
 * recent. If the user may also keep files in `parent`, pass as `mark` the name of a file that only
 * cordon's entries contain; then only entries that have it, and a name from cache_entry_path, are
 * removed. Otherwise pass NULL. */
void cache_directory_trim(const char *cache, const char *parent, const char *mark, guint kept,
                          int64_t idle_s);
