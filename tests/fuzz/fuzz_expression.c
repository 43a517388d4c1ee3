#include "orchestrator/project/expression.h"
#include "orchestrator/project/units.h"
#include "tests/fuzz/fuzz.h"

#include <math.h>

static void check_expression(const char *text, const Case *c)
{
    Number value = {0}, again = {0};
    g_autoptr(GError) error = NULL;
    if (!expression_evaluate(text, c, &value, &error)) {
        g_assert(error);
        return;
    }
    g_assert(!error && isfinite(number_real(value)));
    g_autofree char *summed = g_strconcat(text, " + 0", NULL);
    g_assert(expression_evaluate(summed, c, &again, NULL));
    g_assert(again.is_real == value.is_real && number_real(again) == number_real(value));
    /* `defines` relies on this to tell an expression from C++ text. */
    g_assert(expression_uses_parameter(text, c) == !expression_evaluate(text, NULL, &again, NULL));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    Case c;
    case_init(&c, "small");
    Parameter parameters[] = {{g_strdup("n"), {.integer = 1000}},
                              {g_strdup("most"), {.integer = INT64_MAX}},
                              {g_strdup("least"), {.integer = INT64_MIN}},
                              {g_strdup("alpha"), {.is_real = true, .real = 2.5}}};
    g_array_append_vals(c.parameters, parameters, G_N_ELEMENTS(parameters));
    check_expression(text, &c);
    case_clear(&c);

    int64_t quantity = 0;
    g_assert(!units_parse_duration(text, &quantity, NULL) || quantity > 0);
    g_assert(!units_parse_size(text, &quantity, NULL) || quantity > 0);
    return 0;
}
