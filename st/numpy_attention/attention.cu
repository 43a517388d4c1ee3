// A block for each query and a thread for each column. The softmax is kept up as the keys go by.
__global__ void attention(int tokens, int width, const float *q, const float *k, const float *v,
                          const int *lengths, float *out)
{
    int first = blockIdx.y * tokens, query = first + blockIdx.x;
    float highest = -INFINITY, total = 0, sum = 0;
    for (int key = first; key <= query && key < first + lengths[blockIdx.y]; key++) {
        float score = 0;
        for (int i = 0; i < width; i++)
            score += q[query * width + i] * k[key * width + i];
        score /= sqrtf(width);
        float next = fmaxf(highest, score);
        float fade = expf(highest - next), weight = expf(score - next);
        total = total * fade + weight;
        sum = sum * fade + weight * v[key * width + threadIdx.x];
        highest = next;
    }
    out[query * width + threadIdx.x] = sum / total;
}
