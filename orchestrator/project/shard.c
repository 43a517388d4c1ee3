#include "orchestrator/project/shard.h"

#include <string.h>

/* What any task costs besides its attempts, and a bound that keeps the sums from overflowing. */
enum { OVERHEAD_MS = 5, LONGEST_S = 30 * 24 * 3600 };

/* Tasks that must stay together, or a shard. Costs are whole numbers, which add up the same on
 * every machine. */
typedef struct {
    char *key;
    int64_t cost_ms;
    int shard;
} Share;

static void share_free(void *data)
{
    g_free(((Share *)data)->key);
    g_free(data);
}

static char *family_key(const Task *task)
{
    return task->family ? g_strconcat("family ", task->family, NULL)
                        : g_strconcat("task ", task->name, NULL);
}

static json_t *load(const char *path, const char *remedy, GError **error)
{
    json_error_t problem;
    g_autoptr(json_t) document = json_load_file(path, 0, &problem);
    if (json_is_array(json_object_get(document, "tasks")))
        return g_steal_pointer(&document);
    if (!document && problem.line < 0)
        error_set(error, "%s; %s", problem.text, remedy);
    else
        error_set(error, "%s:%d: %s; %s", path, document ? 1 : problem.line,
                  document ? "there is no list of `tasks`" : problem.text, remedy);
    return NULL;
}

/* -1 if the report does not say what the task takes. */
static int64_t reported_ms(const json_t *task)
{
    int64_t total_ms = -1;
    size_t i;
    const json_t *attempt;
    json_array_foreach (json_object_get(task, "attempts"), i, attempt)
        if (!json_get_text(attempt, "excuse") &&
            outcome_from_name(json_get_text(attempt, "outcome")) != OUTCOME_INTERRUPTED)
            total_ms = MAX(total_ms, 0) +
                       (int64_t)(CLAMP(json_get_real(attempt, "seconds"), 0, LONGEST_S) * 1000);
    return total_ms;
}

/* A malformed time is an error, because taking it for 0 would change the split in silence. */
static bool check_times(const json_t *task, const char *path, GError **error)
{
    const char *name = json_get_text(task, "name");
    size_t i;
    const json_t *attempt;
    json_array_foreach (json_object_get(task, "attempts"), i, attempt)
        if (!json_is_number(json_object_get(attempt, "seconds")))
            return error_set(error,
                             "%s: an attempt of '%s' has no number for `seconds`; write one "
                             "without quotes, as in the --json of a run",
                             path, name ? name : "");
    return true;
}

/* Milliseconds by name and then platform, where "" is any. The name "" has their mean. */
static json_t *read_durations(const char *path, GError **error)
{
    g_autoptr(json_t) report = load(path, "give --durations the --json of an earlier run", error);
    if (!report)
        return NULL;
    g_autoptr(json_t) durations = json_object();
    int64_t total_ms = 0, count = 0;
    size_t i;
    const json_t *task;
    json_array_foreach (json_object_get(report, "tasks"), i, task) {
        if (!check_times(task, path, error))
            return NULL;
        const char *name = json_get_text(task, "name");
        int64_t ms = reported_ms(task);
        if (!name || ms < 0)
            continue;
        if (!json_object_get(durations, name))
            json_object_set_new(durations, name, json_pack("{sI}", "", (json_int_t)ms));
        json_object_set_new(json_object_get(durations, name), json_get_text(task, "platform"),
                            json_integer(ms));
        total_ms += ms;
        count++;
    }
    json_object_set_new(durations, "", json_pack("{sI}", "", (json_int_t)total_ms / MAX(count, 1)));
    return g_steal_pointer(&durations);
}

/* The task's `skip_reason` is not used, because it can differ from host to host. */
static int64_t cost_ms(const SelectedTask *selected, const json_t *durations)
{
    if (!selected->task->error && task_exclusion(selected->task, selected->platform))
        return 0;
    const json_t *known = json_object_get(durations, selected->task->name);
    const char *platform = selected->platform->name;
    return OVERHEAD_MS + json_get_int(known ? known : json_object_get(durations, ""),
                                      json_object_get(known, platform) ? platform : "");
}

