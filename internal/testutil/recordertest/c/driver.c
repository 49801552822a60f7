// usage: driver PLUGIN NCCL_VERSION HOST
// Loads a profiler plugin as that release of NCCL would, and plays one rank's part from a script on standard input.
// A line has steps with semicolons between them, which script.go describes. At the end of its input the driver exits.
#include <dlfcn.h>
#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "interface.h"

enum { COMMUNICATORS = 2048, QUEUE = 1 << 14, THREADS = 16, WORD = 64 };
enum { FIRST_NCCL_WITH_V5 = 22800 };

// An operation whose channels have still to be reported.
struct operation {
	void *handle, *channel_handle;
	int channels, started, stopped;
};

// One thread may launch while another reports, as in NCCL.
struct communicator {
	void *context;
	uint64_t numbers[128]; // for each function, by a hash of its name
	bool joined;           // whether the next operation is in the same launch as the last
	uint64_t gpu_time;
	struct operation queue[QUEUE];
	_Atomic uint64_t launched;
	_Atomic uint64_t finished;
};

static const char *plugin_path, *host_name;
static int nccl_version, users;
static _Atomic int mask;
static void *library;
static struct profiler_v4 *v4;
static struct profiler_v5 *v5;
static struct communicator *communicators[COMMUNICATORS];
static pthread_t threads[THREADS];
static int thread_count;

static void fail(const char *what, const char *detail) {
	fprintf(stderr, "driver: %s: %s\n", what, detail);
	_exit(99);
}

// The plugin finds these two in place of NCCL's and the C library's.

int ncclGetVersion(int *version) {
	*version = nccl_version;
	return SUCCESS;
}

int gethostname(char *name, size_t length) {
	snprintf(name, length, "%s", host_name);
	return 0;
}

static void log_nothing(int level, unsigned long subsystems, const char *file, int line, const char *format, ...) {}

static void check(int result) {
	if (result != SUCCESS) fail("the plugin", "it returned an error");
}

static void *event(struct communicator *c, int type, void *parent, union event_details details) {
	void *handle = NULL;
	if (v4) check(v4->start(c->context, &handle, &(struct event_v4){type, parent, 0, details}));
	if (v5) check(v5->start(c->context, &handle, &(struct event_v5){type, parent, 0, details}));
	return handle;
}

static void stop(void *handle) {
	if (handle) check((v4 ? v4->stop : v5->stop)(handle));
}

static void load_plugin(void) {
	library = dlopen(plugin_path, RTLD_NOW | RTLD_LOCAL);
	if (!library) fail("dlopen", dlerror());
	if (nccl_version >= FIRST_NCCL_WITH_V5)
		v5 = dlsym(library, "ncclProfiler_v5");
	else
		v4 = dlsym(library, "ncclProfiler_v4");
	if (!v4 && !v5) fail("dlsym", dlerror());
}

static void open_communicator(int id, const char *arguments) {
	int size, place;
	char name[WORD] = "";
	if (sscanf(arguments, "%d %d %63[^;\n]", &size, &place, name) < 2) fail("open", arguments);
	if (users++ == 0) load_plugin();

	struct communicator *c = communicators[id] = communicators[id] ? communicators[id] : malloc(sizeof *c);
	memset(c, 0, offsetof(struct communicator, queue));
	c->launched = 0;
	c->finished = 0;
	if (v4) check(v4->init(&c->context, (int *)&mask, *name ? name : NULL, id, 1, size, place, log_nothing));
	if (v5) check(v5->init(&c->context, id, (int *)&mask, *name ? name : NULL, 1, size, place, log_nothing));
}

static void close_communicator(struct communicator *c) {
	check((v4 ? v4->finish : v5->finish)(c->context));
	if (--users == 0) dlclose(library);
}

static void *report_call(struct communicator *c, const char *function, const char *type, bool transfer, bool captured) {
	if (v4) return NULL;
	union event_details details = {.collective_call = {.function = function, .type = type, .captured = captured}};
	if (transfer) details.transfer_call = (struct transfer_call_event){function, 0, type, NULL, captured};
	void *handle = event(c, transfer ? EVENT_TRANSFER_CALL : EVENT_COLLECTIVE_CALL, NULL, details);
	stop(handle);
	return handle;
}

