/* `--level full` runs the same tests on every device at once. Bandwidth is the exception: it is
 * measured on one device at a time, because devices share the host's bus. */
#include "orchestrator/health/levels.h"
#include "orchestrator/health/rates.h"

enum {
    SIZES = 3,
    SIZE_FACTOR = 16,
    CHECKED_WINDOWS = 2,
};

static const Steadiness STEADINESS = {.blocks = 2, .most_blocks = 5, .tolerance = 0.02};

static void test_memory(HealthCheck *check)
{
    FOR_EACH_DEVICE (checked, check)
        checked_begin_measurement(checked);
    device_benchmark_ask_all(check->devices, "memory", NULL);
    FOR_EACH_DEVICE (checked, check)
        checked->tested_bytes = json_get_int(device_benchmark_answer(checked), "bytes");
}

/* Measures copies of up to 1 GiB on the device, or transfers of up to 256 MiB to and from the host.
 * The smaller sizes mostly show the latency of the host, so only the largest can make a device
 * slow. */
static void move_sizes(CheckedDevice *checked, bool through_host)
{
    int64_t span = checked->scale.edge * checked->scale.edge * (through_host ? 4 : 16);
    int64_t bytes = span;
    for (int i = 0; i < SIZES; i++, bytes /= SIZE_FACTOR) {
        device_benchmark_ask(
            checked, through_host ? "transfer" : "copy",
            json_pack("{sI sI}", "bytes", (json_int_t)bytes, "span", (json_int_t)span));
        health_check_wait(checked->check);
        if (through_host) {
            rate_record_moves(checked, "upload", bytes, i ? THRESHOLD_NONE : THRESHOLD_LINK);
            rate_record_moves(checked, "download", bytes, i ? THRESHOLD_NONE : THRESHOLD_LINK);
        } else {
            rate_record_moves(checked, "copy", bytes, i ? THRESHOLD_NONE : THRESHOLD_DEVICE);
        }
    }
}

static void measure_bandwidth(HealthCheck *check, const void *is_again)
{
    FOR_EACH_DEVICE (checked, check) {
        if (is_again && !rates_need_second_measurement(checked))
            continue;
        checked_begin_measurement(checked);
        move_sizes(checked, false);
        move_sizes(checked, true);
    }
}

/* Prepares a square matmul on every device, and returns the devices that support the precision. */
static GPtrArray *prepare_all(HealthCheck *check, Precision precision)
{
    FOR_EACH_DEVICE (checked, check) {
        /* fp32 does not use the tensor cores and is a sixteenth as fast, so it gets a smaller size.
         */
        int64_t edge = checked->scale.edge / (precision == PRECISION_FP32 ? 2 : 1);
        checked_begin_measurement(checked);
        measure_prepare(checked, &(Matmul){precision, edge, edge, edge}, -1, true);
    }
    health_check_wait(check);
    GPtrArray *able = g_ptr_array_new();
    FOR_EACH_DEVICE (checked, check) {
        const char *name = PRECISION_NAMES[precision], *why = checked->answer.message;
        if (device_benchmark_answer(checked))
            g_ptr_array_add(able, checked);
        else if (checked_is_active(checked) && check->request->health->precisions)
            checked_skip(checked, "%s: %s", name, why);
        else if (checked_is_active(checked))
            checked_note(checked, "%s is left out: %s", name, why);
    }
    return able;
}

/* A second measurement also runs on every device, so that the slow one has the same load around it.
 */
static void measure_matmul(HealthCheck *check, const void *precision)
{
    g_autoptr(GPtrArray) able = prepare_all(check, *(const Precision *)precision);
    g_autofree Measurement *each = g_new(Measurement, able->len);
    measure_bursts(able, each);
    for (guint i = 0; i < able->len; i++)
        rate_record_matmul(checked_at(able, i), "burst", &each[i], THRESHOLD_NONE);
    measure_sustained(able, &STEADINESS, each);
    for (guint i = 0; i < able->len; i++)
        rate_record_matmul(checked_at(able, i), "sustained", &each[i], THRESHOLD_DEVICE);
    measure_under_load(able, CHECKED_WINDOWS);
}

void health_check_full(HealthCheck *check)
{
    checked_announce(check, "testing bandwidth and memory");
    measure_bandwidth(check, NULL);
    rates_compare(check, measure_bandwidth, "again");
    /* The memory test comes after the copies, because the driver wipes the memory that it frees,
     * which would slow a copy by a tenth. */
    test_memory(check);
    for (int i = 0; i < PRECISION_COUNT; i++) {
        Precision precision = (Precision)i;
        if (!health_check_tests(check, precision))
            continue;
        checked_announce(check, "measuring %s matmuls", PRECISION_NAMES[precision]);
        measure_matmul(check, &precision);
        rates_compare(check, measure_matmul, &precision);
    }
    FOR_EACH_DEVICE (checked, check)
        if (checked_is_active(checked) && !checked->library)
            checked_skip(checked, "the library has no matmul for it");
}
