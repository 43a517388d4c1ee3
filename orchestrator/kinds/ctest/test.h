/* What a command task holds besides when it comes from CTest. ctest.c fills these in, and
 * run/ctest_rules.c acts on them. */
#pragma once

#include "base/json.h"

/* A build tree. Its tests share it, each with a reference. */
typedef struct {
    char *directory;             /* absolute */
    int list_timeout_ms;         /* for `ctest --show-only` */
    json_t *listing;             /* the latest */
    bool may_have_changed;       /* since then, a test has run that others follow */
    GHashTable *temporary_names; /* of the TMPDIR of each family of tests */
} CtestTree;

typedef struct {
    CtestTree *tree;
    char *name;      /* CTest's, which unlike the task's may repeat */
    size_t position; /* in the listing */
    bool will_fail;  /* it passes only if it fails */
    GStrv required_files;
    int timeout_after_match_ms; /* or 0 */
    bool has_followers;         /* through DEPENDS or a fixture */
    GPtrArray *cleanups;        /* Task, borrowed: of the fixtures that it sets up; or NULL */
    bool lacks_cleanup;         /* one of those fixtures has none */
    bool has_passed;            /* in its latest attempt */
} CtestTest;

void ctest_test_clear(CtestTest *test);
