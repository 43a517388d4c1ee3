/* A Sandbox describes how untrusted code is confined: which of the user's files it may use, and
 * how much of the host. Cordon puts one in a Spawn, and runner/sandbox applies it. The system's
 * own programs, libraries and headers are always readable, and so is a new folder that is the
 * code's HOME and TMPDIR. docs/sandbox.md has the rules. */
#pragma once

#include "runner/format/fields.h"

/* The variable in which a child that `confines_others` finds its sandbox, as JSON. */
#define SANDBOX_VARIABLE "CORDON_CONFINEMENT"

/* The exit status of a child that could not be confined, or that went over a limit. The last line
 * of its output says which. */
enum { SANDBOX_EXIT_STATUS = 125 };

typedef enum { SANDBOX_NAMESPACES, SANDBOX_LANDLOCK } SandboxMethod;

/* The lists may be NULL. Paths are absolute, and those that do not exist are ignored. */
typedef struct {
    SandboxMethod method;
    GStrv readable, writable;
    /* Paths that are not readable through a directory at or above them. A path in `readable` that
     * lies below one of these is still readable. */
    GStrv hidden;
    GStrv variables; /* names to inherit, besides those that compilers and drivers read */
    char *directory; /* to work in; NULL for the code's own folder */
    bool has_gpus;   /* it may open the GPUs' device files */
    /* The sandboxes in one TMPDIR that have the same group share their loopback network and
     * /dev/shm. Without a group, or with Landlock, a sandbox shares no network with any other. */
    char *group;
    int64_t memory_bytes; /* for all its processes together */
    int processes;        /* how many at once */
} Sandbox;

extern const Field SANDBOX_FIELDS[];

Sandbox sandbox_copy(const Sandbox *sandbox);
void sandbox_clear(Sandbox *sandbox);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Sandbox, sandbox_clear)

/* Appends a path to one of the lists. A relative path starts at `base`, or if that is NULL at the
 * working directory. A NULL path is left out. */
void sandbox_add_path(GStrv *list, const char *path, const char *base);
void sandbox_add_paths(GStrv *list, char *const *paths, const char *base);

/* Matches the name of a file that is compiled, as opposed to a header. */
#define SANDBOX_SOURCE "\\.(c|cc|cpp|cxx|cu|hip)$"

/* Whether a candidate may read a file that its #include line names. `directories` are those of its
 * sources and its include path, and may be NULL. They and `real` have no links in them. */
bool sandbox_may_include(const Sandbox *sandbox, const char *real, const char *root,
                         char *const *directories);

/* Reads the JSON in SANDBOX_VARIABLE. Returns false if there is none. */
bool sandbox_inherit(Sandbox *sandbox);

/* If a child's status and output show that the sandbox ended it, sets the result and returns true.
 * The outcome is a build error, or the host's error if the sandbox could not be entered. Code that
 * runs can imitate either, so this is for compilers. `output` may be NULL. */
bool sandbox_explain_end(int wait_status, const char *output, Result *result);

/* The command line that runs `argv` in the sandbox. */
GStrv sandbox_wrap(const Sandbox *sandbox, char *const *argv);
