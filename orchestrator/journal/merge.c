#include "orchestrator/journal/merge.h"

#include "orchestrator/journal/combine.h"

#include <string.h>

void merge_mark_shard(Journal *journal, const json_t *split, int shard, bool is_narrowed,
                      const char *jobs)
{
    /* Slurm's name for a node is the one that people can use, and need not be its host name. */
    const char *node = g_getenv("SLURMD_NODENAME");
    json_t *fields =
        json_pack("{si si so sI sb ss?}", "format", JOURNAL_FORMAT, "shard", shard, "host",
                  json_text(node ? node : g_get_host_name()), "unix_ms",
                  (json_int_t)(g_get_real_time() / 1000), "narrowed", is_narrowed, "jobs", jobs);
    json_object_update_missing(fields, (json_t *)split);
    json_object_del(fields, "left");
    journal_write(journal, "shard", fields);
}

static bool differ_in(const json_t *one, const json_t *other, const char *key)
{
    return json_get_text(one, key) && json_get_text(other, key) &&
           !g_str_equal(json_get_text(one, key), json_get_text(other, key));
}

char *merge_compare_origins(const json_t *one, const json_t *other)
{
    if (differ_in(one, other, "commit"))
        return g_strdup_printf("the commits are " SHORT_ID " and " SHORT_ID,
                               json_get_text(one, "commit"), json_get_text(other, "commit"));
    return differ_in(one, other, "sources") ? g_strdup("the tasks' sources differ") : NULL;
}

/* The shards of one selection, which all have the same digest; or one run that is not a shard. */
typedef struct {
    const char *directory; /* of its first run, for messages */
    int count;
    bool *is_present, *is_narrowed; /* by shard */
    const Record *model;            /* one of its runs, preferably one that names its commit */
} Split;

/* Where a task of the merged record comes from, and its number there. */
typedef struct {
    const Split *split;
    int shard;
    guint number;
    bool was_reached;
} Place;

/* The state of one call to merge_read. */
typedef struct {
    Record *merged;
    GArray *parts;      /* Part */
    GHashTable *read;   /* directories */
    GHashTable *splits; /* Split, by digest or directory */
    GPtrArray *order;   /* the same, borrowed */
    GHashTable *places; /* Place, by task and platform */
    GPtrArray *unread;  /* the error of each named directory that cannot be read */
} Merger;

static void part_clear(void *data)
{
    Part *part = data;
    record_free(part->record);
    g_free(part->place);
}

static void split_free(void *data)
{
    Split *split = data;
    g_free(split->is_present);
    g_free(split->is_narrowed);
    g_free(split);
}

static void merger_clear(Merger *merger)
{
    g_clear_pointer(&merger->merged, record_free);
    g_array_unref(merger->parts);
    g_hash_table_unref(merger->read);
    g_hash_table_unref(merger->splits);
    g_ptr_array_unref(merger->order);
    g_hash_table_unref(merger->places);
    g_ptr_array_unref(merger->unread);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Merger, merger_clear)

static bool read_run(Merger *merger, const char *given, GError **error);

/* Reads the runs of a submission's jobs. One that cannot be read is not an error, because its tasks
 * are then reported as not run. */
static void read_jobs(Merger *merger, const Record *submission, const char *jobs)
{
    g_autofree char *path = g_build_filename(submission->directory, jobs, NULL);
    g_autoptr(GDir) directory = g_dir_open(path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));) {
        g_autofree char *run = g_build_filename(path, name, NULL);
        g_autoptr(GError) error = NULL;
        if (g_file_test(run, G_FILE_TEST_IS_DIR) && !read_run(merger, run, &error))
            combine_note(merger->merged, "The results of one job were left out: %s.",
                         error->message);
    }
}

