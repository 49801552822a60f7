// An NCCL profiler plugin that keeps a process's recent operations in a file, for `ncclrun explain`.
// Every function reports success, because NCCL's releases differ in how well they go on after a plugin's failure.
#include <dlfcn.h>
#include <pthread.h>

#include "communicator.h"
#include "file.h"
#include "ring.h"

#define EXPORTED __attribute__((visibility("default")))
#define UNUSED __attribute__((unused))
#define NAME "ncclrun"

// The lock is taken only to make or destroy a communicator. The library is linked so that it is never unloaded, and
// one recording serves however often NCCL closes and opens it.
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_once_t once = PTHREAD_ONCE_INIT;
static _Atomic(logger) nccl_logger;
static _Atomic(struct recording *) current; // NULL if the plugin stands aside

// A handle is a number with a tag, and never an address. NCCL uses handles long after their events have stopped.
enum tag { NO_TAG, TAG_LAUNCH, TAG_CALL, TAG_OPERATION, TAGS };

static void *make_handle(enum tag tag, uint64_t number) { return number ? (void *)(number * TAGS + tag) : NULL; }

// Returns a handle's number, or 0 if it has another tag.
static uint64_t number_in(void *handle, enum tag tag) {
	return (uintptr_t)handle % TAGS == tag ? (uintptr_t)handle / TAGS : 0;
}

static void *handle_of_call(struct call call) {
	return make_handle(TAG_CALL, call.type << 2 | call.captured << 1 | call.known);
}

static struct call call_in(void *handle) {
	uint64_t number = number_in(handle, TAG_CALL);
	return (struct call){.known = number & 1, .captured = number & 2, .type = (number >> 2) % TYPES};
}

// Asks the library that the logger belongs to. Returns 0 if it is linked into a program that hides its symbols.
static int find_nccl_version(logger log) {
	Dl_info place;
	void *library = dladdr((void *)log, &place) ? dlopen(place.dli_fname, RTLD_LAZY | RTLD_NOLOAD) : NULL;
	int (*get_version)(int *) = (int (*)(int *))dlsym(library ? library : RTLD_DEFAULT, "ncclGetVersion");
	int version = 0;
	if (get_version) get_version(&version);
	if (library) dlclose(library);
	return version;
}

// A forked child shares the mapping, and must not write to it.
static void stand_aside(void) { current = NULL; }

static void begin_recording(void) {
	pthread_atfork(NULL, NULL, stand_aside);
	current = create_recording(find_nccl_version(nccl_logger));
}

static int init_v5(void **context, uint64_t hash, int *mask, const char *name, int nodes, int ranks, int rank,
                   logger log) {
	*context = NULL;
	nccl_logger = log;
	pthread_once(&once, begin_recording);
	struct recording *recording = current;
	if (!recording) return SUCCESS;

	// The mask is one for the whole process, so it does not depend on the communicator.
	int events = EVENT_COLLECTIVE | EVENT_TRANSFER | (recording->header.launches_only ? 0 : EVENT_CHANNEL);
	__atomic_store_n(mask, events, __ATOMIC_RELAXED);
	if (ranks < 2) return SUCCESS; // A lone rank waits for no one, and NCCL reports none of its collectives.

	struct opening opening = {.name = name, .hash = hash, .nodes = nodes, .size = ranks, .place = rank, .mask = mask};
	pthread_mutex_lock(&lock);
	*context = open_communicator(recording, &opening);
	pthread_mutex_unlock(&lock);
	return SUCCESS;
}

static int init_v4(void **context, int *mask, const char *name, uint64_t hash, int nodes, int ranks, int rank,
                   logger log) {
	return init_v5(context, hash, mask, name, nodes, ranks, rank, log);
}

// Returns the event's handle. A channel's event may come after its communicator has gone, so it uses no context.
static void *start(struct communicator *communicator, uint64_t type, void *parent, const union event_details *details) {
	struct recording *recording = atomic_load_explicit(&current, memory_order_acquire);
	if (!recording || !communicator) return NULL;

	switch (type) {
	case EVENT_CHANNEL:
		if (!number_in(parent, TAG_OPERATION)) return NULL;
		start_channel(recording, number_in(parent, TAG_OPERATION), details->channel.gpu_time);
		return parent;
	case EVENT_COLLECTIVE_CALL:
		return handle_of_call(note_collective_call(communicator, &details->collective_call));
	case EVENT_TRANSFER_CALL:
		return handle_of_call(note_transfer_call(communicator, &details->transfer_call));
	case EVENT_LAUNCH:
		note_launch(communicator);
		return make_handle(TAG_LAUNCH, 1); // NCCL 2.27 reports nothing of a launch that has no handle.
	case EVENT_COLLECTIVE:
		return make_handle(TAG_OPERATION, record_collective(communicator, &details->collective, call_in(parent)));
	case EVENT_TRANSFER:
		return make_handle(TAG_OPERATION, record_transfer(communicator, &details->transfer, call_in(parent)));
	default:
		return NULL;
	}
}

static int start_v4(void *context, void **handle, struct event_v4 *event) {
	*handle = start(context, event->type, event->parent, &event->details);
	return SUCCESS;
}

static int start_v5(void *context, void **handle, struct event_v5 *event) {
	*handle = start(context, event->type, event->parent, &event->details);
	return SUCCESS;
}

// The stop of an operation's event says only that it has been launched.
static int stop(UNUSED void *handle) { return SUCCESS; }

static int change(void *handle, int state, struct state_details *details) {
	struct recording *recording = atomic_load_explicit(&current, memory_order_acquire);
	uint64_t ticket = number_in(handle, TAG_OPERATION);
	if (recording && ticket && state == STATE_CHANNEL_STOPPED)
		stop_channel(recording, ticket, details ? details->gpu_time : 0);
	return SUCCESS;
}

static int finish(void *context) {
	if (!current || !context) return SUCCESS;
	pthread_mutex_lock(&lock);
	close_communicator(context);
	pthread_mutex_unlock(&lock);
	return SUCCESS;
}

EXPORTED const struct profiler_v4 ncclProfiler_v4 = {
	.name = NAME, .init = init_v4, .start = start_v4, .stop = stop, .change = change, .finish = finish,
};
EXPORTED const struct profiler_v5 ncclProfiler_v5 = {
	.name = NAME, .init = init_v5, .start = start_v5, .stop = stop, .change = change, .finish = finish,
};
