// The ring of operations. Any thread may call these at any time, and none of them waits, allocates or enters the
// kernel. A ticket stays safe to use after its slot has gone to another operation.
#ifndef NCCLRUN_PROFILER_RING_H
#define NCCLRUN_PROFILER_RING_H

#include "format.h"

// Prepares for a new group, whose launches count from 1.
void begin_launches(uint32_t group);

// Adds an operation, and returns its ticket, or 0 if there is no room.
uint64_t add_operation(struct recording *recording, const struct description *description);

void start_channel(struct recording *recording, uint64_t ticket, uint64_t gpu_time);
void stop_channel(struct recording *recording, uint64_t ticket, uint64_t gpu_time);

#endif
