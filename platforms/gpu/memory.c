#include "platforms/gpu/memory.h"

#include "base/clock.h"
#include "platforms/gpu/device.h"

/* The driver takes a moment to reclaim the memory of a process that has just ended. */
enum { MEMORY_WAIT_MS = 1000, MEMORY_POLL_MS = 50 };
enum { ARENA_ALIGNMENT = 4096, KEPT_BYTES = 64 << 20 };

/* A mapping takes whole pages, usually of 2 MiB, so only this many buffers get one. */
enum { MOST_MAPPINGS = 64, KEPT_MAPPED_BYTES = MOST_MAPPINGS * (2 << 20) };

/* The unmapped addresses on each side of a mapping are this many, or as many as it has itself. */
enum { LEAST_GAP_BYTES = 64 << 20 };

typedef struct {
    uint64_t address;
    size_t bytes; /* 0 if there is none */
} Extent;

static Extent arena;
static Extent mappings[MOST_MAPPINGS];

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

static void free_arena(void)
{
    if (arena.bytes)
        gpu_driver.release(arena.address);
    arena.bytes = 0;
}

static size_t gap_for(size_t bytes)
{
    return MAX(bytes, LEAST_GAP_BYTES);
}

static void unmap(Extent *mapping)
{
    if (!mapping->bytes)
        return;
    /* Unlike freeing, unmapping need not wait for a fill that is under way. */
    gpu_driver.synchronize();
    gpu_driver.unmap(mapping->address, mapping->bytes, gap_for(mapping->bytes));
    mapping->bytes = 0;
}

static void unmap_all(void)
{
    for (size_t i = 0; i < MOST_MAPPINGS; i++)
        unmap(&mappings[i]);
}

static bool is_for_memcheck(const Buffer *buffer)
{
    return buffer->is_fenced && buffer->fence == FENCE_MEMCHECK;
}

static void free_for_memcheck(const Buffer *buffers, size_t count)
{
    for (const Buffer *buffer = buffers; buffer < buffers + count; buffer++)
        if (is_for_memcheck(buffer))
            gpu_driver.release(buffer->address - buffer->misalignment);
}

void gpu_release(const Buffer *buffers, size_t count)
{
    free_for_memcheck(buffers, count);
    if (arena.bytes > KEPT_BYTES)
        free_arena();
    size_t kept = 0;
    for (Extent *mapping = mappings; mapping < mappings + MOST_MAPPINGS; mapping++) {
        if (kept + mapping->bytes > KEPT_MAPPED_BYTES)
            unmap(mapping);
        kept += mapping->bytes;
    }
}

/* A mapping is used again only at the same size, so that whether a stray access faults does not
 * depend on what ran before. */
static bool place_at_fence(Buffer *buffer, Extent *mapping)
{
    size_t page_bytes = gpu_driver.page_bytes();
    if (!page_bytes)
        return false;
    size_t span = round_up(buffer->misalignment + buffer->bytes, BUFFER_ALIGNMENT);
    size_t bytes = round_up(span + buffer->guard_bytes, page_bytes);
    if (mapping->bytes != bytes) {
        unmap(mapping);
        if (gpu_driver.map(&mapping->address, bytes, gap_for(bytes)) != 0)
            return false;
        mapping->bytes = bytes;
    }
    size_t offset = buffer->fence == FENCE_AFTER ? bytes - span : 0;
    buffer->address = mapping->address + offset + buffer->misalignment;
    return true;
}

static bool place_for_memcheck(Buffer *buffer)
{
    int code = gpu_driver.allocate(&buffer->address, buffer->misalignment + buffer->bytes);
    buffer->address += buffer->misalignment;
    return code == 0;
}

/* Returns false if the driver refused one. */
static bool place_at_fences(Buffer *buffers, size_t count)
{
    Extent *mapping = mappings;
    for (Buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        if (buffer->fence == FENCE_MEMCHECK)
            buffer->is_fenced = place_for_memcheck(buffer);
        else if (buffer->fence && mapping < mappings + MOST_MAPPINGS)
            buffer->is_fenced = place_at_fence(buffer, mapping++);
        else
            continue;
        if (!buffer->is_fenced)
            return false;
    }
    return true;
}

/* Lays out the buffers that have no fence, and returns the bytes that they take. */
static size_t lay_out(Buffer *buffers, size_t count, uint64_t base)
{
    size_t offset = 0;
    for (Buffer *buffer = buffers; buffer < buffers + count; buffer++) {
        if (buffer->is_fenced)
            continue;
        size_t before = buffer->guard_bytes + buffer->misalignment;
        buffer->address = base + offset + before;
        offset += round_up(before + buffer->bytes + buffer->guard_bytes, ARENA_ALIGNMENT);
    }
    return offset;
}

static int place_in_arena(Buffer *buffers, size_t count)
{
    size_t bytes = lay_out(buffers, count, 0);
    int code = 0;
    if (bytes > arena.bytes) {
        free_arena();
        code = gpu_driver.allocate(&arena.address, bytes);
        arena.bytes = code ? 0 : bytes;
    }
    lay_out(buffers, count, arena.address);
    return code;
}

/* Fences take more memory, and some virtual GPUs refuse them. Then the arena alone is tried. */
static int place(Buffer *buffers, size_t count)
{
    if (gpu_driver.map && place_at_fences(buffers, count) && place_in_arena(buffers, count) == 0)
        return 0;
    unmap_all();
    free_for_memcheck(buffers, count);
    for (size_t i = 0; i < count; i++)
        buffers[i].is_fenced = false;
    return place_in_arena(buffers, count);
}

bool gpu_allocate(Buffer *buffers, size_t count, Result *result)
{
    size_t needed = 0, free_bytes = 0, total = 0;
    for (int64_t until_ms = clock_now_ms() + MEMORY_WAIT_MS; clock_now_ms() < until_ms;) {
        int code = place(buffers, count);
        if (code != gpu_driver.out_of_memory)
            return gpu_check(code, "allocating tensors", result);
        if (!gpu_check(gpu_driver.memory_info(&free_bytes, &total), "allocating tensors", result))
            return false;
        needed = lay_out(buffers, count, 0);
        if (needed > total)
            return result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                              "the tensors need %zu MiB and the device has %zu MiB; use a larger "
                              "device, or set `requires: {memory: ...}` to skip the task here",
                              needed >> 20, total >> 20);
        g_usleep(MEMORY_POLL_MS * 1000UL);
    }
    return result_set(result, OUTCOME_BUSY, "the tensors need %zu MiB and only %zu MiB are free",
                      needed >> 20, free_bytes >> 20);
}
