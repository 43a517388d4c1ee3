#include "platforms/sim/run/access.h"

#include "platforms/sim/run/block.h"
#include "platforms/sim/run/finding.h"
#include "platforms/sim/run/grid.h"

#include <string.h>

enum { NULL_PAGE_BYTES = 1 << 20 };

static const char *verb(bool is_write)
{
    return is_write ? "write" : "read";
}

static const char *element(const Region *region, const void *address)
{
    return finding_keep(region_describe(region, address));
}

static void report_stray(const Region *region, const char *address, size_t bytes, bool is_write)
{
    if (!region && (uintptr_t)address < NULL_PAGE_BYTES)
        finding_report(NULL, "%s through a null pointer", verb(is_write));
    else if (!region)
        finding_report(NULL,
                       "%s through a host pointer, or far out of bounds: the address is in no "
                       "tensor, allocation or shared array",
                       verb(is_write));
    else
        finding_report(NULL, "out-of-bounds %s of %zu byte%s at %s%s, but %s", verb(is_write),
                       bytes, bytes == 1 ? "" : "s", element(region, address),
                       region->space == SPACE_SHARED ? " in shared memory" : "",
                       finding_keep(region_describe_size(region)));
}

static void check_for_host(Region *region, const void *address, size_t bytes, bool is_write)
{
    if (!region || !sim.image || !sim.image->has_checks)
        return;
    if (region->space != SPACE_MANAGED && region->space != SPACE_PINNED)
        finding_report(NULL, "%s of %s by host code, but that is device memory; copy it",
                       verb(is_write), element(region, address));
    if (!region_holds(region, address, bytes))
        report_stray(region, address, bytes, is_write);
}

void access_check(const void *address, size_t bytes, bool is_write, AccessKind kind, const void *pc)
{
    if (!sim.block && bytes)
        check_for_host(region_near(address), address, bytes, is_write);
    if (!sim.is_checking || !bytes)
        return;
    Region *region = region_find(address);
    if (!region && grid_may_touch(address))
        return;
    if (!region || !region_holds(region, address, bytes))
        report_stray(region, address, bytes, is_write);
    else if (region->space == SPACE_SHARED)
        (is_write ? race_write : race_read)(region, address, bytes, kind, pc);
    else if (is_write)
        region_mark(region, address, bytes, true);
    else if (!region_is_written(region, address))
        finding_report(
            NULL, "read of %s, which nothing has written%s", element(region, address),
            region->space == SPACE_TENSOR ? "; write it first, or give the tensor an `init`" : "");
}

/* The same as access_check, with the usual cases inline. */
static inline __attribute__((always_inline)) void check_plain(const char *address, size_t bytes,
                                                              bool is_write, const void *pc)
{
    Region *region = region_near(address);
    if (G_LIKELY(region && sim.is_checking && region_holds(region, address, bytes))) {
        size_t offset = (size_t)(address - region->base);
        if (region->space == SPACE_SHARED) {
            if (is_write)
                race_write(region, address, bytes, ACCESS_PLAIN, pc);
            else if (!race_read_quickly(region, offset, bytes, pc))
                race_read(region, address, bytes, ACCESS_PLAIN, pc);
            return;
        }
        if (is_write ? !region->written : region_is_written(region, address))
            return;
        if (is_write && offset % 64 + bytes <= 64) {
            region->written[offset / 64] |= ((1ULL << bytes) - 1) << offset % 64;
            return;
        }
    }
    access_check(address, bytes, is_write, ACCESS_PLAIN, pc);
}

static void check_volatile(const void *address, size_t bytes, bool is_write, const void *pc)
{
    const Region *region = region_near(address);
    bool is_shared = region && region->space == SPACE_SHARED;
    if (sim.block && !(region && region->space == SPACE_PRIVATE)) {
        if (!is_write)
            block_poll();
        if (is_shared && !IS_CUDA)
            warp_keep_step(pc);
    }
    access_check(address, bytes, is_write, ACCESS_VOLATILE, pc);
    if (is_shared && !is_write && sim.is_checking)
        sim.thread->acquired_at = sim_tick();
}

