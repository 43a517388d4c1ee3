constexpr int MAX_COLS = 128;

// One thread finds the `count` highest scores of one row, best first. Of equal ones it takes the
// last.
__global__ void top_k(int cols, int stride, int count, const int *scores, int *indices)
{
    scores += static_cast<long>(threadIdx.x) * stride;
    indices += static_cast<long>(threadIdx.x) * count;
    bool taken[MAX_COLS] = {};
    for (int k = 0; k < count; k++) {
        int best = -1;
        for (int i = 0; i < cols; i++)
            if (!taken[i] && (best < 0 || scores[i] >= scores[best]))
                best = i;
        if (best < 0)
            return;
        taken[best] = true;
        indices[k] = best;
    }
}
