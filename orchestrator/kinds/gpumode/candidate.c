#include "orchestrator/kinds/gpumode/candidate.h"

static GBytes *read_source(Document *document, const Problem *problem, const char *path)
{
    int64_t room = PROBLEM_MAX_BYTES;
    if (!g_file_test(path, G_FILE_TEST_IS_DIR))
        return problem_read_file(document, NULL, path, &room);
    g_autofree char *source = g_build_filename(path, problem->submission_name, NULL);
    g_autofree char *manifest = g_build_filename(path, "task.yaml", NULL);
    if (g_file_test(manifest, G_FILE_TEST_EXISTS))
        document_fail(document, NULL,
                      "a submission to a problem is one file; remove its task.yaml, or `launch`, "
                      "`call`, `link` and `defines`");
    return problem_read_file(document, NULL, source, &room);
}

Task *problem_task(const Task *base, const char *name, const char *path, ProblemMode mode,
                   int trials, uint64_t seed)
{
    g_autoptr(Document) document = document_new(name);
    Submission *submission = g_new(Submission, 1);
    *submission = (Submission){.problem = g_rc_box_acquire(task_problem(base)),
                               .source = read_source(document, task_problem(base), path),
                               .mode = mode,
                               .trials = trials,
                               .seed = (uint32_t)(seed >> 32 ^ seed)};
    if (mode == PROBLEM_LEADERBOARD) {
        /* A generator of its own, seeded by the kernel: earlier secrets say nothing of this one. */
        g_autoptr(GRand) fresh = g_rand_new();
        submission->seed = g_rand_int(fresh);
    }
    Task *task = task_new(name, base->directory);
    task_take_submission(task, submission);
    task->error = g_strdup(document->error);
    return task;
}
