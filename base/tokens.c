#include "base/tokens.h"

#include <string.h>

/* An #if that has not ended yet. */
typedef struct {
    guint depth;      /* the brackets that were open before it */
    bool is_left_out; /* its current side */
    bool has_ended;   /* a side has left a bracket open, so the later sides are left out */
} Conditional;

typedef struct {
    const char *at;
    GStringChunk *texts;
    GArray *tokens;
    GArray *open;         /* guint: the positions of the brackets that are open */
    GArray *conditionals; /* Conditional */
    guint left_out;       /* how many of those are left out */
} Lexer;

bool tokens_include(const char *list, const char *word)
{
    size_t length = strlen(word);
    for (const char *at = list; length && (at = strstr(at + 1, word));)
        if (at[-1] == ' ' && at[length] == ' ')
            return true;
    return false;
}

bool tokens_is_keyword(const char *word)
{
    return tokens_include(
        " alignas alignof and and_eq asm auto bitand bitor bool break case catch char char8_t "
        "char16_t char32_t class co_await co_return co_yield compl concept const const_cast "
        "consteval constexpr constinit continue decltype default defined delete do double "
        "dynamic_cast else enum explicit export extern false float for friend goto if inline int "
        "long mutable namespace new noexcept not not_eq nullptr operator or or_eq private "
        "protected "
        "public register reinterpret_cast requires return short signed sizeof static static_assert "
        "static_cast struct switch template this thread_local throw true try typedef typeid "
        "typename typeof union unsigned using virtual void volatile wchar_t while xor xor_eq ",
        word);
}

static const char *after(const char *text, const char *end)
{
    const char *found = strstr(text, end);
    return found ? found + strlen(end) : text + strlen(text);
}

static size_t continuation_length(const char *at)
{
    return *at != '\\' ? 0 : at[1] == '\n' ? 2 : at[1] == '\r' && at[2] == '\n' ? 3 : 0;
}

/* Moves past spaces and comments, up to the end of the line. Returns whether there were any. */
static bool skip_space(Lexer *lexer)
{
    const char *start = lexer->at, *at = start;
    for (const char *before = NULL; at != before;) {
        before = at;
        at += strspn(at, " \t\r\f\v\xef\xbb\xbf");
        at += continuation_length(at);
        if (at[0] == '/' && at[1] == '/')
            at += strcspn(at, "\n");
        else if (at[0] == '/' && at[1] == '*')
            at = after(at + 2, "*/");
    }
    return (lexer->at = at) != start;
}

static const char *end_of_literal(const char *at)
{
    enum { MAX_DELIMITER = 16 };
    if (*at == 'R') {
        int length = 0;
        while (length < MAX_DELIMITER && at[2 + length] && at[2 + length] != '(')
            length++;
        g_autofree char *closing = g_strdup_printf(")%.*s\"", length, at + 2);
        return after(at + 2, closing);
    }
    const char *end = at + 1;
    while (*end && *end != *at && *end != '\n')
        end += *end == '\\' && end[1] ? 2 : 1;
    return end + (*end == *at);
}

static const char *end_of_token(const char *at)
{
    if (*at == '"' || *at == '\'' || (at[0] == 'R' && at[1] == '"'))
        return end_of_literal(at);
    const char *end = at;
    while (g_ascii_isalnum(*end) || *end == '_' ||
           (g_ascii_isdigit(*at) && (*end == '.' || *end == '\'')))
        end++;
    return end > at ? end : at + 1 + (at[0] == ':' && at[1] == ':');
}

static void close_bracket(Lexer *lexer)
{
    guint position = g_array_index(lexer->open, guint, lexer->open->len - 1);
    g_array_index(lexer->tokens, Token, position).span = lexer->tokens->len - position;
    g_array_set_size(lexer->open, lexer->open->len - 1);
}

