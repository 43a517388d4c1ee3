"""The forms of each PTX instruction that the simulator runs, as expressions of inline PTX over the
operands of frame.cuh. The sets have the same meaning as those of sim_intrinsics.py."""

from itertools import product

INTEGERS = ["u16", "u32", "u64", "s16", "s32", "s64"]
WORDS = ["u32", "u64", "s32", "s64"]
BITS = ["b16", "b32", "b64"]
HALVES = ["f16", "f16x2", "bf16", "bf16x2"]
ROUNDINGS = ["rn", "rz", "rm", "rp"]


def halves(name):
    one = [f"as<unsigned short>({name}({x}))" for x in "fgh"]
    pairs = [f"as<unsigned>({name}2({name}({x}), {name}({y})))" for x, y in ("fh", "gf", "hg")]
    return (name, "h", one), (name + "2", "r", pairs)


# type: (the C++ type of a result, the constraint of its register, three operands)
TYPES = {"f32": ("float", "f", "fgh"), "f64": ("double", "d", "dec")}
TYPES["f16"], TYPES["f16x2"] = halves("__half")
TYPES["bf16"], TYPES["bf16x2"] = halves("__nv_bfloat16")
for sign in "bus":
    TYPES[sign + "32"] = ("unsigned", "r", ["ua", "ub", "uc"])
    TYPES[sign + "64"] = ("Bits", "l", ["ula", "ulb", "as<Bits>(c)"])
    short = [f"(short)({x} >> i % 2 * 16)" for x in ("ua", "ub", "uc")]
    TYPES[sign + "16"] = TYPES[sign + "8"] = ("unsigned short", "h", short)
TYPES["tf32"] = ("float", "r", [])
TYPES["e4m3x2"] = TYPES["e5m2x2"] = TYPES["b16"]


def ptx(text, result, *sources):
    """A source is a type, for the next of that type's operands, or `constraint:expression`."""
    given = [
        f'"{source[0]}"({source[2:]})'
        if source[1] == ":"
        else f'"{TYPES[source][1]}"({TYPES[source][2][at]})'
        for at, source in enumerate(sources)
    ]
    return f'TO_{TYPES[result][1]}({TYPES[result][0]}, "{text}", {", ".join(given)})'


def form(opcode, result, *sources):
    registers = ", ".join(f"%{at}" for at in range(len(sources) + 1))
    return ptx(f"{opcode} {registers}", result, *sources)


def alike(opcodes, types, count, *more):
    """Forms whose result and first `count` sources have one type."""
    return [
        form(f"{opcode}.{kind}", kind, *[kind] * count, *more)
        for opcode, kind in product(opcodes.split(), types)
    ]


def with_predicates(text, *sources):
    """`p` and `q` are results, and `c` is true in some lanes."""
    start = f".reg .pred p, q, c; setp.ne.u32 c, %{len(sources) + 1}, 0; mov.pred q, 0; "
    end = "; selp.u32 %0, 1, 0, p; @q add.u32 %0, %0, 2"
    return ptx(start + text + end, "u32", *sources, "r:i % 3")


