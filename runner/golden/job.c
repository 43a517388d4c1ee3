/* The golden job: a process that fills a task's tensor file with its inputs and with the outputs
 * that its golden computes. It uses no device. */
#include "base/clock.h"
#include "golden/convert.h"
#include "golden/pages.h"
#include "golden/tensor_file.h"
#include "runner/golden/custom_check.h"
#include "runner/golden/idle.h"
#include "runner/golden/saved.h"
#include "runner/golden/tensors.h"
#include "runner/golden/varied.h"
#include "runner/modes.h"

#include <errno.h>
#include <sys/prctl.h>

/* One case's part of the tensor file, mapped twice. Writes to `shared` reach the file. Writes to
 * `scratch` stay in this process, so a golden can change its inputs without harm. */
typedef struct {
    const Case *c;
    off_t offset;
    char *shared, *scratch;
} Views;

static GoldenTensor in_tensor_file(const Views *views, const char *slot, bool kept)
{
    ptrdiff_t position = slot - views->shared;
    return (GoldenTensor){.data = (kept ? views->shared : views->scratch) + position,
                          .offset = views->offset + position,
                          .kept = kept};
}

static GoldenTensor view_tensor(const Views *views, guint index, bool is_for_outputs, int threads)
{
    const Tensor *tensor = case_tensor(views->c, index);
    TensorFileEntry entry = tensor_file_entry(views->c, views->shared, index);
    bool has_init = tensor->init.kind != INIT_POISON;
    if (is_for_outputs && entry.want) {
        if (has_init)
            convert_copy(entry.want, entry.initial, tensor_bytes(tensor), threads);
        GoldenTensor output = in_tensor_file(views, entry.want, true);
        output.required = tensor_count(tensor);
        return output;
    }
    return has_init ? in_tensor_file(views, entry.initial, !is_for_outputs)
                    : (GoldenTensor){.data = pages_new(tensor_bytes(tensor)), .offset = -1};
}

static bool call(Golden *golden, const Views *views, bool is_for_outputs, Result *result)
{
    const Job *job = golden->job;
    const GoldenOps *kind = golden_ops(job);
    guint count = views->c->tensors->len;
    g_autofree GoldenTensor *tensors = g_new(GoldenTensor, count);
    for (guint i = 0; i < count; i++)
        tensors[i] = view_tensor(views, i, is_for_outputs, job->threads);
    GoldenCall request = {views->c, job->golden_source, job->seed, job->threads, tensors};
    bool ok =
        (is_for_outputs ? kind->compute_golden : kind->generate_inputs)(golden, &request, result);
    for (guint i = 0; i < count; i++)
        if (tensors[i].offset < 0)
            g_free(tensors[i].data);
    return ok;
}

static bool compute_case(Golden *golden, const Views *views, const Variation *variation,
                         Result *result)
{
    for (guint i = 0; i < views->c->tensors->len; i++)
        if (case_tensor(views->c, i)->init.file)
            reads_add_file(golden->reads, case_tensor(views->c, i)->init.file);
    return tensors_initialise(golden->job, views->c, variation, views->shared, result) &&
           (!golden->has_inputs || call(golden, views, false, result)) &&
           (!case_compares_anything(views->c) || call(golden, views, true, result)) &&
           tensors_settle(golden->job, views->c, views->shared, result) &&
           (!golden->has_check || variation ||
            custom_check_try(golden, (CaseFile){views->c, views->shared, views->offset}, result));
}

/* NULL, with the result set, on failure. */
static char *map_tensor_file(const Job *job, off_t offset, size_t bytes, int flags, Result *result)
{
    char *tensor_file = pages_map(bytes, PROT_READ | PROT_WRITE, flags, job->tensor_file, offset);
    if (tensor_file != MAP_FAILED)
        return tensor_file;
    result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot map %zu MiB of tensors: %s", bytes >> 20,
               g_strerror(errno));
    return NULL;
}