static void add(Lexer *lexer, const char *text, bool follows_space)
{
    if (lexer->left_out)
        return;
    if (strchr("([{", *text))
        g_array_append_val(lexer->open, lexer->tokens->len);
    g_array_append_vals(lexer->tokens, &(Token){text, follows_space, 1}, 1);
    if (strchr(")]}", *text) && lexer->open->len)
        close_bracket(lexer);
}

/* Returns NULL at the end of a line. */
static const char *next_text(Lexer *lexer)
{
    skip_space(lexer);
    const char *start = lexer->at;
    if (!*start || *start == '\n')
        return NULL;
    lexer->at = end_of_token(start);
    return g_string_chunk_insert_len(lexer->texts, start, lexer->at - start);
}

/* Only a value without brackets is kept, since those of a macro need not match. */
static void read_definition(Lexer *lexer)
{
    const char *name = next_text(lexer);
    guint start = lexer->tokens->len;
    if (!name || lexer->left_out)
        return;
    for (const char *const *text = (const char *[]){"#", "[", name, "=", NULL}; *text; text++)
        g_array_append_vals(lexer->tokens, &(Token){*text, false, 1}, 1);
    bool is_plain = true;
    for (const char *text; (text = next_text(lexer));) {
        is_plain &= !strchr("([{}])", *text);
        g_array_append_vals(lexer->tokens, &(Token){text, true, 1}, 1);
    }
    g_array_append_vals(lexer->tokens, &(Token){"]", false, 1}, 1);
    g_array_index(lexer->tokens, Token, start + 1).span = lexer->tokens->len - start - 1;
    /* Inside a parameter list it would be taken for part of a parameter. */
    bool is_in_parentheses =
        lexer->open->len &&
        !token_is(&g_array_index(lexer->tokens, Token,
                                 g_array_index(lexer->open, guint, lexer->open->len - 1)),
                  "{");
    if (!is_plain || is_in_parentheses)
        g_array_set_size(lexer->tokens, start);
}

static void leave_out(Lexer *lexer, Conditional *conditional, bool is_left_out)
{
    lexer->left_out += (guint)is_left_out - (guint)conditional->is_left_out;
    conditional->is_left_out = is_left_out;
}

static void read_directive(Lexer *lexer)
{
    const char *name = next_text(lexer);
    GArray *conditionals = lexer->conditionals;
    if (name && g_str_has_prefix(name, "if"))
        g_array_append_vals(conditionals, &(Conditional){lexer->open->len}, 1);
    Conditional *last =
        conditionals->len ? &g_array_index(conditionals, Conditional, conditionals->len - 1) : NULL;
    if (g_strcmp0(name, "define") == 0) {
        read_definition(lexer);
    } else if (last && g_strcmp0(name, "if") == 0) {
        leave_out(lexer, last, g_strcmp0(next_text(lexer), "0") == 0 && !next_text(lexer));
    } else if (last && name && g_str_has_prefix(name, "el")) {
        leave_out(lexer, last, last->has_ended |= last->depth != lexer->open->len);
    } else if (last && g_strcmp0(name, "endif") == 0) {
        leave_out(lexer, last, false);
        g_array_set_size(conditionals, conditionals->len - 1);
    }
    while (next_text(lexer))
        continue;
}

GArray *tokens_read(const char *text, GStringChunk *texts)
{
    g_autoptr(GArray) open = g_array_new(FALSE, FALSE, sizeof(guint));
    g_autoptr(GArray) conditionals = g_array_new(FALSE, FALSE, sizeof(Conditional));
    Lexer lexer = {text, texts, g_array_new(FALSE, FALSE, sizeof(Token)), open, conditionals};
    for (bool starts_line = true; *lexer.at;) {
        bool follows_space = skip_space(&lexer) || starts_line;
        const char *next = next_text(&lexer);
        if (!next)
            lexer.at += *lexer.at == '\n';
        else if (starts_line && *next == '#')
            read_directive(&lexer);
        else
            add(&lexer, next, follows_space);
        starts_line = !next;
    }
    /* So every opening bracket has a closing one. */
    lexer.left_out = 0;
    while (open->len)
        add(&lexer, "}", false);
    return lexer.tokens;
}
