/* A kernel task's preparation. The kernels compile beside the golden, which runs as soon as it is
 * built. */
#include "orchestrator/kinds/kernel/case_results.h"
#include "orchestrator/kinds/kernel/kernel.h"
#include "runner/format/bind.h"

/* When several steps fail for a case, the one that comes first here is reported. */
typedef enum {
    STEP_KERNELS,
    STEP_ARGUMENTS,
    STEP_REFERENCE,
    STEP_GOLDEN_CASE,
    STEP_GOLDEN,
    STEP_NONE
} FailedStep;

typedef struct {
    FailedStep step;
    Result result;
} CaseFailure;

typedef struct {
    PrepareRequest *request;
    KernelPreparation *prepared;
    int pending;
    guint case_count;
    CaseFailure *failures; /* one for each case */
    char *golden_case;     /* for which the golden failed, or NULL */
} KernelBuild;

typedef enum { PART_OWN, PART_REFERENCE, PART_BASELINE } Part;

/* One compile, for plans that share their defines. Plans that also launch the same kernels, with
 * the same template arguments, form a group. */
typedef struct {
    KernelBuild *build;
    Part part;
    const char *arch;
    GPtrArray *images;  /* of its architecture */
    GPtrArray *groups;  /* each a GArray of the positions of its plans */
    bool sources_build; /* they are known to, so a failure comes from one of the kernels named */
    Result failure;     /* while the sources are being compiled alone, what led to that */
} Variant;

/* More instantiations than this are spread over several compiles, which run side by side. */
enum { GROUPS_PER_COMPILE = 24 };

static void image_unref_if_set(void *image)
{
    if (image)
        image_unref(image);
}

/* A reference is launched as the task's own kernels are, whatever a candidate does. */
static const SelectedTask *selected_of(const KernelBuild *build, Part part)
{
    const SelectedTask *selected = build->request->selected;
    return part != PART_OWN && selected->baseline ? selected->baseline : selected;
}

static const GPtrArray *plans_of(const KernelBuild *build, Part part)
{
    return part != PART_OWN && build->prepared->baseline_plans ? build->prepared->baseline_plans
                                                               : build->prepared->plans;
}

/* A skip never hides a mistake of the task's own. */
static void fail(KernelBuild *build, guint case_index, FailedStep step, const Result *result)
{
    CaseFailure *failure = &build->failures[case_index];
    bool is_mistake =
        result->outcome == OUTCOME_BUILD_ERROR || result->outcome == OUTCOME_TASK_ERROR;
    bool was_mistake = failure->result.outcome == OUTCOME_BUILD_ERROR ||
                       failure->result.outcome == OUTCOME_TASK_ERROR;
    if (is_mistake != was_mistake ? was_mistake : step >= failure->step)
        return;
    failure->step = step;
    result_copy(&failure->result, result);
}

static void fail_all(KernelBuild *build, FailedStep step, const Result *result)
{
    for (guint i = 0; i < build->case_count; i++)
        fail(build, i, step, result);
}

/* A job needs an image for every plan, even for those that it is told to leave out. */
static void fill_missing_images(const GPtrArray *by_arch)
{
    for (guint i = 0; i < by_arch->len; i++) {
        GPtrArray *images = by_arch->pdata[i];
        Image *any = NULL;
        for (guint k = 0; !any && k < images->len; k++)
            any = images->pdata[k];
        for (guint k = 0; k < images->len; k++)
            images->pdata[k] = images->pdata[k] ? images->pdata[k] : image_ref(any);
    }
}

/* The preparation passes if any case can run, and lists those that cannot. A candidate must build
 * whole, and so must a task for `cordon build`. */
static void sum_up(const KernelBuild *build)
{
    const SelectedTask *selected = build->request->selected;
    Preparation *preparation = build->request->preparation;
    g_auto(CaseResults) cases = case_results_new(selected, NULL);
    for (guint i = 0; i < build->case_count; i++)
        if (build->failures[i].step != STEP_NONE)
            case_results_set(&cases, selected->cases->pdata[i], &build->failures[i].result);
    size_t failed = json_object_size(cases.ended);
    if (!failed)
        return;
    if (failed < build->case_count && !selected->checks.is_candidate &&
        !build->request->builder->compile_only) {
        fill_missing_images(build->prepared->images);
        fill_missing_images(build->prepared->references);
        preparation->result.cases = json_incref(cases.ended);
        return;
    }
    for (guint i = 0; !selected->checks.is_candidate && i < build->case_count; i++)
        if (build->failures[i].step == STEP_NONE)
            case_results_set(&cases, selected->cases->pdata[i], &(Result){OUTCOME_PASS});
    guint worst = 0;
    g_ptr_array_find(selected->cases, case_results_sum_up(&cases, &preparation->result), &worst);
    /* A candidate can provoke a simulator's skip, which then must not spare it a reward of 0. */
    if (selected->checks.is_candidate && preparation->result.outcome == OUTCOME_SKIP &&
        build->failures[worst].step == STEP_KERNELS && !build->prepared->lacks_baseline)
        preparation->result.metrics = json_pack("{sb}", "own_skip", true);
    preparation->case_name =
        g_strdup(build->failures[worst].step == STEP_GOLDEN ? build->golden_case
                                                            : selected->cases->pdata[worst]);
}

