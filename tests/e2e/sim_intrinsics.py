"""Each intrinsic of the simulator as an expression over the operands of frame.cuh. A set maps an
expression to None if CUDA defines its result, or else to how far a device may be from it: the type,
units in the last place, and an absolute error. Those are the CUDA Programming Guide's figures, and
SLACK_ULPS is added for the host's own maths library."""

SLACK_ULPS = 2
ROUNDINGS = ["rn", "rz", "ru", "rd"]
WHOLES = {"int": "a", "uint": "ua", "ll": "la", "ull": "ula"}


def each(template, names):
    return dict.fromkeys(template.replace("@", name) for name in names.split())


def exact(text):
    return dict.fromkeys(
        line.strip() for line in text.replace("\n", ";").split(";") if line.strip()
    )


def integers():
    simd = "add sub addus addss subus subss cmpeq cmpne " + " ".join(
        name + sign for name in ("cmpgt", "cmplt", "min", "max", "absdiff") for sign in "us"
    )
    return (
        each("__@(a)", "popc clz ffs brev")
        | each("__@(la)", "popcll clzll ffsll brevll")
        | each("@(a, b)", "__mul24 __mulhi __hadd __rhadd min max")
        | each("@(ua, ub)", "__umul24 __umulhi __uhadd __urhadd umin umax min max")
        | each("@(la, lb)", "__mul64hi llmin llmax min max")
        | each("@(ula, ulb)", "__umul64hi ullmin ullmax")
        | each("__funnelshift_@(ua, ub, i % 70)", "l lc r rc")
        | each("__@(ua, ub, uc)", "usad byte_perm dp4a")
        | each("__v@4(ua, ub)", simd)
        | each("__v@2(ua, ub)", simd)
        | exact("""min(a, ub); max(ua, b); abs(lb); __sad(a, b, uc); __dp4a(a, b, (int)uc)
            __fns(ua, i % 32, (int)(i % 7) - 3)""")
        | each(
            "alignof(@) * 100 + sizeof(@)",
            " ".join(
                f"{name}{size}"
                for name in ("char", "ushort", "int", "ulong", "float", "double")
                for size in (1, 2, 3, 4)
            ),
        )
        | exact("__ldg(&ANSWER)")
        | each("(*slot = ula, __@(slot))", "ldca ldcg ldcs ldlu ldcv")
        | each("(__@(slot, ula), *slot)", "stwb stcg stcs stwt")
    )


def atomics():
    operands = {"int": "a b", "unsigned": "ua ub", "Bits": "ula ulb"}
    names = dict.fromkeys(operands, "Add Exch Min Max And Or Xor Add_block Max_system")
    names["int"] += " Sub"
    names["unsigned"] += " Sub Inc Dec"
    operands |= {"long long": "la lb", "float": "u (u*3)", "double": "d e"}
    names |= {"long long": "Min Max", "float": "Add Exch", "double": "Add"}
    for narrow in "__half", "__nv_bfloat16":
        operands[narrow], names[narrow] = f"{narrow}(u) {narrow}(unit(~i))", "Add"
    found = {}
    for kind, pair in operands.items():
        first, second = pair.split()
        found |= each(f"ATOMIC({kind}, {first}, atomic@(({kind} *)slot, {second}))", names[kind])
    return found | each(
        "ATOMIC(@, (@)la, atomicCAS((@ *)slot, (@)(la + i % 2), (@)lb))", "int unsigned Bits"
    )


def warps():
    found = {}
    for width in 32, 8:
        found |= each(f"__shfl@_sync(ALL, a, i / 32 % 40, {width})", "_up _down _xor")
        found |= exact(f"__shfl_sync(ALL, d, b, {width})")
    return (
        found
        | each("__shfl_xor_sync(ALL, @, 5)", "f la __half(f) __half2(f,g) __nv_bfloat16(f)")
        | each("__@_sync(ALL, la % 64 < i / 32)", "ballot any all uni")
        | each("__reduce_@_sync(ALL, a)", "add min max")
        | each("__reduce_@_sync(lane < 8 ? 0xff : ~0xff, ua)", "add min max and or xor")
        | each("__syncthreads_@(la % 8 < i / 128)", "count and or")
        | each("tile.@()", "thread_rank size meta_group_rank meta_group_size")
        | each("tile.@(a, i / 32 % 8)", "shfl shfl_up shfl_down shfl_xor")
        | each("tile.@(a % 3)", "any all ballot match_any")
        | each("cg::reduce(tile, a, cg::@<int>())", "plus less greater bit_and bit_or bit_xor")
        | each("cg::@_scan(tile, a)", "inclusive exclusive")
        | each("cg::this_grid().@()", "thread_rank size block_rank num_blocks")
        | each(
            "cg::labeled_partition(tile, ua % 3).@", "size() thread_rank() shfl(a,0) ballot(b&1)"
        )
        | exact("""__match_any_sync(ALL, a % 5); __activemask(); (__syncwarp(), warpSize)
            __match_all_sync(ALL, i / 48, &flag); (__match_all_sync(ALL, i / 48, &flag), flag)
            cg::this_thread_block().thread_rank(); cg::coalesced_threads().size()
            cg::binary_partition(tile, a & 1).thread_rank()""")
    )


