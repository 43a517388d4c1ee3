/* Where a git repository is: SCHEME://[USER@]HOST[:PORT]/PATH, [USER@]HOST:PATH, or a path. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A path, with or without file://. */
bool url_is_local(const char *url);
bool url_has_password(const char *url);

/* For messages. Over http the user's name is left out, since it may be a token. */
char *url_public(const char *url);

/* The same repository by "ssh" or "https". A port belongs to its protocol, and goes with it. With
 * no protocol, or a local repository, this is a copy. */
char *url_with_protocol(const char *url, const char *protocol);

/* A submodule's address; one that starts with ./ or ../ is relative to `parent`. */
char *url_resolve(const char *parent, const char *url);

/* Whether both are https, on one host and port. */
bool url_is_same_https_server(const char *a, const char *b);
