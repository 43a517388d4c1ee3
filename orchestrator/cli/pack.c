/* `cordon pack` prints a problem as a request carries it. The Python client uploads problems with
 * this, and so sends the same files as `cordon eval --remote`. */
#include "orchestrator/cli/commands.h"
#include "orchestrator/eval/evaluation.h"
#include "orchestrator/eval/packing.h"

static int pack_main(Options *options, GError **error)
{
    const Settings *settings = &options->settings;
    char *const *paths = settings->paths;
    if (!paths[0] || g_strv_length(settings->paths) > 2) {
        error_set(error, "name one problem: cordon pack TASK");
        return EXIT_USAGE;
    }
    g_auto(Workload) workload = {0};
    Task *task = workload_load_project(&workload, settings, error)
                     ? evaluation_load_task(workload.project, paths[0], error)
                     : NULL;
    if (!task)
        return EXIT_USAGE;
    g_autofree char *inputs = NULL;
    json_t *problem =
        packing_pack_problem(workload.project, task, settings, paths[1], &inputs, error);
    task_free(task);
    if (!problem)
        return EXIT_USAGE;
    g_autoptr(json_t) keys =
        json_pack("{so so*}", "problem", problem, "inputs", inputs ? json_text(inputs) : NULL);
    g_autoptr(GString) line = json_line(keys);
    return command_write("-", line, error) ? EXIT_NOTHING_FAILED : EXIT_USAGE;
}

const Command COMMAND_PACK = {
    .name = "pack",
    .arguments = "TASK [INPUTS]",
    .summary = "Print a problem's files as JSON, for a request to a server",
    .examples = "  cordon pack gemm               the request's `problem`\n"
                "  cordon pack ref.py inputs.py   and its `inputs`, for several ranks\n",
    .main = pack_main,
};
