#include "folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "identity.h"

// The recordings of ended processes may be this many, and may take one part in this many of the file system.
enum { KEPT_FILES = 64, KEPT_SHARE = 4 };

// Anyone can make a name in /dev/shm, so a link or another user's folder there is refused.
static int open_default_folder(char path[PATH_MAX]) {
	snprintf(path, PATH_MAX, "/dev/shm/ncclrun-recorder-%u", (unsigned)geteuid());
	if (mkdir(path, 0700) != 0 && errno != EEXIST) return -1;
	int folder = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	if (folder < 0) return -1;

	struct stat status;
	if (fstat(folder, &status) == 0 && status.st_uid == geteuid() && !(status.st_mode & 0022)) return folder;
	close(folder);
	errno = EPERM;
	return -1;
}

int open_folder(char path[PATH_MAX]) {
	const char *chosen = variable("NCCLRUN_RECORDER_DIR");
	if (!chosen) return open_default_folder(path);

	snprintf(path, PATH_MAX, "%s", chosen);
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = 0;
		mkdir(path, 0700); // If this fails and it matters, so does the next step.
		*slash = '/';
	}
	if (mkdir(chosen, 0700) != 0 && errno != EEXIST) return -1;
	return open(chosen, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
}

struct old_file {
	char name[NAME_MAX + 1];
	int64_t modified;
	uint64_t bytes;
};

// Tells whether a name is that of this user's recording of a process that has ended, and if so describes it.
static bool has_ended(int folder, const char *name, struct old_file *old) {
	const char *suffix = strrchr(name, '.');
	if (!suffix || strcmp(suffix, FILE_SUFFIX) != 0) return false;
	struct stat status;
	if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) != 0) return false;
	if (!S_ISREG(status.st_mode) || status.st_uid != geteuid()) return false;

	int file = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	if (file < 0) return false;
	struct flock lock = {.l_type = F_RDLCK};
	bool unlocked = fcntl(file, F_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
	close(file);

	snprintf(old->name, sizeof old->name, "%s", name);
	old->modified = status.st_mtim.tv_sec * INT64_C(1000000000) + status.st_mtim.tv_nsec;
	old->bytes = status.st_size;
	return unlocked;
}

// Adds a file to a list that runs from the newest to the oldest.
static void insert_by_age(struct old_file *files, int count, const struct old_file *file) {
	for (; count > 0 && files[count - 1].modified < file->modified; count--) files[count] = files[count - 1];
	files[count] = *file;
}

// On a local file system, files under other hosts' names are those of earlier containers on this host.
static bool is_local(const struct statfs *system) {
	return system->f_type == TMPFS_MAGIC || system->f_type == EXT4_SUPER_MAGIC || system->f_type == XFS_SUPER_MAGIC;
}

void prune_folder(int folder, const char *own_prefix) {
	struct statfs system;
	if (fstatfs(folder, &system) != 0) return;
	int listed = openat(folder, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (listed < 0) return;
	DIR *listing = fdopendir(listed);
	if (!listing) {
		close(listed);
		return;
	}

	struct old_file kept[KEPT_FILES + 1];
	int count = 0;
	for (struct dirent *entry; (entry = readdir(listing));) {
		bool ours = is_local(&system) || strncmp(entry->d_name, own_prefix, strlen(own_prefix)) == 0;
		struct old_file old;
		if (!ours || !has_ended(folder, entry->d_name, &old)) continue;
		insert_by_age(kept, count, &old);
		if (count < KEPT_FILES)
			count++;
		else
			unlinkat(folder, kept[KEPT_FILES].name, 0);
	}
	closedir(listing);

	uint64_t allowed = (uint64_t)system.f_blocks * system.f_bsize / KEPT_SHARE;
	uint64_t taken = 0;
	for (int i = 0; i < count; i++) {
		taken += kept[i].bytes;
		if (allowed && taken > allowed) unlinkat(folder, kept[i].name, 0);
	}
}
