/* What a golden job (runner/golden/job.c) needs to know beyond its plans and its tensor file. */
#pragma once

#include <stdint.h>

typedef enum {
    GOLDEN_C,      /* a shared object, which is the job's `golden_image` */
    GOLDEN_PYTHON, /* a fork of a Python server, reached through the job's `peer` */
    GOLDEN_FILES,  /* a .npy file for each compared tensor: its `want_file` */
    GOLDEN_KERNEL, /* a JOB_REFERENCE before each attempt; this job makes only the inputs */
} GoldenKind;

/* Minimum run time for caching a golden's output. Below it, recomputing is faster than reading the
 * cache. */
enum { GOLDEN_SLOW_MS = 250 };

typedef struct {
    GoldenKind kind;
    char *root;
    char *directory;     /* the task's, where the golden runs */
    char *identity;      /* text that changes with a Python golden's interpreter */
    char *cache;         /* the cache's directory */
    int64_t entry_bytes; /* the most that one entry of the cache may take */
    int64_t timeout_ms;
} GoldenJob;
