/* Atomics and fences: the vendors', and the compiler's own, which the sanitizer turns into calls.
 */
#include "platforms/sim/run/access.h"
#include "platforms/sim/run/block.h"

#include <string.h>

static AccessKind kind_of(CordonSimAtomic atomic)
{
    return atomic == CORDON_SIM_COMPARE ? ACCESS_COMPARE : ACCESS_ATOMIC;
}

static uint64_t peek(const void *address, size_t bytes)
{
    return bytes == 4   ? *(const uint32_t *)address
           : bytes == 8 ? *(const uint64_t *)address
           : bytes == 2 ? *(const uint16_t *)address
                        : *(const uint8_t *)address;
}

static void begin(const void *address, size_t bytes, CordonSimAtomic atomic, const void *pc)
{
    if (!sim.block)
        return;
    block_poll();
    if ((uintptr_t)address & (bytes - 1))
        access_check_alignment(address, bytes);
    if (!sim.is_checking)
        return;
    /* An exchange may be the first write. */
    access_check(address, bytes, atomic == CORDON_SIM_EXCHANGE, kind_of(atomic), pc);
    block_self()->acquired_at = sim_tick();
}

/* Locks are often released by an exchange with no fence before it. */
static void before_store(void *address, size_t bytes, CordonSimAtomic atomic, const void *pc)
{
    if (!sim.is_checking)
        return;
    if (atomic == CORDON_SIM_EXCHANGE)
        cordon_sim_fence();
    else
        access_check(address, bytes, true, kind_of(atomic), pc);
}

CordonSimBits cordon_sim_atomic_load(const void *address, size_t bytes, CordonSimAtomic atomic)
{
    begin(address, bytes, atomic, CALLER);
    return peek(address, bytes);
}

void cordon_sim_atomic_store(void *address, size_t bytes, CordonSimAtomic atomic,
                             CordonSimBits value)
{
    before_store(address, bytes, atomic, CALLER);
    if (peek(address, bytes) != value)
        block_note_progress();
    if (bytes == 4)
        *(uint32_t *)address = (uint32_t)value;
    else
        memcpy(address, &value, bytes);
}

void cordon_sim_fence(void)
{
    if (sim.is_checking)
        block_self()->released_at = sim_tick();
}

void cordon_sim_sleep(void)
{
    if (sim.block)
        block_poll();
}

/* It moves only when it is read, so that runs are alike and a wait for it ends. */
long long cordon_sim_clock(void)
{
    static long long cycles;
    return cycles += 1000;
}

/* Host code has these too, perhaps on several threads, so they are really atomic. */
#define ORDER __ATOMIC_SEQ_CST
#define UPDATE_HOOK(bits, name, builtin, atomic)                                                   \
    HOOK(uint##bits##_t, hook_##name##bits, "__tsan_atomic" #bits "_" #name,                       \
         uint##bits##_t *address, uint##bits##_t value)                                            \
    {                                                                                              \
        begin(address, sizeof value, atomic, CALLER);                                              \
        before_store(address, sizeof value, atomic, CALLER);                                       \
        cordon_sim_fence();                                                                        \
        return builtin(address, value, ORDER);                                                     \
    }
#define COMPARE_HOOK(bits, Return, name, Expected, expected, returned)                             \
    HOOK(Return, hook_##name##bits, "__tsan_atomic" #bits "_compare_exchange_" #name,              \
         uint##bits##_t *address, Expected given, uint##bits##_t value)                            \
    {                                                                                              \
        begin(address, sizeof value, CORDON_SIM_COMPARE, CALLER);                                  \
        before_store(address, sizeof value, CORDON_SIM_COMPARE, CALLER);                           \
        bool is_equal =                                                                            \
            __atomic_compare_exchange_n(address, expected, value, false, ORDER, ORDER);            \
        return (void)is_equal, returned;                                                           \
    }
#define ATOMIC_HOOKS(bits)                                                                         \
    HOOK(uint##bits##_t, hook_load##bits, "__tsan_atomic" #bits "_load", uint##bits##_t *address)  \
    {                                                                                              \
        begin(address, sizeof *address, CORDON_SIM_UPDATE, CALLER);                                \
        return __atomic_load_n(address, ORDER);                                                    \
    }                                                                                              \
    UPDATE_HOOK(bits, store, __atomic_exchange_n, CORDON_SIM_EXCHANGE)                             \
    UPDATE_HOOK(bits, exchange, __atomic_exchange_n, CORDON_SIM_EXCHANGE)                          \
    UPDATE_HOOK(bits, fetch_add, __atomic_fetch_add, CORDON_SIM_UPDATE)                            \
    UPDATE_HOOK(bits, fetch_sub, __atomic_fetch_sub, CORDON_SIM_UPDATE)                            \
    UPDATE_HOOK(bits, fetch_and, __atomic_fetch_and, CORDON_SIM_UPDATE)                            \
    UPDATE_HOOK(bits, fetch_or, __atomic_fetch_or, CORDON_SIM_UPDATE)                              \
    UPDATE_HOOK(bits, fetch_xor, __atomic_fetch_xor, CORDON_SIM_UPDATE)                            \
    COMPARE_HOOK(bits, int, strong, uint##bits##_t *, given, is_equal)                             \
    COMPARE_HOOK(bits, int, weak, uint##bits##_t *, given, is_equal)                               \
    COMPARE_HOOK(bits, uint##bits##_t, val, uint##bits##_t, &given, given)
ATOMIC_HOOKS(8)
ATOMIC_HOOKS(16)
ATOMIC_HOOKS(32)
ATOMIC_HOOKS(64)

HOOK(void, hook_fence, "__tsan_atomic_thread_fence", void)
{
    __atomic_thread_fence(ORDER);
    cordon_sim_fence();
}
HOOK_ALIAS(hook_fence, hook_signal_fence, "__tsan_atomic_signal_fence",
           "__tsan_atomic_thread_fence");
