/* The pure decisions about dependencies: whom to blame, which commit to try, and where one is. */
#include "orchestrator/project/url.h"
#include "orchestrator/triage/bisect.h"
#include "tests/unit/support.h"

#include <string.h>

enum { MOST_TRIALS = 200 };

typedef Finding (*Oracle)(uint64_t pinned, void *data);

/* Starts from a failure, and gives the policy the trials that it asks for. */
static Blame inquire(uint64_t moved, bool is_certain, Oracle oracle, void *data, size_t *trials)
{
    Observation seen[MOST_TRIALS] = {{0, FINDING_FAILS}};
    for (size_t count = 1;; count++) {
        Blame blame = blame_assign(moved, is_certain, seen, count);
        *trials = count - 1;
        if (blame.kind != BLAME_TRY)
            return blame;
        assert_true(count < MOST_TRIALS && !(blame.pinned & ~moved));
        seen[count] = (Observation){blame.pinned, oracle(blame.pinned, data)};
    }
}

/* `data` has a bit for each set of pins that passes. */
static Finding by_table(uint64_t pinned, void *data)
{
    return *(const unsigned *)data >> pinned & 1 ? FINDING_PASSES : FINDING_FAILS;
}

static void every_way_that_three_dependencies_can_break_is_blamed_minimally(void **state)
{
    for (unsigned passing = 0; passing < 1U << 8; passing += 2) {
        size_t trials = 0;
        Blame blame = inquire(7, false, by_table, &passing, &trials);
        if (by_table(7, &passing) == FINDING_FAILS) {
            assert_true(blame.kind == BLAME_TASK && trials == 1);
            continue;
        }
        assert_int_equal(blame.kind, BLAME_DEPENDENCIES);
        assert_int_equal(by_table(blame.pinned, &passing), FINDING_PASSES);
        for (uint64_t one = 1; one < 8; one <<= 1)
            if (blame.pinned & one)
                assert_int_equal(by_table(blame.pinned & ~one, &passing), FINDING_FAILS);
    }
}

static void a_compilers_error_needs_one_trial(void **state)
{
    size_t trials = 0;
    assert_int_equal(inquire(1, true, by_table, &(unsigned){2}, &trials).kind, BLAME_DEPENDENCIES);
    assert_int_equal(trials, 1);
}

static Finding never_runs(uint64_t pinned, void *data)
{
    return FINDING_NONE;
}

static void a_trial_that_cannot_run_blames_nobody(void **state)
{
    assert_int_equal(inquire(1, false, never_runs, NULL, &(size_t){0}).kind, BLAME_UNKNOWN);
}

typedef struct {
    GRand *random;
    double failure_rate;
} Coin;

/* An attempt, and one retry if it fails. */
static Finding by_chance(uint64_t pinned, void *data)
{
    Coin *coin = data;
    return g_rand_double(coin->random) >= coin->failure_rate  ? FINDING_PASSES
           : g_rand_double(coin->random) < coin->failure_rate ? FINDING_FAILS
                                                              : FINDING_UNSTEADY;
}

static void a_task_that_fails_at_random_is_seldom_pinned(void **state)
{
    enum { RUNS = 50000 };
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    for (int tenths = 1; tenths < 10; tenths++) {
        Coin coin = {random, tenths / 10.0};
        int pinned = 0;
        for (int run = 0; run < RUNS; run++)
            pinned += by_chance(0, &coin) == FINDING_FAILS &&
                      inquire(1, false, by_chance, &coin, &(size_t){0}).kind == BLAME_DEPENDENCIES;
        assert_in_range(pinned, 0, RUNS / 180);
    }
}

/* Narrows [*first, *last] as a search does. Returns the number of trials. */
static int search(const bool *does_not_build, int first_bad, int *first, int *last)
{
    bool is_skipped[1000] = {0};
    int trials = 0;
    for (int at; (at = bisect_choose(is_skipped + *first, *last - *first + 1)) >= 0; trials++) {
        at += *first;
        assert_true(at < *last && !is_skipped[at]);
        is_skipped[at] = does_not_build[at];
        if (!is_skipped[at])
            *(at < first_bad ? first : last) = at + (at < first_bad);
    }
    return trials;
}

static void any_break_among_1000_commits_takes_ten_trials(void **state)
{
    static const bool ALL_BUILD[1000];
    for (int first_bad = 0; first_bad < 1000; first_bad++) {
        int first = 0, last = 999;
        assert_in_range(search(ALL_BUILD, first_bad, &first, &last), 9, 10);
        assert_true(first == first_bad && last == first_bad);
    }
}

