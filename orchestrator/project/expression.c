#include "orchestrator/project/expression.h"

#include "base/secrets.h"
#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

typedef struct {
    const char *at;
    const Case *c;
    int depth;
    /* Inside the side of `?:`, `&&` or `||` that is not taken, where arithmetic cannot fail. */
    bool is_skipping;
    bool has_pointers; /* a tensor's name may have an offset, which is its value's `number` */
    GError **error;
} Parser;

/* The value of part of an expression. */
typedef struct {
    Number number;
    bool is_boolean;
    const char *name; /* NULL unless the value is a name; it need not end with a NUL */
    int name_length;
    const Parameter *parameter; /* that the name came from; NULL if it was written out */
} Value;

/* Precedences. */
enum { OR = 1, AND, EQUALITY, ORDER, SHIFT, SUM, PRODUCT };

typedef struct {
    const char *text;
    int precedence;
} Operator;

/* An operator comes before any that is a prefix of it, as `<=` does before `<`. */
static const Operator OPERATORS[] = {
    {"+", SUM},     {"-", SUM},       {"*", PRODUCT}, {"/", PRODUCT},
    {"%", PRODUCT}, {"<<", SHIFT},    {">>", SHIFT},  {"<=", ORDER},
    {">=", ORDER},  {"<", ORDER},     {">", ORDER},   {"==", EQUALITY},
    {"&&", AND},    {"!=", EQUALITY}, {"||", OR},     {"", 0}};

typedef enum { CALL_MIN, CALL_MAX, CALL_CDIV, CALL_SQRT, CALL_SIZEOF } Function;
static const char *const FUNCTIONS[] = {"min", "max", "cdiv", "sqrt", "sizeof", NULL};

typedef struct {
    const char *text, *remedy;
} Hint;

/* Operators from other languages, with what to write instead. */
static const Hint HINTS[] = {
    {"*", "for a power of two write 1 << 10"},
    {"^", "for a power of two write 1 << 10"},
    {"/", "a single / already rounds integers down"},
    {"=", "to compare write =="},
    {"and ", "write &&"},
    {"or ", "write ||"},
    {"if ", "write condition ? a : b, in quotes"},
    {"", "use numbers, parameters, C's arithmetic, comparisons and ?:, and parentheses"}};

/* The next character that is not a space. */
static char peek(Parser *parser)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
    return *parser->at;
}

static bool accept(Parser *parser, char symbol)
{
    bool is_next = peek(parser) == symbol;
    parser->at += is_next;
    return is_next;
}

static bool unexpected(const Parser *parser, const char *wanted)
{
    const Hint *hint = HINTS;
    while (!g_str_has_prefix(parser->at, hint->text))
        hint++;
    g_autofree char *shown = secrets_head(parser->at, 20);
    return *parser->at
               ? error_set(parser->error, "expected %s at '%s'; %s", wanted, shown, hint->remedy)
               : error_set(
                     parser->error,
                     "expected %s at the end; add it, and put an expression that holds a comma in "
                     "quotes",
                     wanted);
}

static bool overflow(const Parser *parser)
{
    return error_set(parser->error,
                     "overflow: the value does not fit in 64 bits; use smaller ones");
}

static bool division_by_zero(const Parser *parser)
{
    return error_set(parser->error, "division by zero; change the divisor");
}

static bool apply_real(const Parser *parser, char symbol, Number *left, Number right)
{
    double a = number_real(*left), b = number_real(right);
    if (!strchr("+-*/", symbol))
        return error_set(parser->error,
                         "%%, << and >> need integers; write them with no point or exponent");
    if (symbol == '/' && b == 0)
        return division_by_zero(parser);
    *left = (Number){.is_real = true,
                     .real = symbol == '+'   ? a + b
                             : symbol == '-' ? a - b
                             : symbol == '*' ? a * b
                                             : a / b};
    return isfinite(left->real) || overflow(parser);
}

