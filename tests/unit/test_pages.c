#include "base/files.h"
#include "golden/digest.h"
#include "golden/pages.h"
#include "tests/unit/support.h"

#include <unistd.h>

/* Two collapses and a rest, and many blocks of a digest. */
enum { HUGE_BYTES = 2 << 20, BYTES = 33 * HUGE_BYTES + (64 << 10) };

static void a_reserved_file_keeps_its_content_and_can_be_mapped_in_huge_pages(void **state)
{
    enum { AT = 5 * HUGE_BYTES + (128 << 10) };
    g_auto(Fd) file = memfd_create("test", 0);
    assert_int_equal(ftruncate(file, BYTES), 0);
    assert_int_equal(pwrite(file, "kept", 5, AT), 5);
    char *whole = pages_map(BYTES, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    pages_reserve(whole, BYTES, 2);
    char *part = pages_map(BYTES - AT, PROT_READ, MAP_PRIVATE, file, AT);
    assert_int_equal((uintptr_t)whole % HUGE_BYTES, 0);
    assert_int_equal((uintptr_t)part % HUGE_BYTES, AT % HUGE_BYTES);
    assert_string_equal(part, "kept");
    memset(whole + AT, 0, 4);
    assert_true(!whole[0] && memcmp(whole, whole + 1, BYTES - 1) == 0);
    munmap(whole, BYTES);
    munmap(part, BYTES - AT);
}

static void a_digest_sees_every_block_and_their_order_with_any_threads(void **state)
{
    g_autofree char *bytes = pages_new(BYTES);
    g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (const int *at = (int[]){0, 1 << 20, 17 << 20, BYTES - 1, -1}; *at >= 0; at++) {
        bytes[*at] = 1;
        g_autofree char *alone = digest_bytes(bytes, BYTES, 1);
        assert_true(g_hash_table_add(seen, digest_bytes(bytes, BYTES, 5)));
        assert_true(g_hash_table_contains(seen, alone));
        bytes[*at] = 0;
    }
    for (size_t size = 0; size < 3; size++)
        assert_true(g_hash_table_add(seen, digest_bytes(bytes, size, 1)));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reserved_file_keeps_its_content_and_can_be_mapped_in_huge_pages),
        cmocka_unit_test(a_digest_sees_every_block_and_their_order_with_any_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
