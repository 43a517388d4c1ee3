/* Works out which files confined code can use, for either method. */
#include "runner/sandbox/parts.h"

#include <stdlib.h>

#define DEVICES "null,zero,full,random,urandom"
/* NVIDIA's, with MIG's capabilities and NVSwitch; AMD's; WSL's; and Jetson's. */
#define GPU_DEVICES "nvidia*,kfd,dri/renderD*,dxg,nvmap,nvgpu,nvhost-*"

enum { MAX_LINKS = 40 };

/* Like realpath, but also records the directories and links on the way, which namespaces must
 * rebuild. Returns NULL if the path leads nowhere. */
static char *resolve(View *view, const char *from, const char *path, int *links_left)
{
    g_autofree char *real = g_strdup(g_path_is_absolute(path) ? "/" : from);
    g_auto(GStrv) names = g_strsplit(path, "/", 0);
    for (char **name = names; real && *name; name++) {
        if (!**name)
            continue;
        g_autofree char *parent = g_steal_pointer(&real);
        g_autofree char *next = g_canonicalize_filename(*name, parent);
        struct stat info;
        if (lstat(next, &info) != 0)
            break;
        g_hash_table_add(view->directories, g_strdup(parent));
        char *target = S_ISLNK(info.st_mode) ? g_file_read_link(next, NULL) : NULL;
        if (!target) {
            real = g_steal_pointer(&next);
            continue;
        }
        real = --*links_left > 0 ? resolve(view, parent, target, links_left) : NULL;
        g_hash_table_insert(view->links, g_steal_pointer(&next), target);
    }
    return g_steal_pointer(&real);
}

static GPtrArray *resolve_all(View *view, char *const *paths)
{
    GPtrArray *found = g_ptr_array_new_with_free_func(g_free);
    for (; paths && *paths; paths++) {
        char *real = resolve(view, "/", *paths, &(int){MAX_LINKS});
        if (real)
            g_ptr_array_add(found, real);
    }
    return found;
}

/* Landlock can only allow a whole tree. So a directory that holds something hidden is replaced by
 * its other entries. */
static void add_readable(View *view, const char *path, const GPtrArray *hidden)
{
    bool holds_hidden = false;
    for (guint i = 0; i < hidden->len; i++) {
        if (g_str_equal(path, hidden->pdata[i]))
            return;
        holds_hidden |= files_below(path, hidden->pdata[i]) != NULL;
    }
    for (guint i = 0; i < view->readable->len; i++)
        if (files_below(view->readable->pdata[i], path))
            return;
    g_ptr_array_add(holds_hidden ? view->split : view->readable, g_strdup(path));
    g_autoptr(GDir) entries = holds_hidden ? g_dir_open(path, 0, NULL) : NULL;
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *entry = g_build_filename(path, name, NULL);
        char *target = g_file_read_link(entry, NULL);
        g_hash_table_add(view->directories, g_strdup(path));
        if (target)
            g_hash_table_insert(view->links, g_steal_pointer(&entry), target);
        else
            add_readable(view, entry, hidden);
    }
}

static int by_name(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

View view_new(const Sandbox *sandbox, const char *folder)
{
    View view = {.readable = g_ptr_array_new_with_free_func(g_free),
                 .split = g_ptr_array_new_with_free_func(g_free),
                 .directories = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                 .links = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free)};
    g_autoptr(GPtrArray) hidden = g_ptr_array_new_with_free_func(free);
    for (char **path = sandbox->hidden; path && *path; path++) {
        char *real = realpath(*path, NULL);
        if (real)
            g_ptr_array_add(hidden, real);
    }
    g_auto(GStrv) readable = g_strdupv(sandbox->readable), writable = g_strdupv(sandbox->writable),
                  devices = NULL;
    software_add(&readable);
    g_autoptr(GPtrArray) real = resolve_all(&view, readable);
    g_ptr_array_sort(real, by_name);
    for (guint i = 0; i < real->len; i++)
        add_readable(&view, real->pdata[i], hidden);
    sandbox_add_path(&writable, folder, NULL);
    view.writable = resolve_all(&view, writable);
    software_add_matches(&devices, "",
                         sandbox->has_gpus ? "/dev/{" DEVICES "," GPU_DEVICES "}"
                                           : "/dev/{" DEVICES "}");
    view.devices = resolve_all(&view, devices);
    char *directory =
        sandbox->directory ? resolve(&view, "/", sandbox->directory, &(int){MAX_LINKS}) : NULL;
    if (directory)
        g_hash_table_add(view.directories, directory);
    return view;
}

void view_clear(View *view)
{
    g_ptr_array_unref(view->readable);
    g_ptr_array_unref(view->writable);
    g_ptr_array_unref(view->devices);
    g_ptr_array_unref(view->split);
    g_hash_table_unref(view->directories);
    g_hash_table_unref(view->links);
}
