#include "orchestrator/kinds/pytest/sources.h"

#include "base/files.h"
#include "base/sources.h"
#include "golden/digest.h"
#include "orchestrator/project/tree.h"

#include <string.h>

enum {
    UNASKED_FILES = 5000,
    UNASKED_BYTES = 64 << 20,
    /* A larger file is known by its size and modification time, and is not read. */
    MOST_READ_BYTES = 4 << 20,
    LONGEST_WORD = 255,
};

/* A file with one of these words can load or read a Python file that it does not name. */
static const char *const DYNAMIC_WORDS[] = {"__import__",
                                            "import_module",
                                            "iter_modules",
                                            "walk_packages",
                                            "entry_points",
                                            "SourceFileLoader",
                                            "spec_from_file_location",
                                            "runpy",
                                            "exec",
                                            "subprocess",
                                            "system",
                                            "glob",
                                            "rglob",
                                            "walk",
                                            "listdir",
                                            "scandir",
                                            "iterdir"};

/* PyTorch, Triton and the like read these variables, whether or not the project names them. */
static const char VARIABLES[] =
    "^_?(PYTHON|PYTEST|PYTORCH|TORCH|TRITON|JAX|XLA|CUPY|NUMBA|NCCL|CUBLAS|CUDNN|NVIDIA_TF32)";

/* All that one word stands for: the Python files and the variable of that name. Digests are summed,
 * so that their order does not matter. */
typedef struct {
    uint64_t own;
    GPtrArray *leads; /* the Names that its files have as words */
    bool is_test, is_dynamic, is_variable;
    guint search;   /* the last one that reached it */
    uint64_t total; /* for a test file: of all that can affect it; 0 until it is known */
} Name;

struct PytestSources {
    GHashTable *names; /* Name, by word */
    GPtrArray *shared; /* the Names of the plug-ins */
    uint64_t common;   /* of what counts for all tests */
    guint searches;
};

typedef struct {
    char *path;
    int64_t size, modified_ns;
} File;

typedef struct {
    GArray *files;
    int64_t bytes;
    bool is_asked;
} Scan;

static void name_free(void *data)
{
    Name *name = data;
    g_ptr_array_unref(name->leads);
    g_free(name);
}

static Name *find_name(PytestSources *sources, const char *word)
{
    Name *name = g_hash_table_lookup(sources->names, word);
    if (!name) {
        name = g_new(Name, 1);
        *name = (Name){.leads = g_ptr_array_new()};
        g_hash_table_insert(sources->names, g_strdup(word), name);
    }
    return name;
}

/* A package goes by the name of its directory. */
static Name *name_of_file(PytestSources *sources, const char *path)
{
    g_autofree char *directory = g_path_get_dirname(path);
    bool is_package = g_str_has_suffix(path, "/__init__.py");
    g_autofree char *word = g_path_get_basename(is_package ? directory : path);
    word[strcspn(word, ".")] = '\0';
    return find_name(sources, word);
}

static uint64_t digest_pair(const char *first, const char *second)
{
    g_autofree char *text = g_strconcat(first, "\n", second, NULL);
    g_autofree char *digest = digest_bytes(text, strlen(text), 1);
    return g_ascii_strtoull(digest + DIGEST_LENGTH / 2, NULL, 16);
}

static void file_clear(void *data)
{
    g_free(((File *)data)->path);
}

static bool add_file(const char *path, const struct stat *info, void *data)
{
    Scan *scan = data;
    File file = {g_strdup(path), info->st_size,
                 info->st_mtim.tv_sec * 1000000000 + info->st_mtim.tv_nsec};
    g_array_append_val(scan->files, file);
    scan->bytes += info->st_size > MOST_READ_BYTES ? 0 : info->st_size;
    return scan->is_asked || (scan->files->len <= UNASKED_FILES && scan->bytes <= UNASKED_BYTES);
}

static void add_leads(PytestSources *sources, Name *name, const char *text, size_t size)
{
    guint search = ++sources->searches;
    for (size_t first = 0, end = 0; first < size; first = ++end) {
        while (end < size && (g_ascii_isalnum(text[end]) || text[end] == '_' || text[end] & 0x80))
            end++;
        if (end == first || end - first > LONGEST_WORD)
            continue;
        char word[LONGEST_WORD + 1];
        memcpy(word, text + first, end - first);
        word[end - first] = '\0';
        Name *other = g_hash_table_lookup(sources->names, word);
        if (other && other->search != search) {
            other->search = search;
            g_ptr_array_add(name->leads, other);
        }
    }
}

static void add_packages(PytestSources *sources, Name *name, const char *path)
{
    g_auto(GStrv) parts = g_strsplit(path, "/", 0);
    for (char **part = parts; part[1]; part++)
        if (g_hash_table_contains(sources->names, *part))
            g_ptr_array_add(name->leads, find_name(sources, *part));
}

/* Under --watch a file is known by its stamp: an edit that is made and undone while the tests run
 * must count too. Paths count from the project, so that it can be moved. */
