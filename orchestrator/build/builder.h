/* What the two kinds of preparation share; for this directory alone. */
#pragma once

#include "orchestrator/build/prepare.h"

struct Builder {
    Pool *pool;
    BuilderConfig config;
    GHashTable *command_builds;      /* by Task */
    GHashTable *shared_tensor_files; /* by the baseline's SelectedTask */
};

typedef struct {
    Builder *builder;
    const SelectedTask *selected;
    char *log;
    Preparation *preparation;
    PrepareDone done;
    void *data;
} Request;

/* Hands the preparation to its callback, and frees the request. */
void request_finish(Request *request);

/* Fills the preparation's tensor file. `case_name`, which may be NULL, is the one that failed. */
typedef void (*GoldenDone)(const Result *result, const char *case_name, void *data);
void prepare_golden(const Request *request, GoldenDone done, void *data);

void prepare_shared_golden(const Request *request, GoldenDone done, void *data);
void shared_tensor_file_free(void *data);

void prepare_kernels(Request *request);
void prepare_command(Request *request);
void command_build_free(void *build);
