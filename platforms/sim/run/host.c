#include "platforms/sim/run/host.h"

#include "platforms/sim/run/grid.h"

#include <pthread.h>
#include <string.h>

enum { MAX_NESTED_LAUNCHES = 16 };

#define ERROR_NAME(cuda, hip) (IS_CUDA ? "cudaError" cuda : "hipError" hip)
static const struct {
    int error;
    const char *name, *text;
} ERRORS[] = {
    {0, IS_CUDA ? "cudaSuccess" : "hipSuccess", "no error"},
    {CORDON_SIM_INVALID_VALUE, ERROR_NAME("InvalidValue", "InvalidValue"), "invalid argument"},
    {CORDON_SIM_NO_MEMORY, ERROR_NAME("MemoryAllocation", "OutOfMemory"), "out of memory"},
    {CORDON_SIM_INVALID_CONFIGURATION, ERROR_NAME("InvalidConfiguration", "InvalidConfiguration"),
     "invalid configuration argument"},
    {CORDON_SIM_INVALID_SYMBOL, ERROR_NAME("InvalidSymbol", "InvalidSymbol"),
     "invalid device symbol"},
    {CORDON_SIM_INVALID_FUNCTION, ERROR_NAME("InvalidDeviceFunction", "InvalidDeviceFunction"),
     "invalid device function"},
    {CORDON_SIM_INVALID_DEVICE, ERROR_NAME("InvalidDevice", "InvalidDevice"),
     "invalid device ordinal"},
    {CORDON_SIM_INVALID_HANDLE, ERROR_NAME("InvalidResourceHandle", "InvalidHandle"),
     "invalid resource handle"},
    {CORDON_SIM_LAUNCH_FAILURE, ERROR_NAME("LaunchFailure", "LaunchFailure"),
     "unspecified launch failure"},
    {-1, ERROR_NAME("Unknown", "Unknown"), "unknown error"},
};

/* `<<<>>>` pushes its sizes, works out the arguments, which may take other launches, and calls the
 * kernel's stand-in, which pops the sizes and launches. */
typedef struct {
    CordonSimLaunch launch;
    const void *pushed_at;
} Configuration;

static _Thread_local struct {
    int last_error;
    Configuration configurations[MAX_NESTED_LAUNCHES];
    unsigned configuration_count;
    const void *popped_from;
} thread;

void host_begin(void)
{
    memset(&thread, 0, sizeof thread);
}

int host_leave(Run *run, int error, const void *caller, char *reason)
{
    if (reason) {
        run->error = thread.last_error = error;
        run->reason = work_keep(run, reason);
        run->failed_at = caller;
    }
    bool has_stopped = run->has_stopped;
    work_leave(run);
    return has_stopped ? CORDON_SIM_LAUNCH_FAILURE : reason ? error : 0;
}

int cordon_sim_error(int error, const char *reason)
{
    ENTER(run);
    return host_leave(run, error, CALLER, g_strdup(reason));
}

int cordon_sim_last_error(int clears)
{
    int error = thread.last_error;
    if (clears)
        thread.last_error = 0;
    return error;
}

const char *cordon_sim_error_text(int error, int wants_name)
{
    size_t i = 0;
    while (i + 1 < G_N_ELEMENTS(ERRORS) && ERRORS[i].error != error)
        i++;
    return wants_name ? ERRORS[i].name : ERRORS[i].text;
}

void cordon_sim_returning(long long value)
{
    Run *run = work_enter();
    if (!run)
        return;
    run->returned = value;
    run->returned_at = CALLER;
    work_leave(run);
}

bool host_report(Run *run, int error)
{
    const char *name = cordon_sim_error_text(error, true);
    bool is_the_apis = error == run->error;
    const void *at = is_the_apis              ? run->failed_at
                     : error == run->returned ? run->returned_at
                                              : NULL;
    g_autofree char *found = at ? program_host_place(run->program, at) : NULL;
    const char *place = found ? found : run->where;
    if (is_the_apis)
        return result_set(run->result, OUTCOME_FAULT, "%s: %s: %s", place, name, run->reason);
    return result_set(run->result, OUTCOME_FAULT, "%s: the function returned error %d (%s)", place,
                      error, name);
}

/* Only the work's own thread can be unwound. Another one just ends. */
static _Noreturn void stop(Outcome outcome, const char *before, const char *text, const char *after)
{
    Run *run = work_enter();
    if (run && outcome == OUTCOME_SKIP)
        work_skip(run, work_host_place(run), text);
    else if (run)
        work_stop_host(run, outcome, "%s%s%s", before, text, after);
    if (run)
        work_leave(run);
    pthread_exit(NULL);
}

void cordon_sim_unsupported(const char *construct)
{
    stop(OUTCOME_SKIP, "", construct, "");
}

void cordon_sim_assertion(const char *condition)
{
    stop(OUTCOME_CRASH, "the assertion `", condition, "` failed");
}

