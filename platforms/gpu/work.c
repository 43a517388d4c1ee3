/* Starts an attempt's work on a GPU: launches in a stream, a graph of them, or a host function. */
#include "base/files.h"
#include "platforms/gpu/device.h"

#include <dlfcn.h>
#include <errno.h>

static char *describe_launch(const KernelLaunch *launch)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    return g_strdup_printf(
        "%s: launch of %s with grid (%u, %u, %u), block (%u, %u, %u) and %u shared bytes",
        launch->where, launch->name, grid[0], grid[1], grid[2], block[0], block[1], block[2],
        launch->shared_bytes);
}

static int find_function(void *module, const KernelLaunch *launch, void **function)
{
    int code = gpu_driver.get_function(function, module, launch->symbol);
    if (code == 0 && gpu_driver.allow_shared_bytes)
        code = gpu_driver.allow_shared_bytes(*function, launch->shared_bytes);
    return code;
}

static void announce(const char *doing)
{
    if (gpu_driver.announce)
        gpu_driver.announce(doing);
}

static bool wait_for(const char *doing, Result *result)
{
    int code = gpu_driver.synchronize();
    announce(NULL);
    return gpu_check(code, doing, result);
}

/* Waiting after each launch costs microseconds, and ties a fault to the kernel that caused it. */
static bool launch_and_wait(void *module, const KernelLaunch *launch, Result *result)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    g_autofree char *launching = describe_launch(launch);
    g_autofree char *running = g_strdup_printf("%s: kernel %s", launch->where, launch->name);
    void *function = NULL;
    announce(running);
    return gpu_check(find_function(module, launch, &function), launching, result) &&
           gpu_check(gpu_driver.launch(function, grid[0], grid[1], grid[2], block[0], block[1],
                                       block[2], launch->shared_bytes, NULL, launch->arguments,
                                       NULL),
                     launching, result) &&
           wait_for(running, result);
}

static bool add_nodes(void *graph, void *module, const Work *work, Result *result)
{
    g_autofree void **nodes = g_new0(void *, work->count), **after = g_new0(void *, work->count);
    for (size_t i = 0; i < work->count; i++) {
        GpuKernel kernel = {.launch = &work->launches[i]};
        size_t after_count = kernel.launch->after_count;
        for (size_t k = 0; k < after_count; k++)
            after[k] = nodes[kernel.launch->after[k]];
        g_autofree char *adding = describe_launch(kernel.launch);
        if (!gpu_check(find_function(module, kernel.launch, &kernel.function), adding, result) ||
            !gpu_check(gpu_driver.add_kernel_node(&nodes[i], graph, after_count ? after : NULL,
                                                  after_count, kernel),
                       adding, result))
            return false;
    }
    return true;
}

static bool run_graph(void *module, const Work *work, Result *result)
{
    g_autofree char *doing = g_strdup_printf("%s: the graph of launches", work->launches->where);
    if (gpu_driver.why_no_graphs)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", gpu_driver.why_no_graphs);
    void *graph = NULL, *executable = NULL;
    announce(doing);
    bool ok = gpu_check(gpu_driver.create_graph(&graph, 0), doing, result) &&
              add_nodes(graph, module, work, result) &&
              gpu_check(gpu_driver.instantiate_graph(&executable, graph, 0), doing, result) &&
              gpu_check(gpu_driver.launch_graph(executable, NULL), doing, result) &&
              wait_for(doing, result);
    if (executable)
        gpu_driver.destroy_executable(executable);
    if (graph)
        gpu_driver.destroy_graph(graph);
    return ok;
}

bool gpu_run_image(const void *image, const Work *work, Result *result)
{
    void *module = NULL;
    if (!gpu_check(gpu_driver.load_module(&module, image), "loading the kernels", result))
        return false;
    bool ok = work->kind != WORK_GRAPH || run_graph(module, work, result);
    for (size_t i = 0; ok && work->kind == WORK_STREAM && i < work->count; i++)
        ok = launch_and_wait(module, &work->launches[i], result);
    gpu_driver.unload_module(module);
    return ok;
}

/* Each case loads a copy of its own, so that it sees no variable that another has changed. The copy
 * stays loaded, because its destructors would tear its runtime down, and stays open, because the
 * loader knows it by its path. That runtime shares our context, so one wait covers its streams. */
static bool call_host(const void *bytes, size_t size, const KernelLaunch *call, Result *result)
{
    int copy = files_in_memory(bytes, size);
    if (copy < 0)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot copy the compiled code: %s",
                          g_strerror(errno));
    g_autofree char *path = files_descriptor_path(copy);
    void *image = dlopen(path, RTLD_NOW);
    if (!image)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "%s; add its directory to LD_LIBRARY_PATH", dlerror());
    g_autofree char *running = g_strdup_printf("%s: the work of %s", call->where, call->name);
    g_autofree char *leaving = g_strdup_printf("%s: %s left an error", call->where, call->name);
    announce(running);
    int left_behind = ((int (*)(void **))dlsym(image, call->symbol))(call->arguments);
    return wait_for(running, result) && gpu_check(left_behind, leaving, result);
}

bool gpu_run(const Work *work, Result *result)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(GMappedFile) image = g_mapped_file_new_from_fd(work->image_fd, FALSE, &error);
    if (!image)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
    const char *bytes = g_mapped_file_get_contents(image);
    return work->kind == WORK_CALL
               ? call_host(bytes, g_mapped_file_get_length(image), work->launches, result)
               : gpu_run_image(bytes, work, result);
}
