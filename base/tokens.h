/* Splits C++ text into tokens for declarations.c, without running the preprocessor. Comments and
 * `#if 0` blocks are left out. Both sides of any other conditional are kept, unless the first
 * leaves a bracket open. Any bytes are accepted. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct Token {
    const char *text; /* a word, a number, a literal, `::`, or one other character */
    bool follows_space;
    /* How far ahead the next token at the same depth is: more than 1 for an opening bracket. */
    guint span;
} Token;

/* Returns the Tokens, whose texts are in `texts`. A macro without parameters appears where it is
 * defined, as the tokens of `#[NAME = VALUE]`. */
GArray *tokens_read(const char *text, GStringChunk *texts);

static inline bool token_is(const Token *token, const char *text)
{
    return *token->text == *text && g_str_equal(token->text, text);
}

static inline bool token_is_word(const Token *token)
{
    /* A raw string begins with R. */
    return (g_ascii_isalpha(*token->text) || *token->text == '_') && token->text[1] != '"';
}

/* Whether a word is one of those in a list, which has a space before and after each. */
bool tokens_include(const char *list, const char *word);

/* Whether the word is one of C++'s keywords. */
bool tokens_is_keyword(const char *word);
