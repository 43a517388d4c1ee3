#include "runner/supervisor/reserve.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <stddef.h>
#include <sys/socket.h>
#include <sys/un.h>

/* The ports lie below Linux's range for outgoing connections, which could otherwise take one at any
 * moment, and below PyTorch's defaults of 29400 and 29500. They are spaced out because tests often
 * use MASTER_PORT + 1 as well. */
enum { FIRST_PORT = 12000, PORT_STEP = 4, PORT_COUNT = 4000, PORT_TRIES = 100 };

static bool is_free(int port)
{
    g_auto(Fd) probe = socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0);
    struct sockaddr_in address = {.sin_family = AF_INET, .sin_port = htons((uint16_t)port)};
    return bind(probe, (struct sockaddr *)&address, sizeof address) == 0;
}

/* The child must be able to bind the port itself, so what is held is an abstract Unix socket that
 * is named after it. Such names belong to the network namespace, as ports do. */
int reserve_port(Fd *reservation)
{
    static int position = -1;
    if (position < 0)
        position = g_random_int_range(0, PORT_COUNT);
    for (int tries = 0; tries < PORT_TRIES; tries++) {
        position = (position + 1) % PORT_COUNT;
        int port = FIRST_PORT + position * PORT_STEP;
        struct sockaddr_un name = {.sun_family = AF_UNIX};
        g_snprintf(name.sun_path + 1, sizeof name.sun_path - 1, "cordon-port-%d", port);
        *reservation = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
        if (bind(*reservation, (struct sockaddr *)&name, sizeof name) == 0 && is_free(port))
            return port;
        files_close(reservation);
    }
    return 0;
}

/* The lock is on one byte of the directory itself, so it holds between runs that share nothing
 * else, and in a checkout that cannot be written. A directory takes only read locks, so each
 * supervisor sets one and then looks for another's. If two do so at once, both give way and try
 * again. */
bool reserve_task(const char *directory, const char *name, Fd *reservation)
{
    *reservation = open(directory, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    struct flock own = {.l_type = F_RDLCK, .l_start = g_str_hash(name), .l_len = 1}, other = own;
    other.l_type = F_WRLCK;
    if (fcntl(*reservation, F_OFD_SETLK, &own) != 0 ||
        fcntl(*reservation, F_OFD_GETLK, &other) != 0 || other.l_type == F_UNLCK)
        return true;
    files_close(reservation);
    return false;
}
