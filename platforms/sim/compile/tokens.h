/* Preprocessed C++ as tokens that can be replaced one by one. What lies between them, line markers
 * included, is kept, so the compiler's errors and line tables still name the user's lines. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <string.h>

typedef struct {
    const char *start;
    int length; /* punctuation is always one character */
    bool is_word;
    bool is_users; /* not from a system header or one of ours */
    int line;
    const char *file; /* as a line marker has it: escaped, without the quotes */
    int partner;      /* of a bracket: the index of the other, or of the last token */
    const char *replacement;
} Token;

typedef struct {
    char *text;
    /* An empty token stands at either end, so every real one has neighbours. */
    Token *at;
    int last;
    GStringChunk *strings;
} Tokens;

/* Takes the text. */
Tokens *tokens_new(char *text);
void tokens_free(Tokens *tokens);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Tokens, tokens_free)

/* The text with the replacements made. */
char *tokens_join(const Tokens *tokens);

/* A token as it now stands; borrowed. */
const char *tokens_text(Tokens *tokens, int index);
/* The tokens from `first` up to `end` on one line; borrowed. */
const char *tokens_span(Tokens *tokens, int first, int end);

void tokens_replace(Tokens *tokens, int index, const char *format, ...) G_GNUC_PRINTF(3, 4);
void tokens_append(Tokens *tokens, int index, const char *format, ...) G_GNUC_PRINTF(3, 4);
void tokens_erase(Tokens *tokens, int first, int end);

/* These look at the original text. */
static inline bool token_is(const Token *token, const char *text)
{
    return token->length && token->start[0] == text[0] &&
           strncmp(token->start, text, (size_t)token->length) == 0 && !text[token->length];
}

static inline bool token_is_in(const Token *token, const char *characters)
{
    return token->length == 1 && strchr(characters, token->start[0]);
}

static inline bool token_opens_lambda(const Token *token)
{
    return token_is(token, "[") && !token_is_in(token - 1, ")]") &&
           (!token[-1].is_word || token_is(token - 1, "return"));
}

/* The index after a token, or after the whole of the brackets that it opens. */
int tokens_skip(const Tokens *tokens, int index);

/* The first of the `characters` from `index` on that is outside brackets, or the last token. */
int tokens_find(const Tokens *tokens, int index, const char *characters);