static bool read_run(Merger *merger, const char *given, GError **error)
{
    g_autofree char *directory = g_canonicalize_filename(given, NULL);
    if (!g_hash_table_add(merger->read, g_strdup(directory)))
        return true;
    Record *record = journal_read(directory, error);
    if (!record)
        return false;
    const char *host = json_get_text(record->shard, "host");
    Part part = {record, host ? g_strdup(host) : g_filename_display_basename(directory)};
    g_strdelimit(part.place, ",", '_');
    g_array_append_val(merger->parts, part);
    if (json_get_text(record->shard, "jobs"))
        read_jobs(merger, record, json_get_text(record->shard, "jobs"));
    return true;
}

/* The Unix time at which the run first started, or 0 if that is not known. A resume writes another
 * `shard` event, so that event's offset in the journal is subtracted. */
static int64_t start_ms(const Part *part)
{
    return json_get_int(part->record->shard, "unix_ms") - json_get_int(part->record->shard, "ms");
}

static int earliest_first(const void *a, const void *b)
{
    return (start_ms(a) > start_ms(b)) - (start_ms(a) < start_ms(b));
}

/* Adds the task as not run if it is new. NULL if it belongs to another split. */
static Place *find_place(Merger *merger, const Split *split, const char *name, const char *platform,
                         int shard, GError **error)
{
    g_autofree char *key = g_strconcat(platform, " ", name, NULL);
    Place *place = g_hash_table_lookup(merger->places, key);
    if (place && place->split != split) {
        error_set(error,
                  "%s and %s both have %s on %s, but are not shards of one run; give every shard "
                  "the same tasks, cases, --seed, --durations and N, or report on them separately",
                  place->split->directory, split->directory, name, platform);
        return NULL;
    }
    if (place)
        return place;
    place = g_new(Place, 1);
    *place = (Place){split, shard, merger->merged->tasks->len};
    g_hash_table_insert(merger->places, g_steal_pointer(&key), place);
    g_autoptr(json_t) event =
        json_pack("{ss ss ss}", "event", "task", "name", name, "platform", platform);
    record_apply(merger->merged, event);
    return place;
}

static bool damaged(const Record *record, GError **error)
{
    return error_set(error,
                     "the `shard` line of the journal in %s is damaged; run that shard again",
                     record->directory);
}

static Split *find_split(Merger *merger, const Record *record, GError **error)
{
    enum { MAX_SHARDS = 10000 }; /* as for --shard; the missing ones are all named */
    const char *digest = json_get_text(record->shard, "digest");
    Split *split = g_hash_table_lookup(merger->splits, digest ? digest : record->directory);
    if (split)
        return split;
    split = g_new(Split, 1);
    int count = (int)CLAMP(json_get_int(record->shard, "count"), 0, MAX_SHARDS);
    *split =
        (Split){record->directory, count, g_new0(bool, count + 1), g_new0(bool, count + 1), record};
    g_hash_table_insert(merger->splits, (void *)(digest ? digest : record->directory), split);
    g_ptr_array_add(merger->order, split);
    size_t i;
    json_t *row;
    json_array_foreach (json_object_get(record->shard, "tasks"), i, row) {
        const char *name = NULL, *platform = NULL;
        int shard = 0;
        bool is_sound = json_unpack(row, "[ssi]", &name, &platform, &shard) == 0 && shard >= 1 &&
                        shard <= count;
        if (!(is_sound || damaged(record, error)) ||
            !find_place(merger, split, name, platform, shard, error))
            return NULL;
    }
    return split;
}

/* Copies a run's notes. A shard's are prefixed with its host; a submission's apply to all
 * shards. */
static void add_notes(Record *merged, const Part *part)
{
    const Record *record = part->record;
    bool is_submission = json_get_text(record->shard, "jobs");
    /* The last note of an unfinished run suggests --resume, which does not apply to a merge. */
    for (guint i = 0; i + !record->is_finished < record->notes->len; i++)
        combine_note(merged, "%s%s%s", is_submission ? "" : part->place, is_submission ? "" : ": ",
                     (const char *)record->notes->pdata[i]);
    if (!record->is_finished && (is_submission || record->counts[VERDICT_NOT_RUN]))
        combine_note(merged,
                     "The journal in %s has no end: that run was killed, or is still going.",
                     record->directory);
    if (is_submission)
        merged->signal = record->signal;
}

