/* A tensor file is the in-memory file that holds a case's inputs and wanted outputs. The golden job
 * fills it, and every attempt at the task maps it read-only. This module defines its layout. */
#pragma once

#include "golden/case.h"

typedef struct {
    char *initial; /* what the device's buffer starts with; NULL for POISON_FLOAT_BYTE throughout */
    char *want;    /* NULL unless the tensor is compared */
} TensorFileEntry;

/* The size of the case's tensor file, which is a multiple of the page size. */
size_t tensor_file_bytes(const Case *c);
TensorFileEntry tensor_file_entry(const Case *c, void *tensor_file, guint tensor_index);
bool tensor_file_has_initial(const Tensor *tensor);
