#include "platforms/build/overload.h"

#include "base/text.h"

#include <stdlib.h>
#include <string.h>

/* With the kernel's index, the name of the function templates that make the choice. */
#define CHOOSER "cordon_overload_"

/* Returns the bracket that opens the parameter types, or NULL. */
static const char *find_types(const char *kernel)
{
    int depth = 0;
    for (size_t i = g_str_has_suffix(kernel, ")") ? strlen(kernel) : 0; i-- > 0;)
        if ((depth += (kernel[i] == ')') - (kernel[i] == '(')) == 0)
            return kernel + i;
    return NULL;
}

bool overload_has_types(const char *kernel)
{
    return find_types(kernel) != NULL;
}

/* A prototype and its definition count as two as well, and the choice between them is harmless. */
static bool may_be_overloaded(const Declarations *declarations, const char *kernel)
{
    guint count = 0;
    for (guint i = 0; i < declarations->all->len; i++) {
        const Declaration *function = declarations->all->pdata[i];
        count += function->kind == DECLARATION_FUNCTION && declaration_is_named(function, kernel);
    }
    return count > 1;
}

/* Declares a template whose result has the type of the one overload that fits `parameters`. One
 * whose `rank` is "int" is preferred to one with "long". */
static void declare_chooser(GString *line, guint index, const char *template_parameters,
                            const char *parameters, const char *rank)
{
    g_string_append_printf(line,
                           "template <class CordonReturn%s> CORDON_CONSTEXPR auto " CHOOSER
                           "%u(CordonReturn (*cordon_function)%s, %s) -> decltype(cordon_function) "
                           "{ return cordon_function; } ",
                           template_parameters, index, parameters, rank);
}

/* A function that is not overloaded after all is chosen whatever it takes, so that a wrong number
 * of arguments gets its usual message. */
static void declare_choosers_by_count(GString *line, guint index, guint count)
{
    g_autoptr(GString) classes = g_string_new(NULL), types = g_string_new("(");
    for (guint i = 0; i < count; i++) {
        g_string_append_printf(classes, ", class CordonType%u", i);
        g_string_append_printf(types, "%sCordonType%u", i ? ", " : "", i);
    }
    declare_chooser(line, index, classes->str, g_string_append_c(types, ')')->str, "int");
    declare_chooser(line, index, ", class... CordonTypes", "(CordonTypes...)", "long");
}

char *overload_write_kernel(const Declarations *declarations, const char *kernel, guint index,
                            guint count)
{
    const char *types = find_types(kernel);
    if (!types && !may_be_overloaded(declarations, kernel))
        return g_strdup_printf("CORDON_KERNEL(%u, &%s)\n", index, kernel);
    GString *line = g_string_new(NULL);
    if (types)
        declare_chooser(line, index, "", types, "int");
    else
        declare_choosers_by_count(line, index, count);
    g_autofree char *name = types ? g_strndup(kernel, (size_t)(types - kernel)) : g_strdup(kernel);
    /* In the initialiser of a __device__ variable, clang would pass over a __global__ overload. */
    g_string_append_printf(line,
                           "constexpr decltype(" CHOOSER "%u(&%s, 0)) cordon_chosen_%u = &%s; "
                           "CORDON_KERNEL(%u, cordon_chosen_%u)\n",
                           index, name, index, name, index, index);
    return g_string_free(line, FALSE);
}

void overload_explain(const CompileRequest *request, Result *result)
{
    g_autofree char *number = result->outcome == OUTCOME_BUILD_ERROR
                                  ? text_find(CHOOSER "\\K\\d{1,9}", result->message)
                                  : NULL;
    guint index = number ? (guint)strtoul(number, NULL, 10) : 0;
    if (!number || !request->kernels || index >= g_strv_length(request->kernels))
        return;
    const char *kernel = request->kernels[index], *place = request->kernel_places[index];
    if (overload_has_types(kernel))
        result_set(result, OUTCOME_BUILD_ERROR,
                   "%s: the sources have no overload '%s'; write its parameter types as its "
                   "declaration does, with each `const`",
                   place, kernel);
    else
        result_set(result, OUTCOME_BUILD_ERROR,
                   "%s: '%s' does not name exactly one function with that many arguments; check "
                   "them and any template arguments, or choose an overload by its parameter types, "
                   "as in \"%s(int, const float *)\"",
                   place, kernel, kernel);
}