// The arguments are those of Operation in script.go, with a letter for each of its flags.
static void launch(struct communicator *c, const char *arguments) {
	static _Thread_local void *captured_call;
	char function[WORD], type[WORD], flags[WORD];
	size_t count, width;
	int peer, channels;
	if (sscanf(arguments, "%63s %zu %63s %zu %d %d %63[^;\n]", function, &count, type, &width, &peer, &channels,
	           flags) != 7)
		fail("launch", arguments);
	if (!mask) return;

	bool transfer = !strcmp(function, "Send") || !strcmp(function, "Recv");
	bool replayed = strchr(flags, 'r'), captured = strchr(flags, 'c');
	void *call = replayed ? captured_call : report_call(c, function, type, transfer, captured);
	if (captured) captured_call = call;
	if (strchr(flags, 'u') || (captured && (mask & EVENT_CHANNEL))) return;

	void *kernel = c->joined ? c : event(c, EVENT_LAUNCH, NULL, (union event_details){0});
	c->joined = strchr(flags, 'j');
	if (v4 && !kernel) return;

	uint64_t *number = &c->numbers[(strlen(function) * 7 + function[3]) % 128];
	union event_details details = {.collective = {
		.number = *number, .function = function, .count = count, .root = peer, .type = type,
		.channels = strchr(flags, 'n') ? 0 : channels, .algorithm = strchr(flags, 't') ? "TREE" : "RING",
		.protocol = strchr(flags, 's') ? "" : "LL",
	}};
	if (!(captured || replayed) || (mask & EVENT_CHANNEL)) ++*number;
	if (!strcmp(function, "AllGather") || !strcmp(function, "Broadcast")) {
		details.collective.count *= width;
		details.collective.type = "ncclInt8";
	}
	if (transfer) details.transfer = (struct transfer_event){function, NULL, type, count, peer, channels};
	void *handle = event(c, transfer ? EVENT_TRANSFER : EVENT_COLLECTIVE, v4 ? kernel : call, details);
	stop(handle);

	if (strchr(flags, 'q') || !(mask & EVENT_CHANNEL)) return;
	while (c->launched - c->finished == QUEUE) sched_yield();
	c->queue[c->launched % QUEUE] = (struct operation){.handle = handle, .channels = channels};
	c->launched++;
}

// Returns the unfinished operation that has so many before it, once it has been launched.
static struct operation *await_operation(struct communicator *c, int earlier) {
	while (c->launched <= c->finished + earlier) sched_yield();
	return &c->queue[(c->finished + earlier) % QUEUE];
}

// The GPU's clock is the host's, but it never goes back, so it runs ahead if the script claims more time than it takes.
// A time other than 0 sets it.
static void start_channels(struct communicator *c, struct operation *operation, uint64_t gpu_time) {
	if (operation->started) return;
	struct timespec time;
	clock_gettime(CLOCK_MONOTONIC, &time);
	uint64_t now = time.tv_sec * UINT64_C(1000000000) + time.tv_nsec;
	c->gpu_time = now > c->gpu_time ? now : c->gpu_time + 1;
	if (gpu_time) c->gpu_time = gpu_time;
	for (; operation->started < operation->channels; operation->started++) {
		union event_details details = {.channel = {operation->started, c->gpu_time}};
		operation->channel_handle = event(c, EVENT_CHANNEL, operation->handle, details);
	}
}

