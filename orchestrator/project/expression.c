#include "orchestrator/project/expression.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

/* Precedences. */
enum { SHIFT = 1, SUM, PRODUCT };

typedef struct {
    const char *at;
    const Case *c;
    int depth;
    GError **error;
} Parser;

typedef struct {
    const char *text, *remedy;
} Hint;

/* What people bring from other languages. */
static const Hint HINTS[] = {{"*", "for a power of two write 1 << 10"},
                             {"^", "for a power of two write 1 << 10"},
                             {"/", "a single / already rounds integers down"},
                             {"", "use numbers, parameters, + - * / % << >> and parentheses"}};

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
    return *parser->at ? error_set(parser->error, "expected %s at '%.20s'; %s", wanted, parser->at,
                                   hint->remedy)
                       : error_set(parser->error, "expected %s at the end; add it", wanted);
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

/* Nearly every number is one, and `cordon list` reads millions. */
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
        return error_set(parser->error,
                         "'%.40s' is not a number; write one such as 4096, 0x1000 or 2.5e-3",
                         digits->str);
    /* In a list, 1,000 is a 1 and a 000. */
    if (!value->is_real && !is_hex && digits->str[0] == '0' &&
        (value->integer > 7 || end - digits->str >= 3))
        return error_set(
            parser->error,
            "'%.40s' could be octal, or thousands; remove the leading zero or the comma",
            digits->str);
    return (value->is_real ? isfinite(value->real) : errno != ERANGE) || overflow(parser);
}

static bool parse_name(Parser *parser, Number *value)
{
    g_autofree char *name = g_strndup(parser->at, expression_name_length(parser->at));
    parser->at += strlen(name);
    const Parameter *parameter = parser->c ? case_parameter(parser->c, name) : NULL;
    if (parameter) {
        *value = parameter->value;
        return true;
    }
    *value = (Number){.integer = g_ascii_strcasecmp(name, "true") == 0};
    if (value->integer || g_ascii_strcasecmp(name, "false") == 0)
        return true;
    if (peek(parser) == '(')
        return error_set(parser->error,
                         "there are no functions such as '%s'; to round up, write (n + 255) / 256",
                         name);
    if (!parser->c || !parser->c->parameters->len)
        return error_set(parser->error, "undefined name '%s'; write a number%s", name,
                         parser->c ? ", or define it under `cases`" : "");
    g_autofree const char **names = case_parameter_names(parser->c);
    g_autofree char *remedy = text_suggest(names, name);
    return error_set(parser->error, "undefined name '%s'; %s", name, remedy);
}

static bool parse_binary(Parser *parser, int min_precedence, Number *value);

static bool parse_operand(Parser *parser, Number *value)
{
    if (++parser->depth > MAX_DEPTH)
        return error_set(parser->error, "nested more than %d deep; use a parameter", MAX_DEPTH);
    bool ok = false;
    Number operand = {0};
    if (accept(parser, '(')) {
        ok = parse_binary(parser, SHIFT, value) &&
             (accept(parser, ')') || unexpected(parser, "')'"));
    } else if (accept(parser, '-') || accept(parser, '+')) {
        *value = (Number){.integer = parser->at[-1] == '-' ? -1 : 1};
        ok = parse_operand(parser, &operand) && apply(parser, '*', value, operand);
    } else if (g_ascii_isdigit(*parser->at) || *parser->at == '.') {
        ok = parse_number(parser, value);
    } else if (g_ascii_isalpha(*parser->at) || *parser->at == '_') {
        ok = parse_name(parser, value);
    } else {
        ok = unexpected(parser, "a number, a name or '('");
    }
    parser->depth--;
    return ok;
}

/* Of the operator that the text starts with; 0 if there is none. */
static int precedence_of(const char *text)
{
    switch (*text) {
    case '<':
    case '>':
        return text[1] == *text ? SHIFT : 0;
    case '+':
    case '-':
        return SUM;
    case '*':
    case '/':
    case '%':
        return PRODUCT;
    default:
        return 0;
    }
}

static bool parse_binary(Parser *parser, int min_precedence, Number *value)
{
    if (!parse_operand(parser, value))
        return false;
    for (;;) {
        char symbol = peek(parser);
        int precedence = precedence_of(parser->at);
        if (precedence < min_precedence)
            return true;
        parser->at += precedence == SHIFT ? 2 : 1;
        Number right = {0};
        if (!parse_binary(parser, precedence + 1, &right) || !apply(parser, symbol, value, right))
            return false;
    }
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
    return parse_binary(&parser, SHIFT, value) &&
           (!*parser.at || unexpected(&parser, "an operator"));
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
