"""The forms of Hopper's instructions, as expressions over hopper.cuh. The sets have the same
meaning as those of sim_intrinsics.py. Each runs as one cluster of two blocks."""

from itertools import product

from sim_instructions import ELEMENTS

CXX = ELEMENTS | {"s8": "signed char", "u8": "unsigned char", "u32": "unsigned", "s32": "int"}
# name in cuda.h: (the type that fills the tensor, bytes)
DTYPES = {"UINT8": ("u8", 1), "FLOAT16": ("f16", 2), "BFLOAT16": ("bf16", 2)}
DTYPES |= {"FLOAT32": ("f32", 4), "UINT32": ("u32", 4), "INT32": ("s32", 4)}
DTYPES |= {"TFLOAT32": ("f16", 4)}  # A pair of halves has low bits to round.
SIGNALLED = "mbarrier::complete_tx::bytes"
MAPS = []


def block(*statements, element="u32"):
    """The last statement is the result."""
    start = f"unsigned at = filled_tile<{CXX[element]}>(), barrier = at + TILE_BYTES"
    return f"({{ {'; '.join([start, *statements])}; }})"


def wgmma(sums, left, right, swizzle=0, columns=16, transposes=(0, 0), **more):
    bits = {"tf32": 32, "f16": 16, "bf16": 16}.get(left, 8)
    count = columns // (4 if sums == "f16" else 2)
    fields = 1024 >> 4 << 16 | 2048 >> 4 << 32 | swizzle << 62
    describe = '"l"(((at + {}) & 0x3ffff) >> 4 | {:#x}ULL)'
    a = [f'"r"(packed<{CXX[left]}>(i * 4 + {at}, true))' for at in range(4)]
    a = a if more.get("in_registers") else [describe.format(0, fields)]
    inputs = [*a, describe.format(4096 + more.get("offset", 0), fields)]
    names = [f"%{at}" for at in range(count + len(inputs))]
    options = [more.get("keeps", 1)]
    options += [] if sums == "s32" else more.get("signs", (1, 1))
    options += transposes[len(a) > 1 :] if bits == 16 else []
    operands = ["{" + ", ".join(names[:count]) + "}", ", ".join(names[count:-1]), names[-1]]
    operands[1] = "{" + operands[1] + "}" if len(a) > 1 else operands[1]
    opcode = f"wgmma.mma_async.sync.aligned.m64n{columns}k{256 // bits}{more.get('suffix', '')}"
    text = f"wgmma.fence.sync.aligned; {opcode}.{sums}.{left}.{right} "
    text += ", ".join([*operands, *map(str, options)])
    text += "; wgmma.commit_group.sync.aligned; wgmma.wait_group.sync.aligned 0;"
    cxx, constraint = ("float", "f") if sums == "f32" else ("unsigned", "r")
    first = "0x7fffff00" if more.get("suffix") else f"packed<{CXX[sums]}>(~i + k, true)"
    outputs = ", ".join(f'"+{constraint}"(out[{at}])' for at in range(count))
    # A sum of zeros may have either sign.
    zeroed = {"f32": "x + 0", "f16": "as<unsigned>(as<__half2>(x) + __half2(0.f, 0.f))", "s32": "x"}
    return block(
        f"{cxx} out[{count}]",
        f"for (int k = 0; k < {count}; k++) out[k] = as<{cxx}>({first})",
        f'asm volatile("{text}" : {outputs} : {", ".join(inputs)} : "memory")',
        f"for (auto &x : out) x = {zeroed[sums]}",
        "digest(out, sizeof out)",
        element=right,
    )


