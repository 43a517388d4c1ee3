/* Finds the PyTorch that a Python interpreter would import, for tasks with `framework: torch`. It
 * does not import the package, which would take seconds. */
#pragma once

/* A pattern for the start of the name of any of its headers. */
#define TORCH_HEADERS "(torch|ATen|c10)/"

typedef struct {
    char *directory;      /* of the package; NULL if it was not found */
    char *python_headers; /* the directory that would hold Python.h */
} Torch;

/* Asks each interpreter once in a process. The result is borrowed. */
const Torch *torch_locate(const char *python);
