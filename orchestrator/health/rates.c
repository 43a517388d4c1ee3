/* The rates of a checkup: compared, measured again when they are low, and remembered. */
#include "orchestrator/state/rates.h"

#include "base/clock.h"
#include "orchestrator/health/checkup.h"

void rate_free(Rate *rate)
{
    json_decref(rate->fields);
    g_free(rate->setting);
    g_free(rate);
}

double rate_value(const Rate *rate)
{
    return rate->comparison.second ? rate->comparison.second : rate->comparison.first;
}

static const char *name_of(const Rate *rate)
{
    return json_get_text(rate->fields, "name");
}

static bool is_suspect(const Rate *rate)
{
    return rate->is_compared && judge_rate(&rate->comparison) == RULING_MEASURE_AGAIN;
}

bool subject_is_suspect(const Subject *subject)
{
    bool has_any = false;
    for (guint i = 0; subject_is_in(subject) && i < subject->rates->len; i++)
        has_any |= is_suspect(subject->rates->pdata[i]);
    return has_any;
}

/* An upgrade starts a new history. So do a new power limit and ECC, which costs GDDR bandwidth. */
static char *describe_setting(const Subject *subject, const char *what, const char *library)
{
    const char *driver = json_get_text(subject->readings, "driver");
    return g_strdup_printf("%s; %s, %d units; driver %s; %s; %.0f W%s", what,
                           subject->device->model, subject->device->units,
                           driver ? driver : "unknown", library,
                           json_get_real(subject->readings, "watt_limit"),
                           json_get_real(subject->readings, "ecc") ? "; ECC" : "");
}

/* Takes the fields and the setting. */
static void record(Subject *subject, json_t *fields, char *setting, Bar bar, double value)
{
    Rate *new = g_new(Rate, 1);
    *new = (Rate){fields, setting, {.bar = bar, .first = value}};
    bool is_first = value > 0;
    for (guint i = 0; is_first && i < subject->rates->len; i++) {
        Rate *old = subject->rates->pdata[i];
        is_first = !g_str_equal(name_of(old), name_of(new));
        if (!is_first && is_suspect(old)) {
            old->comparison.second = value;
            json_object_update(old->fields, fields);
        }
    }
    if (is_first)
        g_ptr_array_add(subject->rates, new);
    else
        rate_free(new);
}

void rate_record_moves(Subject *subject, const char *kind, int64_t bytes, Bar bar)
{
    g_autofree char *size = g_format_size_full((guint64)bytes, G_FORMAT_SIZE_IEC_UNITS);
    g_autoptr(GString) name = g_string_new(NULL);
    g_string_printf(name, "%s %s", kind, size);
    g_string_replace(name, ".0", "", 0);
    g_string_replace(name, "\u00a0", " ", 0);
    record(subject,
           json_pack("{ss ss ss sI}", "name", name->str, "kind", kind, "unit", "B/s", "bytes",
                     (json_int_t)bytes),
           describe_setting(subject, name->str, "no library"), bar,
           json_get_real(gauge_answer(subject), kind));
}

void rate_record_matmul(Subject *subject, const char *kind, Measurement *taken, Bar bar,
                        bool is_searched)
{
    g_autoptr(json_t) conditions = g_steal_pointer(&taken->conditions);
    if (!taken->value)
        return;
    const Matmul *matmul = &subject->matmul;
    g_autofree char *name = g_strdup_printf("%s %s", PRECISION_NAMES[matmul->precision], kind);
    g_autofree char *shape = matmul_shape_name(matmul);
    g_autofree char *what =
        g_strdup_printf("%s %s %s", LEVEL_NAMES[subject->checkup->request->health->level], name,
                        is_searched ? "at best" : shape);
    json_t *fields = json_pack("{ss ss ss}", "name", name, "kind", kind, "unit", "FLOP/s");
    json_object_update_new(fields, matmul_to_json(matmul));
    json_object_update(fields, conditions);
    if (bar != BAR_NONE && judge_is_paced_by_host(matmul_flops(matmul), taken->value)) {
        checkup_note(subject->checkup,
                     "%s is so small that the host sets its pace, so it is not judged.", shape);
        bar = BAR_NONE;
    }
    if (json_is_false(json_object_get(fields, "steady")))
        subject_note(subject, "its %s rate did not become steady", name);
    record(subject, fields, describe_setting(subject, what, subject->library), bar, taken->value);
}

GPtrArray *checkup_group_rates(const Checkup *checkup)
{
    GPtrArray *groups = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
    g_autoptr(GHashTable) by_key = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        for (guint k = 0; k < subject->rates->len; k++) {
            Entrant entrant = {subject, subject->rates->pdata[k]};
            char *key = g_strdup_printf("%d %s", subject->model, name_of(entrant.rate));
            GArray *group = g_hash_table_lookup(by_key, key);
            if (!group)
                g_ptr_array_add(groups, group = g_array_new(FALSE, FALSE, sizeof entrant));
            g_hash_table_insert(by_key, key, group);
            g_array_append_val(group, entrant);
        }
    }
    return groups;
}

