#include "orchestrator/cli/commands.h"
#include "orchestrator/serve/server.h"

#include <stdlib.h>
#include <sys/prctl.h>

enum {
    USUAL_KEEP_MS = 24 * 60 * 60 * 1000,
    USUAL_QUEUE = 10000,
    USUAL_RATE = 1000,
    FEWEST_RUNS = 4,
    MOST_RUNS = 16,
};

static bool check_arguments(char *const *arguments, GError **error)
{
    g_auto(Options) options;
    options_init(&options);
    return command_parse(&COMMAND_EVAL, arguments, &options, error);
}

static void say(const char *message)
{
    command_say("%s", message);
}

/* Paths are compared with the spool's, so it must have no links in it. */
static char *resolve_spool(const char *given)
{
    g_autofree char *path = g_canonicalize_filename(given ? given : ".cordon/serve", NULL);
    g_mkdir_with_parents(path, 0700);
    char *real = realpath(path, NULL);
    return real ? real : g_steal_pointer(&path);
}

static int serve_main(Options *options, GError **error)
{
    static const char *const OWN[] = {
        "listen",           "problems",    "spool",    "keep",  "queue", "rate", "max-runs",
        "trusted-problems", "certificate", "platform", "cache", "state", NULL};
    /* Now no other process of the same user can read the token here. Children do not inherit it. */
    prctl(PR_SET_DUMPABLE, 0);
    g_autofree char *token = g_strdup(g_getenv("CORDON_TOKEN"));
    g_unsetenv("CORDON_TOKEN");
    Settings *settings = &options->settings;
    ServeSettings asked = options->serve;
    if (settings->paths[0])
        return error_set(error, "serve takes no arguments; name the problems with --problems DIR");
    if (asked.problems && !g_file_test(asked.problems, G_FILE_TEST_IS_DIR))
        return error_set(error, "--problems: %s is not a directory", asked.problems);
    g_autofree char *spool = asked.spool = resolve_spool(asked.spool);
    sandbox_add_path(&settings->outputs, spool, NULL);
    asked.listen = asked.listen ? asked.listen : "unix:cordon.sock";
    asked.keep_ms = asked.keep_ms ? asked.keep_ms : USUAL_KEEP_MS;
    asked.queue = asked.queue ? asked.queue : USUAL_QUEUE;
    asked.rate = asked.rate ? asked.rate : USUAL_RATE;
    asked.max_runs =
        asked.max_runs ? asked.max_runs : CLAMP(settings->jobs, FEWEST_RUNS, MOST_RUNS);
    asked.trusts_problems |= options->eval.is_trusted;
    g_auto(GStrv) arguments = options_without(options->arguments, OWN);
    ServeConfig config = {.asked = asked,
                          .settings = settings,
                          .trusts_candidates = options->eval.is_trusted,
                          .token = token && *g_strstrip(token) ? token : NULL,
                          .arguments = arguments,
                          .check_arguments = check_arguments};
    return server_run(&config, say, error) ? EXIT_NOTHING_FAILED : EXIT_USAGE;
}

const Command COMMAND_SERVE = {
    .name = "serve",
    .arguments = "",
    .summary = "Evaluate candidates that clients send over HTTP",
    .examples =
        "  cordon serve --problems problems -p cuda      on the socket cordon.sock\n"
        "  cordon serve -p cuda --listen 127.0.0.1:8000  for uploaded problems, on a port\n",
    .groups = OPTIONS_SERVE | OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_COMPILE | OPTIONS_PLACES,
    .main = serve_main,
};
