#include "orchestrator/project/expression.h"

#include "base/text.h"

#include <errno.h>
#include <math.h>
#include <string.h>

enum { MAX_DEPTH = 64 };

typedef struct {
    const char *at;
    const Case *c;
    int depth;
    GError **error;
} Parser;

typedef struct {
    const char *text;
    int precedence;
} Operator;

static const Operator OPERATORS[] = {{"<<", 1}, {">>", 1}, {"+", 2}, {"-", 2},
                                     {"*", 3},  {"/", 3},  {"%", 3}};

static bool accept(Parser *parser, const char *token)
{
    while (g_ascii_isspace(*parser->at))
        parser->at++;
    if (!g_str_has_prefix(parser->at, token))
        return false;
    parser->at += strlen(token);
    return true;
}

static bool unexpected(const Parser *parser, const char *wanted)
{
    return *parser->at ? error_set(parser->error, "expected %s at '%.20s'", wanted, parser->at)
                       : error_set(parser->error, "expected %s at the end", wanted);
}

static bool overflow(const Parser *parser)
{
    return error_set(parser->error,
                     "overflow: the value does not fit in 64 bits; use smaller ones");
}

static bool apply_real(const Parser *parser, char symbol, Number *left, Number right)
{
    double a = number_real(*left), b = number_real(right);
    if (!strchr("+-*/", symbol))
        return error_set(parser->error, "%%, << and >> need integers; remove the decimal point");
    *left = (Number){.is_real = true,
                     .real = symbol == '+'   ? a + b
                             : symbol == '-' ? a - b
                             : symbol == '*' ? a * b
                                             : a / b};
    return isfinite(left->real) || overflow(parser);
}

static bool apply(const Parser *parser, char symbol, Number *left, Number right)
{
    if ((symbol == '/' || symbol == '%') && number_real(right) == 0)
        return error_set(parser->error, "division by zero; change the divisor");
    if (left->is_real || right.is_real)
        return apply_real(parser, symbol, left, right);
    int64_t a = left->integer, b = right.integer, *result = &left->integer;
    if ((symbol == '<' || symbol == '>') && (b < 0 || b > 63))
        return error_set(parser->error, "overflow: a shift must be by 0 to 63 bits");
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
        if (a == INT64_MIN && b == -1)
            return overflow(parser);
        *result = symbol == '/' ? a / b : a % b;
        return true;
    }
}

static bool parse_number(Parser *parser, Number *value)
{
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
        return error_set(parser->error, "'%.40s' is not a number", digits->str);
    if (!value->is_real && !is_hex && digits->str[0] == '0' && value->integer > 7)
        return error_set(parser->error,
                         "'%.40s' could be octal or decimal; remove the leading zero", digits->str);
    return (value->is_real ? isfinite(value->real) : errno != ERANGE) || overflow(parser);
}

static bool parse_name(Parser *parser, Number *value)
{
    g_autofree char *name = g_strndup(parser->at, strspn(parser->at, EXPRESSION_NAME_CHARACTERS));
    parser->at += strlen(name);
    const Parameter *parameter = parser->c ? case_parameter(parser->c, name) : NULL;
    bool is_true = g_ascii_strcasecmp(name, "true") == 0;
    if (parameter || is_true || g_ascii_strcasecmp(name, "false") == 0) {
        *value = parameter ? parameter->value : (Number){.integer = is_true};
        return true;
    }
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
    if (accept(parser, "(")) {
        ok = parse_binary(parser, 1, value) && (accept(parser, ")") || unexpected(parser, "')'"));
    } else if (accept(parser, "-") || accept(parser, "+")) {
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

static const Operator *accept_operator(Parser *parser, int min_precedence)
{
    for (size_t i = 0; i < G_N_ELEMENTS(OPERATORS); i++)
        if (OPERATORS[i].precedence >= min_precedence && accept(parser, OPERATORS[i].text))
            return &OPERATORS[i];
    return NULL;
}

static bool parse_binary(Parser *parser, int min_precedence, Number *value)
{
    if (!parse_operand(parser, value))
        return false;
    for (const Operator *found; (found = accept_operator(parser, min_precedence));) {
        Number right = {0};
        if (!parse_binary(parser, found->precedence + 1, &right) ||
            !apply(parser, found->text[0], value, right))
            return false;
    }
    return true;
}

bool expression_evaluate(const char *text, const Case *c, Number *value, GError **error)
{
    Parser parser = {.at = text, .c = c, .error = error};
    return parse_binary(&parser, 1, value) &&
           (!*parser.at || unexpected(&parser, "one of + - * / % << >>"));
}

bool expression_uses_parameter(const char *text, const Case *c)
{
    while (*text) {
        size_t length = strspn(text, EXPRESSION_NAME_CHARACTERS);
        g_autofree char *word = g_strndup(text, length);
        if (case_parameter(c, word))
            return true;
        text += MAX(length, 1);
    }
    return false;
}
