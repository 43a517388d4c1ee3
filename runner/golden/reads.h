/* What a golden has looked at besides its tensors. Its results hold for as long as none of that
 * changes. Any thread may add to the list. */
#pragma once

#include "base/json.h"

typedef struct Reads Reads;

/* Make it before the golden starts. */
Reads *reads_new(void);
void reads_free(Reads *reads);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Reads, reads_free)

/* A path that is being opened or tested. That nothing is there counts too. */
void reads_add_file(Reads *reads, const char *path);

/* The same from another process, which says whether the path existed when it looked. */
void reads_add_seen_file(Reads *reads, const char *path, bool existed);
void reads_add_listing(Reads *reads, const char *directory);
void reads_add_variable(Reads *reads, const char *name);

/* The golden has, or may have, learnt something that cannot be looked at again. */
void reads_add_unknown(Reads *reads);

/* NULL when something is unknown, or has changed since the golden started. */
json_t *reads_describe(const Reads *reads);
bool reads_are_unchanged(json_t *description);
