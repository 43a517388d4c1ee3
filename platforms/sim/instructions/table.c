#include "platforms/sim/image.h"
#include "platforms/sim/instructions/rows.h"

static const InstructionRow *const FAMILIES[] = {
    MEMORY_ROWS,   MOVE_ROWS,    INTEGER_ROWS, FLOAT_ROWS,     COMPARE_ROWS, CONVERT_ROWS,
    CONTROL_ROWS,  BARRIER_ROWS, MEETING_ROWS, ATOMIC_ROWS,    ASYNC_ROWS,   MATRIX_ROWS,
    MBARRIER_ROWS, BULK_ROWS,    CLUSTER_ROWS, WARPGROUP_ROWS,
};

/* The modifiers that mean the same to every instruction. A rounding or space of 0 is the default.
 */
static const struct {
    const char *word;
    unsigned flags;
    Rounding rounding;
    Space space;
    unsigned vector_size;
} MODIFIERS[] = {
    {"rz", 0, ROUND_ZERO},
    {"rp", 0, ROUND_UP},
    {"rm", 0, ROUND_DOWN},
    {"rna", 0, ROUND_AWAY},
    {"rni", FLAG_INTEGRAL},
    {"rzi", FLAG_INTEGRAL, ROUND_ZERO},
    {"rpi", FLAG_INTEGRAL, ROUND_UP},
    {"rmi", FLAG_INTEGRAL, ROUND_DOWN},
    {"ftz", FLAG_FTZ},
    {"sat", FLAG_SATURATE},
    {"satfinite", FLAG_FINITE},
    {"relu", FLAG_RELU},
    {"NaN", FLAG_NAN},
    {"volatile", FLAG_VOLATILE},
    {"relaxed", FLAG_ATOMIC},
    {"acquire", FLAG_ATOMIC | FLAG_ACQUIRE},
    {"release", FLAG_ATOMIC | FLAG_RELEASE},
    {"acq_rel", FLAG_ATOMIC | FLAG_ACQUIRE | FLAG_RELEASE},
    {"cg", FLAG_UNCACHED},
    {"cv", FLAG_UNCACHED},
    {"cta", FLAG_BLOCK_SCOPE},
    {"global", .space = SPACE_GLOBAL},
    {"shared", .space = SPACE_SHARED},
    {"shared::cta", .space = SPACE_SHARED},
    {"shared::cluster", .space = SPACE_SHARED},
    {"local", .space = SPACE_LOCAL},
    {"v2", .vector_size = 2},
    {"v4", .vector_size = 4},
};

/* Whether a list, whose words lie between separators, has the `length` characters at `word`. One
 * that ends with `*` stands for all that begin like it. */
static bool has_word(const char *list, const char *separators, const char *word, size_t length)
{
    for (const char *at = list; *(at += strspn(at, separators)); at += strcspn(at, separators)) {
        size_t own = strcspn(at, separators);
        if (at[own - 1] == '*' ? own <= length && memcmp(at, word, own - 1) == 0
                               : own == length && memcmp(at, word, length) == 0)
            return true;
    }
    return false;
}

int instruction_choice(const Instruction *in, const char *words)
{
    int position = 0;
    for (const char *at = words; *(at += strspn(at, " ")); at += strcspn(at, " "), position++)
        if (has_word(in->opcode, ".", at, strcspn(at, " ")))
            return position;
    return -1;
}

static bool matches(const InstructionRow *row, const char *opcode)
{
    size_t first = strcspn(opcode, ".");
    if (strcspn(row->name, ".") != first || memcmp(row->name, opcode, first) != 0)
        return false;
    for (const char *at = row->name + first; *at++; at += strcspn(at, "."))
        if (!has_word(opcode, ".", at, strcspn(at, ".")))
            return false;
    for (const char *at = opcode + first; *at++; at += strcspn(at, "."))
        if (!has_word(row->name, ".", at, strcspn(at, ".")) &&
            !has_word(row->words, " ", at, strcspn(at, ".")))
            return false;
    return true;
}

static const InstructionRow *find_row(const char *opcode)
{
    if (g_str_has_prefix(opcode, IMAGE_CALL_PREFIX))
        return library_row(opcode + strlen(IMAGE_CALL_PREFIX));
    for (size_t family = 0; family < G_N_ELEMENTS(FAMILIES); family++)
        for (const InstructionRow *row = FAMILIES[family]; row->name; row++)
            if (matches(row, opcode))
                return row;
    return NULL;
}

