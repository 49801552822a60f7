// Operations are numbered as NCCL launches them, and not as the program calls them. NCCL reorders the collectives of a
// grouped call, but in the same way on every rank, and it reports a communicator's launches one at a time and in
// order, the replays of graphs among them.
#include "communicator.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "life.h"
#include "names.h"
#include "ring.h"

// Before 2.31, NCCL's count of a channel's work can fall behind the GPU's. From then on it reports each operation on
// that channel too early, with the times of another.
enum { FIRST_NCCL_THAT_KEEPS_COUNT = 23100, ALL_CHANNELS = UINT8_MAX };

// CUDA's threads report the launches of a graph, so successive events may come from different threads.
struct communicator {
	struct recording *recording;
	struct group *group;
	const int *mask;
	uint32_t id;                 // the latest that its slot has had
	_Atomic uint64_t *transfers; // two for each peer: the sends so far, and the receives
	_Atomic uint64_t next_numbers[KINDS];
	_Atomic uint32_t launch;
	_Atomic bool launch_is_new;
	_Atomic bool last_call_was_captured;
	_Atomic uint8_t early_channels; // how many may be reported too early
};

static struct communicator communicators[GROUP_SLOTS];

// Returns a slot that was never used, or else the one that was closed longest ago, or else -1.
static int choose_slot(struct recording *recording) {
	int chosen = -1;
	for (int slot = 0; slot < GROUP_SLOTS; slot++) {
		if (!LOAD(recording->groups[slot].id)) return slot;
		int64_t closed = LOAD(recording->groups[slot].closed);
		if (closed && (chosen < 0 || closed < LOAD(recording->groups[chosen].closed))) chosen = slot;
	}
	return chosen;
}

static void fill_group(struct group *group, uint32_t id, const struct opening *opening) {
	STORE(group->id, 0);
	atomic_thread_fence(memory_order_release);
	group->size = opening->size;
	group->place = opening->place;
	group->nodes = opening->nodes;
	group->hash = opening->hash;
	group->opened = now();
	snprintf(group->name, sizeof group->name, "%s", opening->name ? opening->name : "");
	STORE(group->uncounted, 0);
	STORE(group->closed, 0);
	STORE(group->collectives, 0);
	STORE(group->calls, 0);
	STORE(group->reported_calls, 0);
	PUBLISH(group->id, id);
}

struct communicator *open_communicator(struct recording *recording, const struct opening *opening) {
	int slot = choose_slot(recording);
	_Atomic uint64_t *transfers = slot < 0 ? NULL : calloc(opening->size, 2 * sizeof *transfers);
	if (!transfers) {
		note_gap(recording, GAP_COMMUNICATOR);
		return NULL;
	}

	struct communicator *communicator = &communicators[slot];
	uint32_t id = communicator->id + GROUP_SLOTS;
	if (!communicator->id || id < GROUP_SLOTS) id = GROUP_SLOTS + slot;
	*communicator = (struct communicator){
		.recording = recording,
		.group = &recording->groups[slot],
		.mask = opening->mask,
		.id = id,
		.transfers = transfers,
	};
	begin_launches(id);
	fill_group(communicator->group, id, opening);
	return communicator;
}

void close_communicator(struct communicator *communicator) {
	PUBLISH(communicator->group->closed, now());
	free(communicator->transfers);
	communicator->transfers = NULL;
}

struct call note_collective_call(struct communicator *communicator, const struct collective_call_event *event) {
	STORE(communicator->last_call_was_captured, event->captured);
	if (!event->captured) ADD(communicator->group->calls, 1);
	return (struct call){.known = true, .captured = event->captured, .type = type_named(event->type)};
}

struct call note_transfer_call(struct communicator *communicator, const struct transfer_call_event *event) {
	STORE(communicator->last_call_was_captured, event->captured);
	return (struct call){.known = true, .captured = event->captured};
}

void note_launch(struct communicator *communicator) { STORE(communicator->launch_is_new, true); }

static bool reports_channels(struct communicator *communicator) {
	return __atomic_load_n(communicator->mask, __ATOMIC_RELAXED) & EVENT_CHANNEL;
}

// Without channel events, a rank that uses the network is told of each replay of a graph, and another only of its
// capture. To count either would make them disagree.
static bool must_leave_out(struct communicator *communicator, struct call call) {
	if (!call.captured || reports_channels(communicator)) return false;
	note_gap(communicator->recording, GAP_GRAPH);
	return true;
}

static void distrust_channels(struct communicator *communicator, uint8_t channels) {
	if (communicator->recording->header.nccl_version >= FIRST_NCCL_THAT_KEEPS_COUNT) return;
	if (channels > LOAD(communicator->early_channels)) STORE(communicator->early_channels, channels);
}

