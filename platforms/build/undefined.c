#include "platforms/build/undefined.h"

#include "base/text.h"

#include <string.h>

enum { MAX_IN_MESSAGE = 8 };

/* As GNU ld and the simulator, nvlink, ptxas and LLD say it. */
#define UNDEFINED                                                                                  \
    "(undefined reference to `|Undefined reference to '|Unresolved extern function ')\\K[^']+|"    \
    "undefined (hidden |protected )?(symbol|reference[^:]*): \\K.+"

char *undefined_symbol(const char *line)
{
    /* Lines that quote a source are indented. */
    return *line != ' ' && (strstr(line, "ndefined ") || strstr(line, "Unresolved "))
               ? text_find(UNDEFINED, line)
               : NULL;
}

/* NVIDIA's tools leave names mangled. */
static char *demangle(const char *symbol)
{
    char *plain = NULL;
    if (g_str_has_prefix(symbol, "_Z"))
        g_spawn_sync(NULL, (char *[]){"c++filt", (char *)symbol, NULL}, NULL, G_SPAWN_SEARCH_PATH,
                     NULL, NULL, &plain, NULL, NULL, NULL);
    return plain ? g_strchomp(plain) : g_strdup(symbol);
}

/* PyTorch has these only if it was built for the GPU, and a simulator cannot use them. */
static bool explain_torch(const GPtrArray *symbols, const CompileRequest *request, const char *list,
                          Result *result)
{
    for (guint i = 0; i < symbols->len; i++)
        if (!request->torch_python ||
            !g_regex_match_simple("^(c10|at)::(cuda|hip)::", symbols->pdata[i], G_REGEX_RAW, 0))
            return false;
    if (g_str_has_suffix(request->toolchain, "sim"))
        result_set(result, OUTCOME_SKIP, "%s: the simulator cannot run PyTorch's GPU runtime (%s)",
                   request->kernel_places[0], list);
    else
        result_set(result, OUTCOME_ENVIRONMENT_ERROR,
                   "the PyTorch of %s lacks %s; install one that is built for this GPU",
                   request->torch_python, list);
    return true;
}

bool undefined_report(const char *log, const CompileRequest *request, Result *result)
{
    g_autoptr(GPtrArray) symbols = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GString) list = g_string_new(NULL), detail = g_string_new(NULL);
    g_autofree char *first_place = NULL;
    g_auto(GStrv) lines = g_strsplit(log, "\n", 0);
    for (char **line = lines; *line; line++) {
        g_autofree char *said = undefined_symbol(*line), *symbol = said ? demangle(said) : NULL;
        if (!symbol || g_ptr_array_find_with_equal_func(symbols, symbol, g_str_equal, NULL))
            continue;
        g_autofree char *place = text_find("^(\\S*ld: )?(\\./)*\\K[^:]+:\\d+(?=:)", *line);
        g_string_append_printf(detail, "\n%s%s%s", symbol, place ? ", used at " : "",
                               place ? place : "");
        if (symbols->len < MAX_IN_MESSAGE)
            g_string_append_printf(list, "%s`%.300s'", list->len ? ", " : "", symbol);
        if (!symbols->len)
            first_place = g_steal_pointer(&place);
        g_ptr_array_add(symbols, g_steal_pointer(&symbol));
    }
    if (!symbols->len)
        return false;
    if (symbols->len > MAX_IN_MESSAGE)
        g_string_append_printf(list, " and %u more", symbols->len - MAX_IN_MESSAGE);
    result_clear(result);
    if (symbols->len > 1)
        result_add_detail(result, "undefined symbols:%s", detail->str);
    if (!explain_torch(symbols, request, list->str, result))
        result_set(result, OUTCOME_BUILD_ERROR,
                   "%s: undefined reference to %s; add the source that defines %s to `kernels`%s",
                   first_place ? first_place : request->kernel_places[0], list->str,
                   symbols->len > 1 ? "each" : "it",
                   request->is_call ? ", or its library to `link`" : "");
    return true;
}
