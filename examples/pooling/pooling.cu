enum class Pooling { Max, Average };

struct Image {
    const float *pixels;
    int height, width;
    int pitch; // in elements
};

struct PoolingParams {
    Image in;
    int2 window;
    Pooling kind;
};

// One thread reduces one window. Windows do not overlap, and partial ones are dropped.
__global__ void pool(PoolingParams params, float *out, float scale = 1.0F)
{
    const int columns = params.in.width / params.window.x;
    const int i = static_cast<int>(blockIdx.x * blockDim.x + threadIdx.x);
    if (i >= columns * (params.in.height / params.window.y))
        return;
    const int first =
        i / columns * params.window.y * params.in.pitch + i % columns * params.window.x;
    float sum = 0;
    float most = -INFINITY;
    for (int y = 0; y < params.window.y; y++) {
        for (int x = 0; x < params.window.x; x++) {
            const float pixel = params.in.pixels[first + y * params.in.pitch + x];
            sum += pixel;
            most = fmaxf(most, pixel);
        }
    }
    const float mean = sum / static_cast<float>(params.window.x * params.window.y);
    out[i] = scale * (params.kind == Pooling::Max ? most : mean);
}
