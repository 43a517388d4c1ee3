/* Finds out where a child that has timed out was waiting, from /proc. The supervisor puts the
 * answer in the Ending, before it ends the processes. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

typedef struct {
    pid_t pid, parent;
    int depth; /* 0 for a child of this process */
} Descendant;

/* Lists the live descendants of this process, each before its own children. */
GArray *stall_list_descendants(void);

/* Adds a line for each: its command line, and what its threads are waiting in. */
void stall_describe(const GArray *descendants, GString *report);

/* Whether the process is a Python that prints its stack on SIGABRT, as PYTHONFAULTHANDLER makes it.
 */
bool stall_can_dump_stack(pid_t pid);
bool stall_handles_signal(pid_t pid, int number);
bool stall_has_ended(pid_t pid);

/* Adds the innermost frames of each thread, from what such a Python has printed. */
void stall_add_stack(pid_t pid, const char *printed, GString *report);
