/* The kernels are written in PTX so that they need only the driver, and no toolkit. */
#include "platforms/cuda/poison/kernels.h"

#include <assert.h>
#include <stddef.h>

static_assert(sizeof(Guarded) == 40 && offsetof(Guarded, pattern) == 32, "as in PROLOGUE");
static_assert(sizeof(Damage) == 64 && DAMAGE_SLOTS == 64, "as in check");
static_assert(POISON_WORD == 0x7fff7fff, "as in fill");

#define PROLOGUE                                                                                   \
    "  .reg .pred ended, is_after, yes;\n"                                                         \
    "  .reg .u32 block, size, lane, pattern, word, shift, want, got;\n"                            \
    "  .reg .u64 base, zone, bytes, serial, first, stride, index, count, offset, address, "        \
    "other;\n"                                                                                     \
    "  ld.param.u64 base, [tensor];\n"                                                             \
    "  ld.param.u64 zone, [tensor + 8];\n"                                                         \
    "  ld.param.u64 bytes, [tensor + 16];\n"                                                       \
    "  ld.param.u64 serial, [tensor + 24];\n"                                                      \
    "  ld.param.u32 pattern, [tensor + 32];\n"                                                     \
    "  mov.u32 size, %ntid.x;\n"                                                                   \
    "  mov.u32 block, %ctaid.x;\n"                                                                 \
    "  mov.u32 lane, %tid.x;\n"                                                                    \
    "  cvt.u64.u32 first, lane;\n"                                                                 \
    "  mad.wide.u32 first, block, size, first;\n"                                                  \
    "  mov.u32 block, %nctaid.x;\n"                                                                \
    "  mul.wide.u32 stride, block, size;\n"

/* Sets `address` to base + offset, and `want` to the byte of `word` that belongs there. */
#define BYTE_AT_OFFSET                                                                             \
    "  add.u64 address, base, offset;\n"                                                           \
    "  cvt.u32.u64 shift, offset;\n"                                                               \
    "  and.b32 shift, shift, 3;\n"                                                                 \
    "  shl.b32 shift, shift, 3;\n"                                                                 \
    "  bfe.u32 want, word, shift, 8;\n"

/* Begins a loop over the bytes of both zones. Its body ends with a branch to `next`. */
#define FOR_EACH_ZONE_BYTE                                                                         \
    "  mov.u32 word, pattern;\n"                                                                   \
    "  add.u64 count, zone, zone;\n"                                                               \
    "  sub.u64 index, first, stride;\n"                                                            \
    "next:\n"                                                                                      \
    "  add.u64 index, index, stride;\n"                                                            \
    "  setp.ge.u64 ended, index, count;\n"                                                         \
    "  @ended ret;\n"                                                                              \
    "  setp.ge.u64 is_after, index, zone;\n"                                                       \
    "  mov.u64 offset, index;\n"                                                                   \
    "  @is_after add.u64 offset, index, bytes;\n" BYTE_AT_OFFSET

/* clang-format off */
const char POISON_PTX[] =
    ".version 6.0\n"
    ".target sm_50\n"
    ".address_size 64\n"
    ".visible .entry fill(.param .align 8 .b8 tensor[40]) {\n"
    PROLOGUE
    /* The tensor is filled 16 bytes at a time, and then a thread takes each byte that is left. */
    "  mov.u32 word, 0x7fff7fff;\n"
    "  and.b64 count, bytes, -16;\n"
    "  add.u64 count, count, zone;\n"
    "  mad.lo.u64 offset, first, 16, zone;\n"
    "vector:\n"
    "  setp.ge.u64 ended, offset, count;\n"
    "  @ended bra rest;\n"
    "  add.u64 address, base, offset;\n"
    "  st.global.v4.u32 [address], {word, word, word, word};\n"
    "  mad.lo.u64 offset, stride, 16, offset;\n"
    "  bra vector;\n"
    "rest:\n"
    "  add.u64 offset, count, first;\n"
    "  add.u64 count, zone, bytes;\n"
    "  setp.lt.u64 yes, offset, count;\n"
    BYTE_AT_OFFSET
    "  @yes st.global.u8 [address], want;\n"
    FOR_EACH_ZONE_BYTE
    "  st.global.u8 [address], want;\n"
    "  bra next;\n"
    "}\n"
    ".visible .entry check(.param .align 8 .b8 tensor[40], .param .u64 table) {\n"
    PROLOGUE
    FOR_EACH_ZONE_BYTE
    "  ld.global.u8 got, [address];\n"
    "  setp.eq.u32 yes, got, want;\n"
    "  @yes bra next;\n"
    "  ld.param.u64 address, [table];\n"
    "  and.b64 other, serial, 63;\n"
    "  mad.lo.u64 address, other, 64, address;\n"
    "  atom.global.cas.b64 other, [address], 0, serial;\n"
    "  setp.ne.u64 yes, other, 0;\n"
    "  setp.ne.and.u64 yes, other, serial, yes;\n"
    "  @yes ret;\n"
    "  st.global.u64 [address + 8], zone;\n"
    "  st.global.u64 [address + 16], bytes;\n"
    "  ld.param.u32 got, [tensor + 36];\n"
    "  st.global.u32 [address + 24], got;\n"
    "  @is_after add.u64 address, address, 16;\n"
    "  add.u64 other, offset, 1;\n"
    "  red.global.max.u64 [address + 32], other;\n"
    "  not.b64 other, offset;\n"
    "  red.global.max.u64 [address + 40], other;\n"
    "  bra next;\n"
    "}\n";
/* clang-format on */
