#include "platforms/sim/ptx/module.h"

#include "platforms/sim/ptx/instruction.h"

#include <string.h>

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || c == '%' || c == '.';
}

static const char *skip_blanks(const char *at)
{
    for (;;) {
        at += strspn(at, " \t\r\n");
        if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = strstr(at + 2, "*/") ? strstr(at + 2, "*/") + 2 : at + strlen(at);
        else
            return at;
    }
}

static const char *end_of_token(const char *start)
{
    const char *at = start;
    if (*at == '"') {
        at += 1 + strcspn(at + 1, "\"\n");
        return at + (*at == '"');
    }
    bool is_fraction = g_ascii_isdigit(*at) && at[strspn(at, G_CSET_DIGITS)] == '.';
    for (;; at++) {
        if (at > start && at[0] == ':' && at[1] == ':')
            at++;
        else if (!is_word_character(*at) &&
                 !(is_fraction && (*at == '-' || *at == '+') && g_ascii_tolower(at[-1]) == 'e'))
            return at + (at == start);
    }
}

static void split(PtxModule *module, const char *text)
{
    g_autoptr(GString) word = g_string_new(NULL);
    for (const char *at = skip_blanks(text), *end; *at; at = skip_blanks(end)) {
        end = end_of_token(at);
        g_string_append_len(g_string_truncate(word, 0), at, end - at);
        g_ptr_array_add(module->tokens, g_string_chunk_insert_const(module->texts, word->str));
    }
    /* Readers look a few tokens ahead. */
    for (int i = 0; i < 8; i++)
        g_ptr_array_add(module->tokens, "");
}

bool ptx_read_number(const Token **token, bool is_single, uint64_t *bits)
{
    bool is_negative = token_is(*token, "-");
    const char *text = (*token)[is_negative];
    if (!g_ascii_isdigit(*text))
        return false;
    *token += is_negative + 1;
    char letter = g_ascii_tolower(text[1]);
    union {
        double real;
        float single;
        uint64_t bits;
    } number = {0};
    if (text[0] == '0' && letter == 'f') {
        *bits = g_ascii_strtoull(text + 2, NULL, 16) ^ (is_negative ? 1U << 31 : 0);
    } else if ((text[0] == '0' && letter == 'd') || strchr(text, '.')) {
        if (letter == 'd')
            number.bits = g_ascii_strtoull(text + 2, NULL, 16);
        else
            number.real = g_ascii_strtod(text, NULL);
        number.real = is_negative ? -number.real : number.real;
        if (is_single)
            number.single = (float)number.real;
        *bits = is_single ? (uint32_t)number.bits : number.bits;
    } else {
        *bits =
            letter == 'b' ? g_ascii_strtoull(text + 2, NULL, 2) : g_ascii_strtoull(text, NULL, 0);
        *bits = is_negative ? -*bits : *bits;
    }
    return true;
}

Declaration ptx_read_declaration(const Token **token)
{
    Declaration declaration = {.element_bytes = 1};
    uint64_t number = 0;
    while (***token == '.') {
        const char *word = *(*token)++ + 1;
        if (g_str_equal(word, "align") && ptx_read_number(token, false, &number))
            declaration.alignment = MIN(number, 1 << 16);
        else if (type_named(word))
            declaration.element_bytes = MAX(TYPES[type_named(word)].bits / 8, 1);
    }
    declaration.name = **token;
    *token += ***token != '\0';
    declaration.bytes = declaration.element_bytes;
    while (token_take(token, "[")) {
        declaration.bytes *= ptx_read_number(token, false, &number) ? number : 0;
        token_take(token, "]");
    }
    declaration.alignment = MAX(declaration.alignment, declaration.element_bytes);
    return declaration;
}

/* After the `;` or the closing brace that ends a statement at the top of a module. */
static const Token *end_of_statement(const Token *token)
{
    for (int depth = 0; **token; token++) {
        depth += (**token == '{') - (**token == '}');
        if (depth <= 0 && (**token == ';' || **token == '}'))
            return token + 1;
    }
    return token;
}

