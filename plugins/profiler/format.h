// The layout of a recording: a header, a table of groups, and a ring of operations. Numbers are little-endian, and
// text ends with a zero. internal/format/recording reads it. A change to either needs a new FORMAT_VERSION.
//
// Times on the host are nanoseconds of the monotonic clock, unless a field says otherwise.
#ifndef NCCLRUN_PROFILER_FORMAT_H
#define NCCLRUN_PROFILER_FORMAT_H

#include <stdatomic.h>
#include <stddef.h>
#include <stdint.h>

#define MAGIC "NCCLRUN RECORD\n"
#define FILE_SUFFIX ".ncclrec"

enum { FORMAT_VERSION = 1, GROUP_SLOTS = 1024, LEAST_RING_SLOTS = 64, MOST_RING_SLOTS = 1 << 20 };

// These bits say what the recorder knows that it has missed.
enum {
	GAP_COMMUNICATOR = 1 << 0, // There was no room for a communicator.
	GAP_UNFINISHED = 1 << 1,   // There was no room for an unfinished operation.
	GAP_GRAPH = 1 << 2,        // Operations in a CUDA graph were left out, or left without a number.
};

struct header {
	char magic[16]; // This is written last.
	uint32_t version;
	uint32_t ring_slots;
	uint32_t launches_only;
	int32_t nccl_version; // 0 if unknown
	int32_t pid;
	int32_t rank, world_size; // -1 and 0 if unknown
	_Atomic uint32_t exited;
	int64_t began; // since 1970
	_Atomic int64_t heartbeat;
	_Atomic int64_t clock_offset; // what to add to a time, to have it since 1970
	_Atomic uint32_t gaps;
	char unused_1[52];

	// Each try for a slot takes a ticket, from 1. The slot of a ticket is (ticket - 1) % ring_slots.
	_Atomic uint64_t tickets;
	_Atomic uint64_t spare_tickets; // those that stand for no operation
	char unused_2[112];

	char host[256], node[256], job[512];
	uint8_t gpu[16]; // the UUID of the first communicator's device, or zeros
	char unused_3[2800];
};

// A group is this process's place in a communicator.
struct group {
	_Atomic uint32_t id; // The slot is id % GROUP_SLOTS. It is 0 while the slot is empty or being filled.
	int32_t size, place, nodes;
	uint64_t hash;
	int64_t opened;
	char name[60];
	_Atomic uint32_t uncounted; // whether the count of collectives has ceased to be that of the other ranks
	_Atomic int64_t closed;
	_Atomic uint64_t collectives;
	// These count the collectives that were called outside a graph, and those of them whose launch NCCL reported.
	_Atomic uint64_t calls, reported_calls;
};

enum kind { OTHER_KIND, ALL_REDUCE, ALL_GATHER, REDUCE_SCATTER, BROADCAST, REDUCE, SEND, RECEIVE, KINDS };

enum type {
	OTHER_TYPE, FLOAT32, BFLOAT16, FLOAT16, INT8, UINT8, INT32, UINT32, INT64, UINT64, FLOAT64, FLOAT8_E4M3,
	FLOAT8_E5M2, TYPES,
};

// How far NCCL's reports on an operation's channels can be believed.
enum reports {
	REPORTS_TRUE,
	REPORTS_SOME_EARLY, // Some channels may be reported early, with another operation's times, but not all.
	REPORTS_ALL_EARLY,  // Any channel may be.
	REPORTS_NONE,       // There will be none.
};

// What is known of an operation at its launch.
struct description {
	int64_t queued;
	int64_t bytes;     // -1 if unknown
	uint64_t sequence; // 0 if unknown
	uint32_t group;    // its id
	uint32_t launch;   // the same for the operations of one kernel
	int32_t peer;      // or the root, or -1
	uint8_t kind, type;
	uint8_t channels; // 0 if NCCL does not say
	uint8_t reports : 7;
	uint8_t ends_early : 1; // whether the GPU may report its end while the kernel still waits
};

enum { DESCRIPTION_WORDS = sizeof(struct description) / sizeof(uint64_t) };

// A slot's owner is twice its ticket, plus SLOT_BUSY while a thread changes the slot. The ticket is 0 while the slot is
// empty or being filled. The fields after the checksum make sense after each store, so a process may die between any.
enum { SLOT_BUSY = 1 };

struct slot {
	_Atomic uint64_t owner;
	_Atomic uint64_t description[DESCRIPTION_WORDS];
	_Atomic uint32_t checksum;         // of the ticket and the description
	_Atomic uint16_t started, stopped; // counts of channels
	_Atomic uint64_t gpu_start, gpu_end;
	_Atomic int64_t finished;
};

struct recording {
	struct header header;
	struct group groups[GROUP_SLOTS];
	struct slot ring[];
};

_Static_assert(sizeof(struct header) == 4096 && offsetof(struct header, tickets) == 128, "the header has changed");
_Static_assert(sizeof(struct group) == 128 && sizeof(struct slot) == 80, "a slot has changed");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ && sizeof(void *) == 8, "this platform is not supported");

// Every access on the hot path names its order, since the default would cost a barrier.
#define LOAD(field) atomic_load_explicit(&(field), memory_order_relaxed)
#define STORE(field, value) atomic_store_explicit(&(field), value, memory_order_relaxed)
#define PUBLISH(field, value) atomic_store_explicit(&(field), value, memory_order_release)
#define ADD(field, value) atomic_fetch_add_explicit(&(field), value, memory_order_relaxed)

static inline void note_gap(struct recording *recording, uint32_t gap) {
	if (!(LOAD(recording->header.gaps) & gap)) atomic_fetch_or(&recording->header.gaps, gap);
}

#endif
