/* What a test prints. The masking of secrets, and CTest's way of keeping lines, must give the same
 * text however the output is divided into reads. */
#include "base/secrets.h"
#include "runner/supervisor/ctest_output.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

#define SECRET "hunter2 hunter"

static GString *mask(const char *bytes, size_t size, size_t step)
{
    g_autoptr(GString) unseen = g_string_new(NULL);
    GString *shown = g_string_new(NULL);
    for (size_t at = 0; at < size; at += step)
        secrets_pass(g_string_append_len(unseen, bytes + at, (gssize)MIN(step, size - at)), false,
                     shown);
    secrets_pass(unseen, true, shown);
    g_assert(!unseen->len && !memmem(shown->str, shown->len, SECRET, strlen(SECRET)));
    return shown;
}

static GString *keep_as_ctest(const char *bytes, size_t size, size_t step)
{
    g_autoptr(GString) partial_line = g_string_new(NULL);
    GString *text = g_string_new(NULL);
    for (size_t at = 0; at < size; at += step)
        ctest_output_append(text, partial_line, bytes + at, MIN(step, size - at));
    ctest_output_finish(text, partial_line);
    g_assert(strlen(text->str) == text->len);
    return text;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static bool has_secrets;
    if (!has_secrets)
        secrets_learn((char *[]){"A_TOKEN=" SECRET, "B_TOKEN=hunter2", NULL});
    has_secrets = true;
    const char *bytes = (const char *)data;
    size_t step = size ? data[0] % 16 + 1 : 1;
    g_autoptr(GString) masked = mask(bytes, size, size), masked_in_parts = mask(bytes, size, step);
    g_assert(g_string_equal(masked, masked_in_parts));
    g_autoptr(GString) kept = keep_as_ctest(bytes, size, size);
    g_autoptr(GString) kept_in_parts = keep_as_ctest(bytes, size, step);
    g_assert(g_string_equal(kept, kept_in_parts));
    return 0;
}
