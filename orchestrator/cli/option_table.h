/* The type of a row in the table of options. options.c has the table, and arguments.c parses with
 * it. */
#pragma once

#include "orchestrator/cli/options.h"

typedef struct Option Option;
typedef bool (*Setter)(const Option *option, const char *value, void *field, GError **error);

struct Option {
    const char *name;
    char letter;
    const char *placeholder; /* NULL for a switch */
    OptionGroups groups;
    Setter set;
    size_t offset; /* in Options */
    const char *help;
    int64_t min, max;
};

extern const Option OPTIONS[];
extern const size_t OPTION_COUNT;
