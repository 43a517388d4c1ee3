/* Reads the statements of one function. Inline assembly arrives here as its author wrote it, so any
 * text must be survived: what is not understood becomes an instruction that skips the task. */
#include "platforms/sim/ptx/decode.h"

#include "platforms/sim/instructions/table.h"

#include <string.h>

enum { MAX_REGISTERS = 1 << 22, LARGEST_VARIABLE = 1 << 30 };

/* A name is a register, or else a label. A variable on the stack is a register with its address. */
typedef struct Scope {
    struct Scope *outer;
    GHashTable *registers, *labels; /* by token, to an index + 1 */
} Scope;

typedef struct {
    guint position;
    const Scope *scope;
    Token label;
} Jump;

typedef struct {
    Decoder *decoder;
    Draft *draft;
    const Token *token;
    Scope *scope;
    GPtrArray *scopes;
    GArray *jumps;
    GHashTable *kernel_parameters; /* by token, to an offset + 1 */
    uint32_t place;
    const char *unknown; /* a name in the current statement that means nothing */
} Reader;

static void scope_free(void *data)
{
    Scope *scope = data;
    g_hash_table_unref(scope->registers);
    g_hash_table_unref(scope->labels);
    g_free(scope);
}

static void open_scope(Reader *reader)
{
    Scope scope = {reader->scope, g_hash_table_new(NULL, NULL), g_hash_table_new(NULL, NULL)};
    g_ptr_array_add(reader->scopes, reader->scope = g_memdup2(&scope, sizeof scope));
}

static guint look_up(const Scope *scope, Token name, bool is_label)
{
    guint found = 0;
    for (; scope && !found; scope = scope->outer)
        found = GPOINTER_TO_UINT(
            g_hash_table_lookup(is_label ? scope->labels : scope->registers, name));
    return found;
}

static Token intern(const Reader *reader, const char *text)
{
    return g_string_chunk_insert_const(reader->decoder->module->texts, text);
}

static Operand new_register(const Reader *reader, Token name, Width width)
{
    GByteArray *widths = reader->draft->widths;
    g_byte_array_append(widths, &(guint8){width}, 1);
    if (name)
        g_hash_table_insert(reader->scope->registers, (char *)name, GUINT_TO_POINTER(widths->len));
    return (Operand){.at = (int32_t)widths->len - 1, .width = width};
}

static Operand constant(const Reader *reader, uint64_t value)
{
    Decoder *decoder = reader->decoder;
    guint number = GPOINTER_TO_UINT(g_hash_table_lookup(decoder->constant_index, (void *)value));
    if (!number) {
        number = g_array_append_val(decoder->kernel->constants, value)->len;
        g_hash_table_insert(decoder->constant_index, (void *)value, GUINT_TO_POINTER(number));
    }
    return (Operand){(int32_t)((number - 1) * CONSTANT_BYTES), 0, WIDTH_WIDE, true};
}

static Instruction start_instruction(const Reader *reader, Token opcode)
{
    Instruction *prototype = g_hash_table_lookup(reader->decoder->prototypes, opcode);
    if (!prototype) {
        prototype = g_new0(Instruction, 1);
        instruction_describe(opcode, prototype);
        g_hash_table_insert(reader->decoder->prototypes, (char *)opcode, prototype);
    }
    Instruction in = *prototype;
    in.place = reader->place;
    reader->decoder->kernel->has_barriers |= g_str_has_prefix(opcode, "bar");
    return in;
}

static void emit(const Reader *reader, Instruction *in, Operand *operands)
{
    Function *function = reader->draft->function;
    in->operands = operands;
    instruction_bind(in);
    in->operands = GSIZE_TO_POINTER(function->operands->len);
    g_array_append_vals(function->operands, operands, in->operand_count);
    g_array_append_val(function->code, *in);
}

/* Emits one of the simulator's own instructions, which sets a register by a number. */
static void emit_setter(const Reader *reader, const char *opcode, Operand result, int variant)
{
    Instruction in = start_instruction(reader, intern(reader, opcode));
    in.variant = variant;
    in.operand_count = in.group_count = in.group_sizes[0] = 1;
    emit(reader, &in, &result);
}

static bool read_shared_address(const Reader *reader, const Symbol *symbol, uint64_t *address)
{
    const GArray *arrays = reader->decoder->kernel->shared_arrays;
    for (guint i = 0; i < arrays->len; i++) {
        const SharedArray *array = &g_array_index(arrays, SharedArray, i);
        *address = array->address;
        if (array->symbol == symbol || (array->symbol->is_extern && symbol->is_extern))
            return true;
    }
    return false;
}

static bool read_address_of(const Reader *reader, Token name, uint64_t *address)
{
    guint parameter = GPOINTER_TO_UINT(g_hash_table_lookup(reader->kernel_parameters, name));
    const Symbol *symbol = g_hash_table_lookup(reader->decoder->module->by_name, name);
    if (!parameter && symbol && symbol->kind == SYMBOL_SHARED)
        return read_shared_address(reader, symbol, address);
    *address = parameter ? PARAMETER_WINDOW + parameter - 1 : symbol ? symbol->address : WARP_SIZE;
    return parameter || symbol || g_str_equal(name, "WARP_SZ");
}

