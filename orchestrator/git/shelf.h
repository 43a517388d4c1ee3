/* A shelf is a directory of directories that runs share. An entry appears and goes by one rename,
 * so no kill leaves half of one; what a kill does leave lies in CACHE/scratch, which is trimmed. */
#pragma once

#include "base/files.h"
#include "base/outcome.h"

#include <stdint.h>

/* The path of the entry for `key`: the key's last word, for people, and its hash. */
char *shelf_name(const char *shelf, const char *key);

typedef bool (*ShelfFill)(const char *empty_directory, const void *data, GError **error);

/* Makes the entry if it is missing, and marks it as used now. Returns a descriptor that keeps it
 * from being trimmed for as long as any process has it, or -1. */
Fd shelf_take(const char *cache, const char *path, ShelfFill fill, const void *data,
              GError **error);

/* Removes an entry, unless somebody holds it. Returns whether it did. */
bool shelf_discard(const char *cache, const char *path);

/* Removes the entries that nobody has taken for `idle_s`, except the `kept` latest. On a shelf
 * that the user may also keep things on, `mark` is a file that only cordon's entries hold, and
 * those have names from shelf_name; otherwise it is NULL. */
void shelf_trim(const char *cache, const char *shelf, const char *mark, guint kept, int64_t idle_s);
