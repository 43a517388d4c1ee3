#include "orchestrator/history/edits.h"

#include "orchestrator/history/origin.h"
#include "orchestrator/kinds/kind.h"
#include "orchestrator/project/paths.h"

#include <dirent.h>
#include <string.h>

/* The journal's times are cut to whole milliseconds. */
enum { SLACK_US = 2000 };

/* When each kind of file in a tree last changed, in Unix microseconds. */
typedef struct {
    int64_t us[FILE_KIND_COUNT];
} Latest;

struct Edits {
    const HistoryCache *cache;
    GHashTable *trees; /* Latest, by directory */
    GHashTable *ends;  /* int64_t: when the last attempt of a task ended on any platform, by name */
    int64_t tools_us;  /* when a compiler or Python last changed */
};

static void raise_to(int64_t *latest_us, int64_t us)
{
    *latest_us = MAX(*latest_us, us);
}

static bool holds_task(const char *directory)
{
    bool holds = false;
    for (const char *const *name = MANIFEST_NAMES; *name; name++) {
        g_autofree char *path = g_build_filename(directory, *name, NULL);
        holds |= g_file_test(path, G_FILE_TEST_EXISTS);
    }
    return holds;
}

/* What cordon or Python writes, and other tasks' directories. */
static bool is_left_out(const Edits *edits, const char *path, const char *name)
{
    const Settings *settings = edits->cache->settings;
    return name[0] == '.' || g_str_equal(name, "__pycache__") ||
           g_str_has_suffix(name, ".tensors") || g_str_equal(path, settings->cache_directory) ||
           g_str_equal(path, settings->state_directory) ||
           g_str_equal(path, journal_record(edits->cache->journal)->directory) || holds_task(path);
}

static void scan(const Edits *edits, const char *directory, Latest *latest)
{
    DIR *stream = opendir(directory);
    bool has_source = false;
    for (const struct dirent *entry; stream && (entry = readdir(stream));) {
        const char *name = entry->d_name;
        g_autofree char *path = g_build_filename(directory, name, NULL);
        struct stat info;
        if (lstat(path, &info) == 0 && S_ISDIR(info.st_mode)) {
            if (!is_left_out(edits, path, name))
                scan(edits, path, latest);
            continue;
        }
        FileKind kind = origin_kind_of(name);
        has_source |= kind != FILE_OTHER;
        raise_to(&latest->us[kind], files_changed_us(path));
    }
    g_clear_pointer(&stream, closedir);
    /* Only its directory shows that a source was removed. Reports and commands write to the root
     * and to tasks' directories, so that says nothing there. */
    bool is_quiet = !g_str_equal(directory, edits->cache->root) && !holds_task(directory) &&
                    !edits->cache->settings->suite_kind;
    raise_to(has_source && is_quiet ? &latest->us[FILE_OTHER_SOURCE] : &latest->us[FILE_OTHER],
             files_changed_us(directory));
}

static const Latest *latest_in(Edits *edits, const char *directory)
{
    Latest *latest = g_hash_table_lookup(edits->trees, directory);
    if (!latest) {
        g_hash_table_insert(edits->trees, g_strdup(directory), latest = g_new0(Latest, 1));
        scan(edits, directory, latest);
    }
    return latest;
}

static int64_t latest_source_in(Edits *edits, const char *directory)
{
    const Latest *latest = latest_in(edits, directory);
    return MAX(latest->us[FILE_C_SOURCE], latest->us[FILE_OTHER_SOURCE]);
}

static int64_t latest_tool(void)
{
    static const char *const TOOLS[][2] = {
        {"CC", "cc"},   {"CXX", "c++"}, {"CORDON_CLANG", "clang-19"}, {"CORDON_PYTHON", "python3"},
        {NULL, "nvcc"}, {NULL, "hipcc"}};
    int64_t latest_us = 0;
    for (size_t i = 0; i < G_N_ELEMENTS(TOOLS); i++) {
        const char *named = TOOLS[i][0] ? g_getenv(TOOLS[i][0]) : NULL;
        g_autofree char *program = g_find_program_in_path(named && *named ? named : TOOLS[i][1]);
        raise_to(&latest_us, files_changed_us(program));
    }
    return latest_us;
}

Edits *edits_new(const HistoryCache *cache)
{
    Edits *edits = g_new(Edits, 1);
    *edits = (Edits){.cache = cache,
                     .trees = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                     .ends = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, g_free),
                     .tools_us = latest_tool()};
    const Record *record = journal_record(cache->journal);
    for (guint i = 0; i < record->attempts->len; i++) {
        const AttemptRecord *attempt = record->attempts->pdata[i];
        char *name = ((const TaskRecord *)record->tasks->pdata[attempt->task])->name;
        int64_t *end_us = g_hash_table_lookup(edits->ends, name);
        if (!end_us)
            g_hash_table_insert(edits->ends, name, end_us = g_new0(int64_t, 1));
        /* One that was killed wrote for an unknown time, but not beyond the next that began. */
        if (*end_us == INT64_MAX)
            *end_us = 0;
        raise_to(end_us, attempt->ended_unix_us ? attempt->ended_unix_us + SLACK_US : INT64_MAX);
    }
    return edits;
}

