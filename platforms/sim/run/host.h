/* The runtime API that a `call` uses, behind the thin wrappers of <cordon/sim/host.h>. All work is
 * done at once, in the order in which it is asked for, which is one of the orders that streams
 * allow. */
#pragma once

#include "platforms/sim/run/work.h"

/* Where in the host code the current function was called. */
#define CALLER __builtin_return_address(0)

/* Each function of the API begins with this. */
#define ENTER(run)                                                                                 \
    Run *run = work_enter();                                                                       \
    if (!run)                                                                                      \
    return CORDON_SIM_LAUNCH_FAILURE

/* And it ends here. This takes `reason`, which is NULL if all went well. */
int host_leave(Run *run, int error, const void *caller, char *reason);

/* Forgets what an earlier work has left on this thread. */
void host_begin(void);

/* Sets the result for an error that the called function returned or left behind. Returns false. */
bool host_report(Run *run, int error);

/* What is wrong with `bytes` at an address that should be the device's, or may be; else NULL. */
char *host_refuse_range(const char *what, const void *address, size_t bytes, bool is_on_device);