/* `golden` is NULL if the outputs came from the cache, or if a reference kernel will add them. */
static bool fill_case(const Job *job, Golden *golden, const Case *c, char *tensor_file,
                      off_t offset, Result *result)
{
    size_t bytes = tensor_file_bytes(c);
    Views views = {c, offset, tensor_file + offset,
                   map_tensor_file(job, offset, bytes, MAP_PRIVATE | MAP_NORESERVE, result)};
    if (!views.scratch)
        return false;
    bool ok = job->golden.kind == GOLDEN_KERNEL
                  ? tensors_initialise(job, c, NULL, views.shared, result)
                  : (!golden || compute_case(golden, &views, NULL, result)) &&
                        tensors_review(job, c, views.shared, result);
    munmap(views.scratch, bytes);
    return ok;
}

static bool compute_varied(CaseFile file, int set, Variation variation, void *data, Result *result)
{
    Golden *golden = data;
    size_t bytes = tensor_file_bytes(file.c);
    Views views = {
        file.c, file.offset, file.mapping,
        map_tensor_file(golden->job, file.offset, bytes, MAP_PRIVATE | MAP_NORESERVE, result)};
    bool ok = views.scratch && compute_case(golden, &views, &variation, result);
    if (views.scratch)
        munmap(views.scratch, bytes);
    return ok;
}

/* With unseen inputs each set gets a random seed of its own, so that knowing one set does not help
 * a candidate to predict the next. */
static bool choose_seed(Job *job, uint64_t known, Result *result)
{
    job->seed = known;
    return !job->checks.unseen || getentropy(&job->seed, sizeof job->seed) == 0 ||
           result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no secret seed: %s", g_strerror(errno));
}

/* Refuses inputs that are the same for every seed, because a candidate could pass by remembering
 * the answers. */
static bool check_variety(const Job *job, const char *tensor_file, Result *result)
{
    size_t bytes = (size_t)job_tensor_file_offset(job, 1, 0);
    return memcmp(tensor_file, tensor_file + bytes,
                  bytes * (size_t)(checks_sets(&job->checks) - 1)) != 0 ||
           result_set(
               result, OUTCOME_TASK_ERROR,
               "%s: a leaderboard needs inputs that no candidate can know, and these are the "
               "same for every seed; draw them at random",
               job->golden_source);
}

static const Case *case_of(const Job *job, guint plan)
{
    return &((const Plan *)job->plans->pdata[plan])->data;
}

/* A failure is reported under the last case that was announced. */
static void announce_case(const Channel *channel, const Case *c)
{
    channel_send(channel, json_pack("{ss}", "case", c->name), NULL, 0);
}

/* Fills the plans from `first` to `end`, which are the ranks of one case. A rank may have nothing
 * to change, like the root of a broadcast, as long as another has. */
static bool fill_ranks(const Job *job, Golden *golden, char *tensor_file, int set, guint first,
                       guint end, Result *result)
{
    bool is_idle = job->golden.kind != GOLDEN_KERNEL;
    for (guint i = first; i < end; i++) {
        off_t offset = job_tensor_file_offset(job, set, i);
        if (!fill_case(job, golden, case_of(job, i), tensor_file, offset, result))
            return false;
        is_idle = is_idle && idle_is_wanted(case_of(job, i), tensor_file + offset);
    }
    return !is_idle || idle_refuse(case_of(job, first), result);
}

/* A mistake that concerns one case goes into the result's `cases`, and the others go on. */
static bool fill_set(const Channel *channel, const Job *job, char *tensor_file, Golden *golden,
                     int set, Result *result)
{
    for (guint first = 0, end = 0; first < job->plans->len; first = end) {
        const Case *c = case_of(job, first);
        while (end < job->plans->len && g_str_equal(c->name, case_of(job, end)->name))
            end++;
        announce_case(channel, c);
        g_auto(Result) own = {0};
        if (fill_ranks(job, golden, tensor_file, set, first, end, &own))
            continue;
        if (own.outcome != OUTCOME_TASK_ERROR || (golden && golden->has_ended) ||
            job->checks.is_candidate || checks_ordinary_sets(&job->checks) > 1) {
            result_copy(result, &own);
            return false;
        }
        result->cases = result->cases ? result->cases : json_object();
        json_object_set_new(result->cases, c->name, json_from_result(&own));
    }
    return true;
}