static char *identify(const GPtrArray *by_arch)
{
    g_autoptr(GChecksum) sum = g_checksum_new(G_CHECKSUM_SHA256);
    for (guint i = 0; i < by_arch->len; i++) {
        const GPtrArray *images = by_arch->pdata[i];
        for (guint k = 0; k < images->len; k++)
            g_checksum_update(sum, (const guchar *)((const Image *)images->pdata[k])->key, -1);
    }
    return g_strdup(g_checksum_get_string(sum));
}

static void finish_step(KernelBuild *build)
{
    if (--build->pending)
        return;
    sum_up(build);
    if (build->request->preparation->result.outcome == OUTCOME_PASS &&
        !build->request->builder->compile_only)
        build->request->preparation->identity = identify(build->prepared->images);
    prepare_finish(build->request);
    for (guint i = 0; i < build->case_count; i++)
        result_clear(&build->failures[i].result);
    g_free(build->failures);
    g_free(build->golden_case);
    g_free(build);
}

static void fail_variant(const Variant *variant, FailedStep step, const Result *result, guint plan)
{
    const PrepareRequest *request = variant->build->request;
    if (variant->part == PART_BASELINE) {
        if (!request->preparation->note)
            request->preparation->note = g_strdup_printf(
                "There is no baseline, because the task's own kernels do not build: %s.",
                result->message);
        variant->build->prepared->lacks_baseline = true;
        return;
    }
    g_auto(Result) own = {0};
    result_copy(&own, result);
    if (step == STEP_ARGUMENTS && variant->part == PART_OWN &&
        request->selected->checks.is_candidate)
        own.outcome = OUTCOME_BUILD_ERROR;
    if (variant->part == PART_REFERENCE) {
        step = STEP_REFERENCE;
        result_set(&own, own.outcome == OUTCOME_BUILD_ERROR ? OUTCOME_TASK_ERROR : own.outcome,
                   "%s (in the reference %s)", own.message,
                   kernels_of(request->selected->task)->golden);
    }
    fail(variant->build, plan / (guint)request->selected->task->devices, step, &own);
}

static const Plan *first_plan(const Variant *variant, guint group)
{
    const GArray *indices = variant->groups->pdata[group];
    return plans_of(variant->build, variant->part)->pdata[g_array_index(indices, guint, 0)];
}

static void variant_end(Variant *variant)
{
    KernelBuild *build = variant->build;
    g_ptr_array_unref(variant->groups);
    result_clear(&variant->failure);
    g_free(variant);
    finish_step(build);
}

static void take_image(const Variant *variant, Image *image, const Result *result, guint index)
{
    const Plan *plan = plans_of(variant->build, variant->part)->pdata[index];
    if (!image) {
        fail_variant(variant, STEP_KERNELS, result, index);
        return;
    }
    variant->images->pdata[index] = image_ref(image);
    g_auto(Result) unbound = {0};
    for (guint k = 0; !unbound.outcome && k < plan->launches->len; k++) {
        g_auto(BoundLaunch) bound = {0};
        if (!bind_launch(&g_array_index(plan->launches, Launch, k), &plan->data, image, &bound,
                         &unbound))
            fail_variant(variant, STEP_ARGUMENTS, &unbound, index);
    }
}

static void hand_out(Variant *variant, Image *image, const Result *result)
{
    for (guint i = 0; i < variant->groups->len; i++) {
        const GArray *indices = variant->groups->pdata[i];
        for (guint k = 0; k < indices->len; k++)
            take_image(variant, image, result, g_array_index(indices, guint, k));
    }
    variant_end(variant);
}

static void compile_in_parts(const Variant *whole, guint most_groups);
static void compile_variant(Variant *variant, bool with_kernels, CompileDone done);

