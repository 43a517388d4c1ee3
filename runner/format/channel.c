#include "runner/format/channel.h"

#include "base/text.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/socket.h>

/* A child that writes more without ending the line is not speaking this protocol. */
enum { MAX_MESSAGE_BYTES = 64 * 1024 * 1024 };

typedef union {
    struct cmsghdr header;
    char space[CMSG_SPACE(CHANNEL_MAX_FDS * sizeof(Fd))];
} Control;

void channel_init(Channel *channel, Fd fd)
{
    *channel = (Channel){fd, g_string_new(NULL),
                         g_ptr_array_new_with_free_func((GDestroyNotify)json_decref),
                         files_descriptor_array_new()};
}

Fd channel_open(Channel *channel, GError **error)
{
    Fd ends[2] = {-1, -1};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) != 0)
        error_set(error, "%s", g_strerror(errno));
    channel_init(channel, ends[0]);
    return ends[1];
}

bool channel_spawn(Channel *channel, char **argv, char **environment, GSpawnChildSetupFunc prepare,
                   GSpawnFlags flags, GPid *pid, GError **error)
{
    g_auto(Fd) far_end = channel_open(channel, error);
    return far_end >= 0 &&
           g_spawn_async_with_pipes_and_fds(
               NULL, (const char *const *)argv, (const char *const *)environment, flags, prepare,
               NULL, -1, -1, -1, &far_end, &(Fd){CHANNEL_FD}, 1, pid, NULL, NULL, NULL, error);
}

void channel_clear(Channel *channel)
{
    if (!channel->pending)
        return;
    files_close(&channel->fd);
    g_string_free(g_steal_pointer(&channel->partial), TRUE);
    g_ptr_array_unref(g_steal_pointer(&channel->pending));
    g_array_unref(g_steal_pointer(&channel->fds));
}

bool channel_send(const Channel *channel, json_t *message, const Fd *fds, size_t count)
{
    g_assert(count <= CHANNEL_MAX_FDS);
    g_autoptr(GString) line = json_line(message);
    json_decref(message);
    Control control = {.header = {CMSG_LEN(count * sizeof *fds), SOL_SOCKET, SCM_RIGHTS}};
    if (count)
        memcpy(CMSG_DATA(&control.header), fds, count * sizeof *fds);
    for (size_t done = 0; done < line->len;) {
        struct iovec rest = {line->str + done, line->len - done};
        struct msghdr header = {.msg_iov = &rest, .msg_iovlen = 1};
        if (count && !done) {
            header.msg_control = &control;
            header.msg_controllen = CMSG_SPACE(count * sizeof *fds);
        }
        ssize_t sent = sendmsg(channel->fd, &header, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            return false;
        done += (size_t)MAX(sent, 0);
    }
    return true;
}

/* A line that is not JSON is dropped. */
static void add_message(GString *line, void *messages)
{
    json_t *message = json_loadb(line->str, line->len, 0, NULL);
    if (message)
        g_ptr_array_add(messages, message);
}

ChannelState channel_fill(Channel *channel)
{
    char bytes[64 * 1024];
    Control control;
    struct iovec space = {bytes, sizeof bytes};
    struct msghdr header = {.msg_iov = &space,
                            .msg_iovlen = 1,
                            .msg_control = &control,
                            .msg_controllen = sizeof control};
    ssize_t count = recvmsg(channel->fd, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return CHANNEL_EMPTY;
    if (count <= 0 || channel->partial->len > MAX_MESSAGE_BYTES)
        return CHANNEL_CLOSED;
    struct cmsghdr *attached = CMSG_FIRSTHDR(&header);
    if (attached && attached->cmsg_type == SCM_RIGHTS)
        g_array_append_vals(channel->fds, CMSG_DATA(attached),
                            (guint)((attached->cmsg_len - CMSG_LEN(0)) / sizeof(Fd)));
    text_split_lines(channel->partial, bytes, (size_t)count, add_message, channel->pending);
    return CHANNEL_READ;
}

json_t *channel_take(Channel *channel)
{
    return channel->pending->len ? g_ptr_array_steal_index(channel->pending, 0) : NULL;
}

json_t *channel_receive(Channel *channel)
{
    json_t *message;
    while (!(message = channel_take(channel))) {
        poll(&(struct pollfd){.fd = channel->fd, .events = POLLIN}, 1, -1);
        if (channel_fill(channel) == CHANNEL_CLOSED)
            return NULL;
    }
    return message;
}

Fd channel_take_fd(Channel *channel)
{
    if (!channel->fds->len)
        return -1;
    Fd fd = g_array_index(channel->fds, Fd, 0);
    g_array_index(channel->fds, Fd, 0) = -1;
    g_array_remove_index(channel->fds, 0);
    return fd;
}
