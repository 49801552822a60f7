// What NCCL expects of a profiler plugin, as far as the recorder uses it. Enumerations are passed as int.
//
// NCCL 2.27 takes version 4. Later releases would too, but they leave a send's count of channels out of it.
#ifndef NCCLRUN_PROFILER_INTERFACE_H
#define NCCLRUN_PROFILER_INTERFACE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

// These are the types of event, and their bits in the mask. NCCL also sends the parents of the types in the mask.
enum {
	EVENT_LAUNCH = 1 << 0,          // one kernel, with all the operations in it
	EVENT_COLLECTIVE = 1 << 1,      // a collective within a launch
	EVENT_TRANSFER = 1 << 2,        // a send or a receive within a launch
	EVENT_CHANNEL = 1 << 6,         // one channel's work on an operation, on the GPU
	EVENT_COLLECTIVE_CALL = 1 << 9, // from version 5, the program's call, which is the parent of the operation
	EVENT_TRANSFER_CALL = 1 << 10,
};

enum { STATE_CHANNEL_STOPPED = 22 };
enum { SUCCESS = 0 };

typedef void (*logger)(int level, unsigned long subsystems, const char *file, int line, const char *format, ...);

struct collective_event {
	uint64_t number; // counts for each function apart
	const char *function;
	const void *input;
	void *output;
	size_t count;
	int root;
	const char *type;
	uint8_t channels, warps;
	const char *algorithm, *protocol;
};

struct transfer_event {
	const char *function;
	void *buffer;
	const char *type;
	size_t count;
	int peer;
	uint8_t channels;
};

struct channel_event {
	uint8_t channel;
	uint64_t gpu_time;
};

struct collective_call_event {
	const char *function;
	size_t count;
	const char *type;
	int root;
	void *stream;
	bool captured;
};

struct transfer_call_event {
	const char *function;
	size_t count;
	const char *type;
	void *stream;
	bool captured;
};

union event_details {
	struct collective_event collective;
	struct transfer_event transfer;
	struct channel_event channel;
	struct collective_call_event collective_call;
	struct transfer_call_event transfer_call;
};

struct event_v4 {
	uint8_t type;
	void *parent;
	int rank;
	union event_details details;
};

struct event_v5 {
	uint64_t type;
	void *parent;
	int rank;
	union event_details details;
};

struct state_details {
	uint64_t gpu_time;
};

struct profiler_v4 { // NCCL 2.27
	const char *name;
	int (*init)(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks, int rank, logger log);
	int (*start)(void *context, void **handle, struct event_v4 *event);
	int (*stop)(void *handle);
	int (*change)(void *handle, int state, struct state_details *details);
	int (*finish)(void *context);
};

struct profiler_v5 { // 2.28 and later
	const char *name;
	int (*init)(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks, int rank, logger log);
	int (*start)(void *context, void **handle, struct event_v5 *event);
	int (*stop)(void *handle);
	int (*change)(void *handle, int state, struct state_details *details);
	int (*finish)(void *context);
};

#endif
