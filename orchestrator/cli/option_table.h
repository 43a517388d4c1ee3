/* The table of options.c, which arguments.c reads a command line with. */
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
