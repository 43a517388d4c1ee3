"""Kernels with one planted bug each. `@[wrong|right]` holds the bug and its correction; a line that
ends in `//!` is one that the finding must name, and it may name no other."""

import re

MANIFEST = """\
kernels: [kernel.cu]
cases:
  only: {n: 256}
tensors:
  x: {dtype: f32, shape: [n]}
  y: {dtype: f32, shape: [n], role: out}
  w: {dtype: f32, shape: [n], role: scratch}
launch:
  - {kernel: planted, grid: 2, block: 128, shared: 512, args: [n, x, y, w]}
golden: golden.c
"""

FRAME = """\
#include <assert.h>
{head}
__global__ void planted(int n, const float *x, float *y, float *w)
{{
int t = threadIdx.x, i = blockIdx.x * 128 + t, lane = t % 32;
y[i] = 2 * x[i];
{body}
}}
"""

WMMA = """\
#include <mma.h>
using namespace nvcuda::wmma;
---
__shared__ volatile float before;
__shared__ float s[4][16 * 24 + 8];
before = 0;
fragment<accumulator, 16, 16, 16, float> sums;
fill_fragment(sums, 0);
"""
GROUPS = "#include <cooperative_groups.h>\nnamespace cg = cooperative_groups;\n---\n"
FILLED = "__shared__ float s[128];\ns[t] = x[i];\n__syncthreads();\n"

