#include "platforms/sim/ptx/instruction.h"

/* clang-format off */
const TypeInfo TYPES[] = {
    {"", 0}, {"pred", 1}, {"b1", 1}, {"b8", 8}, {"b16", 16}, {"b32", 32}, {"b64", 64},
    {"u4", 4}, {"u8", 8}, {"u16", 16}, {"u32", 32}, {"u64", 64},
    {"s4", 4}, {"s8", 8}, {"s16", 16}, {"s32", 32}, {"s64", 64},
    {"e4m3", 8}, {"e5m2", 8}, {"f16", 16}, {"bf16", 16}, {"tf32", 32}, {"f32", 32}, {"f64", 64},
    {"e4m3x2", 16, TYPE_E4M3}, {"e5m2x2", 16, TYPE_E5M2},
    {"f16x2", 32, TYPE_F16}, {"bf16x2", 32, TYPE_BF16},
};
/* clang-format on */
G_STATIC_ASSERT(G_N_ELEMENTS(TYPES) == TYPE_BF16X2 + 1);

Type type_named(const char *name)
{
    for (Type type = TYPE_PRED; type < G_N_ELEMENTS(TYPES); type++)
        if (g_str_equal(name, TYPES[type].name))
            return type;
    return TYPE_NONE;
}