def ptx_integers():
    amount, field = "r:i % 70", ["r:i % 72", "r:i / 8 % 80"]
    found = alike("add sub mul.lo mul.hi min max", INTEGERS, 2)
    found += alike("mad.lo mad.hi sad", INTEGERS, 3) + alike("abs neg", INTEGERS[3:], 1)
    found += alike("add.sat sub.sat min.relu max.relu", ["s32"], 2) + alike(
        "mad.hi.sat", ["s32"], 3
    )
    found += alike("mul24.lo mul24.hi", ["u32", "s32"], 2)
    found += alike("mad24.lo mad24.hi", ["u32", "s32"], 3)
    found += alike("and or xor", BITS, 2) + alike("not cnot", BITS, 1) + alike("brev", BITS[1:], 1)
    found += alike("shl", BITS, 1, amount) + alike("shr", BITS + INTEGERS, 1, amount)
    found += alike("shf.l.wrap shf.l.clamp shf.r.wrap shf.r.clamp", ["b32"], 2, amount)
    found += alike("szext.wrap szext.clamp", ["u32", "s32"], 1, amount)
    found += alike("bmsk.wrap bmsk.clamp", ["b32"], 0, *field)
    found += alike("bfe", WORDS, 1, *field) + alike("bfi", BITS[1:], 2, *field)
    found += alike("fns", ["b32"], 1, "r:i % 32", "r:i % 7 - 3")
    found += [alike("lop3", ["b32"], 3, f"n:{table}")[0] for table in (0xEA, 0x96, 0x1B)]
    for kind in INTEGERS:
        divisor = (
            f"{TYPES[kind][1]}:(decltype({TYPES[kind][2][1]}))({TYPES[kind][2][1]} >> i % 9 | 1)"
        )
        found += alike("div rem", [kind], 1, divisor)
    for kind, wide in ("u16", "u32"), ("s16", "s32"), ("u32", "u64"), ("s32", "s64"):
        found += [form(f"mul.wide.{kind}", wide, kind, kind)]
        found += [form(f"mad.wide.{kind}", wide, kind, kind, wide)]
    found += [form(f"{name}.{kind}", "u32", kind) for name in ("popc", "clz") for kind in BITS[1:]]
    found += [
        form(f"bfind{how}.{kind}", "u32", kind) for how in ("", ".shiftamt") for kind in WORDS
    ]
    for mode in "", ".f4e", ".b4e", ".rc8", ".ecl", ".ecr", ".rc16":
        found += [form(f"prmt.b32{mode}", *["b32"] * 4)]
    for name, left, right in product(["dp4a", "dp2a.lo", "dp2a.hi"], *[["u32", "s32"]] * 2):
        found += [form(f"{name}.{left}.{right}", *["b32"] * 4)]
    for kind in WORDS:
        for first, second in ("add.cc", "addc"), ("sub.cc", "subc"):
            text = f"{first}.@ %0, %1, %2; {second}.cc.@ %0, %0, %3; {second}.@ %0, %0, %1"
            found += [ptx(early(text.replace("@", kind), kind), *[kind] * 4)]
        for first, second in ("lo", "hi"), ("hi", "lo"):
            text = f"mad.{first}.cc.@ %0, %1, %2, %3; madc.{second}.cc.@ %0, %1, %2, %0; "
            text += "addc.@ %0, %0, 0"
            found += [ptx(early(text.replace("@", kind), kind), *[kind] * 4)]
    return dict.fromkeys(found)


def early(text, kind):
    """For text that writes its result before it has read its sources."""
    return f".reg .{kind} t; {text.replace('%0', 't')}; mov.{kind} %0, t"


