#include "runner/format/binder.h"

#include "base/text.h"

#include <string.h>

enum { MAX_PARAMETER_BYTES = 1 << 16 };

/* cudaStreamPerThread and hipStreamPerThread. Unlike a stream that is created, it is valid in any
 * process and any copy of the runtime. */
static const uint64_t PER_THREAD_STREAM = 2;

/* The kind and size that <cordon/signature.h> writes for each dtype. */
static const char *const ELEMENT_CODES[DTYPE_COUNT + 1] = {
    [DTYPE_F64] = "f8",    [DTYPE_F32] = "f4",    [DTYPE_F16] = "h2",  [DTYPE_BF16] = "B2",
    [DTYPE_F8E4M3] = "41", [DTYPE_F8E5M2] = "51", [DTYPE_I8] = "i1",   [DTYPE_I16] = "i2",
    [DTYPE_I32] = "i4",    [DTYPE_I64] = "i8",    [DTYPE_U8] = "u1",   [DTYPE_U16] = "u2",
    [DTYPE_U32] = "u4",    [DTYPE_U64] = "u8",    [DTYPE_BOOL] = "b1",
};

char type_kind(const json_t *type)
{
    const char *kind = json_get_text(type, "kind");
    return (char)(kind && *kind ? *kind : '?');
}

int type_dtype(const json_t *type)
{
    int64_t size = CLAMP(json_get_int(type, "size"), 0, 9);
    return text_index(ELEMENT_CODES, (char[]){type_kind(type), (char)('0' + size), '\0'});
}

static bool is_pointer(const json_t *type)
{
    return (type_kind(type) == 'p' || type_kind(type) == 'c') &&
           json_get_int(type, "size") == sizeof(uint64_t);
}

static void append_path(GString *path, const Slot *slot)
{
    if (!slot->parent)
        return;
    append_path(path, slot->parent);
    if (slot->argument->field)
        g_string_append_printf(path, "%s%s", path->len ? "." : "", slot->argument->field);
    else
        g_string_append_printf(path, "[%u]", slot->index);
}

static char *describe_slot(const Binder *binder, const Slot *slot)
{
    g_autoptr(GString) path = g_string_new(NULL);
    append_path(path, slot);
    return g_strdup_printf("%s%sargument %u", path->str, path->len ? " in " : "",
                           binder->parameter + 1);
}

bool binder_fail(const Binder *binder, const Slot *slot, const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *text = g_strdup_vprintf(format, values);
    va_end(values);
    g_autofree char *what = describe_slot(binder, slot);
    const char *where = binder->launch->where;
    return result_set(binder->result, OUTCOME_TASK_ERROR, "%.*s:%d: %s of %s: %s",
                      (int)(strrchr(where, ':') - where), where, slot->argument->line, what,
                      binder->launch->kernel, text);
}

/* Says what a type is, and what to write for it. */
static char *describe_need(const json_t *type)
{
    const char *name = json_get_text(type, "name");
    const json_t *target = json_object_get(type, "to");
    if (type_kind(type) == 'm' || type_kind(target) == 'm')
        return g_strdup("a tensor map; write one such as {tensor_map: x, box: [64, 64]}");
    if (type_kind(target) == 's')
        return g_strdup("a stream; write `stream` or nullptr");
    if (is_pointer(target))
        return g_strdup("an array of pointers; list its tensors, as in [x, y]");
    if (is_pointer(type))
        return g_strdup("a pointer; pass a tensor, or nullptr");
    if (type_kind(type) == 'a')
        return g_strdup("an array; list its elements, as in [1, 2]");
    if (type_kind(type) == 'x')
        return g_strdup_printf("the class %.200s; write {field: value, ...} for a struct or [x, y] "
                               "for a vector, or to run its constructor, use a `call`",
                               name);
    if (type_dtype(type) < 0)
        return g_strdup("a type that `args` cannot give; use a `call` that makes it");
    return name ? g_strdup_printf("the enum %.200s; name one of its values", name)
                : g_strdup_printf("%s; pass a number", dtype_info((DType)type_dtype(type))->name);
}

bool binder_refuse(const Binder *binder, const Slot *slot)
{
    static const char *const KINDS[] = {
        [ARGUMENT_NUMBER] = "a number", [ARGUMENT_TENSOR] = "a pointer",
        [ARGUMENT_NULL] = "a pointer",  [ARGUMENT_STREAM] = "a stream",
        [ARGUMENT_LIST] = "a list",     [ARGUMENT_CONSTANT] = "a C++ constant",
        [ARGUMENT_STRUCT] = "a struct", [ARGUMENT_TENSOR_MAP] = "a tensor map"};
    g_autofree char *need = describe_need(slot->type);
    return binder_fail(binder, slot, "it is %s, but the kernel takes %s",
                       KINDS[slot->argument->kind], need);
}

char *binder_bytes(const Binder *binder, const Slot *slot)
{
    return g_array_index(binder->bound->values, BoundValue, slot->value).bytes + slot->offset;
}

