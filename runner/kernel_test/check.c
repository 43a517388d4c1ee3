/* Checks the guard zones and the tensors of a Stage after a run, and writes the message for a
 * failure. */
#include "golden/assess.h"
#include "golden/generate.h"
#include "golden/layout.h"
#include "golden/pages.h"
#include "golden/tensor_file.h"
#include "runner/device.h"
#include "runner/golden/custom_check.h"
#include "runner/golden/idle.h"
#include "runner/golden/tensors.h"
#include "runner/kernel_test/dump.h"
#include "runner/kernel_test/transfer.h"
#include "runner/mismatch.h"

#include <string.h>

static bool check_guard(const Stage *stage, guint index, bool is_after)
{
    const Tensor *tensor = case_tensor(stage->c, index);
    const Buffer *buffer = &stage->buffers[index];
    uint64_t got[STAGE_GUARD_BYTES / sizeof(uint64_t)], want[STAGE_GUARD_BYTES / sizeof(uint64_t)];
    GuardZone guard = stage_guard_zone(stage, index, is_after);
    if (!guard.bytes)
        return true;
    if (!stage_device(stage)->download(got, guard.address, guard.bytes, stage->result))
        return false;
    generate_guard(tensor, index, want, STAGE_GUARD_BYTES);
    Tensor zone = {.dtype = tensor->dtype,
                   .rank = 1,
                   .shape = {(int64_t)(guard.bytes / dtype_info(tensor->dtype)->size)}};
    Difference written = compare_bits(&zone, got, want, 1);
    int64_t per_byte = tensor->is_packed ? 2 : 1;
    int64_t beyond = is_after ? (int64_t)(buffer->bytes / buffer->element_bytes) : -zone.shape[0];
    return !written.count ||
           result_set(stage->result, OUTCOME_FAULT,
                      "%s: a kernel wrote %s of '%s', which has %" G_GINT64_FORMAT
                      " elements: %" G_GINT64_FORMAT " stray, the first at index %" G_GINT64_FORMAT,
                      tensor->where, is_after ? "past the end" : "before the start", tensor->name,
                      tensor_count(tensor), written.count, (written.first + beyond) * per_byte);
}

typedef struct {
    const Job *job;
    Tolerance *tolerance;
} Wanted;

static bool part_is_right(char *got, size_t offset, size_t bytes, void *data)
{
    const Wanted *wanted = data;
    size_t size = dtype_info(wanted->tolerance->tensor->dtype)->size;
    if (wanted->tolerance->want)
        drill_spoil(wanted->job, got, size, bytes / size);
    return !compare_part(wanted->tolerance, got, (int64_t)(offset / size), (int64_t)(bytes / size),
                         wanted->job->threads)
                .count;
}

/* The manifest does not say whether a kernel rounds to TF32 or to a narrow float on the way, and a
 * default that allowed for it would hide real errors in every kernel that does not. */
static void suggest_precision(const Stage *stage, const Assessment *assessment)
{
    static const struct {
        DType dtype;
        const char *name, *also;
    } PRECISIONS[] = {
        {DTYPE_F32, "f32", ""}, {DTYPE_F16, "f16", " or tf32"}, {DTYPE_BF16, "bf16", ""}};
    const Tolerance *own = &assessment->tolerance;
    Difference difference = assessment->difference;
    Tensor tensor = *own->tensor;
    /* With bf16 tensors, errors as small as f16's would be a coincidence, so only bf16 is
     * suggested. */
    bool has_bf16 = false;
    for (guint i = 0; i < stage->c->tensors->len; i++)
        has_bf16 |= case_tensor(stage->c, i)->dtype == DTYPE_BF16;
    for (size_t i = 0; tensor.rule == TOLERANCE_DEFAULT && i < G_N_ELEMENTS(PRECISIONS); i++) {
        tensor.precision = PRECISIONS[i].dtype;
        if (has_bf16 && tensor.precision != DTYPE_BF16)
            continue;
        g_auto(Tolerance) coarser = {&tensor, own->want, own->initial, own->c, own->tensor_file};
        if (difference.worst_error <= tolerance_explain(&coarser, difference.worst, NULL) &&
            !compare_values(&coarser, assessment->got, stage->owner->job->threads).count) {
            result_add_detail(stage->result,
                              "every error is as small as those of arithmetic in %s%s; if the "
                              "kernel is meant to use that, state `precision: %s`",
                              PRECISIONS[i].name, PRECISIONS[i].also, PRECISIONS[i].name);
            return;
        }
    }
}