static bool apply(const Parser *parser, char symbol, Number *left, Number right)
{
    if (parser->is_skipping) {
        *left = (Number){.is_real = left->is_real || right.is_real};
        return true;
    }
    if (left->is_real || right.is_real)
        return apply_real(parser, symbol, left, right);
    int64_t a = left->integer, b = right.integer, *result = &left->integer;
    if ((symbol == '<' || symbol == '>') && (b < 0 || b > 63))
        return error_set(parser->error, "overflow: the shift is too far; make it 0 to 63 bits");
    switch (symbol) {
    case '+':
        return !__builtin_add_overflow(a, b, result) || overflow(parser);
    case '-':
        return !__builtin_sub_overflow(a, b, result) || overflow(parser);
    case '*':
        return !__builtin_mul_overflow(a, b, result) || overflow(parser);
    case '<':
        return !__builtin_mul_overflow(a, (uint64_t)1 << b, result) || overflow(parser);
    case '>':
        *result = a >> b;
        return true;
    default:
        if (b == 0)
            return division_by_zero(parser);
        if (a == INT64_MIN && b == -1)
            return overflow(parser);
        *result = symbol == '/' ? a / b : a % b;
        return true;
    }
}

/* A fast path for plain integers. Nearly every number is one, and `cordon list` reads millions. */
static bool parse_plain_integer(Parser *parser, Number *value)
{
    enum { SAFE_DIGITS = 18 };
    const char *at = parser->at;
    *value = (Number){0};
    while (*parser->at != '0' && g_ascii_isdigit(*at) && at - parser->at < SAFE_DIGITS)
        value->integer = value->integer * 10 + (*at++ - '0');
    if (*at == '.' || expression_name_length(at))
        return false;
    parser->at = at;
    return true;
}

static bool refuse_number(const Parser *parser, const char *text, const char *why)
{
    g_autofree char *shown = secrets_head(text, 40);
    return error_set(parser->error, "'%s' %s", shown, why);
}

static bool parse_number(Parser *parser, Number *value)
{
    if (parse_plain_integer(parser, value))
        return true;
    bool is_hex = g_ascii_strncasecmp(parser->at, "0x", 2) == 0;
    g_autoptr(GString) digits = g_string_new(NULL);
    for (const char *at = parser->at;; parser->at = ++at) {
        bool is_exponent_sign =
            (*at == '+' || *at == '-') && !is_hex && g_ascii_tolower(at[-1]) == 'e';
        if (!g_ascii_isalnum(*at) && *at != '.' && *at != '_' && !is_exponent_sign)
            break;
        if (*at != '_')
            g_string_append_c(digits, *at);
    }
    char *end = NULL;
    errno = 0;
    *value = (Number){.is_real = !is_hex && strpbrk(digits->str, ".eE")};
    if (value->is_real)
        value->real = g_ascii_strtod(digits->str, &end);
    else
        value->integer = g_ascii_strtoll(digits->str, &end, is_hex ? 16 : 10);
    /* C's suffixes change nothing here. */
    if (end == digits->str || end[strspn(end, value->is_real ? "fF" : "uUlL")])
        return refuse_number(parser, digits->str,
                             "is not a number; write one such as 4096, 0x1000 or 2.5e-3");
    /* A leading zero is refused, because in a list YAML reads 1,000 as a 1 and a 000. */
    if (!value->is_real && !is_hex && digits->str[0] == '0' &&
        (value->integer > 7 || end - digits->str >= 3))
        return refuse_number(parser, digits->str,
                             "could be octal, or thousands; remove the leading zero or the comma");
    return (value->is_real ? isfinite(value->real) : errno != ERANGE) || overflow(parser);
}

static char *copy_name(const Value *value)
{
    return g_strndup(value->name, (size_t)value->name_length);
}

static bool is_pointer(const Parser *parser, const Value *value)
{
    g_autofree char *name = parser->has_pointers ? copy_name(value) : NULL;
    return name && case_tensor_index(parser->c, name) >= 0;
}

