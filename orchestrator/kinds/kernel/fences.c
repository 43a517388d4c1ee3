#include "orchestrator/kinds/kernel/fences.h"

#include "base/sources.h"
#include "orchestrator/kinds/kernel/kernel.h"

#include <string.h>

static gboolean find_ipc(void *path, void *digest, void *is_found)
{
    g_autofree char *text = NULL;
    return *(bool *)is_found =
               g_file_get_contents(path, &text, NULL, NULL) && strstr(text, "IpcGetMemHandle");
}

/* The include path is not searched, because a library such as CUTLASS takes too long to read. */
static bool takes_ipc_handle(const KernelTask *kernels, const char *root)
{
    bool is_found = false, is_plain = true;
    for (char **source = kernels->sources; !is_found && *source; source++) {
        g_autofree char *path = g_canonicalize_filename(*source, root);
        g_autoptr(GTree) reached =
            sources_reach((char *[]){path, NULL}, (char *[]){NULL}, &is_plain);
        g_tree_foreach(reached, find_ipc, &is_found);
    }
    return is_found;
}

bool fences_are_allowed(const SelectedTask *selected, const char *root)
{
    /* A candidate has no say in how it is checked. */
    const Task *task = selected->task->base ? selected->task->base : selected->task;
    const KernelTask *kernels = kernels_of(task);
    bool is_call = ((const Plan *)kernels->plans->pdata[0])->kind == WORK_CALL;
    return kernels->allows_fences && !selected->platform->is_simulated && !selected->sanitizer &&
           !(is_call && takes_ipc_handle(kernels, root));
}
