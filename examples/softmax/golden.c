#include <cordon/golden.h>
#include <math.h>

void compute_golden(cordon_case *c)
{
    int64_t rows = cordon_int(c, "rows"), cols = cordon_int(c, "cols");
    for (int64_t row = 0; row < rows; row++) {
        const double *in = cordon_f64(c, "logits") + row * cols;
        double *out = cordon_f64(c, "probabilities") + row * cols;
        double largest = -INFINITY, sum = 0;
        for (int64_t i = 0; i < cols; i++)
            largest = fmax(largest, in[i]);
        for (int64_t i = 0; i < cols; i++)
            sum += out[i] = exp(in[i] - largest);
        for (int64_t i = 0; i < cols; i++)
            out[i] /= sum;
    }
}
