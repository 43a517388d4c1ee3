/* Tasks from a CTest build tree, with the meanings that CTest gives their properties. */
#pragma once

#include "orchestrator/kinds/command/command.h"

/* A build tree. Its tests share it, each with a reference. */
typedef struct {
    char *directory;             /* absolute */
    int list_timeout_ms;         /* for `ctest --show-only` */
    json_t *listing;             /* the latest */
    bool may_have_changed;       /* since that listing, a test has run that may have built others'
                                    programs */
    GHashTable *temporary_names; /* of the TMPDIR of each family of tests */
} CtestTree;

/* A CTest test's own data. It begins with a CommandTask, so command_of works on it too. */
typedef struct {
    CommandTask command;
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

static inline CtestTest *ctest_of(const Task *task)
{
    return task->data;
}

extern const Kind CTEST_KIND;

/* import.c: returns Tasks in CTest's order. A property that is not honoured adds a warning. */
GPtrArray *ctest_import(const SuiteRequest *request, GError **error);

/* batching.c: turns the selected tests that can share a GoogleTest process into tasks of that kind.
 */
bool ctest_batch_gtests(const SuiteRequest *request, const GPtrArray *tasks, GError **error);

/* listing.c */

/* Has CTest list the tree. Returns a reference, or NULL. */
CtestTree *ctest_tree_new(const Settings *settings, GError **error);
void ctest_tree_unref(CtestTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(CtestTree, ctest_tree_unref)

/* Gives `argv` to a test whose program did not exist when it was listed, for which it may list the
 * tree again. Returns why it could not, or NULL. */
char *ctest_find_program(CtestTest *own);

/* custom.c */

/* The tree's limit for tests that have no TIMEOUT, or 0. */
int64_t ctest_default_timeout_ms(const char *directory);

/* Hooks are the commands of CTEST_CUSTOM_PRE_TEST and CTEST_CUSTOM_POST_TEST. This is the path of
 * the tree's file that may set them, or NULL. */
char *ctest_find_hooks_file(const char *directory);

/* Shell commands, after which CTest lists the hooks as tests and does not run them. They need an
 * empty TMPDIR, the tree in CORDON_CTEST_TREE and that file in CORDON_CTEST_CUSTOM. */
extern const char CTEST_HOOKS_SCRIPT[];

/* Makes the hooks in such a listing the set-up and the clean-up of all its other tests. */
void ctest_link_hooks(const char *directory, const json_t *tests, const json_t *properties);

/* values.c: what single properties mean. */

/* Whether CMake compiles this regular expression. One that it does not never matches there. */
bool ctest_pattern_is_valid(const char *pattern);

/* A PCRE pattern that matches where any of a list of CMake's regular expressions does. */
char *ctest_translate_patterns(char *const *patterns);

/* Applies one ENVIRONMENT_MODIFICATION to `settings`, which are as Spawn takes them. `base` holds
 * the settings of ENVIRONMENT alone. */
bool ctest_modify_environment(GStrv *settings, char *const *base, const char *modification);

/* Gives the task the GPUs that the groups need, and their CTEST_RESOURCE_GROUP_* variables. Returns
 * false if they need anything else. `groups` may be NULL. */
bool ctest_assign_resources(const json_t *groups, Task *task);

/* order.c: DEPENDS and fixtures. `properties` has an object for each task. */
void ctest_order_tasks(const GPtrArray *tasks, const json_t *properties);
