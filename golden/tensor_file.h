/* A tensor file is the in-memory file that holds a case's inputs and wanted outputs. The golden job
 * fills it, and every attempt at the task maps it read-only. This module defines its layout. */
#pragma once

#include "golden/case.h"

/* What the golden's `check` function has to do with an output. The golden job finds that out. */
enum { CHECK_NONE, CHECK_IGNORES, CHECK_COVERS };

/* Whether a set of `--stress` has values for a case. */
typedef enum {
    VARIED_UNSET,
    VARIED_READY,
    VARIED_NEEDLESS, /* the tensors' ranges allow no other values of this kind */
    VARIED_REFUSED,  /* the golden had no finite outputs for them, or replaced them */
} VariedState;

/* What is known of an output besides its wanted values. Only `check` is set for ordinary inputs;
 * for the rest see runner/golden/varied.h. */
typedef struct {
    double sensitivity; /* the most that nudging the inputs moved an element */
    double largest,
        usual_largest; /* of the finite magnitudes; the second for the ordinary inputs */
    VariedState state;
    char check; /* CHECK_NONE, CHECK_IGNORES or CHECK_COVERS */
} OutputNotes;

typedef struct {
    char *initial; /* what the device's buffer starts with; NULL for POISON_FLOAT_BYTE throughout */
    char *want;    /* NULL unless the tensor is compared */
    OutputNotes *notes; /* likewise */
    char *check;        /* the member of those; or NULL */
} TensorFileEntry;

/* The size of the case's tensor file, which is a multiple of the page size. */
size_t tensor_file_bytes(const Case *c);
size_t tensor_file_offset(const Case *c, guint tensor_index);
TensorFileEntry tensor_file_entry(const Case *c, void *tensor_file, guint tensor_index);
/* Whether the case's golden has a `check` function. */
bool tensor_file_has_check(const Case *c, void *tensor_file);

bool tensor_file_has_initial(const Tensor *tensor);
