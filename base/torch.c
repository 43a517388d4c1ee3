#include "base/torch.h"

#include <glib.h>

/* With -c, the first entry of sys.path is the working directory, which may hold a `torch` folder of
 * the project's own. */
#define QUESTION                                                                                   \
    "import sys\n"                                                                                 \
    "sys.path = [entry for entry in sys.path if entry]\n"                                          \
    "import importlib.util, os, sysconfig\n"                                                       \
    "origin = importlib.util.find_spec('torch').origin\n"                                          \
    "print('', os.path.dirname(origin), sysconfig.get_path('include'), sep='\\n', end='')"

const Torch *torch_locate(const char *python)
{
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new(g_str_hash, g_str_equal);
    Torch *torch = g_hash_table_lookup(known, python);
    if (torch)
        return torch;
    g_hash_table_insert(known, g_strdup(python), torch = g_new0(Torch, 1));
    g_autofree char *answer = NULL;
    int status = -1;
    g_spawn_sync(NULL, (char *[]){(char *)python, "-c", QUESTION, NULL}, NULL,
                 G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL, &answer, NULL,
                 &status, NULL);
    g_auto(GStrv) lines = g_strsplit(status == 0 ? answer : "", "\n", 0);
    guint count = g_strv_length(lines);
    if (count > 2)
        *torch = (Torch){g_strdup(lines[count - 2]), g_strdup(lines[count - 1])};
    return torch;
}
