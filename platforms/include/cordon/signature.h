/* Has the compiler write each kernel's parameter types into the image, as text that cordon finds
 * there without loading it: "cordon:signature:", the kernel's number, ":", a JSON object and a NUL.
 * The object has a type for each of the "parameters", and what the kernel's prologue adds
 * (platforms/build/prologue.h). Every type has a "kind", and all but a pointer's target have a
 * "size".
 *
 *   f i u b     float, signed, unsigned or bool; an enum also has a "name"
 *   h B 4 5     half, bfloat16, e4m3 or e5m2
 *   p c         a pointer, or a pointer to const, "to" a type
 *   a           an array "of" a type
 *   x           a class, with its "name", "align", "empty", "trivial", "from_integer",
 *               "fields" and "hidden". Each field has a "type", its offset "at" and its "align".
 *               "hidden" names the private fields and bit-fields. As a pointer's target, any other
 *               type, whose "align" is 0 if it is incomplete
 *   m s         a tensor map; what a stream points to
 *   ?           anything else
 *
 * C++ cannot list a class's fields, so "fields" has those of the prologue's names that it accepts.
 * This is included after the user's sources, so every name is prefixed to escape their macros. */
#pragma once

#ifndef CORDON_DEVICE_CODE
#define CORDON_DEVICE_CODE
#endif
#define CORDON_CONSTEXPR CORDON_DEVICE_CODE constexpr

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;
struct CUtensorMap_st;
struct CUstream_st;
struct ihipStream_t;

/* Appends to a text. With no text, it only counts the characters. */
struct cordon_writer {
    char *cordon_text;
    int cordon_size;
    char cordon_last;

    CORDON_CONSTEXPR void cordon_put(char cordon_next)
    {
        if (cordon_text)
            cordon_text[cordon_size] = cordon_next;
        cordon_size++;
        cordon_last = cordon_next;
    }

    CORDON_CONSTEXPR void cordon_put(const char *cordon_more)
    {
        while (*cordon_more)
            cordon_put(*cordon_more++);
    }

    CORDON_CONSTEXPR void cordon_put(const char *cordon_before, long long cordon_number)
    {
        cordon_put(cordon_before);
        if (cordon_number < 0)
            cordon_put('-');
        long long cordon_unit = 1;
        while (cordon_number / cordon_unit / 10)
            cordon_unit *= 10;
        for (; cordon_unit; cordon_unit /= 10)
            cordon_put(char('0' + cordon_number / cordon_unit % 10 * (cordon_number < 0 ? -1 : 1)));
    }

    CORDON_CONSTEXPR void cordon_begin_item(const char *cordon_start)
    {
        if (cordon_last != '[' && cordon_last != '{' && cordon_last != ':')
            cordon_put(',');
        cordon_put(cordon_start);
    }

    CORDON_CONSTEXPR void cordon_begin_type(char cordon_kind, long long cordon_bytes)
    {
        cordon_begin_item("{\"kind\":\"");
        cordon_put(cordon_kind);
        cordon_put("\",\"size\":", cordon_bytes);
    }

    /* The compiler's name for this function ends with "CordonType = NAME]". */
    template <class CordonType> CORDON_CONSTEXPR void cordon_put_name()
    {
        const char *cordon_at = __PRETTY_FUNCTION__;
        while (*cordon_at && *cordon_at++ != '=')
            continue;
        cordon_put(",\"name\":\"");
        while (*cordon_at && *++cordon_at && cordon_at[1])
            cordon_put(*cordon_at < ' ' || *cordon_at == '"' || *cordon_at == '\\' ? '?'
                                                                                   : *cordon_at);
        cordon_put('"');
    }
};

/* A list of numbers: of the names to try as fields, or of a host function's makers. */
template <int... CordonIndices> struct cordon_names {
};

/* Stands for a type without its qualifiers, for overloading. */
template <class CordonType> struct cordon_tag {
    typedef cordon_tag cordon_bare;
};

#define CORDON_STRIP(qualified, bare)                                                              \
    template <class CordonType> struct cordon_tag<qualified> : cordon_tag<bare> {                  \
    }

