/* Confines untrusted code as a Sandbox (format/sandbox.h) describes, with no privileges.
 *
 * There are two methods, because no single one works on the usual GPU hosts. Namespaces give the
 * code its own files, network and processes, and work on most bare hosts and under gVisor. A Docker
 * container forbids them but allows Landlock, which together with seccomp gives nearly the same.
 *
 *   the caller           stays outside, and ends as the code ends
 *    `- the watcher      enforces the limits, and ends whatever the code leaves running
 *        `- the code     returns from sandbox_enter
 */
#pragma once

#include "runner/format/sandbox.h"

/* Returns only in a new process, which is confined. That keeps the caller's descriptors and
 * memory, so neither may hold anything that the code must not have. The caller must have one
 * thread, and a private TMPDIR that somebody removes afterwards. SIGTERM ends the whole sandbox. */
void sandbox_enter(const Sandbox *sandbox);

/* `cordon-runner sandbox JSON PROGRAM ARGUMENT...`, as sandbox_wrap writes it. */
G_NORETURN void sandbox_main(char **arguments);

/* Enters the sandbox in SANDBOX_VARIABLE, if that is set. lib/cordon/sandbox.so exports this for
 * the forks of a Python fork server. */
__attribute__((visibility("default"))) void cordon_sandbox_enter(void);

/* The variables of this process that confined code may have. */
GStrv sandbox_filter_environment(const Sandbox *sandbox);
