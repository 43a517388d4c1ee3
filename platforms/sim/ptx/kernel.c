#include "platforms/sim/check/accumulator.h"

#include <string.h>

static size_t round_up(size_t value, size_t unit)
{
    return (value + unit - 1) / unit * unit;
}

/* Appends the functions and shared arrays that a function names, and those that they name. */
static void collect(const PtxModule *module, const Symbol *symbol, GPtrArray *reached)
{
    if (g_ptr_array_find(reached, symbol, NULL))
        return;
    g_ptr_array_add(reached, (Symbol *)symbol);
    for (const Token *token = symbol->start; token < symbol->end; token++) {
        const Symbol *named =
            **token == '%' || !(*token)[0] ? NULL : g_hash_table_lookup(module->by_name, *token);
        if (named && (named->kind == SYMBOL_SHARED || named->kind == SYMBOL_FUNCTION))
            collect(module, named, reached);
        /* A call through a pointer may reach any function. */
        for (guint i = 0; token_is(token, ".callprototype") && i < module->symbols->len; i++)
            if (((const Symbol *)module->symbols->pdata[i])->kind == SYMBOL_FUNCTION)
                collect(module, module->symbols->pdata[i], reached);
    }
}

static void add_shared_array(Kernel *kernel, const Symbol *symbol, size_t alignment)
{
    size_t position = round_up(kernel->static_shared_bytes, alignment);
    guint tag = kernel->shared_arrays->len + 1;
    SharedArray array = {symbol, position, (tag << SHARED_TAG_SHIFT) + position};
    if (tag <= MAX_SHARED_ARRAYS)
        g_array_append_val(kernel->shared_arrays, array);
    if (!symbol->is_extern)
        kernel->static_shared_bytes = position + symbol->declaration.bytes;
}

static void lay_out_shared(Kernel *kernel, const GPtrArray *reached)
{
    const Symbol *dynamic = NULL;
    size_t dynamic_alignment = 16;
    for (guint i = 0; i < reached->len; i++) {
        const Symbol *symbol = reached->pdata[i];
        if (symbol->kind != SYMBOL_SHARED)
            continue;
        if (symbol->is_extern) {
            dynamic = dynamic ? dynamic : symbol;
            dynamic_alignment = MAX(dynamic_alignment, symbol->declaration.alignment);
        } else {
            add_shared_array(kernel, symbol, symbol->declaration.alignment);
        }
    }
    if (dynamic)
        add_shared_array(kernel, dynamic, dynamic_alignment);
}

static void function_free(void *data)
{
    Function *function = data;
    g_array_unref(function->code);
    g_array_unref(function->operands);
    g_array_unref(function->parameters);
    g_free(function);
}

static Function *function_new(Decoder *decoder, const Symbol *symbol)
{
    Function *function = g_new(Function, 1);
    *function = (Function){symbol, g_array_new(FALSE, FALSE, sizeof(Instruction)),
                           g_array_sized_new(FALSE, FALSE, sizeof(Operand), MAX_OPERANDS),
                           g_array_new(FALSE, FALSE, sizeof(Parameter))};
    g_autoptr(GByteArray) widths = g_byte_array_new();
    Draft draft = {function, widths};
    decode_function(decoder, &draft);
    fold_arguments(decoder, &draft);
    g_autoptr(GArray) loops = layout_code(function);
    if (symbol->kind == SYMBOL_KERNEL)
        accumulator_watch(&draft);
    allocate_registers(&draft, loops);
    for (guint i = 0; i < function->code->len; i++) {
        Instruction *in = &g_array_index(function->code, Instruction, i);
        in->operands = draft_operands(&draft, in);
    }
    function->stack_bytes = round_up(function->stack_bytes, STACK_ALIGNMENT);
    return function;
}

static void spread(char *all, guint index, uint64_t value)
{
    char *constant = all + (size_t)index * CONSTANT_BYTES;
    EACH_LANE (lane) {
        ((uint32_t *)constant)[lane] = (uint32_t)value;
        ((uint64_t *)(constant + WIDE_AT))[lane] = value;
    }
    *(Lanes *)(constant + PREDICATE_AT) = value ? ALL_LANES : 0;
}

char *kernel_spread_constants(const Kernel *kernel, const char *parameters)
{
    char *all = g_aligned_alloc(kernel->constants->len + 1, CONSTANT_BYTES, 64);
    for (guint i = 0; i < kernel->constants->len; i++)
        spread(all, i, g_array_index(kernel->constants, uint64_t, i));
    for (guint i = 0; i < kernel->arguments->len; i++) {
        const Argument *argument = &g_array_index(kernel->arguments, Argument, i);
        uint64_t value = 0;
        memcpy(&value, parameters + argument->place.offset, argument->place.bytes);
        spread(all, argument->constant, value);
    }
    return all;
}

Kernel *kernel_decode(const PtxModule *module, const Symbol *symbol)
{
    Kernel *kernel = g_new0(Kernel, 1);
    kernel->functions = g_hash_table_new_full(NULL, NULL, NULL, function_free);
    kernel->shared_arrays = g_array_new(FALSE, FALSE, sizeof(SharedArray));
    g_autoptr(GPtrArray) reached = g_ptr_array_new();
    collect(module, symbol, reached);
    lay_out_shared(kernel, reached);

    kernel->constants = g_array_new(FALSE, TRUE, sizeof(uint64_t));
    kernel->arguments = g_array_new(FALSE, FALSE, sizeof(Argument));
    g_autoptr(GHashTable) index = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) prototypes = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    Decoder decoder = {module, kernel, index, prototypes};
    for (guint i = 0; i < reached->len; i++) {
        Symbol *function = reached->pdata[i];
        if (function->kind >= SYMBOL_FUNCTION && (!function->is_extern || function == symbol))
            g_hash_table_insert(kernel->functions, function, function_new(&decoder, function));
    }
    kernel->entry = g_hash_table_lookup(kernel->functions, symbol);
    return kernel;
}

void kernel_free(Kernel *kernel)
{
    g_hash_table_unref(kernel->functions);
    g_array_unref(kernel->shared_arrays);
    g_array_unref(kernel->constants);
    g_array_unref(kernel->arguments);
    g_free(kernel);
}
