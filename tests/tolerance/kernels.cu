// The kernels of the tolerance study; study.py says how they are used. Each is a template over the
// element type, and takes `how`, which chooses one of several right ways to compute the result or
// one of four wrong ones.
#include <cuda_bf16.h>
#include <cuda_fp16.h>

enum How {
    FORWARD,  // sums in f32, first term to last
    BACKWARD, // last term to first
    SPLIT,    // 32 strided partial sums, then a tree, as a warp would
    ROUNDED,  // as FORWARD, with fast intrinsics and intermediates rounded to the element type
    TAIL,     // wrong: the last terms of each sum, or the last elements, are left out
    SCALE,    // wrong: the result, or its change, is 10% too large
    STALE,    // wrong: one tile of the output is computed from its neighbour's inputs
    IDLE,     // wrong: nothing is done
};

enum { TAIL_TERMS = 16, STALE_TILE = 16 };

template <class Term> __device__ float add_up(int how, int n, Term term)
{
    if (how == SPLIT) {
        float partial[32] = {};
        for (int i = 0; i < n; i++)
            partial[i % 32] += term(i);
        for (int step = 16; step; step /= 2)
            for (int i = 0; i < step; i++)
                partial[i] += partial[i + step];
        return partial[0];
    }
    float sum = 0;
    for (int i = 0; i < (how == TAIL ? n - TAIL_TERMS : n); i++)
        sum += term(how == BACKWARD ? n - 1 - i : i);
    return sum;
}

template <class T> __device__ float step(int how, float value)
{
    return how == ROUNDED ? (float)(T)value : value;
}

__device__ float scaled(int how, float value)
{
    return how == SCALE ? 1.1f * value : value;
}

__device__ float exponential(int how, float x)
{
    return how == ROUNDED ? __expf(x) : expf(x);
}

// The column whose inputs an element is computed from. The stale tile is in the first row.
__device__ int source(int how, int row, int column)
{
    bool is_stale = how == STALE && row == 0 && column / STALE_TILE == 1;
    return is_stale ? column - STALE_TILE : column;
}

// This thread's row or element, or -1 if it has none.
__device__ int work(int how, int count)
{
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    return how == IDLE || i >= count ? -1 : i;
}

template <class T> __global__ void softmax(int how, int rows, int n, int is_log, const T *x, T *y)
{
    int row = work(how, rows);
    if (row < 0)
        return;
    x += row * n;
    float most = -INFINITY;
    for (int i = 0; i < n; i++)
        most = fmaxf(most, (float)x[i]);
    auto term = [&](int i) { return step<T>(how, exponential(how, (float)x[i] - most)); };
    float sum = add_up(how, n, term);
    for (int i = 0; i < n; i++) {
        int from = source(how, row, i);
        y[row * n + i] = scaled(how, is_log ? (float)x[from] - most - logf(sum) : term(from) / sum);
    }
}

// Layer normalisation, or RMS normalisation if `bias` is null.
template <class T>
__global__ void normalise(int how, int rows, int n, const T *x, const T *gain, const T *bias, T *y)
{
    int row = work(how, rows);
    if (row < 0)
        return;
    x += row * n;
    float mean = bias ? add_up(how, n, [&](int i) { return (float)x[i]; }) / n : 0;
    auto square = [&](int i) { return ((float)x[i] - mean) * ((float)x[i] - mean); };
    float factor = rsqrtf(add_up(how, n, square) / n + 1e-5f);
    for (int i = 0; i < n; i++) {
        int from = source(how, row, i);
        float value = step<T>(how, step<T>(how, ((float)x[from] - mean) * factor) * (float)gain[i]);
        y[row * n + i] = scaled(how, value + (bias ? (float)bias[i] : 0));
    }
}

// c = a * transpose(b), followed by SiLU if asked for.
template <class T, class Out>
__global__ void gemm(int how, int m, int n, int k, int has_silu, const T *a, const T *b, Out *c)
{
    int i = work(how, m * n);
    if (i < 0)
        return;
    a += i / n * k;
    b += source(how, i / n, i % n) * k;
    float sum = step<Out>(how, add_up(how, k, [&](int j) { return (float)a[j] * (float)b[j]; }));
    c[i] = scaled(how, has_silu ? sum / (1 + exponential(how, -sum)) : sum);
}

