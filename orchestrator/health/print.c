/* Prints the JSON report of a health check as tables for the terminal. */
#include "orchestrator/health/health.h"

char *health_format_rate(double rate, const char *unit)
{
    static const char *const PREFIXES[] = {"", "k", "M", "G", "T"};
    size_t prefix = 0;
    /* A prefix serves up to 9999, so that rates which are close to each other get the same one. */
    for (; rate >= 10000 && prefix + 1 < G_N_ELEMENTS(PREFIXES); prefix++)
        rate /= 1000;
    return g_strdup_printf("%.*f %s%s", rate < 999.95, rate, PREFIXES[prefix], unit);
}

static void add_rate(Table *table, const json_t *rate, const char *key)
{
    g_autofree char *text =
        health_format_rate(json_get_real(rate, key), json_get_text(rate, "unit"));
    table_add(table, STYLE_PLAIN, "%s", text);
}

static void add_name(Table *table, const json_t *rate)
{
    Matmul matmul = matmul_from_json(rate);
    g_autofree char *shape = matmul.m ? matmul_shape_name(&matmul) : NULL;
    table_add(table, STYLE_PLAIN, "%s%s%s", json_get_text(rate, "name"), shape ? " " : "",
              shape ? shape : "");
}

static void add_share(Table *table, const json_t *rate, const char *key)
{
    if (json_get_real(rate, key))
        table_add(table, STYLE_PLAIN, "%.0f%%",
                  100 * json_get_real(rate, "value") / json_get_real(rate, key));
    else
        table_add(table, STYLE_DIM, "-");
}

static void add_number(Table *table, const json_t *object, const char *key)
{
    if (json_is_number(json_object_get(object, key)))
        table_add(table, STYLE_PLAIN, "%.0f", json_get_real(object, key));
    else
        table_add(table, STYLE_DIM, "-");
}

static void add_throttles(Table *table, const json_t *rate)
{
    g_auto(GStrv) names = json_dup_strv(rate, "throttles");
    bool is_known = json_is_array(json_object_get(rate, "throttles"));
    g_autofree char *text = is_known && names && *names ? g_strjoinv(", ", names) : NULL;
    table_add(table, text ? STYLE_PLAIN : STYLE_DIM, "%s", text ? text : is_known ? "none" : "-");
}

static void print_rates(const json_t *devices, Terminal *terminal)
{
    Table *table = table_new((const char *[]){"DEVICE", "TEST", ">RATE", ">PEERS", ">HISTORY",
                                              ">WATTS", ">MHZ", ">TEMP", "THROTTLES", NULL});
    for (size_t i = 0; i < json_array_size(devices); i++) {
        const json_t *device = json_array_get(devices, i),
                     *rates = json_object_get(device, "rates");
        for (size_t k = 0; k < json_array_size(rates); k++) {
            const json_t *rate = json_array_get(rates, k);
            table_add(table, STYLE_PLAIN, "%s %s", json_get_text(device, "platform"),
                      json_get_text(device, "id"));
            add_name(table, rate);
            add_rate(table, rate, "value");
            add_share(table, rate, "peers");
            add_share(table, rate, "history");
            add_number(table, rate, "watts");
            add_number(table, rate, "mhz");
            add_number(table, rate, "celsius");
            add_throttles(table, rate);
        }
    }
    table_print(table, terminal);
    terminal_end_line(terminal);
}

static void print_node(const json_t *node, Terminal *terminal)
{
    Table *table = NULL;
    for (size_t i = 0; i < json_array_size(node); i++) {
        const json_t *group = json_array_get(node, i);
        if (json_get_int(group, "devices") == 1)
            continue;
        if (!table)
            table = table_new(
                (const char *[]){"NODE", "TEST", ">SLOWEST", "ON", ">MEDIAN", ">SPREAD", NULL});
        table_add(table, STYLE_PLAIN, "%d x %s", (int)json_get_int(group, "devices"),
                  json_get_text(group, "model"));
        add_name(table, group);
        add_rate(table, group, "slowest");
        table_add(table, STYLE_PLAIN, "%s", json_get_text(group, "slowest_device"));
        add_rate(table, group, "median");
        table_add(table, STYLE_PLAIN, "%.1f%%", 100 * json_get_real(group, "spread"));
    }
    if (table) {
        table_print(table, terminal);
        terminal_end_line(terminal);
    }
}

