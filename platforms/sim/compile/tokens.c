#include "platforms/sim/compile/tokens.h"

#include <stdlib.h>

typedef struct {
    GStringChunk *strings;
    GHashTable *system_files;
    Token place; /* the file and line of the next token */
} Lexer;

static bool is_word_character(char c)
{
    return g_ascii_isalnum(c) || c == '_' || c == '$' || c & 0x80;
}

static const char *skip_quoted(const char *at)
{
    char quote = *at++;
    while (*at && *at != quote && *at != '\n')
        at += *at == '\\' && at[1] ? 2 : 1;
    return at + (*at == quote);
}

static const char *skip_raw_string(const char *quote)
{
    size_t length = strcspn(quote + 1, "(");
    g_autofree char *closing = g_strdup_printf(")%.*s\"", (int)length, quote + 1);
    const char *end = strstr(quote, closing);
    return end ? end + length + 2 : quote + 1;
}

/* A line marker is `# 12 "file" flags`; the flag 1 enters a file, and 3 marks a system header. */
static const char *skip_directive(Lexer *lexer, const char *at)
{
    const char *end = strchrnul(at, '\n');
    char *quote = NULL;
    long line = strtol(at + 1, &quote, 10);
    if (quote == at + 1 || quote[0] != ' ' || quote[1] != '"')
        return end;
    const char *flags = skip_quoted(quote + 1);
    if (flags == quote + 2)
        return end;
    g_autofree char *name = g_strndup(quote + 2, (size_t)(flags - quote - 3));
    char *file = g_string_chunk_insert_const(lexer->strings, name);
    if (strncmp(flags, " 1 3", 4) == 0)
        g_hash_table_add(lexer->system_files, file);
    lexer->place = (Token){.file = file,
                           .line = (int)line - 1,
                           .is_users = !g_hash_table_contains(lexer->system_files, file)};
    return end;
}

static const char *skip_token(const char *start, bool *is_word)
{
    const char *at = start;
    if (*at == '"' || *at == '\'')
        return skip_quoted(at);
    if (!is_word_character(*at))
        return at + 1;
    bool is_number = g_ascii_isdigit(*at);
    while (is_word_character(*at) || (is_number && (*at == '.' || *at == '\'')))
        at++;
    if (*at == '"' && at[-1] == 'R' && at - start <= 3)
        return skip_raw_string(at);
    *is_word = !is_number;
    return at;
}

static void match_brackets(Tokens *tokens)
{
    g_autofree int *open = g_new(int, tokens->last);
    int depth = 0;
    for (int i = 1; i < tokens->last; i++) {
        tokens->at[i].partner = tokens->last;
        if (token_is_in(&tokens->at[i], "([{")) {
            open[depth++] = i;
        } else if (token_is_in(&tokens->at[i], ")]}") && depth) {
            tokens->at[i].partner = open[--depth];
            tokens->at[open[depth]].partner = i;
        }
    }
}

Tokens *tokens_new(char *text)
{
    g_autoptr(GHashTable) system_files = g_hash_table_new(NULL, NULL);
    Lexer lexer = {g_string_chunk_new(4096), system_files, {.file = "", .start = text}};
    GArray *all = g_array_new(FALSE, FALSE, sizeof(Token));
    g_array_append_val(all, lexer.place);
    const char *at = text;
    while (*at) {
        if (*at == '#' && (at == text || at[-1] == '\n')) {
            at = skip_directive(&lexer, at);
        } else if (g_ascii_isspace(*at)) {
            lexer.place.line += *at++ == '\n';
        } else {
            Token token = lexer.place;
            token.start = at;
            token.length = (int)(skip_token(at, &token.is_word) - at);
            g_array_append_val(all, token);
            for (; at < token.start + token.length; at++)
                lexer.place.line += *at == '\n';
        }
    }
    lexer.place.start = at;
    g_array_append_val(all, lexer.place);
    Tokens *tokens = g_new(Tokens, 1);
    *tokens = (Tokens){.text = text, .last = (int)all->len - 1, .strings = lexer.strings};
    tokens->at = (Token *)(void *)g_array_free(all, FALSE);
    match_brackets(tokens);
    return tokens;
}

void tokens_free(Tokens *tokens)
{
    g_free(tokens->text);
    g_free(tokens->at);
    g_string_chunk_free(tokens->strings);
    g_free(tokens);
}

char *tokens_join(const Tokens *tokens)
{
    GString *text = g_string_new(NULL);
    const char *copied = tokens->text;
    for (const Token *token = tokens->at; token < tokens->at + tokens->last; token++) {
        if (token->replacement) {
            g_string_append_len(text, copied, token->start - copied);
            g_string_append(text, token->replacement);
            copied = token->start + token->length;
        }
    }
    return g_string_free(g_string_append(text, copied), FALSE);
}

const char *tokens_text(Tokens *tokens, int index)
{
    const Token *token = &tokens->at[index];
    return token->replacement
               ? token->replacement
               : g_string_chunk_insert_len(tokens->strings, token->start, token->length);
}

const char *tokens_span(Tokens *tokens, int first, int end)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = first; i < end; i++) {
        if (tokens->at[i].start != tokens->at[i - 1].start + tokens->at[i - 1].length)
            g_string_append_c(text, ' ');
        g_string_append(text, tokens_text(tokens, i));
    }
    return g_string_chunk_insert(tokens->strings, text->str);
}

static void set_text(Tokens *tokens, int index, const char *kept, const char *format,
                     va_list arguments) G_GNUC_PRINTF(4, 0);
static void set_text(Tokens *tokens, int index, const char *kept, const char *format,
                     va_list arguments)
{
    g_autoptr(GString) text = g_string_new(kept);
    g_string_append_vprintf(text, format, arguments);
    tokens->at[index].replacement = g_string_chunk_insert(tokens->strings, text->str);
}

void tokens_replace(Tokens *tokens, int index, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_text(tokens, index, "", format, arguments);
    va_end(arguments);
}

void tokens_append(Tokens *tokens, int index, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    set_text(tokens, index, tokens_text(tokens, index), format, arguments);
    va_end(arguments);
}

void tokens_erase(Tokens *tokens, int first, int end)
{
    for (int i = first; i < end; i++)
        tokens->at[i].replacement = "";
}

int tokens_skip(const Tokens *tokens, int index)
{
    const Token *token = &tokens->at[index];
    return MIN((token_is_in(token, "([{") ? token->partner : index) + 1, tokens->last);
}

int tokens_find(const Tokens *tokens, int index, const char *characters)
{
    while (index < tokens->last && !token_is_in(&tokens->at[index], characters))
        index = tokens_skip(tokens, index);
    return index;
}