static bool check_origin(Split *split, const Record *record, GError **error)
{
    g_autofree char *difference = merge_compare_origins(split->model->shard, record->shard);
    if (difference)
        return error_set(error,
                         "%s and %s are shards of different versions of the project: %s; run every "
                         "shard at one commit",
                         split->model->directory, record->directory, difference);
    split->model = json_get_text(record->shard, "commit") ? record : split->model;
    return true;
}

static bool add_part(Merger *merger, const Part *part, GError **error)
{
    const Record *record = part->record;
    Split *split = find_split(merger, record, error);
    if (!split || !check_origin(split, record, error))
        return false;
    int64_t shard = json_get_int(record->shard, "shard");
    if (shard < 0 || shard > split->count)
        return damaged(record, error);
    g_autofree guint *rows = g_new(guint, record->tasks->len);
    for (guint i = 0; i < record->tasks->len; i++) {
        const TaskRecord *task = record->tasks->pdata[i];
        Place *place = find_place(merger, split, task->name, task->platform, (int)shard, error);
        if (!place)
            return false;
        place->was_reached = true;
        rows[i] = place->number;
    }
    /* These end with no verdict, and so are dropped. */
    size_t at;
    json_t *row;
    json_array_foreach (json_object_get(record->shard, "absent"), at, row) {
        const char *name = NULL, *platform = NULL;
        if (json_unpack(row, "[ss]", &name, &platform) != 0)
            return damaged(record, error);
        Place *place = find_place(merger, split, name, platform, (int)shard, error);
        if (!place)
            return false;
        place->was_reached = true;
    }
    bool lists_all = record->arguments && record->tasks->len >= record->planned;
    split->is_present[shard] = true;
    split->is_narrowed[shard] |= lists_all && json_get_bool(record->shard, "narrowed");
    if (!record->shard && !lists_all)
        merger->merged->planned += record->planned - record->tasks->len;
    add_notes(merger->merged, part);
    combine(merger->merged, part, rows);
    return true;
}

/* Adds a note that names the missing shards. Returns whether there are any. */
static bool name_missing_shards(const Merger *merger, const Split *split)
{
    g_autoptr(GString) list = g_string_new(NULL);
    for (int shard = 1; shard <= split->count; shard++)
        if (!split->is_present[shard])
            g_string_append_printf(list, "%s%d/%d", list->len ? ", " : "", shard, split->count);
    if (list->len)
        combine_note(merger->merged, "Missing from the run that %s belongs to: shard %s.",
                     split->directory, list->str);
    return list->len;
}

/* Tasks that a narrowed run chose to leave out are not part of the result. */
static void drop_unselected(Record *merged)
{
    g_autofree int *numbers = g_new(int, merged->tasks->len);
    guint kept = 0;
    for (guint i = 0; i < merged->tasks->len; i++) {
        TaskRecord *task = merged->tasks->pdata[i];
        numbers[i] = (int)kept;
        if (task->verdict != VERDICT_NONE) {
            merged->tasks->pdata[i] = merged->tasks->pdata[kept];
            merged->tasks->pdata[kept++] = task;
        }
    }
    g_ptr_array_set_size(merged->tasks, (int)kept);
    for (guint i = 0; i < merged->attempts->len; i++) {
        AttemptRecord *attempt = merged->attempts->pdata[i];
        attempt->task = numbers[attempt->task];
    }
    for (guint i = 0; i < merged->spans->len; i++) {
        SpanRecord *span = merged->spans->pdata[i];
        span->task = span->task < 0 ? span->task : numbers[span->task];
    }
}

