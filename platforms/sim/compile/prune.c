#include "platforms/sim/compile/rewrite.h"

typedef struct {
    int start, end, name;
} Function;

static guint hash_word(const void *data)
{
    const Token *token = data;
    guint hash = 0;
    for (int i = 0; i < token->length; i++)
        hash = hash * 33 + (guchar)token->start[i];
    return hash;
}

static gboolean is_same_word(const void *left, const void *right)
{
    const Token *a = left, *b = right;
    return a->length == b->length && memcmp(a->start, b->start, (size_t)a->length) == 0;
}

/* The function that the declaration from `start` to `end` declares, or 0. */
static int find_name(const Tokens *tokens, int start, int end)
{
    const Token *first = &tokens->at[start];
    if (first->is_users ||
        !(token_is(first, "extern") || token_is(first, "inline") || token_is(first, "template")))
        return 0;
    for (int i = start, angles = 0; i < end; i = tokens_skip(tokens, i)) {
        const Token *token = &tokens->at[i];
        angles += token_is(token, "<") - token_is(token, ">");
        if (token_is(token, "operator") || strncmp(token->start, "__wrap_", 7) == 0 ||
            (!angles && token_is_in(token, "{=:") && !token_is(token - 1, ">") &&
             !token_is(token - 2, ">")))
            return 0;
        if (!angles && token->is_word && token_is(token + 1, "(") &&
            !token_is(token, "__attribute__"))
            return token_is(token + 2, "*") || token_is(token, "alignas") ||
                           token_is(token, "decltype") || token_is(token, "__typeof") ||
                           token_is(token, "__asm__")
                       ? 0
                       : i;
    }
    return 0;
}

/* Those outside classes and namespaces. */
static GArray *list_functions(const Tokens *tokens)
{
    GArray *functions = g_array_new(FALSE, FALSE, sizeof(Function));
    for (int start = 1, end; start < tokens->last; start = end) {
        int stop = tokens_find(tokens, start, ";{}");
        bool is_linkage = tokens->at[stop - 1].start[0] == '"';
        end = is_linkage ? stop + 1 : tokens_skip(tokens, stop);
        Function function = {start, end, is_linkage ? 0 : find_name(tokens, start, end)};
        if (function.name)
            g_array_append_val(functions, function);
    }
    return functions;
}

static void add_words(GHashTable *words, const Tokens *tokens, int first, int end)
{
    for (int i = first; i < end; i++)
        if (tokens->at[i].is_word)
            g_hash_table_add(words, &tokens->at[i]);
}

void prune(Tokens *tokens)
{
    /* The rewrite brings these in. */
    g_autoptr(Tokens) ours =
        tokens_new(g_strdup("cordon_prepare cordon_kept cordon_launch cordon_bound cordon_return"));
    g_autoptr(GHashTable) named = g_hash_table_new(hash_word, is_same_word);
    g_autoptr(GArray) functions = list_functions(tokens);
    add_words(named, ours, 1, ours->last);
    int from = 1;
    for (guint i = 0; i < functions->len; i++) {
        add_words(named, tokens, from, g_array_index(functions, Function, i).start);
        from = g_array_index(functions, Function, i).end;
    }
    add_words(named, tokens, from, tokens->last);

    /* A function mostly names those before it, so backwards takes few rounds. */
    for (bool has_grown = true; has_grown;) {
        has_grown = false;
        for (guint i = functions->len; i-- > 0;) {
            Function *function = &g_array_index(functions, Function, i);
            if (function->name && g_hash_table_contains(named, &tokens->at[function->name])) {
                add_words(named, tokens, function->start, function->end);
                function->name = 0;
                has_grown = true;
            }
        }
    }
    for (guint i = 0; i < functions->len; i++) {
        const Function *function = &g_array_index(functions, Function, i);
        if (function->name)
            tokens_erase(tokens, function->start, function->end);
    }
}
