/* Parses and rewrites the address of a git repository, which is SCHEME://[USER@]HOST[:PORT]/PATH,
 * [USER@]HOST:PATH, or a path. */
#pragma once

#include <glib.h>
#include <stdbool.h>

/* A path, with or without file://. */
bool url_is_local(const char *url);
bool url_has_password(const char *url);

/* Returns the address as messages show it. Over http the user's name is left out, since it may be a
 * token. */
char *url_public(const char *url);

/* Returns the same repository's address for "ssh" or "https". A port is dropped if the protocol
 * changes. With no protocol, or for a local repository, this is a copy. */
char *url_with_protocol(const char *url, const char *protocol);

/* A submodule's address; one that starts with ./ or ../ is relative to `parent`. */
char *url_resolve(const char *parent, const char *url);

/* Whether both are https, on one host and port. */
bool url_is_same_https_server(const char *a, const char *b);
