/* Starts an attempt's work on a GPU: launches in a stream, a graph of them, or a host function. */
#include "base/files.h"
#include "platforms/gpu/device.h"
#include "platforms/gpu/timing_sample.h"

#include <dlfcn.h>
#include <errno.h>

typedef struct {
    GMappedFile *file; /* a runtime that loads lazily reads it later */
    void *module, *library;
} Loaded;

static GHashTable *loaded_images; /* by work_key */

static char *describe_launch(const KernelLaunch *launch)
{
    const uint32_t *grid = launch->grid, *block = launch->block, *size = launch->cluster;
    g_autofree char *cluster = g_strdup_printf(", cluster (%u, %u, %u)", size[0], size[1], size[2]);
    return g_strdup_printf(
        "%s: %slaunch of %s with grid (%u, %u, %u)%s, block (%u, %u, %u) and %u shared bytes",
        launch->where, launch->is_cooperative ? "cooperative " : "", launch->name, grid[0], grid[1],
        grid[2], size[0] ? cluster : "", block[0], block[1], block[2], launch->shared_bytes);
}

static bool has_attributes(const KernelLaunch *launch)
{
    return launch->cluster[0] || launch->is_cooperative;
}

static bool check_attributes(const Work *work, Result *result)
{
    for (const KernelLaunch *launch = work->launches; launch < work->launches + work->count;
         launch++) {
        const char *lack = has_attributes(launch)
                               ? gpu_driver.why_no_attributes(launch, work->kind == WORK_GRAPH)
                               : NULL;
        if (lack)
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s: %s", launch->where, lack);
    }
    return true;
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

static bool wait_for(const char *doing, TimingSample *sample, Result *result)
{
    int code = sample ? timing_sample_stop(sample) : gpu_driver.synchronize();
    announce(NULL);
    return gpu_check(code, doing, result);
}

static bool start_sample(const Work *work, Result *result)
{
    int code = timing_sample_start(work->sample);
    if (code == gpu_driver.out_of_memory)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                          "no device memory is left to clear the caches with; time a smaller case");
    return gpu_check(code, "starting the clock", result);
}

static bool check_launch(int code, const KernelLaunch *launch, Result *result)
{
    g_autofree char *launching = code ? describe_launch(launch) : NULL;
    return gpu_check(code, launching, result);
}

static bool launch_kernel(void *module, const KernelLaunch *launch, Result *result)
{
    const uint32_t *grid = launch->grid, *block = launch->block;
    void *function = NULL;
    int code = find_function(module, launch, &function);
    code = code ? code
           : has_attributes(launch)
               ? gpu_driver.launch_with_attributes((GpuKernel){function, launch})
               : gpu_driver.launch(function, grid[0], grid[1], grid[2], block[0], block[1],
                                   block[2], launch->shared_bytes, NULL, launch->arguments, NULL);
    return check_launch(code, launch, result);
}

/* Waiting after each launch costs microseconds, and ties a fault to the kernel that caused it. */
static bool launch_and_wait(void *module, const KernelLaunch *launch, Result *result)
{
    g_autofree char *running = g_strdup_printf("%s: kernel %s", launch->where, launch->name);
    announce(running);
    return launch_kernel(module, launch, result) && wait_for(running, NULL, result);
}

static bool run_stream(void *module, const Work *work, Result *result)
{
    bool ok = start_sample(work, result);
    for (size_t i = 0; ok && i < work->count; i++)
        ok = (work->sample ? launch_kernel : launch_and_wait)(module, &work->launches[i], result);
    return ok &&
           ((work->count && !work->sample) || wait_for("the timed launches", work->sample, result));
}