void edits_free(Edits *edits)
{
    g_hash_table_unref(edits->trees);
    g_hash_table_unref(edits->ends);
    g_free(edits);
}

/* Adds the files that a command's words name, and the sources in the project's directories that
 * they name. Within a shell script, any other file is as likely to be an output. */
static void add_named(Edits *edits, const char *directory, char *const *words, int64_t *source_us,
                      int64_t *any_us)
{
    g_autofree char *program = words && *words ? g_find_program_in_path(*words) : NULL;
    raise_to(source_us, files_changed_us(program));
    for (; words && *words; words++) {
        g_auto(GStrv) parts = g_strsplit_set(*words, " \t\n;&|()<>='\"", 0);
        for (char **part = parts; *part; part++) {
            g_autofree char *path = g_canonicalize_filename(*part, directory);
            bool is_file = g_file_test(path, G_FILE_TEST_IS_REGULAR);
            if (!is_file && **part && files_below(edits->cache->root, path) &&
                g_file_test(path, G_FILE_TEST_IS_DIR))
                raise_to(source_us, latest_source_in(edits, path));
            else if (is_file && (g_file_test(path, G_FILE_TEST_IS_EXECUTABLE) ||
                                 origin_kind_of(path) != FILE_OTHER))
                raise_to(source_us, files_changed_us(path));
            else if (is_file && !parts[1])
                raise_to(any_us, files_changed_us(path));
        }
    }
}

static int64_t latest_in_working_copies(Edits *edits)
{
    int64_t latest_us = 0;
    g_auto(GStrv) names = g_listenv();
    for (char **name = names; *name; name++)
        if (g_str_has_prefix(*name, "CORDON_DEP_"))
            raise_to(&latest_us, latest_source_in(edits, g_getenv(*name)));
    return latest_us;
}

static const AttemptRecord *first_standing_attempt(const TaskRecord *known)
{
    for (guint i = 0; i < known->attempts->len; i++)
        if (!((const AttemptRecord *)known->attempts->pdata[i])->is_stale)
            return known->attempts->pdata[i];
    return NULL;
}

bool edits_concern(Edits *edits, const Task *task, const TaskRecord *known)
{
    const AttemptRecord *first = first_standing_attempt(known);
    if (!first)
        return false;
    /* Manifests are read as a run begins, and kernels may be compiled long before their attempt. */
    const char *root = edits->cache->root;
    g_autoptr(GTree) files = origin_list_files(task, root);
    for (GTreeNode *file = g_tree_node_first(files); file; file = g_tree_node_next(file))
        if (files_changed_us(g_tree_node_key(file)) > first->run_unix_us)
            return true;

    int64_t source_us = MAX(edits->tools_us, latest_source_in(edits, task->directory));
    int64_t any_us = latest_in(edits, task->directory)->us[FILE_OTHER];
    /* Where the inputs are complete, C sources count only if an #include has led to them. */
    g_auto(TaskInputs) inputs = kind_list_inputs(task);
    raise_to(&source_us, inputs.is_complete ? latest_in(edits, root)->us[FILE_OTHER_SOURCE]
                                            : latest_source_in(edits, root));
    g_auto(GStrv) built = g_strv_builder_end(inputs.built);
    for (char **file = built; *file; file++) {
        g_autofree char *path = g_canonicalize_filename(*file, root);
        raise_to(&source_us, files_changed_us(path));
    }
    for (char *const *tree = inputs.trees; tree && *tree; tree++)
        raise_to(&source_us, latest_source_in(edits, *tree));
    if (task->uses_where)
        raise_to(&source_us, latest_in_working_copies(edits));
    for (size_t i = 0; i < G_N_ELEMENTS(inputs.commands); i++)
        add_named(edits, inputs.directory, inputs.commands[i], &source_us, &any_us);
    /* A command's build may write sources, and its attempts any other file. CTest's tests share
     * their directories, so nothing is known of who wrote those. */
    int64_t read_us = task->kind && !task->kind->has_side_effects
                          ? first->run_unix_us
                          : first->started_unix_us + SLACK_US;
    const int64_t *written_us = g_hash_table_lookup(edits->ends, known->name);
    return !files_changed_us(task->directory) || source_us > read_us ||
           (!edits->cache->settings->suite_kind && any_us > *written_us);
}