// Causal attention of the last `rows` of `n` tokens. Flash attention rounds the probabilities
// before it multiplies them by the values.
template <class T>
__global__ void attention(int how, int rows, int n, int width, const T *q, const T *k, const T *v,
                          float *scores, T *y)
{
    int row = work(how, rows);
    if (row < 0)
        return;
    int seen = n - rows + row + 1;
    scores += row * n;
    float most = -INFINITY;
    for (int j = 0; j < seen; j++) {
        auto product = [&](int d) { return (float)q[row * width + d] * (float)k[j * width + d]; };
        scores[j] = add_up(how == TAIL ? FORWARD : how, width, product) * rsqrtf((float)width);
        most = fmaxf(most, scores[j]);
    }
    for (int j = 0; j < seen; j++)
        scores[j] = exponential(how, scores[j] - most);
    float sum = add_up(how, seen, [&](int j) { return scores[j]; });
    for (int d = 0; d < width; d++) {
        int from = source(how, row, d);
        auto term = [&](int j) { return step<T>(how, scores[j]) * (float)v[j * width + from]; };
        y[row * width + d] = scaled(how, add_up(how, seen, term) / sum);
    }
}

// Sums of rows of x, or of x * w. A lone sum has no tiles of output, so its stale tile is one of
// 256 terms that was never loaded, and still holds zeros.
template <class T, class Out>
__global__ void reduce(int how, int rows, int n, const T *x, const T *w, Out *y)
{
    int row = work(how, rows);
    if (row < 0)
        return;
    auto term = [&](int i) {
        int from = source(how, 0, row) * n + i;
        bool is_stale = how == STALE && rows == 1 && i / 256 == 1;
        return is_stale ? 0 : (float)x[from] * (w ? (float)w[from] : 1);
    };
    y[row] = scaled(how, add_up(how, n, term));
}

// A running sum, in blocks whose totals are carried from one to the next.
template <class T> __global__ void scan(int how, int n, const T *x, T *y)
{
    if (work(how, 1) < 0)
        return;
    int block = how == FORWARD ? n : how == BACKWARD ? 32 : how == SPLIT ? 256 : 1024;
    float carry = 0, sum = 0;
    for (int i = 0; i < n; i++) {
        if (i % block == 0) {
            carry += sum;
            sum = 0;
        }
        sum += how == TAIL && i >= n - TAIL_TERMS ? 0 : (float)x[source(how, 0, i)];
        y[i] = scaled(how, carry + sum);
    }
}

template <class T> __global__ void gelu(int how, int n, const T *x, T *y)
{
    int i = work(how, n);
    if (i < 0)
        return;
    float value = (float)x[source(how, 0, i)];
    float inner = step<T>(how, 0.7978845608f * (value + 0.044715f * value * value * value));
    float result = how == BACKWARD ? value / (1 + expf(-2 * inner))
                                   : 0.5f * value * (1 + step<T>(how, tanhf(inner)));
    y[i] = how == TAIL && i >= n - TAIL_TERMS ? 0 : scaled(how, result);
}

// An optimiser's changes may be too small to show in a few narrow weights, so its wrong tail and
// its stale tile are a block of 256.
__device__ int weight(int how, int n, int *from)
{
    int i = work(how, how == TAIL ? n - 256 : n);
    *from = how == STALE && i / 256 == 1 ? i - 256 : i;
    return i;
}

template <class T> __global__ void sgd(int how, int n, float rate, const T *g, T *w)
{
    int from, i = weight(how, n, &from);
    if (i < 0)
        return;
    float change = scaled(how, step<T>(how, rate * (float)g[from]));
    w[i] = how == BACKWARD ? fmaf(-rate, (float)g[i], (float)w[i]) : (float)w[i] - change;
}

template <class T> __global__ void adamw(int how, int n, float rate, const T *g, T *m, T *v, T *w)
{
    int from, i = weight(how, n, &from);
    if (i < 0)
        return;
    float gradient = (float)g[from], first = (float)m[i], second = (float)v[i];
    first = how == BACKWARD ? first + 0.1f * (gradient - first)
                            : step<T>(how, 0.9f * first) + 0.1f * gradient;
    second = step<T>(how, 0.99f * second) + 0.01f * gradient * gradient;
    float update = step<T>(how, first) / step<T>(how, sqrtf(second) + 1e-8f);
    w[i] = step<T>(how, (float)w[i] * (1 - 0.1f * rate)) - scaled(how, rate * update);
    m[i] = first;
    v[i] = second;
}
