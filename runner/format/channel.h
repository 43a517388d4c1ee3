/* A channel carries the messages between cordon and its children: one JSON object to a line over a
 * Unix socket, with descriptors attached. What a task prints never travels this way. */
#pragma once

#include "base/files.h"
#include "base/json.h"

enum {
    CHANNEL_FD = 3, /* where a child finds its end */
    CHANNEL_MAX_FDS = 250,
};

typedef struct {
    Fd fd;
    GString *partial;   /* the start of a message whose end has not come */
    GPtrArray *pending; /* json_t: received and not yet taken */
    GArray *fds;        /* likewise */
} Channel;

/* The channel takes ownership of the descriptor. */
void channel_init(Channel *channel, Fd fd);
void channel_clear(Channel *channel);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Channel, channel_clear)

/* Makes a socket pair, gives `channel` one end and returns the other. Returns -1 on failure. */
Fd channel_open(Channel *channel, GError **error);

/* Starts a program with the other end of a new channel as its CHANNEL_FD. The other
 * arguments are as for g_spawn_async. */
bool channel_spawn(Channel *channel, char **argv, char **environment, GSpawnChildSetupFunc prepare,
                   GSpawnFlags flags, GPid *pid, GError **error);

/* Takes ownership of the message, and borrows the descriptors. Returns false if the other side has
 * gone. */
bool channel_send(const Channel *channel, json_t *message, const Fd *fds, size_t count);

typedef enum { CHANNEL_READ, CHANNEL_EMPTY, CHANNEL_CLOSED } ChannelState;

/* Reads what has arrived, without waiting. */
ChannelState channel_fill(Channel *channel);

/* The next whole message that has been read, or NULL. */
json_t *channel_take(Channel *channel);

/* Waits for the next message. NULL when the other side has gone. */
json_t *channel_receive(Channel *channel);

/* The oldest descriptor that has arrived, or -1. */
Fd channel_take_fd(Channel *channel);