static int dearest_first(const void *a, const void *b)
{
    const Share *one = *(Share *const *)a, *other = *(Share *const *)b;
    return one->cost_ms != other->cost_ms ? (one->cost_ms < other->cost_ms ? 1 : -1)
                                          : strcmp(one->key, other->key);
}

static int idlest_first(const void *a, const void *b, void *unused)
{
    const Share *one = a, *other = b;
    return one->cost_ms != other->cost_ms ? (one->cost_ms < other->cost_ms ? -1 : 1)
                                          : one->shard - other->shard;
}

/* Assigns the families, longest first, each to the shard that has the least work so far. */
static void deal(GPtrArray *families, int count)
{
    g_autofree Share *shards = g_new0(Share, count);
    g_autoptr(GSequence) queue = g_sequence_new(NULL);
    for (int i = 0; i < count; i++) {
        shards[i].shard = i + 1;
        g_sequence_append(queue, &shards[i]);
    }
    g_ptr_array_sort(families, dearest_first);
    for (guint i = 0; i < families->len; i++) {
        Share *family = families->pdata[i];
        GSequenceIter *first = g_sequence_get_begin_iter(queue);
        Share *shard = g_sequence_get(first);
        family->shard = shard->shard;
        shard->cost_ms += MAX(family->cost_ms, 1);
        g_sequence_sort_changed(first, idlest_first, NULL);
    }
}

static void digest_text(GChecksum *digest, const char *text)
{
    g_checksum_update(digest, (const guchar *)text, (gssize)strlen(text) + 1);
}

static json_t *describe(const GPtrArray *selected_tasks, Share *const *family_of, int count,
                        uint64_t seed)
{
    g_autoptr(GChecksum) digest = g_checksum_new(G_CHECKSUM_SHA256);
    json_t *tasks = json_array();
    bool has_work = false;
    for (guint i = 0; i < selected_tasks->len; i++) {
        const SelectedTask *selected = selected_tasks->pdata[i];
        json_array_append_new(tasks, json_pack("[o s i]", json_text(selected->task->name),
                                               selected->platform->name, family_of[i]->shard));
        for (guint k = 0; k < selected->cases->len; k++)
            digest_text(digest, selected->cases->pdata[k]);
        has_work |= !selected->skip_reason;
    }
    g_autoptr(GString) rest = json_line(tasks);
    g_string_append_printf(rest, "%d %" G_GUINT64_FORMAT, count, seed);
    digest_text(digest, rest->str);
    return json_pack("{si ss sb so}", "count", count, "digest", g_checksum_get_string(digest),
                     "has_work", has_work, "tasks", tasks);
}

static json_t *make_split(const Selection *selection, uint64_t seed,
                          const GPtrArray *selected_tasks, GError **error)
{
    g_autoptr(json_t) durations =
        selection->durations ? read_durations(selection->durations, error) : json_object();
    if (!durations)
        return NULL;
    g_autoptr(GPtrArray) families = g_ptr_array_new_with_free_func(share_free);
    g_autoptr(GHashTable) by_key = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree Share **family_of = g_new(Share *, selected_tasks->len);
    for (guint i = 0; i < selected_tasks->len; i++) {
        const SelectedTask *selected = selected_tasks->pdata[i];
        g_autofree char *key = family_key(selected->task);
        Share *family = g_hash_table_lookup(by_key, key);
        if (!family) {
            g_ptr_array_add(families, family = g_new0(Share, 1));
            g_hash_table_insert(by_key, family->key = g_steal_pointer(&key), family);
        }
        family->cost_ms += cost_ms(selected, durations);
        family_of[i] = family;
    }
    int count = selection->shard ? selection->shard_count
                                 : CLAMP((int)families->len, 1, selection->shard_count);
    deal(families, count);
    return describe(selected_tasks, family_of, count, seed);
}

