/* A PTX module, split into tokens, with an index of its functions and variables. Function bodies
 * are decoded only when a kernel is first launched (kernel.h). */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* A word, which may have dots and `::` in it, or one character. Never NULL; "" ends a list. */
typedef const char *Token;

typedef enum { SYMBOL_GLOBAL, SYMBOL_SHARED, SYMBOL_FUNCTION, SYMBOL_KERNEL } SymbolKind;

typedef struct {
    const char *name;
    size_t bytes, element_bytes, alignment;
} Declaration;

typedef struct {
    Declaration declaration;
    SymbolKind kind;
    bool is_extern;
    const Token *start, *end; /* a variable's initializer, or a function from its header on */
    uint64_t address;         /* a variable's is set by whoever gives it memory */
} Symbol;

typedef struct {
    GStringChunk *texts; /* equal tokens are the same pointer */
    GPtrArray *tokens;
    GPtrArray *symbols;
    GHashTable *by_name;
} PtxModule;

/* Never fails: what cannot be understood becomes an unsupported instruction or is left out. */
PtxModule *ptx_module_new(const char *text, size_t size);
void ptx_module_free(PtxModule *module);

/* Writes a variable's first value, once every variable has an address. */
void ptx_initialize(const PtxModule *module, const Symbol *variable, char *memory);

/* The rest is for the decoder. */

static inline bool token_is(const Token *token, const char *text)
{
    return (*token)[0] == text[0] && g_str_equal(*token, text);
}

/* Steps over the token if it is this one. */
static inline bool token_take(const Token **token, const char *text)
{
    bool is_there = token_is(*token, text);
    *token += is_there;
    return is_there;
}

/* Reads `.align 8 .b8 name[32]`, which follows the word for a space. */
Declaration ptx_read_declaration(const Token **token);

/* Reads an integer or the bits of a float, with its sign. A decimal fraction becomes a double
 * unless `is_single`. */
bool ptx_read_number(const Token **token, bool is_single, uint64_t *bits);