static void bisect(Variant *variant)
{
    variant->sources_build = true;
    compile_in_parts(variant, (variant->groups->len + 1) / 2);
    variant_end(variant);
}

static void on_sources_alone(Image *image, const Result *result, void *data)
{
    Variant *variant = data;
    if (image)
        bisect(variant);
    else
        hand_out(variant, NULL, &variant->failure);
}

/* One instantiation that does not build must not fail the cases of the others, so it is found by
 * bisection. The sources are first compiled alone: a mistake in them would fail every step. */
static void on_kernels(Image *image, const Result *result, void *data)
{
    Variant *variant = data;
    bool is_about_code = result->outcome == OUTCOME_BUILD_ERROR || result->outcome == OUTCOME_SKIP;
    if (!is_about_code || variant->groups->len == 1 ||
        variant->build->request->selected->checks.is_candidate) {
        hand_out(variant, image, result);
    } else if (variant->sources_build) {
        bisect(variant);
    } else {
        result_copy(&variant->failure, result);
        compile_variant(variant, false, on_sources_alone);
    }
}

/* Adds a plan's kernels to an object that has, for each, its first launch's place and what all its
 * launches' arguments need from the compiler. */
static void add_launched(json_t *launched, const Plan *plan)
{
    for (guint i = 0; i < plan->launches->len; i++) {
        const Launch *launch = &g_array_index(plan->launches, Launch, i);
        if (!json_object_get(launched, launch->kernel))
            json_object_set_new(launched, launch->kernel,
                                json_pack("{so s{}}", "where", json_text(launch->where), "uses"));
        arguments_add_uses(launch->arguments, plan->kind == WORK_CALL,
                           json_object_get(json_object_get(launched, launch->kernel), "uses"));
    }
}

static void compile_variant(Variant *variant, bool with_kernels, CompileDone done)
{
    const PrepareRequest *request = variant->build->request;
    const KernelTask *kernels = kernels_of(selected_of(variant->build, variant->part)->task);
    const Plan *plan = first_plan(variant, 0);
    g_autoptr(json_t) launched = json_object();
    for (guint i = 0; i < variant->groups->len; i++) {
        const GArray *indices = variant->groups->pdata[i];
        for (guint k = 0; k < indices->len; k++)
            add_launched(
                launched,
                plans_of(variant->build, variant->part)->pdata[g_array_index(indices, guint, k)]);
    }
    size_t count = json_object_size(launched), position = 0;
    g_auto(GStrv) names = g_new0(char *, count + 1), places = g_new0(char *, count + 1),
                  uses = g_new0(char *, count + 1);
    const char *name;
    json_t *kernel;
    json_object_foreach (launched, name, kernel) {
        names[position] = g_strdup(name);
        places[position] = g_strdup(json_get_text(kernel, "where"));
        uses[position++] = g_string_free(json_line(json_object_get(kernel, "uses")), FALSE);
    }
    bool is_candidate = variant->part == PART_OWN && request->selected->checks.is_candidate;
    bool is_simulated = request->selected->platform->is_simulated;
    g_auto(GStrv) includes = kernel_search_path(request->selected->task, is_candidate);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_addv(builder, (const char **)kernels->flags);
    if (request->selected->sanitizer)
        g_strv_builder_add(builder, "-lineinfo");
    g_auto(GStrv) flags = g_strv_builder_end(builder);
    CompileRequest compile = {
        .toolchain = (char *)request->selected->platform->name,
        .root = (char *)request->builder->root,
        .compiler = (char *)kernels->compiler,
        .arch = (char *)(is_simulated ? request->selected->task->simulated_arch : variant->arch),
        .sources =
            variant->part == PART_REFERENCE ? (char *[]){kernels->golden, NULL} : kernels->sources,
        .includes = includes,
        .defines = plan->defines,
        .flags = flags,
        .kernels = with_kernels ? names : NULL,
        .kernel_places = places,
        .kernel_uses = uses,
        .is_call = plan->kind == WORK_CALL,
        .has_checks = is_simulated && request->builder->settings->sim_checks};
    build_inputs_describe(&kernels->build, request->selected->task, &compile);
    const Sandbox *common = is_candidate ? request->builder->settings->sandbox : NULL;
    g_auto(Sandbox) sandbox =
        common ? kernel_compiler_sandbox(request->selected->task, compile.root, common)
               : (Sandbox){0};
    g_autoptr(json_t) described = common ? fields_to_json(SANDBOX_FIELDS, &sandbox) : NULL;
    compile.sandbox = described;
    compile.is_candidate = is_candidate;
    if (is_candidate && compile.is_call)
        compile.task_libraries = kernels_of(request->selected->task->base)->build.libraries;
    /* A reference must not share code with what it checks. */
    if (variant->part == PART_REFERENCE)
        compile.c_sources = NULL;
    /* A timeout that suits a kernel may be far too short for its compile. */
    enum { LEAST_CANDIDATE_MS = 120 * 1000 };
    int64_t timeout_ms = is_candidate
                             ? MAX(request->builder->settings->timeout_ms, LEAST_CANDIDATE_MS)
                             : POOL_COMPILE_TIMEOUT_MS;
    pool_compile(request->builder->pool, &compile, timeout_ms, done, variant);
}