def hopper_matrices():
    f16 = "f32", "f16", "f16"
    found = [
        wgmma(*f16, swizzle, 24, transposes)
        for swizzle, transposes in product(range(4), [(0, 0), (1, 1)])
    ]
    found += [wgmma(*f16, 1, offset=32), wgmma(*f16, 3, 72, (0, 1)), wgmma(*f16, 1, 72, (1, 0))]
    found += [wgmma(*f16, keeps=0), wgmma(*f16, signs=(-1, 1)), wgmma(*f16, 2, 8, signs=(-1, -1))]
    kinds = [f16, ("f16", "f16", "f16"), ("f32", "bf16", "bf16", 2), ("f32", "tf32", "tf32")]
    kinds += [("f32", "e4m3", "e4m3"), ("f16", "e5m2", "e5m2"), ("s32", "s8", "s8")]
    kinds += [("s32", "u8", "s8"), ("s32", "s8", "u8")]
    found += [wgmma(*kind, in_registers=how) for kind, how in product(kinds, [False, True])]
    found += [wgmma("f32", "e4m3", "e5m2", 3, in_registers=True)]
    found += [wgmma("s32", "s8", "s8", suffix=".satfinite")]
    for count, how in product([1, 2, 4], ["", ".trans"]):
        names = ", ".join(f"%{at + 1}" for at in range(count))
        values = ", ".join(f'"r"((unsigned)scramble(i * 4 + {at}))' for at in range(count))
        text = f"stmatrix.sync.aligned.m8n8.x{count}{how}.shared.b16 [%0], {{{names}}}"
        found += [
            block(f'RUN("{text}", "r"(at + (threadIdx.x ^ 5) * 16), {values})', "digest_tile(at)")
        ]
    return dict.fromkeys(found)


