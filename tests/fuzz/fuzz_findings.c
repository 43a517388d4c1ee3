/* A report of compute-sanitizer. */
#include "orchestrator/process/findings.h"
#include "tests/fuzz/fuzz.h"

#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autofree char *text = fuzz_text(data, size);
    g_auto(Result) result = {OUTCOME_PASS};
    bool has_changed = findings_apply(text, &result);
    g_assert(has_changed == (result.outcome != OUTCOME_PASS));
    g_assert(!has_changed || !strchr(result.message, '\n'));
    return 0;
}
