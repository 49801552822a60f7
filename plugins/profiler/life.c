#include "life.h"

#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <unistd.h>

enum { BEAT_NANOSECONDS = 50 * 1000 * 1000, CLOCK_STEP_NANOSECONDS = 100 * 1000 * 1000 };

static _Atomic(struct header *) living;

// The offset changes only when the host's clock is set, so that each reading of the file gives the same times.
static void beat(struct header *header) {
	int64_t before = now();
	int64_t offset = read_clock(CLOCK_REALTIME) - before;
	int64_t after = now();

	bool interrupted = after - before > CLOCK_STEP_NANOSECONDS / 2;
	bool stepped = llabs(offset - LOAD(header->clock_offset)) > CLOCK_STEP_NANOSECONDS;
	if (stepped && !interrupted) STORE(header->clock_offset, offset);
	STORE(header->heartbeat, after);
}

static void *keep_beating(void *header) {
	for (;;) {
		nanosleep(&(struct timespec){.tv_nsec = BEAT_NANOSECONDS}, NULL);
		beat(header);
	}
	return NULL;
}

// A forked child, such as a data loader, runs this at its own exit too.
__attribute__((destructor)) static void mark_exit(void) {
	struct header *header = living;
	if (!header || header->pid != getpid()) return;
	beat(header);
	PUBLISH(header->exited, 1);
}

int show_life(struct header *header) {
	header->began = read_clock(CLOCK_REALTIME);
	STORE(header->clock_offset, header->began - now());
	beat(header);

	// The thread inherits the mask, so it never takes a signal that is meant for the job.
	sigset_t all, usual;
	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &usual);
	pthread_t thread;
	int error = pthread_create(&thread, NULL, keep_beating, header);
	pthread_sigmask(SIG_SETMASK, &usual, NULL);
	if (error) return error;

	pthread_setname_np(thread, "ncclrun-record");
	pthread_detach(thread);
	living = header;
	return 0;
}
