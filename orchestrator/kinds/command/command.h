/* Command tasks: any program, whose exit status and output decide the result. CTest's tests are
 * commands too, with rules of their own, so kinds/ctest builds on this. */
#pragma once

#include "orchestrator/kinds/command/metrics.h"
#include "orchestrator/kinds/kind.h"

/* PATTERN_TIMEOUT is CTest's TIMEOUT_AFTER_MATCH. A Spawn takes that pattern last. */
typedef enum {
    PATTERN_PASS,
    PATTERN_FAIL,
    PATTERN_SKIP,
    PATTERN_TIMEOUT,
    PATTERN_COUNT
} PatternKind;

/* A command task's own data. */
typedef struct {
    GStrv argv;
    GStrv build;                   /* or NULL */
    char *cwd;                     /* absolute; NULL for the task's own directory */
    int skip_code;                 /* or -1 */
    char *patterns[PATTERN_COUNT]; /* each may be NULL */
    char *where, *build_where;     /* file:line */
    GArray *limits;                /* MetricLimit; NULL if it gets no descriptor for metrics */
    bool uses_our_streams;
} CommandTask;

/* The Spawn's `task_name` for a manifest's task. Its directory alone identifies it, whereas its
 * name depends on the project's root. */
#define TASK_OF_DIRECTORY ""

static inline CommandTask *command_of(const Task *task)
{
    return task->data;
}

/* The directory in which the task's `build` and `command` run. */
static inline char *command_directory(const Task *task)
{
    return command_of(task)->cwd ? command_of(task)->cwd : task->directory;
}

/* command.c */
extern const Kind COMMAND_KIND;

/* The task of `cordon exec`, which keeps cordon's own standard streams. */
Task *command_task_new(char *const *argv);

void command_add_options(const SelectedTask *selected, const Settings *settings, GString *command);

/* manifest.c */
extern const char *const COMMAND_KEYS[];
void command_load(const Manifest *manifest);
/* Reads what a command and a suite have in common: the command line under `key`, `build`, `cwd`,
 * `locks` and `alone`. The task's data must be, or begin with, a CommandTask. */
void command_read_program(const Manifest *manifest, const char *key);
void command_free(void *data);

/* build.c */
void command_prepare(PrepareRequest *request);

/* attempt.c: how one kind of command is started and judged. */
typedef struct {
    /* Adds the kind's own settings to the Spawn, which borrows them. Returns why the command cannot
     * be started, or NULL. */
    char *(*prepare)(const Task *task, Spawn *spawn);
    /* Sets the result of a command that has ended by itself. */
    void (*judge)(const Task *task, const Ending *ending, Result *result);
    /* Sees the result of every attempt, and may amend it. May be NULL. */
    void (*conclude)(const Task *task, const Ending *ending, Children *children, Result *result);
} CommandRules;

void command_start(const AttemptRequest *request, const CommandRules *rules, AttemptDone done,
                   void *data);

/* Whether the command has a pattern of this kind, and its output matched that. */
bool command_matched(const CommandTask *command, const Ending *ending, PatternKind kind);
