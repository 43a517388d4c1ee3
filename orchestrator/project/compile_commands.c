#include "orchestrator/project/compile_commands.h"

#include "base/files.h"
#include "base/sources.h"
#include "orchestrator/project/compile_options.h"

#include <stdlib.h>
#include <string.h>

enum { MAX_MIB = 512 };

#define REGENERATE "have the project's build write it again"

/* The command for one source. */
typedef struct {
    char *path; /* of the source, with its directory resolved as the project root is */
    const json_t *object;
} Entry;

struct CompileCommands {
    char *path, *shown, *stamp;
    char *error; /* why the file cannot be used, or NULL */
    json_t *list;
    GArray *entries; /* Entry, in the order of the file */
};

static void clear(void *data)
{
    CompileCommands *commands = data;
    for (guint i = 0; i < commands->entries->len; i++)
        g_free(g_array_index(commands->entries, Entry, i).path);
    g_array_unref(commands->entries);
    json_decref(commands->list);
    g_free(commands->path);
    g_free(commands->shown);
    g_free(commands->stamp);
    g_free(commands->error);
}

void compile_commands_unref(CompileCommands *commands)
{
    g_atomic_rc_box_release_full(commands, clear);
}

/* Returns NULL if the file's directory does not exist. `known` remembers each directory. */
static char *resolve(const char *file, const char *from, GHashTable *known)
{
    g_autofree char *path =
        g_path_is_absolute(file) ? g_strdup(file) : g_build_filename(from, file, NULL);
    g_autofree char *directory = g_path_get_dirname(path), *name = g_path_get_basename(path);
    if (!g_hash_table_contains(known, directory))
        g_hash_table_insert(known, g_strdup(directory), realpath(directory, NULL));
    const char *real = g_hash_table_lookup(known, directory);
    return real ? g_build_filename(real, name, NULL) : NULL;
}

static GHashTable *directories_new(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free);
}

/* Bazel's extractors write a relative `directory`, which starts beside the database. */
static char *directory_of(const CompileCommands *commands, const json_t *object)
{
    g_autofree char *beside = g_path_get_dirname(commands->path);
    return g_canonicalize_filename(json_get_text(object, "directory"), beside);
}

static char *list_entries(CompileCommands *commands)
{
    g_autoptr(GHashTable) known = directories_new();
    for (size_t i = 0; i < json_array_size(commands->list); i++) {
        const json_t *object = json_array_get(commands->list, i);
        const char *file = json_get_text(object, "file");
        if (!file || !json_get_text(object, "directory") ||
            !(json_get_text(object, "command") ||
              json_array_size(json_object_get(object, "arguments"))))
            return g_strdup_printf("entry %zu of %s lacks `file`, `directory`, or `command` or "
                                   "`arguments`; " REGENERATE,
                                   i + 1, commands->shown);
        g_autofree char *directory = directory_of(commands, object);
        Entry entry = {resolve(file, directory, known), object};
        if (entry.path)
            g_array_append_val(commands->entries, entry);
    }
    return commands->entries->len
               ? NULL
               : g_strdup_printf("%s lists no source that is on this host; " REGENERATE " here",
                                 commands->shown);
}

/* Returns the error, or NULL. */
static char *read_database(CompileCommands *commands)
{
    struct stat info;
    if (stat(commands->path, &info) == 0 && info.st_size > (off_t)MAX_MIB << 20)
        return g_strdup_printf("%s is larger than %d MiB; name one for a part of the project",
                               commands->shown, MAX_MIB);
    g_autoptr(GError) error = NULL;
    g_autoptr(GBytes) content = files_read(commands->path, &error);
    if (!content)
        return g_strdup_printf("%s; check its permissions", error->message);
    size_t size = 0;
    const char *text = g_bytes_get_data(content, &size);
    size_t mark = size && g_str_has_prefix(text, "\xEF\xBB\xBF") ? 3 : 0;
    json_error_t problem;
    commands->list = json_loadb(text + mark, size - mark, 0, &problem);
    if (!commands->list)
        return g_strdup_printf("%s:%d is not valid JSON: %s; " REGENERATE, commands->shown,
                               problem.line, problem.text);
    return json_is_array(commands->list)
               ? list_entries(commands)
               : g_strdup_printf("%s is not a list of commands; name a compile_commands.json",
                                 commands->shown);
}

