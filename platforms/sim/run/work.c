#include "platforms/sim/run/work.h"

#include "base/clock.h"
#include "base/files.h"
#include "platforms/sim/run/debugger.h"
#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/grid.h"
#include "platforms/sim/run/host.h"
#include "platforms/sim/run/race.h"
#include "platforms/sim/run/shared.h"
#include "platforms/sim/run/undefined.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

enum { HOST_STACK_BYTES = 64 << 20, HOST_GUARD_BYTES = 1 << 20 };

Sim sim;

/* The work runs on a fiber, so that a finding can leave it from any depth. */
static struct {
    const Work *work;
    void *library;
    bool *has_run;
    bool has_passed;
} running;

/* The copies of the images that have stayed loaded, by work_key. */
static GHashTable *kept_copies;

static CordonSimIndex index_of(const uint32_t *sizes)
{
    return (CordonSimIndex){sizes[0], sizes[1], sizes[2]};
}

static bool run_launch(const KernelLaunch *launch)
{
    sim.where = launch->where;
    sim.kernel_name = launch->name;
    void *entry = dlsym(running.library, launch->symbol);
    if (running.work->kind == WORK_CALL) {
        int error = ((int (*)(void **))entry)(launch->arguments);
        return !error || host_report(error, sim.result);
    }
    CordonSimIndex grid = index_of(launch->grid), block = index_of(launch->block);
    g_autofree char *refusal =
        grid_refusal(grid, block, launch->shared_bytes, CORDON_SIM_MAX_SHARED_BYTES);
    if (refusal)
        return result_set(sim.result, OUTCOME_FAULT, "%s: %s cannot be launched: %s", launch->where,
                          launch->name, refusal);
    ((void (*)(void **))entry)(launch->arguments);
    grid_take_prepared();
    grid_run(grid, block, launch->shared_bytes);
    return true;
}

/* In a graph, any of the nodes that have nothing to wait for. */
static size_t next_launch(const Work *work, size_t position)
{
    size_t chosen = position;
    int choices = 0;
    for (size_t i = 0; work->kind == WORK_GRAPH && i < work->count; i++) {
        bool is_ready = !running.has_run[i];
        for (size_t k = 0; k < work->launches[i].after_count; k++)
            is_ready &= running.has_run[work->launches[i].after[k]];
        if (is_ready && g_rand_int_range(sim.random, 0, ++choices) == 0)
            chosen = i;
    }
    running.has_run[chosen] = true;
    return chosen;
}

typedef struct {
    double cpu_us, wall_us;
    long sleeps;
} Clocks;

static Clocks read_clocks(void)
{
    struct rusage usage;
    getrusage(RUSAGE_SELF, &usage);
    return (Clocks){clock_precise_us(CLOCK_PROCESS_CPUTIME_ID), clock_precise_us(CLOCK_MONOTONIC),
                    usage.ru_nvcsw};
}

/* CPU time, which the load on the host hardly moves, unless the work slept. */
static void stop_lap(Lap *lap, Clocks start)
{
    Clocks now = read_clocks();
    double cpu_us = now.cpu_us - start.cpu_us;
    lap->us = now.sleeps == start.sleeps ? cpu_us : now.wall_us - start.wall_us;
    lap->waited_us = lap->us - cpu_us;
    for (size_t i = 0; i < lap->snapshot_count; i++) {
        DeviceCopy copy = lap->snapshots[i];
        memcpy((void *)(uintptr_t)copy.to, (void *)(uintptr_t)copy.from, copy.bytes);
    }
}

static bool load_and_run(const Work *work)
{
    running.library = dlopen(sim.image_path, RTLD_NOW);
    if (!running.library) {
        const char *error = dlerror(), *cause = strstr(error, "undefined symbol");
        return result_set(sim.result, OUTCOME_BUILD_ERROR, "%s: the sources do not link: %s",
                          sim.where, cause ? cause : error);
    }
    sim.image = dlsym(running.library, "cordon_sim_image");
    bool ok = debugger_attach(sim.result);
    Clocks start = read_clocks();
    for (size_t i = 0; ok && i < work->count; i++)
        ok = run_launch(&work->launches[next_launch(work, i)]);
    if (work->lap)
        stop_lap(work->lap, start);
    return ok;
}

