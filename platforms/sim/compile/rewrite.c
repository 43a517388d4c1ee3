#include "platforms/sim/compile/rewrite.h"

#include "base/files.h"
#include "platforms/sim/compile/unsupported.h"
#include "platforms/sim/module.h"

typedef struct {
    Tokens *tokens;
    const CompileRequest *request;
    int braces_end;      /* of the outermost braces that are no namespace's */
    int device_code_end; /* of the function that only a device runs */
    int void_code_end;   /* before this a `return` is a kernel's own, whatever follows it */
} Rewriter;

static const char *mark(const Rewriter *rewriter, int index, const char *construct)
{
    g_autofree char *place = unsupported_place(&rewriter->tokens->at[index], rewriter->request);
    g_autofree char *escaped = g_strescape(place, NULL);
    g_autofree char *call = g_strdup_printf(
        "cordon_sim_unsupported(\"" UNSUPPORTED_MARK "%s: %s\")", escaped, construct);
    return g_string_chunk_insert(rewriter->tokens->strings, call);
}

static bool opens_namespace(const Tokens *tokens, int brace)
{
    for (int i = rewrite_declaration_start(tokens, brace); i < brace; i++)
        if (token_is(&tokens->at[i], "namespace"))
            return true;
    return tokens->at[brace - 1].start[0] == '"';
}

/* The brace that opens the body of the function with this qualifier, or 0. */
static int find_body(const Tokens *tokens, int qualifier)
{
    int body = tokens_find(tokens, qualifier, "{;");
    return token_is(&tokens->at[body], "{") && tokens->at[body].partner < tokens->last ? body : 0;
}

static int find_in_head(const Tokens *tokens, int body, const char *word)
{
    for (int i = rewrite_declaration_start(tokens, body); i < body; i++)
        if (token_is(&tokens->at[i], word))
            return i;
    return 0;
}

static void capture_references(Tokens *tokens, int qualifier, int body)
{
    for (int i = qualifier; i < body; i++) {
        const Token *token = &tokens->at[i];
        if (token_is(token - 1, "&") && !token_is(token - 2, "&") && token->is_word &&
            token_is_in(token + 1, ",)"))
            tokens_append(tokens, body, ", &%s", tokens_text(tokens, i));
    }
}

static void rewrite_kernel(Rewriter *rewriter, int qualifier)
{
    Tokens *tokens = rewriter->tokens;
    int body = find_body(tokens, qualifier);
    tokens_erase(tokens, qualifier, qualifier + 1);
    if (!body)
        return;
    int bounds = find_in_head(tokens, body, "__launch_bounds__");
    int cluster = find_in_head(tokens, body, "__cluster_dims__");
    rewriter->device_code_end = tokens->at[body].partner;
    int end = body;
    while (end < rewriter->device_code_end && !token_opens_lambda(&tokens->at[end]) &&
           !token_is(&tokens->at[end], "struct") && !token_is(&tokens->at[end], "class"))
        end++;
    rewriter->void_code_end = end;
    /* Only host code launches a kernel by calling it. Otherwise it stays as a debugger expects. */
    if (rewriter->request->is_call) {
        tokens_append(tokens, body, " cordon_prepare(__func__, cordon_kept{[=");
        capture_references(tokens, qualifier, body);
        tokens_append(tokens, body, "]() mutable __attribute__((always_inline)) {");
        tokens_append(tokens, tokens->at[body].partner, "}.body); }");
    }
    if (bounds && token_is(&tokens->at[bounds + 1], "(")) {
        /* Its tokens may be erased by now, so this is the original text. */
        const Token *open = &tokens->at[bounds + 1];
        g_autofree char *limits =
            g_strndup(open->start, (size_t)(tokens->at[open->partner].start - open->start));
        tokens_append(tokens, body, " cordon_bound%s);", g_strdelimit(limits, "\n", ' '));
    }
    if (cluster)
        tokens_append(tokens, body, " %s;", mark(rewriter, cluster, "thread block clusters"));
}

static void rewrite_device(Rewriter *rewriter, int qualifier)
{
    Tokens *tokens = rewriter->tokens;
    bool is_outermost = qualifier > rewriter->braces_end;
    bool is_shared = token_is(&tokens->at[qualifier + 1], "__shared__") ||
                     token_is(&tokens->at[qualifier - 1], "__shared__");
    tokens_erase(tokens, qualifier, qualifier + 1);
    if (is_shared || (is_outermost && rewrite_device_variable(tokens, qualifier)))
        return;
    int body = is_outermost ? find_body(tokens, qualifier) : 0;
    if (body && !find_in_head(tokens, body, "__host__"))
        rewriter->device_code_end = tokens->at[body].partner;
}

