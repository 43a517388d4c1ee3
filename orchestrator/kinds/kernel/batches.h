/* Bounds the memory of a sweep. Its cases are cut into batches, each with a tensor file and a
 * golden job of its own, so the goldens also run on several CPUs. The preparation fills the first
 * batches and keeps them for every attempt. An attempt fills any others itself, a few ahead of the
 * one that it is running, and drops each when it has run. A task with few cases is one batch. */
#pragma once

#include "orchestrator/kinds/prepare.h"
#include "orchestrator/project/selection.h"
#include "runner/format/job.h"

/* Cases that follow one another, with all their ranks. A golden job that passes may still have
 * failed for some of them, which its result lists in `cases`. */
typedef struct {
    struct Batches *owner;
    guint first_plan; /* its position among the plans of the selected cases */
    GPtrArray *plans;
    size_t bytes;
    Fd tensor_file;
    bool has_begun;
    bool is_borrowed; /* the tensor file is the preparation's */
    Result result;    /* of its golden job; OUTCOME_NONE until that has ended */
    char *case_name;  /* for which the golden failed, or NULL */
} Batch;

/* A preparation's batches, or an attempt's copy of them. */
typedef struct Batches {
    Builder *builder;
    const SelectedTask *selected;
    char *log;
    Batch *all;
    guint count;
    guint pending;            /* golden jobs that have not ended */
    guint wanted;             /* the first batch that has not been dropped */
    bool has_failed;          /* a golden job has, so no more are begun */
    void (*wake)(void *data); /* called once, when the next golden job ends */
    void *data;
} Batches;

/* `case_name` is the case for which the golden failed, or NULL. */
typedef void (*GoldenDone)(const Result *result, const char *case_name, void *data);

/* `builder` and `log` may be NULL if no batch will be filled. */
Batches *batches_new(Builder *builder, const SelectedTask *selected, const GPtrArray *plans,
                     const char *log);

/* Returns an attempt's own copy, which borrows the tensor files that are filled already. */
Batches *batches_copy(const Batches *prepared, const char *log);

/* No golden job may be pending. */
void batches_free(Batches *batches);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Batches, batches_free)

/* The most memory that the preparation and one attempt hold at a time. */
size_t batches_peak_bytes(const Batches *batches);

/* Drops the batches before this one, and begins to fill it and as many after it as may be held. */
void batches_advance(Batches *batches, guint index);

/* Calls `wake` when a golden job next ends. One must be pending. */
void batches_wait(Batches *batches, void (*wake)(void *data), void *data);

/* Returns the batch's part of an array that has an entry for each selected plan, or NULL if the
 * array is. */
GPtrArray *batch_slice(const Batch *batch, const GPtrArray *by_plan);
