/* The subcommands. Each is a file in this directory and a row in main.c. */
#pragma once

#include "orchestrator/cli/options.h"
#include "orchestrator/history/watcher.h"
#include "orchestrator/project/project.h"
#include "orchestrator/run/run.h"

typedef struct {
    const char *name;
    const char *arguments; /* for the usage line */
    const char *summary;
    const char *examples;
    OptionGroups groups;
    /* Returns the exit code; with an error set, main prints it and exits with EXIT_USAGE. */
    int (*main)(Options *options, GError **error);
} Command;

extern const Command COMMAND_RUN, COMMAND_LIST, COMMAND_BUILD, COMMAND_INIT, COMMAND_REPORT,
    COMMAND_QUARANTINE, COMMAND_HISTORY, COMMAND_EXEC, COMMAND_EVAL, COMMAND_SUBMIT,
    COMMAND_DEVICES, COMMAND_HEALTH, COMMAND_SERVE, COMMAND_PACK;

/* Parses arguments, which do not include the program's or the command's name, on top of what
 * `options` already holds. */
bool command_parse(const Command *command, char *const *arguments, Options *options,
                   GError **error);

/* For --resume: parses the first run's command line where it was typed, and `given` on top of it.
 */
bool command_inherit(const Command *command, Options *options, const Options *given,
                     const Record *first, GError **error);

/* A Workload is the project's tasks, and those of them that the options select. Each subcommand
 * that works on tasks loads one. */
typedef struct {
    Project *project;
    GPtrArray *tasks, *selected_tasks, *warnings;
    json_t *split;         /* project/shard.h; NULL without --shard */
    json_t *earlier_times; /* NULL without --baseline */
    Feed *feed;            /* borrowed, or NULL */
    HeadStart *head_start; /* borrowed, or NULL */
    bool keeps_suites;     /* suites are not listed, because they are only to be built */
    WorkerPool *servers;   /* for Python's fork servers under --watch; borrowed, or NULL */
} Workload;

bool workload_load(Workload *workload, const Settings *settings, GError **error);
/* Loads only the project and its pins, and no tasks. */
bool workload_load_project(Workload *workload, const Settings *settings, GError **error);
void workload_clear(Workload *workload);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Workload, workload_clear)

/* Creates the journal in --out, or else in a new directory. */
Journal *command_create_journal(const Options *options, const char *root, GError **error);

/* Prints the summary and writes the reports that were asked for. Returns the exit code. */
int command_report(const Record *record, const Options *options);

/* Writes a file in one step, or standard output for "-". */
bool command_write(const char *path, const GString *text, GError **error);

/* What --watch keeps from one run to the next. */
typedef struct {
    WorkerPool *servers; /* Python's fork servers */
    Watcher *watcher;
} Kept;

/* One run of `cordon run`. `resumed` and the members of `kept` may be NULL. */
int command_run(const Options *options, Journal *resumed, const Kept *kept, GError **error);
int command_watch(Options *options, GError **error);

/* The exit code of a command that has returned `code`, and has perhaps set an error. */
int command_exit_code(int code, const GError *error);

/* Prints "cordon: ..." to standard error. */
void command_say(const char *format, ...) G_GNUC_PRINTF(1, 2);

/* Runs or builds the workload with progress on standard error, then reports. */
int command_execute(bool (*execute)(const RunRequest *, GError **), const Workload *workload,
                    Journal *journal, const Options *options, GError **error);
