/* What a JOB_GOLDEN needs beyond its plans and its tensor file. */
#pragma once

#include <stdint.h>

typedef enum {
    GOLDEN_C,      /* the job's one image */
    GOLDEN_PYTHON, /* behind the job's `peer` */
    GOLDEN_FILES,  /* each compared tensor's `want_file` */
    GOLDEN_KERNEL, /* a JOB_REFERENCE ahead of each attempt; the golden job makes the inputs alone
                    */
} GoldenKind;

/* A golden that takes less is never cached. */
enum { GOLDEN_SLOW_MS = 250 };

typedef struct {
    GoldenKind kind;
    char *root;
    char *directory;     /* the task's, where the golden runs */
    char *identity;      /* text that changes with a Python golden's interpreter */
    char *cache;         /* the directory */
    int64_t entry_bytes; /* the most that one entry of the cache may take */
    int64_t timeout_ms;
} GoldenJob;