static void describe_tolerance(const Stage *stage, Assessment *assessment)
{
    Tolerance *tolerance = &assessment->tolerance;
    Difference difference = assessment->difference;
    if (tolerance->tensor->max_mismatch > 0)
        result_add_detail(stage->result,
                          "%.3g%% of the elements differ, and `max_mismatch` is %g%%",
                          100 * (double)difference.count / (double)tensor_count(tolerance->tensor),
                          100 * tolerance->tensor->max_mismatch);
    mismatch_explain_tolerance(tolerance, difference, stage->result);
    if (!difference.is_drift)
        suggest_precision(stage, assessment);
}

static bool report_flaw(const Stage *stage, guint index, const char *got, Assessment *assessment)
{
    const Tensor *tensor = case_tensor(stage->c, index);
    TensorFileEntry entry = tensor_file_entry(stage->c, stage->tensor_file, index);
    Difference difference = assessment->difference;
    g_autofree char *first = mismatch_describe_element(tensor, entry, got, difference.first);
    g_autofree char *worst = mismatch_describe_element(tensor, entry, got, difference.worst);
    bool is_one = difference.first == difference.worst;
    if (!entry.want)
        result_add_detail(stage->result, "if it is meant to change, give it the role `inout`");
    else if (assessment->flaw == FLAW_ELEMENTS)
        describe_tolerance(stage, assessment);
    stage->result->map =
        mismatch_map(&assessment->tolerance, assessment->got, stage->owner->job->threads);
    dump_mismatch(stage->owner->job, stage->c, stage->tensor_file, index, got, stage->result);
    if (assessment->flaw == FLAW_NMSE)
        return result_set(stage->result, OUTCOME_MISMATCH,
                          "%s: the normalised mean squared error of '%s' is %.3g, and `nmse` is "
                          "%g; worst %s",
                          tensor->where, tensor->name, assessment->nmse, tensor->nmse, worst);
    if (assessment->flaw == FLAW_UNWRITTEN)
        return result_set(stage->result, OUTCOME_MISMATCH,
                          "%s: %" G_GINT64_FORMAT " elements of '%s' were never written, which "
                          "`max_mismatch` does not excuse; first %s",
                          tensor->where, difference.count, tensor->name, first);
    return result_set(
        stage->result, OUTCOME_MISMATCH,
        "%s: %" G_GINT64_FORMAT " of %" G_GINT64_FORMAT " elements of %s'%s' %s; %s %s%s%s",
        tensor->where, difference.count, tensor_count(tensor), entry.want ? "" : "the input ",
        tensor->name, entry.want ? "differ" : "were changed", is_one ? "first and worst" : "first",
        first, is_one ? "" : "; worst ", is_one ? "" : worst);
}

/* Reads a whole tensor back, and checks its padding. `*elements` is set even if that fails. */
static bool read_elements(const Stage *stage, guint index, char **elements)
{
    const Tensor *tensor = case_tensor(stage->c, index);
    const Buffer *buffer = stage_outcome(stage, index);
    if (!transfer_download(stage, *elements = pages_new_unset(buffer->bytes), buffer))
        return false;
    Difference padding = {0};
    g_autofree char *bytes = layout_is_plain(tensor) ? NULL : *elements;
    if (bytes)
        *elements = layout_from_device(tensor, index, bytes, &padding);
    if (tensor_is_compared(tensor) && tensor_count(tensor) &&
        stage->owner->job->kind != JOB_REFERENCE)
        drill_spoil(stage->owner->job, *elements, buffer->element_bytes,
                    (size_t)tensor_count(tensor));
    return !padding.count ||
           result_set(stage->result, OUTCOME_FAULT,
                      "%s: a kernel wrote to the padding of '%s': %" G_GINT64_FORMAT
                      " stray, the first %" G_GINT64_FORMAT " elements from its start",
                      tensor->where, tensor->name, padding.count, padding.first);
}