def tensor_copy(opcode, dtype, shape, box, corner, swizzle=0, steps=(1,) * 5, fill=0):
    kind, size = DTYPES[dtype]
    strides, volume = [-(-shape[0] * size // 16) * 16], size
    for side in shape[1:-1]:
        strides.append(strides[-1] * side)
    for side, step in zip(box, steps, strict=False):
        volume *= -(-side // step)
    lists = ("{" + ", ".join(map(str, each)) + "}" for each in (shape, strides, box, steps))
    entry = f"CU_TENSOR_MAP_DATA_TYPE_{dtype}, {len(shape)}, {', '.join(lists)}, {swizzle}, {fill}"
    entry = "{" + entry + "},\n"
    MAPS.extend([entry] * (entry not in MAPS))
    tensor = f"[%1, {{{', '.join(map(str, corner))}}}]"
    operands = f'"r"(at), "l"(&maps[blockIdx.x][{MAPS.index(entry)}]), "r"(barrier)'
    return copy(opcode.format(f"tensor.{len(shape)}d"), tensor, "", operands, volume, kind)


def copy(opcode, far, size, operands, volume, element):
    """`far` is the operand in global memory, and `%0` the one in shared memory."""
    if "bulk_group" in opcode:
        issue, end = f"{opcode} {far}, [%0]{size}", ["digest_tensor()"]
    else:
        issue = f"mbarrier.arrive.expect_tx.shared.b64 _, [%2], {volume}; "
        issue += f"{opcode} [%0], {far}{size}, [%2]"
        end = ["WAIT_FOR(barrier)", "digest_tile(at)"]
    issue = f'if (threadIdx.x == 0) RUN("{issue}", {operands})'
    return f"(filled_tensor<{CXX[element]}>(), {block(issue, *end, element=element)})"


def hopper_copies():
    load = "cp.async.bulk.{}.shared::cluster.global." + SIGNALLED
    store = "cp.async.bulk.{}.global.shared::cta.bulk_group"
    reduce = "cp.reduce.async.bulk.{}.global.shared::cta.OPERATION.bulk_group"
    found = []
    for opcode in load, store:
        for swizzle in range(4):
            box = [8 << swizzle, 20]
            found += [tensor_copy(opcode, "FLOAT16", [72, 40], box, [16, 25], swizzle)]
        found += [tensor_copy(opcode, "UINT8", [1000], [256], [768])]
        found += [tensor_copy(opcode, "FLOAT32", [12, 5, 6], [8, 3, 4], [8, 1, 3])]
        found += [tensor_copy(opcode, "UINT32", [8, 3, 4, 5], [4, 2, 2, 3], [4, 2, 0, 1])]
        found += [tensor_copy(opcode, "INT32", [4, 3, 3, 3, 4], [4, 2, 2, 2, 2], [0, 1, 2, 0, 3])]
    found += [tensor_copy(load, "FLOAT16", [70, 40], [32, 8], [corner, -3]) for corner in (-8, 48)]
    found += [tensor_copy(load, "FLOAT32", [16, 40], [8, 21], [4, 2], steps=(1, 3))]
    for opcode in store, reduce.replace("OPERATION", "add"):
        found += [tensor_copy(opcode, "FLOAT16", [67, 40], [32, 8], [48, 3])]
    floats = "FLOAT16", "BFLOAT16", "FLOAT32", "TFLOAT32"
    found += [tensor_copy(load, dtype, [32, 32], [16, 16], [24, 20], fill=1) for dtype in floats]
    operations = {"add": ["FLOAT32", "FLOAT16", "BFLOAT16", "UINT32"], "min": ["INT32", "UINT32"]}
    operations |= {"max": ["INT32"]} | {
        name: ["UINT32"] for name in ("inc", "dec", "and", "or", "xor")
    }
    for name, dtypes in operations.items():
        opcode = reduce.replace("OPERATION", name)
        found += [tensor_copy(opcode, dtype, [32, 32], [16, 16], [8, 20]) for dtype in dtypes]
    plain = '"r"(at + 16), "l"(tensors[blockIdx.x] + 8), "r"(barrier)'
    for opcode, element in (load, "u32"), (store, "u32"), (reduce + ".u32", "u32"):
        opcode = opcode.replace(".{}", "").replace(".OPERATION.bulk_group", ".bulk_group.add")
        found += [copy(opcode, "[%1]", ", 1040", plain, 1040, element)]
    return dict.fromkeys(found)


def hopper_clusters():
    """Each block acts on the other's shared memory, at `%0`, and its mbarrier, at `%1`."""

    def remote(text, volume=0, who="true"):
        start = ".reg .b32 to, signal; mapa.shared::cluster.u32 to, %0, %2; "
        start += "mapa.shared::cluster.u32 signal, %1, %2; "
        operands = '"r"(at + threadIdx.x * 16), "r"(barrier), "r"(blockIdx.x ^ 1), "r"(ua), '
        operands += '"l"(tensors), "h"((short)3)'
        expect = f'RUN("mbarrier.arrive.expect_tx.shared.b64 _, [%0], {volume}", "r"(barrier))'
        return block(
            f"if (threadIdx.x == 0) {expect}" * bool(volume),
            f'if ({who}) RUN("{start}{text}", {operands})',
            "WAIT_FOR(barrier)" * ("signal" in text or bool(volume)),
            "digest_tile(at)",
        )

    first = "threadIdx.x == 0"
    bulk = f"cp.async.bulk.shared::cluster.{{}}.{SIGNALLED}"
    found = [
        remote("st.shared::cluster.u32 [to+4], %3"),
        remote("red.shared::cluster.add.u32 [to], %3"),
        remote(".reg .b32 v; ld.shared::cluster.u32 v, [to]; st.shared.u32 [%0+8], v"),
        remote(".reg .b32 v; getctarank.shared::cluster.u32 v, to; st.shared.u32 [%0], v"),
        remote(
            "st.shared::cluster.u32 [to], %3; "
            "mbarrier.arrive.release.cluster.shared::cluster.b64 _, [signal]",
            who=first,
        ),
        remote(f"st.async.weak.shared::cluster.{SIGNALLED}.u32 [to], %3, [signal]", 512),
        remote(
            f"st.async.weak.shared::cluster.{SIGNALLED}.v2.u32 [to], {{%3, %2}}, [signal]", 1024
        ),
        remote(bulk.format("shared::cta") + " [to], [%0+4096], 256, [signal]", 256, first),
        "(filled_tensor<unsigned>(), "
        + remote(
            bulk.format("global") + ".multicast::cluster [%0], [%4], 512, [%1], %5", 512, "i == 0"
        )
        + ")",
    ]
    for name in (
        "clusterid.x",
        "nclusterid.x",
        "cluster_ctaid.x",
        "cluster_nctaid.x",
        "cluster_ctarank",
        "cluster_nctarank",
    ):
        found += [f'TO_r(unsigned, "mov.u32 %0, %%{name}", "r"(i)) + i * {len(found)}']
    elect = ".reg .pred p; elect.sync %0|p, %1; @p add.u32 %0, %0, 100"
    found += [f'TO_r(unsigned, "{elect}", "r"({mask}))' for mask in ("ALL", "lane < 5 ? 31 : ~31")]
    return dict.fromkeys(found)


SETS = {
    function.__name__: (256, function())
    for function in (hopper_matrices, hopper_copies, hopper_clusters)
}