static void print_search(const json_t *search, Terminal *terminal)
{
    const json_t *leader = json_object_get(search, "burst");
    Matmul matmul = matmul_from_json(leader);
    int shapes = (int)json_get_int(search, "shapes"),
        unsupported = (int)json_get_int(search, "unsupported");
    terminal_add(terminal, STYLE_PLAIN, "The search on %s device %s tried %d %s shape%s in %.1f s",
                 json_get_text(search, "platform"), json_get_text(search, "device"), shapes,
                 PRECISION_NAMES[matmul.precision], shapes == 1 ? "" : "s",
                 json_get_real(search, "seconds"));
    if (unsupported)
        terminal_add(terminal, STYLE_PLAIN, "; %d more could not run", unsupported);
    if (!json_get_bool(search, "finished")) {
        g_autofree char *shape = matmul_shape_name(&matmul);
        g_autofree char *rate = health_format_rate(json_get_real(leader, "value"), "FLOP/s");
        terminal_add(terminal, STYLE_PLAIN, ". It was cut short; %s led with a burst of %s", shape,
                     rate);
    }
    terminal_add(terminal, STYLE_PLAIN, ".");
    terminal_end_line(terminal);
}

static void print_lines(const json_t *lines, Style style, const char *margin, Terminal *terminal)
{
    for (size_t i = 0; i < json_array_size(lines); i++) {
        terminal_add(terminal, style, "%s%s", margin, json_string_value(json_array_get(lines, i)));
        terminal_end_line(terminal);
    }
}

static void print_device(const json_t *device, Terminal *terminal)
{
    const char *state = json_get_text(device, "state"), *reason = json_get_text(device, "reason");
    g_autofree char *word = g_ascii_strup(state, -1);
    Style style = !reason                           ? STYLE_GOOD
                  : g_str_equal(state, "unchecked") ? STYLE_DOUBTFUL
                                                    : STYLE_BAD;
    terminal_add(terminal, style, "%s", word);
    terminal_add(terminal, STYLE_PLAIN, " %s device %s (%s)%s%s", json_get_text(device, "platform"),
                 json_get_text(device, "id"), json_get_text(device, "uuid"), reason ? ": " : "",
                 reason ? reason : "");
    terminal_end_line(terminal);
    print_lines(json_object_get(device, "notes"), STYLE_PLAIN, "  ", terminal);
    if (reason && json_get_text(device, "log")) {
        terminal_add(terminal, STYLE_DIM, "  log: %s", json_get_text(device, "log"));
        terminal_end_line(terminal);
    }
}

void health_print(const json_t *report, Terminal *terminal)
{
    const json_t *devices = json_object_get(report, "devices");
    const json_t *searches = json_object_get(report, "searches");
    if (json_array_size(json_object_get(report, "node")))
        print_rates(devices, terminal);
    print_node(json_object_get(report, "node"), terminal);
    for (size_t i = 0; i < json_array_size(searches); i++)
        print_search(json_array_get(searches, i), terminal);
    bool are_all_simulated = json_array_size(devices);
    for (size_t i = 0; i < json_array_size(devices); i++) {
        print_device(json_array_get(devices, i), terminal);
        are_all_simulated &= json_get_bool(json_array_get(devices, i), "simulated");
    }
    print_lines(json_object_get(report, "notes"), STYLE_PLAIN, "", terminal);
    print_lines(json_object_get(report, "problems"), STYLE_BAD, "", terminal);
    if (are_all_simulated) {
        terminal_add(terminal, STYLE_PLAIN,
                     "No GPU was used: these devices are simulated. Add -p cuda or -p hip.");
        terminal_end_line(terminal);
    }
    terminal_add(terminal, STYLE_BOLD,
                 "%d healthy, %d quarantined, %d unchecked at level %s in %.2f s",
                 health_count(report, "healthy"), health_count(report, "quarantined"),
                 health_count(report, "unchecked"), json_get_text(report, "level"),
                 json_get_real(report, "seconds"));
    terminal_end_line(terminal);
}

int health_count(const json_t *report, const char *state)
{
    const json_t *devices = json_object_get(report, "devices");
    int count = 0;
    for (size_t i = 0; i < json_array_size(devices); i++)
        count += g_str_equal(json_get_text(json_array_get(devices, i), "state"), state);
    return count;
}
