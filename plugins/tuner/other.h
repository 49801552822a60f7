// The tuner that NCCL would load if it were not given this one, such as a cloud's own. `ncclrun tune` passes NCCL's
// queries on to it, in order to measure against it. No other program ever has one.
#ifndef NCCLRUN_TUNER_OTHER_H
#define NCCLRUN_TUNER_OTHER_H

#include <stdbool.h>

#include "interface.h"

// What NCCL says of a new communicator. Before the fifth interface it gives only ranks, nodes and log.
struct start {
	uint64_t id;
	size_t ranks, nodes;
	logger log;
	void *domains, *constants;
};

// The other tuner's state for one communicator.
struct other_context {
	bool started;
	void *context;
};

// Takes the other tuner's symbol for a version of the interface, from 2 to 6. Call it before NCCL starts.
void set_other(const void *tuner, int version);
bool other_sets_chunk_size(void);

void start_other(struct other_context *other, struct start start);
void finish_other(struct other_context *other);

// These two need a context that has started.
int ask_other(const struct other_context *other, int collective, size_t bytes, int pipelined, float *costs,
              int algorithms, int protocols, int registered, int *channels);
int ask_other_chunk_size(const struct other_context *other, int collective, size_t bytes, int algorithm, int protocol,
                         int channels, size_t *chunk_size);

#endif
