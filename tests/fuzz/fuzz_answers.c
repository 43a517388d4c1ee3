/* What the process of a Python candidate says of its outputs, which the checker cannot trust. */
#include "runner/python_test/outputs.h"
#include "tests/fuzz/fuzz.h"

static const char WANTED[] =
    "{\"tensors\": [{\"name\": \"output\", \"type\": \"float32[4]\"}], \"changed\": [\"x\"]}";

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    g_autoptr(json_t) wanted_facts = json_loads(WANTED, 0, NULL);
    g_autoptr(json_t) answer = json_loadb((const char *)data, size, 0, NULL);
    g_autoptr(json_t) described = json_pack("[O?]", answer);
    g_autoptr(GPtrArray) wanted = g_ptr_array_new(), got = g_ptr_array_new();
    Bundle reference = {wanted_facts}, candidate = {answer};
    g_ptr_array_add(wanted, &reference);
    g_ptr_array_add(got, &candidate);

    const PythonJob job = {.candidate_name = "new.py", .ranks = 1};
    const Trial trial = {.wanted = wanted};
    g_auto(Result) result = {OUTCOME_PASS};
    bool has_passed = outputs_check_form(&job, &trial, described, &result) &&
                      outputs_check_inputs(&job, &trial, got, &result);
    g_assert(has_passed == (result.outcome == OUTCOME_PASS));
    g_assert(!has_passed || json_array_size(json_object_get(answer, "tensors")) == 1);
    return 0;
}