static bool add_nodes(void *graph, void *module, const Work *work, Result *result)
{
    g_autofree void **nodes = g_new0(void *, work->count), **after = g_new0(void *, work->count);
    for (size_t i = 0; i < work->count; i++) {
        GpuKernel kernel = {.launch = &work->launches[i]};
        size_t after_count = kernel.launch->after_count;
        for (size_t k = 0; k < after_count; k++)
            after[k] = nodes[kernel.launch->after[k]];
        int code = find_function(module, kernel.launch, &kernel.function);
        code = code ? code
                    : gpu_driver.add_kernel_node(&nodes[i], graph, after_count ? after : NULL,
                                                 after_count, kernel);
        if (!check_launch(code, kernel.launch, result))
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
              (!gpu_driver.upload_graph ||
               gpu_check(gpu_driver.upload_graph(executable, NULL), doing, result)) &&
              start_sample(work, result) &&
              gpu_check(gpu_driver.launch_graph(executable, NULL), doing, result) &&
              wait_for(doing, work->sample, result);
    if (executable)
        gpu_driver.destroy_executable(executable);
    if (graph)
        gpu_driver.destroy_graph(graph);
    return ok;
}

static bool run_module(void *module, const Work *work, Result *result)
{
    return check_attributes(work, result) &&
           (work->kind == WORK_GRAPH ? run_graph : run_stream)(module, work, result);
}

static void *load_module(const void *image, Result *result)
{
    void *module = NULL;
    return gpu_check(gpu_driver.load_module(&module, image), "loading the kernels", result) ? module
                                                                                            : NULL;
}

bool gpu_run_image(const void *image, const Work *work, Result *result)
{
    void *module = load_module(image, result);
    bool ok = module && run_module(module, work, result);
    g_clear_pointer(&module, gpu_driver.unload_module);
    return ok;
}

/* Loads a private copy of a `call`'s shared object, so that it sees no variable that another case
 * has changed. The copy is never unloaded, because its destructors would tear its runtime down. Its
 * file stays open, because the loader knows it by its path. */
static void *load_library(const void *bytes, size_t size, Result *result)
{
    int copy = files_in_memory(bytes, size);
    if (copy < 0) {
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot copy the compiled code: %s",
                   g_strerror(errno));
        return NULL;
    }
    g_autofree char *path = files_descriptor_path(copy);
    void *library = dlopen(path, RTLD_NOW);
    if (!library)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s; add its directory to LD_LIBRARY_PATH",
                   dlerror());
    return library;
}

/* The library's runtime shares our context, so one wait covers its streams. */
static bool call_host(void *library, const Work *work, Result *result)
{
    const KernelLaunch *call = work->launches;
    g_autofree char *running = g_strdup_printf("%s: the work of %s", call->where, call->name);
    g_autofree char *leaving = g_strdup_printf("%s: %s left an error", call->where, call->name);
    int (*entry)(void **) = (int (*)(void **))dlsym(library, call->symbol);
    announce(running);
    if (!start_sample(work, result))
        return false;
    int left_behind = entry(call->arguments);
    return wait_for(running, work->sample, result) && gpu_check(left_behind, leaving, result);
}

static void loaded_free(void *data)
{
    g_autofree Loaded *loaded = data;
    g_clear_pointer(&loaded->module, gpu_driver.unload_module);
    g_clear_pointer(&loaded->file, g_mapped_file_unref);
}

static bool load(const Work *work, Loaded *loaded, Result *result)
{
    g_autoptr(GError) error = NULL;
    if (!(loaded->file = g_mapped_file_new_from_fd(work->image_fd, FALSE, &error)))
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "%s", error->message);
    const char *bytes = g_mapped_file_get_contents(loaded->file);
    if (work->kind == WORK_CALL)
        loaded->library = load_library(bytes, g_mapped_file_get_length(loaded->file), result);
    else
        loaded->module = load_module(bytes, result);
    return loaded->library || loaded->module;
}

bool gpu_run(const Work *work, Result *result)
{
    if (!work->count)
        return run_stream(NULL, work, result);
    if (!loaded_images)
        loaded_images = g_hash_table_new_full(NULL, NULL, NULL, loaded_free);
    void *key = work_key(work);
    Loaded *loaded = g_hash_table_lookup(loaded_images, key);
    if (!loaded)
        g_hash_table_insert(loaded_images, key, loaded = g_new0(Loaded, 1));
    bool ok = (loaded->file || load(work, loaded, result)) &&
              (loaded->library ? call_host(loaded->library, work, result)
                               : run_module(loaded->module, work, result));
    if (!ok || !work->instance)
        g_hash_table_remove(loaded_images, key);
    return ok;
}

void gpu_unload(void)
{
    g_clear_pointer(&loaded_images, g_hash_table_unref);
}
