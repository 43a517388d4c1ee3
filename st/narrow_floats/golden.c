#include <cordon/golden.h>
#include <string.h>

void compute_golden(cordon_case *c)
{
    const char *outputs[] = {"f16", "bf16", "e4m3", "e5m2"};
    for (int i = 0; i < 4; i++)
        memcpy(cordon_f64(c, outputs[i]), cordon_f64(c, "x"),
               cordon_count(c, "x") * sizeof(double));
}
