#include <cordon/golden.h>
#include <math.h>

void compute_golden(cordon_case *c)
{
    const double *gain = cordon_f64(c, "gain"), *bias = cordon_f64(c, "bias");
    double *mean = cordon_f64(c, "mean"), epsilon = cordon_real(c, "epsilon");
    int64_t rows = cordon_int(c, "rows"), width = cordon_int(c, "width");
    for (int64_t row = 0; row < rows; row++) {
        const double *x = cordon_f64(c, "x") + row * width;
        double *y = cordon_f64(c, "y") + row * width, variance = 0;
        for (int64_t i = 0; i < width; i++)
            mean[row] += x[i] / (double)width;
        for (int64_t i = 0; i < width; i++)
            variance += pow(x[i] - mean[row], 2) / (double)width;
        for (int64_t i = 0; i < width; i++)
            y[i] = (x[i] - mean[row]) / sqrt(variance + epsilon) * gain[i] + bias[i];
    }
}