/* Adds the sets of --stress, for the cases whose ordinary set has been filled. */
static bool fill_varied_sets(const Channel *channel, Golden *golden, Result *result)
{
    const Job *job = golden->job;
    bool ok = true;
    for (guint i = 0; ok && i < job->plans->len; i++) {
        const Case *c = case_of(job, i);
        if (json_object_get(result->cases, c->name) || !case_compares_anything(c))
            continue;
        announce_case(channel, c);
        for (int kind = 0; ok && kind < VALUES_KIND_COUNT; kind++)
            ok = varied_fill(&(VariedFill){channel, job, i, golden, compute_varied, golden},
                             (ValuesKind)kind, result);
    }
    return ok;
}

/* Cordon tells the user of the first values that --stress has had to leave out. */
static void note_refusal(const Job *job, char *tensor_file, json_t *metrics)
{
    for (guint i = 0; i < job->plans->len; i++) {
        const Case *c = case_of(job, i);
        for (int kind = 0; case_compares_anything(c) && kind < VALUES_KIND_COUNT; kind++) {
            char *set = tensor_file + job_tensor_file_offset(job, varied_set((ValuesKind)kind), i);
            if (varied_state(c, set) != VARIED_REFUSED)
                continue;
            json_object_set_new(
                metrics, "left_out",
                json_sprintf("%s in case '%s'", vary_name((ValuesKind)kind), c->name));
            return;
        }
    }
}

static bool fill_cases(const Channel *channel, Job *job, char *tensor_file, Golden *golden,
                       Result *result)
{
    bool ok = true;
    uint64_t first_seed = job->seed;
    for (int set = 0; ok && set < checks_ordinary_sets(&job->checks); set++)
        ok = choose_seed(job, first_seed + (uint64_t)set, result) &&
             fill_set(channel, job, tensor_file, golden, set, result);
    job->seed = first_seed;
    ok = ok && (!golden || !job->checks.varies_values || fill_varied_sets(channel, golden, result));
    result->metrics = ok ? json_object() : NULL;
    if (ok && job->checks.varies_values)
        note_refusal(job, tensor_file, result->metrics);
    /* Cordon must know this to give the golden to the attempts. */
    if (ok && (golden ? golden->has_check : tensor_file_has_check(case_of(job, 0), tensor_file)))
        json_object_set_new(result->metrics, "has_check", json_true());
    return ok && (!job->checks.unseen || check_variety(job, tensor_file, result));
}

static bool fill_tensor_file(const Channel *channel, Job *job, Result *result)
{
    if (job->checks.is_private)
        prctl(PR_SET_DUMPABLE, 0);
    if (!choose_seed(job, job->seed, result))
        return false;
    if (chdir(job->golden.directory) != 0)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot enter %s: %s",
                          job->golden.directory, g_strerror(errno));
    /* It stays mapped until the process ends. */
    char *tensor_file = map_tensor_file(job, 0, job_tensor_file_bytes(job->plans, &job->checks),
                                        MAP_SHARED, result);
    if (!tensor_file)
        return false;
    pages_reserve(tensor_file, job_tensor_file_bytes(job->plans, &job->checks), job->threads);
    if (job->golden.kind == GOLDEN_KERNEL)
        return fill_cases(channel, job, tensor_file, NULL, result);
    const GoldenOps *kind = golden_ops(job);
    g_autoptr(GChecksum) key = saved_key_new(job);
    bool may_save = !job->checks.is_private && kind->identify && kind->identify(job, key);
    if (may_save && saved_load(job, key, tensor_file))
        return fill_cases(channel, job, tensor_file, NULL, result);

    int64_t started_ms = clock_now_ms();
    g_autoptr(Reads) reads = reads_new();
    Golden golden = {.job = job, .reads = reads};
    bool ok = (!kind->open || kind->open(&golden, result)) &&
              fill_cases(channel, job, tensor_file, &golden, result);
    bool will_save =
        ok && !result->cases && may_save && saved_is_worthwhile(job, clock_now_ms() - started_ms);
    if (kind->close)
        kind->close(&golden, will_save);
    if (will_save)
        saved_store(job, key, reads, tensor_file);
    return ok;
}

void golden_main(Channel *channel, const char *unused)
{
    g_auto(Job) job = {0};
    g_auto(Result) result = {0};
    if (!job_receive(channel, &job))
        return;
    if (fill_tensor_file(channel, &job, &result))
        result.outcome = OUTCOME_PASS;
    channel_send(channel, json_from_result(&result), NULL, 0);
}
