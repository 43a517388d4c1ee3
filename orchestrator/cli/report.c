#include "orchestrator/cli/commands.h"

static int report_main(Options *options, GError **error)
{
    char *const *paths = options->settings.paths;
    if (!paths[0] || paths[1]) {
        error_set(error, "name the directory of one run: cordon report .cordon/runs/...");
        return EXIT_USAGE;
    }
    g_autofree char *directory = g_canonicalize_filename(paths[0], NULL);
    g_autoptr(Record) record = journal_read(directory, error);
    if (!record)
        return EXIT_USAGE;
    record->is_strict |= options->settings.is_strict;
    return command_report(record, options);
}

const Command COMMAND_REPORT = {
    .name = "report",
    .arguments = "RUN_DIR",
    .summary = "Report on a run from its journal, even one that was killed",
    .examples = "  cordon report results --json results.json\n",
    .groups = OPTIONS_REPORT | OPTIONS_FORMATS | OPTIONS_STRICT | OPTIONS_PLACES,
    .main = report_main,
};