CORDON_STRIP(const CordonType, CordonType);
CORDON_STRIP(volatile CordonType, CordonType);
CORDON_STRIP(const volatile CordonType, CordonType);
CORDON_STRIP(CordonType &, CordonType);
CORDON_STRIP(CordonType *__restrict__, CordonType *);

#define CORDON_BARE(...) typename cordon_tag<__VA_ARGS__>::cordon_bare()

template <char CordonKind, int CordonSize> struct cordon_element_is {
    static constexpr char cordon_kind = CordonKind;
    static constexpr int cordon_size = CordonSize;
};

template <class CordonType, bool = __is_enum(CordonType)>
struct cordon_element : cordon_element_is<'x', 0> {
};

template <class CordonType>
struct cordon_element<CordonType, true> : cordon_element<__underlying_type(CordonType)> {
};

#define CORDON_ELEMENT(type, kind, size)                                                           \
    template <> struct cordon_element<type, false> : cordon_element_is<kind, size> {               \
    }

CORDON_ELEMENT(double, 'f', 8);
CORDON_ELEMENT(float, 'f', 4);
CORDON_ELEMENT(__half, 'h', 2);
CORDON_ELEMENT(__nv_bfloat16, 'B', 2);
CORDON_ELEMENT(__nv_fp8_e4m3, '4', 1);
CORDON_ELEMENT(__nv_fp8_e5m2, '5', 1);
#ifdef __HIP__
struct hip_bfloat16;
struct __hip_bfloat16;
struct __hip_fp8_e4m3;
struct __hip_fp8_e5m2;
CORDON_ELEMENT(_Float16, 'h', 2);
CORDON_ELEMENT(hip_bfloat16, 'B', 2);
CORDON_ELEMENT(__hip_bfloat16, 'B', 2);
CORDON_ELEMENT(__hip_fp8_e4m3, '4', 1);
CORDON_ELEMENT(__hip_fp8_e5m2, '5', 1);
#endif
CORDON_ELEMENT(bool, 'b', 1);
CORDON_ELEMENT(char, 'i', 1);
CORDON_ELEMENT(signed char, 'i', 1);
CORDON_ELEMENT(short, 'i', 2);
CORDON_ELEMENT(int, 'i', 4);
CORDON_ELEMENT(long, 'i', 8);
CORDON_ELEMENT(long long, 'i', 8);
CORDON_ELEMENT(unsigned char, 'u', 1);
CORDON_ELEMENT(unsigned short, 'u', 2);
CORDON_ELEMENT(unsigned int, 'u', 4);
CORDON_ELEMENT(unsigned long, 'u', 8);
CORDON_ELEMENT(unsigned long long, 'u', 8);
CORDON_ELEMENT(CUtensorMap_st, 'm', 128);
CORDON_ELEMENT(CUstream_st, 's', 0);
CORDON_ELEMENT(ihipStream_t, 's', 0);

template <class CordonType> struct cordon_pointer_kind : cordon_element_is<'p', 8> {
};
template <class CordonType>
struct cordon_pointer_kind<const CordonType> : cordon_element_is<'c', 8> {
};

template <class CordonType>
CORDON_CONSTEXPR auto cordon_alignment(CordonType *cordon_pointer)
    -> decltype(sizeof *cordon_pointer)
{
    return alignof(CordonType);
}

CORDON_CONSTEXPR int cordon_alignment(...)
{
    return 0;
}

/* The target of a pointer may be incomplete, so a class is not looked into. */
template <class CordonType>
CORDON_CONSTEXPR void cordon_put_target(cordon_writer &cordon_out, cordon_tag<CordonType>)
{
    cordon_out.cordon_begin_type(cordon_element<CordonType>::cordon_kind,
                                 cordon_element<CordonType>::cordon_size);
    cordon_out.cordon_put(",\"align\":", cordon_alignment((CordonType *)nullptr));
    cordon_out.cordon_put('}');
}