static GPtrArray *groups_new(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
}

static void compile_in_parts(const Variant *whole, guint most_groups)
{
    for (guint first = 0; first < whole->groups->len; first += most_groups) {
        Variant *part = g_memdup2(whole, sizeof *whole);
        part->failure = (Result){0};
        part->groups = groups_new();
        for (guint i = first; i < MIN(first + most_groups, whole->groups->len); i++)
            g_ptr_array_add(part->groups, g_array_ref(whole->groups->pdata[i]));
        part->build->pending++;
        compile_variant(part, true, on_kernels);
    }
}

/* Returns the groups of plans, by their defines, in the order in which those first appear. */
static GPtrArray *group_plans(const GPtrArray *plans)
{
    GPtrArray *all = g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
    g_autoptr(GHashTable) by_defines = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_kernels = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < plans->len; i++) {
        const Plan *plan = plans->pdata[i];
        g_autofree char *defines = g_strjoinv("\n", plan->defines);
        g_autoptr(GString) key = g_string_new(defines);
        for (guint k = 0; k < plan->launches->len; k++) {
            /* Loops of different lengths launch the same kernels. */
            size_t length = key->len;
            g_string_append_printf(key, "\n%s\n", g_array_index(plan->launches, Launch, k).kernel);
            if (strstr(key->str, key->str + length) < key->str + length)
                g_string_truncate(key, length);
        }
        GPtrArray *groups = g_hash_table_lookup(by_defines, defines);
        if (!groups) {
            g_ptr_array_add(all, groups = groups_new());
            g_hash_table_insert(by_defines, g_steal_pointer(&defines), groups);
        }
        GArray *group = g_hash_table_lookup(by_kernels, key->str);
        if (!group) {
            g_ptr_array_add(groups, group = g_array_new(FALSE, FALSE, sizeof(guint)));
            g_hash_table_insert(by_kernels, g_strdup(key->str), group);
        }
        g_array_append_val(group, i);
    }
    return all;
}

static void compile_for_arch(KernelBuild *build, const char *arch, Part part)
{
    const SelectedTask *selected = build->request->selected;
    const GPtrArray *plans = plans_of(build, part);
    guint most = JOB_MAX_IMAGES / (selected->baseline ? 2 : 1);
    GPtrArray *images = g_ptr_array_new_with_free_func(image_unref_if_set);
    g_ptr_array_set_size(images, (int)plans->len);
    g_ptr_array_add(part == PART_OWN         ? build->prepared->images
                    : part == PART_REFERENCE ? build->prepared->references
                                             : build->prepared->baselines,
                    images);
    g_autoptr(GPtrArray) by_defines = group_plans(plans);
    if (by_defines->len > most) {
        g_auto(Result) result = {0};
        result_set(&result, OUTCOME_TASK_ERROR,
                   "the cases have more than %u different `defines`; split the task, or use "
                   "template arguments",
                   most);
        fail_all(build, STEP_KERNELS, &result);
        return;
    }
    /* All of a candidate's images must fit into one job. */
    for (guint i = 0; i < by_defines->len; i++)
        compile_in_parts(&(Variant){build, part, arch, images, by_defines->pdata[i]},
                         selected->checks.is_candidate ? plans->len : GROUPS_PER_COMPILE);
}

static void take_golden_result(KernelBuild *build, const Batch *batch)
{
    guint ranks = (guint)build->request->selected->task->devices;
    build->prepared->has_check |= json_get_bool(batch->result.metrics, "has_check");
    Preparation *preparation = build->request->preparation;
    const char *left_out = json_get_text(batch->result.metrics, "left_out");
    if (left_out && !preparation->note)
        preparation->note = g_strdup_printf(
            "--stress left out %s of %s, whose golden overflows, fails or replaces them.", left_out,
            build->request->selected->task->name);
    for (guint i = 0; batch->result.cases && i < batch->plans->len; i += ranks) {
        const Plan *plan = batch->plans->pdata[i];
        g_auto(Result) own = {0};
        json_get_result(json_object_get(batch->result.cases, plan->data.name), &own);
        if (own.outcome != OUTCOME_NONE)
            fail(build, (batch->first_plan + i) / ranks, STEP_GOLDEN_CASE, &own);
    }
}