static void read_modifiers(Instruction *in)
{
    g_auto(GStrv) words = g_strsplit(in->opcode, ".", 0);
    unsigned type_count = 0;
    for (char **word = words + 1; *word; word++) {
        if (type_named(*word) && type_count < G_N_ELEMENTS(in->types))
            in->types[type_count++] = type_named(*word);
        for (size_t i = 0; i < G_N_ELEMENTS(MODIFIERS); i++) {
            if (!g_str_equal(*word, MODIFIERS[i].word))
                continue;
            in->flags |= MODIFIERS[i].flags;
            in->rounding = MAX(in->rounding, MODIFIERS[i].rounding);
            /* Of two spaces, the first is the destination's. */
            in->space = in->space ? in->space : MODIFIERS[i].space;
            in->vector_size = MAX(in->vector_size, MODIFIERS[i].vector_size);
        }
    }
    in->type = in->types[0];
}

static HANDLER(run_unsupported)
{
    finding_skip(site_of(warp, in, lowest_lane(lanes)), in->gap);
}

void instruction_refuse(Instruction *in, const char *construct)
{
    g_autofree char *named = in->opcode[0] == '"'
                                 ? g_strndup(in->opcode + 1, strcspn(in->opcode + 1, "\""))
                                 : g_strdup_printf("the PTX instruction `%.80s`", in->opcode);
    in->gap = construct ? construct : g_intern_string(named);
    in->run = run_unsupported;
    in->is_unmasked = false;
    in->operand_count = in->result_count = 0;
}

void instruction_describe(const char *opcode, Instruction *in)
{
    *in = (Instruction){.opcode = opcode, .row = find_row(opcode), .vector_size = 1};
    if (!in->row) {
        instruction_refuse(in, NULL);
        return;
    }
    read_modifiers(in);
    in->run = in->row->run ? in->row->run : in->row->scalar ? run_scalar : NULL;
    in->variant = in->row->variant;
    for (const FastForm *form = FAST_FORMS; form->opcodes && !in->fast; form++)
        if (has_word(form->opcodes, " ", opcode, strlen(opcode)))
            in->fast = form;
}

static bool fits(char letter, const Operand *group, unsigned size)
{
    for (unsigned i = 0; g_ascii_tolower(letter) == 'd' && i < size; i++)
        if (group[i].is_constant)
            return false;
    return g_ascii_isupper(letter) ||
           (size == 1 && (letter == 'a'   ? group->width >= WIDTH_NARROW
                          : letter == 'p' ? group->width == WIDTH_PREDICATE || group->is_constant
                                          : true));
}

static bool has_shape(const Instruction *in)
{
    const char *letter = in->row->shape;
    const Operand *group = in->operands;
    bool may_end = false;
    for (unsigned i = 0; i < in->group_count; group += in->group_sizes[i++], letter++) {
        may_end |= *letter == '?';
        letter += *letter == '?';
        if (!*letter || !fits(*letter, group, in->group_sizes[i]))
            return false;
    }
    return may_end || !*letter || *letter == '?';
}

static bool has_widths(const Instruction *in, const char *widths)
{
    for (unsigned i = 0; i < in->operand_count; i++)
        if (!widths[i] ||
            (!in->operands[i].is_constant && " pnw"[in->operands[i].width] != widths[i]))
            return false;
    return !widths[in->operand_count];
}

/* Floating-point formats are decoded by their type, so one must be named where one may be. */
static bool lacks_type(const Instruction *in)
{
    return !in->type && has_word(in->row->words, " ", "f32", strlen("f32"));
}

void instruction_bind(Instruction *in)
{
    if (in->gap || !has_shape(in) || lacks_type(in) ||
        (in->row->prepare && !in->row->prepare(in))) {
        instruction_refuse(in, in->gap);
        return;
    }
    in->result_count = g_ascii_tolower(in->row->shape[0]) == 'd' ? in->group_sizes[0] : 0;
    if (in->fast && has_widths(in, in->fast->widths)) {
        in->run = in->fast->run;
        in->is_unmasked = in->fast->widths[0] != 'p';
    }
}

HANDLER(run_nothing)
{
}

HANDLER(run_scalar)
{
    enum { MAX_SOURCES = 4 };
    Values sources[MAX_SOURCES], results;
    const uint64_t *source[MAX_SOURCES];
    for (int i = 0; i < MAX_SOURCES; i++) {
        static const Values ZEROS;
        source[i] = i + 1 < in->operand_count ? sources[i] : ZEROS;
        if (i + 1 < in->operand_count)
            warp_read(warp, &in->operands[i + 1], sources[i]);
    }
    Scalar *scalar = in->row->scalar;
    EACH_LANE_IN (lane, lanes)
        results[lane] =
            scalar(in, source[0][lane], source[1][lane], source[2][lane], source[3][lane]);
    warp_write(warp, in->operands, lanes, results);
}
