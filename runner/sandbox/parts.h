/* The steps of entering a sandbox. This header is for this folder. */
#pragma once

#include "base/files.h"
#include "runner/sandbox/sandbox.h"

#include <sys/types.h>

/* Unless `has_worked`, prints the step that failed with errno, and exits. No step is optional, so
 * code never runs half confined. */
G_GNUC_PRINTF(2, 3) void sandbox_require(bool has_worked, const char *step, ...);

/* Adds the system's software to a list of paths, and the toolkits and search paths that this
 * process's environment names (software.c). */
void software_add(GStrv *list);
/* Adds the paths that match a pattern of the shell's, which may have braces. */
void software_add_matches(GStrv *list, const char *directory, const char *pattern);

/* A View is the part of the file system that confined code can use (view.c). Its paths are real:
 * they hold no symbolic links. */
typedef struct {
    GPtrArray *readable; /* none of which lies below another */
    GPtrArray *writable, *devices;
    GPtrArray *split;        /* directories of which only some entries are readable */
    GHashTable *directories; /* a set of those on the way to any of the above */
    GHashTable *links;       /* the symbolic links on that way, with their targets */
} View;

View view_new(const Sandbox *sandbox, const char *folder);
void view_clear(View *view);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(View, view_clear)

/* namespaces.c. The caller takes the first step, and the watcher the second. The first returns a
 * descriptor that keeps the sandbox in its group while it is open, or -1. */
Fd namespaces_enter(const Sandbox *sandbox);
void namespaces_change_root(const Sandbox *sandbox, const View *view);

/* landlock.c */
void landlock_restrict(const Sandbox *sandbox, const View *view);

/* Installs the seccomp filter (filter.c). Returns the descriptor on which the watcher is asked
 * about some system calls, or -1 if it never is. */
Fd filter_install(SandboxMethod method);

/* Answers one such question (broker.c). `group` is the process group of the confined code. */
void broker_answer(Fd questions, pid_t group, const View *view);

/* Watches the code, which is the caller's child, until it and all its descendants have gone
 * (watcher.c). Returns its wait status. SIGCHLD and SIGTERM must be blocked. */
int watcher_run(const Sandbox *sandbox, const View *view, pid_t code, Fd questions);
