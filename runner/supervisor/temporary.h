/* The TMPDIR that the supervisor gives a command. It is made in the inherited TMPDIR, which may
 * have been chosen for its size. Where that path leaves too little room for the name of a Unix
 * socket, the command gets a link to it in /tmp instead. */
#pragma once

#include <glib.h>

/* Makes the directory of this name, unless this user already has. Returns `environment` with TMPDIR
 * set, or unchanged if there is nowhere to write. */
GStrv temporary_provide(const char *name, GStrv environment);

/* Returns `environment` without the variables that send JIT compilers to the user's caches. */
GStrv temporary_forget_caches(GStrv environment);

/* Removes the directory of this name with all that is in it, and its link. */
void temporary_remove(const char *name);
