#include "runner/golden/varied.h"

#include "golden/pages.h"
#include "golden/vector.h"

#include <errno.h>
#include <math.h>

/* Wanted values must stay this far below their dtype's limit, since a right kernel's partial sums
 * can be larger than its results. */
#define HEADROOM 4.0

void varied_announce(const Channel *channel, const char *circumstance)
{
    channel_send(channel, json_pack("{ss?}", "circumstance", circumstance), NULL, 0);
}

VariedState varied_state(const Case *c, void *tensor_file)
{
    guint index = 0;
    while (!tensor_is_compared(case_tensor(c, index)))
        index++;
    return tensor_file_entry(c, tensor_file, index).notes->state;
}

/* How the elements of a tensor stand to those of another of its kind. */
typedef struct {
    double largest;    /* of the first's finite magnitudes */
    double distance;   /* the largest difference; infinite if they differ in which are finite */
    bool loses_finite; /* one of the first is not finite, although the other's is */
} Survey;

static Survey survey(const Tensor *tensor, const char *elements, const char *others)
{
    Survey found = {0};
    size_t size = dtype_info(tensor->dtype)->size;
    double own[VECTOR_CHUNK], other[VECTOR_CHUNK];
    for (int64_t first = 0, total = tensor_count(tensor); first < total; first += VECTOR_CHUNK) {
        int64_t count = MIN(VECTOR_CHUNK, total - first);
        dtype_to_doubles(tensor->dtype, elements + first * size, own, count);
        dtype_to_doubles(tensor->dtype, others + first * size, other, count);
        for (int64_t i = 0; i < count; i++) {
            bool is_finite = isfinite(own[i]), other_is_finite = isfinite(other[i]);
            double distance = is_finite != other_is_finite ? INFINITY
                              : is_finite                  ? fabs(own[i] - other[i])
                                                           : 0;
            found.largest = is_finite ? MAX(found.largest, fabs(own[i])) : found.largest;
            found.distance = MAX(found.distance, distance);
            found.loses_finite |= !is_finite && other_is_finite;
        }
    }
    return found;
}

double varied_largest(const Tensor *tensor, const char *elements)
{
    return survey(tensor, elements, elements).largest;
}

/* The search for one kind of values, in one case. */
typedef struct {
    const VariedFill *fill;
    CaseFile file;
    char *usual; /* the case's ordinary set */
    size_t bytes;
    Result *result;
} Search;

/* Returns false if the golden cannot take the values. Sets the search's result only if the job
 * cannot go on. */
static bool compute(const Search *search, Variation variation)
{
    const VariedFill *fill = search->fill;
    g_autofree char *circumstance = g_strconcat("under --stress, with ", vary_name(variation.kind),
                                                "; a tensor's `range` can narrow them", NULL);
    varied_announce(fill->channel, circumstance);
    memset(search->file.mapping, 0, search->bytes);
    g_auto(Result) own = {0};
    if (fill->compute(search->file, varied_set(variation.kind), variation, fill->data, &own))
        return true;
    if (own.outcome != OUTCOME_TASK_ERROR || (fill->golden && fill->golden->has_ended))
        result_copy(search->result, &own);
    return false;
}

/* Whether the inputs differ from the ordinary ones, and they and the outputs are as finite as
 * those. Fills in the outputs' notes. */
static bool is_usable(const Search *search)
{
    const Case *c = search->file.c;
    bool differs = false, is_finite = true;
    for (guint i = 0; is_finite && i < c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(c, i);
        TensorFileEntry own = tensor_file_entry(c, search->file.mapping, i);
        TensorFileEntry usual = tensor_file_entry(c, search->usual, i);
        if (tensor->init.kind != INIT_POISON) {
            Survey input = survey(tensor, own.initial, usual.initial);
            differs |= input.distance > 0;
            is_finite = !input.loses_finite;
        }
        if (!own.want)
            continue;
        Survey output = survey(tensor, own.want, usual.want);
        bool has_many_answers = *usual.check == CHECK_COVERS && !tensor->has_own_tolerance;
        *own.notes = (OutputNotes){.sensitivity = has_many_answers ? INFINITY : 0,
                                   .largest = output.largest,
                                   .usual_largest = varied_largest(tensor, usual.want)};
        double limit = MAX(vary_dtype_limit(tensor->dtype) / HEADROOM, own.notes->usual_largest);
        is_finite &= !output.loses_finite && output.largest <= limit;
    }
    return differs && is_finite;
}

