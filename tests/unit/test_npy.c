/* Files that NumPy itself wrote, and its reading of ours, are in tests/e2e/test_golden_files.py. */
#include "base/files.h"
#include "golden/generate.h"
#include "golden/npy.h"
#include "tests/unit/support.h"

#define HEADER(descr, order, shape)                                                                \
    "{'descr': " descr ", 'fortran_order': " order ", 'shape': " shape ", }\n"

static const Tensor MATRIX = {.name = "m", .dtype = DTYPE_I16, .rank = 2, .shape = {2, 3}};
static const int16_t ROWS[] = {1, 2, 3, 4, 5, 6};

static GString *file_of(int version, const char *header, const void *data, size_t bytes)
{
    GString *file = g_string_new("\x93NUMPY");
    uint32_t length = (uint32_t)strlen(header);
    g_string_append_len(file, (char[]){(char)version, 0}, 2);
    g_string_append_len(file, (const char *)&length, version == 1 ? 2 : 4);
    return g_string_append_len(g_string_append(file, header), data, (gssize)bytes);
}

/* The error, or NULL. From a copy of the exact size, so that a sanitizer sees a read beyond it. */
static char *decode(const GString *file, const Tensor *tensor, void *data)
{
    g_autofree void *bytes = g_memdup2(file->str, file->len);
    g_autoptr(GError) error = NULL;
    bool ok = npy_decode(bytes, file->len, tensor, 1, data, &error);
    assert_true(ok == !error);
    return error ? g_strdup(error->message) : NULL;
}

static void expect_rows(int version, const char *header, const int16_t *stored)
{
    g_autoptr(GString) file = file_of(version, header, stored, sizeof ROWS);
    int16_t read[G_N_ELEMENTS(ROWS)];
    assert_null(decode(file, &MATRIX, read));
    assert_memory_equal(read, ROWS, sizeof ROWS);
}

static void expect_error(int version, const char *header, size_t bytes, const char *words)
{
    char data[2 * sizeof ROWS] = {0};
    g_autoptr(GString) file = file_of(version, header, data, bytes);
    g_autofree char *error = decode(file, &MATRIX, data);
    assert_contains(error, words);
}

static void every_layout_gives_the_same_rows(void **state)
{
    for (int version = 1; version <= 3; version++) {
        expect_rows(version, HEADER("'<i2'", "False", "(2, 3)"), ROWS);
        expect_rows(version, HEADER("'<i2'", "True", "(2, 3)"), (int16_t[]){1, 4, 2, 5, 3, 6});
        expect_rows(version, HEADER("'>i2'", "True", "(2L, 3L)"),
                    (int16_t[]){0x100, 0x400, 0x200, 0x500, 0x300, 0x600});
    }
    expect_rows(1, "{\"shape\":(2,3,),\"fortran_order\":False,\"descr\":\"=i2\"}", ROWS);
}

static void a_file_that_does_not_fit_says_why(void **state)
{
    const char *right = HEADER("'<i2'", "False", "(2, 3)");
    expect_error(4, right, 12, "format version 4");
    expect_error(1, right, 11, "is truncated: it has 11 bytes of data, not 12");
    expect_error(1, right, 13, "is too long");
    expect_error(1, HEADER("'<u2'", "False", "(2, 3)"), 12, "has dtype uint16, and 'm' is i16");
    expect_error(1, HEADER("'|V2'", "False", "(2, 3)"), 12, "has dtype |V2");
    expect_error(1, HEADER("'|O'", "False", "(2, 3)"), 12, "pickled");
    expect_error(3, HEADER("[('\xc3\xa9', '<i2')]", "False", "(2, 3)"), 12, "records");
    expect_error(1, HEADER("'<i2'", "False", "(6,)"), 12, "has shape (6,), and 'm' has (2, 3)");
    expect_error(1, HEADER("'<i2'", "False", "(2,)"), 12, "has shape");
    expect_error(1, HEADER("'<i2'", "False", "(2, 3, 1)"), 12, "has shape");
    expect_error(1, HEADER("'<i2'", "False", "(2, 18446744073709551619)"), 12, "has shape");
    expect_error(1, HEADER("'<i2'", "False", "(2, -3)"), 12, "damaged header");
    expect_error(1, HEADER("'<i2'", "Maybe", "(2, 3)"), 12, "damaged header");
}

