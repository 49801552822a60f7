// The tuning table, which docs/tune.md describes.
#ifndef NCCLRUN_TUNER_TABLE_H
#define NCCLRUN_TUNER_TABLE_H

#include <stdbool.h>

#include "control.h"

// A count of ANY in a row matches every value.
enum { ANY = -1 };

enum { MAX_ROWS = 4096, MAX_TABLE_BYTES = 1 << 20, MAX_CHANNELS = 64 };

// A row says which operations it matches, and the algorithm, protocol and channels to run them with.
struct row {
	uint64_t min_bytes, max_bytes; // both inclusive
	int collective, algorithm, protocol;
	int channels; // 0 leaves the number to NCCL
	int nodes, ranks, pipelined, registered;
};

struct table {
	struct row *rows; // the caller frees them
	size_t count;
};

// These read a table from text and from a file. They give the whole table and return true, or else give an empty one,
// describe the problem and return false. A bad row is never just skipped: the first matching row wins, so leaving one
// out would change what the others mean.
bool parse_table(const char *text, size_t length, struct table *table, char problem[TUNER_PROBLEM_BYTES]);
bool read_table(const char *path, struct table *table, char problem[TUNER_PROBLEM_BYTES]);

#endif
