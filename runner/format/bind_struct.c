/* Binds the arguments that have parts: structs, vectors and arrays. */
#include "runner/format/binder.h"

#include "base/text.h"

#include <string.h>

static const char *const VECTOR_FIELDS[] = {"x", "y", "z", "w"};

/* Where a field lies in its struct. */
typedef struct {
    const char *name;
    size_t start, end, alignment;
} Extent;

static Extent extent_of(const char *name, const json_t *field)
{
    const json_t *type = json_object_get(field, "type");
    size_t start = (size_t)json_get_int(field, "at"), size = (size_t)json_get_int(type, "size");
    return (Extent){name, start, start + size, MAX((size_t)json_get_int(field, "align"), 1)};
}

static int by_start(const void *a, const void *b)
{
    size_t first = ((const Extent *)a)->start, second = ((const Extent *)b)->start;
    return (first > second) - (first < second);
}

static const Extent *find_overlap(const GArray *extents, Extent extent)
{
    for (guint i = 0; i < extents->len; i++) {
        const Extent *other = &g_array_index(extents, Extent, i);
        if (other->start < extent.end && extent.start < other->end)
            return other;
    }
    return NULL;
}

/* Returns the fields that share no byte with any in `given`, in the struct's order. */
static GArray *list_others(const json_t *type, const GArray *given)
{
    GArray *others = g_array_new(FALSE, FALSE, sizeof(Extent));
    const char *name;
    json_t *field;
    json_object_foreach (json_object_get(type, "fields"), name, field) {
        Extent extent = extent_of(name, field);
        if (!given || !find_overlap(given, extent))
            g_array_append_val(others, extent);
    }
    g_array_sort(others, by_start);
    return others;
}

static const char **names_of(const GArray *extents)
{
    const char **names = g_new0(const char *, extents->len + 1);
    for (guint i = 0; i < extents->len; i++)
        names[i] = g_array_index(extents, Extent, i).name;
    return names;
}

static bool refuse_unknown(const Binder *binder, const Slot *slot, const Argument *item)
{
    g_autoptr(GArray) all = list_others(slot->type, NULL);
    g_autofree const char **names = names_of(all);
    g_autofree char *remedy = *names ? text_suggest(names, item->field) : NULL;
    Slot at_item = *slot;
    Argument on_line = *slot->argument;
    on_line.line = item->line;
    at_item.argument = &on_line;
    return binder_fail(binder, &at_item, "%.200s has no field '%s' that can be set; %.1000s",
                       json_get_text(slot->type, "name"), item->field,
                       remedy ? remedy : "name a public one that is not a bit-field");
}

/* The sources' text may not show a field, for instance if a macro declares it. So the bytes between
 * the given fields must also be no more than the padding that their alignment calls for. A field
 * that cannot be set has no known offset, so it could lie in any of those bytes. */
static bool check_for_gaps(const Binder *binder, const Slot *slot, GArray *taken)
{
    const char *hidden =
        json_string_value(json_array_get(json_object_get(slot->type, "hidden"), 0));
    size_t alignment = MAX((size_t)json_get_int(slot->type, "align"), 1), end = 0;
    g_array_append_vals(taken, &(Extent){NULL, slot->size, slot->size, alignment}, 1);
    g_array_sort(taken, by_start);
    for (guint i = 0; i < taken->len; i++) {
        Extent extent = g_array_index(taken, Extent, i);
        if (extent.start > end && hidden)
            return binder_fail(binder, slot,
                               "'%.200s' of %.200s is private or a bit-field, so it cannot be set; "
                               "add `...: 0` to zero it, or `call` a host function that sets it",
                               hidden, json_get_text(slot->type, "name"));
        if (extent.start > end && extent.start - end >= extent.alignment)
            return binder_fail(binder, slot,
                               "no field is given for bytes %zu to %zu of %.200s; add those that "
                               "lie there, or add `...: 0` to zero them",
                               end, extent.start - 1, json_get_text(slot->type, "name"));
        end = MAX(end, extent.end);
    }
    return true;
}

