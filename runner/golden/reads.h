/* Records the files, directories and variables that a golden reads besides its tensors. Its cached
 * outputs are valid for as long as none of those changes. Any thread may add to the record. */
#pragma once

#include "base/json.h"

typedef struct Reads Reads;

/* Call it before the golden starts, so that a file which changes while the golden runs is
 * noticed. */
Reads *reads_new(void);
void reads_free(Reads *reads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reads, reads_free)

/* Records a path that is being opened or tested. If nothing is there, that fact is recorded too. */
void reads_add_file(Reads *reads, const char *path);

/* The same from another process, which says whether the path existed when it looked. */
void reads_add_seen_file(Reads *reads, const char *path, bool existed);
void reads_add_listing(Reads *reads, const char *directory);
void reads_add_variable(Reads *reads, const char *name);

/* Records that the golden may have read something that cannot be checked later, which prevents
 * caching. */
void reads_add_unknown(Reads *reads);

/* Returns the digests of all that was read, for a cache entry. Returns NULL if something is
 * unknown, or has changed since the golden started. */
json_t *reads_describe(const Reads *reads);
bool reads_are_unchanged(json_t *description);