/* A word that is no parameter counts as a name until something needs a number. */
static bool require_number(const Parser *parser, const Value *value)
{
    if (!value->name)
        return true;
    g_autofree char *name = copy_name(value);
    if (is_pointer(parser, value))
        return error_set(parser->error, "'%s' is a tensor; only add a number of elements to it",
                         name);
    if (!parser->c || !parser->c->parameters->len)
        return error_set(parser->error, "undefined name '%s'; write a number%s", name,
                         parser->c ? ", or define it under `cases` or `matrix`" : "");
    g_autofree const char **names = case_parameter_names(parser->c);
    g_autofree char *remedy = text_suggest(names, name);
    if (!value->parameter)
        return error_set(parser->error, "undefined name '%s'; %s", name, remedy);
    return error_set(parser->error,
                     "the parameter '%s' is the name '%s', not a number; compare it with ==, or "
                     "if it should have been another parameter, %s",
                     value->parameter->name, name, remedy);
}

static Value boolean(bool truth)
{
    return (Value){{.integer = truth}, .is_boolean = true};
}

static bool is_true(const Value *value)
{
    return number_real(value->number) != 0;
}

/* Returns -1, 0 or 1. Two integers are compared exactly. */
static int order(Number a, Number b)
{
    if (!a.is_real && !b.is_real)
        return (a.integer > b.integer) - (a.integer < b.integer);
    return (number_real(a) > number_real(b)) - (number_real(a) < number_real(b));
}

static bool compare_names(const Parser *parser, bool wants_equal, Value *left, const Value *right)
{
    g_autofree char *a = copy_name(left), *b = copy_name(right);
    DType first = DTYPE_F32, second = DTYPE_F32;
    bool is_dtype = expression_find_dtype(a, &first);
    bool are_alike = is_dtype == expression_find_dtype(b, &second);
    if (!are_alike && !(is_dtype ? right : left)->parameter && (is_dtype ? left : right)->parameter)
        return error_set(parser->error, "'%s' is not a dtype; write one such as f16",
                         is_dtype ? b : a);
    *left = boolean((is_dtype && are_alike ? first == second : g_str_equal(a, b)) == wants_equal);
    return true;
}

static bool apply_operator(const Parser *parser, const Operator *op, Value *left,
                           const Value *right)
{
    char symbol = op->text[0];
    if (op->precedence == EQUALITY && left->name && right->name &&
        (left->parameter || right->parameter))
        return compare_names(parser, symbol == '=', left, right);
    if (op->precedence == SUM && is_pointer(parser, left))
        return require_number(parser, right) && apply(parser, symbol, &left->number, right->number);
    if (!require_number(parser, left) || !require_number(parser, right))
        return false;
    left->is_boolean = false;
    if (op->precedence >= SHIFT)
        return apply(parser, symbol, &left->number, right->number);
    int sign = order(left->number, right->number);
    *left = boolean(op->precedence == OR         ? is_true(left) || is_true(right)
                    : op->precedence == AND      ? is_true(left) && is_true(right)
                    : op->precedence == EQUALITY ? (sign == 0) == (symbol == '=')
                    : sign                       ? (sign < 0) == (symbol == '<')
                                                 : op->text[1] == '=');
    return true;
}

/* As in C, a choice between an integer and a real number is a real number. */
static Value choose(Value taken, Value other)
{
    if (other.number.is_real)
        taken.number = (Number){.is_real = true, .real = number_real(taken.number)};
    taken.is_boolean &= other.is_boolean;
    return taken;
}

static bool divide_upwards(const Parser *parser, Number *left, Number right)
{
    Number rest = *left;
    if (left->is_real || right.is_real)
        return error_set(parser->error,
                         "cdiv needs integers; write them with no point or exponent");
    if (!apply(parser, '%', &rest, right) || !apply(parser, '/', left, right))
        return false;
    left->integer += rest.integer && (rest.integer < 0) == (right.integer < 0);
    return true;
}

