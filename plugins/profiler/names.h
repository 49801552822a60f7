// NCCL's names for operations and for the types of elements.
#ifndef NCCLRUN_PROFILER_NAMES_H
#define NCCLRUN_PROFILER_NAMES_H

#include "format.h"

enum kind kind_named(const char *name);
enum type type_named(const char *name);

// Returns the size of so many elements in each of so many parts, or -1 if it is unknown.
int64_t bytes_of(enum type type, size_t count, int parts);

#endif
