/* Puts a function's basic blocks in a weak topological order: the strongly connected components in
 * topological order, and the same again inside each, without the edges back to its first block. */
#include "platforms/sim/instructions/table.h"
#include "platforms/sim/ptx/decode.h"

enum { NONE = -1 };

typedef struct {
    guint first, count;  /* its instructions, without a branch at the end */
    Instruction branch;  /* that one, if there are two successors */
    int successors[2];   /* where it goes otherwise, and where the branch goes */
    int loop;            /* the first block of the loop that is being ordered around it */
    guint number, least; /* for Tarjan's algorithm; a number of 0 is not yet visited */
    bool is_on_stack;
    guint position; /* in the new code */
} BasicBlock;

typedef struct {
    BasicBlock *blocks; /* with room for a latch for each */
    int count;
    guint visits;
    GArray *order; /* int */
    GArray *loops; /* Loop, of positions in `order` */
} Graph;

static void split_blocks(Graph *graph, const GArray *code)
{
    const Instruction *all = (const Instruction *)code->data;
    g_autofree int *block_at = g_new0(int, code->len + 1);
    for (guint i = 0; i < code->len; i++) {
        if (instruction_is_branch(&all[i]))
            block_at[all[i].target] = true;
        block_at[i + 1] |= instruction_is_branch(&all[i]) || instruction_ends_path(&all[i]);
    }
    block_at[0] = true;
    for (guint i = 0; i < code->len; i++)
        block_at[i] = (graph->count += block_at[i]) - 1;
    graph->blocks = g_new0(BasicBlock, 2 * graph->count);
    for (guint i = 0; i < code->len; i++) {
        BasicBlock *block = &graph->blocks[block_at[i]];
        bool is_branch = instruction_is_branch(&all[i]);
        block->first = block->count ? block->first : i;
        block->count += !is_branch;
        block->branch = all[i];
        block->loop = block->successors[1] = NONE;
        block->successors[0] = instruction_ends_path(&all[i]) ? NONE : block_at[i] + 1;
        if (is_branch)
            block->successors[all[i].guard.width ? 1 : 0] = block_at[all[i].target];
    }
}

/* Appends each component to `found` as its blocks, its first block last, and then NONE. They come
 * in reverse topological order. */
static void find_components(Graph *graph, int index, int loop, GArray *stack, GArray *found)
{
    BasicBlock *block = &graph->blocks[index];
    block->number = block->least = ++graph->visits;
    block->is_on_stack = true;
    g_array_append_val(stack, index);
    for (int side = 1; side >= 0; side--) {
        int next = block->successors[side];
        if (next == NONE || next == loop || graph->blocks[next].loop != loop)
            continue;
        if (!graph->blocks[next].number)
            find_components(graph, next, loop, stack, found);
        if (graph->blocks[next].is_on_stack)
            block->least = MIN(block->least, graph->blocks[next].least);
    }
    for (int top = NONE; block->least == block->number && top != index;) {
        top = g_array_index(stack, int, stack->len - 1);
        g_array_set_size(stack, stack->len - 1);
        graph->blocks[top].is_on_stack = false;
        g_array_append_val(found, top);
        if (top == index)
            g_array_append_val(found, (int){NONE});
    }
}

/* Lanes that jumped back from the middle of a loop would run an iteration ahead of the others. */
static void add_latch(Graph *graph, int header, guint start)
{
    const int *order = (const int *)graph->order->data;
    int latch = graph->count, last = order[graph->order->len - 1];
    bool is_needed = false;
    for (guint i = start; i < graph->order->len; i++) {
        const BasicBlock *block = &graph->blocks[order[i]];
        is_needed |= (order[i] != last || block->loop != header) &&
                     (block->successors[0] == header || block->successors[1] == header);
    }
    if (!is_needed)
        return;
    for (guint i = start; i < graph->order->len; i++)
        for (int side = 0; side < 2; side++)
            if (graph->blocks[order[i]].successors[side] == header)
                graph->blocks[order[i]].successors[side] = latch;
    graph->blocks[graph->count++] = (BasicBlock){.successors = {header, NONE}, .loop = header};
    g_array_append_val(graph->order, latch);
}

static void order_from(Graph *graph, int entry, int loop)
{
    g_autoptr(GArray) stack = g_array_new(FALSE, FALSE, sizeof(int));
    g_autoptr(GArray) found = g_array_new(FALSE, FALSE, sizeof(int));
    find_components(graph, entry, loop, stack, found);
    const int *members = (const int *)found->data;
    for (int end = (int)found->len - 1, start = 0; end > 0; end = start - 1) {
        for (start = end; start > 0 && members[start - 1] != NONE;)
            start--;
        int header = members[end - 1];
        const int *successors = graph->blocks[header].successors;
        if (end - start == 1 &&
            (header == loop || (successors[0] != header && successors[1] != header))) {
            g_array_append_val(graph->order, header);
            continue;
        }
        for (int i = start; i < end; i++) {
            graph->blocks[members[i]].loop = header;
            graph->blocks[members[i]].number = 0;
        }
        Loop span = {graph->order->len};
        order_from(graph, header, header);
        add_latch(graph, header, span.first);
        span.last = graph->order->len - 1;
        if (loop == NONE)
            g_array_append_val(graph->loops, span);
    }
}

/* A target is a block's index until all have their positions. */
static void emit_block(BasicBlock *block, int next, const GArray *old, GArray *code)
{
    block->position = code->len;
    g_array_append_vals(code, &g_array_index(old, Instruction, block->first), block->count);
    int otherwise = block->successors[0];
    if (block->successors[1] != NONE) {
        bool is_inverted = block->successors[1] == next;
        Instruction branch = block->branch;
        branch.guard.is_negated ^= is_inverted;
        branch.target = (uint32_t)block->successors[!is_inverted];
        otherwise = block->successors[is_inverted];
        g_array_append_val(code, branch);
    }
    if (otherwise != NONE && otherwise != next) {
        Instruction jump = {0};
        instruction_describe("bra", &jump);
        jump.target = (uint32_t)otherwise;
        g_array_append_val(code, jump);
    }
}

GArray *layout_code(Function *function)
{
    g_autoptr(GArray) old = function->code;
    g_autoptr(GArray) order = g_array_new(FALSE, FALSE, sizeof(int));
    Graph graph = {.order = order, .loops = g_array_new(FALSE, FALSE, sizeof(Loop))};
    split_blocks(&graph, old);
    g_autofree BasicBlock *blocks = graph.blocks;
    order_from(&graph, 0, NONE);

    GArray *code = function->code = g_array_sized_new(FALSE, FALSE, sizeof(Instruction), old->len);
    const int *indices = (const int *)order->data;
    for (guint i = 0; i < order->len; i++)
        emit_block(&blocks[indices[i]], i + 1 < order->len ? indices[i + 1] : NONE, old, code);
    for (guint i = 0; i < code->len; i++) {
        Instruction *in = &g_array_index(code, Instruction, i);
        if (instruction_is_branch(in))
            in->target = blocks[in->target].position;
    }
    for (guint i = 0; i < graph.loops->len; i++) {
        Loop *loop = &g_array_index(graph.loops, Loop, i);
        guint end =
            loop->last + 1 < order->len ? blocks[indices[loop->last + 1]].position : code->len;
        *loop = (Loop){blocks[indices[loop->first]].position, end - 1};
    }
    return graph.loops;
}