static enum reports expect_reports(struct communicator *communicator, uint8_t channels, struct call call) {
	if (!reports_channels(communicator)) return REPORTS_NONE;
	// NCCL counts the work of a replay only if the latest call was a captured one.
	if (call.captured && !LOAD(communicator->last_call_was_captured)) distrust_channels(communicator, ALL_CHANNELS);

	uint8_t early = LOAD(communicator->early_channels);
	if (!early) return REPORTS_TRUE;
	return channels > early ? REPORTS_SOME_EARLY : REPORTS_ALL_EARLY;
}

// A launch takes a number only if its end will be reported, so that the ring can tell which is next to end.
static uint64_t record(struct communicator *communicator, struct description *operation) {
	if (operation->reports != REPORTS_NONE && LOAD(communicator->launch_is_new)) {
		STORE(communicator->launch_is_new, false);
		STORE(communicator->launch, LOAD(communicator->launch) + 1);
	}
	operation->launch = LOAD(communicator->launch);
	operation->group = communicator->id;
	operation->queued = now();
	return add_operation(communicator->recording, operation);
}

// NCCL 2.27 does not say what is captured. But without channel events its own numbers stand still over a graph's
// collectives, so a number that comes again shows that there are graphs.
static void watch_for_graphs(struct communicator *communicator, enum kind kind, uint64_t number) {
	if (kind != OTHER_KIND && number < LOAD(communicator->next_numbers[kind])) {
		STORE(communicator->group->uncounted, 1);
		note_gap(communicator->recording, GAP_GRAPH);
	}
	STORE(communicator->next_numbers[kind], number + 1);
}

// A channel's end is that of its first thread. In a ring or in PAT all the threads end together. In a tree, NVLS or
// CollNet the first only passes the input on, and others wait for the result.
static bool ends_early(const char *algorithm) {
	return !algorithm || (strcmp(algorithm, "RING") != 0 && strcmp(algorithm, "PAT") != 0);
}

uint64_t record_collective(struct communicator *communicator, const struct collective_event *event, struct call call) {
	if (must_leave_out(communicator, call)) return 0;
	struct group *group = communicator->group;
	enum kind kind = kind_named(event->function);
	enum type type = type_named(event->type);
	int parts = kind == ALL_GATHER || kind == REDUCE_SCATTER ? group->size : 1;
	if (!call.known) watch_for_graphs(communicator, kind, event->number);
	bool counts = !LOAD(group->uncounted);

	struct description operation = {
		.bytes = kind == OTHER_KIND ? -1 : bytes_of(type, event->count, parts),
		.sequence = counts ? LOAD(group->collectives) + 1 : 0,
		.peer = kind == BROADCAST || kind == REDUCE ? event->root : -1,
		.kind = kind,
		.type = kind == ALL_GATHER || kind == BROADCAST ? call.type : type, // NCCL launches these two as bytes.
		.channels = event->channels,
		.reports = expect_reports(communicator, event->channels, call),
		.ends_early = ends_early(event->algorithm),
	};
	// A kernel on symmetric memory has no protocol. It reports only on its first collective, and never in a graph.
	bool symmetric = event->protocol && !*event->protocol;
	if (symmetric && (call.captured || !event->channels)) operation.reports = REPORTS_NONE;

	uint64_t ticket = record(communicator, &operation);
	if (counts) PUBLISH(group->collectives, operation.sequence);
	if (call.known && !call.captured) ADD(group->reported_calls, 1);
	return ticket;
}

uint64_t record_transfer(struct communicator *communicator, const struct transfer_event *event, struct call call) {
	// A send to oneself waits for no one. The GPU counts it as work, always on the same channels, but NCCL may not.
	if (event->peer == communicator->group->place) {
		distrust_channels(communicator, event->channels);
		return 0;
	}
	enum kind kind = kind_named(event->function);
	bool has_peer = event->peer >= 0 && event->peer < communicator->group->size && communicator->transfers;
	if ((kind != SEND && kind != RECEIVE) || !has_peer || must_leave_out(communicator, call)) return 0;

	enum type type = type_named(event->type);
	struct description operation = {
		.bytes = bytes_of(type, event->count, 1),
		.sequence = ADD(communicator->transfers[2 * (size_t)event->peer + (kind == RECEIVE)], 1) + 1,
		.peer = event->peer,
		.kind = kind,
		.type = type,
		.channels = event->channels,
		.reports = event->channels ? expect_reports(communicator, event->channels, call) : REPORTS_NONE,
	};
	return record(communicator, &operation);
}