static void read_file(PytestSources *sources, const Settings *settings, const char *root,
                      const File *file)
{
    bool is_python = g_str_has_suffix(file->path, ".py");
    g_autofree char *version = settings->is_watching ? sources_stamp(file->path) : NULL;
    g_autoptr(GBytes) content = is_python || (!version && file->size <= MOST_READ_BYTES)
                                    ? files_read(file->path, NULL)
                                    : NULL;
    size_t size = 0;
    const char *text = content ? g_bytes_get_data(content, &size) : NULL;
    if (!version)
        version = text ? digest_bytes(text, size, 1)
                       : g_strdup_printf("%ld %ld", (long)file->size, (long)file->modified_ns);
    const char *shown = files_below(root, file->path) ? files_below(root, file->path) : file->path;
    Name *name = is_python ? name_of_file(sources, file->path) : NULL;
    *(name ? &name->own : &sources->common) += digest_pair(shown, version);
    if (name) {
        add_leads(sources, name, text ? text : "", size);
        add_packages(sources, name, shown);
    }
}

/* Marks all that the Names lead to with a new search, and returns whether any of it is dynamic. */
static bool search_from(PytestSources *sources, const GPtrArray *starts)
{
    guint search = ++sources->searches;
    bool is_dynamic = false;
    g_autoptr(GPtrArray) stack = g_ptr_array_copy((GPtrArray *)starts, NULL, NULL);
    g_ptr_array_extend(stack, sources->shared, NULL, NULL);
    while (stack->len) {
        Name *name = g_ptr_array_steal_index_fast(stack, stack->len - 1);
        if (name->search == search)
            continue;
        name->search = search;
        is_dynamic |= name->is_dynamic;
        g_ptr_array_extend(stack, name->leads, NULL, NULL);
    }
    return is_dynamic;
}

static void add_variables(PytestSources *sources)
{
    g_autoptr(GRegex) is_common = g_regex_new(VARIABLES, G_REGEX_RAW, 0, NULL);
    g_auto(GStrv) variables = g_listenv();
    for (char **variable = variables; *variable; variable++) {
        uint64_t digest = digest_pair(*variable, g_getenv(*variable));
        if (g_regex_match(is_common, *variable, 0, NULL)) {
            sources->common += digest;
        } else if (!g_str_equal(*variable, "_")) {
            Name *name = find_name(sources, *variable);
            name->is_variable = true;
            name->own += digest;
        }
    }
}

PytestSources *pytest_sources_read(const Settings *settings, char *const *trees,
                                   char *const *test_files, char *const *plugins)
{
    g_autoptr(GArray) files = g_array_new(FALSE, FALSE, sizeof(File));
    g_array_set_clear_func(files, file_clear);
    if (!tree_walk(settings, trees, add_file,
                   &(Scan){files, .is_asked = settings->only_changed || settings->is_watching}))
        return NULL;
    PytestSources *sources = g_new(PytestSources, 1);
    *sources = (PytestSources){g_hash_table_new_full(g_str_hash, g_str_equal, g_free, name_free),
                               g_ptr_array_new()};
    add_variables(sources);
    for (size_t i = 0; i < G_N_ELEMENTS(DYNAMIC_WORDS); i++)
        find_name(sources, DYNAMIC_WORDS[i])->is_dynamic = true;
    for (guint i = 0; i < files->len; i++)
        if (g_str_has_suffix(g_array_index(files, File, i).path, ".py"))
            name_of_file(sources, g_array_index(files, File, i).path)->is_variable = false;
    for (guint i = 0; i < files->len; i++)
        read_file(sources, settings, trees[0], &g_array_index(files, File, i));
    for (; *plugins; plugins++)
        g_ptr_array_add(sources->shared, name_of_file(sources, *plugins));

    g_autoptr(GPtrArray) tests = g_ptr_array_new();
    for (; *test_files; test_files++) {
        Name *name = name_of_file(sources, *test_files);
        name->is_test = true;
        /* Nothing is known of what a doctest in a text file imports. */
        name->is_dynamic |= !name->own || !g_str_has_suffix(*test_files, ".py");
        g_ptr_array_add(tests, name);
    }
    search_from(sources, tests);
    GHashTableIter all;
    g_hash_table_iter_init(&all, sources->names);
    for (Name *name; g_hash_table_iter_next(&all, NULL, (void **)&name);)
        if (name->search != sources->searches && !name->is_variable)
            sources->common += name->own;
    return sources;
}

void pytest_sources_free(PytestSources *sources)
{
    g_hash_table_unref(sources->names);
    g_ptr_array_unref(sources->shared);
    g_free(sources);
}

uint64_t pytest_sources_digest(PytestSources *sources, const char *test_file)
{
    Name *test = name_of_file(sources, test_file);
    if (test->total)
        return test->total;
    g_autoptr(GPtrArray) starts = g_ptr_array_new();
    g_ptr_array_add(starts, test);
    GHashTableIter all;
    g_hash_table_iter_init(&all, sources->names);
    if (search_from(sources, starts)) {
        for (Name *name; g_hash_table_iter_next(&all, NULL, (void **)&name);)
            if (!name->is_test && !name->is_variable)
                g_ptr_array_add(starts, name);
        search_from(sources, starts);
    }
    test->total = sources->common;
    g_hash_table_iter_init(&all, sources->names);
    for (const Name *name; g_hash_table_iter_next(&all, NULL, (void **)&name);)
        test->total += name->search == sources->searches ? name->own : 0;
    return test->total;
}
