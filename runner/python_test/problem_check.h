/* A GPU MODE problem has no wanted outputs. Its own check_implementation judges each output, in the
 * reference's processes, which get the output as bytes and have their own copy of the inputs. */
#pragma once

#include "runner/python_test/reference.h"

/* Gives the reference its trial's inputs afresh, since a check may write to them. */
bool problem_check_prepare(Reference *reference);

/* Fetches the outputs that the team has `described`, and returns them if the check accepts them. */
GPtrArray *problem_check_outputs(Reference *reference, Team *team, const json_t *described);

/* The control for a submission's failure: in new processes, the check must accept the output of the
 * problem's own ref_kernel, if it has one. */
bool problem_check_confirm(Reference *reference);