static bool take_size(const Parser *parser, Value *value)
{
    g_autofree char *name = copy_name(value);
    DType dtype;
    if (!name || !expression_find_dtype(name, &dtype))
        return error_set(parser->error, "sizeof needs a dtype; give it a parameter that is one");
    *value = (Value){{.integer = (int64_t)dtype_info(dtype)->size}};
    return true;
}

static bool take_root(const Parser *parser, Value *value)
{
    double square = parser->is_skipping ? 0 : number_real(value->number);
    *value = (Value){{.is_real = true, .real = sqrt(square)}};
    return square >= 0 || error_set(parser->error, "sqrt of a negative number; change it");
}

static bool parse_conditional(Parser *parser, Value *value);

static bool expect(Parser *parser, char symbol)
{
    return accept(parser, symbol) || unexpected(parser, (char[]){'\'', symbol, '\'', '\0'});
}

/* The parser stands after the opening parenthesis. */
static bool parse_call(Parser *parser, const char *name, Value *value)
{
    int function = text_index(FUNCTIONS, name);
    if (function < 0)
        return error_set(parser->error,
                         "there is no function '%s'; use min, max, sqrt, sizeof or, to divide "
                         "and round up, cdiv",
                         name);
    if (!parse_conditional(parser, value))
        return false;
    if (function == CALL_SIZEOF)
        return take_size(parser, value) && expect(parser, ')');
    if (!require_number(parser, value))
        return false;
    if (function == CALL_SQRT)
        return take_root(parser, value) && expect(parser, ')');
    do {
        Value next = {0};
        if (!expect(parser, ',') || !parse_conditional(parser, &next) ||
            !require_number(parser, &next))
            return false;
        value->is_boolean = false;
        if (function == CALL_CDIV)
            return divide_upwards(parser, &value->number, next.number) && expect(parser, ')');
        bool takes_next = (order(next.number, value->number) < 0) == (function == CALL_MIN);
        *value = takes_next ? choose(next, *value) : choose(*value, next);
    } while (peek(parser) == ',');
    return expect(parser, ')');
}

static bool parse_name(Parser *parser, Value *value)
{
    *value = (Value){.name = parser->at};
    parser->at += expression_name_length(parser->at);
    while (g_str_has_prefix(parser->at, "::") && expression_name_length(parser->at + 2))
        parser->at += 2 + expression_name_length(parser->at + 2);
    value->name_length = (int)(parser->at - value->name);
    g_autofree char *name = copy_name(value);
    if (accept(parser, '('))
        return parse_call(parser, name, value);
    const Parameter *parameter = parser->c ? case_parameter(parser->c, name) : NULL;
    if (parameter)
        *value = (Value){parameter->value, parameter->is_boolean, parameter->text,
                         parameter->text ? (int)strlen(parameter->text) : 0, parameter};
    else if (!g_ascii_strcasecmp(name, "true") || !g_ascii_strcasecmp(name, "false"))
        *value = boolean(g_ascii_tolower(*name) == 't');
    return true;
}

static bool descend(Parser *parser)
{
    return ++parser->depth <= MAX_DEPTH ||
           error_set(parser->error, "nested more than %d deep; use a parameter", MAX_DEPTH);
}

static bool parse_operand(Parser *parser, Value *value)
{
    if (!descend(parser))
        return false;
    bool ok = false;
    Value operand = *value = (Value){0};
    if (accept(parser, '(')) {
        ok = parse_conditional(parser, value) && expect(parser, ')');
    } else if (accept(parser, '-') || accept(parser, '+')) {
        value->number.integer = parser->at[-1] == '-' ? -1 : 1;
        ok = parse_operand(parser, &operand) && require_number(parser, &operand) &&
             apply(parser, '*', &value->number, operand.number);
    } else if (accept(parser, '!')) {
        ok = parse_operand(parser, &operand) && require_number(parser, &operand);
        *value = boolean(!is_true(&operand));
    } else if (g_ascii_isdigit(*parser->at) || *parser->at == '.') {
        ok = parse_number(parser, &value->number);
    } else if (g_ascii_isalpha(*parser->at) || *parser->at == '_') {
        ok = parse_name(parser, value);
    } else {
        ok = unexpected(parser, "a number, a name or '('");
    }
    parser->depth--;
    return ok;
}

