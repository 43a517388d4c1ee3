/* Preloaded, this makes one process immune to our signals, as if it were stuck in a driver. Its id
 * is in the file that STANDIN_UNKILLABLE names. */
#include <glib.h>
#include <signal.h>
#include <sys/syscall.h>
#include <unistd.h>

int kill(pid_t pid, int sig)
{
    g_autofree char *text = NULL;
    if (g_file_get_contents(g_getenv("STANDIN_UNKILLABLE"), &text, NULL, NULL) &&
        g_ascii_strtoll(text, NULL, 10) == ABS(pid))
        return 0;
    return (int)syscall(SYS_kill, pid, sig);
}
