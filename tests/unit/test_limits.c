#include "base/files.h"
#include "orchestrator/process/limits.h"
#include "tests/unit/support.h"

static const int64_t GIB = 1 << 30;

static Limits limits_under(const char *membership, const char *const files[][2])
{
    g_autofree char *mount = g_dir_make_tmp(NULL, NULL);
    for (; files[0][0]; files++)
        support_write(mount, files[0][0], files[0][1]);
    Limits limits = {64, 256 * GIB};
    limits_apply_cgroups(&limits, mount, membership);
    files_remove_tree(mount);
    return limits;
}

static void lowest_ancestor_quota_wins_in_cgroup_v2(void **state)
{
    Limits limits = limits_under("0::/ci/job/step\n",
                                 (const char *const[][2]){{"ci/cpu.max", "250000 100000\n"},
                                                          {"ci/job/cpu.max", "800000 100000\n"},
                                                          {"ci/job/step/cpu.max", "max 100000\n"},
                                                          {"ci/memory.max", "max\n"},
                                                          {"ci/job/memory.max", "17179869184\n"},
                                                          {NULL}});
    assert_int_equal(limits.cpus, 3);
    assert_int_equal(limits.memory_bytes, 16 * GIB);
}

static void container_that_sees_only_its_own_cgroup_v1_is_limited(void **state)
{
    Limits limits =
        limits_under("4:memory:/docker/abc\n2:cpu,cpuacct:/docker/abc\n1:name=systemd:/\n",
                     (const char *const[][2]){{"cpu,cpuacct/cpu.cfs_quota_us", "50000\n"},
                                              {"cpu,cpuacct/cpu.cfs_period_us", "100000\n"},
                                              {"memory/memory.limit_in_bytes", "2147483648\n"},
                                              {NULL}});
    assert_int_equal(limits.cpus, 1);
    assert_int_equal(limits.memory_bytes, 2 * GIB);
}

static void no_limit_leaves_the_machine_whole(void **state)
{
    Limits limits = limits_under(
        "2:cpu:/\n1:memory:/\n",
        (const char *const[][2]){{"cpu/cpu.cfs_quota_us", "-1\n"},
                                 {"cpu/cpu.cfs_period_us", "100000\n"},
                                 {"memory/memory.limit_in_bytes", "9223372036854771712\n"},
                                 {NULL}});
    assert_int_equal(limits.cpus, 64);
    assert_int_equal(limits.memory_bytes, 256 * GIB);
}

static void jobs_fit_both_cpus_and_memory(void **state)
{
    assert_int_equal(limits_jobs((Limits){16, 128 * GIB}), 16);
    assert_int_equal(limits_jobs((Limits){16, 4 * GIB}), 4);
    assert_int_equal(limits_jobs((Limits){16, GIB / 4}), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(lowest_ancestor_quota_wins_in_cgroup_v2),
        cmocka_unit_test(container_that_sees_only_its_own_cgroup_v1_is_limited),
        cmocka_unit_test(no_limit_leaves_the_machine_whole),
        cmocka_unit_test(jobs_fit_both_cpus_and_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
