/* The library that cordon preloads into a GoogleTest program, to follow its tests and to hold it
 * between them. It needs nothing of the program's symbols.
 *
 * GoogleTest can stream its events to a socket, whatever listeners the program has added or
 * removed. This library turns that on, and puts cordon's channel in place of the socket. So each
 * event is a call of write(), which is passed on as it is. It adds two lines of its own:
 *
 *   event=Fault&message=TEXT   before the end of a test, a suite or the program, if waiting for the
 *                              device has failed
 *   event=Pause                after the end of a test or a suite. It then waits for one byte
 *
 * It runs inside users' programs, so it uses the C library alone. */
#include "runner/format/gtest_hook.h"
#include "runner/gtest/device.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORT __attribute__((visibility("default")))

/* The function of this name that the program would otherwise have called. Other libraries may call
 * it before this one's constructor has run. */
#define REAL(name) (find_real_functions(), real_##name)

static __typeof__(connect) *real_connect;
static __typeof__(write) *real_write;
static __typeof__(fflush) *real_fflush;

/* A signal handler may call write, and must not call dlsym. */
__attribute__((constructor)) static void find_real_functions(void)
{
    if (real_fflush)
        return;
    real_connect = dlsym(RTLD_NEXT, "connect");
    real_write = dlsym(RTLD_NEXT, "write");
    real_fflush = dlsym(RTLD_NEXT, "fflush");
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name) */

static bool is_offered; /* GoogleTest has been given the address */
static int stream = -1;
static pid_t owner;
static __thread __attribute__((tls_model("initial-exec"))) bool must_pause;

/* Sanitizers and allocators call getenv before dlsym can be used. */
static char *find_variable(const char *name)
{
    size_t length = strlen(name);
    for (char **entry = environ; entry && *entry; entry++)
        if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=')
            return *entry + length + 1;
    return NULL;
}

/* A script or a launcher between cordon and the program may have closed or reused the descriptor.
 */
static bool has_channel(void)
{
    const char *cordon = find_variable(HOOK_VARIABLE);
    struct ucred peer;
    socklen_t size = sizeof peer;
    return cordon && getsockopt(HOOK_CHANNEL, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           peer.pid == strtol(cordon, NULL, 10);
}

/* Nothing can listen on port 0, and no connection to it is ever tried. */
EXPORT char *getenv(const char *name)
{
    if (strcmp(name, "GTEST_STREAM_RESULT_TO") != 0 || !has_channel())
        return find_variable(name);
    is_offered = true;
    return "127.0.0.1:0";
}

/* The programs that a test starts, such as those of death tests, run without this library. */
static void leave_environment(void)
{
    unsetenv(HOOK_VARIABLE);
    const char *own = find_variable(HOOK_PRELOAD_VARIABLE);
    if (own)
        setenv("LD_PRELOAD", own, true);
    else
        unsetenv("LD_PRELOAD");
    unsetenv(HOOK_PRELOAD_VARIABLE);
}

EXPORT int connect(int socket, __CONST_SOCKADDR_ARG address, socklen_t size)
{
    const struct sockaddr_in *to = address.__sockaddr_in__;
    if (!is_offered || size != sizeof *to || to->sin_family != AF_INET || to->sin_port)
        return REAL(connect)(socket, address, size);
    is_offered = false;
    stream = dup3(HOOK_CHANNEL, socket, O_CLOEXEC);
    owner = getpid();
    close(HOOK_CHANNEL);
    leave_environment();
    return stream < 0 ? -1 : 0;
}

static void tell(const char *bytes, size_t size)
{
    while (size) {
        ssize_t sent = send(stream, bytes, size, MSG_NOSIGNAL);
        if (sent < 0 && errno != EINTR)
            _exit(EXIT_FAILURE);
        bytes += sent > 0 ? sent : 0;
        size -= sent > 0 ? (size_t)sent : 0;
    }
}

/* Cordon closes the channel if it wants no more of these tests. */
static void pause_if_due(void)
{
    if (!must_pause)
        return;
    must_pause = false;
    int saved = errno;
    (void)REAL(fflush)(stdout);
    tell("event=Pause\n", strlen("event=Pause\n"));
    char go;
    if (TEMP_FAILURE_RETRY(read(stream, &go, 1)) != 1)
        _exit(EXIT_SUCCESS);
    errno = saved;
}

static bool is_event(const char *bytes, size_t size, const char *start)
{
    return size >= strlen(start) && memcmp(bytes, start, strlen(start)) == 0;
}

static void report_fault(void)
{
    char text[200], line[256];
    if (!device_synchronize(text, sizeof text))
        tell(line, (size_t)snprintf(line, sizeof line, "event=Fault&message=%s\n", text));
}

EXPORT ssize_t write(int fd, const void *bytes, size_t size)
{
    if (stream < 0 || fd != stream || !is_event(bytes, size, "event="))
        return REAL(write)(fd, bytes, size);
    /* A test's fork may go on through GoogleTest, but is not the process that cordon follows. */
    if (getpid() != owner)
        return (ssize_t)size;
    pause_if_due();
    bool ends_test =
        is_event(bytes, size, "event=TestEnd&") || is_event(bytes, size, "event=TestCaseEnd&");
    if (ends_test || is_event(bytes, size, "event=TestProgramEnd&"))
        report_fault();
    tell(bytes, size);
    must_pause = ends_test;
    return (ssize_t)size;
}

/* GoogleTest's printer hears of an end after the stream does, and flushes its line. Pausing there
 * keeps that line in the test's own log. With no printer, the pause comes before the next event. */
EXPORT int fflush(FILE *file)
{
    int result = REAL(fflush)(file);
    if (file == stdout)
        pause_if_due();
    return result;
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name) */