static bool is_triple(const Token *token, const char *character)
{
    return token_is(token, character) && token_is(token + 1, character) &&
           token_is(token + 2, character);
}

/* `kernel<<<configuration>>>(arguments)` */
static void rewrite_launch(const Rewriter *rewriter, int open)
{
    Tokens *tokens = rewriter->tokens;
    int close = open + 3;
    while (!(is_triple(&tokens->at[close], ">") && token_is(&tokens->at[close + 3], "("))) {
        if (close == tokens->last || token_is(&tokens->at[close], ";"))
            return;
        close = tokens_skip(tokens, close);
    }
    int end = tokens->at[close + 3].partner;
    if (open < rewriter->device_code_end)
        tokens_append(tokens, end, ", %s", mark(rewriter, open, "a launch from a kernel"));
    else /* The marker puts the launch on its first line, and the next one undoes that. */
        tokens_append(tokens, end, ",\n# %d \"%s\"\ncordon_launch(%s)\n# %d \"%s\"\n",
                      tokens->at[open].line, tokens->at[open].file,
                      tokens_span(tokens, open + 3, close), tokens->at[end].line,
                      tokens->at[end].file);
    tokens_erase(tokens, open, close + 3);
}

/* A statement with no instructions only holds the optimiser back, and is dropped. */
static void rewrite_assembly(const Rewriter *rewriter, int keyword)
{
    Tokens *tokens = rewriter->tokens;
    int open = tokens_find(tokens, keyword, "(;");
    if (!token_is(&tokens->at[open], "("))
        return;
    bool is_empty =
        token_is(&tokens->at[open + 1], "\"\"") && token_is_in(&tokens->at[open + 2], ":)");
    tokens_erase(tokens, keyword, tokens_skip(tokens, open));
    if (!is_empty)
        tokens_replace(tokens, keyword, "%s",
                       mark(rewriter, keyword, IS_CUDA ? "inline PTX" : "inline assembly"));
}

static void rewrite_qualifier(Rewriter *rewriter, int i)
{
    Tokens *tokens = rewriter->tokens;
    const Token *token = &tokens->at[i];
    if (token_is(token, "__global__"))
        rewrite_kernel(rewriter, i);
    else if (token_is(token, "__shared__"))
        rewrite_shared(tokens, i, i < rewriter->braces_end);
    else if (token_is(token, "__device__") || token_is(token, "__constant__") ||
             token_is(token, "__managed__"))
        rewrite_device(rewriter, i);
    else if (token_is(token, "__launch_bounds__") || token_is(token, "__cluster_dims__"))
        tokens_erase(tokens, i, rewrite_skip_attribute(tokens, i));
    /* The second is also the name of one of the compiler's attributes. */
    else if (token_is(token, "__host__") ||
             (token_is(token, "__noinline__") && !token_is_in(token - 1, "(,")))
        tokens_erase(tokens, i, i + 1);
}

static void rewrite_statement(const Rewriter *rewriter, int i)
{
    Tokens *tokens = rewriter->tokens;
    const Token *token = &tokens->at[i];
    if (is_triple(token, "<") && !token_is(token - 1, "operator")) {
        rewrite_launch(rewriter, i);
    } else if (token_is(token, "asm") || token_is(token, "__asm__") || token_is(token, "__asm")) {
        rewrite_assembly(rewriter, i);
    } else if (token_is(token, "return") && token_is(token + 1, ";") &&
               rewriter->request->has_checks) {
        /* A thread may leave before a barrier, but not go around it. */
        tokens_replace(tokens, i, "{ cordon_return(); return");
        tokens_append(tokens, i + 1, " }");
    } else if (token_is(token, "return") && rewriter->request->has_checks) {
        int end = tokens_find(tokens, i, ";");
        if (end < rewriter->void_code_end)
            tokens_replace(tokens, end, ", cordon_return();");
    }
}

void rewrite(Tokens *tokens, const CompileRequest *request)
{
    Rewriter rewriter = {tokens, request};
    for (int i = 1; i < tokens->last; i++) {
        const Token *token = &tokens->at[i];
        if (token_is(token, "{") && i > rewriter.braces_end && !opens_namespace(tokens, i))
            rewriter.braces_end = token->partner;
        else if (token->replacement)
            continue;
        else if (token->start[0] == '_' && strncmp(token->start, "__asm", 5) != 0)
            rewrite_qualifier(&rewriter, i);
        else if (token->is_users && i < rewriter.braces_end)
            rewrite_statement(&rewriter, i);
    }
}
