#include "tests/unit/support.h"

uint32_t support_seed(void)
{
    const char *named = g_getenv("CORDON_TEST_SEED");
    uint32_t seed = named ? (uint32_t)g_ascii_strtoull(named, NULL, 10) : 1;
    print_message("CORDON_TEST_SEED=%u\n", seed);
    return seed;
}

void assert_contains(const char *text, const char *part)
{
    if (!text || !strstr(text, part))
        fail_msg("'%s' is not in '%s'", part, text ? text : "(null)");
}

void support_write(const char *directory, const char *name, const char *text)
{
    g_autofree char *path = g_build_filename(directory, name, NULL);
    g_autofree char *parent = g_path_get_dirname(path);
    assert_int_equal(g_mkdir_with_parents(parent, 0777), 0);
    assert_true(g_file_set_contents(path, text, -1, NULL));
}
