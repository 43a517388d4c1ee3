/* What the attempts at plain commands and at CTest's tests share: one child, whose exit status and
 * output decide. Each of the two kinds brings its own rules. */
#pragma once

#include "orchestrator/kinds/attempt.h"

typedef struct {
    /* Adds the kind's own settings to the Spawn, which borrows them. Returns why the command cannot
     * be started, or NULL. */
    char *(*prepare)(const Task *task, Spawn *spawn);
    /* Sets the result of a command that has ended by itself. */
    void (*judge)(const CommandTask *command, const Ending *ending, Result *result);
    /* Sees the result of every attempt, and may amend it. May be NULL. */
    void (*conclude)(const Task *task, const Ending *ending, Children *children, Result *result);
} CommandRules;

extern const CommandRules PLAIN_COMMAND_RULES; /* command_rules.c */
extern const CommandRules CTEST_RULES;         /* ctest_rules.c */

/* Whether the command has a pattern of this kind, and its output matched that. */
bool command_matched(const CommandTask *command, const Ending *ending, PatternKind kind);