/* Whether a tensor cannot be checked part by part as it comes from the device. */
static bool is_needed_whole(const Stage *stage, guint index)
{
    const Tensor *tensor = case_tensor(stage->c, index);
    const char *check = tensor_file_entry(stage->c, stage->tensor_file, index).check;
    return !layout_is_plain(tensor) || (check && (*check || assess_is_needed(tensor)));
}

/* `*got` has the tensor's elements if it was needed whole. Otherwise it gets them if they differ.
 */
static bool check_values(const Stage *stage, guint index, char **got)
{
    const Job *job = stage->owner->job;
    const Tensor *tensor = case_tensor(stage->c, index);
    const Buffer *buffer = stage_outcome(stage, index);
    TensorFileEntry entry = tensor_file_entry(stage->c, stage->tensor_file, index);
    if (tensor->role == ROLE_SCRATCH || !buffer->bytes ||
        (entry.check && *entry.check == CHECK_COVERS && !tensor->has_own_tolerance))
        return true;
    if (entry.want && job->kind == JOB_REFERENCE)
        return *got ? memcpy(entry.want, *got, tensor_bytes(tensor)) != NULL
                    : transfer_download(stage, entry.want, buffer);
    g_auto(Tolerance) tolerance = tolerance_of(stage->c, stage->tensor_file, index);
    if (!*got && !transfer_inspect(stage, buffer, part_is_right, &(Wanted){job, &tolerance}, got))
        return false;
    if (!*got)
        return true;
    g_auto(Assessment) assessment = assess(&tolerance, *got, entry.initial, job->threads);
    return assessment.flaw == FLAW_NONE || report_flaw(stage, index, *got, &assessment);
}

static bool call_check(const Stage *stage, char *const *got)
{
    const Case *c = stage->c;
    if (!case_compares_anything(c) || !tensor_file_has_check(c, stage->tensor_file) ||
        custom_check_call(stage->owner->golden, (CaseFile){c, stage->tensor_file, stage->offset},
                          got, stage->result))
        return true;
    for (guint i = 0; stage->result->outcome == OUTCOME_MISMATCH && i < c->tensors->len; i++) {
        const char *check = tensor_file_entry(c, stage->tensor_file, i).check;
        if (check && *check == CHECK_COVERS) {
            dump_mismatch(stage->owner->job, c, stage->tensor_file, i, got[i], stage->result);
            break;
        }
    }
    return false;
}

bool stage_check_guards(const Stage *stage)
{
    bool ok = true;
    for (guint i = 0; ok && i < stage->c->tensors->len; i++)
        ok = check_guard(stage, i, true) && check_guard(stage, i, false);
    return ok;
}

bool stage_check(const Stage *stage)
{
    const Job *job = stage->owner->job;
    guint count = stage->c->tensors->len;
    /* A stray write explains a wrong value, so it is reported first. */
    bool ok = stage_check_guards(stage);
    g_autoptr(GPtrArray) elements = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_set_size(elements, (int)count);
    char **got = (char **)elements->pdata;
    for (guint i = 0; ok && i < count; i++)
        ok = !is_needed_whole(stage, i) || read_elements(stage, i, &got[i]);
    for (guint i = 0; ok && i < count; i++)
        ok = check_values(stage, i, &got[i]);
    ok = ok && call_check(stage, got);
    if (!ok || job->kind != JOB_REFERENCE)
        return ok;
    /* The awkward values of --stress need not make a check that can fail. */
    return tensors_settle(job, stage->c, stage->tensor_file, stage->result) &&
           ((job->checks.varies_values && stage->set) ||
            (tensors_review(job, stage->c, stage->tensor_file, stage->result) &&
             idle_check_reference(job, stage->c, stage->tensor_file, stage->result)));
}