static void commits_that_do_not_build_never_hide_the_break(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    for (int round = 0; round < 2000; round++) {
        bool does_not_build[1000] = {0};
        int length = g_rand_int_range(random, 1, round % 2 ? 20 : 500);
        memset(does_not_build + g_rand_int_range(random, 0, 999 - length), true, (size_t)length);
        int first_bad = g_rand_int_range(random, 1, 1000), first = 0, last = 999;
        assert_in_range(search(does_not_build, first_bad, &first, &last), 0, 80);
        assert_in_range(first_bad, first, last);
        if (length < 20 && !does_not_build[first_bad] && !does_not_build[first_bad - 1])
            assert_int_equal(first, last);
    }
}

static void a_commit_that_does_not_build_is_bad_only_for_the_same_error(void **state)
{
    Result renamed = {OUTCOME_BUILD_ERROR, "", "a/x.h:5:1: error: 'N' undeclared; try 'M'"};
    Result moved = {OUTCOME_BUILD_ERROR, "", "cc -Werror\nb/x.h:9:2: error: 'N' undeclared"};
    Result other = {OUTCOME_BUILD_ERROR, "", "a/x.h:5:1: error: 'K' undeclared"};
    Result wrong = {OUTCOME_MISMATCH, "y[0] is 3"}, crash = {OUTCOME_CRASH, "signal 11"};
    assert_int_equal(bisect_mark(FINDING_FAILS, &moved, &renamed), MARK_BAD);
    assert_int_equal(bisect_mark(FINDING_FAILS, &other, &renamed), MARK_SKIP);
    assert_int_equal(bisect_mark(FINDING_FAILS, &renamed, &wrong), MARK_SKIP);
    assert_int_equal(bisect_mark(FINDING_FAILS, &crash, &wrong), MARK_BAD);
    assert_int_equal(bisect_mark(FINDING_UNSTEADY, &wrong, &wrong), MARK_SKIP);
    assert_int_equal(bisect_mark(FINDING_PASSES, NULL, &wrong), MARK_GOOD);
}

static void assert_url(char *got, const char *wanted)
{
    assert_string_equal(got, wanted);
    g_free(got);
}

static void urls_are_rewritten_resolved_and_made_public(void **state)
{
    assert_url(url_with_protocol("https://me@h.test:8443/a/b.git", "ssh"), "git@h.test:a/b.git");
    assert_url(url_with_protocol("ssh://git@h.test:22/a/b", "https"), "https://h.test/a/b");
    assert_url(url_with_protocol("ssh://me@h.test:2222/a", "ssh"), "ssh://me@h.test:2222/a");
    assert_url(url_with_protocol("git@[::1]:a", "https"), "https://[::1]/a");
    assert_url(url_with_protocol("/srv/a:b", "ssh"), "/srv/a:b");
    assert_url(url_with_protocol("file:///srv/a", "https"), "file:///srv/a");
    assert_url(url_resolve("git@h.test:a/b.git", "../c.git"), "git@h.test:a/c.git");
    assert_url(url_resolve("https://h.test/a/b", "../../../../c"), "https://h.test/c");
    assert_url(url_resolve("file:///srv/a", "./c"), "file:///srv/a/c");
    assert_url(url_public("https://token@h.test:8443/a"), "https://h.test:8443/a");
    assert_url(url_public("git@h.test:a"), "git@h.test:a");
    assert_true(url_is_same_https_server("https://me@H.test/a", "https://h.test/b"));
    assert_false(url_is_same_https_server("https://h.test@other.test/a", "https://h.test/a"));
    assert_false(url_is_same_https_server("http://h.test/a", "http://h.test/a"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_way_that_three_dependencies_can_break_is_blamed_minimally),
        cmocka_unit_test(a_compilers_error_needs_one_trial),
        cmocka_unit_test(a_trial_that_cannot_run_blames_nobody),
        cmocka_unit_test(a_task_that_fails_at_random_is_seldom_pinned),
        cmocka_unit_test(any_break_among_1000_commits_takes_ten_trials),
        cmocka_unit_test(commits_that_do_not_build_never_hide_the_break),
        cmocka_unit_test(a_commit_that_does_not_build_is_bad_only_for_the_same_error),
        cmocka_unit_test(urls_are_rewritten_resolved_and_made_public),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
