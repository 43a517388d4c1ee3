#include "base/secrets.h"
#include "tests/unit/support.h"

static const char *const ENVIRONMENT[][2] = {
    {"HF_TOKEN", "hunter2"},
    {"db_password", "hunter2-and-more"},
    {"AWS_SECRET_ACCESS_KEY", "/starts+like/a/path"},
    {"DEPLOY_KEY", "-----BEGIN\r\n  c2VjcmV0IGxpbmU=\r\n}\r\n"},
    {"ANY_NAME", "glpat-0123456789abcdefghij"},
    {"INDEX", "a https://me:in-a-url@example.org/simple"},
    {"CORDON_MASK", "PIN,OTHER"},
    {"PIN", "4711"},
    {"MAX_TOKENS", "131072"},
    {"TOKENIZER", "a-model"},
    {"USE_AUTH", "false"},
    {"KEYBOARD", "dvorak"},
    {"PWD", "/no/such/directory"},
    {"SSH_AUTH_SOCK", "/dev/null"},
};

static const char *const ROWS[][2] = {
    {"a hunter2, hunter2hunter2", "a ***, ******"},
    {"hunter2-and-more hunter2-and-less hunter", "*** ***-and-less hunter"},
    {"=/starts+like/a/path", "=***"},
    {"?key=%2Fstarts%2Blike%2Fa%2Fpath&", "?key=***&"},
    {"'c2VjcmV0IGxpbmU=\\n}'", "'***\\n}'"},
    {"glpat-0123456789abcdefghij in-a-url 4711", "*** *** ***"},
    {"https://you:p@ss@example.org/a@b", "https://***@example.org/a@b"},
    {"https://0123456789abcdef@example.org", "https://***@example.org"},
    {"ssh://git@example.org:22/a http://example.org:80 a@b ops::f :/", NULL},
    {"131072 a-model false dvorak /no/such/directory /dev/null", NULL},
};

static void secrets_are_hidden_and_their_near_twins_are_not(void **state)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ROWS); i++) {
        g_autofree char *hidden = secrets_hide(ROWS[i][0]);
        assert_string_equal(hidden, ROWS[i][ROWS[i][1] != NULL]);
    }
}

static void a_stream_comes_out_the_same_however_it_is_cut(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    for (int round = 0; round < 2000; round++) {
        const char *const *row = ROWS[g_rand_int_range(random, 0, G_N_ELEMENTS(ROWS))];
        g_autoptr(GString) unseen = g_string_new(NULL), shown = g_string_new(NULL);
        for (const char *at = row[0]; *at; at++) {
            g_string_append_c(unseen, *at);
            if (g_rand_boolean(random))
                secrets_pass(unseen, false, shown);
        }
        secrets_pass(unseen, true, shown);
        assert_string_equal(shown->str, row[row[1] != NULL]);
    }
}

static void a_stream_holds_little_back(void **state)
{
    g_autofree char *endless = g_strnfill(100000, 'x');
    g_autoptr(GString) unseen = g_string_new("http://"), shown = g_string_new(NULL);
    secrets_pass(g_string_append(g_string_append(unseen, endless), "hunt"), false, shown);
    assert_string_equal(unseen->str, "hunt");
}

int main(void)
{
    for (size_t i = 0; i < G_N_ELEMENTS(ENVIRONMENT); i++)
        g_setenv(ENVIRONMENT[i][0], ENVIRONMENT[i][1], TRUE);
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(secrets_are_hidden_and_their_near_twins_are_not),
        cmocka_unit_test(a_stream_comes_out_the_same_however_it_is_cut),
        cmocka_unit_test(a_stream_holds_little_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
