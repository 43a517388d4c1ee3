#include "orchestrator/health/rate_analysis.h"
#include "orchestrator/health/search.h"
#include "tests/unit/support.h"

#include <math.h>

static void each_device_is_compared_with_the_others_and_never_itself(void **state)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    for (int round = 0; round < 2000; round++) {
        size_t count = (size_t)g_rand_int_range(random, 2, 10);
        double rates[10], peers[10];
        for (size_t i = 0; i < count; i++)
            rates[i] = g_rand_int_range(random, 1, 8);
        rate_peer_medians(rates, count, peers);
        for (size_t i = 0; i < count; i++) {
            size_t lower = 0, higher = 0;
            for (size_t k = 0; k < count; k++) {
                lower += k != i && rates[k] < peers[i];
                higher += k != i && rates[k] > peers[i];
            }
            assert_true(lower <= (count - 1) / 2 && higher <= (count - 1) / 2);
        }
    }
    double three[3];
    rate_peer_medians((double[]){100, 80, 120}, 3, three);
    assert_true(three[0] == 100 && three[1] == 110 && three[2] == 90);
    double alone = 1;
    rate_peer_medians((double[]){700}, 1, &alone);
    assert_true(alone == 0);
}

static void a_low_rate_convicts_only_when_a_second_measurement_is_low_too(void **state)
{
    static const struct {
        Comparison comparison;
        RateClass class;
    } CASES[] = {
        {{THRESHOLD_DEVICE, 10, 0, 0, 0}, RATE_NORMAL},
        {{THRESHOLD_DEVICE, 91, 0, 100, 100}, RATE_NORMAL},
        {{THRESHOLD_DEVICE, 85, 0, 100, 0}, RATE_MEASURE_AGAIN},
        {{THRESHOLD_DEVICE, 85, 0, 85, 100}, RATE_MEASURE_AGAIN},
        {{THRESHOLD_DEVICE, 85, 95, 100, 100}, RATE_RECOVERED},
        {{THRESHOLD_DEVICE, 85, 86, 100, 85}, RATE_SLOW},
        {{THRESHOLD_DEVICE, 85, 86, 0, 100}, RATE_SLOW},
        {{THRESHOLD_LINK, 70, 0, 100, 100}, RATE_NORMAL},
        {{THRESHOLD_LINK, 50, 0, 100, 50}, RATE_INCONCLUSIVE},
        {{THRESHOLD_LINK, 50, 0, 0, 100}, RATE_INCONCLUSIVE},
        {{THRESHOLD_LINK, 50, 50, 100, 100}, RATE_SLOW},
        {{THRESHOLD_NONE, 1, 0, 100, 100}, RATE_NORMAL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(CASES); i++)
        assert_int_equal(rate_classify(&CASES[i].comparison), CASES[i].class);
}

static void the_host_paces_a_small_matmul_on_a_fast_device(void **state)
{
    assert_true(rate_is_host_bound(2 * pow(2048, 3), 700e12));
    assert_false(rate_is_host_bound(2 * pow(2048, 3), 50e12));
    assert_false(rate_is_host_bound(2 * pow(4096, 3), 700e12));
}

static Plateau watch(Window (*device)(double seconds))
{
    static const Steadiness STEADINESS = {2, 3, 20, 0.015};
    Window windows[20 * WINDOWS_PER_BLOCK];
    Plateau plateau = {0};
    for (size_t count = 0; !plateau.is_done; count++) {
        assert_true(count < G_N_ELEMENTS(windows));
        windows[count] = device((double)count * BENCHMARK_WINDOW_MS / 1000);
        plateau = rate_find_plateau(windows, count + 1, &STEADINESS);
    }
    return plateau;
}

static Window swinging_at_its_power_cap(double seconds)
{
    double swing = 1 + 0.06 * sin(2 * G_PI * seconds / 0.9);
    return (Window){700 * swing, 1400 * swing};
}

static Window heating_up(double seconds)
{
    return (Window){MAX(600, 800 - 25 * seconds)};
}

static Window with_a_falling_clock(double seconds)
{
    return (Window){700, MAX(1000, 1980 - 100 * seconds)};
}

static Window erratic(double seconds)
{
    return (Window){(int)(seconds + 0.01) % 2 ? 600 : 700};
}

static void a_rate_counts_once_it_and_the_clock_have_settled(void **state)
{
    Plateau swinging = watch(swinging_at_its_power_cap), hot = watch(heating_up);
    assert_true(swinging.is_steady && swinging.first == 10 && fabs(swinging.rate - 700) < 7);
    assert_true(hot.is_steady && fabs(hot.rate - 600) < 9);
    assert_true(watch(with_a_falling_clock).first >= 8 * WINDOWS_PER_BLOCK);
    assert_false(watch(erratic).is_steady);
}

/* Its tiles are 128 by 256, and its best depth is one that the search does not start from. */
static double true_rate(const Matmul *matmul, int units)
{
    int64_t tiles = (matmul->m + 127) / 128 * ((matmul->n + 255) / 256);
    int64_t waves = (tiles + units - 1) / units;
    double fill = (double)(matmul->m * matmul->n) / (double)(waves * units * 128 * 256);
    return 1e15 * fill * (1 - 0.05 * fabs(log2((double)matmul->k / 49152)));
}

typedef struct {
    int units;
    double slowness; /* of its steps */
    int64_t elapsed_ms;
    int steps[SEARCH_DONE];
} FakeGpu;

static ShapeSearch *search_on(FakeGpu *gpu, const ShapeChoice *choice)
{
    static const double STEP_MS[] = {20, 600, 2000, 2000};
    ShapeSearch *search =
        shape_search_new(choice, shapes_scale(INT64_C(80) << 30, gpu->units), PRECISION_BF16);
    g_autoptr(GRand) random = g_rand_new_with_seed(support_seed());
    const Candidate *candidate = NULL;
    for (SearchStep step;
         (step = shape_search_next(search, gpu->elapsed_ms, &candidate)) != SEARCH_DONE;) {
        double rate = true_rate(&candidate->matmul, gpu->units);
        if (step == SEARCH_SCOUT)
            rate *= g_rand_double_range(random, 0.995, 1.005);
        /* Tall outputs draw more power. */
        if (step == SEARCH_SUSTAIN)
            rate *= candidate->matmul.m > candidate->matmul.n ? 0.8 : 0.85;
        gpu->steps[step]++;
        gpu->elapsed_ms += (int64_t)(STEP_MS[step] * (step <= SEARCH_BURST ? gpu->slowness : 1));
        shape_search_record(search, candidate->matmul.m == 1000 ? 0 : rate, 0);
    }
    return search;
}

static void the_search_comes_within_a_percent_on_any_number_of_multiprocessors(void **state)
{
    static const int UNITS[] = {40, 58, 108, 114, 132, 142, 148, 304};
    for (size_t i = 0; i < G_N_ELEMENTS(UNITS); i++) {
        FakeGpu gpu = {UNITS[i], 1};
        g_autoptr(ShapeSearch) search = search_on(&gpu, &(ShapeChoice){0});
        const Candidate *sustained = shape_search_best_sustained(search);
        assert_true(shape_search_best_burst(search)->burst >= 0.99e15);
        assert_true(sustained->sustained >= 0.99 * 0.85e15);
        assert_int_equal(sustained->sustained_steps, 2);
        assert_true(gpu.elapsed_ms < 60000);
    }
}

static void a_slow_device_still_ends_its_search_in_a_minute(void **state)
{
    FakeGpu gpu = {40, 15};
    g_autoptr(ShapeSearch) search = search_on(&gpu, &(ShapeChoice){0});
    assert_true(gpu.elapsed_ms < 60000);
    assert_true(shape_search_best_sustained(search)->sustained > 0);
}

static void every_shape_that_the_user_spells_out_is_scouted_however_long_it_takes(void **state)
{
    ShapeChoice choice = {0};
    assert_true(shapes_parse_sizes("1000,1024:4096:128", &choice.m, NULL));
    assert_true(shapes_parse_sizes("256:8192:256", &choice.n, NULL));
    assert_true(shapes_parse_sizes("4096,8192,4096", &choice.k, NULL));
    FakeGpu gpu = {132, 5};
    ShapeSearch *search = search_on(&gpu, &choice);
    assert_int_equal(shape_search_count(search, true), 25 * 32 * 2);
    assert_int_equal(shape_search_count(search, false), 32 * 2);
    assert_true(gpu.steps[SEARCH_BURST] > 1);
    assert_int_equal(shape_search_best_burst(search)->matmul.k, 8192);
    shape_search_free(search);
    shapes_clear(&choice);
}

static void a_size_that_is_fixed_is_kept_and_the_others_fill_its_waves(void **state)
{
    ShapeChoice choice = {0};
    assert_true(shapes_parse_sizes("3072", &choice.n, NULL));
    ShapeSearch *search = search_on(&(FakeGpu){132, 1}, &choice);
    assert_int_equal(shape_search_best_burst(search)->matmul.n, 3072);
    assert_true(shape_search_best_burst(search)->burst >= 0.99e15);
    shape_search_free(search);
    shapes_clear(&choice);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_device_is_compared_with_the_others_and_never_itself),
        cmocka_unit_test(a_low_rate_convicts_only_when_a_second_measurement_is_low_too),
        cmocka_unit_test(the_host_paces_a_small_matmul_on_a_fast_device),
        cmocka_unit_test(a_rate_counts_once_it_and_the_clock_have_settled),
        cmocka_unit_test(the_search_comes_within_a_percent_on_any_number_of_multiprocessors),
        cmocka_unit_test(a_slow_device_still_ends_its_search_in_a_minute),
        cmocka_unit_test(every_shape_that_the_user_spells_out_is_scouted_however_long_it_takes),
        cmocka_unit_test(a_size_that_is_fixed_is_kept_and_the_others_fill_its_waves),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
