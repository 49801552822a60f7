// The signs by which a reader tells how long the process lived, and how it ended.
#ifndef NCCLRUN_PROFILER_LIFE_H
#define NCCLRUN_PROFILER_LIFE_H

#include <time.h>

#include "format.h"

// Linux answers this in user space, with no system call.
static inline int64_t read_clock(clockid_t clock) {
	struct timespec time;
	clock_gettime(clock, &time);
	return time.tv_sec * INT64_C(1000000000) + time.tv_nsec;
}

static inline int64_t now(void) { return read_clock(CLOCK_MONOTONIC); }

// Starts the heartbeat, and arranges for an exit to be marked. The header must stay mapped for good, unless this
// fails. Returns 0 or an errno.
int show_life(struct header *header);

#endif
