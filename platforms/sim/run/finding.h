/* Ending the work early, and saying where. A `pc` is a return address in the image; NULL stands for
 * the innermost line of the user's on the running stack. */
#pragma once

#include "platforms/sim/run/state.h"

/* Ends the work with a fault of the running thread, or of the host. These do not return, but are
 * not marked so: AddressSanitizer would then try to clean a stack that it does not know. */
void finding_report(const void *pc, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Keeps a fault for later. It then comes before any other, which it may well have caused. */
void finding_postpone(const char *text);
/* Reports the kept fault, if there is one. */
void finding_flush(void);
extern char *finding_postponed;

/* Ends the work with the result as it stands. */
void finding_stop(void);

/* Ends the work because the host has no memory for this. */
void finding_blame_host(const char *what);

/* "file:line", or that of the launch if there is none. */
char *finding_place(const void *pc);
/* "(1, 0, 0)" */
char *finding_index(CordonSimIndex index);

/* While this is on, a crash is a finding. */
void finding_catch_signals(bool is_on);

/* Takes a part of a message, and frees it when the work ends: whoever reports cannot. */
const char *finding_keep(char *text);
