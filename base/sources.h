/* The files that a build can read, found by following #include lines. Conditionals are ignored and
 * every match on the search path counts, so the set errs towards too many. It also grows when a
 * new header hides an old one, which no list from a compiler would show. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *stamp;         /* changes whenever the file does; meaningful on this host alone */
    char *digest;        /* of the content */
    GPtrArray *includes; /* "name or <name */
    bool has_computed_include;
} SourceFile;

/* Borrowed until the next call for that path. NULL when it is not a readable file. */
const SourceFile *sources_read(const char *path);

/* NULL when it is not a regular file. Much cheaper than reading it. */
char *sources_stamp(const char *path);

/* Maps each reachable file's path to its digest. Clears `*plain` if a macro names an include. */
GTree *sources_reach(char *const *sources, char *const *search_path, bool *plain);
