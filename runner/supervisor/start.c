#include "runner/supervisor/start.h"

#include "runner/format/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* The child writes this, in the memory that it shares with the supervisor, if it cannot start. */
typedef struct {
    int number; /* errno */
    bool is_in_directory;
} Failure;

static bool move_to(Fd fd, int number)
{
    return (fd == number ? fcntl(fd, F_SETFD, 0) : dup2(fd, number)) >= 0;
}

/* Until its exec the child runs in the supervisor's memory, so it must not allocate. Every
 * descriptor of the supervisor's own is closed by the exec. */
static G_NORETURN void become_child(const Spawn *spawn, Fd output, Fd channel,
                                    volatile Failure *failure)
{
    static const int RESET[] = {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGPIPE};
    for (size_t i = 0; i < G_N_ELEMENTS(RESET); i++)
        (void)signal(RESET[i], SIG_DFL);
    if (!spawn->uses_our_streams)
        setsid();
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    failure->is_in_directory = !spawn->directory || chdir(spawn->directory) == 0;
    if (failure->is_in_directory && (channel < 0 || move_to(channel, CHANNEL_FD)) &&
        (spawn->uses_our_streams ||
         (move_to(output, STDOUT_FILENO) && move_to(output, STDERR_FILENO) &&
          move_to(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO))))
        execvp(spawn->argv[0], spawn->argv);
    failure->number = errno;
    _exit(127);
}

pid_t start_process(const Spawn *spawn, GStrv environment, Fd output, Fd channel, Ending *ending)
{
    volatile Failure failure = {0};
    char **own = environ;
    environ = environment;
    /* NOLINTBEGIN(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    pid_t pid = vfork();
    if (pid == 0)
        become_child(spawn, output, channel, &failure);
    /* NOLINTEND(clang-analyzer-security.insecureAPI.vfork,clang-analyzer-unix.Vfork) */
    int number = pid < 0 ? errno : failure.number;
    environ = own;
    if (!number)
        return pid;
    if (pid > 0)
        waitpid(pid, NULL, 0);
    ending->error_is_ours = pid < 0 || number == ENOMEM || number == EMFILE || number == ENFILE;
    ending->error =
        pid > 0 && !failure.is_in_directory
            ? g_strdup_printf("cannot enter the directory '%s': %s", spawn->directory,
                              g_strerror(number))
            : g_strdup_printf("cannot run '%s': %s", spawn->argv[0], g_strerror(number));
    return 0;
}
