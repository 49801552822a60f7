#include "file.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "folder.h"
#include "identity.h"
#include "life.h"

enum { USUAL_RING_SLOTS = 8192 };

// This much must stay free for the job. NCCL itself needs room in /dev/shm.
enum { SPARE_BYTES = 32 << 20 };

// Returns the value of a variable, or the usual one if it is unset or wrong.
static int32_t setting(const char *name, int32_t least, int32_t most, int32_t usual) {
	int32_t value = usual;
	if (variable(name) && !read_number(name, least, most, &value))
		fprintf(stderr, "ncclrun recorder: %s is not a whole number from %d to %d, so %d is used\n", name, least, most,
		        usual);
	return value;
}

// Returns 0 if a file may take this many bytes, or else an errno. Passing the process's limit would raise SIGXFSZ.
static int check_room(int folder, size_t bytes) {
	struct rlimit limit;
	if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur < bytes) return EFBIG;
	struct statvfs system;
	bool has_limit = fstatvfs(folder, &system) == 0 && system.f_blocks > 0;
	if (has_limit && (uint64_t)system.f_bavail * system.f_frsize < bytes + SPARE_BYTES) return ENOSPC;
	return 0;
}

// Locks, allocates and maps a new file. Returns 0 or an errno.
//
// The lock tells readers that the process exists. It is of the POSIX kind, which a forked child does not inherit.
// The blocks are allocated now, because a write to a mapping on a full disk would raise SIGBUS.
static int map_file(int file, size_t bytes, struct recording **recording) {
	if (fcntl(file, F_SETLK, &(struct flock){.l_type = F_WRLCK}) != 0) return errno;
	int error;
	do error = posix_fallocate(file, 0, bytes);
	while (error == EINTR);
	if (error) return error;

	*recording = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
	if (*recording == MAP_FAILED) return errno;
	memset(*recording, 0, bytes); // This takes the page faults that operations would.
	return 0;
}

// Fills a new file, whose descriptor must then stay open to hold the lock. Returns 0 or an errno.
static int fill_file(int file, size_t bytes, const struct header *header, struct recording **recording) {
	int error = map_file(file, bytes, recording);
	if (error) return error;
	memcpy(&(*recording)->header, header, sizeof *header);
	error = show_life(&(*recording)->header);
	if (error) {
		munmap(*recording, bytes);
		return error;
	}
	atomic_thread_fence(memory_order_release);
	memcpy((*recording)->header.magic, MAGIC, sizeof MAGIC);
	return 0;
}

// Returns 0 or an errno. The name has the time in it because containers repeat host names and pids.
static int create_in(int folder, const struct header *header, struct recording **recording) {
	char name[NAME_MAX + 1];
	int prefix = snprintf(name, sizeof name, "%.128s_", header->host);
	for (int i = 0; i < prefix - 1; i++)
		if (!isalnum((unsigned char)name[i]) && name[i] != '.') name[i] = '-';
	prune_folder(folder, name);
	snprintf(name + prefix, sizeof name - prefix, "%d_%" PRId64 FILE_SUFFIX, header->pid, read_clock(CLOCK_REALTIME));

	size_t bytes = sizeof(struct recording) + header->ring_slots * sizeof(struct slot);
	int error = check_room(folder, bytes);
	if (error) return error;
	int file = openat(folder, name, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (file < 0) return errno;

	error = fill_file(file, bytes, header, recording);
	if (error) {
		unlinkat(folder, name, 0);
		close(file);
	}
	return error;
}

struct recording *create_recording(int nccl_version) {
	struct header header = {.version = FORMAT_VERSION, .nccl_version = nccl_version};
	header.ring_slots = setting("NCCLRUN_RECORDER_OPERATIONS", LEAST_RING_SLOTS, MOST_RING_SLOTS, USUAL_RING_SLOTS);
	header.launches_only = !setting("NCCLRUN_RECORDER_GPU_TIMES", 0, 1, 1);
	identify(&header);

	char path[PATH_MAX];
	struct recording *recording = NULL;
	int folder = open_folder(path);
	int error = folder < 0 ? errno : create_in(folder, &header, &recording);
	if (folder >= 0) close(folder);
	if (!error) return recording;

	fprintf(stderr, "ncclrun recorder: not recording, since no file can be made in %s: %s. "
	        "Set NCCLRUN_RECORDER_DIR to a local folder of your own with room in it.\n", path, strerror(error));
	return NULL;
}