static void what_is_saved_loads_again_in_every_dtype_and_rank(void **state)
{
    g_autofree char *directory = g_dir_make_tmp(NULL, NULL);
    g_autofree char *path = g_build_filename(directory, "x.npy", NULL);
    for (int i = 0; i < DTYPE_COUNT; i++) {
        Tensor tensor = {.name = "x",
                         .dtype = (DType)i,
                         .rank = i % (TENSOR_MAX_RANK + 1),
                         .shape = {600, 1, 2, 1, 3, 1, 1, 0},
                         .init = {INIT_UNIFORM, {.integer = 0}, {.integer = 1}}};
        size_t bytes = tensor_bytes(&tensor);
        g_autofree void *saved = g_malloc(bytes + 1), *loaded = g_malloc(bytes + 1);
        generate_tensor(&tensor, 1, 1, saved);
        assert_true(npy_save(path, &tensor, saved, NULL));
        assert_true(npy_load(path, &tensor, 1, loaded, NULL));
        assert_memory_equal(saved, loaded, bytes);
        g_autoptr(GBytes) file = files_read(path, NULL);
        assert_int_equal(g_bytes_get_size(file), npy_saved_bytes(&tensor));
    }
    files_remove_tree(directory);
}

static void every_truncation_is_refused(void **state)
{
    for (int version = 1; version <= 2; version++) {
        g_autoptr(GString) file =
            file_of(version, HEADER("'<i2'", "False", "(2, 3)"), ROWS, sizeof ROWS);
        while (file->len) {
            int16_t read[G_N_ELEMENTS(ROWS)];
            g_autofree char *error = decode(g_string_truncate(file, file->len - 1), &MATRIX, read);
            assert_contains(error, file->len < 8 ? "not a .npy file" : "truncated");
        }
    }
}

static void mutate(GString *file, GRand *random)
{
    static const char TELLING[] = "'\"(),:[]<>|0123456789LOVTF \n";
    int at = g_rand_int_range(random, 0, (int)(file->len - sizeof ROWS));
    char byte = g_rand_boolean(random) ? TELLING[g_rand_int_range(random, 0, sizeof TELLING)]
                                       : (char)g_rand_int(random);
    int action = g_rand_int_range(random, 0, 4);
    if (action != 0)
        g_string_erase(file, at, 1);
    if (action != 1)
        g_string_insert_c(file, at, byte);
}

/* The elements are all alike, so that a change of layout cannot change them. */
static void a_damaged_header_gives_a_readable_error_or_the_right_values(void **state)
{
    enum { ROUNDS = 5000 };
    static const int16_t SAME[] = {0x707, 0x707, 0x707, 0x707, 0x707, 0x707};
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    int refused = 0;
    for (int round = 0; round < ROUNDS; round++) {
        g_autoptr(GString) file =
            file_of(1 + round % 3, HEADER("'>i2'", "True", "(2, 3)"), SAME, sizeof SAME);
        for (int changes = g_rand_int_range(random, 1, 4); changes; changes--)
            mutate(file, random);
        int16_t read[G_N_ELEMENTS(SAME)] = {0};
        g_autofree char *error = decode(file, &MATRIX, read);
        refused += error != NULL;
        if (error)
            assert_true(g_str_is_ascii(error) && strchr(error, ';') && !strchr(error, '\n'));
        else
            assert_memory_equal(read, SAME, sizeof SAME);
    }
    assert_in_range(refused, ROUNDS / 2, ROUNDS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_layout_gives_the_same_rows),
        cmocka_unit_test(a_file_that_does_not_fit_says_why),
        cmocka_unit_test(what_is_saved_loads_again_in_every_dtype_and_rank),
        cmocka_unit_test(every_truncation_is_refused),
        cmocka_unit_test(a_damaged_header_gives_a_readable_error_or_the_right_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
