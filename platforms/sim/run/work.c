#include "platforms/sim/run/work.h"

#include "base/clock.h"
#include "platforms/sim/check/global_race.h"
#include "platforms/sim/check/leak.h"
#include "platforms/sim/check/shuffle.h"
#include "platforms/sim/run/grid.h"
#include "platforms/sim/run/host.h"

#include <dlfcn.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/resource.h>

enum { MAX_FRAMES = 48, MAX_CALLERS = 3, SIGNAL_STACK_BYTES = 256 * 1024 };

static GRecMutex lock;
static unsigned lock_depth;
static Run *current;

/* The programs that have stayed loaded, by work_key. */
static GHashTable *kept_programs;

Run *work_enter(void)
{
    g_rec_mutex_lock(&lock);
    if (current && !current->has_stopped) {
        lock_depth++;
        return current;
    }
    g_rec_mutex_unlock(&lock);
    return NULL;
}

void work_leave(Run *run)
{
    bool must_end = run->has_stopped && run->thread == g_thread_self();
    for (unsigned count = must_end ? lock_depth : 1; count > 0; count--) {
        lock_depth--;
        g_rec_mutex_unlock(&lock);
    }
    if (must_end)
        siglongjmp(run->end, 1);
}

static void set_current(Run *run)
{
    g_rec_mutex_lock(&lock);
    current = run;
    g_rec_mutex_unlock(&lock);
}

/* After a signal, the first address of host code is not a return address. */
static GStrv trace_host(const Run *run, const void *crashed_at)
{
    void *addresses[MAX_FRAMES];
    int count = backtrace(addresses, MAX_FRAMES);
    for (int i = 0; i < count; i++)
        addresses[i] = (char *)addresses[i] + (addresses[i] == crashed_at);
    return program_host_lines(run->program, (const void *const *)addresses, count);
}

const char *work_host_place(Run *run)
{
    g_auto(GStrv) lines = trace_host(run, NULL);
    return lines[0] ? work_keep(run, g_strdup(lines[0])) : run->where;
}

static void stop_at(Run *run, Outcome outcome, const void *crashed_at, const char *text)
{
    g_auto(GStrv) lines = trace_host(run, crashed_at);
    g_autoptr(GString) all = g_string_new(NULL);
    g_string_printf(all, "%s: %s", lines[0] ? lines[0] : run->where, text);
    for (int i = 1; lines[0] && lines[i] && i <= MAX_CALLERS; i++)
        if (!g_str_equal(lines[i], lines[i - 1]))
            g_string_append_printf(all, ", called from %s", lines[i]);
    result_set(run->result, outcome, "%s", all->str);
    run->has_stopped = true;
}

void work_stop_host(Run *run, Outcome outcome, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    stop_at(run, outcome, NULL, work_keep(run, g_strdup_vprintf(format, arguments)));
    va_end(arguments);
}

void work_skip(Run *run, const char *place, const char *construct)
{
    g_autoptr(GPtrArray) gaps = g_ptr_array_new_with_free_func(g_free);
    sim_add_gap(gaps, place, construct);
    program_list_gaps(run->program, run->where, gaps);
    sim_skip(run->result, gaps);
    run->has_stopped = true;
}

/* The verb is "access to" where the processor does not say which it was. */
static const char *read_context(const ucontext_t *context, const void **crashed_at)
{
#ifdef __x86_64__
    enum { PAGE_FAULT_IS_WRITE = 2 };
    *crashed_at = (const void *)context->uc_mcontext.gregs[REG_RIP];
    return context->uc_mcontext.gregs[REG_ERR] & PAGE_FAULT_IS_WRITE ? "write of" : "read of";
#else
    *crashed_at = (const void *)context->uc_mcontext.pc;
    return "access to";
#endif
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    /* A crash in here, or on a thread of the host code's own, ends the process. */
    (void)signal(number, SIG_DFL);
    Run *run = current && current->thread == g_thread_self() ? work_enter() : NULL;
    if (!run)
        return;
    const void *crashed_at = NULL;
    const char *verb = read_context(context, &crashed_at);
    bool is_access = number == SIGSEGV || number == SIGBUS;
    const Region *region = is_access ? region_near((uintptr_t)info->si_addr) : NULL;
    if (region) {
        int64_t offset = (int64_t)((uintptr_t)info->si_addr - region->address);
        bool is_hosts_too = region->kind == REGION_MANAGED || region->kind == REGION_PINNED;
        char *text =
            g_strdup_printf("%s%s %s by host code, but %s", is_hosts_too ? "out-of-bounds " : "",
                            verb, work_keep(run, region_describe(region, offset)),
                            is_hosts_too ? work_keep(run, region_describe_size(region))
                                         : "that is device memory; copy it");
        stop_at(run, OUTCOME_FAULT, crashed_at, work_keep(run, text));
    } else {
        stop_at(run, OUTCOME_CRASH, crashed_at,
                number == SIGFPE ? "integer division by zero, or overflow"
                : is_access      ? "an illegal memory access"
                                 : g_strsignal(number));
    }
    work_leave(run);
}

