/* A register that only ever holds one of the kernel's arguments becomes a constant, which each
 * launch fills in. Short kernels would spend a fifth of their time on loading them. */
#include "platforms/sim/instructions/table.h"
#include "platforms/sim/ptx/decode.h"

typedef struct {
    guint definitions;
    guint constant; /* an index + 1 */
} Fate;

/* Returns the constant that the instruction's one result can be, as an index + 1, or 0. */
static guint fold(Decoder *decoder, const Instruction *in, const Operand *source, const Fate *fates)
{
    if (g_str_equal(in->opcode, "cvta.to.global.u64"))
        return source->width && !source->is_constant ? fates[source->at].constant : 0;
    if (!g_str_has_prefix(in->opcode, "ld.param.") || !in->is_unmasked)
        return 0;
    Kernel *kernel = decoder->kernel;
    GArray *constants = kernel->constants;
    uint64_t offset =
        g_array_index(constants, uint64_t, source->at / CONSTANT_BYTES) - PARAMETER_WINDOW;
    if (offset > kernel->parameter_bytes || (size_t)in->variant > kernel->parameter_bytes - offset)
        return 0;
    Argument argument = {{(uint32_t)offset, (uint32_t)in->variant}, constants->len};
    g_array_append_val(kernel->arguments, argument);
    return g_array_set_size(constants, constants->len + 1)->len;
}

void fold_arguments(Decoder *decoder, const Draft *draft)
{
    GArray *code = draft->function->code, *operands = draft->function->operands;
    Instruction *all = (Instruction *)code->data;
    g_autofree Fate *fates = g_new0(Fate, draft->widths->len + 1);
    for (guint i = 0; i < code->len; i++) {
        const Operand *results = draft_operands(draft, &all[i]);
        for (guint k = 0; k < all[i].result_count; k++)
            if (results[k].width && !results[k].is_constant)
                fates[results[k].at].definitions++;
    }
    g_autofree guint *positions = g_new(guint, code->len);
    guint kept = 0;
    for (guint i = 0; i < code->len; i++) {
        const Instruction *in = &all[i];
        const Operand *own = draft_operands(draft, in);
        positions[i] = kept;
        bool is_folded = !in->gap && !in->guard.width && in->result_count == 1 &&
                         in->operand_count == 2 && own->width && !own->is_constant &&
                         fates[own->at].definitions == 1 &&
                         (fates[own->at].constant = fold(decoder, in, own + 1, fates));
        if (!is_folded)
            all[kept++] = *in;
    }
    g_array_set_size(code, kept);
    for (guint i = 0; i < kept; i++)
        if (instruction_is_branch(&all[i]))
            all[i].target = positions[all[i].target];
    for (guint i = 0; i < operands->len; i++) {
        Operand *operand = &g_array_index(operands, Operand, i);
        if (operand->width && !operand->is_constant && fates[operand->at].constant) {
            operand->at = (int32_t)((fates[operand->at].constant - 1) * CONSTANT_BYTES);
            operand->is_constant = true;
        }
    }
}
