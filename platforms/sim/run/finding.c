#include "platforms/sim/run/finding.h"

enum { MAX_CALLERS = 6 };

/* The host code that has launched the kernel is still on the stack. */
static const char *launch_place(Grid *grid)
{
    if (!grid->place)
        grid->place = grid->launch.caller ? work_host_place(grid->run) : grid->run->where;
    return grid->place;
}

/* The user's lines, innermost first, through inlined calls and real ones. */
static GPtrArray *list_lines(Site site)
{
    GPtrArray *lines = g_ptr_array_new();
    const Frame *frame = site.frame;
    for (const Instruction *in = site.in; in; in = frame->call, frame = frame->caller) {
        const char *line = NULL;
        for (size_t depth = 0; (line = program_line(run_of(site.warp)->program, in->place, depth));
             depth++)
            if (!lines->len || !g_str_equal(line, lines->pdata[lines->len - 1]))
                g_ptr_array_add(lines, (char *)line);
    }
    if (!lines->len)
        g_ptr_array_add(lines, (char *)launch_place(site.warp->block->grid));
    return lines;
}

const char *finding_place(Site site)
{
    g_autoptr(GPtrArray) lines = list_lines(site);
    return lines->pdata[0];
}

static const char *name_block(Run *run, const CordonSimIndex *block)
{
    return block ? work_keep(
                       run, g_strdup_printf(" of block (%u, %u, %u)", block->x, block->y, block->z))
                 : "";
}

const char *finding_who(const Grid *grid, unsigned rank, const CordonSimIndex *block)
{
    CordonSimIndex thread = index_at(grid->launch.block_size, rank);
    return work_keep(grid->run, g_strdup_printf("thread (%u, %u, %u)%s", thread.x, thread.y,
                                                thread.z, name_block(grid->run, block)));
}

const char *finding_owner(const Access *access)
{
    return name_block(run_of(access->warp),
                      access->owner != access->warp->block ? &access->owner->index : NULL);
}

static const char *compose(Site site, const char *format, va_list arguments) G_GNUC_PRINTF(2, 0);
static const char *compose(Site site, const char *format, va_list arguments)
{
    const Block *block = site.warp->block;
    Run *run = block->grid->run;
    g_autoptr(GPtrArray) lines = list_lines(site);
    GString *text = g_string_new(lines->pdata[0]);
    g_string_append(text, ": ");
    g_string_append_vprintf(text, format, arguments);
    g_string_append_printf(
        text, "; kernel %s, block (%u, %u, %u), %s", block->grid->launch.name, block->index.x,
        block->index.y, block->index.z,
        finding_who(block->grid, site.warp->index * WARP_SIZE + site.lane, NULL));
    const char *library = program_library_line(run->program, site.in->place);
    if (library)
        g_string_append_printf(text, ", inside %s", library);
    /* Of a long chain, the outermost call matters more than those in the middle. */
    for (guint i = 1; i < lines->len; i++)
        if (i < MAX_CALLERS || i + 1 == lines->len)
            g_string_append_printf(text, "%s called from %s", i > MAX_CALLERS ? ", ...," : ",",
                                   (const char *)lines->pdata[i]);
    return work_keep(run, g_string_free(text, FALSE));
}

const char *finding_text(Site site, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *text = compose(site, format, arguments);
    va_end(arguments);
    return text;
}

void finding_stop(Grid *grid)
{
    Run *run = grid->run;
    if (run->postponed)
        result_set(run->result, OUTCOME_FAULT, "%s", run->postponed);
    run->has_stopped = true;
    longjmp(grid->end, 1);
}

void finding_flush(Grid *grid)
{
    if (grid->run->postponed)
        finding_stop(grid);
}

void finding_report(Site site, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    result_set(run_of(site.warp)->result, OUTCOME_FAULT, "%s", compose(site, format, arguments));
    va_end(arguments);
    finding_stop(site.warp->block->grid);
}

void finding_skip(Site site, const char *construct)
{
    finding_flush(site.warp->block->grid);
    work_skip(run_of(site.warp), finding_place(site), construct);
    finding_stop(site.warp->block->grid);
}
