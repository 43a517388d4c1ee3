/* Writes the verdicts that rest on an attempt to the journal, each with its message, the verdicts
 * of its cases and the command that reproduces it. */
#pragma once

#include "orchestrator/run/session.h"

/* Journals an attempt that ended before it reached a device, and returns its number. */
int session_attempt_without_device(const Session *session, const SelectedTask *selected,
                                   const Result *result, const char *case_name, const char *log,
                                   int64_t microseconds);

/* `attempt` is a number in the journal. `remark` ends the message, and may be NULL. */
void session_verdict_from(const Session *session, const SelectedTask *selected, Verdict verdict,
                          int attempt, const char *remark);
