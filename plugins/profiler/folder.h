// The folder of recordings.
#ifndef NCCLRUN_PROFILER_FOLDER_H
#define NCCLRUN_PROFILER_FOLDER_H

#include <limits.h>

// Opens the folder, and makes it if need be. Returns its descriptor, or -1 with errno set. It gives the path in
// either case.
int open_folder(char path[PATH_MAX]);

// Removes the oldest recordings of processes that have ended, so that a job that restarts for ever fills no disk.
// The names of this host's files begin with own_prefix.
void prune_folder(int folder, const char *own_prefix);

#endif
