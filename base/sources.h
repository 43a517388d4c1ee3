/* Finds the files that a build can read, by following #include lines, for cache keys and for
 * noticing changes. Conditionals are ignored and every match on the search path counts, so the set
 * errs towards too many. It also grows when a new header hides an old one, which no list from a
 * compiler would show. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *stamp;         /* changes whenever the file does; meaningful on this host alone */
    char *digest;        /* of the content */
    GPtrArray *includes; /* each with its opening delimiter: "name or <name */
    bool has_computed_include;
} SourceFile;

/* Reads a file, or finds it among those already read. The result is borrowed until the next call
 * for that path, and is NULL if the path is not a readable file. */
const SourceFile *sources_read(const char *path);

/* Returns the file's `stamp` without reading it, or NULL if it is not a regular file. */
char *sources_stamp(const char *path);

/* Maps each reachable file's path to its digest. Clears `*plain` if a macro names an include. */
GTree *sources_reach(char *const *sources, char *const *search_path, bool *plain);