def ptx_floats():
    found = []
    for mode, more in product(ROUNDINGS, ["", ".ftz", ".sat", ".ftz.sat"]):
        kinds = ["f32"] if more else ["f32", "f64"]
        found += alike(f"add.{mode}{more} sub.{mode}{more} mul.{mode}{more}", kinds, 2)
        found += alike(f"fma.{mode}{more} mad.{mode}{more}", kinds, 3)
        if "sat" not in more:
            found += alike(f"div.{mode}{more}", kinds, 2)
            found += alike(f"rcp.{mode}{more} sqrt.{mode}{more}", kinds, 1)
    every, f16 = ["f32", "f64", *HALVES], HALVES[:2]
    found += alike("add sub mul min max", every, 2) + alike("abs neg", every, 1)
    found += alike("add.rn mul.rn", HALVES, 2) + alike("fma.rn fma.rn.relu", HALVES, 3)
    found += alike("add.ftz add.sat sub.ftz sub.sat mul.ftz mul.sat", f16, 2)
    found += alike("fma.rn.ftz fma.rn.sat", f16, 3) + alike("copysign", every[:2], 2)
    found += alike("min.NaN max.NaN", ["f32", *HALVES], 2) + alike(
        "min.ftz max.ftz", ["f32", *f16], 2
    )
    found += alike("abs.ftz neg.ftz", ["f32", *f16], 1)
    for name, kind in product(
        ["finite", "infinite", "number", "notanumber", "normal", "subnormal"], every[:2]
    ):
        found += [with_predicates(f"testp.{name}.{kind} p, %1", kind)]
    bounded = {}
    for flush in "", ".ftz":
        for name, operand, bound in [
            ("rcp", "u", (1, 0)),
            ("sqrt", "u + 1", (1, 0)),
            ("rsqrt", "u + 1", (2, 0)),
            ("ex2", "u * 99", (2, 0)),
            ("lg2", "u / 2 + 1", (0, 2**-22)),
            ("sin", "u * 3", (0, 2**-20.5)),
            ("cos", "u * 3", (0, 2**-20.5)),
        ]:
            bounded[form(f"{name}.approx{flush}.f32", "f32", f"f:{operand}")] = ("f32", *bound)
        for how in "approx", "full":
            bounded[form(f"div.{how}{flush}.f32", "f32", "f:u", "f:unit(~i)")] = ("f32", 2, 0)
    bounded[form("tanh.approx.f32", "f32", "f:u * 3")] = ("f32", 0, 2**-11)
    bounded[form("rsqrt.approx.f64", "f64", "d:u + 1.0")] = ("f64", 2, 0)
    bounded[form("rcp.approx.ftz.f64", "f64", "d:u + 0.0")] = ("f64", 2**34, 0)
    for kind, name in product(HALVES, ["tanh.approx", "ex2.approx"]):
        opcode = f"{name}{'.ftz' * (name[0] == 'e' and kind[0] == 'b')}.{kind}"
        one, (cxx, constraint, _) = kind.removesuffix("x2"), TYPES[kind]
        value = f"{TYPES[one][0]}(u * 3)"
        if kind == one:
            text = form(opcode, kind, f"h:as<unsigned short>({value})")
        else:
            text = form(opcode, kind, f"{constraint}:as<unsigned>({cxx}({value}, {value}))") + ".y"
        bounded[text] = (one, 2, 0)
    return dict.fromkeys(found) | bounded


def ptx_comparisons():
    ordered = "eq ne lt le gt ge"
    relations = dict.fromkeys(BITS, "eq ne") | dict.fromkeys(INTEGERS[3:], ordered)
    relations |= dict.fromkeys(INTEGERS[:3], ordered + " lo ls hi hs")
    relations |= dict.fromkeys(
        ["f32", "f64", *HALVES], ordered + " equ neu ltu leu gtu geu num nan"
    )
    found = []
    for kind, names in relations.items():
        results = "p|q" if kind.endswith("x2") else "p"
        found += [
            with_predicates(f"setp.{name}.{kind} {results}, %1, %2", kind, kind)
            for name in names.split()
        ]
    for how, other in product(["and", "or", "xor"], ["c", "!c"]):
        found += [with_predicates(f"setp.lt.{how}.s32 p|q, %1, %2, {other}", "s32", "s32")]
        found += [with_predicates(f"setp.lt.s32 q, %1, %2; {how}.pred p, q, c", "s32", "s32")]
    found += [with_predicates("setp.eq.ftz.f32 p|q, %1, %2", "f32", "f32")]
    found += [with_predicates("not.pred p, c; mov.pred q, c")]
    for to, kind in [
        *product(["u32", "s32", "f32"], ["s32", "u64", "f32", "f64"]),
        *zip(HALVES, [*HALVES[:2], "f32", "bf16x2"], strict=True),
        ("u32", "f16x2"),
        ("u32", "bf16x2"),
    ]:
        found += [form(f"set.lt.{to}.{kind}", to, kind, kind)]
    for kind in [*BITS, *INTEGERS, "f32", "f64"]:
        text = f".reg .pred c; setp.ne.u32 c, %3, 0; selp.{kind} %0, %1, %2, c"
        found += [ptx(text, kind, kind, kind, "r:i % 3")]
    return dict.fromkeys(found)


