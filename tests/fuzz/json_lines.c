/* Nearly every change of bytes makes JSON invalid, and tests Jansson alone. So libFuzzer is given
 * this for journals and requests, which mostly changes one value of one line. */
#include "base/json.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

/* Weak, since a build that only replays has none and needs none. */
__attribute__((weak)) size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t most);
__attribute__((visibility("default"))) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size,
                                                                      size_t most, unsigned seed);

static const char ODD_NUMBERS[] =
    "[-1, 0, 1, 2, 3, 128, 1000000, 2147483647, 4294967295, 9223372036854775807,"
    " -9223372036854775808, 0.5, 1e308, -1e308]";
static const char ODD_TEXTS[] =
    "[\"\", \"0\", \"0,1\", \"::a\\u001b[0m\\uffff</script>\\n\\r%s\", \"pass\", \"fail\", "
    "\"flaky\","
    " \"pinned\", \"skip\", \"not_run\", \"none\", \"timeout\", \"device_error\", \"interrupted\"]";
static const char ODD_TYPES[] = "[null, true, false, 0, \"\", [], {}, [1], [[]], [{}]]";

static size_t pick(GRand *random, size_t count)
{
    return count ? g_rand_int(random) % count : 0;
}

static json_t *new_value(GRand *random, const json_t *old)
{
    const char *own = json_is_number(old)   ? ODD_NUMBERS
                      : json_is_string(old) ? ODD_TEXTS
                                            : ODD_TYPES;
    g_autoptr(json_t) odd = json_loads(pick(random, 4) ? own : ODD_TYPES, 0, NULL);
    if (!json_is_string(old) || g_rand_boolean(random))
        return json_incref(json_array_get(odd, pick(random, json_array_size(odd))));
    char text[256] = {0};
    g_strlcpy(text, json_string_value(old), sizeof text);
    text[LLVMFuzzerMutate((uint8_t *)text, strlen(text), sizeof text - 1)] = '\0';
    return json_text(text);
}

/* Returns false for what has no members. */
static bool change_member(GRand *random, json_t *parent)
{
    size_t count = json_array_size(parent) + json_object_size(parent), at = pick(random, count);
    void *member = json_object_iter(parent);
    for (size_t i = 0; i < at; i++)
        member = json_object_iter_next(parent, member);
    json_t *old = member ? json_object_iter_value(member) : json_array_get(parent, at);
    if (!old || (pick(random, 4) && change_member(random, old)))
        return old;
    if (member)
        json_object_iter_set_new(parent, member, new_value(random, old));
    else
        json_array_set_new(parent, at, new_value(random, old));
    return true;
}

static size_t line_start(const GString *text, size_t at)
{
    while (at && text->str[at - 1] && text->str[at - 1] != '\n')
        at--;
    return at;
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t most, unsigned seed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(seed);
    g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);
    size_t start = line_start(text, pick(random, size)), way = pick(random, 16);
    size_t length = strcspn(text->str + start, "\n");
    g_autoptr(json_t) event = json_loadb(text->str + start, length, 0, NULL);
    if (way == 0 || !json_is_object(event))
        return LLVMFuzzerMutate(data, size, most);
    /* One way copies the line elsewhere, one removes it, and the rest change it. */
    if (way != 1)
        g_string_erase(text, (gssize)start, (gssize)MIN(length + 1, size - start));
    g_autoptr(json_t) name = json_incref(json_object_get(event, "event"));
    if (way > 2 && change_member(random, event) && name)
        json_object_set(event, "event", name);
    g_autoptr(GString) line = json_line(event);
    if (way != 2)
        g_string_insert(text, (gssize)(way == 1 ? line_start(text, pick(random, size)) : start),
                        line->str);
    memcpy(data, text->str, MIN(text->len, most));
    return MIN(text->len, most);
}