static void catch_signals(bool is_on)
{
    static const int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT};
    static struct sigaction before[G_N_ELEMENTS(SIGNALS)];
    static char stack[SIGNAL_STACK_BYTES];
    static stack_t stack_before;
    const struct sigaction ours = {.sa_sigaction = on_signal,
                                   .sa_flags = SA_ONSTACK | SA_SIGINFO | SA_NODEFER};
    sigaltstack(is_on ? &(stack_t){.ss_sp = stack, .ss_size = sizeof stack} : &stack_before,
                is_on ? &stack_before : NULL);
    for (size_t i = 0; i < G_N_ELEMENTS(SIGNALS); i++)
        sigaction(SIGNALS[i], is_on ? &ours : &before[i], is_on ? &before[i] : NULL);
}

static bool run_launch(Run *run, const KernelLaunch *launch)
{
    const Symbol *symbol = g_hash_table_lookup(run->program->module->by_name, launch->symbol);
    if (!symbol || symbol->kind != SYMBOL_KERNEL)
        return result_set(run->result, OUTCOME_BUILD_ERROR, "%s: %s is no __global__ function",
                          launch->where, launch->name);
    GridLaunch grid = {program_kernel(run->program, symbol),
                       launch->name,
                       {launch->grid[0], launch->grid[1], launch->grid[2]},
                       {launch->block[0], launch->block[1], launch->block[2]},
                       launch->shared_bytes,
                       launch->arguments,
                       launch->is_cooperative,
                       {launch->cluster[0], launch->cluster[1], launch->cluster[2]}};
    g_autofree char *refusal = grid_refusal(run->program, &grid, SIZE_MAX);
    if (refusal)
        return result_set(run->result, OUTCOME_FAULT, "%s: %s cannot be launched: %s",
                          launch->where, launch->name, refusal);
    bool has_passed = grid_run(run, &grid);
    streams_finish_all(run->streams);
    return has_passed;
}

static bool run_call(Run *run, const KernelLaunch *call)
{
    int (*entry)(void **) = (int (*)(void **))dlsym(run->program->library, call->symbol);
    int error = entry(call->arguments);
    streams_finish_all(run->streams);
    return !run->has_stopped && (!error || host_report(run, error));
}

/* In a graph, any of the nodes that have nothing to wait for. */
static size_t next_launch(const Run *run, const Work *work, size_t position, bool *has_run)
{
    size_t chosen = position;
    int choices = 0;
    for (size_t i = 0; work->kind == WORK_GRAPH && i < work->count; i++) {
        bool is_ready = !has_run[i];
        for (size_t k = 0; k < work->launches[i].after_count; k++)
            is_ready &= has_run[work->launches[i].after[k]];
        if (is_ready && g_rand_int_range(run->random, 0, ++choices) == 0)
            chosen = i;
    }
    has_run[chosen] = true;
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
static void stop_sample(TimingSample *sample, Clocks start)
{
    Clocks now = read_clocks();
    double cpu_us = now.cpu_us - start.cpu_us;
    sample->us = now.sleeps == start.sleeps ? cpu_us : now.wall_us - start.wall_us;
    sample->waited_us = sample->us - cpu_us;
    for (size_t i = 0; i < sample->snapshot_count; i++) {
        DeviceCopy copy = sample->snapshots[i];
        memcpy(region_memory_at(copy.to), region_memory_at(copy.from), copy.bytes);
    }
}

static bool run_all(Run *run, const Work *work, bool *has_run)
{
    if (sigsetjmp(run->end, true))
        return false;
    bool is_call = work->kind == WORK_CALL;
    if (is_call && !run->program->library &&
        !program_open_host(run->program, run->where, run->result))
        return false;
    size_t held_bytes = leak_held_bytes(run->program);
    Clocks start = read_clocks();
    for (size_t i = 0; i < work->count; i++) {
        const KernelLaunch *launch = &work->launches[next_launch(run, work, i, has_run)];
        run->where = launch->where;
        if (!(is_call ? run_call : run_launch)(run, launch))
            return false;
    }
    if (work->sample)
        stop_sample(work->sample, start);
    else if (run->program->has_checks && !run->is_trial &&
             leak_held_bytes(run->program) > held_bytes)
        return leak_check(run, run_call, work->launches,
                          (read_clocks().wall_us - start.wall_us) / G_USEC_PER_SEC);
    return true;
}

bool work_run(const Work *work, Result *result)
{
    if (!kept_programs)
        kept_programs = g_hash_table_new(NULL, NULL);
    bool is_call = work->kind == WORK_CALL;
    Program *program = NULL;
    if (!g_hash_table_steal_extended(kept_programs, work_key(work), NULL, (void **)&program) &&
        !(program = program_new(work->image_fd, is_call, result)))
        return false;
    g_autofree bool *has_run = g_new0(bool, work->count);
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GRand) random =
        g_rand_new_with_seed_array((guint32[]){(guint32)work->seed, work->seed >> 32}, 2);
    g_autoptr(GString) format = g_string_new(NULL), argument = g_string_new(NULL);
    Run run = {program,
               result,
               work->launches[0].where,
               random,
               texts,
               {format, argument},
               .streams = streams_new(),
               .thread = g_thread_self()};

    set_current(&run);
    if (is_call) {
        host_begin();
        catch_signals(true);
    }
    bool has_passed = run_all(&run, work, has_run);
    if (is_call)
        catch_signals(false);
    set_current(NULL);
    global_race_end(&run);
    streams_free(run.streams);
    (void)fflush(stdout);
    has_passed = shuffle_judge(&run, has_passed && !run.has_stopped);
    if (has_passed && work->instance)
        g_hash_table_insert(kept_programs, work_key(work), program);
    else
        program_free(program);
    return has_passed;
}