static void host_main(void)
{
    running.has_passed = load_and_run(running.work);
    fiber_switch(sim.runner);
}

/* The linker has dropped what the kernels cannot reach, so a mark that is left stands for code that
 * might run. */
static bool is_supported(const char *image, size_t size, Result *result)
{
    const char *mark = memmem(image, size, UNSUPPORTED_MARK, strlen(UNSUPPORTED_MARK));
    if (!mark)
        return true;
    mark += strlen(UNSUPPORTED_MARK);
    const char *construct = g_strrstr(mark, ": ");
    g_autofree char *place = g_strndup(mark, (size_t)(construct - mark));
    return sim_skip(result, place, construct + 2);
}

/* A thread_local, or a binding of the C++ library's, can keep an image loaded for good. The loader
 * would then answer with it for the same file or path, so each load has a copy of its own, whose
 * descriptor is not given up before the image is. */
static Fd copy_image(int image_fd, Result *result)
{
    g_autoptr(GMappedFile) file = g_mapped_file_new_from_fd(image_fd, FALSE, NULL);
    const char *image = file ? g_mapped_file_get_contents(file) : NULL;
    if (image && !is_supported(image, g_mapped_file_get_length(file), result))
        return -1;
    Fd copy = image ? files_in_memory(image, g_mapped_file_get_length(file)) : -1;
    if (copy < 0)
        result_set(result, OUTCOME_ENVIRONMENT_ERROR, "cannot copy the compiled code: %s",
                   g_strerror(errno));
    return copy;
}

static void unload(void)
{
    race_is_pending = false;
    shared_forget();
    sim.image = NULL;
    /* Destructors may still free device memory. */
    if (running.library)
        dlclose(running.library);
    host_forget();
    for (guint i = regions ? regions->len : 0; i-- > 0;)
        if (((Region *)regions->pdata[i])->space != SPACE_TENSOR)
            region_free(regions->pdata[i]);
}

bool work_run(const Work *work, Result *result)
{
    if (!kept_copies)
        kept_copies = g_hash_table_new(NULL, NULL);
    void *key = work_key(work), *kept = NULL;
    g_auto(Fd) copy = g_hash_table_steal_extended(kept_copies, key, NULL, &kept)
                          ? GPOINTER_TO_INT(kept)
                          : copy_image(work->image_fd, result);
    if (copy < 0)
        return false;
    char *stack = mmap(NULL, HOST_STACK_BYTES, PROT_READ | PROT_WRITE,
                       MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED || mprotect(stack, HOST_GUARD_BYTES, PROT_NONE) != 0)
        return result_set(result, OUTCOME_ENVIRONMENT_ERROR, "no memory for the simulator's stack");
    g_autofree char *path = files_descriptor_path(copy);
    g_autofree bool *has_run = g_new0(bool, work->count);
    g_autoptr(GRand) random =
        g_rand_new_with_seed_array((guint32[]){(guint32)work->seed, work->seed >> 32}, 2);
    sim = (Sim){.clock = sim.clock,
                .image_path = path,
                .where = work->launches[0].where,
                .random = random,
                .result = result,
                .runner = fiber_running};
    running.work = work;
    running.has_run = has_run;
    running.has_passed = false;

    Fiber host = {0};
    fiber_init(&host, stack, HOST_STACK_BYTES, host_main);
    finding_catch_signals(true);
    fiber_switch(&host);
    finding_catch_signals(false);
    grid_forget();
    (void)fflush(stdout);
    bool has_passed = undefined_judge(running.has_passed, result);
    debugger_wait();
    if (has_passed && work->instance)
        g_hash_table_insert(kept_copies, key, GINT_TO_POINTER(copy));
    else
        unload();
    if (dlopen(path, RTLD_NOW | RTLD_NOLOAD))
        copy = -1;
#ifdef __SANITIZE_ADDRESS__
    /* Its frames never return, and what is mapped here next must not inherit their marks. */
    __asan_unpoison_memory_region(host.context, stack + HOST_STACK_BYTES - (char *)host.context);
#endif
    munmap(stack, HOST_STACK_BYTES);
    sim = (Sim){.clock = sim.clock};
    return has_passed;
}