/* A field that holds no data, such as a functor, need not be given. Nor need a union's others. */
static bool check_for_missing(const Binder *binder, const Slot *slot, const GArray *given)
{
    const json_t *fields = json_object_get(slot->type, "fields");
    g_autoptr(GArray) others = list_others(slot->type, given);
    g_autoptr(GString) missing = g_string_new(NULL);
    for (guint i = 0; i < others->len; i++) {
        const char *name = g_array_index(others, Extent, i).name;
        if (!json_get_int(json_object_get(json_object_get(fields, name), "type"), "empty"))
            g_string_append_printf(missing, "%s'%s'", missing->len ? ", " : "", name);
    }
    if (missing->len)
        return binder_fail(binder, slot,
                           "%.200s is missing %.1000s; give each field, or add `...: 0` to zero "
                           "the others",
                           json_get_text(slot->type, "name"), missing->str);
    g_autoptr(GArray) all = list_others(slot->type, NULL);
    return json_get_int(slot->type, "empty") || check_for_gaps(binder, slot, all);
}

static bool bind_field(const Binder *binder, const Slot *slot, const Argument *item,
                       const json_t *field, guint index)
{
    return bind_part(binder, slot,
                     (Slot){item, json_object_get(field, "type"),
                            .offset = (size_t)json_get_int(field, "at"), .index = index});
}

bool bind_struct(const Binder *binder, const Slot *slot)
{
    const json_t *fields = json_object_get(slot->type, "fields");
    g_autoptr(GArray) given = g_array_new(FALSE, FALSE, sizeof(Extent));
    for (guint i = 0; i < slot->argument->items->len; i++) {
        const Argument *item = arguments_at(slot->argument->items, i);
        const json_t *field = json_object_get(fields, item->field);
        if (!field)
            return refuse_unknown(binder, slot, item);
        Extent extent = extent_of(item->field, field);
        const Extent *other = find_overlap(given, extent);
        if (other)
            return binder_fail(binder, slot, "'%s' and '%s' share their bytes; give only one",
                               other->name, item->field);
        g_array_append_val(given, extent);
        if (!bind_field(binder, slot, item, field, i))
            return false;
    }
    return slot->argument->zeroes_rest || check_for_missing(binder, slot, given);
}

/* As in C, the elements that are left out are zero. */
bool bind_array(const Binder *binder, const Slot *slot)
{
    const GArray *items = slot->argument->items;
    const json_t *element = json_object_get(slot->type, "of");
    size_t size = MAX((size_t)json_get_int(element, "size"), 1);
    if (items->len > slot->size / size)
        return binder_fail(binder, slot, "it has %u elements, but the array holds %zu; remove some",
                           items->len, slot->size / size);
    for (guint i = 0; i < items->len; i++)
        if (!bind_part(binder, slot,
                       (Slot){arguments_at(items, i), element, .offset = i * size, .index = i}))
            return false;
    return true;
}

const json_t *type_vector_element(const json_t *type, guint index)
{
    return index < G_N_ELEMENTS(VECTOR_FIELDS)
               ? json_object_get(json_object_get(type, "fields"), VECTOR_FIELDS[index])
               : NULL;
}

/* Returns the type of the array that is all that a class such as std::array holds, or NULL. */
static const json_t *find_wrapped_array(const Slot *slot)
{
    const char *name;
    json_t *field;
    json_object_foreach (json_object_get(slot->type, "fields"), name, field) {
        const json_t *type = json_object_get(field, "type");
        if (*name == '_' && type_kind(type) == 'a' && extent_of(name, field).start == 0 &&
            extent_of(name, field).end == slot->size)
            return type;
    }
    return NULL;
}

/* A vector is a class that holds `x`, `y`, `z` and `w`, or the first of them, and nothing else. */
bool bind_vector(const Binder *binder, const Slot *slot)
{
    Slot array = *slot;
    if ((array.type = find_wrapped_array(slot)))
        return bind_array(binder, &array);
    const GArray *items = slot->argument->items;
    guint count = 0;
    size_t end = 0;
    for (const json_t *element; (element = type_vector_element(slot->type, count)) &&
                                extent_of(NULL, element).start == end;
         count++)
        end = extent_of(NULL, element).end;
    const char *name = json_get_text(slot->type, "name");
    /* Some versions of HIP pad a vector of three to four. */
    if (end != slot->size && !(count == 3 && name && strstr(name, "HIP_vector_type")))
        return binder_fail(binder, slot,
                           "it is a list, but %.200s is not a vector; give its fields by name, as "
                           "in {field: value}",
                           name);
    if (count != items->len)
        return binder_fail(binder, slot, "it has %u elements, but %.200s has %u; list one for each",
                           items->len, name, count);
    for (guint i = 0; i < count; i++)
        if (!bind_field(binder, slot, arguments_at(items, i), type_vector_element(slot->type, i),
                        i))
            return false;
    return true;
}
