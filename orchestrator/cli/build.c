/* `cordon build` compiles the selected tasks, and runs none. */
#include "orchestrator/cli/commands.h"

/* An architecture implies its platform. */
static void select_platforms(Settings *settings)
{
    if (settings->selection.platforms || !settings->archs)
        return;
    for (int i = 0; i < PLATFORM_COUNT; i++)
        for (char **arch = settings->archs; *arch; arch++)
            settings->selection.platforms |= (unsigned)platform_has_arch(&PLATFORMS[i], *arch) << i;
}

static int build_main(Options *options, GError **error)
{
    select_platforms(&options->settings);
    g_auto(Workload) workload = {.keeps_suites = true};
    if (!workload_load(&workload, &options->settings, error))
        return EXIT_USAGE;
    g_autoptr(Journal) journal = journal_create(NULL, error);
    return command_execute(run_builds, &workload, journal, options, error);
}

const Command COMMAND_BUILD = {
    .name = "build",
    .arguments = "[PATH...]",
    .summary = "Compile tasks into the cache; this needs no GPU",
    .examples = "  cordon build -p cuda --arch sm_90 --all --cache ci-cache\n",
    .groups = OPTIONS_PLATFORM | OPTIONS_SELECT | OPTIONS_DEVICE | OPTIONS_COMPILE | OPTIONS_ARCH |
              OPTIONS_REPORT | OPTIONS_FORMATS | OPTIONS_PLACES | OPTIONS_DEPENDENCY,
    .main = build_main,
};