static void on_check_loaded(const Result *result, const char *case_name, void *data)
{
    if (result->outcome != OUTCOME_PASS)
        fail_all(data, STEP_GOLDEN, result);
    finish_step(data);
}

/* Waits for all the batches that the preparation keeps, and reports the first that failed. */
static void on_golden(void *data)
{
    KernelBuild *build = data;
    Batches *batches = build->prepared->batches;
    if (batches->pending) {
        batches_wait(batches, on_golden, build);
        return;
    }
    for (const Batch *batch = batches->all; batch < batches->all + batches->count; batch++)
        take_golden_result(build, batch);
    if (batches->has_failed) {
        const Batch *batch = batches->all;
        while (batch->result.outcome == OUTCOME_PASS)
            batch++;
        build->golden_case = g_strdup(batch->case_name);
        fail_all(build, STEP_GOLDEN, &batch->result);
    }
    if (build->prepared->has_check && !batches->has_failed)
        golden_load(build->request->builder, build->request->selected, &build->prepared->check,
                    on_check_loaded, build);
    else
        finish_step(build);
}

/* Refuses selected cases that the host cannot hold, or that would let any candidate pass. */
static bool check_selection(const KernelBuild *build, Result *result)
{
    const Builder *builder = build->request->builder;
    const CheckOptions *checks = &build->request->selected->checks;
    const GPtrArray *plans = build->prepared->plans;
    size_t bytes = batches_peak_bytes(build->prepared->batches);
    size_t memory = (size_t)builder->settings->limits.memory_bytes;
    if (bytes > memory && !builder->compile_only)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "the tensors need %zu MiB of host memory, and this runner has %zu MiB%s",
                          bytes >> 20, memory >> 20, checks->trials > 1 ? "; lower --trials" : "");
    bool compares = !checks->is_candidate;
    for (guint i = 0; !compares && i < plans->len; i++)
        compares = case_compares_anything(&((const Plan *)plans->pdata[i])->data);
    return compares || result_set(result, OUTCOME_TASK_ERROR,
                                  "the outputs of this case are empty, so any candidate would "
                                  "pass; choose another with --case");
}

static void prepared_free(void *data)
{
    KernelPreparation *prepared = data;
    g_ptr_array_unref(prepared->plans);
    g_clear_pointer(&prepared->baseline_plans, g_ptr_array_unref);
    batches_free(prepared->batches);
    golden_code_clear(&prepared->check);
    g_ptr_array_unref(prepared->images);
    g_ptr_array_unref(prepared->references);
    g_ptr_array_unref(prepared->baselines);
    g_free(prepared);
}

static GPtrArray *array_of_arrays(void)
{
    return g_ptr_array_new_with_free_func((GDestroyNotify)g_ptr_array_unref);
}

void kernel_prepare(PrepareRequest *request)
{
    const SelectedTask *selected = request->selected;
    GPtrArray *plans = kernel_select_plans(selected);
    KernelPreparation *prepared = request->preparation->data = g_new(KernelPreparation, 1);
    request->preparation->free_data = prepared_free;
    *prepared =
        (KernelPreparation){plans,
                            selected->baseline ? kernel_select_plans(selected->baseline) : NULL,
                            batches_new(request->builder, selected, plans, request->log),
                            array_of_arrays(),
                            array_of_arrays(),
                            array_of_arrays()};
    guint count = selected->cases->len;
    KernelBuild *build = g_new(KernelBuild, 1);
    *build = (KernelBuild){request, prepared, 1, count, g_new(CaseFailure, count)};
    for (guint i = 0; i < count; i++)
        build->failures[i] = (CaseFailure){STEP_NONE};
    for (char **arch = request->preparation->archs; *arch; arch++) {
        compile_for_arch(build, *arch, PART_OWN);
        if (kernels_of(selected->task)->golden_kind == GOLDEN_KERNEL)
            compile_for_arch(build, *arch, PART_REFERENCE);
        if (selected->baseline)
            compile_for_arch(build, *arch, PART_BASELINE);
    }
    g_auto(Result) refusal = {0};
    if (check_selection(build, &refusal))
        batches_advance(prepared->batches, 0);
    else
        fail_all(build, STEP_GOLDEN, &refusal);
    on_golden(build);
}