template <class CordonType>
CORDON_CONSTEXPR void cordon_put_target(cordon_writer &cordon_out, cordon_tag<CordonType *>)
{
    cordon_out.cordon_begin_type(cordon_pointer_kind<CordonType>::cordon_kind, sizeof(void *));
    cordon_out.cordon_put(",\"to\":");
    cordon_put_target(cordon_out, CORDON_BARE(CordonType));
    cordon_out.cordon_put('}');
}

/* A name that is a macro is never specialised, and so is no field. */
template <int CordonIndex> struct cordon_name {
    static CORDON_CONSTEXPR void cordon_try(cordon_writer &, const void *, const void *)
    {
    }
};

/* This is declared for data members alone, since there are no arrays of functions. */
template <class CordonType, class CordonClass>
CORDON_DEVICE_CODE void cordon_require_data(CordonType CordonClass::*, CordonType (*)[1] = nullptr);

#define CORDON_NAME(index, name)                                                                   \
    template <> struct cordon_name<index> : cordon_name<-1> {                                      \
        using cordon_name<-1>::cordon_try;                                                         \
        template <class CordonNames, class CordonClass>                                            \
        static CORDON_CONSTEXPR auto cordon_try(cordon_writer &cordon_out, CordonNames *,          \
                                                CordonClass *cordon_object)                        \
            -> decltype(cordon_require_data(&CordonClass::name))                                   \
        {                                                                                          \
            cordon_out.cordon_begin_item("\"" #name "\":");                                        \
            cordon_out.cordon_put("{\"at\":", CORDON_OFFSET(CordonClass, name));                   \
            cordon_out.cordon_put(",\"align\":", __alignof__(cordon_object->name));                \
            cordon_out.cordon_put(",\"type\":");                                                   \
            cordon_put_type(cordon_out, CordonNames(), CORDON_BARE(decltype(CordonClass::name)));  \
            cordon_out.cordon_put('}');                                                            \
        }                                                                                          \
    };

/* This is specialised for a name that the sources give to a private field or a bit-field. */
template <int CordonIndex> struct cordon_hidden {
    static CORDON_CONSTEXPR void cordon_try(cordon_writer &, const void *)
    {
    }
};

/* A name of the rival's is ambiguous here if the class has it too, even as a private one. A class
 * with both public and private fields never has standard layout. */
template <class CordonClass, class CordonRival,
          bool = __is_standard_layout(CordonClass) || __is_final(CordonClass) ||
                 __is_union(CordonClass)>
struct cordon_beside : CordonRival {
};

template <class CordonClass, class CordonRival>
struct cordon_beside<CordonClass, CordonRival, false> : CordonClass, CordonRival {
};

/* Defines a function that says whether an expression is valid for a class. */
#define CORDON_IS_VALID(function, expression)                                                      \
    template <class CordonClass>                                                                   \
    static CORDON_CONSTEXPR bool function(CordonClass *, decltype(expression) * = nullptr)         \
    {                                                                                              \
        return true;                                                                               \
    }                                                                                              \
    static CORDON_CONSTEXPR bool function(const void *)                                            \
    {                                                                                              \
        return false;                                                                              \
    }

/* A bit-field has a type but no address, and a private field shows neither. */
#define CORDON_HIDDEN(index, name)                                                                 \
    template <> struct cordon_hidden<index> {                                                      \
        struct cordon_rival {                                                                      \
            int name;                                                                              \
        };                                                                                         \
        CORDON_IS_VALID(cordon_has_address, &CordonClass::name)                                    \
        CORDON_IS_VALID(cordon_has_type, sizeof(decltype(CordonClass::name)))                      \
        template <class CordonClass>                                                               \
        static CORDON_CONSTEXPR void cordon_try(cordon_writer &cordon_out,                         \
                                                CordonClass *cordon_object)                        \
        {                                                                                          \
            if (!cordon_has_address(cordon_object) &&                                              \
                (cordon_has_type(cordon_object) ||                                                 \
                 !cordon_has_address((cordon_beside<CordonClass, cordon_rival> *)nullptr)))        \
                cordon_out.cordon_begin_item("\"" #name "\"");                                     \
        }                                                                                          \
    };

#ifdef __CUDACC_RTC__
#define CORDON_OFFSET(Class, name) ((long long)__INTADDR__(&((Class *)0)->name))
#else
#define CORDON_OFFSET(Class, name) __builtin_offsetof(Class, name)
#endif

/* Whether cordon would construct a class from an integer. Only host_function.h can. */
#ifndef CORDON_TAKES_INTEGER
#define CORDON_TAKES_INTEGER(Class) false
#endif

template <bool> struct cordon_is_class {
};

template <class CordonType, class CordonNames>
CORDON_CONSTEXPR void cordon_put_value(cordon_writer &cordon_out, CordonNames,
                                       cordon_is_class<false>)
{
    const char cordon_kind = cordon_element<CordonType>::cordon_kind;
    cordon_out.cordon_begin_type(cordon_kind == 'x' ? '?' : cordon_kind, sizeof(CordonType));
    if (__is_enum(CordonType))
        cordon_out.cordon_put_name<CordonType>();
}

template <class CordonType, int... CordonIndices>
CORDON_CONSTEXPR void cordon_put_value(cordon_writer &cordon_out, cordon_names<CordonIndices...>,
                                       cordon_is_class<true>)
{
    cordon_out.cordon_begin_type('x', sizeof(CordonType));
    cordon_out.cordon_put_name<CordonType>();
    cordon_out.cordon_put(",\"align\":", alignof(CordonType));
    cordon_out.cordon_put(",\"empty\":", __is_empty(CordonType));
    cordon_out.cordon_put(",\"trivial\":", __is_trivially_constructible(CordonType));
    cordon_out.cordon_put(",\"from_integer\":", CORDON_TAKES_INTEGER(CordonType));
    cordon_out.cordon_put(",\"hidden\":[");
    const char cordon_hidden_in_order[] = {
        (cordon_hidden<CordonIndices>::cordon_try(cordon_out, (CordonType *)nullptr), ' ')..., ']'};
    cordon_out.cordon_put(cordon_hidden_in_order[sizeof...(CordonIndices)]);
    cordon_out.cordon_put(",\"fields\":{");
    const char cordon_in_order[] = {
        (cordon_name<CordonIndices>::cordon_try(
             cordon_out, (cordon_names<CordonIndices...> *)nullptr, (CordonType *)nullptr),
         ' ')...,
        '}'};
    cordon_out.cordon_put(cordon_in_order[sizeof...(CordonIndices)]);
}

template <class CordonNames, class CordonType>
CORDON_CONSTEXPR void cordon_put_type(cordon_writer &cordon_out, CordonNames,
                                      cordon_tag<CordonType>)
{
    cordon_put_value<CordonType>(cordon_out, CordonNames(),
                                 cordon_is_class <
                                         (__is_class(CordonType) || __is_union(CordonType)) &&
                                     cordon_element<CordonType>::cordon_kind == 'x' > ());
    cordon_out.cordon_put('}');
}

template <class CordonNames, class CordonType>
CORDON_CONSTEXPR void cordon_put_type(cordon_writer &cordon_out, CordonNames,
                                      cordon_tag<CordonType *> cordon_pointer)
{
    cordon_put_target(cordon_out, cordon_pointer);
}

template <class CordonNames, class CordonType, decltype(sizeof 0) CordonCount>
CORDON_CONSTEXPR void cordon_put_type(cordon_writer &cordon_out, CordonNames,
                                      cordon_tag<CordonType[CordonCount]>)
{
    cordon_out.cordon_begin_type('a', sizeof(CordonType[CordonCount]));
    cordon_out.cordon_put(",\"of\":");
    cordon_put_type(cordon_out, CordonNames(), CORDON_BARE(CordonType));
    cordon_out.cordon_put('}');
}

/* A constant is written as its "type" and its "integer"; or as a "mantissa" and a binary
 * "exponent", which is CORDON_NOT_FINITE for an infinity or a NaN; or as null for a null pointer.
 */
enum { CORDON_NOT_FINITE = 9999 };

template <class CordonType>
CORDON_CONSTEXPR void cordon_put_constant(cordon_writer &cordon_out, CordonType cordon_value)
{
    cordon_out.cordon_begin_item("{\"type\":");
    cordon_put_type(cordon_out, cordon_names<>(), cordon_tag<CordonType>());
    cordon_out.cordon_put(",\"integer\":", static_cast<long long>(cordon_value));
    cordon_out.cordon_put('}');
}

CORDON_CONSTEXPR void cordon_put_constant(cordon_writer &cordon_out, double cordon_value)
{
    const double cordon_most = 1.7976931348623157e308, cordon_whole = 9007199254740992.0;
    int cordon_exponent = 0;
    if (cordon_value != cordon_value || cordon_value > cordon_most || cordon_value < -cordon_most) {
        cordon_exponent = CORDON_NOT_FINITE;
        cordon_value = cordon_value != cordon_value ? 0 : cordon_value > 0 ? 1 : -1;
    }
    for (; cordon_value > cordon_whole || cordon_value < -cordon_whole; cordon_exponent++)
        cordon_value /= 2;
    for (; cordon_value != double((long long)cordon_value); cordon_exponent--)
        cordon_value *= 2;
    cordon_out.cordon_begin_item("{");
    cordon_out.cordon_put("\"mantissa\":", (long long)cordon_value);
    cordon_out.cordon_put(",\"exponent\":", cordon_exponent);
    cordon_out.cordon_put('}');
}

CORDON_CONSTEXPR void cordon_put_constant(cordon_writer &cordon_out, float cordon_value)
{
    cordon_put_constant(cordon_out, double(cordon_value));
}

template <class CordonType>
CORDON_CONSTEXPR void cordon_put_constant(cordon_writer &cordon_out, CordonType *cordon_value)
{
    cordon_out.cordon_begin_item(cordon_value ? "{}" : "null");
}

CORDON_CONSTEXPR void cordon_put_constant(cordon_writer &cordon_out, decltype(nullptr))
{
    cordon_out.cordon_begin_item("null");
}

/* Evaluates an expression. The second line fails for one that is no number, enum or pointer. */
#define CORDON_CONSTANT(variable, ...)                                                             \
    constexpr auto variable = (__VA_ARGS__);                                                       \
    static_assert(!__is_class(decltype(variable)) && !__is_union(decltype(variable)), "");

/* A kernel's prologue specialises this. */
template <int CordonIndex> struct cordon_prologue {
    typedef cordon_names<> cordon_fields, cordon_makers;
    static CORDON_CONSTEXPR void cordon_put(cordon_writer &)
    {
    }
};

/* Returns the length of the text. */
template <int CordonIndex, class CordonReturn, class... CordonTypes>
CORDON_CONSTEXPR int cordon_write(char *cordon_text, CordonReturn (*)(CordonTypes...))
{
    cordon_writer cordon_out = {cordon_text, 0, 0};
    cordon_out.cordon_put("cordon:signature:", CordonIndex);
    cordon_out.cordon_put(":{\"parameters\":[");
    const char cordon_in_order[] = {
        (cordon_put_type(cordon_out, typename cordon_prologue<CordonIndex>::cordon_fields(),
                         CORDON_BARE(CordonTypes)),
         ' ')...,
        ']'};
    cordon_out.cordon_put(cordon_in_order[sizeof...(CordonTypes)]);
    cordon_prologue<CordonIndex>::cordon_put(cordon_out);
    cordon_out.cordon_put('}');
    return cordon_out.cordon_size;
}

template <int CordonIndex, class CordonFunction> struct cordon_signature {
    char cordon_text[cordon_write<CordonIndex>(nullptr, CordonFunction()) + 1];
};

template <int CordonIndex, class CordonFunction>
CORDON_CONSTEXPR cordon_signature<CordonIndex, CordonFunction> cordon_describe()
{
    cordon_signature<CordonIndex, CordonFunction> cordon_all = {};
    cordon_write<CordonIndex>(cordon_all.cordon_text, CordonFunction());
    return cordon_all;
}

#define CORDON_SIGNATURE(index, ...) cordon_describe<index, decltype(__VA_ARGS__)>()
