/* The seccomp filter. It allows every system call but those that reach past the sandbox's method,
 * because the drivers are closed and a list of what they need would soon be out of date. */
#include "runner/sandbox/parts.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/sockios.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/socket.h>

#define REFUSE SCMP_ACT_ERRNO(EPERM)
/* Programs fall back to an older call. */
#define ABSENT SCMP_ACT_ERRNO(ENOSYS)
/* The call does nothing and succeeds, for those that programs make as a matter of course. */
#define IGNORE SCMP_ACT_ERRNO(0)
#define ASK SCMP_ACT_NOTIFY

/* The kernel ignores the upper half of an `int` argument, so the filter must too. */
#define BITS(argument, mask, value)                                                                \
    {                                                                                              \
        argument, SCMP_CMP_MASKED_EQ, mask, value                                                  \
    }
#define IS(argument, value) BITS(argument, 0xffffffff, value)
#define IS_NOT(argument, value)                                                                    \
    {                                                                                              \
        argument, SCMP_CMP_NE, value                                                               \
    }

typedef struct {
    uint32_t action;
    const char *calls;             /* their names, with spaces between */
    struct scmp_arg_cmp condition; /* all zeros for none */
} Rule;

/* These change another process of the same user, given its id. */
#define CHANGE_PROCESS "prlimit64 sched_setaffinity sched_setattr sched_setparam sched_setscheduler"

static const Rule COMMON[] = {
    /* The user's keyrings, and large interfaces of the kernel that no GPU program needs. io_uring
     * would also do what the rules below refuse, and clone3 hides its flags from them. */
    {ABSENT, "add_key keyctl request_key bpf perf_event_open syslog io_uring_setup clone3"},
    {REFUSE, "unshare clone", BITS(0, CLONE_NEWUSER, CLONE_NEWUSER)},
    {REFUSE, "setpriority ioprio_set", IS_NOT(1, 0)},
    {REFUSE, "setpriority", IS_NOT(0, 0)},
    {REFUSE, "ioprio_set", IS_NOT(0, 1)},
    {0},
};

static const Rule WITH_NAMESPACES[] = {
    /* Some later families, such as vsock, belong to no network namespace. */
    {SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket", {0, SCMP_CMP_GT, AF_NETLINK}},
    /* The watcher is process 1. */
    {REFUSE, CHANGE_PROCESS, IS(0, 1)},
    {0},
};

static const Rule WITH_LANDLOCK[] = {
    /* CUDA listens on a Unix socket, and looks for MPS on another, which it can do without. A
     * datagram could be sent to a server with no connection. */
    {SCMP_ACT_ERRNO(EAFNOSUPPORT), "socket socketpair", IS_NOT(0, AF_UNIX)},
    {REFUSE, "socket socketpair", BITS(1, SOCK_DGRAM, SOCK_DGRAM)},
    {SCMP_ACT_ERRNO(ENOENT), "connect"},
    {ABSENT, "shmget shmat shmctl semget semop semtimedop semctl msgget msgsnd msgrcv msgctl "
             "mq_open mq_unlink"},

    /* All the code's processes stay in one group, which tells them from the others. */
    {IGNORE, "setsid setpgid"},
    {ASK, "kill tkill tgkill rt_sigqueueinfo rt_tgsigqueueinfo"},
    {ASK, CHANGE_PROCESS, IS_NOT(0, 0)},
    {ABSENT, "pidfd_send_signal"},
    /* A descriptor's owner gets a signal when input arrives. */
    {REFUSE, "fcntl", IS(1, F_SETOWN)},
    {REFUSE, "fcntl", IS(1, F_SETOWN_EX)},
    {REFUSE, "ioctl", IS(1, FIOSETOWN)},
    {REFUSE, "ioctl", IS(1, SIOCSPGRP)},

    /* Landlock does not guard a file's length or attributes, and refuses every move from one
     * directory to another. */
    {REFUSE, "truncate"},
    {REFUSE, "open", BITS(1, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY)},
    {REFUSE, "open", BITS(1, O_TRUNC | O_ACCMODE, O_TRUNC | O_ACCMODE)},
    {REFUSE, "openat", BITS(2, O_TRUNC | O_ACCMODE, O_TRUNC | O_RDONLY)},
    {REFUSE, "openat", BITS(2, O_TRUNC | O_ACCMODE, O_TRUNC | O_ACCMODE)},
    {ABSENT, "openat2"},
    {ASK, "rename renameat renameat2 chmod fchmod fchmodat utimensat"},
    {IGNORE, "chown fchown lchown fchownat utime utimes futimesat"},
    {SCMP_ACT_ERRNO(ENOTSUP), "setxattr lsetxattr fsetxattr removexattr lremovexattr fremovexattr"},
    {0},
};

/* fchmodat2, setxattrat, removexattrat and file_setattr, which libseccomp may not know by name.
 * They have these numbers on every architecture. */
static const int NEWER_FILE_CALLS[] = {452, 463, 466, 469};

static void check(int code, const char *step)
{
    errno = -code;
    sandbox_require(code == 0, "%s", step);
}

static void add_rules(scmp_filter_ctx filter, const Rule *rule)
{
    for (; rule->calls; rule++) {
        g_auto(GStrv) names = g_strsplit(rule->calls, " ", 0);
        for (char **name = names; *name; name++)
            check(seccomp_rule_add_array(filter, rule->action, seccomp_syscall_resolve_name(*name),
                                         rule->condition.op != 0, &rule->condition),
                  "filter system calls");
    }
}

Fd filter_install(SandboxMethod method)
{
    scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
    sandbox_require(filter, "filter system calls");
    /* Before Linux 5.16 a filter also turns on a mitigation that slows the code being timed. */
    (void)seccomp_attr_set(filter, SCMP_FLTATR_CTL_SSB, 1);
    (void)seccomp_attr_set(filter, SCMP_FLTATR_API_SYSRAWRC, 1);
    bool is_landlock = method == SANDBOX_LANDLOCK;
    add_rules(filter, COMMON);
    add_rules(filter, is_landlock ? WITH_LANDLOCK : WITH_NAMESPACES);
    for (size_t i = 0; is_landlock && i < G_N_ELEMENTS(NEWER_FILE_CALLS); i++)
        check(seccomp_rule_add(filter, ABSENT, NEWER_FILE_CALLS[i], 0), "filter system calls");
    check(seccomp_load(filter), "use seccomp");
    Fd questions = is_landlock ? seccomp_notify_fd(filter) : -1;
    seccomp_release(filter);
    return questions;
}