def rounding():
    found = {}
    for r in ROUNDINGS:
        for letter, fused, (x, y, z) in ("f", "fmaf", "fgh"), ("d", "fma", "dec"):
            found |= each(f"__{letter}@_{r}({x}, {y})", "add sub mul div")
            found |= each(f"__{letter}@_{r}({x})", "rcp sqrt")
            found |= exact(f"__{fused}_{r}({x}, {y}, {z})")
        for name, operand in WHOLES.items():
            found |= exact(f"__float2{name}_{r}(f); __double2{name}_{r}(d)")
            found |= exact(f"__{name}2float_{r}({operand})")
        found |= exact(f"__double2float_{r}(d); __ll2double_{r}(la); __ull2double_{r}(ulb)")
    return found | exact("""__saturatef(f); __frsqrt_rn(f); __float_as_int(u); __float_as_uint(u)
        __int_as_float(b); __uint_as_float(ub); __double_as_longlong(u); __longlong_as_double(la)
        __double2hiint(u); __double2loint(u); __hiloint2double(a, b); __int2double_rn(a)""")


# name:float/double, in units in the last place.
UNARY = """exp:2/1 exp2:2/1 exp10:2/1 expm1:1/1 log:1/1 log2:1/1 log10:2/1 log1p:1/1 sin:2/2 cos:2/2
    tan:4/2 sinpi:1/2 cospi:1/2 asin:2/2 acos:2/2 atan:2/2 sinh:3/2 cosh:2/1 tanh:2/1 asinh:3/3
    acosh:4/3 atanh:3/2 erf:2/2 erfc:4/5 erfinv:2/5 erfcinv:4/6 erfcx:4/4 normcdf:5/5
    normcdfinv:5/8 tgamma:5/10 rsqrt:2/1 cbrt:1/1 rcbrt:1/1"""


def maths():
    found = {}
    for column, (kind, suffix, (x, y, z)) in enumerate([("f32", "f", "fgh"), ("f64", "", "dec")]):
        calls = {f"{entry.split(':')[0]}@({x})": entry.split(":")[1] for entry in UNARY.split()}
        calls |= {
            f"pow@({x}, {y})": "4/2",
            f"atan2@({x}, {y})": "3/2",
            f"lgamma@(fabs({x}))": "6/4",
        }
        calls |= {f"hypot@({x}, {y})": "3/2", f"rhypot@({x}, {y})": "2/1"}
        calls |= {f"norm3d@({x}, {y}, u)": "3/2", f"rnorm3d@({x}, {y}, u)": "2/1"}
        calls |= {f"norm4d@({x}, {y}, u, 1)": "3/2", f"rnorm4d@({x}, {y}, u, 1)": "2/1"}
        for call, ulps in calls.items():
            found[call.replace("@", suffix)] = (kind, int(ulps.split("/")[column]), 0)
        found |= each(f"@({x})", "sqrt floor ceil trunc rint round nearbyint fabs abs logb")
        found |= each(f"@({x}, {y})", "fmod remainder fdim nextafter")
        found |= each(f"@({x}, {y}) + 0", "fmin fmax min max")
        found |= exact(f"fma({x}, {y}, {z}); copysign({x}, u); ldexp({x}, b % 99); {x} / {y}")
    return found | {
        "__expf(u * 8)": ("f32", 11, 0),
        "__exp10f(u * 3)": ("f32", 10, 0),
        "__logf(u / 2 + 1)": ("f32", 0, 2**-21.41),
        "__log2f(u / 2 + 1)": ("f32", 0, 2**-22),
        "__log10f(u / 2 + 1)": ("f32", 0, 2**-24),
        "__sinf(u * 3)": ("f32", 0, 2**-21.41),
        "__cosf(u * 3)": ("f32", 0, 2**-21.19),
        "__tanf(u)": ("f32", 0, 2**-19),
        "__tanhf(u)": ("f32", 0, 2**-11),
        "__powf(u + 2, 1.5f)": ("f32", 8, 0),
        "__fdividef(u, unit(~i))": ("f32", 2, 0),
        "fdividef(u, unit(~i))": ("f32", 2, 0),
    }


