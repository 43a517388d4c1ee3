/* A golden that is a .npy file for each compared tensor. */
#include "runner/golden/kind.h"
#include "runner/golden/tensors.h"

static bool compute_golden(Golden *golden, const GoldenCall *call, Result *result)
{
    bool ok = true;
    for (guint i = 0; ok && i < call->c->tensors->len; i++) {
        const Tensor *tensor = case_tensor(call->c, i);
        if (call->tensors[i].required)
            ok = tensors_load(tensor, tensor->want_file, call->threads, call->tensors[i].data,
                              result);
    }
    return ok;
}

const GoldenOps golden_files = {.compute_golden = compute_golden};
