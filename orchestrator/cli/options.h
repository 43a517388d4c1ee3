/* Every option, defined once. A command takes the groups that apply to it. */
#pragma once

#include "orchestrator/health/health.h"
#include "orchestrator/project/eval_settings.h"
#include "orchestrator/project/settings.h"
#include "orchestrator/serve/config.h"

typedef enum {
    OPTIONS_PLATFORM = 1 << 0,
    OPTIONS_SELECT = 1 << 1,
    OPTIONS_DEVICE = 1 << 2,
    OPTIONS_LIMIT = 1 << 3,
    OPTIONS_COMPILE = 1 << 4,
    OPTIONS_RUN = 1 << 5,
    OPTIONS_REPORT = 1 << 6,
    OPTIONS_PLACES = 1 << 7,
    OPTIONS_ARCH = 1 << 8,
    OPTIONS_QUARANTINE = 1 << 9,
    OPTIONS_STRICT = 1 << 10,
    OPTIONS_DEPENDENCY = 1 << 11,
    OPTIONS_FORMATS = 1 << 12,
    OPTIONS_SUBMIT = 1 << 13,
    OPTIONS_HEALTH = 1 << 14,
    OPTIONS_EXEC = 1 << 15,
    OPTIONS_INIT = 1 << 19,
    OPTIONS_WATCH = 1 << 18,
    OPTIONS_EVAL = 1 << 20,
    OPTIONS_SERVE = 1 << 21,
    OPTIONS_OF_RUN = OPTIONS_PLATFORM | OPTIONS_SELECT | OPTIONS_DEVICE | OPTIONS_LIMIT |
                     OPTIONS_COMPILE | OPTIONS_RUN | OPTIONS_REPORT | OPTIONS_FORMATS |
                     OPTIONS_PLACES | OPTIONS_STRICT | OPTIONS_DEPENDENCY,
} OptionGroups;

typedef struct {
    Settings settings;                  /* its `paths` are the arguments that are not options */
    GStrv arguments;                    /* as typed */
    char *out, *resume, *json, *reason; /* paths are absolute, or "-" */
    char *junit, *html, *trace, *prometheus;
    GStrv sbatch_options;
    int shards, gpus;    /* for `submit`; 0 and -1 when not given */
    int exec_devices;    /* for `exec`; 0 when not given */
    char *from, *kernel; /* for `init` */
    EvalSettings eval;
    char *remote; /* for `eval`, or NULL */
    ServeSettings serve;
    HealthSettings health;
    bool has_result_lines; /* on standard output, so the summary goes to standard error */
} Options;

void options_init(Options *options);
void options_clear(Options *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Options, options_clear)

/* Makes `context` fill `options`. */
void options_attach(GOptionContext *context, OptionGroups groups, Options *options);

/* Removes the reports of an earlier run, so that none is taken for this one's if it ends without.
 */
void options_discard_reports(const Options *options);

/* Checks the options against each other, and fills in what follows from them. */
bool options_finish(Options *options, GError **error);

/* Adds the arguments to `words`, with `-j4` as `-j 4`, which is the only form that GLib takes.
 * Options end at `--`, and with `end_at_first_word` at the first argument that is none. */
void options_spell_out(char *const *arguments, bool end_at_first_word, GStrvBuilder *words);

/* Arguments that have been parsed without error, less the options of these long names. */
GStrv options_without(char *const *arguments, const char *const *names);
