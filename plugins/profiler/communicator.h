// What the recorder keeps for each communicator, and how it turns NCCL's events into operations.
#ifndef NCCLRUN_PROFILER_COMMUNICATOR_H
#define NCCLRUN_PROFILER_COMMUNICATOR_H

#include "format.h"
#include "interface.h"

struct communicator;

// What NCCL says of a new communicator.
struct opening {
	const char *name;
	uint64_t hash;
	int nodes, size, place;
	const int *mask; // The events that NCCL sends, which its RAS service may change.
};

// What the program's call adds to an operation. NCCL 2.27 reports no calls.
struct call {
	bool known;
	bool captured; // in a CUDA graph
	enum type type;
};

// These two may allocate, and only one thread may be in them at a time. The first returns NULL if there is no room.
struct communicator *open_communicator(struct recording *recording, const struct opening *opening);
void close_communicator(struct communicator *communicator);

// The rest neither wait nor allocate. Those that record an operation return its ticket, or 0 if they leave it out.
struct call note_collective_call(struct communicator *communicator, const struct collective_call_event *event);
struct call note_transfer_call(struct communicator *communicator, const struct transfer_call_event *event);
void note_launch(struct communicator *communicator);
uint64_t record_collective(struct communicator *communicator, const struct collective_event *event, struct call call);
uint64_t record_transfer(struct communicator *communicator, const struct transfer_event *event, struct call call);

#endif
