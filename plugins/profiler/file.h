// Making this process's recording.
#ifndef NCCLRUN_PROFILER_FILE_H
#define NCCLRUN_PROFILER_FILE_H

#include "format.h"

// Makes the file and maps it for the rest of the process's life. If it cannot, it warns and returns NULL.
struct recording *create_recording(int nccl_version);

#endif
