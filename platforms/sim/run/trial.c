#include "platforms/sim/run/trial.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

bool trial_start(Run *run, Trial *trial)
{
    Fd ends[2];
    (void)fflush(NULL);
    pid_t copy = pipe2(ends, O_CLOEXEC) == 0 ? fork() : -1;
    if (copy < 0) {
        run->has_stopped = true;
        return result_set(run->result, OUTCOME_ENVIRONMENT_ERROR, "the simulator cannot fork: %s",
                          g_strerror(errno));
    }
    close(ends[copy != 0]);
    *trial = (Trial){copy, ends[copy == 0]};
    if (copy)
        return true;
    run->is_trial = true;
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    g_auto(Fd) nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    dup2(nowhere, STDOUT_FILENO);
    dup2(nowhere, STDERR_FILENO);
    return true;
}

void trial_answer(const Trial *trial, const void *answer, size_t bytes)
{
    _exit(!files_write_all(trial->answer, answer, bytes));
}

bool trial_finish(const Trial *trial, void *answer, size_t bytes)
{
    bool has_answered = answer && read(trial->answer, answer, bytes) == (ssize_t)bytes;
    kill(trial->copy, SIGKILL);
    waitpid(trial->copy, NULL, 0);
    close(trial->answer);
    return has_answered;
}
