#include "orchestrator/kinds/gpumode/gpumode.h"

#include "orchestrator/kinds/gpumode/candidate.h"
#include "orchestrator/report/report.h"

bool eval_problem_fit(const Task *base, EvalSettings *asked, GError **error)
{
    static const Score SCORES[] = {
        [RANKING_LAST] = SCORE_LAST, [RANKING_MEAN] = SCORE_MEAN, [RANKING_GEOM] = SCORE_GEOMEAN};
    const Problem *problem = task_problem(base);
    if (asked->mode == MODE_PROFILE)
        return error_set(error, "a GPU MODE problem cannot be profiled; use --mode benchmark");
    if (asked->runs || asked->budget_ms)
        return error_set(error, "a GPU MODE problem's evaluator decides how long it times; remove "
                                "--runs and --budget");
    if (asked->mode != MODE_TEST && !problem->benchmarks[0])
        return error_set(error, "%s: there is nothing to time; list `benchmarks`", problem->where);
    if (asked->score < 0)
        asked->score = (int)SCORES[problem->ranking];
    return true;
}

Task *eval_problem_candidate(const Task *base, const CandidateRequest *request,
                             const EvalSettings *asked, int trials, uint64_t seed)
{
    ProblemMode mode = asked->mode == MODE_TEST        ? PROBLEM_TEST
                       : asked->mode == MODE_BENCHMARK ? PROBLEM_BENCHMARK
                                                       : PROBLEM_LEADERBOARD;
    Task *task = problem_task(base, request->name, request->path, mode, trials, seed);
    task->command->submission->times_last_only = asked->score == SCORE_LAST;
    return task;
}