// Stops so many channels of an operation, or all if the number is 0. The recorder gives them all one handle.
static void finish(struct communicator *c, const char *arguments) {
	int earlier, channels;
	int64_t nanoseconds;
	if (sscanf(arguments, "%d %d %ld", &earlier, &channels, &nanoseconds) != 3) fail("finish", arguments);
	struct operation *operation = await_operation(c, earlier);
	start_channels(c, operation, 0);
	c->gpu_time += nanoseconds;

	int goal = channels ? operation->stopped + channels : operation->channels;
	for (; operation->stopped < goal; operation->stopped++) {
		if (!operation->channel_handle) continue;
		struct state_details details = {c->gpu_time};
		check((v4 ? v4->change : v5->change)(operation->channel_handle, STATE_CHANNEL_STOPPED, &details));
		stop(operation->channel_handle);
	}
	while (c->finished < c->launched && c->queue[c->finished % QUEUE].stopped == c->queue[c->finished % QUEUE].channels)
		c->finished++;
}

static void act_on_communicator(const char *verb, const char *arguments) {
	char *rest;
	long id = strtol(arguments, &rest, 10);
	if (id < 0 || id >= COMMUNICATORS) fail("no such communicator", arguments);
	if (!strcmp(verb, "open")) return open_communicator(id, rest);

	struct communicator *c = communicators[id];
	if (!c) fail("no such communicator", arguments);
	if (!strcmp(verb, "close")) return close_communicator(c);
	if (!strcmp(verb, "launch")) return launch(c, rest);
	if (!(mask & EVENT_CHANNEL)) return;
	if (!strcmp(verb, "start")) return start_channels(c, await_operation(c, 0), strtoull(rest, NULL, 10));
	if (!strcmp(verb, "finish")) return finish(c, rest);
	fail("no such step", verb);
}

static void play(const char *line);

static void *play_and_free(void *line) {
	play(line);
	free(line);
	return NULL;
}

// The child plays the rest of the line, and exits. The parent waits for it if the verb says so.
static void fork_child(const char *rest, bool waits) {
	pid_t child = fork();
	if (child == 0) {
		play(rest);
		exit(0);
	}
	int status = 0;
	if (waits && (waitpid(child, &status, 0) != child || status != 0)) fail("the child failed", rest);
}

// Returns whether the step has taken the rest of the line as its own.
static bool play_step(const char *verb, const char *arguments, const char *rest) {
	long number = strtol(arguments, NULL, 10);
	if (!strcmp(verb, "repeat")) {
		for (long i = 0; number < 0 || i < number; i++) play(rest);
		return true;
	}
	if (!strcmp(verb, "thread")) {
		if (thread_count == THREADS || pthread_create(&threads[thread_count++], NULL, play_and_free, strdup(rest)))
			fail("thread", rest);
		return true;
	}
	if (!strcmp(verb, "fork")) {
		fork_child(rest, number);
		return true;
	}

	if (!strcmp(verb, "join")) {
		while (thread_count > 0) pthread_join(threads[--thread_count], NULL);
	} else if (!strcmp(verb, "sleep")) {
		nanosleep(&(struct timespec){number / 1000000000, number % 1000000000}, NULL);
	} else if (!strcmp(verb, "mask")) {
		mask = number;
	} else if (!strcmp(verb, "hang")) {
		while (read(STDIN_FILENO, &number, 1) > 0) continue; // So it never outlives the test.
		_exit(0);
	} else if (!strcmp(verb, "exit")) {
		exit(number);
	} else if (!strcmp(verb, "answer")) {
		if (write(STDOUT_FILENO, "\n", 1) != 1) fail("answer", "no one listens");
	} else {
		act_on_communicator(verb, arguments);
	}
	return false;
}

static void play(const char *line) {
	char verb[WORD];
	int length;
	while (sscanf(line, " %63[a-z]%n", verb, &length) == 1) {
		const char *end = strchrnul(line, ';');
		const char *rest = *end ? end + 1 : end;
		if (play_step(verb, line + length, rest)) return;
		line = rest;
	}
}

int main(int count, char **arguments) {
	if (count != 4) fail("usage", "driver PLUGIN NCCL_VERSION HOST");
	plugin_path = arguments[1];
	nccl_version = atoi(arguments[2]);
	host_name = arguments[3];

	char *line = NULL;
	for (size_t room = 0; getline(&line, &room, stdin) > 0;) play(line);
	free(line);
	return 0;
}