CompileCommands *compile_commands_load(const char *path, const char *shown, GError **error)
{
    static GMutex mutex;
    static CompileCommands *last;
    G_GNUC_UNUSED g_autoptr(GMutexLocker) locker = g_mutex_locker_new(&mutex);
    g_autofree char *stamp = sources_stamp(path);
    if (!last || !g_str_equal(last->path, path) || g_strcmp0(last->stamp, stamp) != 0) {
        g_clear_pointer(&last, compile_commands_unref);
        last = g_atomic_rc_box_new0(CompileCommands);
        *last = (CompileCommands){g_strdup(path), g_strdup(shown), g_steal_pointer(&stamp),
                                  .entries = g_array_new(FALSE, FALSE, sizeof(Entry))};
        last->error = read_database(last);
    }
    return !last->error || error_set(error, "%s", last->error) ? g_atomic_rc_box_acquire(last)
                                                               : NULL;
}

/* Returns NULL if the command has an open quote. */
static GStrv words_of(const json_t *object)
{
    GStrv words = json_dup_strv(object, "arguments");
    if (*words)
        return words;
    g_clear_pointer(&words, g_strfreev);
    const char *command = json_get_text(object, "command");
    return command && g_shell_parse_argv(command, NULL, &words, NULL) ? words : NULL;
}

static bool is_for_gpu(const char *path)
{
    return g_str_has_suffix(path, ".cu") || g_str_has_suffix(path, ".hip");
}

/* How well an entry serves for a source; 0 for not at all. After the source's own entry, the best
 * is for a file of the same stem, and then one in the nearest directory. */
static size_t rate(const Entry *entry, const char *source)
{
    if (g_str_equal(entry->path, source))
        return G_MAXINT;
    if (g_str_has_suffix(source, ".c") ? !g_str_has_suffix(entry->path, ".c")
                                       : !is_for_gpu(entry->path))
        return 0;
    size_t shared = 0, at = 0;
    for (; source[at] && source[at] == entry->path[at]; at++)
        if (source[at] == '/' || (source[at] == '.' && !strchr(source + at, '/')))
            shared = at + 1;
    return 2 * shared + !strchr(entry->path + shared, '/');
}

/* Bear also records the host compiler's runs that nvcc starts, so a vendor's compiler wins. */
static bool runs_vendor_compiler(const Entry *entry)
{
    g_auto(GStrv) words = words_of(entry->object);
    return words && compile_options_vendor(words);
}

static const Entry *find_entry(const CompileCommands *commands, const char *source)
{
    const Entry *best = NULL;
    size_t best_rate = 0;
    for (guint i = 0; i < commands->entries->len; i++) {
        const Entry *entry = &g_array_index(commands->entries, Entry, i);
        size_t own_rate = rate(entry, source);
        if (own_rate > best_rate ||
            (best && own_rate == best_rate && g_str_equal(entry->path, best->path) &&
             !runs_vendor_compiler(best) && runs_vendor_compiler(entry))) {
            best = entry;
            best_rate = own_rate;
        }
    }
    return best;
}

json_t *compile_commands_options(const CompileCommands *commands, const char *root,
                                 const char *source, GStrvBuilder *inputs, GError **error)
{
    g_strv_builder_add(inputs, commands->path);
    g_autoptr(GHashTable) known = directories_new();
    g_autofree char *path = resolve(source, root, known);
    const Entry *entry = path ? find_entry(commands, path) : NULL;
    if (!entry)
        return json_object();
    const char *file = json_get_text(entry->object, "file");
    g_auto(GStrv) words = words_of(entry->object);
    if (!words) {
        error_set(error, "the command for %s in %s is empty or has an open quote; " REGENERATE,
                  file, commands->shown);
        return NULL;
    }
    g_autofree char *directory = directory_of(commands, entry->object);
    json_t *options =
        compile_options_read(&(CompileCommand){words, directory, file}, root, inputs, error);
    g_prefix_error(error, "the command for %s in %s ", file, commands->shown);
    return options;
}
