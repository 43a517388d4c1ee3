/* `cordon report` makes the reports of earlier runs, and merges shards. */
#include "orchestrator/cli/commands.h"
#include "orchestrator/journal/merge.h"

static int report_main(Options *options, GError **error)
{
    if (!options->settings.paths[0]) {
        error_set(error, "name the directory of a run: cordon report .cordon/runs/...");
        return EXIT_USAGE;
    }
    g_autoptr(Record) record = merge_read(options->settings.paths, error);
    if (!record)
        return EXIT_USAGE;
    record->is_strict |= options->settings.is_strict;
    return command_report(record, options);
}

const Command COMMAND_REPORT = {
    .name = "report",
    .arguments = "RUN_DIR...",
    .summary = "Report on a run from its journal, even one that was killed, or merge shards",
    .examples = "  cordon report results --json results.json\n"
                "  cordon report shard-* --junit results.xml\n",
    .groups = OPTIONS_REPORT | OPTIONS_FORMATS | OPTIONS_STRICT | OPTIONS_PLACES,
    .main = report_main,
};