NARROW = [("half", "__half", "f16"), ("bfloat16", "__nv_bfloat16", "bf16")]


def conversions():
    """Over all 65,536 values, and the floats at and beside the midpoint above each."""
    found = {}
    for name, narrow, _ in NARROW:
        value = f"as<{narrow}>(i)"
        above = f"__{name}2float(as<{narrow}>(i + 1))"
        midpoint = f"(float)(((double)__{name}2float({value}) + {above}) / 2)"
        found |= exact(f"__{name}2float({value}); __double2{name}(d); __float2{name}(f)")
        for r in ROUNDINGS:
            found |= exact(f"__float2{name}_{r}(__{name}2float({value})); __float2{name}_{r}(f)")
            found |= exact(f"__float2{name}_{r}({midpoint})")
            found |= each(f"__{name}2@_{r}({value})", "short ushort int uint ll ull")
        found |= each(f"__float2{name}_rn(nextafterf({midpoint}, @INFINITY))", "+ -")
        found |= each(f"__nv_fp8_@({value}).__x", "e4m3 e5m2")
    for kind in "e4m3", "e5m2":
        constant = f"__NV_{kind.upper()}"
        found |= each(f"(@)as<__nv_fp8_{kind}>(i)", "float __half int")
        found |= each(f"__nv_cvt_float_to_fp8(f, __NV_@, {constant})", "NOSAT SATFINITE")
        found |= exact(f"""__nv_cvt_double_to_fp8(d, __NV_SATFINITE, {constant})
            __nv_fp8x2_{kind}(make_float2(f, g)).__x; (float2)as<__nv_fp8x2_{kind}>(i)
            __nv_fp8x4_{kind}(make_float4(f, g, h, u)).__x
            __half2(__nv_cvt_fp8x2_to_halfraw2(i, {constant}))""")
    return found


def narrow_arithmetic():
    found = {}
    tests = "eq ne lt le gt ge equ neu ltu leu gtu geu"
    for name, narrow, kind in NARROW:
        x, y, z = (f"{narrow}({operand})" for operand in "fgh")
        p, q = f"{narrow}2({x}, {z})", f"{narrow}2({y}, {x})"
        binary = "add sub mul add_rn add_sat sub_sat mul_sat max min max_nan min_nan"
        found |= each(f"__h@({x}, {y})", f"{binary} {tests}")
        found |= each(f"__h@({p}, {q})", "add2 sub2 mul2 mul2_sat max2 min2 eq2 ltu2 bge2 bne2")
        found |= each(f"__hfma@({x}, {y}, {z})", "_sat _relu")
        found |= each(f"{x} @ {y}", "+ - * < ==")
        found |= each(f"__h@({x})", "neg abs isnan isinf")
        found |= each(f"h@({x})", "floor ceil trunc rint")
        found |= each(f"__@({p})", f"low2float high2float lowhigh2highlow {name}22float2 hneg2")
        found |= each(f"__@2{name}2({p}, {q})", "lows highs")
        found |= exact(f"__hfma({x}, {y}, {z}); __hfma2({p}, {q}, {p}); __floats2{name}2_rn(f, g)")
        for r in ROUNDINGS:
            found |= exact(";".join(f"__{w}2{name}_{r}({v} >> i % 32)" for w, v in WHOLES.items()))
        for function in "sqrt", "rsqrt", "rcp", "exp", "exp2", "exp10", "log", "log2", "log10":
            found[f"h{function}({x})"] = (kind, 1, 0)
        for function in "sin", "cos", "tanh":
            found[f"h{function}({narrow}(u * 3))"] = (kind, 1, 0)
        found[f"__hdiv({x}, {y})"] = (kind, 1, 0)
    return found


# name: (operands for each expression, the expressions)
SETS = {
    function.__name__: (65536 if function is conversions else 2048, function())
    for function in (integers, atomics, warps, rounding, maths, conversions, narrow_arithmetic)
}
