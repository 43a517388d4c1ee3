/* The runs that `--stress` adds to a case that has passed: with tensors at their least alignment
 * or right at a fence, and with awkward values. A failure ends them, and names the variation that
 * caused it. */
#include "golden/tensor_file.h"
#include "runner/golden/tensors.h"
#include "runner/golden/varied.h"
#include "runner/kernel_test/kernel_test.h"
#include "runner/kernel_test/stage.h"

#include <float.h>
#include <math.h>

/* So many tensors are also moved one at a time, for a kernel that tests only some pointers. */
enum { MOST_MOVED_ALONE = 8 };

/* An error under awkward values may be this many times what nudging the inputs did to the output,
 * or this share of the output's largest value. */
#define SENSITIVITY_FACTOR 4.0
#define LEAST_SHARE (1 / 32.0)

static bool open_stage(Stage *stage, const KernelTest *test, Placement placement, Result *result)
{
    return stage_open(stage, &test->own, NULL, test->plan, (StageOptions){.placement = placement},
                      result);
}

static bool try_placement(KernelTest *test, const Launches *launches, int tensor, Result *result)
{
    const char *name = tensor < 0 ? NULL : case_tensor(&launches->plan->data, (guint)tensor)->name;
    size_t bytes = name ? placement_least_alignment(launches, (guint)tensor) : 0;
    g_autofree char *circumstance =
        name ? g_strdup_printf("under --stress, with '%s' aligned to only %zu byte%s", name, bytes,
                               bytes == 1 ? "" : "s")
             : g_strdup("under --stress, with every tensor at its least alignment");
    varied_announce(test->channel, circumstance);
    g_auto(Stage) stage = {0};
    bool ok = open_stage(&stage, test, (Placement){PLACE_LEAST_ALIGNED, tensor}, result) &&
              stage_load(&stage, 0) && stage_run(&stage, &test->own, NULL) && stage_check(&stage);
    if (!ok && outcome_is_ambiguous(result->outcome))
        result_add_detail(result, "a view into a larger tensor can lie so; if callers must align "
                                  "their tensors, state that, as in `align: 16`");
    return kernel_test_end_circumstance(test, circumstance, ok, result);
}

/* A simulator has no fences, and needs none: it checks every access. */
static bool try_fence(KernelTest *test, PlaceKind kind, Result *result)
{
    g_auto(Stage) stage = {0};
    if (!open_stage(&stage, test, (Placement){kind, PLACE_EVERY_TENSOR}, result))
        return false;
    if (!stage_is_fenced(&stage))
        return true;
    const char *circumstance = kind == PLACE_END_AT_FENCE
                                   ? "under --stress, with tensors that end right at a fence"
                                   : "under --stress, with tensors that begin at a fence";
    varied_announce(test->channel, circumstance);
    bool ok = stage_load(&stage, 0) && stage_run(&stage, &test->own, NULL) && stage_check(&stage);
    return kernel_test_end_circumstance(test, circumstance, ok, result);
}

/* Ranks may wait for each other, so they must all make the same number of runs. */
static bool try_placements(KernelTest *test, Result *result)
{
    const Plan *plan = implementation_plan(&test->own, test->plan);
    g_autoptr(GArray) tables = g_array_new(FALSE, TRUE, sizeof(Buffer));
    Launches launches = {0};
    bool ok = launches_bind(&launches, plan, test->own.images->pdata[test->plan], tables, result);
    bool has_ranks = test->own.job->ranks > 1;
    int movable = 0;
    for (guint i = 0; ok && !has_ranks && i < plan->data.tensors->len; i++)
        if (placement_least_alignment(&launches, i) < TENSOR_ALIGNMENT &&
            movable++ < MOST_MOVED_ALONE)
            ok = try_placement(test, &launches, (int)i, result);
    if (ok && (has_ranks || movable > 1))
        ok = try_placement(test, &launches, PLACE_EVERY_TENSOR, result);
    launches_clear(&launches);
    return ok && (!movable || try_fence(test, PLACE_END_AT_FENCE, result)) &&
           try_fence(test, PLACE_START_AT_FENCE, result);
}

/* Awkward values are to show overflow and the like, and not rounding, which the ordinary run has
 * checked. An error is allowed if it would be small beside the ordinary output, too. */
