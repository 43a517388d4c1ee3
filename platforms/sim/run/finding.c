#include "platforms/sim/run/finding.h"

#include "platforms/sim/run/debugger.h"
#include "platforms/sim/run/region.h"

#include <execinfo.h>
#include <signal.h>
#include <string.h>

enum { MAX_FRAMES = 16, SIGNAL_STACK_BYTES = 256 * 1024 };

static bool is_in_handler;
static GSList *kept;
char *finding_postponed;

const char *finding_keep(char *text)
{
    kept = g_slist_prepend(kept, text);
    return text;
}

static bool is_users(const char *place)
{
    return !g_str_has_prefix(place, "??") && !g_str_has_prefix(place, "/usr/") &&
           !g_str_has_suffix(place, ":0") && !g_str_has_suffix(place, ":?") &&
           !strstr(place, "/include/cordon/") && !strstr(place, "/include/c++/") &&
           !strstr(place, ".yaml:");
}

/* The user's lines at some addresses, inlined calls included, innermost first. */
static GStrv look_up(void *const *pcs, int count)
{
    g_autoptr(GStrvBuilder) arguments = g_strv_builder_new(), places = g_strv_builder_new();
    g_strv_builder_add_many(arguments, "addr2line", "-i", "-e", sim.image_path, "0", NULL);
    for (int i = 0; i < count; i++) {
        if (!sim_in_image(pcs[i]))
            continue;
        /* A return address lies after its call; the address of a crash does not. */
        long offset = (const char *)pcs[i] - sim.image->start - !(is_in_handler && i == 0);
        g_autofree char *address = g_strdup_printf("%lx", offset);
        g_strv_builder_add(arguments, address);
    }
    g_auto(GStrv) argv = g_strv_builder_end(arguments);
    g_autofree char *out = NULL;
    g_spawn_sync(NULL, argv, NULL, G_SPAWN_SEARCH_PATH | G_SPAWN_STDERR_TO_DEV_NULL, NULL, NULL,
                 &out, NULL, NULL, NULL);
    g_auto(GStrv) lines = g_strsplit(out ? out : "", "\n", -1);
    for (char **line = lines; *line && **line; line++) {
        char *note = strstr(*line, " (discriminator"), *place = *line;
        if (note)
            *note = '\0';
        while (g_str_has_prefix(place, "./"))
            place += 2;
        if (is_users(place))
            g_strv_builder_add(places, place);
    }
    return g_strv_builder_end(places);
}

static GStrv trace(const void *pc)
{
    void *pcs[MAX_FRAMES] = {(void *)pc};
    int count = pc ? 1 : backtrace(pcs, MAX_FRAMES), first = 0;
    while (first < count && !sim_in_image(pcs[first]))
        first++;
    return look_up(pcs + first, count - first);
}

char *finding_place(const void *pc)
{
    g_auto(GStrv) places = trace(pc);
    return g_strdup(places[0] ? places[0] : sim.where);
}

char *finding_index(CordonSimIndex index)
{
    return g_strdup_printf("(%u, %u, %u)", index.x, index.y, index.z);
}

static char *finding_text(const void *pc, const char *text)
{
    g_auto(GStrv) places = trace(pc);
    GString *all = g_string_new(NULL);
    g_string_printf(all, "%s: %s", places[0] ? places[0] : sim.where, text);
    if (sim.block) {
        g_autofree char *block = finding_index(cordon_sim_block);
        g_autofree char *thread = finding_index(cordon_sim_thread);
        g_string_append_printf(all, "; kernel %s, block %s, thread %s", sim.kernel_name, block,
                               thread);
    }
    for (int i = 1; places[0] && places[i] && i < 4; i++)
        if (!g_str_equal(places[i], places[i - 1]))
            g_string_append_printf(all, ", called from %s", places[i]);
    return g_string_free(all, FALSE);
}

void finding_stop(void)
{
    if (finding_postponed)
        result_set(sim.result, OUTCOME_FAULT, "%s",
                   finding_keep(g_steal_pointer(&finding_postponed)));
    g_clear_slist(&kept, g_free);
    debugger_stop(sim.result->message);
    fiber_switch(sim.runner);
}

void finding_blame_host(const char *what)
{
    result_set(sim.result, OUTCOME_ENVIRONMENT_ERROR,
               "the host has no memory for %s; check `ulimit -v` and vm.max_map_count", what);
    finding_stop();
}

void finding_postpone(const char *text)
{
    finding_postponed = finding_text(NULL, text);
}

void finding_flush(void)
{
    if (finding_postponed)
        finding_stop();
}

static void stop_with(Outcome outcome, const void *pc, char *text)
{
    result_set(sim.result, outcome, "%s", finding_keep(finding_text(pc, finding_keep(text))));
    finding_stop();
}

void finding_report(const void *pc, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    stop_with(OUTCOME_FAULT, pc, text);
}

void cordon_sim_unsupported(const char *construct)
{
    sim_skip(sim.result, finding_keep(finding_place(NULL)), construct);
    finding_stop();
}

void cordon_sim_trap(void)
{
    finding_report(NULL, "the kernel trapped");
}

HOOK(void, hook_assertion, "__wrap___assert_fail", const char *condition)
{
    stop_with(sim.block ? OUTCOME_FAULT : OUTCOME_CRASH, NULL,
              g_strdup_printf("the assertion `%s` failed", condition));
}

/* From -fsanitize=return. Without it, g++ runs on into whatever code comes next. */
HOOK(void, hook_missing_return, "__wrap___ubsan_handle_missing_return", void)
{
    finding_report(NULL, "the function ends without returning its value");
}

static char *describe_signal(int number, const void *address)
{
    const Region *region = region_near(address);
    if (number == SIGFPE)
        return g_strdup("integer division by zero, or overflow");
    if (number != SIGSEGV && number != SIGBUS)
        return g_strdup(g_strsignal(number));
    if (!region)
        return g_strdup("an illegal memory access");
    if (region->space == SPACE_PRIVATE)
        return g_strdup("the thread overflowed its stack, or an array on it");
    g_autofree char *element = region_describe(region, address);
    return g_strdup_printf("out-of-bounds access to %s", element);
}

static void on_signal(int number, siginfo_t *info, void *context)
{
    Outcome outcome = sim.block ? OUTCOME_FAULT : OUTCOME_CRASH;
    /* The stack that a kernel has overwritten may be too broken to walk. */
    if (is_in_handler)
        stop_with(outcome, &sim,
                  g_strdup("the stack is overwritten, as by a local array's overflow"));
    char *text = describe_signal(number, info->si_addr);
    is_in_handler = true;
    stop_with(outcome, NULL, text);
}

void finding_catch_signals(bool is_on)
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
    is_in_handler = false;
}