static void add_symbol(PtxModule *module, Symbol symbol)
{
    /* A function may be declared before it is defined. */
    Symbol *known = g_hash_table_lookup(module->by_name, symbol.declaration.name);
    if (known && !symbol.is_extern) {
        symbol.address = known->address;
        *known = symbol;
    }
    if (known)
        return;
    if (symbol.kind >= SYMBOL_FUNCTION)
        symbol.address = FUNCTION_WINDOW + module->symbols->len * FUNCTION_SPACING;
    Symbol *added = g_memdup2(&symbol, sizeof symbol);
    g_ptr_array_add(module->symbols, added);
    g_hash_table_insert(module->by_name, (char *)symbol.declaration.name, added);
}

static const Token *read_function(PtxModule *module, const Token *token, SymbolKind kind)
{
    const Token *name = token, *end = end_of_statement(token);
    if (token_is(name, "("))
        while (name < end && !token_is(name++, ")"))
            ;
    add_symbol(module, (Symbol){{*name}, kind, !token_is(end - 1, "}"), token, end});
    return end;
}

static const Token *read_variable(PtxModule *module, const Token *token, SymbolKind kind)
{
    Symbol symbol = {ptx_read_declaration(&token), kind};
    symbol.is_extern = !symbol.declaration.bytes;
    symbol.end = end_of_statement(token);
    symbol.start = token_take(&token, "=") ? token : symbol.end;
    add_symbol(module, symbol);
    return symbol.end;
}

PtxModule *ptx_module_new(const char *text, size_t size)
{
    PtxModule *module = g_new(PtxModule, 1);
    *module = (PtxModule){g_string_chunk_new(1 << 16), g_ptr_array_new(),
                          g_ptr_array_new_with_free_func(g_free),
                          g_hash_table_new(g_str_hash, g_str_equal)};
    g_autofree char *ended = g_strndup(text, size);
    split(module, ended);
    for (const Token *token = (const Token *)module->tokens->pdata; **token;) {
        if (token_take(&token, ".func"))
            token = read_function(module, token, SYMBOL_FUNCTION);
        else if (token_take(&token, ".entry"))
            token = read_function(module, token, SYMBOL_KERNEL);
        else if (token_take(&token, ".global") || token_take(&token, ".const"))
            token = read_variable(module, token, SYMBOL_GLOBAL);
        else if (token_take(&token, ".shared"))
            token = read_variable(module, token, SYMBOL_SHARED);
        else if (token_take(&token, ".section"))
            token = end_of_statement(token);
        else
            token++;
    }
    return module;
}

void ptx_module_free(PtxModule *module)
{
    g_string_chunk_free(module->texts);
    g_ptr_array_unref(module->tokens);
    g_ptr_array_unref(module->symbols);
    g_hash_table_unref(module->by_name);
    g_free(module);
}

/* A number, `name`, `generic(name)+8`, or one byte of such an address, as in `0xFF00(name)`. */
static uint64_t read_element(const PtxModule *module, const Token **token, bool is_single)
{
    uint64_t value = 0, offset = 0;
    if (ptx_read_number(token, is_single, &value)) {
        if (value && token_take(token, "("))
            value = (read_element(module, token, false) & value) >> __builtin_ctzll(value);
        return value;
    }
    if (token_take(token, "generic"))
        token_take(token, "(");
    const Symbol *symbol = g_hash_table_lookup(module->by_name, **token);
    *token += symbol != NULL;
    token_take(token, ")");
    token_take(token, "+");
    ptx_read_number(token, false, &offset);
    return (symbol ? symbol->address : 0) + offset;
}

void ptx_initialize(const PtxModule *module, const Symbol *variable, char *memory)
{
    size_t size = variable->declaration.element_bytes;
    const Token *token = variable->start;
    token_take(&token, "{");
    for (size_t at = 0; token < variable->end && at + size <= variable->declaration.bytes;
         at += size) {
        uint64_t value = read_element(module, &token, size == sizeof(float));
        memcpy(memory + at, &value, MIN(size, sizeof value));
        while (token < variable->end && !token_is(token++, ","))
            ;
    }
}
