/* A tensor file is the in-memory file that holds a case's inputs and wanted outputs. The golden job
 * fills it, and every attempt at the task maps it read-only. This module defines its layout. */
#pragma once

#include "golden/case.h"

/* What the golden's `check` function has to do with an output. The golden job finds that out. */
enum { CHECK_NONE, CHECK_IGNORES, CHECK_COVERS };

typedef struct {
    char *initial; /* what the device's buffer starts with; NULL for POISON_FLOAT_BYTE throughout */
    char *want;    /* NULL unless the tensor is compared */
    char *check;   /* one byte after the wanted values, with one of the values above; or NULL */
} TensorFileEntry;

/* The size of the case's tensor file, which is a multiple of the page size. */
size_t tensor_file_bytes(const Case *c);
TensorFileEntry tensor_file_entry(const Case *c, void *tensor_file, guint tensor_index);
/* Whether the case's golden has a `check` function. */
bool tensor_file_has_check(const Case *c, void *tensor_file);

bool tensor_file_has_initial(const Tensor *tensor);