static guint add_value(BoundLaunch *bound, size_t size, char *name)
{
    BoundValue value = {g_aligned_alloc0(1, MAX(size, 1), ARGUMENT_ALIGNMENT), size, name};
    return g_array_append_val(bound->values, value)->len - 1;
}

static bool relocate(const Binder *binder, const Slot *slot, Relocation relocation)
{
    relocation.value = slot->value;
    relocation.offset = slot->offset;
    g_array_append_val(binder->bound->relocations, relocation);
    return true;
}

/* Makes a table in device memory for a pointer to point to, and returns the slot that it is. */
static Slot add_table(const Binder *binder, const Slot *pointer, size_t size)
{
    Slot table = *pointer;
    table.value = add_value(binder->bound, table.size = size, describe_slot(binder, pointer));
    table.offset = 0;
    relocate(binder, pointer, (Relocation){.table = table.value});
    return table;
}

/* A kernel may take a dtype that C lacks as an unsigned integer of the same size. */
static bool is_storage_for(DType element, DType dtype)
{
    size_t size = dtype_info(dtype)->size;
    bool is_foreign = dtype == DTYPE_BOOL || (dtype_info(dtype)->is_float && size <= 2);
    return is_foreign && element == (size == 1 ? DTYPE_U8 : DTYPE_U16);
}

/* What `void *` points to is unknown, and may be as aligned as the widest load needs. */
static size_t alignment_of(const json_t *target)
{
    enum { WIDEST_LOAD = 16 };
    int64_t stated = json_get_int(target, type_kind(target) == 'x' ? "align" : "size");
    return stated > 0 ? (size_t)stated : WIDEST_LOAD;
}

static bool bind_tensor(const Binder *binder, const Slot *slot, const json_t *target)
{
    const Tensor *tensor = case_tensor(binder->c, slot->argument->tensor);
    int element = type_dtype(target);
    /* An array of pointers may be room for the kernel to write its own into. */
    bool is_for_pointers = is_pointer(target) && tensor->role == ROLE_SCRATCH;
    if (element < 0 && type_kind(target) != 'x' && !is_for_pointers)
        return binder_refuse(binder, slot);
    /* Kernels read packed data in words of any size. */
    if (element < 0 || (tensor->is_packed ? !dtype_info((DType)element)->is_float
                                          : (DType)element == tensor->dtype ||
                                                is_storage_for((DType)element, tensor->dtype)))
        return relocate(binder, slot,
                        (Relocation){.argument = slot->argument,
                                     .may_write = type_kind(slot->type) == 'p',
                                     .alignment = alignment_of(target)});
    return binder_fail(
        binder, slot, "'%s' holds %s, but the kernel takes a pointer to %s; change its dtype",
        tensor->name, tensor->is_packed ? "4-bit integers" : dtype_info(tensor->dtype)->name,
        dtype_info((DType)element)->name);
}

/* A kernel can store through a tensor map that is const. */
static bool bind_tensor_map(const Binder *binder, const Slot *slot)
{
    return relocate(
        binder, slot,
        (Relocation){.argument = slot->argument, .may_write = true, .alignment = TENSOR_ALIGNMENT});
}

static bool bind_pointer(const Binder *binder, const Slot *slot)
{
    const json_t *target = json_object_get(slot->type, "to");
    ArgumentKind kind = slot->argument->kind;
    if (kind == ARGUMENT_NULL)
        return true;
    if (kind == ARGUMENT_TENSOR)
        return bind_tensor(binder, slot, target);
    if (kind == ARGUMENT_STREAM && type_kind(target) == 's')
        return memcpy(binder_bytes(binder, slot), &PER_THREAD_STREAM, sizeof(uint64_t));
    if (kind == ARGUMENT_TENSOR_MAP && strchr("mx", type_kind(target))) {
        Slot table = add_table(binder, slot, TENSOR_MAP_BYTES);
        return bind_tensor_map(binder, &table);
    }
    if (kind != ARGUMENT_LIST || !(is_pointer(target) || type_kind(target) == 'm'))
        return binder_refuse(binder, slot);
    const GArray *items = slot->argument->items;
    size_t size = is_pointer(target) ? sizeof(uint64_t) : TENSOR_MAP_BYTES;
    Slot table = add_table(binder, slot, items->len * size);
    for (guint i = 0; i < items->len; i++)
        if (!bind_part(binder, &table,
                       (Slot){arguments_at(items, i), target, .offset = i * size, .index = i}))
            return false;
    return true;
}

/* Gives the integer to the host function's entry point, which runs the class's constructor. */
static bool bind_constructed(const Binder *binder, const Slot *slot)
{
    g_autoptr(GString) fields = g_string_new(NULL);
    append_path(fields, slot);
    g_autofree char *path =
        g_strdup_printf("%u%s%s", binder->parameter, fields->len ? "." : "", fields->str);
    const json_t *numbers = json_object_get(binder->signature, "numbers");
    size_t position = (size_t)json_get_int(numbers, path);
    if (!json_object_get(numbers, path) || position >= json_object_size(numbers))
        return binder_refuse(binder, slot);
    const BoundLaunch *bound = binder->bound;
    char *all = g_array_index(bound->values, BoundValue, bound->parameter_count - 1).bytes;
    return number_store(slot->argument->number, DTYPE_I64, all + position * sizeof(int64_t)) ||
           binder_fail(binder, slot, "cordon constructs %.200s only from a whole number; give one",
                       json_get_text(slot->type, "name"));
}

