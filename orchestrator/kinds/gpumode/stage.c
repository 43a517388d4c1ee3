#include "orchestrator/kinds/gpumode/stage.h"

#include "orchestrator/kinds/gpumode/workspace.h"

enum {
    /* Evaluators add to a case's seed and pair it with POPCORN_SEED, which must fit 63 bits. */
    CASE_SEEDS = 1 << 24,
    /* GPU MODE compiles a submission's extensions beforehand, in up to this time. */
    COMPILE_MS = 120 * 1000,
};

/* Some evaluators ignore POPCORN_SEED, so fresh inputs need a fresh seed in the case itself. */
static char *reseed(const GRegex *seed, const char *line, GRand *random)
{
    g_autofree char *fresh = g_strdup_printf("%d", g_rand_int_range(random, 1, CASE_SEEDS));
    return g_regex_replace_literal(seed, line, -1, 0, fresh, 0, NULL);
}

static Stage *stage_new(const Submission *submission, ProblemMode mode, GRand *random)
{
    const Problem *problem = submission->problem;
    bool is_secret = submission->mode == PROBLEM_LEADERBOARD;
    char **published = mode == PROBLEM_TEST ? problem->tests : problem->benchmarks;
    if (mode != PROBLEM_TEST && submission->times_last_only)
        published += g_strv_length(published) - 1;
    guint size = g_strv_length(published);
    guint count = size * (mode == PROBLEM_TEST ? (guint)submission->trials : 1);
    Stage *stage = g_new(Stage, 1);
    *stage = (Stage){mode,
                     g_new0(char *, count + 1),
                     published,
                     size,
                     problem->timeouts_ms[mode],
                     is_secret ? g_strdup_printf("%d", g_rand_int_range(random, 1, G_MAXINT32))
                               : g_strdup(problem->seed)};
    g_autoptr(GRegex) seed = g_regex_new("(^|; )seed: \\K\\d+(?=;|$)", 0, 0, NULL);
    for (guint i = 0; i < count; i++)
        stage->lines[i] = is_secret || i >= size ? reseed(seed, published[i % size], random)
                                                 : g_strdup(published[i]);
    return stage;
}

GPtrArray *stages_new(const Submission *submission, int64_t timeout_ms)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(submission->seed);
    GPtrArray *stages = g_ptr_array_new_with_free_func((GDestroyNotify)stage_free);
    if (submission->mode == PROBLEM_LEADERBOARD)
        g_ptr_array_add(stages, stage_new(submission, PROBLEM_TEST, random));
    g_ptr_array_add(stages, stage_new(submission, submission->mode, random));
    for (guint i = 0; timeout_ms && i < stages->len; i++)
        ((Stage *)stages->pdata[i])->timeout_ms = timeout_ms;
    if (file_mentions(submission->source, USES_EXTENSIONS))
        ((Stage *)stages->pdata[0])->timeout_ms += COMPILE_MS;
    return stages;
}

Stage *stage_narrow(const Stage *stage, guint line)
{
    Stage *narrow = g_new(Stage, 1);
    *narrow = (Stage){stage->mode,
                      g_strdupv((char *[]){stage->lines[line], NULL}),
                      stage->published + line % stage->trial_size,
                      1,
                      stage->timeout_ms,
                      g_strdup(stage->seed)};
    return narrow;
}

void stage_free(Stage *stage)
{
    g_strfreev(stage->lines);
    g_free(stage->seed);
    g_free(stage);
}

const char *stage_mode_name(const Stage *stage)
{
    static const char *const NAMES[] = {"test", "benchmark", "leaderboard"};
    return NAMES[stage->mode];
}

const char *stage_topic(const Stage *stage)
{
    return stage->mode == PROBLEM_TEST ? "test" : "benchmark";
}
