#include "platforms/sim/run/region.h"

#include "platforms/sim/run/finding.h"

#include <sys/mman.h>

#define CHUNK_BYTES ((size_t)1 << CHUNK_SHIFT)

enum { PAGE_BYTES = 64 * 1024, ALIGNMENT = 256, MAX_RETIRED = 256 };

Region *region_of_chunk[CHUNK_COUNT];
GPtrArray *regions;
static GPtrArray *variables;

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Only the chunks that lie wholly inside the reservation are its own. */
static void claim_chunks(const Region *region, Region *owner)
{
    uintptr_t start = (uintptr_t)region->reserved;
    for (size_t chunk = round_up(start, CHUNK_BYTES) >> CHUNK_SHIFT;
         chunk < (start + region->reserved_bytes) >> CHUNK_SHIFT; chunk++)
        region_of_chunk[chunk % CHUNK_COUNT] = owner;
}

static Region *add(Region region)
{
    if (!regions) {
        regions = g_ptr_array_new();
        variables = g_ptr_array_new();
    }
    Region *added = g_memdup2(&region, sizeof region);
    claim_chunks(added, added);
    if (region.space != SPACE_PRIVATE)
        g_ptr_array_add(regions, added);
    return added;
}

Region *region_new(Space space, const char *name, size_t bytes, size_t guard_bytes)
{
    if (bytes > CHUNK_BYTES * CHUNK_COUNT)
        return NULL;
    /* Regions that began alike would compete for the same lines of the cache. */
    size_t stagger = (regions ? regions->len % 16 : 0) * 5 * ALIGNMENT;
    size_t open_bytes = round_up(stagger + bytes + 2 * guard_bytes, PAGE_BYTES);
    size_t reserved_bytes = round_up(open_bytes + CHUNK_BYTES, CHUNK_BYTES) + CHUNK_BYTES;
    char *reserved = mmap(NULL, reserved_bytes, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (reserved == MAP_FAILED)
        return NULL;
    char *open = (char *)round_up((uintptr_t)reserved, CHUNK_BYTES) + CHUNK_BYTES / 2;
    if (space != SPACE_PRIVATE && mprotect(open, open_bytes, PROT_READ | PROT_WRITE) != 0) {
        munmap(reserved, reserved_bytes);
        return NULL;
    }
    return add((Region){.base = space == SPACE_PRIVATE ? open : open + stagger + guard_bytes,
                        .bytes = bytes,
                        .space = space,
                        .name = g_strdup(name),
                        .element_bytes = 1,
                        .reserved = reserved,
                        .reserved_bytes = reserved_bytes});
}

int cordon_sim_variable(const char *name, const volatile void *address, size_t bytes,
                        size_t element_bytes)
{
    Region *region = add((Region){.base = (char *)address,
                                  .bytes = bytes,
                                  .space = SPACE_VARIABLE,
                                  .name = g_strdup(name),
                                  .element_bytes = element_bytes});
    g_ptr_array_add(variables, region);
    return 0;
}

void region_free(Region *region)
{
    g_ptr_array_remove(regions, region);
    g_ptr_array_remove(variables, region);
    claim_chunks(region, NULL);
    if (region->reserved)
        munmap(region->reserved, region->reserved_bytes);
    g_free(region->cells);
    g_free(region->written);
    g_free(region->name);
    g_free(region);
}

void region_retire(Region *region)
{
    (void)mmap(region->reserved, region->reserved_bytes, PROT_NONE,
               MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
    g_clear_pointer(&region->written, g_free);
    region->bytes = 0;
    region->is_freed = true;
    unsigned retired = 0;
    for (guint i = regions->len; i-- > 0;)
        if (((Region *)regions->pdata[i])->is_freed && ++retired > MAX_RETIRED)
            region_free(regions->pdata[i]);
}

Region *region_find(const void *address)
{
    for (guint i = 0; sim_in_image(address) && variables && i < variables->len; i++) {
        Region *variable = variables->pdata[i];
        if ((uintptr_t)address + VARIABLE_PAD_BYTES - (uintptr_t)variable->base <
            variable->bytes + 2 * VARIABLE_PAD_BYTES)
            return variable;
    }
    return region_near(address);
}

void region_track_writes(Region *region)
{
    g_free(region->written);
    region->written = g_new0(uint64_t, region->bytes / 64 + 1);
}

void region_mark(Region *region, const void *address, size_t bytes, bool is_written)
{
    size_t at = (size_t)((const char *)address - region->base), end = at + bytes;
    while (region->written && at < end) {
        size_t count = MIN(end - at, 64 - at % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << at % 64, *word = &region->written[at / 64];
        *word = is_written ? *word | bits : *word & ~bits;
        at += count;
    }
}

char *region_describe(const Region *region, const void *address)
{
    long offset = (const char *)address - region->base, size = (long)region->element_bytes;
    if (!region->name) {
        g_autofree char *place = finding_place(region->allocated_at);
        return g_strdup_printf("byte %ld of the memory allocated at %s", offset, place);
    }
    if (region->bytes == region->element_bytes && region_holds(region, address, 1) &&
        region->space != SPACE_TENSOR)
        return g_strdup(region->name);
    return g_strdup_printf("%s[%ld]", region->name,
                           (offset < 0 ? offset - size + 1 : offset) / size);
}

char *region_describe_size(const Region *region)
{
    size_t count = region->bytes / region->element_bytes;
    const char *plural = count == 1 ? "" : "s";
    if (region->name)
        return g_strdup_printf("'%s' has %zu element%s", region->name, count, plural);
    return region->is_freed ? g_strdup("that has been freed")
                            : g_strdup_printf("that has %zu byte%s", count, plural);
}
