/* What the sandbox shows and hides of a kernel task. */
#include "base/sources.h"
#include "base/text.h"
#include "orchestrator/build/interpreter.h"
#include "orchestrator/kinds/kernel/kernel.h"

typedef struct {
    Sandbox *sandbox;
    GHashTable *public; /* the stamps of the files that the task's own kernels include */
} Answers;

static gboolean add_stamp(void *path, void *digest, void *stamps)
{
    g_hash_table_add(stamps, sources_stamp(path));
    return FALSE;
}

static gboolean hide_unless_public(void *path, void *digest, void *data)
{
    Answers *answers = data;
    g_autofree char *stamp = sources_stamp(path);
    if (!g_hash_table_contains(answers->public, stamp))
        sandbox_add_path(&answers->sandbox->hidden, path, NULL);
    return FALSE;
}

/* The golden is hidden, with those of its headers that lie beside it and that the kernels do not
 * use too. So are the files of inputs and wanted values. */
static void hide_answers(const Task *task, const char *root, Sandbox *sandbox)
{
    const KernelTask *kernels = kernels_of(task);
    g_auto(GStrv) listed = kernel_search_path(task, false), includes = g_new0(char *, 1),
                  sources = NULL, golden = NULL;
    sandbox_add_paths(&includes, listed, root);
    sandbox_add_paths(&sources, kernels->sources, root);
    sandbox_add_paths(&sources, kernels->build.c_sources, root);
    sandbox_add_path(&golden, kernels->golden, root);
    g_autoptr(GHashTable) public = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GTree) used = sources_reach(sources, includes, &(bool){true});
    g_tree_foreach(used, add_stamp, public);
    g_autoptr(GTree) secret = sources_reach(golden, (char *[]){NULL}, &(bool){true});
    g_tree_foreach(secret, hide_unless_public, &(Answers){sandbox, public});
    for (guint i = 0; i < kernels->plans->len; i++) {
        const Case *c = &((const Plan *)kernels->plans->pdata[i])->data;
        for (guint k = 0; k < c->tensors->len; k++) {
            sandbox_add_path(&sandbox->hidden, case_tensor(c, k)->want_file, task->directory);
            sandbox_add_path(&sandbox->hidden, case_tensor(c, k)->init.file, task->directory);
        }
    }
}

/* A shared library may load others that lie beside it. */
static void allow_libraries_in(const char *directory, Sandbox *sandbox)
{
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        if (g_regex_match_simple("\\.(a|so(\\.\\d+)*)$", name, G_REGEX_RAW, 0))
            sandbox_add_path(&sandbox->readable, name, directory);
}

/* The paths that `flags` name follow an option in the same word, or are a word of their own. */
static GStrv list_flag_paths(const KernelTask *kernels, const char *root)
{
    GStrv paths = g_new0(char *, 1);
    for (char **flag = kernels->flags; *flag; flag++) {
        g_autofree char *value = text_find("^(-[IL]|-isystem=?|-[^=D][^=]*=|(?!-))\\K.+", *flag);
        sandbox_add_path(&paths, value, root);
    }
    return paths;
}

void kernel_confine(const Task *task, const char *root, Sandbox *sandbox)
{
    const KernelTask *kernels = kernels_of(task);
    hide_answers(task, root, sandbox);
    for (char **file = kernels->build.library_files; *file; file++) {
        g_autofree char *path = g_canonicalize_filename(*file, root);
        g_autofree char *directory = g_path_get_dirname(path);
        sandbox_add_path(&sandbox->readable, path, NULL);
        allow_libraries_in(directory, sandbox);
    }
    g_auto(GStrv) named = list_flag_paths(kernels, root);
    for (char **path = named; *path; path++)
        allow_libraries_in(*path, sandbox);
    if (kernels->build.has_torch)
        g_free(interpreter_allow(python_program(task), sandbox));
}

Sandbox kernel_compiler_sandbox(const Task *candidate, const char *root, const Sandbox *common)
{
    const KernelTask *base = kernels_of(candidate->base);
    Sandbox sandbox = sandbox_copy(common);
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    build_inputs_add_includes(&base->build, builder);
    g_auto(GStrv) of_project = g_strv_builder_end(builder), named = list_flag_paths(base, root);
    g_auto(GStrv) of_task = kernel_search_path(candidate, false);
    char *const *lists[] = {of_project, of_task, named, base->sources, base->build.c_sources};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++)
        sandbox_add_paths(&sandbox.readable, lists[i], root);
    sandbox_add_path(&sandbox.readable, kernels_of(candidate)->path, NULL);
    return sandbox;
}
