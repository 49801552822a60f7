// Which process of which job this is, by its launcher's variables.
#ifndef NCCLRUN_PROFILER_IDENTITY_H
#define NCCLRUN_PROFILER_IDENTITY_H

#include <stdbool.h>

#include "format.h"

// Returns a variable's value, or NULL if it is unset or empty.
const char *variable(const char *name);

// Reads a variable that holds a whole number from least to most.
bool read_number(const char *name, long least, long most, int32_t *number);

// Fills in the host, node, pid, rank, world size, job and GPU.
void identify(struct header *header);

#endif
