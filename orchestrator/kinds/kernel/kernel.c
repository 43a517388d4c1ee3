#include "orchestrator/kinds/kernel/kernel.h"

static TaskNeeds needs(const SelectedTask *selected)
{
    g_autoptr(GPtrArray) plans = kernel_select_plans(selected);
    g_autoptr(Batches) batches = batches_new(NULL, selected, plans, NULL);
    return (TaskNeeds){golden_is_shared(batches) ? 0 : batches_peak_bytes(batches),
                       kernel_takes_early_runner(selected)};
}

static void list_inputs(const Task *task, TaskInputs *inputs)
{
    const KernelTask *kernels = kernels_of(task);
    g_auto(GStrv) includes = kernel_search_path(task, false);
    g_strv_builder_addv(inputs->sources, (const char **)kernels->sources);
    g_strv_builder_add(inputs->sources, kernels->golden);
    g_strv_builder_addv(inputs->includes, (const char **)includes);
    inputs->is_complete = true;
    /* Flags such as -include and -isystem name more. A word that is no path matches nothing. */
    for (char **flag = kernels->flags; *flag; flag++) {
        const char *value = strchr(*flag, '=') ? strchr(*flag, '=') + 1 : *flag;
        g_strv_builder_add(inputs->sources, value);
        g_strv_builder_add(inputs->includes, value);
        inputs->is_complete &= !strstr(*flag, "include") && !strstr(*flag, "imacros");
    }
    build_inputs_list(&kernels->build, task, kernels->flags, inputs);
}

/* Adds each image once, and says which one each plan uses. */
static void add_images(const GPtrArray *by_arch, GArray *spans, json_t *facts)
{
    for (guint i = 0; i < by_arch->len; i++) {
        const GPtrArray *images = by_arch->pdata[i];
        for (guint k = 0; k < images->len; k++) {
            const Image *image = images->pdata[k];
            guint first = k;
            g_ptr_array_find((GPtrArray *)images, image, &first);
            if (first == k)
                g_array_append_vals(spans, &(FileSpan){image->fd, 0, image->bytes}, 1);
            json_array_append_new(facts, json_pack("[i o]", first, image_to_json(image)));
        }
    }
}

static json_t *fingerprint(const Task *task, const Preparation *preparation, GArray *spans)
{
    const KernelPreparation *prepared = preparation->data;
    /* Host code and a `check` can read files and libraries that cordon never sees. */
    if (prepared->has_check || ((const Plan *)prepared->plans->pdata[0])->kind == WORK_CALL)
        return NULL;
    /* The tensors of a long sweep's later cases do not exist until it runs. */
    const Batches *batches = prepared->batches;
    if (!batches->all[batches->count - 1].has_begun)
        return NULL;
    for (const Batch *batch = batches->all; batch < batches->all + batches->count; batch++)
        g_array_append_vals(spans, &(FileSpan){batch->tensor_file, 0, batch->bytes}, 1);
    g_autoptr(json_t) facts = json_array();
    add_images(prepared->images, spans, facts);
    add_images(prepared->references, spans, facts);
    for (guint i = 0; i < prepared->plans->len; i++)
        if (json_array_append_new(facts, plan_to_json(prepared->plans->pdata[i])) != 0)
            return NULL;
    return g_steal_pointer(&facts);
}

static void add_options(const SelectedTask *selected, const Settings *settings, GString *command)
{
    if (selected->cases->len && !selected->checks.unseen)
        g_string_append_printf(command, " --seed %" G_GUINT64_FORMAT, settings->seed);
    if (selected->checks.is_stressed)
        g_string_append(command, " --stress");
    if (selected->platform->is_simulated && !settings->sim_checks)
        g_string_append(command, " --sim-checks off");
    if (settings->reuses_runners)
        g_string_append(command, " --isolation worker");
}

static const char *candidate_file_name(const Task *task)
{
    return kernels_of(task)->sources[0];
}

const Kind KERNEL_KIND = {
    .name = "kernel",
    .keys = KERNEL_KEYS,
    .marked_by = "`kernels` and no `command`",
    .load = kernel_load,
    .start = kernel_start,
    .start_apart = kernel_start,
    .needs = needs,
    .prepare = kernel_prepare,
    .list_inputs = list_inputs,
    .fingerprint = fingerprint,
    .add_options = add_options,
    .candidates = &(const CandidateOps){kernel_accept_eval, kernel_load_candidate,
                                        candidate_file_name, kernel_confine},
};