def ptx_conversions():
    wholes, reals = ["u8", "s8", *INTEGERS], ["f16", "bf16", "f32", "f64"]

    def cvt(modifiers, to, kind, count=1):
        return form(f"cvt{modifiers}.{to}.{kind}", to, *[kind] * count)

    def holds(to, kind):
        return (
            int(to[1:]) >= int(kind[1:])
            if to[0] == kind[0]
            else to[0] == "s" and int(to[1:]) > int(kind[1:])
        )

    found = []
    for to, kind in product(wholes, wholes):
        found += [cvt("", to, kind)] + [cvt(".sat", to, kind)] * (not holds(to, kind))
    for whole, real, mode in product(wholes, reals, ROUNDINGS):
        if not (real == "bf16" and whole[1] == "8"):
            found += [cvt(f".{mode}i", whole, real), cvt(f".{mode}", real, whole)]
    for mode in ROUNDINGS:
        found += [cvt(f".{mode}i", real, real) for real in reals]
        found += [cvt(f".{mode}", to, kind) for to in reals[:2] for kind in reals[2:]]
        found += [cvt(f".{mode}{more}", "f32", "f64") for more in ("", ".ftz", ".sat")]
        found += [cvt(f".{mode}i.ftz", to, "f32") for to in ("s32", "f32")]
    found += [cvt("", to, kind) for to, kind in product(reals[2:], reals[:3])]
    found += [cvt(".sat", real, real) for real in ("f16", "f32", "f64")] + [
        cvt(".ftz", "f64", "f32")
    ]
    found += [cvt(".rn", "f16", "bf16"), cvt(".rn", "bf16", "f16")]
    for to, mode, more in product(HALVES, [".rn", ".rz"], ["", ".relu", ".satfinite"]):
        found += [cvt(mode + more, to, "f32", 1 + to.endswith("x2"))]
    # The low bits of a tf32 mean nothing, and a NaN may have only those set.
    for mode in ".rna", ".rn", ".rz":
        found += [f"f != f ? 0 : as<unsigned>({cvt(mode, 'tf32', 'f32')}) >> 13"]
    for kind, more in product(["e4m3x2", "e5m2x2"], ["", ".relu"]):
        found += [
            cvt(f".rn.satfinite{more}", kind, "f32", 2),
            cvt(f".rn.satfinite{more}", kind, "f16x2"),
        ]
        found += [cvt(f".rn{more}", "f16x2", kind)]
    sources = ["r:a >> i % 32", "r:b >> i % 31"]
    found += [form(f"cvt.pack.sat.{to}.s32", "b32", *sources) for to in ("u16", "s16")]
    for to in "u8", "s8", "u4", "s4":
        found += [form(f"cvt.pack.sat.{to}.s32.b32", "b32", *sources, "b32")]
    return dict.fromkeys(found)


