/* A GPU MODE problem, as its task.yml describes it, and a submission to it. */
#pragma once

#include "orchestrator/project/document.h"

enum { PROBLEM_MAX_BYTES = 64 << 20 };

typedef enum { PROBLEM_TEST, PROBLEM_BENCHMARK, PROBLEM_LEADERBOARD, PROBLEM_MODES } ProblemMode;
typedef enum { RANKING_LAST, RANKING_MEAN, RANKING_GEOM } Ranking;

/* Counted, since every submission shares it. */
typedef struct {
    char *where; /* file:line */
    bool is_cuda;
    GHashTable *files; /* GBytes by name. Read once, so no submission changes them for the next */
    char *submission_name;
    char *main;                      /* of Python */
    GStrv sources, flags, libraries; /* of CUDA; the last two as nvcc takes them */
    GStrv tests, benchmarks;         /* a line for each case, as the evaluator reads them */
    int64_t timeouts_ms[PROBLEM_MODES];
    Ranking ranking;
    char *seed; /* or NULL */
    int devices;
    bool is_multi_gpu;
    bool is_confirmed; /* the evaluator's passes are; see confirm.h */

    /* Set for `cordon eval`. */
    char *const *required, *const *forbidden; /* borrowed; each may be NULL */
    char *confined_python;                    /* the interpreter as the sandbox runs it, or NULL */

    /* What one submission's work spares the next. */
    GHashTable *built; /* by architectures: what `sources` gave, as a table like `files` */
    GHashTable *sound; /* a set of the controls that have passed */
} Problem;

typedef struct {
    Problem *problem;
    GBytes *source; /* NULL for a problem that has no submission of its own */
    ProblemMode mode;
    int trials;
    bool times_last_only; /* of the benchmarks, since no other counts */
    uint32_t seed;        /* of the trials after the first or, for a leaderboard, of everything */
} Submission;

/* Whether a manifest is a problem's rather than one of cordon's. */
bool problem_is_described_by(const Document *document);

/* A test of the problem's own submission. Mistakes are left in the document. */
Submission *problem_read(Document *document, const char *directory);
void submission_free(Submission *submission);

GHashTable *problem_files_new(void);

/* Takes the file's size from `room`. NULL, with the document failed, if it does not fit. */
GBytes *problem_read_file(Document *document, const Node *node, const char *path, int64_t *room);
