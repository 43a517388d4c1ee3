/* Calls and their ends. Arguments and results lie on each lane's stack, in `.param` variables. */
#include "platforms/sim/instructions/rows.h"

static char *on_stack(const Warp *warp, unsigned lane, uint32_t offset)
{
    return warp->stack + lane * warp->stack_bytes + offset;
}

/* Copies between a variable of the caller's, which is an operand of the call, and the callee's. */
static void pass(Warp *warp, const Frame *callee, const Operand *variable, Parameter parameter,
                 Lanes lanes, bool is_result)
{
    Values addresses;
    warp_read(warp, variable, addresses);
    EACH_LANE_IN (lane, lanes) {
        uint32_t offset = (uint32_t)addresses[lane];
        if ((size_t)offset + parameter.bytes > callee->stack_end)
            finding_report(site_of(warp, callee->call, lane), "the call does not fit its function");
        char *ours = on_stack(warp, lane, offset);
        char *theirs = on_stack(warp, lane, callee->stack_start + parameter.offset);
        memmove(is_result ? ours : theirs, is_result ? theirs : ours, parameter.bytes);
    }
}

static const Function *function_at(const Warp *warp, uint64_t address)
{
    const GPtrArray *symbols = run_of(warp)->program->module->symbols;
    uint64_t index = (address - FUNCTION_WINDOW) / FUNCTION_SPACING;
    const Symbol *symbol = index < symbols->len ? symbols->pdata[index] : NULL;
    return symbol && symbol->kind == SYMBOL_FUNCTION && symbol->address == address
               ? g_hash_table_lookup(warp->block->grid->launch.kernel->functions, symbol)
               : NULL;
}

/* The groups are the result, the function, and the arguments. Lanes may call different ones. */
static HANDLER(run_call)
{
    const Operand *target = &in->operands[in->group_sizes[0]];
    Values addresses;
    warp_read(warp, target, addresses);
    while (lanes) {
        Lanes group = 0;
        EACH_LANE_IN (lane, lanes)
            group |= addresses[lane] == addresses[lowest_lane(lanes)] ? lane_bit(lane) : 0;
        const Function *function = function_at(warp, addresses[lowest_lane(lanes)]);
        if (!function)
            finding_report(site_of(warp, in, lowest_lane(lanes)),
                           "a call through a pointer that is no device function");
        Frame *frame = warp_push_frame(warp, in, function, group);
        for (guint i = 0; i < MIN(function->parameters->len, in->group_sizes[2]); i++)
            pass(warp, frame, target + 1 + i, g_array_index(function->parameters, Parameter, i),
                 group, false);
        warp_send(warp, group, (const Instruction *)function->code->data, frame);
        lanes &= ~group;
    }
}

static HANDLER(run_return)
{
    Frame *frame = warp->frame;
    if (!frame->caller) {
        warp_exit(warp, in, lanes);
        return;
    }
    warp_use_frame(warp, frame->caller);
    if (frame->call->group_sizes[0])
        pass(warp, frame, frame->call->operands, frame->function->result, lanes, true);
    warp_use_frame(warp, frame);
    warp_send(warp, lanes, frame->call + 1, frame->caller);
    warp_leave_frame(warp, frame, lanes);
}

static HANDLER(run_trap)
{
    finding_report(site_of(warp, in, lowest_lane(lanes)), "the kernel trapped");
}

static HANDLER(run_sleep)
{
    warp_poll(warp, in, lanes, SHARED_WINDOW);
}

bool instruction_is_call(const Instruction *in)
{
    return in->run == run_call;
}

bool instruction_ends_path(const Instruction *in)
{
    return !in->guard.width &&
           (in->run == run_return || in->run == warp_exit || in->run == run_trap);
}

const InstructionRow CONTROL_ROWS[] = {
    {"bra", "uni", ""},
    {"call", "uni", "Sa?Ss", .run = run_call},
    {"ret", "uni", "", .run = run_return},
    {"exit", "", "", .run = warp_exit},
    {"trap", "", "", .run = run_trap},
    {"brkpt", "", "", .run = run_trap},
    {"nanosleep", "u32", "s", .run = run_sleep},
    {0},
};
