#include "orchestrator/health/search.h"

/* The stages of the search. Each takes the best `leaders` shapes found so far. A stage that is past
 * `until_ms` ends after its first step. Only the best shapes in bursts are sustained: power limits
 * a sustained rate, and those are the shapes that waste the least of it. */
static const struct {
    SearchStep step;
    guint leaders;
    int64_t until_ms;
} STAGES[] = {
    {SEARCH_SCOUT, 0, 12000},   {SEARCH_SCOUT, 8, 14000},   {SEARCH_SCOUT, 6, 16000},
    {SEARCH_SCOUT, 4, 18000},   {SEARCH_BURST, 10, 28000},  {SEARCH_WARM_UP, 1, 32000},
    {SEARCH_SUSTAIN, 7, 44000}, {SEARCH_SUSTAIN, 3, 52000}, {SEARCH_DONE},
};

struct ShapeSearch {
    const ShapeChoice *choice;
    DeviceScale scale;
    GPtrArray *candidates;
    GHashTable *names;
    int stage;
    GPtrArray *queue; /* the candidates of this stage */
    guint position;
    int64_t owed_ms; /* time spent on the user's own shapes, which is not counted */
    int counts[2];
};

/* Queues the shapes that have not been seen before, and frees the array. */
static void enqueue_new(ShapeSearch *search, GArray *shapes)
{
    for (guint i = 0; i < shapes->len; i++) {
        Candidate candidate = {g_array_index(shapes, Matmul, i)};
        if (!g_hash_table_add(search->names, matmul_shape_name(&candidate.matmul)))
            continue;
        Candidate *kept = g_memdup2(&candidate, sizeof candidate);
        g_ptr_array_add(search->candidates, kept);
        g_ptr_array_add(search->queue, kept);
    }
    g_array_unref(shapes);
}

ShapeSearch *shape_search_new(const ShapeChoice *choice, DeviceScale scale, Precision precision)
{
    ShapeSearch *search = g_new(ShapeSearch, 1);
    *search = (ShapeSearch){choice, scale, g_ptr_array_new_with_free_func(g_free),
                            g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                            .queue = g_ptr_array_new()};
    enqueue_new(search, shapes_to_start_from(choice, scale, precision));
    return search;
}

void shape_search_free(ShapeSearch *search)
{
    g_ptr_array_unref(search->queue);
    g_hash_table_unref(search->names);
    g_ptr_array_unref(search->candidates);
    g_free(search);
}

static int falling(double a, double b)
{
    return (a < b) - (a > b);
}

/* Orders the best first. A shape that has had a more exact measurement comes before any that has
 * not. */
static int by_burst(const void *a, const void *b)
{
    const Candidate *first = *(Candidate *const *)a, *second = *(Candidate *const *)b;
    int order = falling(first->burst, second->burst);
    return order ? order : falling(first->scouted, second->scouted);
}

static int by_sustained(const void *a, const void *b)
{
    const Candidate *first = *(Candidate *const *)a, *second = *(Candidate *const *)b;
    int order = falling(first->sustained_steps, second->sustained_steps);
    order = order ? order : falling(first->sustained, second->sustained);
    return order ? order : by_burst(a, b);
}

/* Limits the finalists to two with the same output. Otherwise shapes that differ only in k, or by a
 * transpose, would take all the places. */
static bool has_enough_like(const GPtrArray *finalists, const Matmul *matmul)
{
    int alike = 0;
    for (guint i = 0; i < finalists->len; i++) {
        const Matmul *other = &((const Candidate *)finalists->pdata[i])->matmul;
        alike += MIN(other->m, other->n) == MIN(matmul->m, matmul->n) &&
                 MAX(other->m, other->n) == MAX(matmul->m, matmul->n);
    }
    return alike >= 2;
}

static void begin_stage(ShapeSearch *search)
{
    SearchStep step = STAGES[++search->stage].step;
    search->position = 0;
    g_ptr_array_set_size(search->queue, 0);
    g_ptr_array_sort(search->candidates, by_sustained);
    guint leaders = STAGES[search->stage].leaders, known = search->candidates->len;
    bool sustains = step == SEARCH_WARM_UP || step == SEARCH_SUSTAIN;
    for (guint i = 0; leaders && i < known; i++) {
        Candidate *leader = search->candidates->pdata[i];
        if (!leader->scouted || (sustains && (!leader->burst || search->counts[true] == 1)))
            break;
        if (step == SEARCH_BURST && has_enough_like(search->queue, &leader->matmul))
            continue;
        leaders--;
        if (step == SEARCH_SCOUT)
            enqueue_new(search, shapes_around(search->choice, search->scale, &leader->matmul));
        else
            g_ptr_array_add(search->queue, leader);
    }
}

SearchStep shape_search_next(ShapeSearch *search, int64_t elapsed_ms, const Candidate **candidate)
{
    const ShapeChoice *choice = search->choice;
    if (search->stage == 0 && shapes_are_chosen(choice))
        search->owed_ms = elapsed_ms;
    for (; STAGES[search->stage].step != SEARCH_DONE; begin_stage(search)) {
        bool is_late = elapsed_ms - search->owed_ms >= STAGES[search->stage].until_ms;
        if (search->position < search->queue->len && !(is_late && search->position)) {
            *candidate = search->queue->pdata[search->position];
            break;
        }
    }
    return STAGES[search->stage].step;
}

void shape_search_record(ShapeSearch *search, double rate, int algorithm)
{
    Candidate *candidate = search->queue->pdata[search->position++];
    SearchStep step = STAGES[search->stage].step;
    candidate->algorithm = algorithm;
    if (step == SEARCH_SCOUT) {
        candidate->scouted = rate;
        search->counts[rate > 0]++;
    } else if (step == SEARCH_BURST) {
        candidate->burst = rate;
    } else if (step == SEARCH_SUSTAIN) {
        candidate->sustained += (rate - candidate->sustained) / ++candidate->sustained_steps;
    }
}

static const Candidate *find_best(const ShapeSearch *search, GCompareFunc order)
{
    const Candidate *best = NULL;
    for (guint i = 0; i < search->candidates->len; i++)
        if (!best || order(&search->candidates->pdata[i], &best) < 0)
            best = search->candidates->pdata[i];
    return best && best->scouted ? best : NULL;
}

const Candidate *shape_search_best_burst(const ShapeSearch *search)
{
    return find_best(search, by_burst);
}

const Candidate *shape_search_best_sustained(const ShapeSearch *search)
{
    return find_best(search, by_sustained);
}

int shape_search_count(const ShapeSearch *search, bool have_run)
{
    return search->counts[have_run];
}
