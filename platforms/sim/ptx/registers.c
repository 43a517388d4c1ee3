/* A linear scan. Each lane moves forwards through the code except at the end of a loop, so a
 * register lives from its first mention to its last, and through any loop that it may be carried
 * around. Lanes do not disturb each other, for an instruction writes only those that are active. */
#include "platforms/sim/instructions/table.h"
#include "platforms/sim/ptx/decode.h"

typedef struct {
    guint first, last;
    guint stretch; /* of straight code in which it is first mentioned; 0 if it is never */
    bool may_be_carried;
    int32_t at;
} Life;

/* An instruction's sources and guard, and then its results. Returns their number. */
static guint list_registers(const Draft *draft, Instruction *in, Operand **registers)
{
    guint count = 0;
    if (in->guard.width)
        registers[count++] = &in->guard;
    for (guint i = in->operand_count; i-- > 0;) {
        Operand *operand = &draft_operands(draft, in)[i];
        if (operand->width && !operand->is_constant)
            registers[count++] = operand;
    }
    return count;
}

static void find_lives(const Draft *draft, Life *lives)
{
    GArray *code = draft->function->code;
    Instruction *all = (Instruction *)code->data;
    g_autofree bool *is_target = g_new0(bool, code->len + 1);
    for (guint i = 0; i < code->len; i++)
        if (instruction_is_branch(&all[i]))
            is_target[all[i].target] = true;
    for (guint i = 0, stretch = 1; i < code->len; i++) {
        stretch += is_target[i];
        Operand *registers[MAX_OPERANDS + 1];
        guint count = list_registers(draft, &all[i], registers);
        for (guint k = 0; k < count; k++) {
            Life *life = &lives[registers[k]->at];
            bool is_set = !all[i].guard.width &&
                          registers[k] < draft_operands(draft, &all[i]) + all[i].result_count;
            if (!life->stretch)
                *life = (Life){i, i, stretch, !is_set};
            life->last = i;
            life->may_be_carried |= life->stretch != stretch;
        }
    }
}

static void extend_over_loops(Life *life, const GArray *loops)
{
    for (guint i = 0; life->may_be_carried && i < loops->len; i++) {
        const Loop *loop = &g_array_index(loops, Loop, i);
        if (loop->first <= life->last && life->first <= loop->last) {
            life->first = MIN(life->first, loop->first);
            life->last = MAX(life->last, loop->last);
        }
    }
}

/* Lists of registers by position, threaded through `next`; 0 ends one. */
typedef struct {
    guint *heads, *next;
} Chains;

static void chain(const Chains *chains, guint position, guint number)
{
    chains->next[number] = chains->heads[position];
    chains->heads[position] = number + 1;
}

static void assign(const Draft *draft, Life *lives)
{
    static const int32_t VIEWS[] = {[WIDTH_PREDICATE] = PREDICATE_AT, [WIDTH_WIDE] = WIDE_AT};
    guint length = draft->function->code->len, count = draft->widths->len;
    g_autofree guint *storage = g_new0(guint, 2 * (length + count) + WIDTH_WIDE + 1 + count);
    Chains born = {storage, storage + length},
           dead = {born.next + count, born.next + count + length};
    Chains spare = {dead.next + count, dead.next + count + WIDTH_WIDE + 1};
    for (guint number = 0; number < count; number++) {
        if (lives[number].stretch) {
            chain(&born, lives[number].first, number);
            chain(&dead, lives[number].last, number);
        }
    }
    int32_t used = 0, next_predicate = 0;
    for (guint position = 0; position < length; position++) {
        for (guint link = born.heads[position]; link; link = born.next[link - 1]) {
            Width width = draft->widths->data[link - 1];
            guint reused = spare.heads[width];
            if (reused) {
                spare.heads[width] = spare.next[reused - 1];
                lives[link - 1].at = lives[reused - 1].at;
                continue;
            }
            /* Predicates are small, so several share the room of one narrow register. */
            int32_t at = used;
            if (width == WIDTH_PREDICATE && next_predicate % NARROW_BYTES)
                at = next_predicate;
            else
                used += width == WIDTH_WIDE ? 2 * NARROW_BYTES : NARROW_BYTES;
            if (width == WIDTH_PREDICATE)
                next_predicate = at + (int32_t)sizeof(Lanes);
            lives[link - 1].at = at - VIEWS[width];
        }
        for (guint link = dead.heads[position]; link; link = dead.next[link - 1])
            chain(&spare, draft->widths->data[link - 1], link - 1);
    }
    draft->function->register_bytes = (size_t)used;
}

void allocate_registers(const Draft *draft, const GArray *loops)
{
    g_autofree Life *lives = g_new0(Life, draft->widths->len + 1);
    find_lives(draft, lives);
    for (guint number = 0; number < draft->widths->len; number++)
        extend_over_loops(&lives[number], loops);
    assign(draft, lives);
    GArray *code = draft->function->code;
    for (guint i = 0; i < code->len; i++) {
        Instruction *in = &g_array_index(code, Instruction, i);
        const Operand *result = draft_operands(draft, in);
        if (in->flags & FLAG_UPDATE && (!in->result_count || !result->width ||
                                        lives[result->at].first == lives[result->at].last))
            in->flags |= FLAG_UNUSED;
        Operand *registers[MAX_OPERANDS + 1];
        guint count = list_registers(draft, in, registers);
        for (guint k = 0; k < count; k++)
            registers[k]->at = lives[registers[k]->at].at;
    }
}
