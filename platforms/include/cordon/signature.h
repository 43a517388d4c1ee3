/* Has the compiler write each kernel's parameter types into the image, as text that cordon finds
 * there without loading it: "cordon:signature:", the kernel's number, ":", three characters for
 * each parameter, and a NUL.
 *
 *   how it is passed   v value, p pointer, c pointer to const
 *   kind of element    f float, i signed, u unsigned, b bool, h half, B bfloat16, 4 e4m3, 5 e5m2,
 *                      x anything else
 *   size of element    1, 2, 4 or 8; 0 for kind x
 *
 * This is included after the user's sources, so every name is prefixed to escape their macros. */
#pragma once

struct __half;
struct __nv_bfloat16;
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

template <char CordonKind, int CordonSize> struct cordon_element_is {
    static constexpr char cordon_kind = CordonKind, cordon_size = '0' + CordonSize;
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

template <char CordonHow, class CordonType> struct cordon_passed : cordon_element<CordonType> {
    static constexpr char cordon_how = CordonHow;
};

template <class CordonType> struct cordon_parameter : cordon_passed<'v', CordonType> {
};
template <class CordonType> struct cordon_parameter<CordonType *> : cordon_passed<'p', CordonType> {
};
template <class CordonType>
struct cordon_parameter<const CordonType *> : cordon_passed<'c', CordonType> {
};
template <class CordonType>
struct cordon_parameter<volatile CordonType *> : cordon_passed<'p', CordonType> {
};
template <class CordonType>
struct cordon_parameter<const volatile CordonType *> : cordon_passed<'c', CordonType> {
};

template <int CordonTagSize, int CordonCount> struct cordon_signature {
    char cordon_tag[CordonTagSize];
    char cordon_codes[CordonCount + 1][3];
};

#ifndef CORDON_DEVICE_CODE
#define CORDON_DEVICE_CODE
#endif

template <int CordonTagSize, class CordonReturn, class... CordonTypes>
CORDON_DEVICE_CODE constexpr cordon_signature<CordonTagSize, sizeof...(CordonTypes)>
cordon_describe(const char (&cordon_tag)[CordonTagSize], CordonReturn (*)(CordonTypes...))
{
    cordon_signature<CordonTagSize, sizeof...(CordonTypes)> cordon_text = {
        {},
        {{cordon_parameter<CordonTypes>::cordon_how, cordon_parameter<CordonTypes>::cordon_kind,
          cordon_parameter<CordonTypes>::cordon_size}...}};
    for (int cordon_at = 0; cordon_at < CordonTagSize; cordon_at++)
        cordon_text.cordon_tag[cordon_at] = cordon_tag[cordon_at] ? cordon_tag[cordon_at] : ':';
    return cordon_text;
}

#define CORDON_SIGNATURE(index, ...)                                                               \
    cordon_describe("cordon:signature:" #index, static_cast<decltype(&__VA_ARGS__)>(nullptr))
