/* Binds the values that are numbers: those of the manifest, and the constants and default arguments
 * that the compiler has evaluated. */
#include "runner/format/binder.h"

#include <math.h>
#include <string.h>

/* CORDON_NOT_FINITE of <cordon/signature.h>. */
enum { NOT_FINITE = 9999 };

/* Only a constant can be an infinity or a NaN. The element may be unaligned, in a packed struct. */
static bool store(Number number, DType dtype, void *element)
{
    bool is_finite = isfinite(number_real(number));
    uint64_t aligned = 0;
    return (is_finite || dtype_info(dtype)->is_float) &&
           (number_store(number, dtype, &aligned) || !is_finite) &&
           memcpy(element, &aligned, dtype_info(dtype)->size);
}

bool bind_number(const Binder *binder, const Slot *slot, Number number)
{
    DType dtype = (DType)type_dtype(slot->type);
    return store(number, dtype, binder_bytes(binder, slot)) ||
           binder_fail(binder, slot,
                       "the kernel takes %s, which cannot hold %.17g; change one of them",
                       dtype_info(dtype)->name, number_real(number));
}

/* The "integer" of any other type, such as long double, has been rounded. */
static bool is_number(const json_t *constant)
{
    return strchr("iub", type_kind(json_object_get(constant, "type"))) ||
           json_object_get(constant, "mantissa");
}

/* An unsigned constant of 2^63 or more has come as a negative integer. */
static bool has_wrapped(const json_t *constant)
{
    return json_get_int(constant, "integer") < 0 &&
           type_kind(json_object_get(constant, "type")) == 'u';
}

static Number number_of(const json_t *constant)
{
    int64_t integer = json_get_int(constant, "integer");
    int64_t exponent = CLAMP(json_get_int(constant, "exponent"), -NOT_FINITE, NOT_FINITE);
    double mantissa = (double)json_get_int(constant, "mantissa");
    if (has_wrapped(constant))
        return (Number){.is_real = true, .real = (double)(uint64_t)integer};
    if (json_object_get(constant, "integer"))
        return (Number){.integer = integer};
    bool is_nan = exponent == NOT_FINITE && mantissa == 0;
    return (Number){.is_real = true, .real = is_nan ? NAN : ldexp(mantissa, (int)exponent)};
}

static bool copy_integer(const json_t *constant, size_t size, void *element)
{
    int64_t integer = json_get_int(constant, "integer");
    return memcpy(element, &integer, size);
}

bool bind_constant(const Binder *binder, const Slot *slot)
{
    const char *name = slot->argument->constant;
    const json_t *constant = json_object_get(json_object_get(binder->signature, "constants"), name);
    const char *remedy = json_get_text(constant, "remedy");
    if (remedy)
        return binder_fail(binder, slot,
                           "'%s' is no tensor, no parameter and no constant of the sources; %s",
                           name, remedy);
    if (type_dtype(slot->type) < 0)
        return binder_refuse(binder, slot);
    if (!is_number(constant))
        return binder_fail(binder, slot,
                           "'%s' is no integer, float, double or enum; name one that is", name);
    const char *wanted = json_get_text(slot->type, "name");
    const char *given = json_get_text(json_object_get(constant, "type"), "name");
    if (wanted && given && !g_str_equal(wanted, given))
        return binder_fail(binder, slot,
                           "'%s' is a value of %.200s, but the kernel takes the enum %.200s; name "
                           "one of its values",
                           name, given, wanted);
    if (has_wrapped(constant) && type_dtype(slot->type) == DTYPE_U64)
        return copy_integer(constant, slot->size, binder_bytes(binder, slot));
    return bind_number(binder, slot, number_of(constant));
}

/* C++ converts a default to its parameter's type, so `unsigned mask = -1` wraps around. */
static bool store_default(const json_t *value, const json_t *type, void *element)
{
    int dtype = type_dtype(type);
    bool is_integer = json_object_get(value, "integer");
    if (strchr("pc", type_kind(type)))
        return json_is_null(value) || (is_integer && !json_get_int(value, "integer"));
    if (dtype < 0 || !is_number(value))
        return false;
    if (is_integer && strchr("iu", type_kind(type)))
        return copy_integer(value, dtype_info((DType)dtype)->size, element);
    return store(number_of(value), (DType)dtype, element);
}

bool bind_default(const Binder *binder, const Slot *slot, const json_t *value)
{
    if (!json_is_array(value))
        return store_default(value, slot->type, binder_bytes(binder, slot));
    guint count = (guint)json_array_size(value);
    /* Empty braces give zeros, unless a constructor runs. */
    if (!count)
        return type_kind(slot->type) != 'x' || json_get_int(slot->type, "trivial");
    size_t covered = 0;
    for (guint i = 0; i < count; i++) {
        const json_t *element = type_vector_element(slot->type, i);
        const json_t *type = json_object_get(element, "type");
        size_t size = (size_t)json_get_int(type, "size");
        if ((size_t)json_get_int(element, "at") != covered || size > slot->size - covered ||
            !store_default(json_array_get(value, i), type, binder_bytes(binder, slot) + covered))
            return false;
        covered += size;
    }
    return covered == slot->size;
}