static uint64_t read_displacement(Reader *reader)
{
    uint64_t sum = 0, term = 0;
    while ((token_take(&reader->token, "+") || token_is(reader->token, "-")) &&
           ptx_read_number(&reader->token, false, &term))
        sum += term;
    return sum;
}

static Operand read_value(Reader *reader, const Instruction *in)
{
    Type last = in->types[1] ? in->types[1] : in->type;
    uint64_t bits = 0;
    if (ptx_read_number(&reader->token, last == TYPE_F32, &bits))
        return constant(reader, bits + read_displacement(reader));
    bool is_negated = token_take(&reader->token, "!");
    Token name = *reader->token;
    reader->token += *name && *name != ';';
    guint number = look_up(reader->scope, name, false);
    if (number)
        return (Operand){(int32_t)number - 1, (int32_t)read_displacement(reader),
                         reader->draft->widths->data[number - 1], false, is_negated};
    if (read_address_of(reader, name, &bits))
        return constant(reader, bits + read_displacement(reader));
    int special = special_register_named(name);
    if (special >= 0) {
        Operand copy = new_register(reader, NULL, special_register_width(special));
        emit_setter(reader, OPCODE_SPECIAL, copy, special);
        return copy;
    }
    /* A call through a pointer ends with the label of its prototype. */
    if (!g_str_equal(name, "_") && !look_up(reader->scope, name, true))
        reader->unknown = name;
    return (Operand){0};
}

static void read_group(Reader *reader, Instruction *in, Operand *operands)
{
    const Token **token = &reader->token;
    const char *closing = token_take(token, "{")   ? "}"
                          : token_take(token, "(") ? ")"
                          : token_take(token, "[") ? "]"
                                                   : NULL;
    uint8_t *size = &in->group_sizes[in->group_count++];
    if (closing && token_take(token, closing))
        return;
    do {
        /* A tensor's coordinates, in `[map, {x, y}]`, join the group. */
        bool is_address = closing && *closing == ']';
        if (is_address)
            token_take(token, "{");
        operands[in->operand_count++] = read_value(reader, in);
        if (is_address)
            token_take(token, "}");
        ++*size;
    } while (in->operand_count < MAX_OPERANDS && token_take(token, closing ? "," : "|"));
    if (closing && !token_take(token, closing))
        reader->unknown = **token;
}

/* `mov %r1, %tid.x` starts most kernels, and needs no copy. */
static bool read_special_move(Reader *reader, const Instruction *in)
{
    const Token *token = reader->token;
    if (!g_str_has_prefix(in->opcode, "mov.") || in->guard.width || !token_is(token + 1, ",") ||
        !token_is(token + 3, ";") || look_up(reader->scope, token[2], false))
        return false;
    guint number = look_up(reader->scope, token[0], false);
    int special = special_register_named(token[2]);
    if (special < 0 || !number ||
        reader->draft->widths->data[number - 1] != special_register_width(special))
        return false;
    emit_setter(reader, OPCODE_SPECIAL, read_value(reader, in), special);
    return true;
}

static void read_instruction(Reader *reader)
{
    reader->unknown = NULL;
    Operand guard =
        token_take(&reader->token, "@") ? read_value(reader, &(Instruction){0}) : (Operand){0};
    Instruction in = start_instruction(reader, *reader->token);
    reader->token += **reader->token != '\0';
    in.guard = guard.width == WIDTH_PREDICATE ? guard : (Operand){0};
    if (read_special_move(reader, &in))
        return;
    Operand operands[MAX_OPERANDS];
    if (instruction_is_branch(&in)) {
        Jump jump = {reader->draft->function->code->len, reader->scope, *reader->token};
        g_array_append_val(reader->jumps, jump);
    } else if (in.row && !token_is(reader->token, ";")) {
        /* So that every call has a group for its result. */
        in.group_count = instruction_is_call(&in) && !token_is(reader->token, "(");
        do
            read_group(reader, &in, operands);
        while (in.group_count < MAX_GROUPS && in.operand_count < MAX_OPERANDS &&
               token_take(&reader->token, ","));
        if (!token_is(reader->token, ";") && !reader->unknown)
            reader->unknown = *reader->token;
    }
    if (reader->unknown && !instruction_is_branch(&in)) {
        g_autofree char *gap = g_strdup_printf("the PTX operand `%s`", reader->unknown);
        in.gap = intern(reader, gap);
    }
    emit(reader, &in, operands);
}