void access_check_alignment(const void *address, size_t alignment)
{
    const Region *region = region_find(address);
    if (sim.block && region && region->space != SPACE_PRIVATE && (uintptr_t)address % alignment)
        finding_report(NULL,
                       "misaligned access at %s: its type needs a multiple of %zu bytes, and the "
                       "address is %zu past one",
                       element(region, address), alignment, (size_t)address % alignment);
}

#define ACCESS_HOOK(name, check, bytes, is_write)                                                  \
    HOOK(void, hook_##name##bytes, "__tsan_" #name #bytes, const char *address)                    \
    {                                                                                              \
        check(address, bytes, is_write, CALLER);                                                   \
    }
#define ACCESS_HOOKS(bytes)                                                                        \
    ACCESS_HOOK(read, check_plain, bytes, false)                                                   \
    ACCESS_HOOK(write, check_plain, bytes, true)                                                   \
    ACCESS_HOOK(unaligned_read, check_plain, bytes, false)                                         \
    ACCESS_HOOK(unaligned_write, check_plain, bytes, true)                                         \
    ACCESS_HOOK(volatile_read, check_volatile, bytes, false)                                       \
    ACCESS_HOOK(volatile_write, check_volatile, bytes, true)                                       \
    ACCESS_HOOK(unaligned_volatile_read, check_volatile, bytes, false)                             \
    ACCESS_HOOK(unaligned_volatile_write, check_volatile, bytes, true)
ACCESS_HOOKS(1)
ACCESS_HOOKS(2)
ACCESS_HOOKS(4)
ACCESS_HOOKS(8)
ACCESS_HOOKS(16)

HOOK(void, hook_read_range, "__tsan_read_range", const void *address, size_t bytes)
{
    access_check(address, bytes, false, ACCESS_PLAIN, CALLER);
}

HOOK(void, hook_write_range, "__tsan_write_range", const void *address, size_t bytes)
{
    access_check(address, bytes, true, ACCESS_PLAIN, CALLER);
}

HOOK(void, hook_vptr_update, "__tsan_vptr_update", const void *address, const void *value)
{
    access_check(address, sizeof value, true, ACCESS_PLAIN, CALLER);
}

HOOK(void, hook_nothing, "__tsan_init", void)
{
}

HOOK(void, hook_vptr_read, "__tsan_vptr_read", const void *address)
{
    access_check(address, sizeof address, false, ACCESS_PLAIN, CALLER);
}

/* The sanitizer leaves these to its library, so the linker wraps them. */
HOOK(void *, hook_memmove, "__wrap_memmove", void *to, const void *from, size_t bytes)
{
    access_check(from, bytes, false, ACCESS_PLAIN, CALLER);
    access_check(to, bytes, true, ACCESS_PLAIN, CALLER);
    return bytes ? memmove(to, from, bytes) : to;
}
HOOK_ALIAS(hook_memmove, hook_memcpy, "__wrap_memcpy", "__wrap_memmove");
HOOK_ALIAS(hook_memmove, hook_clang_memcpy, "__tsan_memcpy", "__wrap_memmove");
HOOK_ALIAS(hook_memmove, hook_clang_memmove, "__tsan_memmove", "__wrap_memmove");

HOOK(void *, hook_memset, "__wrap_memset", void *to, int byte, size_t bytes)
{
    access_check(to, bytes, true, ACCESS_PLAIN, CALLER);
    return bytes ? memset(to, byte, bytes) : to;
}
HOOK_ALIAS(hook_memset, hook_clang_memset, "__tsan_memset", "__wrap_memset");

/* What -fsanitize=alignment says of an access. It is inserted before the optimiser splits a vector
 * into its elements, which hides the alignment from the hooks above. */
typedef struct {
    const char *file;
    uint32_t line, column;
    const void *type;
    uint8_t log_alignment;
} Mismatch;

HOOK(void, hook_misaligned, "__wrap___ubsan_handle_type_mismatch_v1", const Mismatch *mismatch,
     const void *address)
{
    access_check_alignment(address, (size_t)1 << mismatch->log_alignment);
}