static char *row_key(const char *name, const char *platform)
{
    g_autofree char *valid = g_utf8_make_valid(name ? name : "", -1);
    return g_strconcat(valid, " on ", platform, NULL);
}

/* The keys of the families that have a task left, or NULL for all of them. */
static GHashTable *families_left(const json_t *split, const GPtrArray *selected_tasks)
{
    const json_t *left = json_object_get(split, "left");
    if (!left)
        return NULL;
    GHashTable *keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < selected_tasks->len; i++) {
        const Task *task = ((const SelectedTask *)selected_tasks->pdata[i])->task;
        g_autofree char *name = g_utf8_make_valid(task->name, -1);
        if (json_object_get(left, name))
            g_hash_table_add(keys, family_key(task));
    }
    return keys;
}

/* What a suite holds can depend on the GPU, which the host that made the split may have lacked. So
 * a test that the split does not name goes to a shard by its batch, on which all the jobs agree. */
static bool is_for_shard(const Task *task, const json_t *row, const json_t *split, int shard)
{
    if (row)
        return json_integer_value(json_array_get(row, 2)) == shard;
    guint count = (guint)MAX(json_get_int(split, "count"), 1);
    return (task->suite_name || task->is_suite) &&
           (int)(g_str_hash(task->batch ? task->batch : task->name) % count) + 1 == shard;
}

static bool keep_share(json_t *split, int shard, GPtrArray *selected_tasks, GError **error)
{
    g_autoptr(GHashTable) rows = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    size_t at;
    json_t *row;
    json_array_foreach (json_object_get(split, "tasks"), at, row)
        g_hash_table_insert(rows,
                            row_key(json_string_value(json_array_get(row, 0)),
                                    json_string_value(json_array_get(row, 1))),
                            row);
    g_autoptr(GHashTable) left = families_left(split, selected_tasks);
    /* Those that stay move to the front in their order, and the rest are freed in one go. */
    guint kept = 0;
    bool has_suite = false;
    for (guint i = 0; i < selected_tasks->len; i++) {
        SelectedTask *selected = selected_tasks->pdata[i];
        const Task *task = selected->task;
        g_autofree char *key = row_key(task->name, selected->platform->name);
        g_autofree char *family = family_key(task);
        row = g_hash_table_lookup(rows, key);
        g_hash_table_remove(rows, key);
        has_suite |= task->suite_name || task->is_suite;
        if (is_for_shard(task, row, split, shard) &&
            (!left || !row || g_hash_table_contains(left, family))) {
            selected_tasks->pdata[i] = selected_tasks->pdata[kept];
            selected_tasks->pdata[kept++] = selected;
        }
    }
    g_ptr_array_set_size(selected_tasks, (int)kept);
    g_autoptr(json_t) absent = json_array();
    GHashTableIter lost;
    g_hash_table_iter_init(&lost, rows);
    for (const char *key; g_hash_table_iter_next(&lost, (void **)&key, (void **)&row);) {
        if (json_integer_value(json_array_get(row, 2)) != shard)
            continue;
        if (!has_suite)
            return error_set(error,
                             "%s was submitted, but is not in the project here; leave the "
                             "project as it is until its jobs have run",
                             key);
        json_array_append(absent, row);
    }
    if (json_array_size(absent))
        json_object_set(split, "absent", absent);
    return true;
}

bool shard_apply(const Selection *selection, uint64_t seed, GPtrArray *selected_tasks,
                 json_t **split, GError **error)
{
    if (!selection->shard_count)
        return true;
    *split = selection->split ? load(selection->split, "`cordon submit` writes this file", error)
                              : make_split(selection, seed, selected_tasks, error);
    return *split &&
           (!selection->shard || keep_share(*split, selection->shard, selected_tasks, error));
}
