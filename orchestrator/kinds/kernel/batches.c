#include "orchestrator/kinds/kernel/batches.h"

#include "golden/tensor_file.h"
#include "orchestrator/kinds/kernel/kernel.h"

enum {
    /* So few cases stay one batch, however large, so that no golden runs while a device waits. */
    FEW_CASES = 16,
    BATCH_PLANS = 128,
    BATCH_BYTES = 32 << 20,
    /* A candidate needs new processes for each batch, and shares only a whole sweep's tensors. */
    CANDIDATE_BATCH_BYTES = 1 << 30,
    /* The most that a preparation keeps, and that an attempt holds besides. One batch may always be
     * held, and one case may always be a batch. */
    WINDOW_BYTES = 256 << 20,
};
G_STATIC_ASSERT((int)BATCH_PLANS <= (int)JOB_MAX_IMAGES);

Batches *batches_new(Builder *builder, const SelectedTask *selected, const GPtrArray *plans,
                     const char *log)
{
    guint ranks = (guint)selected->task->devices;
    bool is_candidate = selected->checks.is_candidate;
    guint most_plans = is_candidate ? G_MAXUINT : BATCH_PLANS;
    size_t most_bytes = is_candidate ? CANDIDATE_BATCH_BYTES : BATCH_BYTES;
    /* A profiler writes one report, of one process. */
    bool is_whole = selected->checks.is_profiled ||
                    (plans->len <= FEW_CASES * ranks && plans->len <= BATCH_PLANS);
    Batches *batches = g_new(Batches, 1);
    *batches = (Batches){builder, selected, g_strdup(log)};
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Batch));
    Batch *last = NULL;
    for (guint first = 0; first < plans->len; first += ranks) {
        size_t bytes = 0;
        for (guint i = first; i < first + ranks; i++)
            bytes += tensor_file_bytes(&((const Plan *)plans->pdata[i])->data) *
                     (size_t)checks_sets(&selected->checks);
        if (!last || (!is_whole && (last->plans->len + ranks > most_plans ||
                                    last->bytes + bytes > most_bytes))) {
            g_array_append_vals(all, &(Batch){batches, first, g_ptr_array_new(), 0, -1}, 1);
            last = &g_array_index(all, Batch, all->len - 1);
        }
        last->bytes += bytes;
        for (guint i = first; i < first + ranks; i++)
            g_ptr_array_add(last->plans, plans->pdata[i]);
    }
    batches->count = all->len;
    batches->all = (Batch *)g_array_free(all, FALSE);
    return batches;
}

Batches *batches_copy(const Batches *prepared, const char *log)
{
    g_assert(!prepared->pending && !prepared->has_failed);
    Batches *batches = g_new(Batches, 1);
    *batches = (Batches){
        prepared->builder, prepared->selected, log ? g_strconcat(log, ".golden", NULL) : NULL,
        g_memdup2(prepared->all, prepared->count * sizeof(Batch)), prepared->count};
    for (Batch *batch = batches->all; batch < batches->all + batches->count; batch++) {
        batch->owner = batches;
        g_ptr_array_ref(batch->plans);
        batch->case_name = NULL;
        batch->result = (Result){batch->result.outcome};
        batch->is_borrowed = batch->has_begun;
    }
    return batches;
}

static void drop(Batch *batch)
{
    if (!batch->is_borrowed)
        files_close(&batch->tensor_file);
}

void batches_free(Batches *batches)
{
    g_assert(!batches->pending);
    for (Batch *batch = batches->all; batch < batches->all + batches->count; batch++) {
        g_ptr_array_unref(batch->plans);
        drop(batch);
        result_clear(&batch->result);
        g_free(batch->case_name);
    }
    g_free(batches->all);
    g_free(batches->log);
    g_free(batches);
}

/* Returns the end of the batches that may be held along with the first, and their size. */
static guint find_window(const Batches *batches, guint first, size_t *bytes)
{
    guint end = first;
    for (*bytes = 0;
         end < batches->count && (end == first || *bytes + batches->all[end].bytes <= WINDOW_BYTES);
         end++)
        *bytes += batches->all[end].bytes;
    return end;
}

size_t batches_peak_bytes(const Batches *batches)
{
    size_t kept = 0, most = 0, bytes = 0;
    for (guint i = find_window(batches, 0, &kept); i < batches->count; i++) {
        find_window(batches, i, &bytes);
        most = MAX(most, bytes);
    }
    return kept + most;
}

static void on_filled(const Result *result, const char *case_name, void *data)
{
    Batch *batch = data;
    Batches *batches = batch->owner;
    result_copy(&batch->result, result);
    batch->case_name = g_strdup(case_name);
    batches->has_failed |= result->outcome != OUTCOME_PASS;
    batches->pending--;
    void (*wake)(void *) = batches->wake;
    batches->wake = NULL;
    if (wake)
        wake(batches->data);
}

static void fill(Batch *batch)
{
    Batches *batches = batch->owner;
    guint number = (guint)(batch - batches->all);
    g_autofree char *log = batches->log && number
                               ? g_strdup_printf("%s.batch%u", batches->log, number + 1)
                               : g_strdup(batches->log);
    batch->has_begun = true;
    batches->pending++;
    if (golden_is_shared(batches))
        golden_prepare_shared(batches->builder, batches->selected, log, &batch->tensor_file,
                              on_filled, batch);
    else
        golden_prepare(batches->builder, batches->selected, batch->plans, log, &batch->tensor_file,
                       on_filled, batch);
}

void batches_advance(Batches *batches, guint index)
{
    g_assert(index >= batches->wanted && !batches->wake);
    for (; batches->wanted < index; batches->wanted++)
        drop(&batches->all[batches->wanted]);
    guint end = find_window(batches, index, &(size_t){0});
    for (guint i = index; i < end && (i == index || !batches->has_failed); i++)
        if (!batches->all[i].has_begun)
            fill(&batches->all[i]);
}

void batches_wait(Batches *batches, void (*wake)(void *data), void *data)
{
    g_assert(batches->pending && !batches->wake);
    batches->wake = wake;
    batches->data = data;
}

GPtrArray *batch_slice(const Batch *batch, const GPtrArray *by_plan)
{
    if (!by_plan)
        return NULL;
    GPtrArray *slice = g_ptr_array_sized_new(batch->plans->len);
    for (guint i = 0; i < batch->plans->len; i++)
        g_ptr_array_add(slice, by_plan->pdata[batch->first_plan + i]);
    return slice;
}