void cordon_sim_missing_return(void)
{
    stop(OUTCOME_FAULT, "", "the function ends without returning its value", "");
}

long long cordon_sim_clock(void)
{
    static long long nanoseconds;
    return __atomic_add_fetch(&nanoseconds, 1000, __ATOMIC_RELAXED);
}

/* Launches */

void cordon_sim_push(const CordonSimLaunch *launch)
{
    thread.configurations[thread.configuration_count++ % MAX_NESTED_LAUNCHES] =
        (Configuration){*launch, CALLER};
}

int __cudaPopCallConfiguration(CordonSimIndex *grid, CordonSimIndex *block, size_t *shared_bytes,
                               void **stream)
{
    Configuration popped = {0};
    if (thread.configuration_count)
        popped = thread.configurations[--thread.configuration_count % MAX_NESTED_LAUNCHES];
    *grid = popped.launch.grid;
    *block = popped.launch.block;
    *shared_bytes = popped.launch.shared_bytes;
    *stream = popped.launch.stream;
    thread.popped_from = popped.pushed_at;
    return 0;
}

static const Symbol *find_kernel(Run *run, const void *stand_in)
{
    const Symbol *symbol = program_symbol_at(run->program, stand_in);
    return symbol && symbol->kind == SYMBOL_KERNEL ? symbol : NULL;
}

static int leave_without_kernel(Run *run, const void *caller)
{
    return host_leave(run, CORDON_SIM_INVALID_FUNCTION, caller,
                      g_strdup("what is named is no __global__ function"));
}

static size_t allowed_shared_bytes(Run *run, const Symbol *symbol)
{
    void *allowed = NULL;
    size_t fixed = program_kernel(run->program, symbol)->static_shared_bytes;
    if (g_hash_table_lookup_extended(run->program->allowed_shared, symbol, NULL, &allowed))
        return GPOINTER_TO_SIZE(allowed);
    return CORDON_SIM_DEFAULT_SHARED_BYTES - MIN(fixed, CORDON_SIM_DEFAULT_SHARED_BYTES);
}

int cordon_sim_launch(const void *kernel, const CordonSimLaunch *launch, void **arguments)
{
    const void *caller = thread.popped_from ? g_steal_pointer(&thread.popped_from) : CALLER;
    ENTER(run);
    const Symbol *symbol = find_kernel(run, kernel);
    if (!symbol)
        return leave_without_kernel(run, caller);
    GridLaunch grid = {program_kernel(run->program, symbol),
                       json_get_text(program_facts(run->program, symbol), "name"),
                       launch->grid,
                       launch->block,
                       launch->shared_bytes,
                       arguments,
                       launch->is_cooperative,
                       launch->cluster,
                       launch->stream,
                       caller};
    size_t allowed = allowed_shared_bytes(run, symbol);
    const char *refusal = work_keep(run, grid_refusal(run->program, &grid, allowed));
    if (!refusal)
        grid_run(run, &grid);
    return host_leave(
        run,
        launch->shared_bytes > allowed ? CORDON_SIM_INVALID_VALUE
                                       : CORDON_SIM_INVALID_CONFIGURATION,
        caller, refusal ? g_strdup_printf("%s cannot be launched: %s", grid.name, refusal) : NULL);
}

int cordon_sim_allow_shared(const void *kernel, int bytes)
{
    ENTER(run);
    const Symbol *symbol = find_kernel(run, kernel);
    if (!symbol)
        return leave_without_kernel(run, CALLER);
    size_t total = program_kernel(run->program, symbol)->static_shared_bytes + (size_t)bytes;
    if (bytes < 0 || total > CORDON_SIM_MAX_SHARED_BYTES(run->program->arch))
        return host_leave(run, CORDON_SIM_INVALID_VALUE, CALLER,
                          g_strdup_printf("a block cannot have %zd bytes of shared memory", total));
    g_hash_table_insert(run->program->allowed_shared, (Symbol *)symbol, GINT_TO_POINTER(bytes));
    return host_leave(run, 0, NULL, NULL);
}

int cordon_sim_describe(const void *kernel, int threads, size_t shared_bytes,
                        CordonSimKernelFacts *facts)
{
    *facts = (CordonSimKernelFacts){0};
    ENTER(run);
    const Symbol *symbol = find_kernel(run, kernel);
    if (!symbol)
        return leave_without_kernel(run, CALLER);
    const Kernel *code = program_kernel(run->program, symbol);
    *facts = (CordonSimKernelFacts){
        code->static_shared_bytes, allowed_shared_bytes(run, symbol), code->entry->stack_bytes,
        code->max_threads ? (int)code->max_threads : MAX_THREADS,
        (int)grid_occupancy(run->program, code, (unsigned)threads, shared_bytes)};
    return host_leave(run, 0, NULL, NULL);
}