def ptx_memory():
    slot, rows = "l:slot", "r:shared_rows(i) + threadIdx.x * 16"
    found = alike("mov", [*BITS, *INTEGERS, "f32", "f64"], 1)
    for whole, part, count in ("b32", "b16", 2), ("b64", "b32", 2), ("b64", "b16", 4):
        names = [f"t{at}" for at in range(count)]
        text = f".reg .{part} t<4>; mov.{whole} {{{', '.join(names)}}}, %1; "
        found += [ptx(text + f"mov.{whole} %0, {{{', '.join(names[::-1])}}}", whole, whole)]
    for name in [
        "tid.x",
        "tid.y",
        "ntid.x",
        "ctaid.x",
        "nctaid.x",
        "nctaid.z",
        "laneid",
        *(f"lanemask_{name}" for name in ("eq", "lt", "le", "gt", "ge")),
        *("dynamic_smem_size", "clusterid.x", "nclusterid.x", "cluster_nctaid.x"),
        *("cluster_ctaid.x", "cluster_ctarank", "cluster_nctarank"),
    ]:
        found += [ptx(f"mov.u32 %0, %%{name}", "u32", "r:i")]
    for kind in ["u8", "s8", "b8", *INTEGERS, *BITS, "f32", "f64"]:
        to = kind if kind[0] == "f" else "b64"
        found += [ptx(f"ld.shared.{kind} %0, [%1+8]", to, rows)]
        found += [ptx(f"st.shared.{kind} [%2+8], %1; ld.shared.b64 %0, [%2+8]", "b64", kind, rows)]
    for vector, kind in product([2, 4], ["b8", "b16", "b32"]):
        names = [f"t{at}" for at in range(vector)]
        text = f".reg .b32 t<4>; ld.shared.v{vector}.{kind} {{{', '.join(names)}}}, [%1]; "
        text += (
            f"st.shared.v{vector}.{kind} [%1], {{{', '.join(names[::-1])}}}; ld.shared.b64 %0, [%1]"
        )
        found += [ptx(text, "b64", rows)]
    loads = (
        "ld ld.global.nc ld.ca ld.cg ld.cs ld.lu ld.cv ld.volatile ld.relaxed.gpu ld.acquire.sys"
    )
    for load in [*loads.split(), "ldu.global", "ld.global.L1::no_allocate.L2::128B"]:
        found += [ptx(f"{load}.b32 %0, [%1]", "b32", "l:WORDS + blockIdx.x % 8")]
    for store in ["wb", "cg", "cs", "wt", "volatile", "relaxed.cta", "release.gpu"]:
        for fence in (
            ["membar.gl"]
            if store != "wb"
            else ["fence.sc.cta", "fence.acq_rel.gpu", "prefetch.L2 [%2]"]
        ):
            found += [ptx(f"st.{store}.b64 [%2], %1; {fence}; ld.b64 %0, [%2]", "b64", "b64", slot)]
    for space in "global", "shared", "local":
        text = f".reg .b64 t; cvt.u64.u32 t, %1; cvta.shared.u64 t, t; isspacep.{space} p, t; "
        found += [with_predicates(text + f"isspacep.{space} q, %2", rows, slot)]
    atomics = {"add": ["u32", "s32", "u64", "f32", "f64"], "add.noftz": HALVES, "inc": ["u32"]}
    atomics |= dict.fromkeys(["min", "max"], WORDS) | dict.fromkeys(
        ["and", "or", "xor", "exch"], BITS[1:]
    )
    for name, kinds in (atomics | {"dec": ["u32"], "cas": BITS}).items():
        for kind, (space, address) in product(kinds, [("global", slot), ("shared", rows)]):
            bits = {"h": "b16", "r": "b32", "f": "b32", "l": "b64", "d": "b64"}[TYPES[kind][1]]
            start = f".reg .{bits} t; st.{space}.{bits} [%3], %1; "
            atom = f"atom.{space}.{name}.{kind} t, [%3], {'%1, ' * (name == 'cas')}%2"
            texts = [f"{atom}; ld.{space}.{bits} %0, [%3]", f"{atom}; mov.{bits} %0, t"]
            if name not in ("exch", "cas"):
                texts += [f"red.{space}.{name}.{kind} [%3], %2; ld.{space}.{bits} %0, [%3]"]
            found += [ptx(start + text, kind, kind, kind, address) for text in texts]
    read = "; ld.shared.b64 %0, [%1]"
    for how, size in ("ca", 4), ("ca", 8), ("ca", 16), ("cg", 16):
        copy = f"cp.async.{how}.shared.global [%1], [%2], {size}"
        for text in [
            f"{copy}; cp.async.commit_group; cp.async.commit_group; cp.async.wait_group 1",
            f"{copy}, %3; cp.async.wait_all",
            f".reg .pred c; setp.eq.u32 c, %3, 0; {copy}, c; cp.async.wait_all",
        ]:
            found += [ptx(text + read, "b64", rows, "l:WORDS + i % 2 * 4", f"r:i % {size + 1}")]
    for arrive, test in product(
        ["mbarrier.arrive.shared.b64 t, [%1], %2", "mbarrier.arrive_drop.shared.b64 t, [%1], %2"],
        ["test_wait.shared.b64 p, [%1], t", "test_wait.parity.shared.b64 p, [%1], 0"],
    ):
        text = f".reg .b64 t; mbarrier.init.shared.b64 [%1], 2; {arrive}; mbarrier.{test}"
        found += [with_predicates(text + "; mbarrier.inval.shared.b64 [%1]", rows, "r:1 + i % 2")]
    for how, more in (".noinc", ""), ("", "mbarrier.arrive.shared.b64 _, [%1+8]; "):
        text = ".reg .pred p; mbarrier.init.shared.b64 [%1+8], 1; "
        text += "cp.async.ca.shared.global [%1], [%2], 8; "
        text += f"cp.async.mbarrier.arrive{how}.shared.b64 [%1+8]; {more}"
        text += "again: mbarrier.try_wait.parity.shared.b64 p, [%1+8], 0; @!p bra again"
        found += [ptx(text + read, "b64", rows, "l:WORDS + i % 4 * 2")]
    return dict.fromkeys(found)


