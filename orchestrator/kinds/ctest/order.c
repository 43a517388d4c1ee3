/* Orders CTest's tests by DEPENDS and by their fixtures. */
#include "orchestrator/kinds/ctest/ctest.h"

/* Maps each value of a property to the tasks that have it. */
static GHashTable *index_by(const GPtrArray *tasks, const json_t *properties, const char *key)
{
    GHashTable *index =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < tasks->len; i++) {
        const json_t *values = json_object_get(json_array_get(properties, i), key);
        for (size_t k = 0; k < (json_is_string(values) ? 1 : json_array_size(values)); k++) {
            const char *value =
                json_string_value(json_is_string(values) ? values : json_array_get(values, k));
            if (!value)
                continue;
            if (!g_hash_table_contains(index, value))
                g_hash_table_insert(index, (char *)value, g_ptr_array_new());
            g_ptr_array_add(g_hash_table_lookup(index, value), tasks->pdata[i]);
        }
    }
    return index;
}

static void add(GPtrArray **list, Task *task)
{
    if (!*list)
        *list = g_ptr_array_new();
    g_ptr_array_add(*list, task);
}

/* How a later task is linked to an earlier one: it only follows it; it needs it as a set-up; it
 * cleans up after that test; or it undoes that set-up. */
typedef enum { LINK_AFTER, LINK_SETUP, LINK_CLEANUP, LINK_UNDO } LinkKind;

/* Puts every task of `later` after every task of `earlier` that has the same value. */
static void link_all(GHashTable *earlier, GHashTable *later, LinkKind kind)
{
    GHashTableIter iterator;
    void *value = NULL, *list = NULL;
    for (g_hash_table_iter_init(&iterator, later);
         g_hash_table_iter_next(&iterator, &value, &list);) {
        const GPtrArray *firsts = g_hash_table_lookup(earlier, value), *seconds = list;
        for (guint i = 0; firsts && i < firsts->len * seconds->len; i++) {
            Task *first = firsts->pdata[i / seconds->len],
                 *second = seconds->pdata[i % seconds->len];
            add(&second->after, first);
            if (kind == LINK_SETUP)
                add(&second->needs, first);
            ctest_of(first)->has_followers = true;
            if (kind == LINK_UNDO)
                add(&ctest_of(first)->cleanups, second);
            if (kind == LINK_SETUP || kind == LINK_CLEANUP)
                add(kind == LINK_SETUP ? &first->serves : &second->serves,
                    kind == LINK_SETUP ? second : first);
        }
    }
}

static void mark_setups_without_cleanup(GHashTable *setups, GHashTable *cleanups)
{
    g_autoptr(GList) fixtures = g_hash_table_get_keys(setups);
    for (const GList *link = fixtures; link; link = link->next) {
        const GPtrArray *tasks = g_hash_table_lookup(setups, link->data);
        for (guint i = 0; !g_hash_table_contains(cleanups, link->data) && i < tasks->len; i++)
            ctest_of(tasks->pdata[i])->lacks_cleanup = true;
    }
}

static Task *find_head(GHashTable *heads, Task *task)
{
    Task *head = task;
    for (Task *next; (next = g_hash_table_lookup(heads, head));)
        head = next;
    if (head != task)
        g_hash_table_insert(heads, task, head);
    return head;
}

/* Tasks that are linked, however remotely, are one family. */
static void name_families(const GPtrArray *tasks)
{
    g_autoptr(GHashTable) heads = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i];
        for (guint k = 0; task->after && k < task->after->len; k++) {
            Task *own = find_head(heads, task), *other = find_head(heads, task->after->pdata[k]);
            if (own != other)
                g_hash_table_insert(heads, own, other);
        }
    }
    for (guint i = 0; i < tasks->len; i++) {
        Task *task = tasks->pdata[i], *head = find_head(heads, task);
        if (head != task && !head->family)
            head->family = g_strdup(head->name);
        if (head != task)
            task->family = g_strdup(head->name);
    }
}

/* A task on a cycle fails, and no longer waits. `states` holds 1 for the tasks on the path, and 2
 * for those that are done. */
static void break_cycles(Task *task, GHashTable *states)
{
    if (g_hash_table_contains(states, task))
        return;
    g_hash_table_insert(states, task, GINT_TO_POINTER(1));
    for (guint i = 0; task->after && i < task->after->len; i++) {
        Task *first = task->after->pdata[i];
        if (g_hash_table_lookup(states, first) == GINT_TO_POINTER(1) && !task->error)
            task->error = g_strdup_printf(
                "%s: it and '%s' wait for each other; check DEPENDS and the fixtures",
                command_of(task)->where, first->name);
        break_cycles(first, states);
    }
    g_hash_table_insert(states, task, GINT_TO_POINTER(2));
}

void ctest_order_tasks(const GPtrArray *tasks, const json_t *properties)
{
    g_autoptr(GHashTable) names = index_by(tasks, properties, "NAME");
    g_autoptr(GHashTable) depends = index_by(tasks, properties, "DEPENDS");
    g_autoptr(GHashTable) setups = index_by(tasks, properties, "FIXTURES_SETUP");
    g_autoptr(GHashTable) users = index_by(tasks, properties, "FIXTURES_REQUIRED");
    g_autoptr(GHashTable) cleanups = index_by(tasks, properties, "FIXTURES_CLEANUP");
    link_all(names, depends, LINK_AFTER);
    link_all(setups, users, LINK_SETUP);
    link_all(users, cleanups, LINK_CLEANUP);
    link_all(setups, cleanups, LINK_UNDO);
    mark_setups_without_cleanup(setups, cleanups);
    name_families(tasks);
    g_autoptr(GHashTable) states = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < tasks->len; i++)
        break_cycles(tasks->pdata[i], states);
}