static void settle_unreached(const Merger *merger)
{
    GHashTableIter places;
    g_hash_table_iter_init(&places, merger->places);
    for (const Place *place; g_hash_table_iter_next(&places, NULL, (void **)&place);) {
        const Split *split = place->split;
        TaskRecord *task = merger->merged->tasks->pdata[place->number];
        if (place->was_reached || split->is_narrowed[place->shard])
            continue;
        task->verdict = VERDICT_NOT_RUN;
        task->message = g_strdup_printf(
            "shard %d/%d %s", place->shard, split->count,
            split->is_present[place->shard] ? "ended before it came to this task" : "is missing");
    }
}

/* A directory that cannot be read is a mistake, unless it may be that of a missing shard. */
static bool conclude(Merger *merger, GError **error)
{
    Record *merged = merger->merged;
    bool lacks_shards = false;
    for (guint i = 0; i < merger->order->len; i++)
        lacks_shards |= name_missing_shards(merger, merger->order->pdata[i]);
    for (guint i = 0; i < merger->unread->len; i++) {
        if (!lacks_shards)
            return error_set(error, "%s", (const char *)merger->unread->pdata[i]);
        combine_note(merged, "Left out: %s.", (const char *)merger->unread->pdata[i]);
    }
    settle_unreached(merger);
    drop_unselected(merged);
    memset(merged->counts, 0, sizeof merged->counts);
    for (guint i = 0; i < merged->tasks->len; i++)
        merged->counts[((const TaskRecord *)merged->tasks->pdata[i])->verdict]++;
    /* Even a missing shard that had no task keeps the run from being complete. */
    merged->planned += merged->tasks->len + (lacks_shards && !merged->counts[VERDICT_NOT_RUN]);
    merged->is_finished = true;
    return true;
}

static char *common_directory(const GArray *parts)
{
    char *common = g_strdup(g_array_index(parts, Part, 0).record->directory);
    for (guint i = 1; i < parts->len; i++) {
        const char *directory = g_array_index(parts, Part, i).record->directory;
        while (strlen(common) > 1 &&
               !(g_str_has_prefix(directory, common) && strchr("/", directory[strlen(common)])))
            *MAX(strrchr(common, '/'), common + 1) = '\0';
    }
    return common;
}

static bool add_parts(Merger *merger, GError **error)
{
    g_array_sort(merger->parts, earliest_first);
    const Record *first = g_array_index(merger->parts, Part, 0).record;
    merger->merged->directory = common_directory(merger->parts);
    merger->merged->arguments = g_strdupv(first->arguments);
    merger->merged->working_directory = g_strdup(first->working_directory);
    int64_t origin_ms = 0;
    for (guint i = 0; i < merger->parts->len; i++) {
        Part *part = &g_array_index(merger->parts, Part, i);
        origin_ms = origin_ms ? origin_ms : start_ms(part);
        part->offset_s = (double)(start_ms(part) - origin_ms) / 1000;
        if (!add_part(merger, part, error))
            return false;
    }
    return true;
}

Record *merge_read(char *const *directories, GError **error)
{
    g_auto(Merger) merger = {
        .merged = record_new(NULL),
        .parts = g_array_new(FALSE, FALSE, sizeof(Part)),
        .read = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
        .splits = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, split_free),
        .order = g_ptr_array_new(),
        .places = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        .unread = g_ptr_array_new_with_free_func(g_free)};
    for (; *directories; directories++) {
        g_autoptr(GError) problem = NULL;
        if (!read_run(&merger, *directories, &problem))
            g_ptr_array_add(merger.unread, g_strdup(problem->message));
    }
    Part *only = merger.parts->len == 1 ? &g_array_index(merger.parts, Part, 0) : NULL;
    if (only && !only->record->shard && !merger.unread->len) {
        g_free(only->place);
        return only->record;
    }
    g_array_set_clear_func(merger.parts, part_clear);
    return (!merger.parts->len || add_parts(&merger, error)) && conclude(&merger, error)
               ? g_steal_pointer(&merger.merged)
               : NULL;
}
