/* `cordon health` checks devices without running any task. */
#include "orchestrator/cli/commands.h"

#include "base/secrets.h"

static bool check_options(const Options *options, GError **error)
{
    const HealthSettings *health = &options->health;
    if (options->settings.paths[0])
        return error_set(error, "health takes no arguments; write `--level full`, or `-d 0`");
    if (health->level != LEVEL_SOAK && (shapes_are_chosen(&health->shapes) || health->duration_ms))
        return error_set(error, "--m, --n, --k, --shapes and --duration need `--level soak`");
    if (health->level == LEVEL_QUICK && (health->precisions || health->forgets_rates))
        return error_set(error, "--dtype and --forget-rates need `--level full` or `--level soak`");
    if (g_strcmp0(options->json, "-") == 0 && g_strcmp0(options->prometheus, "-") == 0)
        return error_set(error, "--json and --prometheus cannot both have standard output");
    return shapes_check(&health->shapes, error);
}

static int exit_code(const json_t *report, int signal)
{
    if (signal)
        return EXIT_SIGNAL_BASE + signal;
    if (health_count(report, "quarantined"))
        return EXIT_TASK_FAILED;
    return health_count(report, "unchecked") || json_array_size(json_object_get(report, "problems"))
               ? EXIT_NOT_RUN
               : EXIT_NOTHING_FAILED;
}

/* Takes ownership of the text. */
static bool write_file(const char *path, GString *text)
{
    g_autoptr(GError) error = NULL;
    if (path && !command_write(path, text, &error))
        command_say("%s", error->message);
    g_string_free(text, TRUE);
    return !error;
}

static int health_main(Options *options, GError **error)
{
    if (!check_options(options, error))
        return EXIT_USAGE;
    options_discard_reports(options);
    g_autofree char *logs = g_build_filename(options->settings.state_directory, "health", NULL);
    HealthRequest request = {
        &options->settings, &options->health, options->out ? options->out : logs,
        options->settings.has_timeout ? options->settings.timeout_ms : 0, command_say};
    int signal = 0;
    g_autoptr(json_t) findings = health_examine(&request, &signal, error);
    if (!findings)
        return EXIT_USAGE;
    int code = exit_code(findings, signal);
    g_autoptr(json_t) report = json_pack("{si si}", "schema", 1, "exit_code", code);
    json_object_update_new(report, secrets_hide_json(findings));
    bool is_written = write_file(options->json, json_line(report));
    is_written &= write_file(options->prometheus, health_prometheus(report));
    bool is_taken = g_strcmp0(options->json, "-") == 0 || g_strcmp0(options->prometheus, "-") == 0;
    g_auto(Terminal) terminal = {0};
    terminal_init(&terminal, is_taken ? stderr : stdout);
    health_print(report, &terminal);
    return !is_written && code == EXIT_NOTHING_FAILED ? EXIT_USAGE : code;
}

const Command COMMAND_HEALTH = {
    .name = "health",
    .arguments = "",
    .summary = "Check and measure devices, and quarantine those that are wrong or slow",
    .examples = "  cordon health -p cuda                 the probe and the counters\n"
                "  cordon health -p cuda --level full    memory, bandwidth and matmuls\n"
                "  cordon health -p cuda --level soak    the highest rates, on a loaded node\n"
                "  cordon health -p cudasim -d 0-7 --level soak --sim-fault 3:slow\n",
    .groups = OPTIONS_PLATFORM | OPTIONS_DEVICE | OPTIONS_LIMIT | OPTIONS_REPORT | OPTIONS_PLACES |
              OPTIONS_HEALTH,
    .main = health_main,
};
