#include "platforms/sim/run/region.h"

#include "platforms/sim/check/shadow.h"
#include "platforms/sim/run/program.h"

#include <sys/mman.h>
#include <unistd.h>

#define CHUNK_BYTES ((size_t)1 << CHUNK_SHIFT)

enum {
    ALIGNMENT = 256,
    MAX_RETIRED = 256,
    MARGIN_CHUNKS = 32, /* as far as a signed 32-bit index of 16-byte elements can reach */
};

Region *region_of_chunk[CHUNK_COUNT];

static struct {
    GPtrArray *all, *adopted;
    size_t used_chunks, next_chunk;
    _Atomic uint64_t adopted_start, adopted_end; /* around all that there have been */
} regions;

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

const GPtrArray *region_list(void)
{
    if (!regions.all) {
        regions.all = g_ptr_array_new();
        regions.adopted = g_ptr_array_new();
    }
    return regions.all;
}

static Region *add(Region region)
{
    region_list();
    Region *added = g_memdup2(&region, sizeof region);
    for (size_t i = 0; i < region.chunk_count; i++)
        region_of_chunk[region.first_chunk + i] = added;
    regions.used_chunks += region.chunk_count;
    g_ptr_array_add(regions.all, added);
    if (!region.chunk_count)
        g_ptr_array_add(regions.adopted, added);
    return added;
}

/* The search goes round, so that freed addresses are not used again soon. */
static bool find_chunks(Region *region)
{
    for (size_t tried = 0, run = 0; tried < 2 * CHUNK_COUNT; tried++) {
        size_t chunk = regions.next_chunk++ % CHUNK_COUNT;
        run = region_of_chunk[chunk] ? 0 : chunk ? run + 1 : 1;
        if (run == region->chunk_count) {
            region->first_chunk = chunk + 1 - run;
            return true;
        }
    }
    return false;
}

Region *region_new(RegionKind kind, const char *name, size_t bytes, size_t guard_bytes)
{
    if (bytes > CHUNK_BYTES * CHUNK_COUNT)
        return NULL;
    size_t margin =
        kind != REGION_VARIABLE && regions.used_chunks < CHUNK_COUNT / 2 ? MARGIN_CHUNKS : 0;
    Region region = {.bytes = bytes,
                     .kind = kind,
                     .name = g_intern_string(name),
                     .element_bytes = 1,
                     .chunk_count = (bytes + 2 * guard_bytes) / CHUNK_BYTES + 2 * margin + 2};
    if (!find_chunks(&region))
        return NULL;
    /* Regions that began alike would compete for the same lines of the cache. Memory that the host
     * shares ends with its page instead, so that host code which overruns it is caught. */
    bool is_hosts_too = kind == REGION_MANAGED || kind == REGION_PINNED;
    size_t padded = round_up(bytes + 2 * guard_bytes, ALIGNMENT);
    size_t lead = is_hosts_too ? 0 : region_list()->len % 16 * 5 * ALIGNMENT;
    region.mapping_bytes = round_up(MAX(lead + padded, 1), (size_t)getpagesize());
    lead = is_hosts_too ? region.mapping_bytes - padded : lead;
    uint64_t start = DEVICE_BASE + (region.first_chunk + margin) * CHUNK_BYTES + CHUNK_BYTES / 2;
    region.mapping =
        mmap(is_hosts_too ? (void *)start : NULL, region.mapping_bytes, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | (is_hosts_too ? MAP_FIXED_NOREPLACE : 0), -1, 0);
    if (region.mapping == MAP_FAILED)
        return NULL;
    region.memory = region.mapping + lead + guard_bytes;
    region.address = start + lead + guard_bytes;
    return add(region);
}

Region *region_adopt(RegionKind kind, const char *name, void *memory, size_t bytes)
{
    if (!regions.adopted_end || (uintptr_t)memory < regions.adopted_start)
        regions.adopted_start = (uintptr_t)memory;
    regions.adopted_end = MAX(regions.adopted_end, (uintptr_t)memory + bytes);
    return add((Region){(uintptr_t)memory, bytes, memory, NULL, kind, g_intern_string(name), 1});
}

bool region_may_be_at(uint64_t address)
{
    return (address - DEVICE_BASE) >> CHUNK_SHIFT < CHUNK_COUNT ||
           (address >= regions.adopted_start && address < regions.adopted_end);
}

Region *region_find_adopted(uint64_t address)
{
    Region *just_before = NULL;
    for (guint i = 0; regions.adopted && i < regions.adopted->len; i++) {
        Region *region = regions.adopted->pdata[i];
        if (region_holds(region, address, 1))
            return region;
        if (region->kind == REGION_MANAGED && address == region->address + region->bytes)
            just_before = region;
    }
    return just_before;
}

static void release_memory(Region *region)
{
    if (region->mapping)
        munmap(g_steal_pointer(&region->mapping), region->mapping_bytes);
    g_clear_pointer(&region->written, g_free);
    shadow_clear(region);
}

void region_free(Region *region)
{
    g_ptr_array_remove(regions.all, region);
    g_ptr_array_remove(regions.adopted, region);
    for (size_t i = 0; i < region->chunk_count; i++)
        region_of_chunk[region->first_chunk + i] = NULL;
    regions.used_chunks -= region->chunk_count;
    release_memory(region);
    g_free(region);
}

void region_retire(Region *region)
{
    release_memory(region);
    region->bytes = 0;
    region->is_freed = true;
    unsigned retired = 0;
    for (guint i = regions.all->len; i-- > 0;)
        if (((Region *)regions.all->pdata[i])->is_freed && ++retired > MAX_RETIRED)
            region_free(regions.all->pdata[i]);
}

void region_track_writes(Region *region)
{
    g_free(region->written);
    region->written = g_new0(uint64_t, region->bytes / 64 + 1);
}

void region_mark(Region *region, size_t offset, size_t bytes, bool is_written)
{
    for (size_t end = offset + bytes, count = 0; region->written && offset < end; offset += count) {
        count = MIN(end - offset, 64 - offset % 64);
        uint64_t bits = UINT64_MAX >> (64 - count) << offset % 64;
        uint64_t *word = &region->written[offset / 64];
        *word = is_written ? *word | bits : *word & ~bits;
    }
}

char *region_describe(const Region *region, int64_t offset)
{
    int64_t size = (int64_t)region->element_bytes;
    if (!region->name) {
        g_autofree char *place = program_host_place(region->owner, region->allocated_at);
        return g_strdup_printf("byte %" G_GINT64_FORMAT " of the memory allocated %s%s", offset,
                               place ? "at " : "by a library", place ? place : "");
    }
    if (region->bytes == region->element_bytes && offset >= 0 && offset < size &&
        region->kind != REGION_TENSOR)
        return g_strdup(region->name);
    return g_strdup_printf("%s[%" G_GINT64_FORMAT "]", region->name,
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