static void read_registers(Reader *reader)
{
    Type type = type_named(*reader->token + (**reader->token == '.'));
    Width width = type == TYPE_PRED        ? WIDTH_PREDICATE
                  : TYPES[type].bits == 64 ? WIDTH_WIDE
                                           : WIDTH_NARROW;
    /* A register of another type stays unknown, and so does each instruction that uses it. */
    while (type && reader->token[1][0] && (reader->token++, true)) {
        Token name = *reader->token++;
        uint64_t count = 0;
        if (token_take(&reader->token, "<") && ptx_read_number(&reader->token, false, &count))
            token_take(&reader->token, ">");
        else
            new_register(reader, name, width);
        for (unsigned i = 0; i < count && reader->draft->widths->len < MAX_REGISTERS; i++) {
            g_autofree char *numbered = g_strdup_printf("%s%u", name, i);
            new_register(reader, intern(reader, numbered), width);
        }
        if (!token_is(reader->token, ","))
            return;
    }
}

static Parameter place_after(size_t *used, Declaration declaration)
{
    size_t offset =
        (*used + declaration.alignment - 1) / declaration.alignment * declaration.alignment;
    size_t bytes = MIN(declaration.bytes, LARGEST_VARIABLE);
    *used = MIN(offset + bytes, LARGEST_VARIABLE);
    return (Parameter){(uint32_t)offset, (uint32_t)bytes};
}

static Parameter read_stack_variable(Reader *reader)
{
    Declaration declaration = ptx_read_declaration(&reader->token);
    Parameter variable = place_after(&reader->draft->function->stack_bytes, declaration);
    emit_setter(reader, OPCODE_LOCAL, new_register(reader, declaration.name, WIDTH_WIDE),
                (int)variable.offset);
    return variable;
}

static Parameter read_parameter(Reader *reader)
{
    if (reader->draft->function->symbol->kind != SYMBOL_KERNEL)
        return read_stack_variable(reader);
    Declaration declaration = ptx_read_declaration(&reader->token);
    Parameter parameter = place_after(&reader->decoder->kernel->parameter_bytes, declaration);
    g_hash_table_insert(reader->kernel_parameters, (char *)declaration.name,
                        GUINT_TO_POINTER(parameter.offset + 1));
    return parameter;
}

static void read_header(Reader *reader)
{
    Function *function = reader->draft->function;
    if (token_take(&reader->token, "(") && token_take(&reader->token, ".param"))
        function->result = read_stack_variable(reader);
    while (reader->token < function->symbol->end && !token_is(reader->token, "{")) {
        uint64_t size = 0;
        if (token_take(&reader->token, ".param")) {
            Parameter parameter = read_parameter(reader);
            g_array_append_val(function->parameters, parameter);
        } else if (token_take(&reader->token, ".maxntid")) {
            unsigned *threads = &reader->decoder->kernel->max_threads;
            for (*threads = 1; ptx_read_number(&reader->token, false, &size);
                 token_take(&reader->token, ","))
                *threads *= size;
        } else {
            reader->token++;
        }
    }
}

/* Returns whether the statement is one that ends with a semicolon. */
static bool read_statement(Reader *reader)
{
    const Token **token = &reader->token;
    uint64_t number = 0;
    if (token_take(token, "{")) {
        open_scope(reader);
    } else if (token_take(token, "}")) {
        reader->scope = reader->scope->outer ? reader->scope->outer : reader->scope;
    } else if (token_take(token, ".loc")) {
        for (int field = 0; field < 3 && ptx_read_number(token, false, &number); field++)
            reader->place = field == 1 && number ? (uint32_t)number : reader->place;
    } else if (token_is(*token + 1, ":")) {
        g_hash_table_insert(reader->scope->labels, (char *)**token,
                            GUINT_TO_POINTER(reader->draft->function->code->len + 1));
        *token += 2;
    } else if (!token_take(token, ";")) {
        if (token_take(token, ".reg"))
            read_registers(reader);
        else if (token_take(token, ".local") || token_take(token, ".param"))
            read_stack_variable(reader);
        else if (***token != '.')
            read_instruction(reader);
        return true;
    }
    return false;
}

void decode_function(Decoder *decoder, Draft *draft)
{
    Function *function = draft->function;
    g_autoptr(GPtrArray) scopes = g_ptr_array_new_with_free_func(scope_free);
    g_autoptr(GArray) jumps = g_array_new(FALSE, FALSE, sizeof(Jump));
    g_autoptr(GHashTable) parameters = g_hash_table_new(NULL, NULL);
    Reader reader = {decoder, draft, function->symbol->start, NULL, scopes, jumps, parameters};
    open_scope(&reader);
    read_header(&reader);
    while (reader.token < function->symbol->end)
        if (read_statement(&reader))
            while (reader.token < function->symbol->end && !token_is(reader.token++, ";"))
                ;
    Instruction last = start_instruction(&reader, intern(&reader, "ret"));
    emit(&reader, &last, NULL);
    for (guint i = 0; i < jumps->len; i++) {
        const Jump *jump = &g_array_index(jumps, Jump, i);
        Instruction *branch = &g_array_index(function->code, Instruction, jump->position);
        guint label = look_up(jump->scope, jump->label, true);
        branch->target = label - 1;
        if (!label)
            instruction_refuse(branch, "a branch to a label that is not there");
    }
}