static bool changes_any(const Case *c, Variation variation)
{
    bool changes = false;
    for (guint i = 0; i < c->tensors->len; i++)
        changes |= vary_changes(case_tensor(c, i), variation);
    return changes;
}

/* Runs the golden on nudged inputs, and then puts the set back as it was. */
static void measure_sensitivity(const Search *search, Variation variation)
{
    const Case *c = search->file.c;
    g_autofree char *kept =
        memcpy(pages_new_unset(search->bytes), search->file.mapping, search->bytes);
    for (variation.nudge = -1; variation.nudge <= 1 && !search->result->outcome;
         variation.nudge += 2) {
        bool has_outputs = compute(search, variation);
        for (guint i = 0; i < c->tensors->len; i++) {
            TensorFileEntry entry = tensor_file_entry(c, kept, i);
            const char *nudged = tensor_file_entry(c, search->file.mapping, i).want;
            double distance = !entry.want   ? 0
                              : has_outputs ? survey(case_tensor(c, i), nudged, entry.want).distance
                                            : INFINITY;
            if (entry.want)
                entry.notes->sensitivity = MAX(entry.notes->sensitivity, distance);
        }
    }
    memcpy(search->file.mapping, kept, search->bytes);
}

/* A golden's `check` has its own idea of how large an error may be, which suits only ordinary
 * values. But for integer outputs, such as indices, it is what knows the right answers to ties. */
static bool may_use_check(const Search *search, ValuesKind kind)
{
    const Case *c = search->file.c;
    Golden *golden = search->fill->golden;
    bool may = kind == VALUES_EQUAL && golden && golden->has_check;
    for (guint i = 0; may && i < c->tensors->len; i++) {
        const char *check = tensor_file_entry(c, search->usual, i).check;
        may = !check || *check != CHECK_COVERS || !dtype_info(case_tensor(c, i)->dtype)->is_float;
    }
    g_auto(Result) refusal = {0};
    return may && custom_check_try(golden, search->file, &refusal);
}

static void find_values(const Search *search, ValuesKind kind)
{
    const Case *c = search->file.c;
    Variation variation = {kind};
    bool is_found = false;
    for (int step = 0; !is_found && !search->result->outcome && step < vary_count_steps(kind);
         step++) {
        variation.step = step;
        is_found = changes_any(c, variation) && compute(search, variation) && is_usable(search);
    }
    if (is_found)
        measure_sensitivity(search, variation);
    if (search->result->outcome)
        return;
    bool has_check = is_found && may_use_check(search, kind);
    for (guint i = 0; i < c->tensors->len; i++) {
        OutputNotes *notes = tensor_file_entry(c, search->file.mapping, i).notes;
        if (!notes)
            continue;
        notes->state = is_found                            ? VARIED_READY
                       : changes_any(c, (Variation){kind}) ? VARIED_REFUSED
                                                           : VARIED_NEEDLESS;
        /* An integer that ties can decide, such as an index, may rightly be any of its values. */
        if (!dtype_info(case_tensor(c, i)->dtype)->is_float &&
            (kind == VALUES_EQUAL || notes->sensitivity > 1))
            notes->sensitivity = MAX(notes->sensitivity, MAX(notes->largest, notes->usual_largest));
        notes->check = (char)(has_check ? notes->check : CHECK_NONE);
    }
    varied_announce(search->fill->channel, NULL);
}

bool varied_fill(const VariedFill *fill, ValuesKind kind, Result *result)
{
    const Job *job = fill->job;
    const Case *c = &((const Plan *)job->plans->pdata[fill->plan])->data;
    size_t bytes = tensor_file_bytes(c);
    off_t offset = job_tensor_file_offset(job, varied_set(kind), fill->plan);
    char *own = pages_map(bytes, PROT_READ | PROT_WRITE, MAP_SHARED, job->tensor_file, offset);
    char *usual = pages_map(bytes, PROT_READ, MAP_PRIVATE, job->tensor_file,
                            job_tensor_file_offset(job, 0, fill->plan));
    g_auto(Result) failure = {0};
    if (own == MAP_FAILED || usual == MAP_FAILED)
        result_set(&failure, OUTCOME_ENVIRONMENT_ERROR, "cannot map the tensors: %s",
                   g_strerror(errno));
    else
        find_values(&(Search){fill, {c, own, offset}, usual, bytes, &failure}, kind);
    if (own != MAP_FAILED)
        munmap(own, bytes);
    if (usual != MAP_FAILED)
        munmap(usual, bytes);
    if (failure.outcome)
        result_copy(result, &failure);
    return !failure.outcome;
}