# kind: {name: (what the message holds, the body, after any text for file scope and `---`)}
BUGS = {
    "global bounds": {
        "read_before_its_guard": (
            "at x[256]",
            "float v = x[@[i + 1|min(i + 1, n - 1)]]; //!\nif (i + 1 < n) w[i] = v;",
        ),
        "read_past_end": (
            "out-of-bounds read of 4 bytes at x[256], but 'x' has 256 elements",
            "w[i] = i @[<=|<] n - 1 ? x[i + 1] : 0; //!",
        ),
        "read_before_start": ("at x[-1]", "w[i] = i @[>=|>] 0 ? x[i - 1] : 0; //!"),
        "write_past_end": (
            "out-of-bounds write of 4 bytes at w[256]",
            "for (int k = i; k @[<=|<] n; k += 256)\n  w[k] = 1; //!",
        ),
        "wrong_stride": ("write of 4 bytes at w[", "w[i / 16 * @[n|16] + i % 16] = 1; //!"),
        "far_write": ("at w[5000003]", "if (i == 3)\n  w[i @[+ 5000000|]] = 1; //!"),
        "vector_tail": (
            "read of 16 bytes at x[256]",
            "if (i @[<=|<] n / 4)\n  ((float4 *)w)[i % 64] = ((const float4 *)x)[i]; //!",
        ),
        "atomic_past_end": ("at w[256]", "atomicExch(&w[@[i + 1|i]], 1.0f); //!"),
        "memcpy_past_end": (
            "at x[256], but",
            "float two[2];\nmemcpy(two, x + @[i|i / 2], sizeof two); //!\nw[i] = two[0] + two[1];",
        ),
        "in_a_helper": (
            "at x[256]",
            "__device__ __noinline__ float at(const float *p, int k)\n{\n  return p[k]; //!\n}\n"
            "---\nw[i] = at(x, @[i + 1|i]); //!",
        ),
        "device_array": (
            "at table[128]",
            "__device__ float table[128], next_door[128];\n---\n"
            "table[@[t + 1|t]] = 1; //!\nnext_door[t] = 1;",
        ),
        "constant_array": (
            "at taps[4]",
            "__constant__ float taps[4] = {1, 2, 3, 4};\n---\nw[i] = taps[t % @[5|4]]; //!",
        ),
        "null_pointer": (
            "null pointer",
            "__device__ float *never_set;\n---\n@[never_set|w][i] = 1; //!",
        ),
    },
    "shared bounds": {
        "shared_write": (
            "write of 4 bytes at s[127] in shared memory, but 's' has 127 elements",
            "__shared__ float s[@[127|128]];\ns[t] = x[i]; //!\n__syncthreads();\nw[i] = s[t / 2];",
        ),
        "shared_halo": ("at s[-1]", FILLED + "w[i] = s[@[t - 1|max(t - 1, 0)]]; //!"),
        "into_the_next_array": (
            "at a[64]",
            "__shared__ float a[64], b[64];\nif (t < 64) b[t] = 0;\n__syncthreads();\n"
            "if (t @[<=|<] 64) a[t] = x[i]; //!\n__syncthreads();\nw[i] = a[lane] + b[lane];",
        ),
        "dynamic_too_small": (
            "'s' has 64 elements",
            "extern __shared__ @[double|float] s[];\ns[t] = x[i]; //!\n"
            "__syncthreads();\nw[i] = s[lane];",
        ),
    },
    "races": {
        "read_after_write": (
            "race on s[",
            FILLED + "s[t] += 1; //!\n@[|__syncthreads();]\nw[i] = s[127 - t]; //!",
        ),
        "write_after_read": (
            "race on s[",
            FILLED + "w[i] = s[127 - t]; //!\n@[|__syncthreads();]\ns[t] = i; //!\n"
            "__syncthreads();\nw[i] += s[lane];",
        ),
        "different_values": (
            "race on last: this write, and a write",
            "__shared__ int last;\nlast = @[t|n]; //!\n__syncthreads();\nw[i] = last;",
        ),
        "tree_without_barrier": (
            "race on s[",
            FILLED + "for (int d = 64; d > 0; d /= 2) {\n  if (t < d) s[t] += s[t + d]; //!\n"
            "  @[|__syncthreads();]\n}\nif (t == 0) w[i] = s[0];",
        ),
        "scan_in_place": (
            "race on s[",
            FILLED + "float before = t ? s[t - 1] : 0; //!\n@[|__syncthreads();]\n"
            "s[t] += before; //!\n__syncthreads();\nw[i] = s[127 - t];",
        ),
        "counter_not_atomic": (
            "race on count",
            "__shared__ int count;\nif (t == 0) count = 0;\n__syncthreads();\n"
            "@[count++|atomicAdd(&count, 1)]; //!\n__syncthreads();\nw[i] = count;",
        ),
        "read_beside_atomics": (
            "race on s[0]",
            FILLED + "atomicAdd(&s[0], 1.0f); //!\n@[|__syncthreads();]\nw[i] = s[0]; //!",
        ),
        "lanes_in_step": (
            "or __syncwarp()",
            FILLED + "volatile float *v = s;\nfor (int d = 16; d > 0; d /= 2) {\n"
            "  if (t < d) v[t] += v[t + d]; //!\n  @[|__syncwarp();]\n}\nif (t == 0) w[i] = v[0];",
        ),
        "first_value_of_a_volatile": (
            "race on count",
            "__shared__ volatile int count;\nif (t == 0) count = n; //!\n"
            "@[__syncwarp()|__syncthreads()];\nw[i] = count; //!",
        ),
        "value_used_in_a_later_branch": (
            "race on s[",
            FILLED + "s[t] += 1; //!\n@[|__syncthreads();]\nfloat v = s[t ^ 32]; //!\n"
            "if (n == 7) w[0] = 1;\nif (n > 9) w[i] = v;",
        ),
        "syncwarp_between_warps": (
            "race on s[",
            FILLED + "s[t] += 1; //!\n__syncwarp();\nw[i] = s[t ^ @[64|16]]; //!",
        ),
        "tile_too_narrow": (
            "race on s[",
            GROUPS + FILLED + "s[t] += 1; //!\n"
            "cg::tiled_partition<@[8|16]>(cg::this_thread_block()).sync();\nw[i] = s[t ^ 8]; //!",
        ),
        "bytes_of_one_word": (
            "race on b[",
            "__shared__ char b[128];\nb[@[t / 2|t]] = t; //!\n__syncthreads();\nw[i] = b[lane];",
        ),
    },
    "unwritten reads": {
        "bins_not_cleared": (
            "in shared memory, which nothing has written",
            "__shared__ int bins[8];\n@[|if (t < 8) bins[t] = 0;]\n__syncthreads();\n"
            "atomicAdd(&bins[t % 8], 1); //!\n__syncthreads();\nw[i] = bins[t % 8];",
        ),
        "tile_partly_loaded": (
            "read of s[100]",
            "__shared__ float s[128];\n@[if (t != 100)|] s[t] = x[i];\n__syncthreads();\n"
            "w[i] = s[127 - t]; //!",
        ),
        "left_by_another_block": (
            "read of scale",
            "__shared__ float scale;\nif (@[i|t] == 0) scale = x[0];\n__syncthreads();\n"
            "w[i] = scale; //!",
        ),
        "output_accumulated": ("which nothing has written", "w[i] @[+=|=] x[i]; //!"),
    },
    "barriers": {
        "barrier_in_a_branch": (
            "divergent barrier",
            "if (t < @[64|128])\n  __syncthreads(); //!\nw[i] = 1;",
        ),
        "barrier_in_each_branch": (
            "waits at another one",
            "if (@[t|n] % 2) {\n  w[i] = 1;\n  __syncthreads(); //!\n"
            "} else {\n  __syncthreads(); //!\n  w[i] = 2;\n}",
        ),
        "uneven_loop": (
            "divergent barrier",
            "for (int k = t; k < @[200|n]; k += 128) {\n  w[i] = k;\n  __syncthreads(); //!\n}",
        ),
    },
    "masks": {
        "mask_without_self": (
            "0xffff leaves out lane",
            "w[i] = __shfl_xor_sync(@[0xffff|0xffffffff], x[i], 1); //!",
        ),
        "mask_names_absent_lanes": (
            "goes on to the barrier",
            "if (lane < 16)\n  w[i] = __shfl_xor_sync(@[0xffffffff|0xffff], x[i], 1); //!\n"
            "__syncthreads(); //!",
        ),
        "masks_disagree": (
            "with the mask",
            "w[i] = __ballot_sync(lane < 16 ? @[0x1ffff : -1|0xffff : 0xffff0000], x[i] > 0); //!",
        ),
        "source_outside_mask": (
            "results depend on that undefined value",
            "if (lane < 16) {\n  float v = x[i];\n  for (int d = @[16|8]; d > 0; d /= 2)\n"
            "    v += __shfl_down_sync(0xffff, v, d); //!\n  if (lane == 0) w[i] = v;\n}",
        ),
    },
    "indices": {
        "local_array": (
            "e[4] in local memory",
            "float e[4];\nfor (int k = 0; k @[<=|<] n / 64; k++)\n  e[k] = x[i]; //!\n"
            "w[i] = e[t % 4];",
        ),
        "product_overflows": (
            "signed overflow in an index",
            "w[i] = x[@[|(long)]i * (n << 16) - ((long)i << 24)]; //!",
        ),
        "sum_wraps": (
            "out-of-bounds read",
            "w[i] = x[@[n * 8388607 + 256 + |]i]; //!",
        ),
    },
    "alignment": {
        "misaligned_global": (
            "misaligned access at x[2]",
            "float4 v = *(const float4 *)(x + @[2|4]); //!\nw[i] = v.x + v.y + v.z + v.w;",
        ),
        "misaligned_shared": (
            "misaligned access at s[",
            FILLED + "float2 v = *(float2 *)&s[@[t / 2|t / 2 * 2]]; //!\nw[i] = v.x + v.y;",
        ),
        "misaligned_wmma": (
            "address must be a multiple of 32 bytes",
            WMMA + "store_matrix_sync(s[t / 32] + @[4|8], sums, 24, mem_row_major); //!",
        ),
        "wmma_stride": (
            "stride must be a multiple of 16 bytes, and is 72",
            WMMA + "store_matrix_sync(s[t / 32], sums, @[18|20], mem_row_major); //!",
        ),
    },
    "others": {
        "assertion": ("the assertion `t < 100` failed", "assert(t < @[100|128]); //!"),
        "division_by_zero": ("division by zero", "w[i] = n / (t @[|+ 1]); //!"),
    },
}

ALL = {name: bug for bugs in BUGS.values() for name, bug in bugs.items()}


def choose(text, is_wrong):
    return re.sub(r"@\[(.*?)\|((?:[^\[\]]|\[.*?\])*)\]", r"\1" if is_wrong else r"\2", text)


def frame(text):
    head, _, body = text.rpartition("---\n")
    return FRAME.format(head=head, body=body)


def source(name, is_wrong):
    return choose(frame(ALL[name][1]), is_wrong)


def marked_lines(text):
    return {number for number, line in enumerate(text.splitlines(), 1) if line.endswith("//!")}