static bool parse_binary(Parser *parser, int min_precedence, Value *value)
{
    if (!parse_operand(parser, value))
        return false;
    while (peek(parser)) {
        const Operator *op = OPERATORS;
        while (!g_str_has_prefix(parser->at, op->text))
            op++;
        if (op->precedence < min_precedence)
            break;
        parser->at += strlen(op->text);
        bool was_skipping = parser->is_skipping;
        parser->is_skipping |= op->precedence == (is_true(value) ? OR : AND);
        Value right = {0};
        bool ok = parse_binary(parser, op->precedence + 1, &right);
        parser->is_skipping = was_skipping;
        if (!ok || !apply_operator(parser, op, value, &right))
            return false;
    }
    return true;
}

static bool parse_branch(Parser *parser, bool is_taken, Value *value)
{
    bool was_skipping = parser->is_skipping;
    parser->is_skipping |= !is_taken;
    bool ok = descend(parser) && parse_conditional(parser, value);
    parser->depth--;
    parser->is_skipping = was_skipping;
    return ok;
}

static bool parse_conditional(Parser *parser, Value *value)
{
    if (!parse_binary(parser, OR, value))
        return false;
    if (!accept(parser, '?'))
        return true;
    Value yes = {0}, no = {0};
    bool holds = is_true(value);
    if (!require_number(parser, value) || !parse_branch(parser, holds, &yes) ||
        !expect(parser, ':') || !parse_branch(parser, !holds, &no))
        return false;
    *value = holds ? choose(yes, no) : choose(no, yes);
    return (yes.name && no.name) || (require_number(parser, &yes) && require_number(parser, &no));
}

static bool parse_whole(Parser *parser, Value *value)
{
    return parse_conditional(parser, value) && (!peek(parser) || unexpected(parser, "an operator"));
}

size_t expression_name_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || text[length] == '_')
        length++;
    return length;
}

bool expression_evaluate(const char *text, const Case *c, Number *value, GError **error)
{
    Parser parser = {.at = text, .c = c, .error = error};
    Value result = {0};
    bool ok = parse_whole(&parser, &result) && require_number(&parser, &result);
    *value = result.number;
    return ok;
}

static bool evaluate_parameter(Parser parser, Parameter *parameter)
{
    Value result = {0};
    if (!parse_whole(&parser, &result))
        return false;
    *parameter = (Parameter){parameter->name, result.number, result.is_boolean, copy_name(&result)};
    return true;
}

bool expression_evaluate_parameter(const char *text, const Case *c, Parameter *parameter,
                                   GError **error)
{
    return evaluate_parameter((Parser){.at = text, .c = c, .error = error}, parameter);
}

bool expression_evaluate_argument(const char *text, const Case *c, Parameter *parameter,
                                  GError **error)
{
    return evaluate_parameter((Parser){.at = text, .c = c, .has_pointers = true, .error = error},
                              parameter);
}

bool expression_find_dtype(const char *name, DType *dtype)
{
    return !strpbrk(name, G_CSET_A_2_Z) && dtype_from_spelling(name, dtype);
}

bool expression_uses_parameter(const char *text, const Case *c)
{
    while (*text) {
        size_t length = expression_name_length(text);
        g_autofree char *word = g_strndup(text, length);
        if (case_parameter(c, word))
            return true;
        text += MAX(length, 1);
    }
    return false;
}