static double allowed_error(const Tensor *tensor, const OutputNotes *notes)
{
    bool is_stated = tensor->rule == TOLERANCE_STATED;
    double allowed = MAX(SENSITIVITY_FACTOR * notes->sensitivity, is_stated ? tensor->atol : 0);
    double share = tensor->has_nmse ? SENSITIVITY_FACTOR * sqrt(tensor->nmse) : 0;
    if (dtype_info(tensor->dtype)->is_float) {
        double fixed = MAX(dtype_info(tensor->dtype)->atol, dtype_info(tensor->precision)->atol);
        allowed = MAX(allowed, fixed * notes->usual_largest);
        share = MAX(share, LEAST_SHARE);
        if (is_stated && notes->usual_largest > 0)
            share = MAX(share, tensor->atol / notes->usual_largest);
    }
    return MIN(MAX(allowed, share * notes->largest), DBL_MAX / 4);
}

/* Returns the case's tensors with the tolerances for the set that is loaded. They borrow the rest.
 */
static GArray *loosen(const Stage *stage)
{
    GArray *tensors = g_array_sized_new(FALSE, FALSE, sizeof(Tensor), stage->c->tensors->len);
    for (guint i = 0; i < stage->c->tensors->len; i++) {
        Tensor tensor = *case_tensor(stage->c, i);
        const OutputNotes *notes = tensor_file_entry(stage->c, stage->tensor_file, i).notes;
        if (notes) {
            tensor.atol = allowed_error(&tensor, notes);
            tensor.rule = TOLERANCE_STATED;
            tensor.has_nmse = tensor.skips_elements = false;
        }
        g_array_append_val(tensors, tensor);
    }
    return tensors;
}

static void describe_inputs(const Stage *stage)
{
    g_autoptr(GString) sizes = g_string_new(NULL);
    for (guint i = 0; i < stage->c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(stage->c, i);
        const char *initial = tensor_file_entry(stage->c, stage->tensor_file, i).initial;
        if (vary_is_possible(tensor))
            g_string_append_printf(sizes, "%s%.3g in '%s'", sizes->len ? ", " : "",
                                   varied_largest(tensor, initial), tensor->name);
    }
    result_add_detail(stage->result,
                      "the largest magnitudes are %s; if callers must keep to a range, state that "
                      "on the tensor, as in `range: [0.5, 100]`",
                      sizes->str);
}

static bool try_values(KernelTest *test, ValuesKind kind, Result *result)
{
    g_auto(Stage) stage = {0};
    if (!open_stage(&stage, test, (Placement){0}, result) || !stage_load(&stage, varied_set(kind)))
        return false;
    const Case *usual = stage.c;
    if (varied_state(usual, stage.tensor_file) != VARIED_READY)
        return true;
    g_autofree char *circumstance = g_strconcat("under --stress, with ", vary_name(kind), NULL);
    varied_announce(test->channel, circumstance);
    g_autoptr(GArray) tensors = loosen(&stage);
    stage.c = &(Case){usual->name, usual->parameters, tensors};
    bool ok = stage_run(&stage, &test->own, NULL) && stage_check(&stage);
    stage.c = usual;
    if (!ok && outcome_is_ambiguous(result->outcome))
        describe_inputs(&stage);
    return kernel_test_end_circumstance(test, circumstance, ok, result);
}

static bool run_reference(CaseFile file, int set, Variation variation, void *test, Result *result)
{
    const Implementation *own = &((const KernelTest *)test)->own;
    g_auto(Stage) stage = {0};
    return tensors_initialise(own->job, file.c, &variation, file.mapping, result) &&
           open_stage(&stage, test, (Placement){0}, result) && stage_load(&stage, set) &&
           stage_run(&stage, own, NULL) && stage_check(&stage);
}

/* The first attempt chooses the values. A later one computes their outputs again, on its own
 * device. */
static bool fill_reference(KernelTest *test, ValuesKind kind, Result *result)
{
    g_auto(Stage) stage = {0};
    if (!open_stage(&stage, test, (Placement){0}, result) || !stage_load(&stage, varied_set(kind)))
        return false;
    VariedState state = varied_state(stage.c, stage.tensor_file);
    if (state != VARIED_UNSET)
        return state != VARIED_READY ||
               (stage_run(&stage, &test->own, NULL) && stage_check(&stage));
    stage_clear(&stage);
    stage = (Stage){0};
    return varied_fill(
        &(VariedFill){test->channel, test->own.job, test->plan, NULL, run_reference, test}, kind,
        result);
}

bool kernel_test_stress(KernelTest *test, Result *result)
{
    const Job *job = test->own.job;
    bool is_reference = job->kind == JOB_REFERENCE;
    bool ok = is_reference || try_placements(test, result);
    bool has_values = job->checks.varies_values &&
                      case_compares_anything(&implementation_plan(&test->own, test->plan)->data);
    for (int kind = 0; ok && has_values && kind < VALUES_KIND_COUNT; kind++)
        ok = (is_reference ? fill_reference : try_values)(test, (ValuesKind)kind, result);
    return ok;
}
