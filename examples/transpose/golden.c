#include <cordon/golden.h>

void compute_golden(cordon_case *c)
{
    const float *input = cordon_data(c, "input");
    float *output = cordon_data(c, "output");
    int64_t rows = cordon_int(c, "rows"), cols = cordon_int(c, "cols");
    for (int64_t row = 0; row < rows; row++)
        for (int64_t col = 0; col < cols; col++)
            output[col * rows + row] = input[row * cols + col];
}
