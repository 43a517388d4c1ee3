"""A kernel that takes every kind of argument, and a task that gives them."""

from harness import MANIFEST

LAUNCH = "  - {kernel: twice, grid: (n + 255) / 256, block: 256, args: [n, x, y]}\n"

TYPES = """\
#define DECLARE_HIDDEN(type) type hidden;
#define SCALE 3
namespace ops {
enum class Mode : short { Exact = 7, Fast = -2 };
enum Act : int { RELU = 1, GELU };
enum class Other { Fast };
constexpr float EPSILON = 0.1f;
constexpr unsigned long long ALL = ~0ull;
struct Square { __device__ float operator()(float v) const { return v * v; } };
struct Shape { char tag; long long rows; short sides[2][2]; };
struct Base { const float *__restrict__ in; };
template <class T> struct Params : Base {
    __host__ __device__ Params() : cols(0) {}
    int cols, stride;
    Shape shape;
    const T gain = 1;
    union { int whole; float real; };
    Square square;
    float2 pair;
    Mode mode;
    float *outs[3];
    static constexpr int LIMIT = 4;
    __device__ int size() const { return cols; }
};
struct Opaque { int first; DECLARE_HIDDEN(double) };
}
"""

# A wrong argument makes the output the line of the check that has failed.
SOURCE = (
    TYPES
    + """\
#define EXPECT(condition) if (!(condition)) wrong = __LINE__;
namespace ops {
__global__ void twice(Params<double> p, uint3 v, dim3 d, Mode mode, int act, float low,
                      unsigned long long mask, const float *const *parts, Opaque opaque,
                      float eps = EPSILON * 2, const float *bias = nullptr, unsigned wrap = -1,
                      uint3 steps = make_uint3(1, SCALE, 0), Mode last = Mode::Exact, int2 z = {})
{
    int i = blockIdx.x * blockDim.x + threadIdx.x, wrong = 0;
    EXPECT(p.stride == p.cols + 8 && p.gain == 0.1 && p.real == 1.5f && p.mode == Mode::Exact)
    EXPECT(p.shape.tag == -1 && p.shape.rows == 1LL << 40)
    EXPECT(p.shape.sides[0][1] == 2 && p.shape.sides[1][0] == 3 && p.shape.sides[1][1] == 0)
    EXPECT(p.pair.x == 0.5f && p.pair.y == -2 && p.outs[1] == p.outs[0] + 4 && !p.outs[2])
    EXPECT(v.x == 1 && v.y == 2 && v.z == SCALE && d.x == 4 && d.y == 5 && d.z == 6)
    EXPECT(mode == Mode::Fast && act == GELU && low == -EPSILON && mask == ALL)
    EXPECT(parts[0] == p.in && !parts[1] && parts[2] == p.in + p.cols - 1)
    EXPECT(opaque.first == 9 && opaque.hidden == 0)
    EXPECT(eps == 0.2f && !bias && wrap == 0xffffffff && last == Mode::Exact && !z.x && !z.y)
    EXPECT(steps.x == 1 && steps.y == 3 && steps.z == 0)
    if (i < p.size()) p.outs[0][i] = wrong ? wrong : 2 * parts[0][i];
}
}
"""
)

# Each field of the first argument, and each later argument, has a line of its own.
ARGS = """\
    args:
      - cols: n
        in: x
        stride: n + 8
        shape: {rows: 1 << 40, tag: -1, sides: [[1, 2], [3]]}
        gain: 0.1
        real: 1.5
        pair: [0.5, -2]
        mode: ops::Mode::Exact
        outs: [y, y + 4]
      - [1, 2, SCALE]
      - {x: 4, y: 5, z: 6}
      - ops::Mode::Fast
      - ops::GELU
      - -ops::EPSILON
      - ops::ALL
      - [x, nullptr, x + n - 1]
      - {first: 9, ...: 0}
"""

EVERYTHING = MANIFEST.replace(
    LAUNCH, "  - kernel: ops::twice\n    grid: cdiv(n, 256)\n    block: 256\n" + ARGS
)

HOST_SOURCE = (
    SOURCE
    + """
#ifdef __HIP__
typedef hipStream_t Stream;
#else
typedef cudaStream_t Stream;
#endif
class Divisor {
    unsigned inverse;
public:
    Divisor(unsigned value) : inverse(~0u / value + 1) {}
    unsigned divide(unsigned n) const { return (unsigned long long)n * inverse >> 32; }
};
struct Paging { int pages; const Divisor size; };
void solve(const ops::Params<double> &p, uint3 v, dim3 d, ops::Mode mode, int act, float low,
           unsigned long long mask, const float *const *parts, ops::Opaque opaque, Stream stream,
           Divisor by, Paging paging, int threads = 128, Stream unused = 0)
{
    if (stream && !unused && by.divide(70) == 10 && paging.size.divide(p.cols) == paging.pages)
        ops::twice<<<(p.cols + 127) / 128, threads, 0, stream>>>(p, v, d, mode, act, low, mask,
                                                                parts, opaque);
}
"""
)

EVERYTHING_CALLED = MANIFEST.replace(
    "launch:\n" + LAUNCH,
    "call:\n    function: solve\n"
    + ARGS
    + "      - stream\n      - 7\n      - {size: 16, pages: n / 16}\n",
)


def launching(*launches, tensors=""):
    """MANIFEST with other launches, and perhaps more tensors."""
    listed = "".join(f"  - {launch}\n" for launch in launches)
    return MANIFEST.replace("launch:\n" + LAUNCH, f"{tensors}launch:\n{listed}")