/* A device that is retested alone must not pass for lack of anything to be compared with. */
static void consult_history(Subject *subject, Rate *rate)
{
    Checkup *checkup = subject->checkup;
    const char *uuid = subject->device->uuid;
    Comparison *comparison = &rate->comparison;
    GError *error = NULL;
    if (!checkup->quarantine || comparison->bar == BAR_NONE)
        return;
    if (!checkup->request->health->forgets_rates)
        rates_find(&checkup->history, rate->setting, uuid, false, &comparison->history, &error);
    if (!error && subject->is_retested && !comparison->peers)
        rates_find(&checkup->history, rate->setting, uuid, true, &comparison->peers, &error);
    if (subject->was_slow && comparison->bar == BAR_DEVICE && !comparison->peers &&
        !comparison->history && !checkup->request->health->forgets_rates)
        subject_excuse(subject,
                       "its %s rate has nothing to be compared with; check it beside others of "
                       "its model, or accept its rates with --forget-rates",
                       name_of(rate));
    checkup_add_problem(checkup, error);
}

/* Returns whether any is low. */
static bool compare_group(const GArray *group)
{
    const Entrant *entrants = (const void *)group->data;
    if (entrants->rate->is_compared)
        return false;
    g_autofree double *rates = g_new(double, group->len), *peers = g_new(double, group->len);
    for (guint i = 0; i < group->len; i++)
        rates[i] = entrants[i].rate->comparison.first;
    judge_peers(rates, group->len, peers);
    bool is_any_low = false;
    for (guint i = 0; i < group->len; i++) {
        Rate *rate = entrants[i].rate;
        rate->comparison.peers = peers[i];
        consult_history(entrants[i].subject, rate);
        rate->is_compared = true;
        is_any_low |= is_suspect(rate) && subject_is_in(entrants[i].subject);
    }
    return is_any_low;
}

static void add_shortfall(GString *text, const Rate *rate, double value, double standard,
                          const char *whose)
{
    if (!judge_is_under(rate->comparison.bar, value, standard))
        return;
    g_autofree char *figure = health_format_rate(standard, json_get_text(rate->fields, "unit"));
    g_string_append_printf(text, ", %.0f%% under %s %s", 100 * (1 - value / standard), whose,
                           figure);
}

static char *describe_low(const Rate *rate, double value)
{
    g_autofree char *figure = health_format_rate(value, json_get_text(rate->fields, "unit"));
    GString *text = g_string_new(NULL);
    g_string_printf(text, "%s was %s", name_of(rate), figure);
    add_shortfall(text, rate, value, rate->comparison.peers, "its peers'");
    add_shortfall(text, rate, value, rate->comparison.history, "its own earlier");
    return g_string_free(text, FALSE);
}

static void rule(Subject *subject, Rate *rate)
{
    Ruling ruling = judge_rate(&rate->comparison);
    if (rate->is_ruled || ruling == RULING_SOUND || !subject_is_in(subject))
        return;
    rate->is_ruled = true;
    g_autofree char *finding =
        describe_low(rate, ruling == RULING_SLOW ? rate_value(rate) : rate->comparison.first);
    switch (ruling) {
    case RULING_SOUND:
        break;
    case RULING_MEASURE_AGAIN:
        subject_excuse(subject, "%s, and could not be measured again", finding);
        break;
    case RULING_PASSING_DIP:
        subject_note(subject, "%s, but not when it was measured again", finding);
        break;
    case RULING_DOUBTFUL:
        subject_note(subject, "%s; the slot or the host may be the cause", finding);
        break;
    case RULING_SLOW:
        if (subject_is_alone(subject, finding))
            subject_convict(subject, true, FOUND_SLOW "%s", finding);
        break;
    }
}

void checkup_judge(Checkup *checkup, void (*measure_again)(Checkup *checkup, const void *data),
                   const void *data)
{
    g_autoptr(GPtrArray) groups = checkup_group_rates(checkup);
    bool is_any_low = false;
    for (guint i = 0; i < groups->len; i++)
        is_any_low |= compare_group(groups->pdata[i]);
    if (is_any_low)
        measure_again(checkup, data);
    for (guint i = 0; i < checkup->subjects->len; i++) {
        Subject *subject = subject_at(checkup->subjects, i);
        for (guint k = 0; k < subject->rates->len; k++)
            rule(subject, subject->rates->pdata[k]);
    }
}

static bool store(const Checkup *checkup, const Subject *subject, const Rate *rate, GError **error)
{
    const char *uuid = subject->device->uuid;
    return rate->comparison.bar == BAR_NONE ||
           ((!checkup->request->health->forgets_rates ||
             rates_forget(&checkup->history, rate->setting, uuid, error)) &&
            rates_add(&checkup->history, rate->setting, uuid, rate_value(rate),
                      clock_unix_seconds(), error));
}

void checkup_store_rates(Checkup *checkup)
{
    GError *error = NULL;
    if (!checkup->quarantine)
        return;
    bool began = database_execute(&checkup->history, "BEGIN IMMEDIATE", &error), ok = began;
    for (guint i = 0; i < checkup->subjects->len; i++) {
        const Subject *subject = subject_at(checkup->subjects, i);
        for (guint k = 0; ok && subject_is_in(subject) && k < subject->rates->len; k++)
            ok = store(checkup, subject, subject->rates->pdata[k], &error);
    }
    if (began && !(ok && database_execute(&checkup->history, "COMMIT", &error)))
        database_execute(&checkup->history, "ROLLBACK", NULL);
    checkup_add_problem(checkup, error);
}
