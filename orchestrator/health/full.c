/* `--level full`: the same tests on every device at once, but for those that share the host's bus.
 */
#include "orchestrator/health/checkup.h"

enum {
    SIZES = 3,
    SIZE_FACTOR = 16,
    CHECKED_WINDOWS = 2,
};

static const Steadiness STEADINESS = {.blocks = 2, .most_blocks = 5, .tolerance = 0.02};

static void test_memory(Checkup *checkup)
{
    for (guint i = 0; i < checkup->subjects->len; i++)
        subject_begin_measurement(subject_at(checkup->subjects, i));
    gauges_ask(checkup->subjects, "memory", NULL);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        subject->tested_bytes = json_get_int(gauge_answer(subject), "bytes");
    }
}

/* Up to 1 GiB on the device and 256 MiB to the host. The smaller sizes show latency, which is much
 * the host's, so only the largest is judged. */
static void move_sizes(Subject *subject, bool through_host)
{
    int64_t span = subject->scale.edge * subject->scale.edge * (through_host ? 4 : 16);
    int64_t bytes = span;
    for (int i = 0; i < SIZES; i++, bytes /= SIZE_FACTOR) {
        gauge_ask(subject, through_host ? "transfer" : "copy",
                  json_pack("{sI sI}", "bytes", (json_int_t)bytes, "span", (json_int_t)span));
        checkup_wait(subject->checkup);
        if (through_host) {
            rate_record_moves(subject, "upload", bytes, i ? BAR_NONE : BAR_LINK);
            rate_record_moves(subject, "download", bytes, i ? BAR_NONE : BAR_LINK);
        } else {
            rate_record_moves(subject, "copy", bytes, i ? BAR_NONE : BAR_DEVICE);
        }
    }
}

static void measure_bandwidth(Checkup *checkup, const void *is_again)
{
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        if (is_again && !subject_is_suspect(subject))
            continue;
        subject_begin_measurement(subject);
        move_sizes(subject, false);
        move_sizes(subject, true);
    }
}

/* Returns the subjects that can do it. */
static GPtrArray *prepare_all(Checkup *checkup, Precision precision)
{
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        /* Without tensor cores it is a sixteenth as fast. */
        int64_t edge = subject->scale.edge / (precision == PRECISION_FP32 ? 2 : 1);
        subject_begin_measurement(subject);
        measure_prepare(subject, &(Matmul){precision, edge, edge, edge}, -1, true);
    }
    checkup_wait(checkup);
    GPtrArray *able = g_ptr_array_new();
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        const char *name = PRECISION_NAMES[precision], *why = subject->answer.message;
        if (gauge_answer(subject))
            g_ptr_array_add(able, subject);
        else if (subject_is_in(subject) && checkup->request->health->precisions)
            subject_excuse(subject, "%s: %s", name, why);
        else if (subject_is_in(subject))
            subject_note(subject, "%s is left out: %s", name, why);
    }
    return able;
}

/* The second time too on every device, so that a suspect has the same neighbours. */
static void measure_matmul(Checkup *checkup, const void *precision)
{
    g_autoptr(GPtrArray) able = prepare_all(checkup, *(const Precision *)precision);
    g_autofree Measurement *each = g_new(Measurement, able->len);
    measure_bursts(able, each);
    for (guint i = 0; i < able->len; i++)
        rate_record_matmul(subject_at(able, i), "burst", &each[i], BAR_NONE, false);
    measure_sustained(able, &STEADINESS, each);
    for (guint i = 0; i < able->len; i++)
        rate_record_matmul(subject_at(able, i), "sustained", &each[i], BAR_DEVICE, false);
    measure_under_load(able, CHECKED_WINDOWS);
}

void checkup_full(Checkup *checkup)
{
    checkup_say(checkup, "testing bandwidth and memory");
    measure_bandwidth(checkup, NULL);
    checkup_judge(checkup, measure_bandwidth, "again");
    /* Second, since the driver then wipes all that memory, which slows a copy by a tenth. */
    test_memory(checkup);
    for (int i = 0; i < PRECISION_COUNT; i++) {
        Precision precision = (Precision)i;
        if (!checkup_tests(checkup, precision))
            continue;
        checkup_say(checkup, "measuring %s matmuls", PRECISION_NAMES[precision]);
        measure_matmul(checkup, &precision);
        checkup_judge(checkup, measure_matmul, &precision);
    }
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        if (subject_is_in(subject) && !subject->library)
            subject_excuse(subject, "the library has no matmul for it");
    }
}
