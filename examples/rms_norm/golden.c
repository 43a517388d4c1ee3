#include <cordon/golden.h>
#include <math.h>

/* cordon_f64 hides the dtype, so one golden serves the whole sweep. */
void compute_golden(cordon_case *c)
{
    const double *x = cordon_f64(c, "x"), *weight = cordon_f64(c, "weight");
    double *y = cordon_f64(c, "y");
    int64_t cols = cordon_int(c, "cols");
    for (int64_t row = 0; row < cordon_int(c, "rows"); row++, x += cols, y += cols) {
        double sum = 0;
        for (int64_t i = 0; i < cols; i++)
            sum += x[i] * x[i];
        double root = sqrt(sum / (double)cols + cordon_real(c, "eps"));
        for (int64_t i = 0; i < cols; i++)
            y[i] = x[i] * weight[i] / root;
    }
}
