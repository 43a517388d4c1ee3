/* The end of a dry run, which has no wanted outputs: the candidate's are saved as .npy files. */
#pragma once

#include "runner/python_test/team.h"

/* Fetches the outputs that the candidate has `described`, and saves them in the job's `dump`. */
bool dry_run_save(Team *candidate, const json_t *described);