def ptx_warps():
    found = []
    for mode, mask in product(["up", "down", "bfly", "idx"], ["-1", "%4"]):
        text = f".reg .pred p; shfl.sync.{mode}.b32 %0|p, %1, %2, %3, {mask}; @!p not.b32 %0, %0"
        found += [
            ptx(
                text,
                "b32",
                "b32",
                "r:(unsigned)scramble(i)",
                "r:(unsigned)scramble(i / 32)",
                "r:ALL",
            )
        ]
    mask = "r:lane < 8 ? 0xff : ~0xff"
    start = "setp.lt.u32 c, %1, %2; "
    vote = ["r:(unsigned)scramble(i) % 64", "r:i / 32", mask]
    for mode, source in product(["all", "any", "uni"], ["c", "!c"]):
        found += [with_predicates(start + f"vote.sync.{mode}.pred p, {source}, %3", *vote)]
    found += [ptx(f".reg .pred c; {start}vote.sync.ballot.b32 %0, c, %3", "b32", *vote)]
    for kind, source in ("b32", "r:i / 5 % 4 * (i / 32 % 2)"), ("b64", "l:(Bits)(i / 11) << 40"):
        found += [form(f"match.any.sync.{kind}", "b32", source, mask)]
        text = f".reg .pred p; match.all.sync.{kind} %0|p, %1, %2; @p not.b32 %0, %0"
        found += [ptx(text, "b32", source, mask)]
    found += alike("redux.sync.add redux.sync.min redux.sync.max", ["u32", "s32"], 1, mask)
    found += alike("redux.sync.and redux.sync.or redux.sync.xor", ["b32"], 1, mask)
    found += [ptx("bar.warp.sync -1; activemask.b32 %0", "b32", "r:i")]
    for name, group in product(["bar", "barrier"], ["1", "%3, 64"]):
        sources = [*vote[:2], "r:1 + threadIdx.x / 64"]
        text = f".reg .pred c; {start}{name}.sync {group}; {name}.red.popc.u32 %0, {group}, c"
        found += [ptx(text, "u32", *sources)]
        for how in "and", "or":
            found += [with_predicates(start + f"{name}.red.{how}.pred p, {group}, !c", *sources)]
    text = ".reg .pred c; setp.lt.u32 c, %3, 64; mov.b64 %0, 0; @c st.shared.b64 [%1+1024], %2; "
    text += "@c bar.arrive 2, 128; @!c bar.sync 2, 128; @!c ld.shared.b64 %0, [%1]"
    found += [ptx(text, "b64", "r:shared_rows(i) + threadIdx.x * 16", "l:ula", "r:threadIdx.x")]
    return dict.fromkeys(found)


