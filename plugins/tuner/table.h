// The tuning table, which docs/tune.md describes.
#ifndef NCCLRUN_TUNER_TABLE_H
#define NCCLRUN_TUNER_TABLE_H

#include <stdbool.h>

#include "control.h"

enum { ANY = -1, MAX_ROWS = 4096, MAX_TABLE_BYTES = 1 << 20, MAX_CHANNELS = 64 };

struct row {
	uint64_t min_bytes, max_bytes;
	int collective, algorithm, protocol;
	int channels; // 0 leaves the number to NCCL
	int nodes, ranks, pipelined, registered;
};

struct table {
	struct row *rows; // the caller frees them
	size_t count;
};

// Both give the whole table, or else an empty one and the problem: since the first matching row wins,
// leaving one out would change what the others mean.
bool parse_table(const char *text, size_t length, struct table *table, char problem[TUNER_PROBLEM_BYTES]);
bool read_table(const char *path, struct table *table, char problem[TUNER_PROBLEM_BYTES]);

#endif
