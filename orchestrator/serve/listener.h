/* The socket on which the server listens. */
#pragma once

#include "base/files.h"

typedef struct {
    Fd fd;
    char *address; /* as clients write it: unix:PATH, or a URL */
    char *path;    /* of a Unix socket that we have made, or NULL */
} Listener;

/* `address` is unix:PATH or HOST:PORT. Without a token, the host must be a loopback address. Clear
 * the listener even if this fails. */
bool listener_open(Listener *listener, const char *address, bool has_token, bool has_tls,
                   GError **error);
void listener_clear(Listener *listener);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Listener, listener_clear)