ELEMENTS = {"f16": "__half", "bf16": "__nv_bfloat16", "tf32": "float", "f32": "float"}
ELEMENTS |= {"e4m3": "__nv_fp8_e4m3", "e5m2": "__nv_fp8_e5m2"}


def on_registers(opcode, kind, groups, result, address=""):
    """`groups` has the expressions of each group of registers, the results' first."""
    cxx, constraint = (
        ("double", "d") if kind == "f64" else ("float", "f") if kind == "f32" else ("unsigned", "r")
    )
    numbers = iter(range(99))
    text = ", ".join("{" + ", ".join(f"%{next(numbers)}" for _ in group) + "}" for group in groups)
    outputs = ", ".join(f'"={constraint}"(out[{at}])' for at in range(len(groups[0])))
    inputs = ", ".join([source for group in groups[1:] for source in group] or [address])
    text += f", [%{next(numbers)}]" * bool(address)
    statement = f'asm volatile("{opcode} {text};" : {outputs} : {inputs} : "memory")'
    return f"({{ {cxx} out[{len(groups[0])}]; {statement}; {result}; }})"


def mma(shape, sums, left, right, more="", is_exact=True):
    rows, depth = (int(number) for number in shape[1:].split("n8k"))
    bits = {"tf32": 32, "f64": 32, "e4m3": 8, "e5m2": 8, "bf16": 16}.get(left) or int(left[1:])
    steps, seeds = depth * bits // 128, iter(range(99))

    def registers(kind, count):
        values = [f"i * 32 + {next(seeds)}" for _ in range(count)]
        if kind == "f64":
            return [f'"d"((double)unit({seed}) / 3)' for seed in values]
        if kind not in ELEMENTS:
            return [
                f'"r"((unsigned)scramble({seed}) | (i % 3 == 0) * 0x7ffff000)' for seed in values
            ]
        values = [f"packed<{ELEMENTS[kind]}>({seed}, {int(is_exact)})" for seed in values]
        return [
            f'"f"(as<float>({value}))' if kind == "f32" else f'"r"({value})' for value in values
        ]

    count = rows // (8 if sums == "f16" else 4)
    groups = [range(count), registers(left, steps * rows // 8), registers(right, steps)]
    satfinite, suffix = (more, "") if more == ".satfinite" else ("", more)
    opcode = f"mma.sync.aligned.{shape}.row.col{satfinite}.{sums}.{left}.{right}.{sums}{suffix}"
    # A sum of zeros may have either sign.
    zeroed = "for (auto &x : out) x = as<decltype(+x)>(as<__half2>(x) + __half2(0.f, 0.f)); " * (
        sums == "f16"
    )
    zeroed += "for (auto &x : out) x += 0; " * (sums == "f32")
    one = "(float)as<__half2>(out[1]).y" if sums == "f16" else f"out[{count - 1}]"
    result = zeroed + "digest(out, sizeof out)" if is_exact else one
    return on_registers(opcode, sums, [*groups, registers(sums, count)], result)


def ptx_matrices():
    found = {}
    floats = [("m16n8k4", "f32", "tf32", "tf32"), ("m16n8k8", "f32", "tf32", "tf32")]
    for shape, (sums, kind) in product(
        ["m16n8k8", "m16n8k16"], [("f16", "f16"), ("f32", "f16"), ("f32", "bf16")]
    ):
        floats += [(shape, sums, kind, kind)]
    floats += [
        ("m16n8k32", sums, *kinds)
        for sums in ("f16", "f32")
        for kinds in product(["e4m3", "e5m2"], repeat=2)
    ]
    for case in floats:
        found[mma(*case)] = None
        found[mma(*case, is_exact=False)] = (
            "f32",
            0,
            2**-7 if case[1] == "f16" else 2**-9 if "k32" in case[0] else 2**-19,
        )
    for shape in "m8n8k4", "m16n8k4", "m16n8k8", "m16n8k16":
        found[mma(shape, "f64", "f64", "f64")] = None
    for bits, shapes in ("8", "m8n8k16 m16n8k16 m16n8k32"), ("4", "m8n8k32 m16n8k32 m16n8k64"):
        for shape, left, right, more in product(shapes.split(), "su", "su", ["", ".satfinite"]):
            found[mma(shape, "s32", left + bits, right + bits, more)] = None
    for shape, how in product(["m8n8k128", "m16n8k128", "m16n8k256"], ["and", "xor"]):
        found[mma(shape, "s32", "b1", "b1", f".{how}.popc")] = None
    for count, how in product([1, 2, 4], ["", ".trans"]):
        opcode = f"ldmatrix.sync.aligned.m8n8.x{count}{how}.shared.b16"
        address = '"r"(shared_rows(i) + (unsigned)scramble(i) % 128 * 16)'
        found[on_registers(opcode, "b32", [range(count)], "digest(out, sizeof out)", address)] = (
            None
        )
    found[form("movmatrix.sync.aligned.m8n8.trans.b16", "b32", "b32")] = None
    return found


def wmma():
    layouts = [("row", "col", "row"), ("col", "row", "col"), ("row", "row", "col")]
    cases = [
        (shape, kind, kind, sums, *layout)
        for shape in ("16, 16, 16", "32, 8, 16", "8, 32, 16")
        for (kind, sums), layout in zip(
            [
                ("__half", "float"),
                ("__half", "__half"),
                ("__nv_bfloat16", "float"),
                ("signed char", "int"),
                ("unsigned char", "int"),
                ("__half", "float"),
            ],
            layouts + layouts[::-1],
            strict=True,
        )
    ]
    cases += [
        ("16, 16, 8", "wmma::precision::tf32", "float", "float", *layout) for layout in layouts
    ]
    cases += [("8, 8, 4", "double", "double", "double", *layout) for layout in layouts]
    for depth, kind, stored in (32, "s4", "int"), (32, "u4", "unsigned"), (128, "b1", "unsigned"):
        cases += [
            (f"8, 8, {depth}", f"wmma::experimental::precision::{kind}", stored, "int", *layouts[0])
        ]
    template = "multiply<{}, {}, {}, {}, wmma::{}_major, wmma::{}_major>(i, wmma::mem_{}_major)"
    return dict.fromkeys(template.format(*case) for case in cases)


def generators():
    start = "curandStatePhilox4_32_10_t state; curand_init(ula, ulb, scramble(i) >> i % 64, &state)"
    exact = [
        "curand(&state)",
        "curand4(&state).w",
        "curand_uniform(&state)",
        "curand_uniform4(&state).z",
    ]
    exact += [
        f"{skip}(ula, &state), curand(&state)" for skip in ("skipahead", "skipahead_sequence")
    ]
    normal = ["curand_normal(&state), curand_normal(&state)", "curand_normal4(&state).z"]
    return {
        f"({{ {start}; {text}; }})": ("f32", 0, 2**-15) if text in normal else None
        for text in exact + normal
    }


SETS = {
    function.__name__: (256 if function is wmma else 2048, function())
    for function in (
        *(ptx_integers, ptx_floats, ptx_comparisons, ptx_conversions),
        *(ptx_memory, ptx_warps, ptx_matrices, wmma, generators),
    )
}
