#include <cordon/golden.h>
#include <math.h>
#include <string.h>

/* A golden sees every tensor without its padding. */
void compute_golden(cordon_case *c)
{
    const double *image = cordon_f64(c, "image");
    double *out = cordon_f64(c, "out");
    int64_t width = cordon_int(c, "width"), tall = cordon_int(c, "tall"),
            wide = cordon_int(c, "wide");
    int is_max = strcmp(cordon_name(c, "kind"), "Pooling::Max") == 0;
    for (int64_t i = 0, columns = width / wide; i < cordon_count(c, "out"); i++) {
        const double *window = image + i / columns * tall * width + i % columns * wide;
        out[i] = is_max ? -INFINITY : 0;
        for (int64_t k = 0; k < tall * wide; k++) {
            double pixel = window[k / wide * width + k % wide];
            out[i] = is_max ? fmax(out[i], pixel) : out[i] + pixel / (double)(tall * wide);
        }
    }
}