static bool bind_slot(const Binder *binder, const Slot *slot)
{
    ArgumentKind given = slot->argument->kind;
    char kind = type_kind(slot->type);
    if (given == ARGUMENT_CONSTANT)
        return bind_constant(binder, slot);
    if (is_pointer(slot->type))
        return bind_pointer(binder, slot);
    if (given == ARGUMENT_NUMBER && type_dtype(slot->type) >= 0)
        return bind_number(binder, slot, slot->argument->number);
    if (given == ARGUMENT_NUMBER && json_get_int(slot->type, "from_integer"))
        return bind_constructed(binder, slot);
    /* Sources for NVRTC often declare a CUtensorMap of their own. */
    if (given == ARGUMENT_TENSOR_MAP && strchr("mx", kind) && slot->size == TENSOR_MAP_BYTES)
        return bind_tensor_map(binder, slot);
    if (given == ARGUMENT_STRUCT && kind == 'x')
        return bind_struct(binder, slot);
    if (given == ARGUMENT_LIST && kind == 'a')
        return bind_array(binder, slot);
    if (given == ARGUMENT_LIST && kind == 'x')
        return bind_vector(binder, slot);
    return binder_refuse(binder, slot);
}

bool bind_part(const Binder *binder, const Slot *parent, Slot part)
{
    part.size = (size_t)json_get_int(part.type, "size");
    part.parent = parent;
    part.value = parent->value;
    if (part.offset > parent->size || part.size > parent->size - part.offset)
        return binder_fail(binder, &part, "the compiler put it outside its struct; check `flags`");
    part.offset += parent->offset;
    return bind_slot(binder, &part);
}

static bool bind_parameter(const Binder *binder, const json_t *types)
{
    const Launch *launch = binder->launch;
    guint index = binder->parameter, count = (guint)json_array_size(types);
    Slot slot = {.type = json_array_get(types, index), .value = index};
    slot.size = g_array_index(binder->bound->values, BoundValue, index).size;
    if (index < launch->arguments->len) {
        slot.argument = arguments_at(launch->arguments, index);
        return bind_slot(binder, &slot);
    }
    const json_t *defaults = json_object_get(binder->signature, "defaults");
    const json_t *value =
        json_get_int(binder->signature, "declared") == count
            ? json_array_get(defaults, json_array_size(defaults) - (count - index))
            : NULL;
    return bind_default(binder, &slot, value) ||
           result_set(
               binder->result, OUTCOME_TASK_ERROR,
               "%s: %s takes %u arguments, but `args` has %u, and argument %u has no default "
               "that is a constant; list one for each",
               launch->where, launch->kernel, count, launch->arguments->len, index + 1);
}

static void value_clear(void *data)
{
    BoundValue *value = data;
    g_aligned_free(value->bytes);
    g_free(value->name);
}

bool bind_launch(const Launch *launch, const Case *c, const Image *image, BoundLaunch *bound,
                 Result *result)
{
    int kernel = text_index((const char *const *)image->kernels, launch->kernel);
    g_assert(kernel >= 0);
    Binder binder = {launch, c, json_array_get(image->types, (size_t)kernel), bound, 0, result};
    const json_t *types = json_object_get(binder.signature, "parameters");
    *bound = (BoundLaunch){image->symbols[kernel], (guint)json_array_size(types),
                           g_array_new(FALSE, FALSE, sizeof(BoundValue)),
                           g_array_new(FALSE, FALSE, sizeof(Relocation))};
    g_array_set_clear_func(bound->values, value_clear);
    if (bound->parameter_count < launch->arguments->len)
        return result_set(result, OUTCOME_TASK_ERROR,
                          "%s: %s takes %u arguments, but `args` has %u; list one for each",
                          launch->where, launch->kernel, bound->parameter_count,
                          launch->arguments->len);
    for (size_t i = 0, total = 0; i < bound->parameter_count; i++) {
        size_t size = (size_t)json_get_int(json_array_get(types, i), "size");
        if (size > MAX_PARAMETER_BYTES || (total += size) > MAX_PARAMETER_BYTES)
            return result_set(result, OUTCOME_TASK_ERROR,
                              "%s: the parameters of %s take more than 64 KiB; pass tensors",
                              launch->where, launch->kernel);
        add_value(bound, size, NULL);
    }
    size_t numbers = json_object_size(json_object_get(binder.signature, "numbers"));
    if (numbers)
        bound->parameter_count = add_value(bound, numbers * sizeof(int64_t), NULL) + 1;
    for (; binder.parameter < json_array_size(types); binder.parameter++)
        if (!bind_parameter(&binder, types))
            return false;
    return true;
}

void bound_launch_clear(BoundLaunch *bound)
{
    g_clear_pointer(&bound->values, g_array_unref);
    g_clear_pointer(&bound->relocations, g_array_unref);
}
