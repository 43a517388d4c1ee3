#include "orchestrator/problem/candidate.h"

Task *problem_task(const Task *problem, const char *name, GBytes *source, ProblemMode mode,
                   int trials, uint64_t seed)
{
    Submission *submission = g_new(Submission, 1);
    *submission = (Submission){.problem = g_rc_box_acquire(task_problem(problem)),
                               .source = g_bytes_ref(source),
                               .mode = mode,
                               .trials = trials,
                               .seed = g_int64_hash(&seed)};
    if (mode == PROBLEM_LEADERBOARD) {
        /* A generator of its own, seeded by the kernel: earlier secrets say nothing of this one. */
        g_autoptr(GRand) fresh = g_rand_new();
        submission->seed = g_rand_int(fresh);
    }
    Task *task = task_new(name, problem->directory);
    task_take_submission(task, submission);
    if (mode != PROBLEM_TEST && !submission->problem->benchmarks[0])
        task->error = g_strdup_printf("%s: there is nothing to time; list `benchmarks`",
                                      submission->problem->where);
    return task;
}
