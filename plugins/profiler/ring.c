#include "ring.h"

#include <stdbool.h>
#include <string.h>

#include "life.h"

// For each slot of the table of groups, this has the latest launch in which an operation has finished.
static _Atomic uint32_t finished_launches[GROUP_SLOTS];

void begin_launches(uint32_t group) { STORE(finished_launches[group % GROUP_SLOTS], 0); }

static struct slot *slot_of(struct recording *recording, uint64_t ticket) {
	return &recording->ring[(ticket - 1) % recording->header.ring_slots];
}

static struct description describe(struct slot *slot) {
	uint64_t words[DESCRIPTION_WORDS];
	for (int i = 0; i < DESCRIPTION_WORDS; i++) words[i] = LOAD(slot->description[i]);
	struct description description;
	memcpy(&description, words, sizeof description);
	return description;
}

// NCCL gives no count of channels for CollNet, or for NVLS across hosts. Those that have started must then do.
static bool all_stopped(struct slot *slot, const struct description *operation) {
	uint16_t stopped = LOAD(slot->stopped);
	return stopped > 0 && stopped >= operation->channels && stopped >= LOAD(slot->started);
}

static bool is_open(struct recording *recording, uint32_t id) {
	struct group *group = &recording->groups[id % GROUP_SLOTS];
	return LOAD(group->id) == id && !LOAD(group->closed);
}

// Tells whether a slot must outlast its turn, because its communicator's later operations wait behind it.
static bool must_keep(struct recording *recording, struct slot *slot) {
	struct description operation = describe(slot);
	if (operation.reports == REPORTS_NONE || all_stopped(slot, &operation)) return false;
	if (!is_open(recording, operation.group)) return false;
	if (LOAD(slot->started) > LOAD(slot->stopped)) return true;

	int32_t launches_ahead = (int32_t)(operation.launch - LOAD(finished_launches[operation.group % GROUP_SLOTS]));
	if (launches_ahead > 1) note_gap(recording, GAP_UNFINISHED);
	return launches_ahead == 0 || launches_ahead == 1;
}

static bool try_to_empty(struct recording *recording, struct slot *slot, uint64_t ticket) {
	uint64_t owner = atomic_load_explicit(&slot->owner, memory_order_acquire);
	bool overtaken = owner / 2 > ticket;
	if ((owner & SLOT_BUSY) || overtaken || (owner && must_keep(recording, slot))) return false;
	return atomic_compare_exchange_strong(&slot->owner, &owner, SLOT_BUSY);
}

static void fill(struct slot *slot, uint64_t ticket, const struct description *description) {
	uint64_t words[DESCRIPTION_WORDS];
	memcpy(words, description, sizeof words);

	atomic_thread_fence(memory_order_release); // A reader must see that the slot is empty before it sees any of this.
	uint64_t sum = ticket;
	for (int i = 0; i < DESCRIPTION_WORDS; i++) {
		STORE(slot->description[i], words[i]);
		sum = (sum ^ words[i]) * UINT64_C(0x9e3779b97f4a7c15);
		sum ^= sum >> 32;
	}
	STORE(slot->checksum, (uint32_t)sum);
	STORE(slot->started, 0);
	STORE(slot->stopped, 0);
	STORE(slot->gpu_start, 0);
	STORE(slot->gpu_end, 0);
	STORE(slot->finished, 0);
	PUBLISH(slot->owner, 2 * ticket);
}

uint64_t add_operation(struct recording *recording, const struct description *description) {
	for (uint32_t tries = 0; tries < recording->header.ring_slots; tries++) {
		if (tries > 0) ADD(recording->header.spare_tickets, 1);
		uint64_t ticket = ADD(recording->header.tickets, 1) + 1;
		struct slot *slot = slot_of(recording, ticket);
		if (try_to_empty(recording, slot, ticket)) {
			fill(slot, ticket, description);
			return ticket;
		}
	}
	note_gap(recording, GAP_UNFINISHED);
	return 0;
}

// Marks a ticket's slot as busy, or returns NULL if the ticket has lost it. One thread of NCCL's reports all the
// channels of an operation, so a slot that is busy already is being given to another.
static struct slot *hold(struct recording *recording, uint64_t ticket) {
	struct slot *slot = slot_of(recording, ticket);
	uint64_t owner = 2 * ticket;
	return atomic_compare_exchange_strong(&slot->owner, &owner, owner | SLOT_BUSY) ? slot : NULL;
}

void start_channel(struct recording *recording, uint64_t ticket, uint64_t gpu_time) {
	struct slot *slot = hold(recording, ticket);
	if (!slot) return;

	// The kernel began with its first channel. Where some may have an earlier operation's times, the last is safe.
	uint16_t started = LOAD(slot->started);
	uint64_t known = LOAD(slot->gpu_start);
	bool better = describe(slot).reports == REPORTS_SOME_EARLY ? gpu_time > known : gpu_time < known;
	if (started == 0 || better) STORE(slot->gpu_start, gpu_time);
	PUBLISH(slot->started, started + 1);
	PUBLISH(slot->owner, 2 * ticket);
}

void stop_channel(struct recording *recording, uint64_t ticket, uint64_t gpu_time) {
	struct slot *slot = hold(recording, ticket);
	if (!slot) return;

	struct description operation = describe(slot);
	uint16_t stopped = LOAD(slot->stopped) + 1;
	if (gpu_time > LOAD(slot->gpu_end)) STORE(slot->gpu_end, gpu_time);
	if (stopped >= operation.channels) STORE(slot->finished, now());
	PUBLISH(slot->stopped, stopped);

	_Atomic uint32_t *latest = &finished_launches[operation.group % GROUP_SLOTS];
	bool is_later = (int32_t)(operation.launch - LOAD(*latest)) > 0;
	if (is_later && all_stopped(slot, &operation) && is_open(recording, operation.group))
		STORE(*latest, operation.launch);
	PUBLISH(slot->owner, 2 * ticket);
}
